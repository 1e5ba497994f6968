"""Wiping words from the core's tables, from its copies, and from the bytes on the disk.

A skill decides which words go. All of this blocks: use a thread.
"""

import glob
import json
import logging
import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock
from sqlalchemy import delete, func, select, text, update
from sqlalchemy.exc import OperationalError

from localgem.errors import Problem, explain, is_storage_failure
from localgem.language import tr
from localgem.store import backups
from localgem.store.database import Database
from localgem.store.preferences import Preferences
from localgem.store.tables import (
    OPEN_CALLS,
    Attachment,
    Authority,
    Call,
    CallState,
    Card,
    Conversation,
    Delivery,
    Item,
    Json,
    Kind,
    Masked,
    Outgoing,
    Turn,
)

logger = logging.getLogger(__name__)

# The files still to delete. While it is set, the database has still to be rewritten too.
UNSWEPT = "unswept"
# A signature is the model's reasoning, encrypted, and may hold what is forgotten. Gemini takes
# this one in its place for history that it did not write.
UNSIGNED = {"type": "thought", "signature": "skip_thought_signature_validator"}
LONGEST_SEARCHED = 5_000_000

Scrub = Callable[[str], str]


def gone() -> str:
    """In place of forgotten words. It is stored translated, so no view needs to know of it."""
    return str.__str__(tr("[forgotten]"))


class Erasure(Protocol):
    """What is to be forgotten."""

    @property
    def turns(self) -> Collection[int]:
        """The exchanges that it came from, whose pictures and sent files go too."""

    @property
    def secrets(self) -> Collection[str]:
        """The placeholders whose hidden values go."""

    @property
    def export_starts(self) -> tuple[bytes, ...]:
        """How a file may begin that is an export of it."""

    def may_touch(self, text: str) -> bool:
        """Quick, for passing over most of a long log."""

    def scrub(self, text: str, turn_id: int | None = None, *, derived: bool = False) -> str:
        """`text` without it. What is `derived` was written by LocalGem or its model."""

    def wipe_own(self) -> None:
        """Wipe the skill's own tables, in the same transaction as the core's."""


class Forgetting:
    def __init__(self, db: Database, preferences: Preferences) -> None:
        self._db, self._preferences, self._home = db, preferences, db.path.parent

    def is_approved(self, call_id: int) -> bool:
        running = select(Call.authority).filter_by(
            id=call_id, effect="act", state=CallState.RUNNING
        )
        return self._db.first(running) in (Authority.TAP, Authority.COMMAND)

    def erase(
        self, erasure: Erasure, skill: str, call_id: int, hooks: Iterable[Callable[[Scrub], None]]
    ) -> bool:
        """Says whether the bytes are gone too. If not, `resume` sees to them."""
        with self._alone():
            # First, because the words are not kept for a second try: until the transaction below
            # they are still remembered, and the owner can ask again.
            failures = []
            for hook in hooks:
                try:
                    hook(erasure.scrub)
                except Exception as error:
                    if is_storage_failure(error):
                        raise
                    failures.append(explain(error))
            wipe = Wipe(self._db, erasure, skill, call_id)
            # Found first, because replies wait while the database is being written.
            changes, files = list(wipe.changes()), list(wipe.files(self._home))
            with self._db.transaction():
                erasure.wipe_own()
                for table, key, values in changes:
                    self._db.run(update(table).filter_by(id=key).values(values))
                wipe.summaries()
                self._db.run(delete(Masked).where(Masked.placeholder.in_(erasure.secrets)))
                names = [path.relative_to(self._home).as_posix() for path in files]
                self._preferences.set(UNSWEPT, [*self._preferences.get(UNSWEPT, []), *names])
            try:
                swept = self._sweep()
            except (OperationalError, sqlite3.OperationalError, OSError, Problem) as error:
                logger.info("Forgetting will be finished later: %s", error)
                swept = False
        if failures:
            raise Problem(
                tr(
                    "I forgot it, but a skill could not wipe its own copies. {failures}",
                    failures=failures[0],
                )
            )
        return swept

    def resume(self) -> None:
        """Finish what a kill, a full disk or a busy file cut short."""
        if self._preferences.get(UNSWEPT) is not None:
            with self._alone():
                self._sweep()

    def _sweep(self) -> bool:
        """Deleted words live on in free space, in the write-ahead log and in backups."""
        if (files := self._preferences.get(UNSWEPT)) is None:
            return True
        for name in files:
            (self._home / name).unlink(missing_ok=True)
        self._preferences.set(UNSWEPT, [])
        self._db.run(text("VACUUM"))
        backups.replace_all_copies(self._home)
        if not (busy := self._db.rows(text("PRAGMA wal_checkpoint(TRUNCATE)"))[0][0]):
            self._preferences.set(UNSWEPT, None)
        return not busy

    def _alone(self) -> FileLock:
        return FileLock(self._home / backups.FOLDER / "forgetting.lock")


