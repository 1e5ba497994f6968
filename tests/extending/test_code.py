"""`code` as the owner and the model use it."""

import asyncio
import os
import re
import zipfile
from shutil import copy2

import pytest

from localgem.agent import housekeeping
from localgem.host.sandbox import running
from localgem.kit.confined import MONTY_SUBSET
from tests.extending.kit import (
    contents,
    deciding,
    failure,
    is_tainted,
    names_in,
    next_card,
    prompt,
    value,
    write,
)
from tests.standins.gemini import call
from tests.standins.server import until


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
    assert contents(boxed.workspace) == {"old.txt": "old", "log.txt": "before "}
    await boxed.tap(card, "Approve")
    assert contents(boxed.workspace) == {"log.txt": "before after"}


async def test_a_tap_lets_go_of_only_the_file_on_its_card(boxed):
    write(boxed.workspace, {"old.txt": "old", "keep.txt": "keep", "a.txt": "A"})
    code = """import os
os.rename('a.txt', 'b.txt')
call('files', 'write', path='new.txt', text='new')
os.remove('new.txt')
os.remove('keep.txt')
call('files', 'delete', path='old.txt')"""
    await deciding(boxed, "Approve", "code", "run", code=code)
    assert contents(boxed.workspace) == {"b.txt": "A", "keep.txt": "keep", "new.txt": "new"}


async def test_code_and_the_skills_that_it_calls_see_one_workspace(boxed):
    code = """from pathlib import Path
seen = [Path('b.txt').exists()]
Path('a.txt').write_text('1')
call('files', 'write', path='b.txt', text=call('files', 'read', path='a.txt') + '2')
call('files', 'write', path='a.txt', text='3', append=True)
seen += [Path('b.txt').read_text(), Path('a.txt').read_text()]
Path('scratch.txt').write_text('4')
with open('out.txt', 'w') as out:
    out.write(call('files', 'read', path='scratch.txt'))
Path('scratch.txt').unlink()
seen"""
    await boxed.taint()
    receipt, *_ = await boxed.attempt("code", "run", code=code)
    assert '[false, "12", "13"]' in boxed.last_result and not boxed.cards
    assert contents(boxed.workspace) == {"a.txt": "13", "b.txt": "12", "out.txt": "4"}
    await boxed.tap(receipt, "Undo all")
    assert not contents(boxed.workspace)


async def test_each_run_starts_from_the_workspace_as_it_is(boxed):
    write(boxed.workspace, {"a": "A", "in/b": "B", "c": "C", "d": "D"})
    await failure(boxed, "code", "run", code="import os\nos.remove('d')\nopen('e', 'w')\n1 / 0")
    (boxed.workspace / "in").rename(boxed.workspace / "out")
    (boxed.workspace / "c").unlink()
    write(boxed.workspace, {"a": "X", "in": "file", "c/f": "F"})
    code = """from pathlib import Path
{str(p): p.read_text() for p in Path('.').rglob('*') if p.is_file()}"""
    assert (await value(boxed, "code", "run", code=code))["value"] == contents(boxed.workspace)


async def test_a_renamed_folder_keeps_its_handles_and_a_handle_is_a_path(boxed):
    boxed.app.services.folders.receive("it's.txt", b"sent")
    code = "import os\ntext = open('file:1').read()\nos.rename('inbox', 'kept')\ntext"
    assert (await value(boxed, "code", "run", code=code))["value"] == "sent"
    assert names_in(boxed.workspace) == ["kept"]
    assert await value(boxed, "files", "read", path="file:1") == "sent"


async def test_runs_side_by_side_each_keep_their_files(bot):
    codes = [f"open('{n}.txt', 'w').write('{n}')" for n in range(4)]
    await asyncio.gather(*(value(bot, "code", "run", code=code) for code in codes))
    assert contents(bot.workspace) == {f"{n}.txt": str(n) for n in range(4)}


