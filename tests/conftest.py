import gc
import ipaddress
import os
import socket
import time
from unittest.mock import patch

import psutil
import pytest
import time_machine

from localgem.store.database import Compiled
from tests.standins.gemini import FakeGemini
from tests.standins.telegram import FakeTelegram
from tests.world import DEAD_END, World


@pytest.fixture
async def world(tmp_path):
    """The stand-ins and an empty data folder. Anything that they refuse fails the test."""
    async with FakeTelegram() as tg, FakeGemini() as gm:
        world = World(tg, gm, tmp_path)
        try:
            yield world
        finally:
            await world.stop()
        assert world.violations == []
        assert "Unexpected" not in world.log, world.log


@pytest.fixture
async def bot(world):
    """The bot, running in this process."""
    return await world.start()


@pytest.fixture
def clock():
    """The wall clock, still ticking: `clock.move_to(...)` and `clock.shift(seconds)`."""
    with time_machine.travel(time.time(), tick=True) as traveller:
        yield traveller


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Names are not looked up, and only this computer can be connected to."""
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def resolve_locally(host, *args, **kwargs):
        if host not in (None, "localhost", b"localhost"):
            resolve(host, None, flags=socket.AI_NUMERICHOST)
        return resolve(host, *args, **kwargs)

    def connect_locally(self, address):
        host = address[0] if isinstance(address, tuple) else "localhost"
        assert host == "localhost" or ipaddress.ip_address(host).is_loopback, address
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_locally)
    monkeypatch.setattr(socket.socket, "connect", connect_locally)
    monkeypatch.setenv("DDGS_PROXY", DEAD_END)


@pytest.fixture(autouse=True)
def no_public_authorities(monkeypatch):
    """A test on loopback needs none, and loading them takes a fifth of a short test."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", os.devnull)


@pytest.fixture(autouse=True, scope="session")
def statements_compiled_once():
    """Every test's bot shares them, as the people of one household do."""
    with patch("localgem.app.Compiled", return_value=Compiled()):
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skipped test is a failure, unless it is for another system."""
    report = yield
    if os.environ.get("CI") and report.skipped and "only on" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture
def children():
    """Gives the processes that this test has started, since earlier tests leave a fork server."""
    earlier = set(psutil.Process().children(recursive=True))
    return lambda: set(psutil.Process().children(recursive=True)) - earlier


@pytest.fixture(autouse=True, scope="module")
def small_heap():
    """Or each full collection would go through all that earlier files have loaded and cached."""
    yield
    gc.collect()
    gc.freeze()
