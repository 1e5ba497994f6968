"""What one agent hands another. It waits in a file, so that neither needs the other's database."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from localgem.host.updater import write
from localgem.household import Person
from localgem.store.inbox import Inbox, Incoming
from localgem.store.tables import Json


def leave(folder: Path, sender: Person | None, receiver: str, key: str, arguments: Json) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    name = hashlib.sha256(f"{sender and sender.id} {receiver} {key}".encode()).hexdigest()[:24]
    handed = {"sender": sender and asdict(sender), "receiver": receiver, "arguments": arguments}
    write(folder / f"{time.time_ns()}-{name}.json", handed)


def take(folder: Path, inbox: Inbox, conversation: str) -> None:
    for path in sorted(folder.glob("*.json")):
        # Another process may have taken it meanwhile.
        with suppress(FileNotFoundError, ValueError):
            key, handed = path.stem.partition("-")[2], json.loads(path.read_text("utf-8"))
            inbox.put(Incoming(f"handed:{key}", conversation, handed=handed))
            path.unlink()
