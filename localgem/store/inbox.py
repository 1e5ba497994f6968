"""Everything that arrives is stored here before anything acts on it."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from sqlalchemy import bindparam, select, update

from localgem.settings import Settings
from localgem.store.database import Database, storable
from localgem.store.tables import Json, Received, now
from localgem.tasks import Wakeups

COMMAND = re.compile(r"/([a-z]\w{0,31})(?:@\w+)?(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
CHANGE = update(Received).where(Received.id.in_(bindparam("ids", expanding=True)))
WITH_KEY = select(Received.id).filter_by(key=bindparam("key"))
PENDING = (
    select(Received)
    .filter_by(handled=False, conversation=bindparam("name"))
    .where(Received.turn_id.is_not_distinct_from(bindparam("turn")))
    .order_by(Received.id)
)


@dataclass(frozen=True)
class Upload:
    """A file that the channel can download by `ref`."""

    ref: str
    name: str
    # The same for the same file in the same message, however often the channel mentions it.
    source: str
    # Speech is a voice or video note; a recording is any other audio.
    kind: Literal["speech", "recording", "file"] = "file"
    size: int = 0


@dataclass(frozen=True)
class Incoming:
    """A message, a tap or a scheduled job, in the same form from every channel."""

    key: str
    conversation: str
    # Only the owner's own words. Whatever others wrote is `outside`.
    text: str = ""
    outside: str = ""
    forwarded: bool = False
    upload: Upload | None = None
    message_id: int | None = None
    sent_at: float = field(default_factory=now)
    edited: bool = False
    reply_to: int | None = None
    quote: str = ""
    quotes_owner: bool = False
    quoted_upload: str = ""
    # Seconds to wait for the rest of an album or a long paste.
    settle: float = 0
    tap: str = ""
    # The name of the job whose approved prompt `text` is.
    job: str = ""
    # The skill that started the job.
    skill: str = ""
    # For a job that needs no model: its approved `skill`, `action` and `params`.
    call: Json | None = None
    # A command that its skill could not read, and which is now an ordinary message.
    for_agent: bool = False
    # The language tag of the sender's app.
    language: str = ""
    # What another agent of the household handed this one: its `sender`, `receiver` and `arguments`.
    handed: Json | None = None
    # Whether it was said in a group or in someone else's chat, and is answered in the private one.
    elsewhere: bool = False

    @classmethod
    def from_json(cls, payload: Json) -> "Incoming":
        upload = payload.get("upload")
        return replace(cls(**payload), upload=Upload(**upload) if upload else None)

    @property
    def source(self) -> str:
        """The same for a message and for its edits."""
        return f"{self.conversation}/{self.message_id or self.key}"

    @property
    def command(self) -> tuple[str, str] | None:
        """A slash command's name and argument."""
        is_plain = self.upload or self.job or self.for_agent
        match = None if is_plain else COMMAND.fullmatch(self.text.strip())
        return (match[1].lower(), match[2] or "") if match else None


@dataclass(frozen=True)
class Pending:
    row: Received
    message: Incoming


class Inbox:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._redact = db, settings.redact
        # The conversations that may be able to take their next message.
        self.ready = Wakeups()

    def put(self, message: Incoming) -> None:
        """Store a message once. Repeats, and edits that change no word, are dropped."""
        payload = asdict(message, dict_factory=self._cleaned)
        with self._db.transaction():
            if self.has(message.key):
                return
            row = self._row(message, payload)
            if message.edited and not self._is_news(message, row):
                row.payload, row.handled = None, True
            self._db.add(row)
            self._db.after_commit(lambda: self.ready.add(message.conversation))

    def put_key_only(self, key: str, conversation: str) -> None:
        """Remember that a message came, and nothing of what it said."""
        self._db.add(Received(key=key, conversation=conversation, digest="", handled=True))

    def has(self, key: str) -> bool:
        return bool(self._db.rows(WITH_KEY, {"key": key}))

    def pending(self, conversation: str, turn_id: int | None = None) -> list[Pending]:
        """What a turn has claimed and not yet read; with no turn, what is unclaimed."""
        rows = self._db.all(PENDING, {"name": conversation, "turn": turn_id})
        return [Pending(row, Incoming.from_json(row.payload or {})) for row in rows]

    def waiting_conversations(self) -> list[str]:
        return self._db.all(select(Received.conversation).filter_by(handled=False).distinct())

    def claim(self, batch: Sequence[Pending], turn_id: int) -> None:
        self._change(batch, turn_id=turn_id)

    def pass_to_agent(self, pending: Pending) -> None:
        """From the stored row, since the owner may have edited or stopped it meanwhile."""
        with self._db.transaction():
            if (row := self._db.get(Received, pending.row.id)) and row.payload:
                self._db.change(row, payload=row.payload | {"for_agent": True})

    def finish(self, *batch: Pending) -> None:
        self._change(batch, handled=True, payload=None)

    def _change(self, batch: Sequence[Pending], **values: Any) -> None:
        self._db.run(CHANGE, values | {"ids": [pending.row.id for pending in batch]})

    def _cleaned(self, fields: list[tuple[str, Any]]) -> Json:
        return {
            name: self._redact(storable(value)) if isinstance(value, str) else value
            for name, value in fields
        }

    def _row(self, message: Incoming, payload: Json) -> Received:
        return Received(
            key=message.key,
            conversation=message.conversation,
            message_id=None if message.tap else message.message_id,
            digest=hashlib.sha256(payload["text"].encode()).hexdigest()[:16],
            payload=payload,
        )

    def _is_news(self, edit: Incoming, row: Received) -> bool:
        """Whether an edit needs handling of its own. One that came in time is applied here."""
        versions = select(Received).filter_by(
            conversation=edit.conversation, message_id=edit.message_id
        )
        earlier = self._db.first(versions.order_by(Received.id.desc()))
        if earlier is None or not earlier.digest or earlier.digest == row.digest:
            return False
        query = versions.filter_by(handled=False, turn_id=None)
        if (unread := self._db.first(query)) and unread.payload and row.payload:
            self._db.change(unread, payload=unread.payload | {"text": row.payload["text"]})
            return False
        return True
