"""Moving, labelling and marking mail in batches. Everything here blocks: use a thread."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from localgem.kit.language import joined, tr
from localgem.skill import Context, Problem

from .account import Account, named
from .connection import connect
from .imap import Session
from .tables import Handle, find


def move(
    ctx: Context, targets: Mapping[str, Sequence[int]]
) -> tuple[dict[str, list[int]], int, str]:
    """Returns the ids by where they came from, how many are in place, and what stopped it."""
    origins: dict[str, list[int]] = defaultdict(list)
    placed, setbacks = 0, list[str]()
    for name, wanted in targets.items():
        for account, ids in _by_account(ctx, wanted).items():
            before = sum(map(len, origins.values()))
            with _going_on(setbacks), connect(ctx, account) as session:
                try:
                    placed += _move(ctx, session, ids, session.make(name), origins)
                except Exception:
                    placed += sum(map(len, origins.values())) - before
                    raise
    # What has moved by now still needs its receipt and its Undo.
    return origins, placed, _told(setbacks, anything=bool(origins or placed))


def label(
    ctx: Context, wanted: Sequence[int], name: str
) -> tuple[list[tuple[int, int, int]], int, str]:
    """Copy to a folder, which is what a label is over IMAP.

    Returns each new copy as its mail's id, UIDVALIDITY and UID, how many have the label, and what
    stopped it.
    """
    copies: list[tuple[int, int, int]] = []
    done, setbacks = 0, list[str]()
    for account, ids in _by_account(ctx, wanted).items():
        with _going_on(setbacks), connect(ctx, account) as session:
            session.open(target := session.make(name))
            handles = [find(ctx, id) for id in ids]
            labelled = session.holding(handle.message_id for handle in handles)
            lacking = [handle.id for handle in handles if not labelled.get(handle.message_id)]
            for here in _by_folder(ctx, session, lacking):
                validity, renamed = session.transfer(list(here), target, keep=True)
                copies += [(here[old].id, validity, new) for old, new in renamed.items()]
            session.open(target)
            made = session.present([uid for id, _, uid in copies if id in ids])
            done += len(ids) - len(lacking) + len(made)
    return copies, done, _told(setbacks, anything=bool(copies or done))


def unlabel(ctx: Context, name: str, copies: Sequence[tuple[int, int, int]]) -> None:
    for account, ids in _by_account(ctx, (id for id, *_ in copies)).items():
        with connect(ctx, account) as session:
            if sum(map(len, _by_folder(ctx, session, ids))) < len(ids):
                raise Problem(
                    tr("Some were moved or deleted since, and these may be their last copies.")
                )
            session.open(session.make(name), writing=True)
            # On Gmail the copy is then the mail itself.
            if any(find(ctx, id).folder == session.folder for id in ids):
                raise Problem(
                    tr("Some have been moved there since, and undoing would lose that change.")
                )
            ours = [(validity, uid) for id, validity, uid in copies if id in ids]
            session.expunge([uid for validity, uid in ours if validity == session.validity])


def mark(ctx: Context, wanted: Sequence[int], flag: str, on: bool) -> tuple[list[int], int, str]:
    """Returns the ids that changed, how many are now as asked, and what stopped it."""
    changed, marked, setbacks = [], 0, list[str]()
    as_asked = ("" if on else "UN") + flag.upper()
    for account, ids in _by_account(ctx, wanted).items():
        with _going_on(setbacks), connect(ctx, account) as session:
            for here in _by_folder(ctx, session, ids):
                uids = session.present(list(here), f"NOT {as_asked}")
                session.flag(uids, f"\\{flag}", on)
                changed += [here[uid].id for uid in uids]
                marked += len(session.present(list(here), as_asked))
    return changed, marked, _told(setbacks, anything=bool(changed or marked))


def _move(
    ctx: Context, session: Session, ids: Sequence[int], target: str, origins: dict[str, list[int]]
) -> int:
    strips = target in (session.find("trash"), session.find("spam"))
    for here in _by_folder(ctx, session, ids):
        if (origin := session.folder) != target:
            labels = session.gmail_labels(list(here)) if strips else {}
            # Gmail's archive holds all mail, so nothing is ever taken out of it.
            keep = "\\All" in session.folders.get(origin, ())
            validity, renamed = session.transfer(list(here), target, keep=keep)
            place = {"folder": target, "validity": validity, "filed": True}
            with ctx.db.transaction():
                for old, new in renamed.items():
                    ctx.db.change(
                        here[old], **place, uid=new, labels=labels.get(old) or here[old].labels
                    )
                    origins[origin].append(here[old].id)
    arrived = [id for id in ids if find(ctx, id).folder == target]
    there = [handle for here in _by_folder(ctx, session, arrived) for handle in here.values()]
    for handle in there:
        if handle.labels and not strips:
            session.add_gmail_labels(handle.uid, handle.labels)
            ctx.db.change(handle, labels="")
    return len(there)


@contextmanager
def _going_on(setbacks: list[str]) -> Iterator[None]:
    """One account's trouble does not stop the others."""
    try:
        yield
    except Problem as problem:
        setbacks.append(str(problem))


def _told(setbacks: Sequence[str], *, anything: bool) -> str:
    why = joined(" ", dict.fromkeys(setbacks))
    if why and not anything:
        raise Problem(why)
    return why


def _by_account(ctx: Context, ids: Iterable[int]) -> dict[Account, list[int]]:
    groups: dict[str, list[int]] = defaultdict(list)
    for id in dict.fromkeys(ids):
        groups[find(ctx, id).account].append(id)
    return {named(ctx, address): its for address, its in groups.items()}


def _by_folder(ctx: Context, session: Session, ids: Sequence[int]) -> Iterator[dict[int, Handle]]:
    """Open each folder in turn, and give the mails that are still in it by UID."""
    groups: dict[str, list[Handle]] = defaultdict(list)
    for handle in [find(ctx, id) for id in ids]:
        groups[handle.folder].append(handle)
    for folder, handles in groups.items():
        session.open(folder, writing=True)
        valid = {handle.uid: handle for handle in handles if handle.validity == session.validity}
        if here := {uid: valid[uid] for uid in session.present(list(valid))}:
            yield here
