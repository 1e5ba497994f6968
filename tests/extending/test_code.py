"""`code` as the owner and the model use it."""

import asyncio
import re
import zipfile

from localgem.host.sandbox import running
from localgem.kit.confined import MONTY_SUBSET
from tests.extending.kit import deciding, failure, is_tainted, next_card, prompt, value, write
from tests.standins.gemini import call
from tests.standins.server import until


def contents(bot):
    files = (path for path in bot.workspace.rglob("*") if path.is_file())
    return {path.relative_to(bot.workspace).as_posix(): path.read_text() for path in files}


async def test_files_persist_between_runs_and_can_be_sent_with_no_tap(boxed):
    await boxed.taint()
    sent = await boxed.exchange(
        "Add it up",
        call("code", "run", code="open('sum.txt', 'w').write(str(sum(range(101))))"),
        call(
            "code",
            "run",
            code="print('é', open('sum.txt').read())\ncall('files', 'send', path='sum.txt')",
        ),
        "Here.",
    )
    assert [message.text for message in sent] == ["✅ Code wrote sum.txt", "", "Here."]
    assert sent[1].data == b"5050"
    assert "é 5050" in boxed.last_result and is_tainted(boxed)


async def test_a_loop_over_fifty_files_costs_one_model_call(bot):
    write(bot.workspace, {f"{n}.txt": str(n) for n in range(50)})
    code = "sum(int(call('files', 'read', path=f'{n}.txt')) for n in range(50))"
    await bot.exchange("Add up my files", call("code", "run", code=code), "1225.")
    assert '"value": 1225' in bot.last_result
    assert len(bot.gm.requests) == 2
    assert bot.sql("SELECT count(*) FROM calls WHERE skill = 'files'") == [(50,)]


async def test_what_needs_a_tap_waits_for_it_and_nothing_before_runs_twice(boxed):
    write(boxed.workspace, {"old.txt": "old"})
    code = (
        "call('files', 'write', path='log.txt', text='before ', append=True)\n"
        "call('files', 'delete', path='old.txt')\n"
        "call('files', 'write', path='log.txt', text='after', append=True)"
    )
    boxed.gm.script(call("code", "run", code=code), "Done.")
    boxed.tg.say("Tidy up")
    card = await next_card(boxed, 0)
    assert contents(boxed) == {"old.txt": "old", "log.txt": "before "}
    await boxed.tap(card, "Approve")
    assert contents(boxed) == {"log.txt": "before after"}


async def test_a_tap_lets_go_of_only_the_file_on_its_card(full):
    write(full.workspace, {"old.txt": "old", "keep.txt": "keep", "a.txt": "A"})
    code = """import os, threading, time
def meanwhile():
    while not os.path.exists('go'): time.sleep(0.01)
    os.remove('keep.txt')
call('files', 'move', path='a.txt', to='b.txt')
call('files', 'write', path='new.txt', text='new')
os.remove('new.txt')
threading.Thread(target=meanwhile).start()
call('files', 'delete', path='old.txt')"""
    full.gm.script(call("code", "run", code=code))
    full.tg.say("Tidy up")
    card = await next_card(full, 0)
    (full.workspace / "go").touch()
    await until(lambda: not (full.workspace / "keep.txt").exists())
    await full.tap(card, "Approve")
    assert contents(full) == {"b.txt": "A", "keep.txt": "keep", "new.txt": "new", "go": ""}


async def test_code_cannot_catch_a_denial_and_ask_again(bot):
    write(bot.workspace, {"old.txt": "old"})
    code = "while True:\n  try: call('files', 'delete', path='old.txt')\n  except Exception: pass"
    row, _ = await deciding(bot, "Deny", "code", "run", code=code)
    assert "stopped at files.delete. The owner said no" in row.result
    assert len(bot.cards) == 1 and contents(bot) == {"old.txt": "old"}


async def test_endless_calls_and_endless_nesting_are_stopped(bot, monkeypatch):
    monkeypatch.setattr(running, "MOST_REQUESTS", 5)
    looping = "while True: call('files', 'list')"
    assert "after 5 calls" in await failure(bot, "code", "run", code=looping)
    write(bot.workspace, {"again.py": "call('code', 'run', code=open('again.py').read())"})
    assert "4 deep" in await failure(bot, "code", "run", code=contents(bot)["again.py"])