class Wipe:
    """Works out what one erasure changes. `skill` and `call_id` are those that asked for it."""

    def __init__(self, db: Database, erasure: Erasure, skill: str, call_id: int) -> None:
        self._db, self._erasure, self._skill, self._call_id = db, erasure, skill, call_id
        self._turns, self._pictures = set(erasure.turns), list[Json]()
        self._recordings: list[str] = []
        self._card_slot = f"card:{db.first(select(Call.card_id).filter_by(id=call_id))}"

    def changes(self) -> Iterator[tuple[Any, int, Json]]:
        # What is still to run keeps its parameters, or it would run with a hole in them.
        ended = Call.state.not_in(OPEN_CALLS) | (Call.id == self._call_id)
        said = "params title receipt reply view targets made scopes undo result found links"
        tables: list[tuple[Any, str, Any, Callable[[Any], Json]]] = [
            (Item, "text name targets steps", True, self._item),
            (Call, said, ended, self._call),
            (Turn, "title failure grants", True, self._turn),
            (Card, "text", Card.decision != "", lambda c: self._derived(c, c.turn_id, "text")),
            (Outgoing, "text note about links buttons taps", True, self._outgoing),
        ]
        for table, columns, where, wiped in tables:
            for row in self._touched(table, columns.split(), where):
                if news := {k: v for k, v in wiped(row).items() if v != getattr(row, k)}:
                    self._turns.add(row.id if table is Turn else row.turn_id or 0)
                    yield table, row.id, news

    def files(self, home: Path) -> Iterator[Path]:
        """After `changes`: the copies that go, also from data that a restore set aside."""
        sent = select(Outgoing.file).where(Outgoing.turn_id.in_(self._turns))
        spoken = {file["stored"] for file in self._db.all(sent) if file and file["kind"] == "voice"}
        unsent = select(Outgoing.file).where(Outgoing.state.in_((Delivery.QUEUED, Delivery.HELD)))
        waiting = {file["stored"] for file in self._db.all(unsent) if file}
        starts = self._erasure.export_starts
        for root in (home, *home.glob("before-restore-*")):
            yield from (root / "media" / picture["name"] for picture in self._pictures)
            for path in root.glob("outbox/*"):
                if path.name not in waiting and (path.name in spoken or self._holds_it(path)):
                    yield path
            for recording in self._recordings:
                yield root / "workspace" / recording
                yield from root.glob(f"trash/**/{glob.escape(Path(recording).name)}")
            for path in root.glob("trash/**/*.md"):
                if _start(path, max(map(len, starts))).startswith(starts):
                    yield path

    def summaries(self) -> None:
        for conversation in self._db.all(select(Conversation)):
            summary = self._erasure.scrub(conversation.summary, derived=True)
            in_view = select(Turn.id).filter_by(conversation=conversation.name)
            # Any change will do to make a summary that is being written just now count as stale.
            if any(n >= conversation.starts_at for n in self._turns & set(self._db.all(in_view))):
                summary = f"{summary} " if summary else gone()
            self._db.change(conversation, summary=summary)

    def _touched(self, table: Any, names: list[str], where: Any) -> Iterator[Any]:
        """Rows that may hold something to wipe in these columns."""
        words = func.printf("%s " * len(names), *(getattr(table, name) for name in names))
        turn = getattr(table, "turn_id", table.id)
        page = select(table.id, turn.label("turn"), words.label("said")).where(where)
        last, sources = 0, self._erasure.turns
        while rows := self._db.rows(page.where(table.id > last).order_by(table.id).limit(200)):
            last = rows[-1].id
            ids = [r.id for r in rows if r.turn in sources or self._erasure.may_touch(r.said)]
            yield from self._db.all(select(table).where(table.id.in_(ids))) if ids else ()

    def _scrub(self, turn_id: int | None, *, derived: bool) -> Scrub:
        return partial(self._erasure.scrub, turn_id=turn_id, derived=derived)

    def _derived(self, row: Any, turn_id: int | None, names: str) -> Json:
        scrub = self._scrub(turn_id, derived=True)
        return {name: _within(getattr(row, name), scrub) for name in names.split()}

    def _item(self, item: Item) -> Json:
        given = item.kind in (Kind.TYPED, Kind.SPOKEN, Kind.OUTSIDE)
        # A document that came in the same turn is not a copy for sharing one word.
        scrub = self._scrub(None if item.name else item.turn_id, derived=not given)
        steps = [_step(step, scrub) for step in item.steps]
        if steps != item.steps:
            steps = [UNSIGNED if step["type"] == "thought" else step for step in steps]
        values = {n: _within(getattr(item, n), scrub) for n in ("text", "name", "targets")}
        if item.kind is Kind.SPOKEN and values["text"] != item.text:
            handles = [int(number) for number in re.findall(r"\bfile:(\d+)", item.label)]
            paths = self._db.all(select(Attachment.path).where(Attachment.id.in_(handles)))
            self._recordings += [path for path in paths if not Path(path).is_absolute()]
        return values | {"steps": steps} | self._media(item, values["text"] != item.text)

    def _call(self, call: Call) -> Json:
        written = "params title receipt reply view targets made scopes"
        values = self._derived(call, call.turn_id, written)
        # Nor is a page that was read in it. The skill's own results only repeat what it keeps.
        ours = call.skill == self._skill
        scrub = self._scrub(call.turn_id if ours else None, derived=ours or not call.result_tainted)
        values |= {n: _within(getattr(call, n), scrub) for n in ("result", "found", "links")}
        if call.undo and call.undo["args"] != _within(call.undo["args"], self._erasure.scrub):
            values["undo"] = None
        return values | self._media(call, values["result"] != call.result)

    def _turn(self, turn: Turn) -> Json:
        return self._derived(turn, turn.id, "title failure grants")

    def _outgoing(self, message: Outgoing) -> Json:
        values = self._derived(message, message.turn_id, "text note about")
        held = [message.links, [[b["label"], b["args"], b["url"]] for b in message.buttons]]
        held.append([args for _, args in message.taps.values()])
        if _within(held, self._scrub(None, derived=True)) != held:
            values |= {"links": [], "buttons": [], "taps": {}}
        # The card that asked has just put all of it at the foot of the chat, so that is edited.
        if message.slot == self._card_slot and values["text"] != message.text:
            values |= {"state": Delivery.QUEUED, "revision": message.revision + 1}
        return values

    def _media(self, row: Item | Call, wiped: bool) -> Json:
        """A picture cannot be searched, so it goes with its words or with its exchange."""
        if not wiped and row.turn_id not in self._erasure.turns:
            return {}
        self._pictures += row.media
        return {"media": []}

    def _holds_it(self, path: Path) -> bool:
        start = _start(path, LONGEST_SEARCHED)
        words = "" if b"\0" in start else start.decode(errors="ignore")
        return self._erasure.scrub(words, derived=True) != words


