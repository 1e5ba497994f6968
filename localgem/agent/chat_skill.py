"""The core's own skill: the model's handles on its conversation, its work and its cost."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from sqlalchemy import select

from localgem.agent import permission_actions, transcript
from localgem.agent.commands import clock, connecting, language, oversight, spending, upkeep
from localgem.agent.turns import Turns
from localgem.formatting import dated, titled
from localgem.household import chat_of, speaker_of
from localgem.language import for_model, tr, tr_later, trn
from localgem.markup import escape
from localgem.registry import receipts
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Context, Effect, Plan, Problem, Result, Skill
from localgem.store.tables import SUCCEEDED, Call, Item, Turn

NAME = "chat"
TITLE = tr_later("Chat")
# Leaves room under the history's page for the line that says how to go on.
PAGE = 15_000
MOST_LOGGED = 200
MOST_IN_ORDER, LATEST_OF_A_SKILL = 15, 6


def make(services: Services, gate: Gate, turns: Turns) -> Skill:
    skill = Skill(
        NAME, "Recall the chat, show a plan, undo, stop, and tell what I did and cost.", shared=True
    )
    db = services.db
    permission_actions.declare(skill, services, turns)
    skill.records(lambda _: transcript.records(services))

    @skill.action(Effect.READ)
    def recall(ctx: Context, handle: str, start: int = 0) -> Result:
        """Read what a handle such as turn:12 or call:9 stands for, from character `start`."""
        text, tainted = _look_up(services, handle, ctx.conversation)
        end = max(start, 0) + PAGE
        more = f"\n[For more: start={end}, of {len(text):,} characters]" if end < len(text) else ""
        page = text[end - PAGE : end] or "[Nothing more]"
        return Result(page + more, tainted=tainted, source=False)

    @skill.action(Effect.READ, trusted=True)
    async def plan(ctx: Context, steps: list[str], done: int = 0) -> str:
        """Show a long task's steps, the first `done` ticked off, and free the chat meanwhile."""
        marks = ["◼️"] * max(done, 0) + ["▶️"] + ["▫️"] * len(steps)
        lines = [f"{mark} {escape(step)}" for mark, step in zip(marks, steps, strict=False)]
        footer = (
            "" if done >= len(steps) else "\n\n" + tr("You can keep chatting; /stop ends this.")
        )
        ctx.say("\n".join([tr("**Plan**"), *lines]) + footer, slot=f"plan:{ctx.turn_id}")
        ctx.to_background()
        return "Shown."

    @skill.action(Effect.CHANGE)
    async def undo(ctx: Context, naming: str = "") -> Plan:
        """Take back the latest change, or the latest whose receipt holds the words in `naming`."""
        chat = (ctx.turn and services.log.turn(ctx.turn.id).mirror) or ctx.conversation
        if not (calls := oversight.undoable(services, chat, naming)):
            raise Problem(tr("There is nothing like that to undo."))
        what = "; ".join(call.receipt for call in calls)
        earlier = _earlier_word_on(services, calls[0]) if len(calls) == 1 else None
        receipt = tr("Undid this: {change}", change=what)
        if earlier:
            receipt += ". " + tr("This holds again: {change}", change=earlier.receipt)

        async def run() -> Result:
            for call in calls:
                await gate.receipts.undo(call.id)
            told = [*calls, earlier] if earlier else calls
            tainted = any(call.tainted or call.result_tainted for call in told)
            return Result("Undone.", receipt, confirmed=True, tainted=tainted)

        targets = {f"call:{call.id}": _subject(call) for call in calls}
        return Plan(tr("Undo: {change}", change=what), run=run, targets=targets, details={})

    @skill.action(Effect.CHANGE, trusted=True, repeatable=True)
    async def stop(ctx: Context) -> Plan:
        """Stop the other work that is under way or waiting in this chat."""
        others = [t for t in services.log.open_turns(ctx.conversation) if t.id != ctx.turn_id]
        if not others:
            raise Problem(tr("Nothing else is running."))

        names = ", ".join(f"“{turn.title}”" if turn.title else tr("a task") for turn in others)

        async def run() -> Result:
            await turns.stop(others, report=False)
            return Result("Stopped.", tr("Stopped {tasks}", tasks=names), confirmed=True)

        targets = {f"turn:{turn.id}": turn.title for turn in others}
        return Plan(tr("Stop {tasks}", tasks=names), run=run, targets=targets, details={})

    @skill.action(Effect.READ)
    def log(ctx: Context, day: date | None = None) -> Result:
        """List what you did on a day, today by default."""
        start = datetime.combine(day or datetime.now(ctx.zone).date(), time(), ctx.zone)
        within = Call.at.between(start.timestamp(), (start + timedelta(days=1)).timestamp())
        done = select(Call).where(within, Call.receipt != "", Call.state.in_(SUCCEEDED))
        calls, heading = db.all(done.order_by(Call.id)), f"**{dated(start, 'MMMMEd')}**"
        text = (
            f"{heading}\n{receipts.report(calls, MOST_LOGGED) or tr('I changed nothing that day.')}"
        )
        view = text if len(calls) <= MOST_IN_ORDER else f"{heading}\n\n{_by_skill(calls)}"
        return Result(text, view=view, source=False)

    @skill.action(Effect.READ, trusted=True)
    def usage(ctx: Context) -> Result:
        """Tell what you have cost today and this month."""
        return Result(text := spending.summary(services.gemini.budget), view=text)

    @skill.action(Effect.ACT, everyday=False, trusted=True)
    def connect(ctx: Context, name: str) -> Plan:
        """Connect the account of the skill `name`. Code asks the owner for all that it needs, so
        never ask for a password yourself."""
        return connecting.plan(ctx, services, gate, name)

    @skill.action(Effect.ACT, everyday=False)
    def disconnect(ctx: Context, name: str, account: str = "") -> Plan:
        """Forget an account of the skill `name`. If it has several, `account` says which."""
        return connecting.plan_disconnecting(ctx, services, gate, name, account)

    @skill.action(Effect.ACT, everyday=False, computer=True)
    async def update(ctx: Context) -> Plan:
        """Update LocalGem to its newest version, and restart it."""
        return await upkeep.plan_update(ctx)

    @skill.action(Effect.CHANGE, everyday=False, trusted=True, repeatable=True)
    def set_language(ctx: Context, name: str) -> Plan:
        """Use this language from now on, on buttons and receipts too. "auto" ends that."""
        return language.plan(ctx, services, name, restore_language)

    @skill.undo
    def restore_language(ctx: Context, name: str | None) -> None:
        language.choose(services, name)

    @skill.action(Effect.CHANGE, everyday=False, trusted=True, repeatable=True)
    def set_clock(ctx: Context, hours: int) -> Plan:
        """Show times in receipts and lists with 12 `hours`, as 6 PM, or with 24, as 18:00."""
        return clock.plan(ctx, services, 12 if hours == 12 else 24, restore_clock)

    @skill.undo
    def restore_clock(ctx: Context, hours: int | None) -> None:
        clock.choose(services, hours)

    skill.prompt(language.for_model)
    return skill


