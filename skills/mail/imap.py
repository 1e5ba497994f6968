"""One IMAP session. Everything here blocks: use a thread.

imap-tools handles the folders. Its calls on messages are avoided, because they expunge
whatever another program has marked as deleted, and lose track of what they move.
"""

import imaplib
import re
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import imap_tools
from imap_tools.utils import encode_folder

from localgem.kit.language import tr
from localgem.skill import Problem

from .account import Account, without_codes
from .parsing import Mail

INBOX = "INBOX"
# The flags that mark a folder's use, and its usual names on servers that have none.
ROLES = {
    "sent": ("\\Sent", "Sent Messages", "Sent Items", "Sent"),
    "drafts": ("\\Drafts", "Draft", "Drafts"),
    "trash": ("\\Trash", "Deleted Messages", "Deleted Items", "Deleted", "Trash"),
    "spam": ("\\Junk", "Spam", "Bulk", "Junk Email", "Junk"),
    "archive": ("\\Archive", "\\All", "Archive"),
}
HEADERS = (
    "FROM TO CC SUBJECT DATE MESSAGE-ID IN-REPLY-TO REFERENCES LIST-UNSUBSCRIBE CONTENT-TYPE "
    "CONTENT-TRANSFER-ENCODING REPLY-TO LIST-ID PRECEDENCE AUTO-SUBMITTED X-AUTOREPLY "
    "X-MICROSOFT-ORIGINAL-MESSAGE-ID"
)
# How many mails to look through where the server cannot be asked.
RECENT = 50
# Servers limit the length of a command.
MOST_AT_ONCE = 500
SEARCHED_BYTES = 40_000
QUOTED = r'"(?:[^"\\]|\\.)*"'
GMAIL_LABELS = re.compile(rf'X-GM-LABELS \(((?:{QUOTED}|[^")])*)\)'.encode())
CALENDAR_PART = re.compile(rb'"text" "calendar"|"application" "ics"', re.IGNORECASE)
FILE_PART = re.compile(rb'\("attachment"|"(?:file)?name(?:\*\d*)*" ', re.IGNORECASE)


class Refused(Problem):
    def __init__(self, answer: bytes | str) -> None:
        super().__init__(tr("The mail server refused: {why}.", why=without_codes(answer)))


@dataclass(frozen=True)
class Fetched:
    account: str
    folder: str
    validity: int
    uid: int
    flags: tuple[str, ...]
    arrived: datetime
    mail: Mail
    # Whether its body goes on.
    is_cut: bool
    # Whether the server says that it has attachments, which may lie past the cut.
    has_files: bool = False


