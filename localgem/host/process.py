"""Child processes. Each starts away from the workspace, without our keys and without a window."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any

from localgem.errors import Problem
from localgem.language import tr

# Programs load code and settings from the folder that they start in, and no action can write here.
SAFE_FOLDER = Path(sys.prefix)
SEARCH_PATHS = re.compile(r"(PYTHON|NODE_|CLASS|(DY)?LD_\w+)?PATH|(PERL5?|RUBY)LIB")
_SECRET_NAMES = ("TELEGRAM_BOT_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY")
_KEEPER = Path(__file__).with_name("process_keeper.py")
_ENDING_SECONDS = 5
# Windows' own programs write to a pipe in the console's code page.
_OTHER_ENCODING = "oem" if sys.platform == "win32" else "utf-8"


@dataclass(frozen=True)
class Finished:
    exit_code: int | None  # None after a timeout
    output: str
    timed_out: bool
    dropped_bytes: int


@asynccontextmanager
async def started(
    command: Sequence[str | Path], *, env: Mapping[str, str], **options: Any
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A child with three pipes, killed with its family on the way out. `options` are asyncio's."""
    options = _options(env, PIPE) | options
    starting = asyncio.create_task(asyncio.create_subprocess_exec(*command, **options))
    try:
        # Cancelled halfway through a start, asyncio would kill the child but not its children.
        yield await asyncio.shield(starting)
    finally:
        child = await starting
        if child.returncode is None:
            kill_tree(child.pid)
        if child.stdin:
            child.stdin.close()
        # The pipes close only once they have been read to their end.
        with suppress(TimeoutError):
            await asyncio.wait_for(child.communicate(), _ENDING_SECONDS)


async def run(
    command: str | Sequence[str],
    *,
    timeout: float,
    cwd: Path = SAFE_FOLDER,
    hide: Collection[str] = (),
    variables: Mapping[str, str] | None = None,
    max_output: int = 1_000_000,
) -> Finished:
    """Run `command`, in the shell if it is a string, without variables that hold any of `hide`.

    Nothing that it starts outlives it, its timeout, a cancellation or LocalGem itself.
    """
    env = clean_environment(hide) | dict(variables or {})
    if not cwd.is_dir():
        raise Problem(
            tr("The command did not start, because the folder {name} is gone.", name=cwd.name)
        )
    if not isinstance(command, str) and not shutil.which(command[0], path=env.get("PATH")):
        raise Problem(
            tr("The command did not start, because {command} is not installed.", command=command[0])
        )
    output, keeping = _Output(max_output), [sys.executable, "-P", str(_KEEPER)]
    async with started(keeping, env=clean_environment(hide), stderr=STDOUT) as keeper:
        assert keeper.stdin
        keeper.stdin.write(json.dumps([command, str(cwd), env]).encode() + b"\n")
        try:
            await output.read(keeper, timeout)
            exit_code = keeper.returncode
        finally:
            keeper.stdin.close()
            await output.read(keeper, _ENDING_SECONDS)
    return Finished(exit_code, output.text(), exit_code is None, output.dropped)


def set_going(command: Sequence[str], *, env: Mapping[str, str], seconds: float) -> int | None:
    """Start a program that is meant to outlive us. Blocks for its exit code, if that comes soon."""
    with suppress(subprocess.TimeoutExpired):
        return subprocess.Popen(command, **_options(env, DEVNULL)).wait(seconds)
    return None


def clean_environment(hide: Collection[str]) -> dict[str, str]:
    """Our own, without keys, and without the current folder in any search path."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("LOCALGEM_") and not _is_key(name, value, hide)
    }
    for name in list(filter(SEARCH_PATHS.fullmatch, env)):
        folders = [part for part in env.pop(name).split(os.pathsep) if Path(part).is_absolute()]
        env |= {name: os.pathsep.join(folders)} if folders else {}
    if sys.platform == "win32":
        env |= {"NODEFAULTCURRENTDIRECTORYINEXEPATH": "1", "PYTHONIOENCODING": "utf-8"}
    return env


def drop_keys_from_environment(hide: Collection[str]) -> None:
    """For the children that libraries start, such as Playwright's driver, which inherit it all."""
    for name, value in os.environ.items():
        if _is_key(name, value, hide):
            del os.environ[name]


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


def decode_output(data: bytes, other: str = _OTHER_ENCODING) -> str:
    """Each line may come from another program, and so be in another encoding."""
    lines = []
    for line in data.splitlines(keepends=True):
        try:
            lines.append(line.decode())
        except UnicodeError:
            lines.append(line.decode(other, errors="backslashreplace"))
    return "".join(lines)


class _Output:
    """Keeps both ends of what a child prints."""

    def __init__(self, limit: int) -> None:
        self.dropped, self._limit = 0, limit
        self._head, self._tail = bytearray(), bytearray()

    async def read(self, child: asyncio.subprocess.Process, seconds: float) -> None:
        assert child.stdout
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while data := await child.stdout.read(65536):
                    room = self._limit // 2 - len(self._head)
                    self._head += data[:room]
                    self._tail += data[room:]
                    excess = max(0, len(self._head) + len(self._tail) - self._limit)
                    del self._tail[:excess]
                    self.dropped += excess
                await child.wait()

    def text(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n" if self.dropped else ""
        return decode_output(bytes(self._head + gap.encode() + self._tail))


def _options(env: Mapping[str, str], streams: int) -> dict[str, Any]:
    return dict.fromkeys(("stdin", "stdout", "stderr"), streams) | {
        "env": env,
        "cwd": SAFE_FOLDER,
        "start_new_session": True,
        "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0),
    }


def _is_key(name: str, value: str, hide: Collection[str]) -> bool:
    return name.upper() in _SECRET_NAMES or any(secret in value for secret in hide if secret)
