"""The docs agree with the code."""

import re
import runpy

from localgem.gemini.models import DEFAULTS
from localgem.settings import CHECKOUT, Settings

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


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
        for target in re.findall(r"\]\((?!http)([\w./-]+)(?:#[\w-]+)?\)", prose):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


async def test_every_command_is_in_the_manual(bot):
    manual = (CHECKOUT / "docs/using.md").read_text("utf-8")
    assert [name for name in bot.app.controls.commands if f"`/{name}" not in manual] == []


def test_skills_import_neither_each_other_nor_themselves_by_the_checkouts_name():
    """A wheel has no top-level `skills`."""
    files = list((CHECKOUT / "skills").rglob("*.py"))
    wrong = re.compile(r"^\s*(from|import) (skills|localgem\.bundled)\b", re.MULTILINE)
    assert files
    assert [path.name for path in files if wrong.search(path.read_text("utf-8"))] == []
