"""A bot with nothing connected pays nothing for what could be."""

import json
import signal
import sys
from fnmatch import fnmatchcase

import pytest

from tests.standins.server import until

TELLS_ITS_MODULES = """
import json, os, pathlib, signal, sys
from localgem.cli.main import main

def tell(*_):
    pathlib.Path("part").write_text(json.dumps(list(sys.modules)))
    os.rename("part", "modules")

signal.signal(signal.SIGUSR1, tell)
sys.exit(main())
"""
AT_FIRST_USE = {
    "MCP": "mcp jsonschema",
    "added skills": "yaml trustme cryptography packaging tarfile",
    "the sandbox": "*.sandbox.running *.sandbox.doorway *.sandbox.uv",
    "accounts": "imap_tools msal icalendar smtplib *.mail.connection *.calendar.caldav",
    "update": "*.cli.update *.host.updater *.host.releases",
    "import": "json5 *.cli.importing *.cli.peers *.memory.moving *.scheduler.moving",
    "uploads and Live": "google.genai websockets",
}


@pytest.mark.skipif(sys.platform == "win32", reason="it asks by a signal")
async def test_hi_loads_nothing_that_connecting_would_need(world):
    world.command = [sys.executable, "-c", TELLS_ITS_MODULES]
    await world.launch()
    assert (await world.exchange("hi", "Hello."))[-1].text == "Hello."
    world.process.send_signal(signal.SIGUSR1)
    await until((world.folder / "modules").exists)
    loaded = json.loads((world.folder / "modules").read_text())
    for feature, patterns in AT_FIRST_USE.items():
        assert not [m for m in loaded for p in patterns.split() if fnmatchcase(m, p)], feature
    own = "localgem.bundled.skills"
    assert {module for module in loaded if module.startswith(own)} == {own, f"{own}.tables"}
