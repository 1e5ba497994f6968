"""The bot and `localgem console` as real processes, coming and going."""

import asyncio
import json
import socket
import stat
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit
from zipfile import ZipFile

import psutil
import pytest
from playwright.async_api import expect

from localgem.cli import console as command
from tests.standins.gemini import call
from tests.standins.server import until

from .test_access import get
from .test_look import press

APPEND = call("system", "shell", command="echo ran >> proof.txt")


def serves(process, desk):
    with suppress(psutil.Error):
        sockets = psutil.Process(process.pid).net_connections()
        port = urlsplit(desk.origin).port
        return any(one.laddr.port == port and one.status == "LISTEN" for one in sockets)


async def approve(desk):
    look = await desk.socket("look")
    await look.send(json.dumps({"view": "approvals", "query": "", "before": None}))
    (card,) = json.loads(await look.recv())["cards"]
    await look.send(json.dumps({"tap": card["buttons"][0]["tap"]}))


async def test_the_bot_loads_and_serves_the_console_only_while_it_is_wanted(desk, world):
    await world.launch(PYTHONPROFILEIMPORTTIME="1")
    port_file = world.home / "bot.port"
    port, _ = (await until(lambda: port_file.exists() and port_file.read_text())).split()
    assert sys.platform == "win32" or stat.S_IMODE(port_file.stat().st_mode) == 0o600
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"wrong\n")
    assert await reader.read() == b""
    writer.close()
    assert "channels.console" not in world.output

    del world.env["PYTHONPROFILEIMPORTTIME"]
    console = await desk.launch()
    assert serves(world.process, desk) and "channels.console" in world.output
    assert (await get(desk.address)).status == 200
    assert (await world.cli("backup", "saved.zip")).code == 0
    with ZipFile(world.folder / "saved.zip") as saved:
        assert not [name for name in saved.namelist() if name.endswith((".lock", ".port"))]

    console.terminate()
    assert await console.wait() == 0
    await until(lambda: not serves(world.process, desk))
    assert (await world.exchange("Hello", "Still here."))[0].text == "Still here."


async def test_with_no_bot_a_card_runs_at_once_and_its_messages_wait(desk, world):
    await world.launch()
    await world.exchange("Leave a proof", APPEND)
    await world.stop()
    world.gm.script("It is there.")
    console = await desk.launch()
    await approve(desk)
    await until(lambda: world.sql("SELECT state FROM turns") == [("DONE",)])
    assert len(world.tg.sent) == 1

    await world.launch()
    await world.idle()
    assert world.tg.sent[-1].text == "It is there." and "Approved." in world.cards[0].text
    assert (world.workspace / "proof.txt").read_text().split() == ["ran"]
    await until(lambda: serves(world.process, desk) and not serves(console, desk))


async def test_the_card_of_a_closed_terminal_runs_too(desk, world):
    world.gm.script(APPEND, "It is there.")
    await world.cli("chat", stdin="Leave a proof\n")
    await desk.launch()
    await approve(desk)
    await until(lambda: world.sql("SELECT state FROM turns") == [("DONE",)])
    assert (world.workspace / "proof.txt").read_text().split() == ["ran"]
    assert "It is there." in (await world.cli("chat")).out


async def test_an_open_page_lasts_while_the_bot_starts_and_is_killed(desk, world):
    console = await desk.launch()
    page = await desk.page("approvals")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    await world.launch()
    await world.exchange("Leave a proof", APPEND)
    await expect(page.locator(".card")).to_contain_text("proof.txt")

    await world.kill()
    await expect(page.locator("#offline")).to_be_visible()
    await expect(page.locator("#offline")).to_be_hidden()
    assert serves(console, desk)
    world.gm.script("It is there.")
    await press(page, "Approve")
    await until(lambda: world.sql("SELECT state FROM turns") == [("DONE",)])
    assert (world.workspace / "proof.txt").read_text().split() == ["ran"]
    desk.faults[:] = [fault for fault in desk.faults if "WebSocket connection" not in str(fault)]


async def test_a_killed_bot_withdraws_a_calls_card_though_no_console_opens(desk, world):
    await world.launch()
    console = await desk.launch()
    _, gemini = await desk.call()
    await gemini.call("system", "shell", command="mkdir never")
    await until(lambda: world.cards)
    await world.idle()
    psutil.Process(console.pid).suspend()
    await world.kill()
    console.kill()
    await world.launch()
    await until(lambda: "Withdrawn" in world.cards[0].text)


async def test_a_port_that_is_taken_is_explained(world):
    with socket.create_server(("127.0.0.1", 0)) as other:
        world.env["LOCALGEM_CONSOLE_PORT"] = str(other.getsockname()[1])
        refused = await world.cli("console", "--no-open")
    assert refused.code == 1 and "LOCALGEM_CONSOLE_PORT" in refused.err


async def test_the_port_stays_taken_between_two_servers(desk, world):
    if sys.platform != "linux":
        pytest.skip("only on Linux")
    await world.launch()
    console = await desk.launch()
    psutil.Process(console.pid).suspend()
    try:
        await world.stop()
        with pytest.raises(OSError, match="in use"):
            socket.create_server(("127.0.0.1", urlsplit(desk.origin).port))
    finally:
        psutil.Process(console.pid).resume()


@pytest.mark.skipif(sys.platform == "win32", reason="only on Linux and macOS")
def test_a_signal_that_comes_as_the_loop_closes_still_ends_the_command():
    script = """if 1:
        import asyncio, signal
        from localgem.cli.process import run_until_stopped

        async def work():
            loop = asyncio.get_running_loop()
            close = loop.close
            loop.close = lambda: (signal.raise_signal(signal.SIGTERM), close())

        print(run_until_stopped(work()))
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert int(done.stdout) == command.TERMINATED


@pytest.mark.parametrize(("holds_port", "addresses"), [(True, 1), (False, 2)])
def test_a_token_outlives_a_handover_only_if_the_port_stays_reserved(
    monkeypatch, capsys, holds_port, addresses
):
    tokens = []

    async def ask_bot(settings, request, announce):
        tokens.append(request.token)
        announce()
        return True

    def run_until_stopped(work):
        asyncio.run(work)
        return command.TERMINATED if len(tokens) == 2 else 0

    monkeypatch.setattr(command, "HOLDS_PORT", holds_port)
    monkeypatch.setattr(command, "is_running", lambda settings: True)
    monkeypatch.setattr(command, "ask_bot", ask_bot)
    monkeypatch.setattr(command, "run_until_stopped", run_until_stopped)
    command.Keeper(None, 8765, opens=False).run()
    printed = capsys.readouterr().out
    assert len(set(tokens)) == printed.count("The console is at") == addresses
    assert tokens[-1] in printed
