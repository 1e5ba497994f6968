"""Who belongs, and who is invited.

It is a file apart from every database, so that damage to one holds up nobody else, and going back
to a backup lets nobody back in.
"""

import hashlib
import json
import logging
import re
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal

from localgem.formatting import DAY
from localgem.host.journal import remove
from localgem.host.updater import write
from localgem.household import Person
from localgem.settings import HANDED, HOUSEHOLD, ROSTER, Settings
from localgem.store.tables import now

logger = logging.getLogger(__name__)

Parting = Literal["", "export", "wipe"]

SHARED = "shared"
INVITATION_LASTS = DAY
# For this long, someone who opens an old link is told why it does nothing.
INVITATION_KNOWN = 30 * DAY
# A name goes into other people's prompts, so it is never more than a word.
NAME = re.compile(r"[^\W\d_][^\s\x00-\x2c./:-@\[-`{-~]{0,19}")


@dataclass
class Member:
    id: int
    name: str
    joined: float
    # Dollars a day. With none, an equal part of the cap.
    share: float | None = None
    # Whether the owner has been told that they joined.
    announced: bool = False
    # What becomes of their data. From when this is set, they no longer belong.
    parting: Parting = ""
    parted: float = 0
    exported: bool = False
    # For the goodbye, when their own records are gone.
    language: str = ""


@dataclass
class Record:
    owner: int = 0
    owner_name: str = ""
    # The zone that each new agent begins with.
    zone: str = ""
    members: list[Member] = field(default_factory=list)
    # Until when each works, by the digest of its code.
    invitations: dict[str, float] = field(default_factory=dict)
    # When and how much those who have left spent, which still counts against the cap.
    spent: list[list[float]] = field(default_factory=list)
    # The ids that each of the bot's groups has had, the newest last.
    groups: list[list[int]] = field(default_factory=list)
    # If so, an owner who is alone has something shared too.
    had_group: bool = False
    # When each of them left, by their id, so that no backup brings them back.
    gone: dict[str, float] = field(default_factory=dict)


