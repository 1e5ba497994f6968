"""Runs a command without LocalGem's secrets, and leaves nothing running when it is stopped."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from localgem.errors import Problem

_SECRET_NAMES = ("TELEGRAM_BOT_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY")
# How long to wait for the end of the output, which a background child may put off for ever.
_DRAIN_SECONDS = 0.25


@dataclass(frozen=True)
class Finished:
    exit_code: int | None  # None after a timeout
    output: str
    timed_out: bool
    dropped_bytes: int


async def run(
    command: str | Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    hide: Collection[str] = (),
    max_output: int = 1_000_000,
) -> Finished:
    """Run `command`, in the shell if it is a string, without variables that hold any of `hide`."""
    child = _Child(max_output)
    starting = asyncio.create_task(_start(command, cwd, hide, child))
    finished = False
    try:
        # Cancelled halfway through a start, asyncio would kill the shell but not its children.
        await asyncio.shield(starting)
        finished = await _wait(child.exited, timeout)
    finally:
        transport = await starting
        try:
            if not finished:
                kill_tree(transport.get_pid())
                await _wait(child.exited, _DRAIN_SECONDS)
            await _wait(child.drained, _DRAIN_SECONDS)
        finally:
            transport.close()
    exit_code = transport.get_returncode() if finished else None
    return Finished(exit_code, child.output(), not finished, child.dropped)


class _Child(asyncio.SubprocessProtocol):
    """Keeps both ends of the output. Unlike `Process.wait`, it sees an exit with the pipe open."""

    def __init__(self, limit: int) -> None:
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self.dropped = 0
        self._limit = limit
        self._head = bytearray()
        self._tail = bytearray()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = self._limit // 2 - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = max(0, len(self._head) + len(self._tail) - self._limit)
        del self._tail[:excess]
        self.dropped += excess

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def output(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n" if self.dropped else ""
        return (self._head + gap.encode() + self._tail).decode(errors="backslashreplace")


async def _start(
    command: str | Sequence[str], cwd: Path, hide: Collection[str], child: _Child
) -> asyncio.SubprocessTransport:
    loop = asyncio.get_running_loop()
    options: dict[str, Any] = {
        "cwd": cwd,
        "env": clean_environment(hide),
        "stdin": subprocess.DEVNULL,
        "stderr": subprocess.STDOUT,
        "start_new_session": True,
    }
    try:
        if isinstance(command, str):
            transport, _ = await loop.subprocess_shell(lambda: child, command, **options)
        else:
            transport, _ = await loop.subprocess_exec(lambda: child, *command, **options)
    except (OSError, ValueError) as error:
        raise Problem(f"The command did not start: {error}. Check it and its folder.") from error
    return transport


def clean_environment(hide: Collection[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("LOCALGEM_")
        and name.upper() not in _SECRET_NAMES
        and not any(secret in value for secret in hide if secret)
    }


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def kill_tree(pid: int) -> None:
    """The group holds the orphans, and the family tree holds those that left the group."""
    import psutil

    family = []
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        family = [parent, *parent.children(recursive=True)]
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
