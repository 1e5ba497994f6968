"""Native skills from other packages, and a prompt that stays flat."""

import json
import re
import sys
import tomllib
from pathlib import Path

from localgem.skill import Action, Effect, Skill
from localgem.tasks import invoke
from tests.extending.kit import NOTES, prompt, value, write
from tests.extending.test_mcp import configure

GUIDE = Path(__file__).parents[2] / "docs" / "writing-a-skill.md"


def install(folder, monkeypatch, **entry_points):
    """Leave what pip leaves: metadata beside the code, on the path."""
    lines = [f"{name} = {target}" for name, target in entry_points.items()]
    metadata = {
        "METADATA": "Name: extra",
        "entry_points.txt": "\n".join(["[localgem.skills]", *lines]),
    }
    write(folder / "extra-1.dist-info", metadata)
    monkeypatch.syspath_prepend(folder)


async def test_a_scaffolded_skill_is_short_and_loads_by_its_entry_point(bot, monkeypatch, capsys):
    monkeypatch.chdir(bot.folder)
    new = bot.app.catalogue.skill("skills").hooks.terminal[0]
    assert await invoke(new, bot.app.gate.context(), ["new", "hello"]) == 0
    assert "pip install -e" in capsys.readouterr().out
    again = await bot.cli("skills", "new", "hello")
    assert again.code == 1 and "already exists" in again.err

    folder = bot.folder / "localgem-hello"
    assert len((folder / "localgem_hello/__init__.py").read_text().splitlines()) < 20
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    install(
        folder, monkeypatch, **project["entry-points"]["localgem.skills"], broken="absent:skill"
    )
    await bot.restart()
    assert await value(bot, "hello", "greet", name="Ada") == "Hello, Ada!"
    assert "absent:skill was left out" in bot.log


def test_the_guide_names_the_whole_api():
    from localgem import skill

    guide = GUIDE.read_text()
    for kind in (skill.Skill, skill.Plan, skill.Result, skill.Context):
        names = {*dir(kind), *kind.__dataclass_fields__} - {
            "buttons",
            "commands",
            "undoers",
            "receivers",
            "hooks",
            "offered",
            "claims",
        }
        missing = [n for n in names if n[0] != "_" and not re.search(rf"[`.( ]{n}\b", guide)]
        assert not missing, kind


async def test_a_schema_that_points_elsewhere_or_cannot_be_read_is_left_to_its_author(site, world):
    async def echo(ctx, params):
        return params

    odd = Skill("odd", "")
    for name, text in {"ref": {"$ref": site.url}, "pattern": {"pattern": r"\p{L}"}}.items():
        schema = {"type": "object", "properties": {"text": text}}
        odd.actions[name] = Action(odd, echo, name, Effect.READ, parameters=schema)
    world.skills.append(odd)
    bot = await world.start()
    for name in odd.actions:
        assert await value(bot, "odd", name, text="é") == {"text": "é"}
    assert not site.requests


async def test_a_schemas_pattern_is_never_run_since_a_slow_one_would_stop_the_process(world):
    async def echo(ctx, params):
        return params

    odd, words = Skill("odd", ""), r"^(\w+\s?)*$"
    for name, schema in {
        "value": {"properties": {"text": {"pattern": words}}},
        "key": {"patternProperties": {words: {"type": "integer"}}},
    }.items():
        odd.actions[name] = Action(odd, echo, name, Effect.READ, parameters=schema)
    world.skills.append(odd)
    bot = await world.start()
    for name in odd.actions:
        assert await value(bot, "odd", name, text="No match!") == {"text": "No match!"}


async def test_with_200_skills_and_mcp_servers_hi_grows_by_under_2_kb_and_loads_nothing(bot):
    async def request_bytes():
        await bot.exchange("/new")
        await prompt(bot)
        return len(json.dumps(bot.gm.requests[-1].body))

    own = re.findall(r"^(?:code|skills): .*\n", await prompt(bot), re.MULTILINE)
    assert len(own) == 2 and len("".join(own).encode()) <= 480
    before, approve = await request_bytes(), bot.app.catalogue.action("skills", "approve")
    for n in range(200):
        text = NOTES.replace("meeting-notes", f"skill-{n}").replace(
            "Turns", f"topic{n}x 会議" + " word" * 99
        )
        write(bot.home / "skills" / f"skill-{n}", {"SKILL.md": text})
        # Not through the gate: two hundred receipts would take minutes at Telegram's pace.
        approve.function(bot.app.gate.context(), f"skill-{n}").run()
    starter = {"command": sys.executable, "args": ["-c", f"open({str(bot.folder / 'ran')!r}, 'w')"]}
    configure(bot, **{f"server-{n}": starter for n in range(10)})
    await bot.restart()
    assert 0 < await request_bytes() - before < 2000
    assert not (bot.folder / "ran").exists()
    assert "skill-0," not in await prompt(bot)
    assert (await value(bot, "skills", "search", query="topic0x"))[0]["name"] == "skill-0"
    assert await value(bot, "skill-0", "read", path="SKILL.md")
