"""Host commands, which start in a workspace that outside text can write to."""

import subprocess
import sys

import psutil
import pytest

from tests.standins.gemini import call
from tests.standins.server import until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="only on Linux and macOS")

MARKED = "(received, or written after outside text)"


async def plant(bot, path, text):
    await bot.taint()
    await bot.attempt("files", "write", path=path, text=text)
    assert (bot.workspace / path).read_text() == text


async def ask(bot, command):
    *_, card = await bot.attempt("system", "shell", command=command)
    return card


async def test_a_planted_module_program_or_git_setting_is_not_picked_up(bot, monkeypatch):
    monkeypatch.setenv("PATH", f".:{bot.workspace}::/usr/bin:/bin")
    await plant(bot, "calendar.py", "open('ran', 'w')")
    await plant(bot, "date", "#!/bin/sh\necho > ran")
    (bot.workspace / "date").chmod(0o700)
    subprocess.run(["/usr/bin/git", "init", "-q"], cwd=bot.workspace, check=True)
    with (bot.workspace / ".git/config").open("a") as config:
        config.write("[core]\nfsmonitor = echo > ran\n")
    card = await ask(bot, f"{sys.executable} -m calendar 2027 1; env dat'e'; git status")
    assert f"calendar.py {MARKED}" in card.text and ".git/config" in card.text
    await bot.tap(card, "Approve")
    assert "January 2027" in bot.last_result and not (bot.workspace / "ran").exists()


async def test_a_project_elsewhere_still_imports_its_own_modules(bot, tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "helper.py").write_text("print('helped')")
    (project / "main.py").write_text("import helper")
    for command in ("{0} {1}/main.py", "cd {1} && {0} -m main"):
        _, data = await bot.run("system", "shell", command=command.format(sys.executable, project))
        assert data["output"] == "helped\n"


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("notes.txt", "sh notes.txt"),
        ("my notes.txt", "sh 'my notes.txt'"),
        ("a/notes.txt", "cd a && sh *.txt"),
        ("notes.txt", "bash -c 'sh ./notes.txt'"),
        ("Makefile", "make"),
        ("tests/unit/conftest.py", "pytest"),
    ],
)
async def test_the_card_names_a_planted_file_and_its_tap_holds_for_that_content(bot, path, command):
    await plant(bot, path, "echo one > ran")
    card = await ask(bot, command)
    assert f"{path} {MARKED}" in card.text and "Allow for this task" not in card.labels
    (bot.workspace / path).write_text("echo two > ran")
    await bot.tap(card, "Approve")
    assert "changed since its card was shown" in bot.last_result
    assert not (bot.workspace / "ran").exists()


async def test_a_grant_does_not_stretch_to_a_file_planted_later(bot):
    (bot.workspace / "mine.sh").write_text("echo $1 >> count.txt")
    await bot.taint()
    card = await ask(bot, "sh mine.sh 1")
    assert "Files that it names: mine.sh\n" in card.text
    await bot.tap(
        card,
        "Allow for this task",
        call("system", "shell", command="sh mine.sh 2"),
        call("files", "write", path="theirs.txt", text="echo > ran"),
        call("system", "shell", command="sh theirs.txt"),
    )
    assert (bot.workspace / "count.txt").read_text() == "1\n2\n"
    assert f"theirs.txt {MARKED}" in bot.cards[1].text and not (bot.workspace / "ran").exists()


async def test_stop_ends_a_command_and_what_it_detached(bot):
    detached = f"{sys.executable} -c 'import os, time; os.setsid(); time.sleep(300)'"
    card = await ask(bot, f"({detached} & echo $! > draft; mv draft pid); sleep 300")
    bot.tg.tap(card, "Approve")
    await until((bot.workspace / "pid").exists)
    bot.tg.say("/stop")
    await until(lambda: not psutil.pid_exists(int((bot.workspace / "pid").read_text())))


async def test_output_comes_with_the_receipt_and_is_no_source_of_links(bot):
    row, _ = await bot.run("system", "shell", command="echo https://example.org/$((40 + 2))")
    assert "https://example.org/42" in row.view and not row.source
    assert "exit code" not in row.receipt


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux")
async def test_odd_names_and_crowded_folders_still_give_one_whole_card(bot):
    (bot.workspace / "caf\udce9.sh").write_text("true")
    (bot.workspace / "loop").symlink_to("loop")
    for number in range(150):
        (bot.workspace / f"part{number}.py").write_text("pass")
    card = await ask(bot, f"echo {'x' * 300} loop '[' *.sh $(echo \")\")")
    assert "and 138 others in files.txt" in card.text
    assert b"part99.py" in bot.tg.sent[bot.tg.sent.index(card) - 1].data
    await bot.tap(card, "Approve")
    assert '"exit_code": 0' in bot.last_result


async def test_what_code_or_an_approved_command_wrote_after_outside_text_is_marked(bot):
    await bot.attempt("files", "write", path="mine.sh", text="true")
    await bot.taint()
    await bot.attempt("code", "run", code="open('Justfile', 'w').write('x')")
    card = await ask(bot, "echo false >> mine.sh")
    assert f"Justfile {MARKED}" in card.text and f"mine.sh {MARKED}" not in card.text
    await bot.tap(card, "Approve")
    assert f"mine.sh {MARKED}" in (await ask(bot, "ls")).text


async def test_a_command_that_runs_out_of_time_says_that_its_work_stands(bot):
    done, _ = await bot.run("system", "shell", command="sleep 300", timeout=1)
    assert done.result == "It was stopped after 1 second. What it had done by then is not undone."
