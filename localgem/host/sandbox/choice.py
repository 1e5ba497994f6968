"""Which sandbox this computer has. One is used only after it has held in a test."""

import platform
import shutil
import socket
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from localgem.formatting import shorten
from localgem.host.sandbox.isolation import SYSTEM_CALLS
from localgem.host.sandbox.job import Job, Kind
from localgem.language import tr, tr_later

SELF_TEST = """
import os, socket
def works(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True
[name for name, attempt in {
    "write inside": lambda: open("inside", "w"),
    "read outside": lambda: open(outside),
    "write outside": lambda: os.remove(outside),
    "connect": lambda: socket.create_connection(("127.0.0.1", port), 1),
    "make links": lambda: os.symlink(outside, "link"),
}.items() if works(attempt)]
"""


@dataclass(frozen=True)
class Choice:
    kind: Kind
    # Why there is nothing better than Monty.
    reason: str = ""


_passed: set[Kind] = set()


@cache
def expected() -> Choice:
    """What is installed, before any test."""
    if sys.platform == "darwin":
        return Choice(Kind.SEATBELT)
    if sys.platform != "linux" or platform.machine() not in SYSTEM_CALLS:
        return Choice(Kind.MONTY, tr_later("this system has no full sandbox"))
    if not shutil.which("bwrap"):
        return Choice(Kind.MONTY, tr_later("bubblewrap is not installed"))
    return Choice(Kind.BUBBLEWRAP)


async def choose() -> Choice:
    kind = expected().kind
    if kind is not Kind.MONTY and kind not in _passed:
        if fault := await self_test(kind):
            return Choice(
                Kind.MONTY, tr("{sandbox} failed its self-test: {fault}", sandbox=kind, fault=fault)
            )
        _passed.add(kind)
    return Choice(kind, tr(expected().reason))


async def self_test(kind: Kind) -> str:
    """What is wrong with this sandbox, if anything."""
    from localgem.host.sandbox.running import run

    with TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as listener:
        inside, outside = Path(name).resolve() / "inside", Path(name).resolve() / "outside"
        inside.mkdir()
        outside.touch()
        inputs = {"outside": str(outside), "port": listener.getsockname()[1]}
        try:
            outcome = await run(kind, Job(SELF_TEST, inside, 20, inputs))
        except OSError as error:
            return str(error)
    if outcome.error:
        return shorten(outcome.output or outcome.error, 200)
    return "" if outcome.value == ["write inside"] else f"code could {outcome.value}"