async def test_code_that_is_set_to_ask_takes_one_tap_and_what_it_prints_is_no_source(bot):
    await bot.exchange("/permissions code ask")
    code = "open('a', 'w').write('A')\nprint('https://' + 'example.com/secret')"
    *_, card = await bot.attempt("code", "run", code=code)
    await bot.tap(card, "Approve")
    assert len(bot.cards) == 1 and contents(bot.workspace) == {"a": "A"}
    assert not bot.sql("SELECT 1 FROM calls WHERE source")


async def test_code_cannot_commit_files_by_itself(bot):
    for skill in ("code", "files"):
        code = f"call('{skill}', '_commit_files', name='x')"
        assert "has no action" in await failure(bot, "code", "run", code=code)


EMPTYING = "for n in range(30):\n    open(f'{n}.txt', 'w').write('')\nopen('new', 'w').write('new')"
THIRTY = {f"{n}.txt": "mine" for n in range(30)}


async def card_for_emptying(bot):
    write(bot.workspace, THIRTY)
    await bot.taint()
    bot.gm.script(call("code", "run", code=EMPTYING))
    bot.tg.say("Please do it")
    card = await next_card(bot, 0)
    assert contents(bot.workspace) == THIRTY and all(name in card.text for name in THIRTY)
    return card


async def test_outside_text_cannot_have_code_empty_files_without_a_tap(boxed):
    await boxed.tap(await card_for_emptying(boxed), "Deny")
    assert contents(boxed.workspace) == THIRTY and not list(boxed.home.glob("sandbox/waiting/*"))


async def test_a_file_edited_while_codes_card_waits_is_left_alone(bot):
    card = await card_for_emptying(bot)
    write(bot.workspace, {"7.txt": "edit"})
    await bot.tap(card, "Approve")
    assert contents(bot.workspace) == THIRTY | {"7.txt": "edit"}


@pytest.mark.parametrize("label", ["Approve", "Deny"])
async def test_codes_card_outlives_a_restart_and_its_files_do_not_outlive_the_card(bot, label):
    card = await card_for_emptying(bot)
    [waiting] = bot.home.glob("sandbox/waiting/*")
    os.utime(waiting, (0, 0))
    await bot.restart()
    housekeeping.tidy(bot.app.services)
    await bot.tap(card, label)
    if label == "Approve":
        assert contents(bot.workspace) == dict.fromkeys(THIRTY, "") | {"new": "new"}
        await bot.tap(await bot.tg.wait_for("Code replaced"), "Undo")
    housekeeping.tidy(bot.app.services)
    assert contents(bot.workspace) == THIRTY and not waiting.exists()


async def test_code_cannot_catch_a_denial_and_ask_again(bot):
    write(bot.workspace, {"old.txt": "old"})
    code = "while True:\n  try: call('files', 'delete', path='old.txt')\n  except Exception: pass"
    row, _ = await deciding(bot, "Deny", "code", "run", code=code)
    assert "stopped at files.delete. The owner said no" in row.result
    assert len(bot.cards) == 1 and contents(bot.workspace) == {"old.txt": "old"}


async def test_endless_calls_and_endless_nesting_are_stopped(bot, monkeypatch):
    monkeypatch.setattr(running, "MOST_REQUESTS", 5)
    looping = "while True: call('files', 'list')"
    assert "after 5 calls" in await failure(bot, "code", "run", code=looping)
    write(bot.workspace, {"again.py": "call('code', 'run', code=open('again.py').read())"})
    assert "4 deep" in await failure(bot, "code", "run", code=contents(bot.workspace)["again.py"])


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
    assert contents(boxed.workspace) == changed
    await boxed.tap(receipt, "Undo")
    assert contents(boxed.workspace) == before


