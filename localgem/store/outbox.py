"""Everything said to the owner is stored here first; a channel then delivers it."""

import json
import secrets
import shutil
import zlib
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import bindparam, select, update

from localgem.errors import Problem
from localgem.language import tr
from localgem.settings import Settings
from localgem.store.database import Database, storable
from localgem.store.tables import Delivery, Json, Outgoing
from localgem.tasks import Wakeups

FileKind = Literal["document", "photo", "voice", "video"]
NEXT = (
    select(Outgoing)
    .filter_by(state=Delivery.QUEUED, conversation=bindparam("name"))
    .order_by(Outgoing.skill != "", Outgoing.id)
    .limit(1)
)
IF_SAME = update(Outgoing).filter_by(id=bindparam("key"), revision=bindparam("seen"))


@dataclass(frozen=True)
class Button:
    """Opens `url`, or calls the handler of that name with `args`."""

    label: str
    handler: str = ""
    args: Sequence[Any] = ()
    url: str = ""
    style: Literal["", "success", "danger", "primary"] = ""
    # Whether Telegram opens `url` as a Mini App, and so tells that page who the owner is.
    web_app: bool = False

    @property
    def key(self) -> str:
        return f"{zlib.crc32(json.dumps([self.handler, self.args]).encode()):x}"


@dataclass(frozen=True)
class Enclosure:
    """A file to deliver, made by `Outbox.enclose`."""

    stored: str
    name: str
    kind: FileKind = "document"


@dataclass(frozen=True)
class Tap:
    """A pressed button, and the message that carried it."""

    handler: str
    args: Sequence[Any]
    message: Outgoing


class Outbox:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._redact = db, settings.redact
        self.folder = settings.home / "outbox"
        # The conversations that have something to deliver.
        self.ready = Wakeups()

    def post(
        self,
        conversation: str,
        markdown: str,
        *,
        buttons: Sequence[Button] = (),
        links: Collection[str] = (),
        file: Enclosure | None = None,
        slot: str = "",
        tainted: bool = False,
        silent: bool = False,
        turn_id: int | None = None,
    ) -> Outgoing:
        """Queue a message. Only `links` are clickable, and a used `slot` is edited in place."""
        if not all(isinstance(button, Button) for button in buttons):
            raise Problem(tr("Give the buttons as one flat list of Button."))
        taps = {button.key: [button.handler, button.args] for button in buttons if button.handler}
        content: Json = {
            "text": self._redact(storable(markdown)),
            "links": list(links),
            "buttons": [asdict(button) | {"key": button.key} for button in buttons],
        }
        if file:
            content["file"] = asdict(file)
        with self._db.transaction():
            if message := self.in_slot(conversation, slot) if slot else None:
                self._db.change(
                    message,
                    **content,
                    taps=message.taps | taps,
                    tainted=message.tainted or tainted,
                    revision=message.revision + 1,
                    state=Delivery.QUEUED,
                )
            else:
                token = secrets.token_urlsafe(9)
                message = self._db.add(
                    Outgoing(
                        **content,
                        token=token,
                        conversation=conversation,
                        slot=slot or token,
                        turn_id=turn_id,
                        taps=taps,
                        tainted=tainted,
                        silent=silent,
                    )
                )
            self._db.after_commit(lambda: self.ready.add(conversation))
        return message

    def enclose(self, content: Path | bytes, name: str, kind: FileKind = "document") -> Enclosure:
        """Take a copy, so that later changes cannot alter what is sent. Blocks: use a thread."""
        self.folder.mkdir(exist_ok=True)
        copy = self.folder / secrets.token_hex(8)
        if isinstance(content, bytes):
            copy.write_bytes(content)
        else:
            shutil.copyfile(content, copy)
        return Enclosure(copy.name, name, kind)

    def next_for(self, conversation: str, skip: Collection[int] = ()) -> Outgoing | None:
        """The oldest that waits, except that an answer goes ahead of a queue of notices."""
        query = NEXT.where(Outgoing.id.not_in(skip)) if skip else NEXT
        return next(iter(self._db.all(query, {"name": conversation})), None)

    def waiting_conversations(self) -> list[str]:
        queued = select(Outgoing.conversation).filter_by(state=Delivery.QUEUED)
        return self._db.all(queued.distinct())

    def settle(self, message: Outgoing, state: Delivery = Delivery.SENT) -> None:
        """Record the delivery, unless the message was changed meanwhile and must go again."""
        self._db.run(
            IF_SAME, {"key": message.id, "seen": message.revision, "state": state, "doubts": 0}
        )

    def has_file_from(self, turn_id: int) -> bool:
        files = select(Outgoing.file).filter_by(turn_id=turn_id)
        return any(self._db.all(files))

    def in_slot(self, conversation: str, slot: str) -> Outgoing | None:
        return self._db.first(select(Outgoing).filter_by(conversation=conversation, slot=slot))

    def bare_file(self, conversation: str, turn_id: int) -> Outgoing | None:
        """The chat's last message, if it is a file of this turn's that nothing was said with."""
        here = select(Outgoing).filter_by(conversation=conversation)
        last = self._db.first(here.order_by(Outgoing.id.desc()))
        if last is None or last.turn_id != turn_id or last.text or last.buttons:
            return None
        return last if last.slot == last.token and last.state is not Delivery.REFUSED else None

    def vacate(self, conversation: str, slot: str) -> None:
        """Make the next message to this slot a new one."""
        used = update(Outgoing).filter_by(conversation=conversation, slot=slot)
        self._db.run(used.values(slot=Outgoing.token))

    def sent_as(self, conversation: str, message_id: int) -> Outgoing | None:
        """The row that the channel delivered under this id."""
        later = select(Outgoing).where(
            Outgoing.conversation == conversation, Outgoing.last_message_id >= message_id
        )
        row = self._db.first(later.order_by(Outgoing.last_message_id))
        return row if row and any(part["id"] == message_id for part in row.parts) else None

    def tapped(self, data: str) -> Tap | None:
        """Look up a button by its opaque `<token>:<key>`."""
        token, _, key = data.partition(":")
        message = self._db.first(select(Outgoing).filter_by(token=token))
        if message is None or key not in message.taps:
            return None
        handler, args = message.taps[key]
        return Tap(handler, args, message)
