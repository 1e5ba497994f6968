"""Watches and rules for mail that is yet to come."""

import re
from dataclasses import replace
from typing import Literal

from sqlalchemy import Select, select, union_all

from localgem.kit.formatting import MINUTE, count
from localgem.kit.language import english, for_model, joined, tr, tr_later
from localgem.markup import escape
from localgem.skill import Context, Effect, Json, Plan, Problem, Result, Unavailable, Undo

from ..account import ONLY_SENDS, readable
from ..base import skill
from ..listening import Listeners
from ..tables import Chase, Meeting, Watch, folder_shown, last_sent
from .file import folder_name

ACTIVE = select(Watch).filter_by(active=True).order_by(Watch.id)
FOLLOWERS = union_all(*(select(t.id).filter_by(active=True) for t in (Watch, Chase, Meeting)))
# How many cards' starting points are remembered.
MOST_ASKED = 20
SHORTEST_NAME = 3
MARKING = {
    "read": tr_later("mark {which_mail} as read"),
    "starred": tr_later("mark {which_mail} as starred"),
}
MARKED = {"read": tr_later(", marked as read"), "starred": tr_later(", marked as starred")}


@skill.action(Effect.CHANGE)
def watch(ctx: Context, sender: str = "", query: str = "") -> Plan:
    """Tell the owner whenever a mail arrives that mail.search would find with these."""
    wanted = Watch(sender=sender, words=query, only_bulk=False, folder="", mark="")
    plan = _starting(
        ctx, wanted, tr("Tell you of {which_mail}, until you stop it", which_mail=_mail(wanted))
    )
    if answered := _sent_mail(ctx, sender, query):
        return replace(plan, targets=answered)
    named = {f"sender:{sender}": _name(sender)} if sender else {}
    return replace(plan, targets=named, words=query)


@skill.action(Effect.ACT, everyday=False, repeatable=True)
def rule(
    ctx: Context,
    sender: str = "",
    query: str = "",
    bulk: bool = False,
    folder: str = "",
    mark: Literal["read", "starred"] | None = None,
) -> Plan:
    """From now on, move arriving mail to a folder (archive, spam, trash or a name), mark it, or
    both. It takes what mail.search would find; with `bulk`, only newsletters and lists.
    """
    if not (sender.strip() or query.strip() or bulk) or not (folder or mark):
        raise Problem(tr("Say which mail it is for, and whether to move it or mark it."))
    if folder.upper() == "INBOX":
        raise Problem(
            tr("New mail is in the inbox already.") + for_model("To hear of it, use mail.watch.")
        )
    wanted = Watch(sender=sender, words=query, only_bulk=bulk, mark=mark or "")
    wanted.folder = folder and folder_name(folder)
    plan = _starting(ctx, wanted, tr("From now on, {do_this}", do_this=described(wanted)))
    return replace(plan, targets={f"rule:{sender}:{query}:{bulk}": english(_mail(wanted))})


@skill.action(Effect.READ, everyday=False)
def watches(ctx: Context) -> Result:
    """List the watches and rules."""
    active = ctx.db.all(ACTIVE)
    rules: list[Json] = [{"id": each.id, "rule": described(each)} for each in active]
    lines = [
        tr(
            "• Rule: {do_this} ({mails} so far)",
            do_this=described(each),
            mails=count(each.applied, "mail"),
        )
        if each.is_rule
        else "• " + tr("Watching for {which_mail}", which_mail=_mail(each))
        for each in active
    ]
    return Result(rules, view="\n".join(map(escape, lines)) or tr("I'm not watching for any mail."))


@skill.action(Effect.CHANGE, everyday=False, repeatable=True)
def unwatch(ctx: Context, id: int) -> Plan:
    """Stop a watch or a rule."""
    found = _find(ctx, id)

    def run() -> Result:
        switch(ctx, id, False)
        return _switched(_find(ctx, id), changed=found.active)

    title = (
        tr("Stop the rule to {do_this}", do_this=described(found))
        if found.is_rule
        else tr("Stop watching for {which_mail}", which_mail=_mail(found))
    )
    name = f"{found.sender} {found.words} {'newsletters' * found.only_bulk}"
    return Plan(title, details={}, run=run, targets={found.target: name})


@skill.undo
def switch(ctx: Context, id: int, active: bool) -> None:
    found = _find(ctx, id)
    if not active:
        ctx.withdraw(found.target)
    elif ctx.db.first(_like(found)):
        raise Problem(tr("I'm already watching for that again."))
    ctx.db.change(found, active=active)