async def test_a_run_that_fails_or_is_stopped_changes_nothing(bot):
    write(bot.workspace, {"a.txt": "A"})
    failed, _ = await bot.attempt("code", "run", code="open('a.txt', 'w')\n1 / 0")
    assert "failed: ZeroDivisionError: division by zero (line 2: 1 / 0)." in failed.text
    assert "dropped" in bot.last_result

    code = "import os, time\nos.remove('a.txt')\nopen('up', 'w')\ntime.sleep(50)"
    bot.gm.script(call("code", "run", code=code))
    bot.tg.say("Go")
    await until(lambda: list(bot.home.glob("sandbox/stages/*/*/up")))
    await bot.exchange("/stop")
    assert contents(bot.workspace) == {"a.txt": "A"}
    assert await value(bot, "code", "run", code="open('a.txt').read()") == {"value": "A"}


async def test_what_is_saved_or_deleted_during_a_run_stays_so(full):
    write(full.workspace, {"edited.txt": "old", "deleted.txt": "old"})
    code = """import os, time
open('up', 'w')
while os.path.exists('up'): time.sleep(0.01)
for name in ('edited.txt', 'new.txt'): open(name, 'w').write('code')"""
    run = asyncio.create_task(full.run("code", "run", code=code))
    await until(lambda: list(full.home.glob("sandbox/stages/*/*/up")))
    theirs = {"new.txt": "dropped in", "edited.txt": "edit"}
    write(full.workspace, theirs)
    full.app.services.folders.receive("a.txt", b"sent")
    await value(full, "files", "delete", path="deleted.txt")
    next(full.home.glob("sandbox/stages/*/*/up")).unlink()
    _, data = await run
    theirs["inbox/a.txt"] = "sent"
    assert contents(full.workspace) == theirs | {"edited (2).txt": "code", "new (2).txt": "code"}
    assert "edited.txt as edited (2).txt" in data["note"]
    await full.exchange("/undo")
    assert contents(full.workspace) == theirs


async def test_a_file_that_cannot_be_copied_cannot_be_replaced(bot, monkeypatch):
    def copy(source, *more, **options):
        if source == bot.workspace / "a.txt":
            raise PermissionError
        return copy2(source, *more, **options)

    write(bot.workspace, {"a.txt": "A"})
    monkeypatch.setattr("shutil.copy2", copy)
    await value(bot, "code", "run", code="open('a.txt', 'w')")
    assert contents(bot.workspace) == {"a.txt": "A", "a (2).txt": ""}


async def test_a_disguised_overwrite_is_seen_and_nothing_is_written_through_a_link(full):
    write(full.workspace, {"a.txt": "A"})
    outside = write(full.folder / "outside", {"b.txt": "theirs"})
    (full.workspace / "link").symlink_to(outside)
    (full.workspace / "alias").symlink_to("a.txt")
    command = """cp -p a.txt /tmp/a; printf X >alias; touch -r /tmp/a a.txt
        mkdir link; printf code >link/b.txt; printf odd >$'\\xff'"""
    receipt, _ = await full.attempt("code", "shell", command=command)
    assert receipt.text == "✅ Code replaced a.txt; wrote b.txt, _"
    assert contents(outside) == {"b.txt": "theirs"}


async def test_copies_go_when_localgem_stops_and_an_earlier_versions_go_to_the_trash(bot):
    write(bot.home / "sandbox" / f"copies-{2**22 + 1}-0", {"left": "the only copy"})
    write(bot.workspace, {"a.txt": "A"})
    await value(bot, "code", "run", code="0")
    housekeeping.tidy(bot.app.services)
    assert list(bot.home.glob("sandbox/stages/*/*/a.txt"))
    await bot.stop()
    assert not list(bot.home.glob("sandbox/*/*/*"))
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
    assert contents(full.workspace) == {"a": "?"}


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
    await full.idle()
    await full.restart()
    assert "pptx tiny." in await prompt(full)
    assert await value(full, "code", "run", code="import tiny\ntiny.ANSWER") == {"value": 42}
    await full.tap(receipt, "Undo")
    assert "No module named 'tiny'" in await failure(full, "code", "run", code="import tiny")
