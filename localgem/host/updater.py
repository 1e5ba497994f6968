"""Installs a fetched version, tries its start, and puts everything back if that fails.

It runs as a copy outside the package and imports none of it, so that no new version can break the
way back. Run again after a power cut, it goes back.
"""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from importlib import invalidate_caches
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock, Timeout

# In the data folder. An update's one file has each of these names in turn.
FOLDER = "cache/update"
ASKED, BEGUN, ENDED, TOLD = "asked.json", "begun.json", "ended.json", "told.json"
SCRIPT, LOCK = "updater.py", "update.lock"
# The exit code of `localgem run --trial` once it has started. No accident gives it.
STARTED = 75
INSTALL_SECONDS, TRIAL_SECONDS = 1800, 180
BACK = "I'm back on the earlier version, with all my data."
PINS = ("pyproject.toml", "constraints.txt")


class Failed(Exception):
    pass


class Update:
    def __init__(self, orders: Path) -> None:
        folder = self._folder = orders.parent
        self._plan = json.loads(orders.read_text("utf-8"))
        self._repository, self._database = self._plan["repository"], Path(self._plan["database"])
        # Each database, and its copy. A member's stays in their folder, to be erased with it.
        homes = (path for path in self._database.parent.glob("household/*") if path.is_dir())
        self._copies = {self._database: folder / "before.db"}
        self._copies |= {home / self._database.name: home / "before-update.db" for home in homes}
        self._libraries_before = Path(sys.prefix, "before-update")
        self._libraries = {name: Path(sysconfig.get_path(name)) for name in ("purelib", "scripts")}

    def attempt(self) -> None:
        plan = self._plan
        for database in filter(Path.exists, self._copies):
            try:
                _keep(database, self._copies[database])
            except sqlite3.DatabaseError as error:
                # A member's that is damaged is not opened by the trial either.
                if database == self._database or isinstance(error, sqlite3.OperationalError):
                    raise
        if plan["origin"]:
            self._git("checkout", "--force", "--detach", plan["new"])
            self._install(self._repository)
            _note_origin(plan["origin"])
        else:
            self._git("merge", "--ff-only", plan["new"])
            if self._git("diff", "--name-only", plan["old"], "HEAD", "--", *PINS):
                self._install("--editable", self._repository)
        # Python would take a cached file for its earlier version, were that back within a second.
        variables = plan["variables"] | {"PYTHONDONTWRITEBYTECODE": "1"}
        _run("The new version did not start", plan["trial"], TRIAL_SECONDS, STARTED, variables)

    def go_back(self) -> None:
        """Safe to repeat, and it needs no network."""
        for database, copy in self._copies.items():
            if copy.exists():
                for suffix in ("-wal", "-shm"):
                    Path(f"{database}{suffix}").unlink(missing_ok=True)
                copy.replace(database)
        if self._libraries_before.exists():
            for name, folder in self._libraries.items():
                put_back(self._libraries_before / name, folder)
        if not self._plan["origin"] and self._git("rev-parse", "HEAD") == self._plan["new"]:
            self._git("reset", "--keep", self._plan["old"])

    def end(self, news: str, *, worked: bool) -> None:
        write(self._folder / BEGUN, self._plan | {"news": news, "worked": worked})
        (self._folder / BEGUN).replace(self._folder / ENDED)

    def drop_copies(self) -> None:
        for copy in self._copies.values():
            copy.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            # Renamed first, since half a copy must never pass for a whole one.
            shutil.rmtree(_aside(self._libraries_before), ignore_errors=True)
            shutil.rmtree(self._libraries_before.rename(_aside(self._libraries_before)), True)

    def _install(self, *what: str) -> None:
        partial = _aside(self._libraries_before)
        for name, folder in self._libraries.items():
            shutil.copytree(folder, partial / name, symlinks=True, copy_function=_link)
        partial.rename(self._libraries_before)
        pip = [sys.executable, "-P", "-m", "pip", "install", "--quiet", "--no-input"]
        variables = {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        command = [*pip, "--constraint", str(Path(self._repository, PINS[1])), *what]
        _run("It could not be installed", command, INSTALL_SECONDS, 0, variables)

    def _git(self, *words: str) -> str:
        command = ["git", "-C", self._repository, *words]
        return _run("git could not change the files", command, INSTALL_SECONDS, 0, {})


def put_back(before: Path, folder: Path) -> None:
    """Make a folder as it was. File by file, since Windows moves no folder that is in use."""
    folder.mkdir(exist_ok=True)
    kept = {path.name: path for path in before.iterdir()}
    for path in folder.iterdir():
        old = kept.get(path.name)
        if old and _is_same(old, path):
            del kept[path.name]
        elif not _is_folder(path):
            path.unlink()
        elif not (old and _is_folder(old)):
            shutil.rmtree(path)
    for name, old in kept.items():
        if old.is_symlink():
            (folder / name).symlink_to(old.readlink())
        else:
            (put_back if old.is_dir() else _link)(old, folder / name)


def write(path: Path, content: Mapping[str, Any]) -> None:
    with _aside(path).open("w", encoding="utf-8") as file:
        json.dump(content, file)
        file.flush()
        os.fsync(file)
    _aside(path).replace(path)


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """In this very process, so that a terminal or a service manager goes on following it."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    if sys.platform == "win32":
        sys.exit(subprocess.call(command, env=environment))
    os.execve(command[0], list(command), environment)


def _keep(database: Path, copy: Path) -> None:
    partial = _aside(copy)
    partial.unlink(missing_ok=True)
    partial.touch(mode=0o600)
    with closing(sqlite3.connect(database)) as db, closing(sqlite3.connect(partial)) as to:
        db.backup(to)
    partial.replace(copy)


def _is_same(one: Path, other: Path) -> bool:
    if one.is_symlink() and other.is_symlink():
        return one.readlink() == other.readlink()
    return os.path.samestat(one.lstat(), other.lstat())


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _aside(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def _link(source: str | Path, target: str | Path) -> None:
    """A link takes no room, and pip replaces a file instead of writing into it."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _note_origin(origin: Mapping[str, Any]) -> None:
    """pip has noted the local copy, but the next update must look where this one came from."""
    invalidate_caches()
    files = distribution("localgem").files or ()
    note = next(file for file in files if file.name == "direct_url.json")
    write(Path(note.locate()), origin)


def _run(
    failure: str, command: Sequence[str], seconds: float, code: int, variables: Mapping[str, str]
) -> str:
    try:
        done = subprocess.run(
            command,
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            encoding="utf-8",
            errors="replace",
        )
    except subprocess.TimeoutExpired as error:
        raise Failed(f"{failure} within {seconds // 60} minutes.") from error
    if done.returncode != code:
        lines = (done.stderr.strip() or "it gave no reason").splitlines()
        why = next((line for line in lines if line.lower().startswith("error:")), lines[-1])
        raise Failed(f"{failure}: {why[:300].rstrip('.:')}.")
    return done.stdout.strip()


def carry_out(folder: Path) -> tuple[bool, bool]:
    """Says whether it worked, and whether a signal asked this process to stop."""
    failure, stopped = "It was cut short.", False
    interrupted = (folder / BEGUN).exists()
    update = Update(folder / (BEGUN if interrupted else ASKED))
    if not interrupted:
        # What an earlier update left must not be gone back to.
        update.drop_copies()
        (folder / ASKED).replace(folder / BEGUN)
    endings = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    usual = {number: signal.getsignal(number) for number in endings}
    try:
        for number in (number for number in endings if usual[number] is not signal.SIG_IGN):
            signal.signal(number, signal.default_int_handler)
        # What they wrote would be lost on going back. One that starts from now on waits.
        for role in ("bot", "terminal", "console"):
            with FileLock(folder.parents[1] / f"{role}.lock", timeout=1):
                pass
        if not interrupted:
            print("Installing the update and trying it.", flush=True)
            update.attempt()
            failure = ""
    except KeyboardInterrupt:
        stopped = True
    except Timeout:
        failure = "LocalGem is open on the computer too. Close that and try again."
    except Exception as error:  # noqa: BLE001 - whatever it was, the way is back
        failure = str(error)
    for number in endings:
        signal.signal(number, signal.SIG_IGN)
    try:
        if failure:
            update.go_back()
    except (Failed, OSError) as error:
        news = f"The update failed. {failure} Nor could I put all of it back. {error}"
        update.end(news, worked=False)
    else:
        news = f"The update failed. {failure} {BACK}" if failure else "LocalGem is updated."
        update.end(news, worked=not failure)
        update.drop_copies()
    print(news, flush=True)
    for number, handler in usual.items():
        signal.signal(number, handler)
    return not failure, stopped


def main() -> int:
    """Its arguments are the command that it then becomes, if any."""
    folder, restart = Path(__file__).resolve().parent, sys.argv[1:]
    with FileLock(folder / LOCK):
        # Another process may have got there first.
        waiting = (folder / ASKED).exists() or (folder / BEGUN).exists()
        worked, stopped = carry_out(folder) if waiting else (True, False)
    if restart and not stopped:
        become(restart, os.environ)
    return int(not worked)


if __name__ == "__main__":
    sys.exit(main())