@skill.button
def stop(ctx: Context, id: int) -> str:
    switch(ctx, id, False)
    return tr("This watch has stopped.")


@skill.every(2 * MINUTE, "check for new mail", despite="ask", after_changes=True)
def look(ctx: Context) -> None:
    waits = any(ctx.db.rows(select(table.id).filter_by(active=True)) for table in (Watch, Chase))
    if waits and readable(ctx):
        from .. import watching

        watching.look(ctx)


@skill.every(0, "listen for new mail", despite="off")
async def listen(ctx: Context) -> None:
    wanted = (inboxes := readable(ctx)) and not ctx.turned_off and ctx.db.rows(FOLLOWERS)
    ctx.shared(Listeners).keep(inboxes if wanted else [], ctx.wake)


@skill.close
@skill.connected
async def stop_listening(ctx: Context) -> None:
    ctx.shared(Listeners).keep([], ctx.wake)


def _starting(ctx: Context, wanted: Watch, title: str) -> Plan:
    from .. import arrivals, reading

    assert ctx.call is not None
    reading.terms(wanted.sender, wanted.words)
    if not readable(ctx):
        raise Unavailable(tr(ONLY_SENDS))
    # It counts from when it was asked for, however long its card then waits.
    if not (start := ctx.state.get("asked", {}).get(call := str(ctx.call.id))):
        start = arrivals.positions(ctx)
        with ctx.db.transaction():
            earlier = list(ctx.state.get("asked", {}).items())[-MOST_ASKED:]
            ctx.state.set("asked", {**dict(earlier), call: start})

    def run() -> Result:
        known = ctx.db.first(_like(wanted))
        wanted.conversation, wanted.positions = ctx.conversation, start
        found = known or ctx.db.add(wanted)
        return replace(_switched(found, changed=not known), made=[] if known else [found.target])

    return Plan(title, details={}, run=run)


def _sent_mail(ctx: Context, sender: str, query: str) -> dict[str, str]:
    """The mail that was sent last, as a target, if this watch is for the answer to it."""
    if not (sent := last_sent(ctx)) or len((sender + query).strip()) < SHORTEST_NAME:
        return {}
    words = re.findall(r"\w+", re.sub(r"(?i)\b(from|subject):", "", query.casefold()))
    known = re.findall(r"\w+", f"{sent.recipients} {sent.subject}".casefold())
    if sender.casefold() in sent.recipients.casefold() and set(words) <= set(known):
        return {f"sent:{sent.message_id}": f"{_name(sender)} {query}"}
    return {}


def _name(sender: str) -> str:
    """Nothing is ever sent to this address, so it is enough that the owner named the person."""
    return re.sub(r"[\W_]+", " ", sender.partition("@")[0])


def _like(one: Watch) -> Select[Watch]:
    same = ("sender", "words", "only_bulk", "folder", "mark")
    return ACTIVE.filter_by(**{name: getattr(one, name) for name in same})


def _find(ctx: Context, id: int) -> Watch:
    if 0 < id < 2**63 and (found := ctx.db.get(Watch, id)):
        return found
    raise Problem(tr("There is no such watch. List them again."))


def _mail(one: Watch) -> str:
    parts = [
        one.sender and tr("from {sender}", sender=one.sender),
        one.words and tr("that mentions {words}", words=one.words),
    ]
    kind = tr("new mail") if any(parts) else tr("every new mail")
    return joined(
        " ", filter(None, [tr("every new newsletter") if one.only_bulk else kind, *parts])
    )


def described(one: Watch) -> str:
    mail = _mail(one)
    if not one.is_rule:
        return mail
    if not one.folder:
        return tr(MARKING[one.mark], which_mail=mail)
    if one.folder.lower() == "archive":
        moving = tr("archive {which_mail}", which_mail=mail)
    else:
        moving = tr(
            "move {which_mail} to {folder}", which_mail=mail, folder=folder_shown(one.folder)
        )
    return moving + tr(MARKED[one.mark]) if one.mark else moving


def _switched(one: Watch, *, changed: bool) -> Result:
    what = described(one)
    stopped, started = (
        (
            tr("Stopped the rule to {do_this}", do_this=what),
            tr("From now on I {do_this}", do_this=what),
        )
        if one.is_rule
        else (
            tr("No longer watching for {which_mail}", which_mail=what),
            tr("Watching for {which_mail}", which_mail=what),
        )
    )
    return Result(
        {"id": one.id},
        receipt=started if one.active else stopped,
        confirmed=True,
        undo=Undo(switch, {"id": one.id, "active": not one.active}) if changed else None,
        tainted=False,
    )
