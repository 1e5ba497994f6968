"""The first run, and the agent in a terminal."""

import asyncio
import re

import pexpect
import pytest

from localgem.errors import Problem
from localgem.settings import Settings
from tests.standins.gemini import KEY, call
from tests.standins.telegram import TOKEN

NEEDED = ("TELEGRAM_BOT_TOKEN", "GEMINI_API_KEY", "LOCALGEM_OWNER_ID", "LOCALGEM_TIMEZONE")


@pytest.fixture
def newcomer(world):
    for name in NEEDED:
        del world.env[name]
    return world


async def test_the_first_run_checks_each_key_and_pairs_by_a_one_time_link(newcomer):
    world, (program, *words) = newcomer, newcomer.command
    screen = pexpect.spawn(program, words, env=world.environment, encoding="utf-8", timeout=60)
    try:
        for prompt, typed in (
            ("BotFather.*Paste it: ", "999:wrong"),
            ("doesn't know that token.*Paste it: ", TOKEN),
            ("@localgem_test_bot.*aistudio.*Paste it: ", "wrong-key"),
            ("doesn't accept that key.*Paste it: ", f" {KEY} "),
            ("Time zone.*: ", "Mars"),
            ("not a time zone.*Time zone.*: ", "new york"),
        ):
            await asyncio.to_thread(screen.expect, prompt)
            assert TOKEN not in screen.before + screen.after
            screen.sendline(typed)
        await asyncio.to_thread(screen.expect, r"t\.me/localgem_test_bot\?start=(\S+)\s.*█")
        code = screen.match[1]

        world.tg.say("/start wrong-code", user=666)
        world.tg.say(f"/start {code}", user=777)
        world.tg.say(f"/start {code}", user=666)
        await world.idle()
        assert [(m.chat_id, m.text[:12]) for m in world.tg.sent] == [(777, "I'm LocalGem")]
    finally:
        await asyncio.to_thread(screen.close, force=True)

    assert (world.home / ".env").stat().st_mode & 0o777 == 0o600
    saved = Settings.load(world.env)
    assert (saved.bot_token, saved.gemini_key, saved.zone.key) == (TOKEN, KEY, "America/New_York")
    await world.start()
    assert (await world.exchange("hi", user=777))[0].text == "OK"


async def test_with_no_terminal_it_says_what_is_missing_and_exits(newcomer):
    ran = await newcomer.cli()
    assert ran.code == 1
    assert "TELEGRAM_BOT_TOKEN is missing" in ran.err
    assert "GEMINI_API_KEY is missing" in ran.err


async def test_a_refused_token_ends_the_bot_with_advice(world):
    world.env["TELEGRAM_BOT_TOKEN"] = "1:a-revoked-token"
    ran = await world.cli("run")
    assert (ran.code, "localgem setup" in ran.err, "Traceback" in ran.err) == (1, True, False)


async def test_ask_needs_only_a_gemini_key_and_fails_when_unanswered(world):
    del world.env["TELEGRAM_BOT_TOKEN"]
    (world.folder / "note.txt").write_text("The gate code is on the fridge.")
    world.gm.script("On the **fridge**.")
    ran = await world.cli("ask", "Where is it?", "--file", "note.txt")
    assert (ran.code, ran.out, ran.err) == (0, "On the fridge.\n", "")
    assert "gate code" in world.gm.requests[0].text

    world.gm.script(call("system", "shell", command="touch a"))
    ran = await world.cli("ask", "Make a file")
    assert (ran.code, "run it in a terminal" in ran.err) == (1, True)
    assert not (world.workspace / "a").exists()


async def test_chat_takes_approvals_and_debug_shows_every_step(world):
    world.gm.script(call("system", "shell", command="echo made > a"), "Made \x1b[2Jit.")
    ran = await world.cli("chat", "--debug", stdin="Make a file\n1\n/usage\n")
    assert re.search(r"\[1\] Approve.*✅ Ran echo made.*Made .\[2Jit.*Today", ran.out, re.DOTALL)
    assert "\x1b" not in ran.out
    assert re.search(r"route agent.*call system.shell.*result system.shell", ran.err, re.DOTALL)

    world.gm.script(call("system", "shell", command="touch b"))
    await world.cli("chat", "--debug", "--yes", stdin="And another\n")
    assert {path.name for path in world.workspace.iterdir()} == {"a", "b"}


async def test_one_action_runs_with_no_key_and_prints_json(newcomer):
    ran = await newcomer.cli("skill", "system", "shell", "--params", '{"command": "echo hi"}')
    assert ran.json == {"outcome": "confirmed", "result": {"exit_code": 0, "output": "hi\n"}}
    ran = await newcomer.cli("skill", "files", "read", "--params", '{"path": "nothing"}')
    assert (ran.code, ran.json["outcome"]) == (1, "failed")
    listed = {skill["name"]: skill for skill in (await newcomer.cli("skills", "--json")).json}
    assert {a["name"]: a["effect"] for a in listed["files"]["actions"]}["delete"] == "act"


async def test_route_version_and_completion(newcomer):
    ran = await newcomer.cli("route", stdin="Who wrote Middlemarch?\n\ndelete my notes\n")
    assert ran.out.split() == ["lookup", "agent", "agent"]
    assert re.fullmatch(r"\d+\.\d+\.\d+\n", (await newcomer.cli("--version")).out)
    assert "doctor" in (await newcomer.cli("completion", "bash")).out


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LOCALGEM_OWNER_ID", "@ada"),
        ("LOCALGEM_DAILY_BUDGET_USD", "nan"),
        ("LOCALGEM_DAILY_BUDGET_USD", "-1"),
        ("LOCALGEM_TIMEZONE", "../Mars"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, name, value):
    (tmp_path / ".env").write_text(f"{name}={value}\n")
    with pytest.raises(Problem, match=name):
        Settings.load({"LOCALGEM_HOME": str(tmp_path)})


def test_env_files_load_as_people_save_them_and_the_environment_wins(tmp_path):
    saved = "\ufeffGEMINI_API_KEY = 'a$b'\r\nexport LOCALGEM_OWNER_ID=1\r\nLOCALGEM_TIMEZONE=\r\n"
    (tmp_path / ".env").write_bytes(saved.encode())
    settings = Settings.load({"LOCALGEM_HOME": str(tmp_path), "LOCALGEM_OWNER_ID": "2"})
    assert (settings.gemini_key, settings.owner_id) == ("a$b", 2)