def _by_skill(calls: Sequence[Call]) -> str:
    """A busy day in brief: all that was sent or deleted, and the last word on other things."""
    groups: dict[str, list[Call]] = {}
    for number, call in enumerate(calls, 1):
        things = {*call.targets, *call.made}
        outdated = len(things) == 1 and any(things <= set(c.targets) for c in calls[number:])
        if call.effect == Effect.ACT or not (outdated or call.skill == NAME):
            groups.setdefault(call.skill, []).append(call)
    shown = {
        skill: [c for c in group if c.effect == Effect.ACT or c in group[-LATEST_OF_A_SKILL:]]
        for skill, group in groups.items()
    }
    # What cannot be taken back comes first.
    order = sorted(shown, key=lambda skill: all(c.effect != Effect.ACT for c in shown[skill]))
    parts = [f"**{escape(titled(skill))}**\n{receipts.report(shown[skill])}" for skill in order]
    left_out = len(calls) - sum(map(len, shown.values()))
    rest = trn(
        "Ask if you want the {n:,} other step too.",
        "Ask if you want the {n:,} other steps too.",
        left_out,
    )
    return "\n\n".join([*parts, *[rest] * bool(left_out)])


def _earlier_word_on(services: Services, change: Call) -> Call | None:
    """The last receipt for the one thing that a change altered."""
    done = select(Call).where(Call.id < change.id, Call.state.in_(SUCCEEDED), Call.receipt != "")
    recent = services.db.all(done.filter_by(skill=change.skill).order_by(Call.id.desc()).limit(50))
    things = set(change.targets) if change.effect == Effect.CHANGE else set()
    return next((call for call in recent if things and things == {*call.targets, *call.made}), None)


def _subject(call: Call) -> str:
    """What a receipt was about, without the words that every receipt of its kind has."""
    shown, given, titled = (
        re.findall(r"[^\W\d_]+", str(text).casefold())
        for text in (call.receipt, call.params, call.title)
    )
    own = [word for word in shown if word in given]
    return " ".join([word for word in own if word not in titled] or own or shown)


def _said_in(services: Services, kind: str, number: int) -> str:
    queries = {
        "call": select(Call.conversation).filter_by(id=number),
        "item": select(Turn.conversation).join(Item).where(Item.id == number),
    }
    query = queries.get(kind, select(Turn.conversation).filter_by(id=number))
    return services.db.first(query) or ""


def _look_up(services: Services, handle: str, conversation: str) -> tuple[str, bool]:
    kind, _, digits = handle.strip().partition(":")
    number = int(digits) if digits.isdecimal() and len(digits) < 18 else 0
    # Not everyone is in every group.
    if speaker_of(conversation) and chat_of(_said_in(services, kind, number)) != chat_of(
        conversation
    ):
        number = 0
    if kind == "call" and (call := services.db.get(Call, number)):
        return call.result, call.result_tainted or call.tainted
    if kind == "item" and (item := services.db.get(Item, number)):
        return item.text, item.tainted
    if kind == "turn" and services.db.get(Turn, number):
        items, calls = services.log.items(number), services.log.calls(number)
        said = [f"{item.kind} [{item.label}]: {item.text}" for item in items]
        done = [f"call:{c.id} {c.skill}.{c.action} {c.state}: {c.result[:2000]}" for c in calls]
        tainted = any(item.tainted for item in items) or any(c.result_tainted for c in calls)
        return "\n".join([*said, *done]), tainted
    raise Problem(
        tr("There is no {handle}.", handle=handle)
        + for_model("A file:N handle is a path, for an action that reads files.")
    )
