"""A wheel and a git URL, installed outside the checkout. `scripts/check-installs` runs this."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from localgem.registry.discovery import Discovered
from localgem.settings import CHECKOUT
from tests import samples
from tests.standins.gemini import call

TOOLS = Path(sys.executable).parent
PINS = ["--constraint", str(CHECKOUT / "constraints.txt")]


@pytest.fixture
def no_public_authorities():
    """Unlike the other tests, these download packages, so they keep the authorities."""


def run(*command, **variables):
    env = os.environ | {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(command, check=True, env=env | {k: str(v) for k, v in variables.items()})


def wheel(folder):
    run("uv", "build", "--quiet", "--wheel", "--out-dir", str(folder), str(CHECKOUT))
    return str(next(folder.glob("*.whl")))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


def with_uv(source, folder):
    places = {"UV_TOOL_DIR": folder / "tools", "UV_TOOL_BIN_DIR": folder / "bin"}
    run("uv", "tool", "install", "--quiet", "--python", sys.executable, *PINS, source, **places)


def with_pipx(source, folder):
    places = {"PIPX_HOME": folder / "tools", "PIPX_BIN_DIR": folder / "bin"}
    places["PIPX_MAN_DIR"] = folder / "man"
    run(
        "pipx",
        "install",
        "--quiet",
        source,
        PIP_CONSTRAINT=PINS[1],
        UV_CONSTRAINT=PINS[1],
        **places,
    )


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("source", [wheel, git_url])
@pytest.mark.parametrize("install", [with_uv, with_pipx])
async def test_an_install_does_the_main_job_with_every_skill(world, source, install):
    install(source(world.folder), world.folder)
    world.command = [str(world.folder / "bin/localgem")]
    listed = (await world.cli("skills", "--json")).json
    assert [skill["name"] for skill in listed] == [*Discovered().skills, "chat"]

    # Modules that load on first use would otherwise hide a missing dependency or file.
    python = (world.folder / "bin/localgem").resolve().with_name("python")
    everything = Path(__file__).with_name("import_everything.py")
    subprocess.run([python, "-I", everything], check=True, cwd=world.folder)

    await world.launch()
    line = "The lease runs for twelve months, and the rent is 940 euros a month."
    world.gm.script(call("system", "shell", command="echo paid > rent.txt"))
    world.tg.say_file("document", samples.pdf(line), name="lease.pdf", caption="Pay it")
    await world.idle(timeout=120)
    assert line in world.gm.requests[0].text
    await world.tap(world.cards[0], "Approve", call("code", "run", code="print(6 * 7)"), "Paid.")
    assert (world.workspace / "rent.txt").read_text() == "paid\n"
    assert "42" in world.last_result
    assert world.tg.texts[-1] == "Paid."
