"""Work on files is all or nothing across a kill, a full disk and two disks, as is its Undo."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from unittest.mock import patch

import pytest

from localgem.errors import Problem
from localgem.host import journal, trash
from localgem.kit import saving
from localgem.registry.outcomes import Outcomes
from tests.extending.kit import contents, failure, names_in, value, write
from tests.standins.gemini import call
from tests.standins.server import until

# The real program, killed as it begins a step: the one that the file `fuse` counts down to.
DYING = """
import os, pathlib, runpy, signal, sys
fuse = pathlib.Path("fuse")
def count(event, args):
    if event in ("os.rename", "os.remove") and sys.argv[1] == "run" and fuse.exists():
        ours = "/journal/" in str(args[0]) or ".localgem-" in str(args) or "/trash/" in str(args)
        if ours and "absent" not in str(args) and args[0] != "fuse":
            fuse.write_text(left := str(int(fuse.read_text()) - 1))
            if left == "0":
                os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
runpy.run_module("localgem", run_name="__main__")
"""
FILES = {f"{n}.txt": f"mine {n}" for n in range(20)}


class Killed(BaseException):
    pass


@pytest.fixture
def mount():
    """Makes a folder into a small disk of its own. Ask for it before the world."""
    mounted = []

    def mount(folder, megabytes):
        folder.mkdir(parents=True, exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
        if sys.platform != "linux" or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("mounting is not allowed here")
        mounted.append(folder)
        return folder

    yield mount
    for folder in reversed(mounted):
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def disk(world, monkeypatch):
    """A granted folder that no rename crosses into or out of, as if it were another disk."""
    (folder := world.folder / "disk").mkdir()
    world.env["LOCALGEM_FOLDERS"], rename = str(folder), os.rename

    def within_a_disk(old, new):
        if str(old).startswith(str(folder)) != str(new).startswith(str(folder)):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(old, new)

    monkeypatch.setattr(os, "rename", within_a_disk)
    return folder


async def killed_at(world, step, begin):
    (world.folder / "fuse").write_text(str(step))
    begin()
    await until(lambda: world.process.returncode is not None)
    (world.folder / "fuse").unlink()
    await world.launch()
    await world.idle()


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
async def test_a_kill_while_code_runs_or_commits_or_is_undone_loses_nothing(world):
    write(world.workspace, FILES)
    world.command = [sys.executable, "-c", DYING]
    await world.launch()
    code = (
        "import os, time\nos.remove('0.txt')\nopen('1.txt', 'w')\nopen('up', 'w')\ntime.sleep(50)"
    )
    world.gm.script(call("code", "run", code=code))
    world.tg.say("Go")
    await until(lambda: list(world.home.glob("sandbox/stages/*/*/up")))
    await world.kill()
    await world.launch()
    await world.idle()
    assert contents(world.workspace) == FILES and not list(world.home.glob("trash/*"))

    code = "for n in range(20):\n    open(f'{n}.txt', 'w').write('code')"
    world.gm.script(call("code", "run", code=code))
    await killed_at(world, 15, lambda: world.tg.say("Again"))
    assert contents(world.workspace) == dict.fromkeys(FILES, "code")
    receipt = await world.tg.wait_for("✅ Code replaced")
    await killed_at(world, 15, lambda: world.tg.tap(receipt, receipt.labels[0]))
    await world.stop()
    assert contents(world.workspace) == FILES and not list(world.home.glob("sandbox/*/*/*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("step", [2, 3])
async def test_an_append_that_a_kill_cuts_short_happens_once_and_gets_its_undo(world, step):
    write(world.workspace, {"a.txt": "1"})
    world.command = [sys.executable, "-c", DYING]
    await world.launch()
    world.gm.script(call("files", "write", path="a.txt", text="2", append=True))
    await killed_at(world, step, lambda: world.tg.say("Go"))
    assert contents(world.workspace) == {"a.txt": "12"}
    await world.tap(await world.tg.wait_for("✅ Added to a.txt"), "Undo")
    assert contents(world.workspace) == {"a.txt": "1"}


@pytest.mark.parametrize("step", [2, 12])
async def test_a_kill_during_a_delete_across_disks_leaves_it_one_undo_away(mount, world, step):
    disk = mount(world.folder / "disk", 5)
    write(disk / "old", FILES)
    world.command = [sys.executable, "-c", DYING]
    await world.launch(LOCALGEM_FOLDERS=str(disk))
    *_, card = await world.attempt("files", "delete", path=str(disk / "old"))
    await killed_at(world, step, lambda: world.tg.tap(card, "Approve"))
    assert not names_in(disk) and len(names_in(world.home / "trash")) == 1
    await world.tap(await world.tg.wait_for("✅ Moved disk/old to the trash"), "Undo")
    assert contents(disk / "old") == FILES


async def test_a_command_that_is_killed_once_its_change_is_made_still_gets_its_undo(bot):
    write(bot.workspace, {"a.txt": "A"})
    with patch.object(Outcomes, "succeed", side_effect=Killed), suppress(Killed):
        await bot.run("files", "delete", path="a.txt")
    await bot.restart()
    await bot.tap(await bot.tg.wait_for("✅ Moved a.txt to the trash"), "Undo")
    assert contents(bot.workspace) == {"a.txt": "A"}


async def test_the_receipts_of_an_earlier_version_can_be_undone_even_twice(bot):
    write(bot.home / "trash", {"1-a/a.txt": "A", "2-b/in/b.txt": "B"})
    write(bot.workspace, {"a.txt": "new", "d.txt": "C"})
    undoers = {**saving.UNDOERS, **bot.app.catalogue.skill("files").undoers}
    was, ctx = journal.fingerprint(bot.workspace / "a.txt"), bot.context("files")
    for _ in range(2):
        undoers["unwrite"](ctx, path="a.txt", ticket="1-a", was=was)
        undoers["undelete"](ctx, path="in", ticket="2-b")
        undoers["move_back"](ctx, path="c.txt", to="d.txt")
        assert contents(bot.workspace) == {"a.txt": "A", "in/b.txt": "B", "c.txt": "C"}


@pytest.mark.parametrize("most_brought", [0, 1000])
async def test_a_change_cut_short_at_any_step_is_reversed(disk, bot, monkeypatch, most_brought):
    monkeypatch.setattr(trash, "MOST_BROUGHT", most_brought)
    before = {"a.txt": "A", "in/b.txt": "B", "old/c.txt": "C"}
    services, note = bot.app.services, journal.Change._note
    write(disk, before)
    for fuse in itertools.count():
        steps = itertools.count()

        def noting(change, *step, fuse=fuse, steps=steps):
            note(change, *step)
            if next(steps) == fuse:
                raise Killed

        with monkeypatch.context() as patching, suppress(Killed):
            patching.setattr(journal.Change, "_note", noting)
            with services.trash.batch() as batch:
                batch.write(disk / "a.txt", b"new")
                batch.move(disk / "in", bot.workspace / "deep/in")
                batch.discard(disk / "old")
            break
        assert contents(disk) == before and names_in(disk) == ["a.txt", "in", "old"]
        assert not names_in(bot.workspace) and not names_in(bot.home / "trash")
    assert fuse > 10 and contents(bot.workspace) == {"deep/in/b.txt": "B"}


async def test_reversing_a_change_keeps_what_the_owner_did_after_the_kill(bot):
    write(bot.workspace, {"a.txt": "A", "b.txt": "B"})
    with suppress(Killed), bot.app.services.trash.batch() as batch:
        batch.write(bot.workspace / "a.txt", b"new")
        batch.discard(bot.workspace / "b.txt")
        write(bot.workspace, {"a.txt": "edit", "b.txt": "another"})
        raise Killed
    kept = {"a.txt": "edit", "a (2).txt": "A", "b.txt": "another", "b (2).txt": "B"}
    assert contents(bot.workspace) == kept


async def test_a_large_folder_goes_to_a_trash_on_its_own_disk(mount, world, monkeypatch):
    mount(world.home, 12)
    (world.home / ".env").touch()
    disk = mount(world.folder / "disk", 20)
    films = {f"films/{n}.txt": "x" * 4_000_000 for n in range(4)}
    write(disk, films)
    await world.start(LOCALGEM_FOLDERS=str(disk))
    await value(world, "files", "delete", path=str(disk / "films"))
    assert await value(world, "files", "list", path=str(disk)) == "The folder is empty."
    await world.exchange("/undo")
    assert contents(disk) == films

    assert "too full" in await failure(world, "files", "move", path=str(disk / "films"), to="in/")
    assert contents(disk) == films and not names_in(world.workspace)
    await value(world, "files", "delete", path=str(disk / "films"))
    monkeypatch.setattr(trash, "KEPT_DAYS", -1)
    world.app.services.trash.empty_old(time.time())
    assert not names_in(disk) and not names_in(world.home / "trash")


@pytest.mark.parametrize("foreseen", [True, False])
async def test_what_does_not_fit_leaves_nothing_torn(mount, world, monkeypatch, foreseen):
    write(mount(world.workspace, 1), {"a.txt": "A"})
    await world.start()
    if not foreseen:
        ample = shutil.disk_usage(world.folder)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: ample)
    with pytest.raises((Problem, OSError)):
        world.app.services.folders.receive("film.txt", bytes(2_000_000))
    assert "full" in await failure(world, "files", "write", path="a.txt", text="x" * 2_000_000)
    code = "for name in ('a.txt', 'b.txt'):\n    open(name, 'w').write('x' * 600_000)"
    assert "full" in await failure(world, "code", "run", code=code)
    assert names_in(world.workspace) == ["a.txt"] and contents(world.workspace) == {"a.txt": "A"}
