"""Putting a backup in the database's place. All of this blocks: use a thread.

A backup is a moment in the middle of things, and the world has gone on since. So whatever it shows
as under way is closed, and never taken up again. Only a card is asked afresh, with a warning.
"""

import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout
from sqlalchemy import delete, func, insert, select, text, update

from localgem.errors import Damaged, Problem
from localgem.formatting import moment
from localgem.language import tr, tr_later, trn
from localgem.store import backups, migrations, schema
from localgem.store.archive import data_in
from localgem.store.database import CORE, DATABASE, Database
from localgem.store.log import Log
from localgem.store.tables import (
    NOT_OFFERED,
    OPEN_CALLS,
    OPEN_TURNS,
    Call,
    CallState,
    Card,
    Charge,
    Delivery,
    Json,
    Outgoing,
    Preference,
    Received,
    Turn,
    TurnState,
    now,
)

CUT_OFF = "A backup was restored. This may or may not have happened since; do not repeat it."
ASKED_BEFORE = tr_later(
    "⚠️ **This card is from a restored backup, so it may already have been done. "
    "Approve only if it hasn't.**"
)


@dataclass(frozen=True)
class Restored:
    # None for a fresh start.
    at: float | None
    aside: Path | None
    unfinished: Sequence[str]
    unsent: int
    cards: int

    def describe(self, zone: tzinfo) -> str:
        lines = [tr("I've started afresh.")]
        if self.at:
            lines = [
                tr(
                    "I've gone back to {time}, and know nothing of what came later.",
                    time=moment(self.at, zone),
                )
            ]
        if self.unfinished:
            lines.append(tr("These were under way then. Ask again for any that didn't get done:"))
            lines += [f"• {title}" for title in self.unfinished]
        if self.cards:
            lines.append(
                trn(
                    "I'll ask again about {n:,} card then waiting.",
                    "I'll ask again about {n:,} cards then waiting.",
                    self.cards,
                )
            )
        if self.unsent:
            lines.append(
                trn(
                    "I've left out {n:,} old message that you have probably had.",
                    "I've left out {n:,} old messages that you have probably had.",
                    self.unsent,
                )
            )
        return "\n".join(
            [
                *lines,
                *([tr("What it replaces is in {path}", path=self.aside)] if self.aside else []),
            ]
        )


def go_back(home: Path, backup: backups.Backup | None) -> Restored:
    """Replace the database alone: with an automatic backup, or else with a new one."""
    with staging(home) as staged:
        if backup:
            backups.check(backup.path)
            shutil.copy(backup.path, staged / DATABASE)
        return put_in_place(home, staged, home.glob(f"{DATABASE}*"), backup.at if backup else None)


@contextmanager
def staging(home: Path) -> Iterator[Path]:
    """A folder to build the restored data in, while no terminal or console has the old open."""
    with ExitStack() as stack:
        for role in ("terminal", "console"):
            try:
                stack.enter_context(FileLock(home / f"{role}.lock", timeout=0.2))
            except Timeout as error:
                raise Problem(
                    tr("LocalGem is open on the computer too. Close that and try again.")
                ) from error
        yield Path(stack.enter_context(TemporaryDirectory(prefix="restoring-", dir=home)))


def put_in_place(home: Path, staged: Path, replaced: Iterable[Path], at: float | None) -> Restored:
    """Move the staged data in. What it replaces is kept, in `before-restore-*`."""
    with suppress(Damaged, OSError, sqlite3.Error):
        backups.check(home / DATABASE)
        backups.write_ledger(home, backups.read_ledger(home).get("progress", []))
    with closing(Database(staged / DATABASE)) as db:
        schema.prepare(db, {CORE: migrations.SCHEMA})
        cards = _replace_waiting_cards(db)
        unfinished, unsent = _close_open_work(db, backups.read_ledger(home), cards)
    aside = home / f"before-restore-{time.time_ns()}"
    # The database leaves first and comes last, so that a kill in between shows as damage.
    for entry in sorted(replaced, key=lambda entry: entry.name != DATABASE):
        aside.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            entry.rename(aside / entry.name)
    for entry in sorted(data_in(staged), key=lambda entry: entry.name == DATABASE):
        entry.rename(home / entry.name)
    return Restored(at, aside if aside.exists() else None, unfinished, unsent, len(cards))