async def test_overwrites_and_moves_can_be_undone_and_deleted_files_are_put_back(boxed):
    before = {"a.txt": "A", "b.txt": "B", "in/c.txt": "C", "same.txt": "S"}
    write(boxed.workspace, before)
    code = """from pathlib import Path
Path('a.txt').write_text('new')
Path('same.txt').write_text('S')
Path('b.txt').rename('d.txt')
Path('in/c.txt').unlink()
Path('in').rmdir()
Path('e.txt').write_text('E')"""
    receipt, _ = await boxed.attempt("code", "run", code=code)
    assert receipt.text == "✅ Code replaced a.txt; moved b.txt to d.txt; wrote e.txt"
    assert "so I put back in/c.txt" in boxed.last_result
    changed = {"a.txt": "new", "d.txt": "B", "e.txt": "E", "in/c.txt": "C", "same.txt": "S"}
    assert contents(boxed) == changed
    await boxed.tap(receipt, "Undo")
    assert contents(boxed) == before


async def test_a_run_that_fails_or_is_stopped_can_be_undone_too(bot):
    write(bot.workspace, {"a.txt": "A"})
    warning, failed, _ = await bot.attempt("code", "run", code="open('a.txt', 'w')\n1 / 0")
    assert warning.text == "⚠️ Code replaced a.txt, but did not finish."
    assert failed.text.endswith("failed: ZeroDivisionError: division by zero (line 2: 1 / 0).")
    await bot.tap(warning, "Undo")
    assert contents(bot) == {"a.txt": "A"}

    code = "import os, time\nos.remove('a.txt')\ntime.sleep(50)"
    bot.gm.script(call("code", "run", code=code))
    bot.tg.say("Go")
    await until(lambda: not (bot.workspace / "a.txt").exists())
    bot.tg.say("/stop")
    await until(lambda: contents(bot) == {"a.txt": "A"})


async def once_it_runs(bot, code):
    """Start code that waits for the file `go`."""
    wait = "import os, time\nopen('up', 'w')\nwhile not os.path.exists('go'): time.sleep(0.01)\n"
    run = asyncio.create_task(bot.run("code", "run", code=wait + code))
    await until((bot.workspace / "up").exists)
    return run


async def test_files_sent_or_saved_during_a_run_are_the_owners(full):
    run = await once_it_runs(full, "os.remove('inbox/a.txt')\nopen('b.txt', 'w').write('code')")
    for name in ("a.txt", "untouched.txt"):
        full.app.services.folders.receive(name, b"sent")
    await value(full, "files", "write", path="b.txt", text="saved")
    (full.workspace / "go").touch()
    row, _ = await run
    assert row.receipt == "Code replaced b.txt; wrote go, up"
    await full.tap(await full.tg.wait_for("Code replaced b.txt"), "Undo")
    sent = {"inbox/a.txt": "sent", "inbox/untouched.txt": "sent"}
    assert contents(full) == sent | {"b.txt": "saved"}


async def test_what_another_program_saves_during_a_run_ends_in_the_trash_at_worst(full):
    write(full.workspace, {"edited.txt": "old"})
    run = await once_it_runs(full, "os.remove('new.txt')\nopen('edited.txt', 'w').write('code')")
    write(full.workspace, {"new.txt": "dropped in", "edited.txt": "edit"})
    await until(lambda: len(list(full.home.glob("sandbox/*/*.txt"))) == 3)
    (full.workspace / "go").touch()
    _, data = await run
    assert "The trash has" in data["note"]
    trash = {path.read_text() for path in full.home.glob("trash/*/*")}
    assert trash == {"old", "edit", "dropped in"}


async def test_no_code_runs_if_the_copies_cannot_be_made(bot, monkeypatch):
    def refuse(*paths):
        raise PermissionError

    write(bot.workspace, {"a.txt": "A"})
    monkeypatch.setattr("shutil.copy2", refuse)
    assert "a.txt cannot be read" in await failure(bot, "code", "run", code="open('a.txt', 'w')")
    assert contents(bot) == {"a.txt": "A"}