class Session:
    def __init__(self, box: imap_tools.BaseMailBox, account: Account) -> None:
        self._box, self._client, self.account = box, box.client, account
        # Of the open folder.
        self.folder, self.validity, self.count = "", 0, 0
        self._searches_headers = True

    @cached_property
    def folders(self) -> dict[str, tuple[str, ...]]:
        listed = self._box.folder.list()
        return {found.name: found.flags for found in listed if "\\Noselect" not in found.flags}

    @cached_property
    def capabilities(self) -> list[str]:
        # Asked again, because servers name only a few before the login.
        return b" ".join(self._client.capability()[1]).decode().upper().split()

    @property
    def incoming(self) -> list[str]:
        """Every folder that received mail may have been filed in, the inbox first."""
        own = (self.find("sent"), self.find("drafts"))
        others = [name for name in self.folders if name not in own]
        # Gmail's other folders are labels on what is in this one.
        if everything := [name for name in others if "\\All" in self.folders[name]]:
            others = [*everything, *filter(None, map(self.find, ("trash", "spam")))]
        return list(dict.fromkeys([INBOX, *others]))

    def find(self, name: str) -> str | None:
        """The folder with that role, or else that name."""
        if name.upper() == INBOX:
            return INBOX
        for wanted in ROLES.get(name.lower(), (name,)):
            for folder, flags in self.folders.items():
                if wanted in flags or folder.casefold() == (self._root + wanted).casefold():
                    return folder
        return name if name in self.folders else None

    def make(self, name: str) -> str:
        """Like `find`, but creates what is missing."""
        if found := self.find(name):
            return found
        folder = self._root + ROLES.get(name.lower(), (name,))[-1]
        self._box.folder.create(folder)
        self.folders[folder] = ()
        return folder

    def open(self, folder: str, *, writing: bool = False) -> None:
        # Opening a large folder is slow on some servers. One that the last session left open is
        # up to date, because a kept connection is polled before it is used.
        left_open = not self.folder and self._box.folder.get() == folder
        removals = "EXPUNGE" in self._client.untagged_responses
        if writing or removals or not (left_open and self._client.is_readonly):
            self._box.folder.set(folder, readonly=not writing)
        told: dict[str, Any] = self._client.untagged_responses
        self.count, self.validity = int(told["EXISTS"][-1]), int(told["UIDVALIDITY"][-1])
        self.folder = folder

    def last_uid(self) -> int:
        return max(self.search("*"), default=0) if self.count else 0

    def status(self, folder: str) -> tuple[int, int]:
        """A folder's UIDVALIDITY and next UID, without opening it."""
        told = self._box.folder.status(folder, ("UIDVALIDITY", "UIDNEXT"))
        return told.get("UIDVALIDITY", 0), told.get("UIDNEXT", 0)

    def search(self, criteria: str, texts: Sequence[tuple[str, str]] = ()) -> list[int]:
        """The UIDs that meet the criteria and hold each text in its field, oldest first."""
        if not texts:
            return self._uids(self._uid("SEARCH", criteria))
        found = []
        for field, text in texts:
            found.append(set(self._matching(criteria, field, text)))
            if not found[-1]:
                break
        return sorted(set.intersection(*found))

    def recent(self) -> dict[str, list[int]]:
        """The UIDs of the newest mails, by Message-ID. It needs no search of headers."""
        found: dict[str, list[int]] = {}
        for item in self.fetch(self._newest(), preview=1):
            for id in item.mail.own_ids:
                found.setdefault(id, []).append(item.uid)
        return found

    def holding(self, message_ids: Iterable[str]) -> dict[str, list[int]]:
        """The UIDs of the mails with each Message-ID."""
        recent = self.recent()
        return {
            id: recent.get(id) or self._by_header(f'HEADER Message-ID "{id}"') or []
            for id in message_ids
            if id and self.count
        }

    def gmail_thread(self, uid: int) -> str:
        """Gmail finds nothing by References, and numbers its threads instead."""
        if "X-GM-EXT-1" not in self.capabilities:
            return ""
        answer = b" ".join(filter(None, self._uid("FETCH", str(uid), "(X-GM-THRID)")))
        return "".join(re.findall(r"X-GM-THRID \d+", answer.decode())[:1])

    def gmail_labels(self, uids: Sequence[int]) -> dict[int, str]:
        """The owner's own labels and Important, as `add_gmail_labels` takes them."""
        found = {}
        for pieces in (
            self._fetch(uids, "(X-GM-LABELS)") if "X-GM-EXT-1" in self.capabilities else ()
        ):
            answer = b" ".join(label for label, _ in pieces)
            if listed := GMAIL_LABELS.search(answer):
                labels = re.findall(rf'{QUOTED}|[^\s"]+', listed[1].decode(errors="replace"))
                own = [each for each in labels if not re.match(r'"?\\+(?!\\|Important)', each)]
                found[_uid_in(answer.replace(listed[0], b""))] = " ".join(own)
        return found

    def add_gmail_labels(self, uid: int, labels: str) -> None:
        self._uid("STORE", str(uid), "+X-GM-LABELS", f"({labels})")

    def related(self, mail: Mail, longest: int) -> list[int]:
        """The UIDs of a mail's thread."""
        family = [*mail.ancestors, mail.message_id]
        tests = [f'HEADER References "{family[0]}"', f'HEADER In-Reply-To "{mail.message_id}"']
        tests += [f'HEADER Message-ID "{id}"' for id in {family[0], *family[-longest:]}]
        found = self._by_header(_either(tests))
        if found is not None:
            return found
        likely = set(self._newest())
        with suppress(Refused):
            if topic := mail.topic:
                likely.update(self.search("UNDELETED", [("SUBJECT", topic)])[-RECENT:])
        items = self.fetch(sorted(likely), preview=1)
        return [i.uid for i in items if {i.mail.message_id, *i.mail.ancestors} & set(family)]

    def any_of(self, criteria: str, tests: Sequence[str], of_headers: Sequence[str]) -> list[int]:
        """Those that also pass one of the tests. Those of headers count where they work."""
        found = (
            self._by_header(f"{criteria} {_either([*tests, *of_headers])}") if of_headers else None
        )
        if found is None and tests:
            return self.search(f"{criteria} {_either(tests)}")
        return found or []

    def present(self, uids: Sequence[int], criteria: str = "ALL") -> list[int]:
        return self.search(f"UID {_set(uids)} {criteria}") if uids else []

    def fetch(
        self, uids: Sequence[int], preview: int = 0, *, every_header: bool = False
    ) -> list[Fetched]:
        """Whole mails, or that many bytes of each body. Nothing is marked as read."""
        head = "HEADER" if every_header else f"HEADER.FIELDS ({HEADERS})"
        start = f"BODY.PEEK[{head}] BODY.PEEK[TEXT]<0.{preview}>"
        wanted = f"(UID FLAGS INTERNALDATE {start if preview else 'BODY.PEEK[]'})"
        place, answers = (
            (self.account.address, self.folder, self.validity),
            self._fetch(uids, wanted),
        )
        # A server also reports, in the same form, flags that another program has just changed.
        return [_fetched(place, pieces, preview) for pieces in answers if len(pieces) > 1]

    def headers(self, uids: Sequence[int], names: str) -> dict[int, str]:
        """Only those headers of each mail, unparsed, which is quick for thousands."""
        return {
            _uid_in(b" ".join(label for label, _ in pieces)): pieces[0][1].decode(errors="replace")
            for pieces in self._fetch(uids, f"(UID BODY.PEEK[HEADER.FIELDS ({names})])")
            if len(pieces) > 1
        }

    def with_calendar(self, uids: Sequence[int]) -> list[int]:
        """Those with a calendar among their parts, found without fetching them."""
        return self._with_part(uids, CALENDAR_PART)

    def with_files(self, uids: Sequence[int]) -> list[int]:
        return self._with_part(uids, FILE_PART)

    def _with_part(self, uids: Sequence[int], part: re.Pattern[bytes]) -> list[int]:
        answers = self._fetch(uids, "(UID BODYSTRUCTURE)")
        told = (b" ".join(label for label, _ in pieces) for pieces in answers)
        return sorted(_uid_in(about) for about in told if part.search(about))

    def listen(self, heard: Callable[[], None], seconds: float) -> None:
        """IDLE in the open folder for that long. Nothing else can follow on this connection."""
        deadline = time.monotonic() + seconds
        self._client.send(b"listening IDLE\r\n")
        with suppress(TimeoutError):
            while (left := deadline - time.monotonic()) > 0:
                self._client.sock.settimeout(left)
                line = self._client.readline()
                # The go-ahead counts too: mail may have come while nothing listened.
                if re.match(rb"\+|\* \d+ EXISTS", line, re.IGNORECASE):
                    heard()
                elif not line.startswith(b"* "):
                    raise ConnectionError("The server stopped listening.")

    def interrupt(self) -> None:
        """End `listen` from another thread."""
        with suppress(OSError):
            socket.socket.shutdown(self._client.sock, socket.SHUT_RDWR)

    def flag(self, uids: Sequence[int], flag: str, on: bool) -> None:
        if uids:
            self._uid("STORE", _set(uids), f"{'+' if on else '-'}FLAGS.SILENT", f"({flag})")

    def transfer(
        self, uids: Sequence[int], target: str, *, keep: bool
    ) -> tuple[int, dict[int, int]]:
        """Copy or move. Returns the target's UIDVALIDITY, and the new UID for each old one."""
        if "UIDPLUS" not in self.capabilities:
            raise Problem(
                tr("This mail server doesn't say where mail goes, so filing could not be undone.")
            )
        moving = not keep and "MOVE" in self.capabilities
        self._uid("MOVE" if moving else "COPY", _set(uids), encode_folder(target))
        validity, renamed = 0, dict[int, int]()
        for report in filter(None, self._client.response("COPYUID")[1]):
            number, old, new = report.decode().split()
            validity = int(number)
            renamed.update(zip(_expand(old), _expand(new), strict=True))
        if not keep and not moving:
            self.expunge(list(renamed))
        return validity, renamed

    def expunge(self, uids: Sequence[int]) -> None:
        if uids:
            self.flag(uids, "\\Deleted", True)
            self._uid("EXPUNGE", _set(uids))

    def append(self, folder: str, source: bytes, *flags: str) -> None:
        # With no date, so that a mail and its answer are timed by one clock: the server's.
        name: Any = encode_folder(folder)
        status, said = self._client.append(name, " ".join(flags), "", source)
        if status != "OK":
            raise Refused(said[-1])

    @property
    def _root(self) -> str:
        """Some servers keep every folder inside the inbox."""
        others = [folder for folder in self.folders if folder != INBOX]
        return "INBOX." if others and all(f.startswith("INBOX.") for f in others) else ""

    def _matching(self, criteria: str, field: str, text: str) -> list[int]:
        # A literal needs no quoting and may be in any script, but a command takes only one.
        self._client.literal = text.encode()  # type: ignore[assignment]
        # Some servers know no other charset, and refuse the very word.
        charset = [] if text.isascii() else ["CHARSET UTF-8"]
        try:
            return self._uids(self._uid("SEARCH", *charset, criteria, field))
        except Refused:
            if not charset:
                raise
        # Microsoft's is one. It finds the letters that it knows, and the rest is compared here.
        plain = max(re.split(r"[^ -~]", text), key=len).strip()
        likely = self._matching(criteria, field, plain) if plain else self.search(criteria)
        if len(likely) > MOST_AT_ONCE:
            raise Refused(tr("it can search only for plain Latin letters. Narrow it down by date"))
        items = self.fetch(likely, SEARCHED_BYTES if field == "TEXT" else 1)
        return [item.uid for item in items if item.mail.mentions(field, text)]

    def _fetch(self, uids: Sequence[int], wanted: str) -> list[list[tuple[bytes, bytes]]]:
        """Each mail's answer, as labels and their contents."""
        answers: list[list[tuple[bytes, bytes]]] = []
        for first in range(0, len(uids), MOST_AT_ONCE):
            some = _set(uids[first : first + MOST_AT_ONCE])
            for item in filter(None, self._uid("FETCH", some, wanted)):
                piece = item if isinstance(item, tuple) else (item, b"")
                if re.match(rb"\d+ \(", piece[0]):
                    answers.append([])
                answers[-1].append(piece)
        return answers

    def _newest(self) -> list[int]:
        first = max(1, self.count - RECENT + 1)
        return self.search(f"{first}:* UNDELETED") if self.count else []

    def _by_header(self, criteria: str) -> list[int] | None:
        """None if the server refuses, as Yahoo does after several seconds."""
        if self._searches_headers:
            with suppress(Refused):
                return self.search(f"UNDELETED {criteria}")
        self._searches_headers = False
        return None

    def _uid(self, command: str, *arguments: Any) -> list[Any]:
        try:
            status, data = self._client.uid(command, *arguments)
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error as error:
            raise Refused(tr("it did not understand the request")) from error
        if status != "OK":
            raise Refused(data[-1])
        return list(data)

    @staticmethod
    def _uids(data: list[Any]) -> list[int]:
        return sorted(int(uid) for line in data if line for uid in line.split())


