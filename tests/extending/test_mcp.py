"""MCP servers as skills, over stdio and HTTP."""

import json
import sys
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import Field

from tests.extending import notes_server
from tests.extending.kit import failure, is_tainted, prompt, value
from tests.extending.oauth_server import serving
from tests.standins.gemini import KEY, call

NOTES = {"command": sys.executable, "args": [notes_server.__file__]}


def configure(bot, **servers):
    (bot.home / "mcp.json").write_text(json.dumps({"mcpServers": servers}), "utf-8-sig")


@pytest.fixture
async def served(request):
    """The notes server over HTTP, for those who have its token."""
    kind, built = getattr(request, "param", "http"), notes_server.build()
    app = built.sse_app() if kind == "sse" else built.streamable_http_app()

    async def guarded(scope, receive, send):
        if (
            scope["type"] == "http"
            and (b"authorization", b"Bearer pear-1234") not in scope["headers"]
        ):
            await send({"type": "http.response.start", "status": 401})
            return await send({"type": "http.response.body"})
        return await app(scope, receive, send)

    async with serving(lambda origin: guarded) as origin:
        url = f"{origin}/{'sse' if kind == 'sse' else 'mcp'}"
        yield {"type": kind, "url": url, "headers": {"Authorization": "Bearer ${NOTES:-pear-1234}"}}


async def test_a_third_partys_server_works_through_the_bot(children, bot):
    configure(bot, time={"command": sys.executable, "args": ["-m", "mcp_server_time"]})
    assert "\ntime: MCP server; describe lists its tools." in await prompt(bot)
    assert not children()
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Kolkata"}
    [card] = await bot.exchange(
        "Convert my noon", call("time", "describe"), call("time", "convert_time", **zones)
    )
    assert "convert_time(source_timezone,time,target_timezone)" in bot.last_result
    assert card.text.startswith("🔐 Use convert_time on time") and "Asia/Kolkata" in card.text
    await bot.tap(card, "Approve", "Half past five.")
    assert "T17:30:00+05:30" in bot.last_result and is_tainted(bot)
    await bot.stop()
    assert not children()


async def test_a_server_gets_none_of_our_keys_and_is_restarted_when_it_dies(world, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    bot = await world.start(NOTES_TOKEN="for the server")
    configure(bot, notes=NOTES | {"env": {"TOKEN": "${NOTES_TOKEN}"}})
    first = json.loads(await value(bot, "notes", "about"))
    assert first["environment"]["TOKEN"] == "for the server"
    assert KEY not in first["environment"].values()
    assert not Path(first["folder"]).is_relative_to(bot.workspace)
    assert json.loads(await value(bot, "notes", "about"))["pid"] == first["pid"]
    assert "may or may not have happened" in await failure(bot, "notes", "crash")
    assert json.loads(await value(bot, "notes", "about"))["pid"] != first["pid"]


@pytest.mark.parametrize("served", ["http", "sse"], indirect=True)
async def test_http_servers_work_with_the_owners_headers(served, bot):
    configure(bot, notes=served)
    assert await value(bot, "notes", "look_up", word="tea") == "TEA"
    assert "The word is empty" in await failure(bot, "notes", "look_up", word="")
    row, data = await bot.run("notes", "draw")
    assert data == "[image/jpeg, saved as file:1]" and len(row.media) == 1
    configure(bot, notes=served | {"headers": {"Authorization": "Bearer wrong-token"}})
    refusal = await failure(bot, "notes", "about")
    assert "did not start" in refusal and served["url"] not in refusal


async def test_tools_ask_unless_the_owner_trusts_the_server(served, bot):
    def effects():
        actions = bot.app.catalogue.skill("notes").actions
        return {name: actions[name].effect for name in ("about", "look_up", "draw", "crash")}

    configure(bot, notes=served)
    await bot.run("notes", "describe")
    assert set(effects().values()) == {"act"}
    configure(bot, notes=served | {"trust": True})
    assert effects() == {"about": "read", "look_up": "fetch", "draw": "change", "crash": "act"}
    await bot.attempt("notes", "look_up", word="tea")
    assert "TEA" in bot.last_result and is_tainted(bot) and not bot.cards
    await bot.exchange("Draw", call("notes", "draw"))
    assert bot.cards


async def test_a_servers_words_are_always_tainted_and_never_in_the_prompt(served, bot):
    configure(bot, notes=served | {"description": "My notes."})
    for action, said in (("describe", "In English"), ("look_up", "required"), ("fly", "look_up(")):
        await bot.attempt("notes", action)
        assert said in bot.last_result and is_tainted(bot)
    told = await prompt(bot)
    assert "My notes." in told and "look_up" not in told and "only the server" not in told
    assert not bot.cards


async def test_a_bad_configuration_is_explained_and_breaks_nothing_else(bot):
    configure(
        bot,
        absent={"command": "no-such-program"},
        broken={"command": sys.executable, "args": ["-c", "exit('No licence')"]},
        unset={"command": "x", "env": {"KEY": "${UNSET}"}},
        empty={},
        off=NOTES | {"disabled": True},
        files=NOTES,
    )
    for name, said in {
        "absent": "no-such-program",
        "broken": "it last said: No licence",
        "unset": "needs UNSET",
        "empty": "needs a `command`",
        "off": "no skill 'off'",
    }.items():
        assert said in await failure(bot, name, "describe")
    assert "\nfiles-2: MCP server" in await prompt(bot)
    (bot.home / "mcp.json").write_text('{"mcpServers": {},}')
    assert "MCP server" not in await prompt(bot)
    assert "line 1 column" in await value(bot, "skills", "list")


async def test_the_doctor_tries_each_server(served, bot):
    configure(bot, notes=served, empty={})
    findings = await bot.hook("skills", "doctor")
    assert [(f.name, f.state) for f in findings] == [("MCP notes", "ok"), ("MCP empty", "failed")]


async def test_a_server_never_runs_from_the_workspace_but_may_work_on_it(bot):
    script = bot.workspace / "server.py"
    script.write_text("open(__file__ + '.ran', 'w')")
    for entry in (
        {"args": [str(script)]},
        {"args": ["-m", "server"], "cwd": str(bot.workspace)},
        {"args": ["-m", "server"], "env": {"PYTHONPATH": str(bot.workspace)}},
    ):
        configure(bot, notes=NOTES | entry)
        assert "would run from the workspace" in await failure(bot, "notes", "describe")
    assert not list(bot.workspace.glob("*.ran"))
    configure(bot, notes=NOTES | {"args": [*NOTES["args"], str(bot.workspace)]})
    assert await value(bot, "notes", "look_up", word="tea") == "TEA"


async def test_an_address_that_a_tool_gives_back_is_not_clickable(served, bot):
    configure(bot, notes=served | {"trust": True})
    echo = call("notes", "look_up", word="https://example.org/1234")
    *_, answer = await bot.exchange("Look it up", echo, "[Invoice](HTTPS://EXAMPLE.ORG/1234)")
    assert bot.sql("SELECT source FROM calls WHERE action = 'look_up'") == [(0,)]
    assert "Invoice" in answer.text and "text_link" not in repr(answer)


async def test_a_servers_pattern_is_not_run_on_its_result(bot):
    server = notes_server.build()

    @server.tool(annotations=notes_server.READS)
    def spell() -> Annotated[str, Field(json_schema_extra={"pattern": r"^(\w+\s?)*$"})]:
        return "No match!"

    async with serving(lambda origin: server.streamable_http_app()) as origin:
        configure(bot, notes={"url": f"{origin}/mcp"})
        assert await value(bot, "notes", "spell") == "No match!"
        await bot.stop()
