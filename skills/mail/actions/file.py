"""Filing mail in batches, with Undo."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from localgem.kit.formatting import count, shorten
from localgem.kit.language import tr, tr_later, trn
from localgem.skill import Context, Effect, Plan, Problem, Result, Undo

from ..base import skill
from ..tables import FLAGS, find, folder_shown, set_handled

MOST_AT_ONCE = 500
# A card's title, and its receipt.
ARCHIVE = tr_later("Archive {mails}"), tr_later("Archived {mails}")
TRASH = tr_later("Move {mails} to the trash"), tr_later("Moved {mails} to the trash")
MOVE = tr_later("Move {mails} to {folder}"), tr_later("Moved {mails} to {folder}")
LABEL = tr_later("Label {mails} as {label}"), tr_later("Labelled {mails} as {label}")
MARK = {
    "read": (tr_later("Mark {mails} as read"), tr_later("Marked {mails} as read")),
    "unread": (tr_later("Mark {mails} as unread"), tr_later("Marked {mails} as unread")),
    "starred": (tr_later("Mark {mails} as starred"), tr_later("Marked {mails} as starred")),
    "unstarred": (tr_later("Mark {mails} as unstarred"), tr_later("Marked {mails} as unstarred")),
}


@skill.action(Effect.CHANGE, repeatable=True)
def archive(ctx: Context, ids: list[int]) -> Plan:
    """Take mails out of the inbox, and keep them."""
    return _move(ctx, ids, "archive", *ARCHIVE)


@skill.action(Effect.CHANGE, repeatable=True)
def trash(ctx: Context, ids: list[int]) -> Plan:
    """Move mails to the trash folder."""
    plan = _move(ctx, ids, "trash", *TRASH)
    # The provider empties the trash, so naming a mail is not enough once outside text is in view.
    return replace(plan, effect=Effect.ACT) if ctx.tainted else plan


@skill.action(Effect.CHANGE, everyday=False, repeatable=True)
def move(ctx: Context, ids: list[int], folder: str) -> Plan:
    """Move mails to inbox, spam or a folder, which is made if it is new."""
    plan = _move(ctx, ids, folder_name(folder), *MOVE)
    return replace(plan, words=folder)


@skill.action(Effect.CHANGE, everyday=False, repeatable=True)
def label(ctx: Context, ids: list[int], name: str) -> Plan:
    """Label mails, leaving them where they are. Outside Gmail, that folder gets a copy."""
    title, receipt = LABEL

    def run() -> Result:
        from .. import filing

        copies, done, setback = filing.label(ctx, ids, name)
        undo = Undo(unlabel, {"name": name, "copies": copies}) if copies else None
        return _result(ctx, receipt, ids, done, undo, setback, label=name)

    return replace(batch(ctx, ids, "label", title, run, label=folder_name(name)), words=name)


@skill.action(Effect.CHANGE, everyday=False, repeatable=True)
def mark(
    ctx: Context, ids: list[int], state: Literal["read", "unread", "starred", "unstarred"]
) -> Plan:
    """Mark mails."""
    (flag, on), (title, receipt) = FLAGS[state], MARK[state]

    def run() -> Result:
        from .. import filing

        changed, done, setback = filing.mark(ctx, ids, flag, on)
        if state == "unread":
            set_handled(ctx, *ids, handled=False)
        undo = Undo(unmark, {"ids": changed, "flag": flag, "on": not on}) if changed else None
        return _result(ctx, receipt, ids, done, undo, setback)

    return batch(ctx, ids, flag, title, run)


@skill.undo
def put_back(ctx: Context, origins: dict[str, list[int]], left_in: str | list[str] = "") -> None:
    """`left_in` is where they were put, which each account may call by another name."""
    from .. import filing

    places = [left_in] if isinstance(left_in, str) else left_in
    unmoved = {
        origin: [id for id in ids if not left_in or find(ctx, id).folder in (*places, origin)]
        for origin, ids in origins.items()
    }
    _, done, setback = filing.move(ctx, unmoved)
    if lost := sum(map(len, origins.values())) - done:
        why = setback or trn(
            "{n:,} mail had been moved or deleted since.",
            "{n:,} mails had been moved or deleted since.",
            lost,
        )
        back = trn("{n:,} mail went back.", "{n:,} mails went back.", done)
        raise Problem(back + " " + why if done else why)


@skill.undo
def unlabel(ctx: Context, name: str, copies: list[tuple[int, int, int]]) -> None:
    from .. import filing

    filing.unlabel(ctx, name, copies)


@skill.undo
def unmark(ctx: Context, ids: list[int], flag: str, on: bool) -> None:
    from .. import filing

    _, done, setback = filing.mark(ctx, ids, flag, on)
    if lost := len(ids) - done:
        raise Problem(
            setback or tr("{number} of them were moved or deleted in another program.", number=lost)
        )


def batch(
    ctx: Context, ids: list[int], aspect: str, title: str, run: Callable[[], Result], **names: str
) -> Plan:
    """`title` has places for `mails` and the `names`. Cards for other aspects of them stay live."""
    if not 0 < len(ids) <= MOST_AT_ONCE:
        raise Problem(tr("Give between 1 and {most} mails.", most=MOST_AT_ONCE))
    lines = {f"mail:{id}:{aspect}": find(ctx, id).line for id in ids}
    by_sender: dict[str, list[str]] = {}
    for line in lines.values():
        sender, _, subject = line.partition(": ")
        by_sender.setdefault(sender, []).append(subject or tr("(no subject)"))
    groups = (f"{sender}: {' · '.join(subjects)}" for sender, subjects in by_sender.items())
    details = {str(n): group for n, group in enumerate(groups, 1)}
    counted = tr(title, mails=count(len(lines), "mail"), **names)
    return Plan(counted, details=details, run=run, targets=lines)


def folder_name(folder: str) -> str:
    if not folder.strip() or not folder.isprintable():
        raise Problem(tr("Give the folder's name on one line."))
    return folder


def _move(ctx: Context, ids: list[int], folder: str, title: str, receipt: str) -> Plan:
    shown = folder_shown(folder)

    def run() -> Result:
        from .. import filing

        origins, done, setback = filing.move(ctx, {folder: ids})
        places = sorted({find(ctx, id).folder for its in origins.values() for id in its})
        undo = {"origins": origins, "left_in": places} if places else None
        return _result(
            ctx, receipt, ids, done, Undo(put_back, undo) if undo else None, setback, folder=shown
        )

    return batch(ctx, ids, "place", title, run, folder=shown)


def _result(
    ctx: Context, receipt: str, ids: list[int], done: int, undo: Undo | None, why: str, **names: str
) -> Result:
    if not done and not undo:
        raise Problem(tr("They were moved or deleted in another program. Search for them again."))
    receipt, warning = tr(receipt, mails=count(done, "mail"), **names), ""
    if left := len(set(ids)) - done:
        gone = tr("they were moved or deleted in another program")
        warning = tr("{number} not done: {why}", number=left, why=why or gone)
        receipt += ". " + warning
    # One mail is filed with no card, so only its receipt shows that it was the right one.
    if named := len(set(ids)) == done == 1:
        receipt += ": " + shorten(find(ctx, ids[0]).line)
    return Result(receipt=receipt, confirmed=not why, undo=undo, tainted=named, warning=warning)
