"""The real program, and a model that knows Google's documented actions and none of ours."""

import asyncio
import json

import psutil
import pytest

from tests.standins.gemini import call, calls, function, held
from tests.standins.server import until

from .harness import play

PAGE = """<title>Home</title><form action=/sent onsubmit="return confirm('Send it?')">
<input name=name aria-label=Name>
<select name=size aria-label=Size><option>Small<option>Medium<option>Large</select>
<select name=tea aria-label=Tea><option>Black<option>Green</select>
<input name=note type=hidden id=note><a href=/help target=_blank>Help</a>
<button type=button onclick="note.value += prompt('Note?', 'usual')">Note</button>
<button>Send</button></form>"""


def press(keys):
    return function("hotkey", keys=keys.split())


def ended(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert any("chrom" in name for name in processes.values())
    return until(lambda: not any(map(alive, processes)), 60)


@pytest.fixture
def family():
    """Lists this test's processes, without the servers that other tests share."""
    earlier = set(psutil.Process().children(recursive=True))

    def started():
        children = set(psutil.Process().children(recursive=True)) - earlier
        return {child: child.as_dict(["name"])["name"] for child in children}

    return started


@pytest.fixture(autouse=True)
def allowed(world, site):
    world.env["LOCALGEM_ALLOW_HOSTS"] = f"127.0.0.1:{site.port}"


async def test_the_mouse_and_keyboard_alone_work_lists_dialogs_and_tabs(world, site, family):
    site.pages |= {"/": PAGE, "/help": "<title>Help</title>"}
    started = {}

    async def policy(page):
        started.update(family())
        assert (yield page.click("Help"))["title"] == "Help"
        assert (yield press("ctrl Tab"))["title"] == "Home"
        assert (yield calls(press("ctrl Tab"), press("F5")))["title"] == "Help"
        assert "tabs" not in (yield press("ctrl w")).facts
        yield calls(page.click("Name"), function("type", text="<é日本>"))
        yield calls(page.click("Size"), function("type", text="Large", press_enter=True))
        yield calls(page.click("Tea"), press("Down"), press("Enter"))
        yield calls(page.click("Note"), press("Enter"))
        yield calls(page.click("Note"), function("type", text=", hot", press_enter=True))
        yield calls(page.click("Send"), press("Escape"))
        assert not site.sent_to("/sent")
        yield calls(page.click("Send"), press("Enter"))
        assert (yield press("alt Left"))["title"] == "Home"
        yield "Ordered."

    play(world, policy)
    params = json.dumps({"task": "Order tea", "url": f"127.0.0.1:{site.port}"})
    ran = await world.cli("skill", "browser", "run", "--params", params)
    assert not world.gm.violations, world.gm.violations[0]
    assert (ran.code, ran.json["result"]["answer"]) == (0, "Ordered.")
    order = {"name": "<é日本>", "size": "Large", "tea": "Green", "note": "usual, hot"}
    assert site.sent_to("/sent") == [order] and len(site.sent_to("/help")) == 2
    await ended(started)


async def test_no_browser_outlives_a_bot_that_is_killed(world, site, family):
    world.gm.script(call("browser", "run", task="Wait", url=site.url), held("", asyncio.Event()))
    await world.launch()
    world.tg.say("Do it for me")
    await until(lambda: len(world.gm.requests) == 2, 60)
    started = family()
    await world.kill()
    await ended(started)