def _replace_waiting_cards(db: Database) -> list[Card]:
    """With new ones, so that no button without the warning approves anything."""
    cards = []
    for old in db.all(select(Card).filter_by(decision="").where(Card.mentions < 2)):
        turn, lines = db.get(Turn, old.turn_id or 0), select(Call).filter_by(card_id=old.id)
        parents = (db.get(Call, call.parent_id) for call in db.all(lines) if call.parent_id)
        # Neither a Live call nor code that other code began can be taken up again.
        if not turn or turn.route == "live" or any(p and p.parent_id for p in parents):
            continue
        text = f"{old.text.removesuffix(tr(ASKED_BEFORE)).rstrip()}\n\n{tr(ASKED_BEFORE)}"
        card = Card(conversation=old.conversation, turn_id=turn.id, text=text, mirror=old.mirror)
        card.expires_at = NOT_OFFERED
        cards.append(db.add(card))
        db.run(update(Call).filter_by(card_id=old.id).values(card_id=card.id))
        db.change(old, decision="replaced")
        db.change(turn, grants=[], late=True, active_at=now())
    return cards


def _close_open_work(db: Database, ledger: Json, kept: Sequence[Card]) -> tuple[list[str], int]:
    cards, turns = [card.id for card in kept], [card.turn_id for card in kept]
    asking = db.all(select(Call).where(Call.card_id.in_(cards)).filter_by(state=CallState.ASKING))
    calls = {number for call in asking for number in (call.id, call.parent_id) if number}
    open_turn = Turn.state.in_(OPEN_TURNS) & Turn.id.not_in(turns)
    open_call = Call.state.in_(OPEN_CALLS) & Call.id.not_in(calls)
    titles = db.all(select(Turn.title).where(open_turn)) + db.all(
        select(Call.title).where(open_call)
    )
    for turn in db.all(select(Turn).where(open_turn)):
        Log(db).move(turn, TurnState.STOPPED)
    # Even a call that was only waiting may have been approved and run since.
    db.run(update(Call).where(open_call).values(state=CallState.UNKNOWN, result=CUT_OFF))
    undecided = update(Card).filter_by(decision="").where(Card.id.not_in(cards))
    db.run(undecided.values(decision="withdrawn"))
    db.run(update(Received).filter_by(handled=False).values(handled=True, payload=None))
    queued = update(Outgoing).where(Outgoing.state.in_([Delivery.QUEUED, Delivery.HELD]))
    gone_since = queued.where(Outgoing.token.not_in(ledger.get("unsent", [])))
    unsent = db.run(gone_since.values(state=Delivery.UNKNOWN))
    db.run(delete(Preference).filter_by(name=f"{CORE}:{backups.LAST_UPDATE}"))
    for name, value in ledger.get("limits", {}).items():
        db.run(insert(Preference).prefix_with("OR REPLACE").values(name=name, value=value))
    known = db.first(select(func.max(Charge.at))) or 0
    for at, dollars in ledger.get("spent", []):
        if at > known:
            db.add(Charge(purpose="before the restore", model="", dollars=dollars, at=at))
    for progress in ledger.get("progress", []):
        _catch_up(db, progress)
    return [title for title in titles if title], unsent


def _catch_up(db: Database, kept: Json) -> None:
    names = [*kept["columns"], *kept["identity"]]
    present = db.rows(schema.COLUMNS, {"table": kept["table"]})
    if kept["rows"] and {row.name for row in present}.issuperset(names):
        changes = ", ".join(f"{name} = :{name}" for name in kept["columns"])
        same = " AND ".join(f"{name} = :{name}" for name in kept["identity"])
        rows = [dict(zip(names, row, strict=True), now=now()) for row in kept["rows"]]
        db.run(text(f"UPDATE {kept['table']} SET {changes} WHERE {same} AND {kept['due']}"), rows)