async def test_a_disguised_overwrite_is_seen_and_a_file_is_never_put_back_through_a_link(full):
    write(full.workspace, {"a.txt": "A", "in/b.txt": "B"})
    outside = write(full.folder / "outside", {"b.txt": "theirs"})
    (full.workspace / "link").symlink_to(outside)
    command = "cp -p a.txt /tmp/a; printf X >a.txt; touch -r /tmp/a a.txt; rm -r in; mv link in"
    row, _ = await full.run("code", "shell", command=command)
    assert row.receipt == "Code replaced a.txt"
    assert (full.workspace / "b.txt").read_text() == "B"
    assert [path.read_text() for path in outside.iterdir()] == ["theirs"]


async def test_copies_go_when_localgem_stops_and_those_from_a_crash_go_to_the_trash(bot):
    write(bot.home / "sandbox" / f"copies-{2**22 + 1}-0", {"left": "the only copy"})
    write(bot.workspace, {"a.txt": "A"})
    await value(bot, "code", "run", code="0")
    await bot.stop()
    assert not list((bot.home / "sandbox").iterdir())
    assert [path.read_text() for path in bot.home.glob("trash/*/*/left")] == ["the only copy"]


async def test_full_python_has_a_shell_libraries_and_the_owners_time_zone(full):
    await full.restart(LOCALGEM_TIMEZONE="Asia/Kolkata")
    code = "import time, PIL.Image\nPIL.Image.new('RGB', (2, 2)).save('a.png')\ntime.strftime('%z')"
    assert await value(full, "code", "run", code=code) == {"wrote": "a.png", "value": "+0530"}
    listed = await value(full, "code", "shell", command="ls | python -c 'print(input()[::-1])'")
    assert listed == {"output": "gnp.a\n"}
    failed = await failure(full, "code", "shell", command="echo oops; exit 3")
    assert failed == "Exit code 3.\nIt printed: oops"


async def test_numbers_come_back_whole_and_the_workspaces_modules_can_be_imported(full):
    write(full.workspace, {"mine.py": "N = 3", "random.py": "raise SystemExit(1)"})
    code = "import mine, random, numpy\nnumpy.arange(mine.N).sum(), float('nan'), 10**5000"
    assert await value(full, "code", "run", code=code) == {"value": [3, "NaN", "1" + "0" * 5000]}
    assert "code.install adds" in await failure(full, "code", "run", code="import absent")


async def test_text_that_is_not_valid_unicode_breaks_nothing(full):
    assert "ValueError: ?" in await failure(
        full, "code", "run", code="raise ValueError(chr(0xD800))"
    )
    await value(full, "code", "run", code="call('files', 'write', path='a', text=chr(0xD800))")
    assert contents(full) == {"a": "?"}


async def test_monty_has_the_modules_that_the_model_is_told_of(world):
    await world.start(LOCALGEM_SANDBOX="monty")
    assert MONTY_SUBSET in await prompt(world)
    modules = re.findall(r"\w+", MONTY_SUBSET.partition("It has")[2])
    assert await value(world, "code", "run", code=f"import {', '.join(modules)}\n1") == {"value": 1}


async def test_installing_a_package_asks_and_lasts_until_it_is_undone(full, monkeypatch):
    with zipfile.ZipFile(full.folder / "tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "ANSWER = 42")
        wheel.writestr(
            "tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0"
        )
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(full.folder))
    for bad in ("--pre", "./tiny", "tiny @ file:///tiny"):
        assert "package names" in await failure(full, "code", "install", packages=[bad])
    *_, card = await full.attempt("code", "install", packages=["tiny"])
    await full.tap(card, "Approve")
    receipt = await full.tg.wait_for("✅ Installed tiny-1.0 in the sandbox")
    await full.restart()
    assert await value(full, "code", "run", code="import tiny\ntiny.ANSWER") == {"value": 42}
    await full.tap(receipt, "Undo")
    assert "No module named 'tiny'" in await failure(full, "code", "run", code="import tiny")
