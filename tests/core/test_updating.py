"""Updates from a local git repository, and the way back."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distributions
from pathlib import Path

import pytest

from localgem.errors import Problem
from localgem.host import releases, updater
from localgem.settings import CHECKOUT, Settings
from tests.standins.server import until
from tests.world import TOM

MIGRATION = """
SCHEMA = Schema(CORE, Table.metadata, [*SCHEMA.migrations, lambda op: op.execute({!r})])
"""
# Builds with nothing from a registry.
BACKEND = """
import pathlib, zipfile
def build_wheel(folder, *_, **__):
    name, info = "localgem-1-py3-none-any.whl", "localgem-1.dist-info/"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        for path in pathlib.Path("localgem").iterdir():
            wheel.write(path)
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: localgem\\nVersion: 1\\n")
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(info + "RECORD", "")
    return name
"""
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def git(folder, *words):
    who = ("-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false")
    return subprocess.check_output(["git", "-C", folder, *who, *words], text=True).strip()


def commit(folder, subject, additions):
    for name, text in additions.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("a") as file:
            file.write(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", subject)
    return git(folder, "rev-parse", "HEAD")


def clone_with_origin(world, additions):
    clone, origin = world.folder / "clone", world.folder / "origin"
    clone.mkdir(exist_ok=True)
    git(clone, "init", "--quiet", "--initial-branch=main")
    commit(clone, "Begin", {".gitignore": "__pycache__\n"} | additions)
    git(world.folder, "clone", "--quiet", clone, origin)
    git(clone, "remote", "add", "--fetch", "--track=main", "origin", origin.as_uri())
    git(clone, "branch", "--quiet", "--set-upstream-to=origin/main")
    return clone, origin


@pytest.mark.timeout(400)
async def test_a_running_bot_is_updated_and_goes_back_from_a_broken_version(world):
    for name in ("localgem", "skills"):
        shutil.copytree(CHECKOUT / name, world.folder / "clone" / name)
    clone, origin = clone_with_origin(world, {".env.example": ""})
    await world.launch(PYTHONPATH=str(clone))
    await world.exchange("/remind 20h stretch")
    await world.join(TOM)
    await world.exchange("/remind 2d swim", user=TOM)
    assert "up to date" in (await world.exchange("/update"))[0].text

    adding = {"localgem/store/migrations.py": MIGRATION.format("CREATE TABLE newer (id)")}
    good = commit(origin, "Add a table", adding)
    [card] = await world.exchange("/update")
    assert card.text.startswith("🔐") and "Add a table" in card.text
    assert git(clone, "rev-parse", "HEAD") != good
    await world.tap(card, "Approve")
    await world.tg.wait_for("✅ LocalGem is updated", 120)
    assert git(clone, "rev-parse", "HEAD") == good and world.sql("SELECT * FROM newer") == []

    breaking = {
        "localgem/store/migrations.py": MIGRATION.format("DELETE FROM schedules"),
        "localgem/app.py": "App.start = None\n",
    }
    commit(origin, "Break the start", breaking)
    updating = asyncio.create_task(world.cli("update"))
    await until(lambda: world.output.count("Installing the update") == 2, 120)
    world.gm.script("Still here.")
    world.tg.say("hi")
    ran = await updating
    assert ran.code == 1 and "did not start" in ran.out
    await world.tg.wait_for("back on the earlier version", 120)
    await world.tg.wait_for("Still here.", 60)
    assert git(clone, "rev-parse", "HEAD") == good and git(clone, "status", "--short") == ""
    assert "stretch" in (await world.exchange("/reminders"))[0].text
    assert "swim" in (await world.exchange("/reminders", user=TOM))[0].text
    assert world.process.returncode is None and world.tg.texts.count("Still here.") == 1
    # The trial of the broken version has rightly logged its failure.
    (world.home / "localgem.log").unlink()


async def test_a_clone_with_its_own_commits_or_no_origin_is_left_alone(world, monkeypatch):
    clone, origin = clone_with_origin(world, {})
    monkeypatch.setattr(releases, "CHECKOUT", clone)
    settings = Settings.load(world.env)
    commit(clone, "Mine", {"a": ""})
    assert await releases.newest(settings) is None
    commit(origin, "Theirs", {"b": ""})
    with pytest.raises(Problem, match="commits of its own"):
        await releases.newest(settings)
    with pytest.raises(Problem, match="nothing was changed"):
        await releases.newest(settings, str(world.folder / "nowhere"))


@pytest.mark.timeout(400)
async def test_an_installed_tool_is_updated_and_comes_back_after_a_power_cut(world, monkeypatch):
    files = {"pyproject.toml": PROJECT, "backend.py": BACKEND, "constraints.txt": ""}
    _, origin = clone_with_origin(world, files | {"localgem/__main__.py": "exit(75)\n"})
    venv.create(tool := world.folder / "tool", symlinks=True)
    libraries = Path(sysconfig.get_path("purelib", vars={"base": tool}))
    for name in ("pip", "filelock"):
        (libraries / name).symlink_to(Path(sysconfig.get_path("purelib"), name))
    settings, folder = Settings.load(world.env), world.home / updater.FOLDER
    monkeypatch.setattr(releases, "CHECKOUT", None)
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def run_updater():
        command = [tool / "bin/python", "-P", folder / updater.SCRIPT]
        env = {"PATH": os.environ["PATH"], "PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout

    async def update(url=""):
        release = await releases.newest(settings, url)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "executable", str(tool / "bin/python"))
            releases.ask_for(settings, release)
        return run_updater()

    def contents():
        kept = (path for path in libraries.glob("localgem*/*") if path.is_file())
        return {path: path.read_bytes() for path in kept}

    assert "is updated" in await update(origin.as_uri())
    monkeypatch.setattr(releases, "distribution", lambda _: next(distributions(path=[libraries])))
    assert await releases.newest(settings) is None
    before = contents()
    signalling = "import os, time; os.kill(os.getppid(), {}); time.sleep({})\n"
    commit(origin, "Stop the updater", {"localgem/__init__.py": signalling.format(15, 60)})
    assert "It was cut short" in await update() and contents() == before
    (origin / "localgem/__init__.py").unlink()
    commit(origin, "Kill the updater", {"localgem/__init__.py": signalling.format(9, 0)})
    await update()
    assert contents() != before and (folder / updater.BEGUN).exists()
    assert "back on the earlier version" in run_updater()
    assert contents() == before and not (tool / "before-update").exists()
    assert not json.loads((folder / updater.ENDED).read_text())["worked"]