def _start(path: Path, length: int) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(length)
    return b""


def _step(step: Json, scrub: Scrub) -> Json:
    """Ids, names and order stay, so every call still has its result."""
    match step:
        case {"type": "function_call", "arguments": dict(arguments)}:
            said = {k: _within(v, scrub) for k, v in arguments.items() if k in ("params", "reply")}
            return step | {"arguments": arguments | said}
        case {"type": "model_output", "content": blocks}:
            return step | {"content": [_block(block, scrub) for block in blocks]}
        case {"type": "thought", "summary": blocks}:
            return step | {"summary": [_block(block, scrub) for block in blocks]}
    return step


def _block(block: Json, scrub: Scrub) -> Json:
    left = _within(block.get("text"), scrub)
    return block if left == block.get("text") else {"type": "text", "text": left}


def _within(value: Any, scrub: Scrub) -> Any:
    """Scrub each text in a value, even in JSON that is held as text."""
    if isinstance(value, dict):
        return {key: _within(inner, scrub) for key, inner in value.items()}
    if isinstance(value, list):
        return [_within(inner, scrub) for inner in value]
    if isinstance(value, int) and value > 999 and scrub(str(value)) != str(value):
        return gone()
    if not isinstance(value, str):
        return value
    if value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            left = _within(data := json.loads(value), scrub)
            return value if left == data else json.dumps(left, ensure_ascii=False)
    return scrub(value)