class Roster:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._path = settings, settings.home / ROSTER
        self.folder = settings.home / HOUSEHOLD
        self.shared_home = self.folder / SHARED
        self._record, self._version, self._lock = Record(), (0, 0), threading.RLock()

    @property
    def record(self) -> Record:
        """As it is on disk, since a terminal may change it too. Change it with `changing`."""
        with self._lock:
            try:
                status = self._path.stat()
                if (version := (status.st_mtime_ns, status.st_ino)) != self._version:
                    self._version, stored = version, json.loads(self._path.read_text("utf-8"))
                    members = [Member(**member) for member in stored["members"]]
                    self._record = Record(**stored | {"members": members})
                    self._record.owner = self._settings.owner_id or self._record.owner
            except FileNotFoundError:
                pass
            except (ValueError, TypeError, KeyError):
                logger.warning("%s is damaged. Invite everyone again; no data is lost.", self._path)
            return self._record

    @contextmanager
    def changing(self) -> Iterator[Record]:
        with self._lock:
            yield (changed := deepcopy(self.record))
            self.folder.mkdir(mode=0o700, exist_ok=True)
            write(self._path, asdict(changed))

    @property
    def owner(self) -> Person:
        return Person(self.record.owner, self.record.owner_name, is_owner=True)

    @property
    def members(self) -> list[Member]:
        record = self.record
        return [m for m in record.members if not m.parting and m.id != record.owner]

    @property
    def people(self) -> list[Person]:
        record, members = self.record, [Person(m.id, m.name) for m in self.members]
        # What was shared stays the owner's when the last member has gone.
        return [self.owner, *members] if members or record.had_group or record.gone else []

    @property
    def homes(self) -> list[Path]:
        """The folders of every agent but the owner's."""
        return [*(self.folder / str(member.id) for member in self.members), self.shared_home]

    @property
    def unlisted(self) -> list[int]:
        """Those whom damage to this list has left with a folder, until they are invited again."""
        known = {*self.record.gone, *(str(member.id) for member in self.record.members)}
        names = (path.name for path in self.folder.glob("*"))
        return [int(name) for name in names if name.isdecimal() and name not in known]

    def settings_of(self, member_id: int | None) -> Settings:
        """With no member, those of the shared agent."""
        home = self.folder / str(member_id) if member_id else self.shared_home
        return self._settings.for_household(home, member_id, self.record.zone)

    def home_of(self, person: Person) -> Path:
        return self._settings.home if person.is_owner else self.folder / str(person.id)

    def handed_to(self, person: Person) -> Path:
        return (self.folder if person.is_owner else self.home_of(person)) / HANDED

    def invite(self, owner: int, first_name: str, zone: str) -> str:
        """A code that lets one person in."""
        code = secrets.token_urlsafe(16)
        with self.changing() as record:
            _note_owner(record, owner, first_name, zone)
            known = {d: at for d, at in record.invitations.items() if now() - at < INVITATION_KNOWN}
            record.invitations = known | {_digest(code): now() + INVITATION_LASTS}
        return code

    def was_issued(self, code: str) -> bool:
        return _digest(code) in self.record.invitations

    def join(self, code: str, id: int, first_name: str, language: str) -> bool:
        """Use up an invitation, if it still works."""
        # A longer wait means that the clock has gone back since.
        if not 0 < self.record.invitations.get(_digest(code), 0) - now() <= INVITATION_LASTS:
            return False
        with self.changing() as record:
            record.invitations[_digest(code)] = now() - INVITATION_LASTS
            taken = [record.owner_name, *(member.name for member in record.members)]
            name = _own_name(first_name, "Member", taken)
            record.members.append(Member(id, name, now(), language=language))
        return True

    def change(self, member_id: int, **values: object) -> None:
        with self.changing() as record:
            for member in record.members:
                if member.id == member_id:
                    vars(member).update(values)

    def group_ids(self, chat_id: int) -> list[int]:
        """None, unless the owner has added the bot to that group."""
        return next((ids for ids in self.record.groups if chat_id in ids), [])

    def add_group(self, chat_id: int, owner: int, first_name: str, zone: str) -> None:
        with self.changing() as record:
            _note_owner(record, owner, first_name, zone)
            record.groups = [*(ids for ids in record.groups if chat_id not in ids), [chat_id]]
            record.had_group = True

    def migrate_group(self, old: int, new: int) -> bool:
        """Says whether that is news of one of its groups."""
        if not (ids := self.group_ids(old)) or new in ids:
            return False
        with self.changing() as record:
            others = (other for other in record.groups if old not in other and new not in other)
            record.groups = [*others, [*ids, new]]
        return True

    def drop_group(self, chat_id: int) -> None:
        if self.group_ids(chat_id)[-1:] == [chat_id]:
            with self.changing() as record:
                record.groups = [ids for ids in record.groups if chat_id not in ids]

    def part(self, member_id: int, parting: Parting, spent: list[float]) -> None:
        with self.changing() as record:
            record.spent = [*(one for one in record.spent if now() - one[0] < 2 * DAY), spent]
            record.gone[str(member_id)] = now()
            for member in record.members:
                if member.id == member_id:
                    member.parting, member.parted = parting, now()

    def erase(self, member_id: int) -> None:
        """All their data, with its automatic backups. Blocks: use a thread."""
        # A restore that was killed leaves a copy too.
        copies = self._settings.home.glob(f"restoring-*/{HOUSEHOLD}/{member_id}")
        for folder in (self.folder / str(member_id), *copies):
            # The first takes what is read-only. The second takes overlong paths, and can fail.
            remove(folder)
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)

    def erase_remains(self) -> None:
        """A thread cannot be stopped, so it may write after its person has gone. Blocks."""
        # Locked, so that nobody joins again meanwhile.
        with self._lock:
            for gone in {*map(int, self.record.gone)} - {m.id for m in self.record.members}:
                self.erase(gone)

    def strike_off(self, member_id: int) -> None:
        with self.changing() as record:
            record.members = [member for member in record.members if member.id != member_id]


def _note_owner(record: Record, owner: int, first_name: str, zone: str) -> None:
    if first_name or not record.owner_name:
        record.owner_name = _own_name(first_name, "Owner", [m.name for m in record.members])
    record.owner, record.zone = owner, zone


def _digest(code: str) -> str:
    return hashlib.sha256(code.encode(errors="replace")).hexdigest()


def _own_name(first_name: str, otherwise: str, taken: list[str]) -> str:
    word = found[0] if (found := NAME.search(first_name)) else otherwise
    word = "".join(filter(str.isprintable, word))
    names = (f"{word}{number if number > 1 else ''}" for number in count(1))
    return next(name for name in names if name.casefold() not in map(str.casefold, taken))