def _fetched(
    place: tuple[str, str, int], pieces: list[tuple[bytes, bytes]], preview: int
) -> Fetched:
    about = b" ".join(label for label, _ in pieces)
    head = b"".join(content for label, content in pieces if b"[TEXT]" not in label)
    body = b"".join(content for label, content in pieces if b"[TEXT]" in label)
    if is_cut := 0 < preview == len(body):
        # Half a line of base64 would spoil the rest.
        body = body.rpartition(b"\n")[0] or body
    arrived = re.findall(rb'DATE "(.+?)"', about)[0]
    return Fetched(
        *place,
        _uid_in(about),
        tuple(flag.decode() for flag in imaplib.ParseFlags(about)),
        datetime.strptime(arrived.decode().strip(), "%d-%b-%Y %H:%M:%S %z"),
        Mail(head + body),
        is_cut,
    )


def _either(tests: Sequence[str]) -> str:
    return "".join(f"OR {test} " for test in tests[:-1]) + tests[-1]


def _uid_in(answer: bytes) -> int:
    return int(re.findall(rb"\bUID (\d+)", answer)[0])


def _set(uids: Sequence[int]) -> str:
    return ",".join(map(str, uids))


def _expand(uid_set: str) -> list[int]:
    spans = (sorted(map(int, span.split(":"))) for span in uid_set.split(","))
    return [uid for span in spans for uid in range(span[0], span[-1] + 1)]
