"""The docs agree with the code."""

import re
import runpy
from datetime import UTC, datetime

from localgem.gemini.models import DEFAULTS
from localgem.settings import CHECKOUT, Settings
from localgem.skill import Context, Effect, Plan, Result, Skill, Undo

PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]


def test_the_skills_reference_is_current():
    script = runpy.run_path(CHECKOUT / "scripts/reference.py")
    assert script["PAGE"].read_text("utf-8") == script["reference"](), "Run scripts/reference.py"


def test_the_example_lists_every_setting_and_each_default_model(tmp_path):
    source = [path for top in ("localgem", "skills") for path in (CHECKOUT / top).rglob("*.py")]
    text = "".join(path.read_text("utf-8") for path in source)
    used = set(re.findall(r"\"(LOCALGEM_\w*[A-Z])\"", text))
    assert used - Settings(tmp_path, tmp_path, {}).known == set()
    example = (CHECKOUT / ".env.example").read_text("utf-8")
    assert all(f"MODEL_{role.upper()}={model}\n" in example for role, model in DEFAULTS.items())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8").lower())
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


async def test_every_command_is_in_the_manual(bot):
    manual = (CHECKOUT / "docs/using.md").read_text("utf-8")
    assert [name for name in bot.app.controls.commands if f"`/{name}" not in manual] == []


def test_skills_import_neither_each_other_nor_themselves_by_the_checkouts_name():
    """A wheel has no top-level `skills`."""
    files = list((CHECKOUT / "skills").rglob("*.py"))
    wrong = re.compile(r"^\s*(from|import) (skills|localgem\.bundled)\b", re.MULTILINE)
    assert files
    assert [path.name for path in files if wrong.search(path.read_text("utf-8"))] == []


async def test_the_manuals_skill_works_as_it_says(world, clock):
    clock.move_to(datetime(2027, 3, 1, 12, tzinfo=UTC))
    page = (CHECKOUT / "docs/writing-a-skill.md").read_text("utf-8")
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], names := {"__name__": __name__})
    world.skills.append(names["skill"])
    await world.start()
    first, _ = await world.attempt("plants", "water", name="fern")
    second, _ = await world.attempt("plants", "water", name="fern")
    await world.tap(first, "Undo")
    assert "watered since" in world.tg.texts[-1]
    assert await world.tap(second, "Undo") == "Undone."
    clock.shift(8 * 24 * 3600)
    world.wake()
    await world.tg.wait_for("The fern needs water.")


async def test_a_skill_written_for_the_first_release_still_works(world):
    skill = Skill("tally", "Keep count of things.")

    @skill.action(Effect.ACT, trusted=True)
    def add(ctx: Context, name: str, by: int = 1) -> Result:
        """Add to the count of `name`, and return the total."""
        before = ctx.preferences.get(f"tally:{name}", 0)
        put(ctx, name, before + by)
        undo = Undo(put, {"name": name, "total": before})
        return Result(before + by, receipt=f"{ctx.call.title}: done", confirmed=True, undo=undo)

    @add.plan
    def plan(ctx: Context, name: str) -> Plan:
        return Plan(f"Count {name}")

    @skill.undo
    def put(ctx: Context, name: str, total: int) -> None:
        ctx.preferences.set(f"tally:{name}", total)

    world.skills.append(skill)
    await world.start()
    [card] = await world.attempt("tally", "add", name="cups", by=2)
    await world.tap(card, "Approve")
    assert world.preferences.get("tally:cups") == 2
    await world.tap(await world.tg.wait_for("✅ Count cups: done"), "Undo")
    assert world.preferences.get("tally:cups") == 0
