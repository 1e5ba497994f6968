"""The computer's status, and opening and announcing things on its screen."""

import sys

import psutil
import pytest

from tests.standins.server import until

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="only on Linux")


@pytest.fixture
def launched(tmp_path, monkeypatch):
    """The arguments that the desktop's launchers got, from stand-ins that record them."""
    record = tmp_path / "launched"
    for name in ("xdg-open", "notify-send"):
        (tmp_path / name).write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" $GEMINI_API_KEY > {record}')
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("GEMINI_API_KEY", "not-for-children")
    return lambda: record.exists() and record.read_text().splitlines()


async def test_status_covers_battery_disks_memory_and_processes(bot, monkeypatch):
    class Battery:
        percent, power_plugged, secsleft = 41.2, False, 7200

    monkeypatch.setattr(psutil, "sensors_battery", Battery)
    _, status = await bot.run("system", "status")
    assert status["battery"] == "41%, on battery, about 2 hours left"
    assert "free of" in status["memory"] and status["disks"]
    assert status["processes"] > 1 and status["largest"]
    assert (await bot.run("system", "status", process="no such name"))[1]["largest"] == []


@only_linux
async def test_opening_takes_a_tap_and_stays_within_the_granted_folders(world, launched):
    bot = await world.start(DISPLAY="stand-in")
    (bot.workspace / "-a b.txt").touch()
    for target in ("../.env", "missing.txt", "file:///etc/hosts"):
        await bot.attempt("system", "open", target=target)
    assert not bot.cards
    await bot.attempt("system", "open", target="-a b.txt")
    assert not launched()
    await bot.tap(bot.cards[0], "Approve")
    assert await until(launched) == [str(bot.workspace / "-a b.txt")]


@only_linux
async def test_a_notification_stays_text(world, launched):
    bot = await world.start(DISPLAY="stand-in")
    await bot.run("system", "notify", text="--help <b>$(id)</b>")
    assert await until(launched) == ["--", "LocalGem", "--help &lt;b&gt;$(id)&lt;/b&gt;"]


async def test_the_three_skills_fit_their_share_of_the_prompt(bot):
    await bot.exchange("Do it for me", "OK")
    lines = bot.gm.requests[0].system.splitlines()
    ours = [line for line in lines if line.startswith(("browser:", "desktop:", "system:"))]
    assert len(ours) == 3 and len("\n".join(ours).encode()) <= 600
