"""Whatever the chat can do to what LocalGem keeps, a view can do too."""

import asyncio
import json
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import text

from localgem.channels.console import dashboard, views
from localgem.channels.console.channel import OWN_VIEWS
from localgem.kit.views import Looking
from localgem.registry import signatures
from localgem.skill import Effect
from localgem.store.tables import Turn, TurnState
from tests.accounts.conftest import box, dovecot  # noqa: F401
from tests.accounts.servers import mail
from tests.scheduler.site import Site, rss
from tests.standins.gemini import call
from tests.world import HOME_CHAT, TOM

from . import showroom

# Reminders, jobs, watches, lists, facts, people, skills and connections.
KEPT_KINDS = re.compile(
    r"(scheduler|brief|feeds|lists|memory|people|skills)\..*"
    r"|\w+\.\w*(watch|rule|chase|settle|alert|routine|connect)\w*"
)
# Actions, and parameters in brackets.
NOT_IN_A_VIEW = {
    "skills.create": "the model writes its code, after Ask for a skill",
    "browser.save_routine": "it saves the task that the chat has just done",
    "memory.export": "Export gives the same file as a download, and leaves no copy",
    "scheduler.job(call)": "the model words a call; a prompt does the same",
    "brief.change(read)": "the model words a call",
    "skills.approve(version)": "Go back to a version does that",
}


@dataclass
class Hand:
    """A tab's end of the socket."""

    socket: object
    wanted: dict = field(default_factory=lambda: {"pages": 0})

    async def look(self, find, **wanted):
        """At a snapshot made after now, which is known by its number of pages."""
        self.wanted |= wanted | {"pages": self.wanted["pages"] + 1}
        await self.socket.send(json.dumps(self.wanted))
        found = await self.until(
            lambda news: news.get("pages") == self.wanted["pages"] and find(news)
        )
        return found[0]

    async def until(self, wanted):
        async with asyncio.timeout(30):
            while not (found := wanted(json.loads(await self.socket.recv()))):
                pass
        return found

    async def press(self, view, place, label, about="", **values):
        def find(news):
            rows = [row for section in news["page"]["sections"] for row in section["rows"]]
            holders = [row for row in rows if about in row["title"]] if about else [news["page"]]
            return [c for each in holders for c in each["controls"] if c["label"] == label]

        control = await self.look(find, view=view, place=place)
        values = {each["name"]: each["value"] for each in control["fields"]} | values
        await self.socket.send(json.dumps(control["request"] | {"values": values, "id": 1}))
        return (await self.until(lambda news: "done" in news and news)).get("problem")

    async def tap(self, words, label):
        def find(news):
            told = [one for one in news["tray"] if words in str(one["text"])]
            return [b["tap"] for one in told for b in one["buttons"] if b["label"] == label]

        await self.socket.send(json.dumps({"tap": await self.look(find), "id": 1}))
        await self.until(lambda news: "done" in news)


def everything_offered(console):
    offered, places = {}, [(view, "") for view in (*console.views, *OWN_VIEWS)]
    for view, place in places:
        page = views.snapshot(console, view, Looking(place), offered)["page"]
        rows = [row for section in page["sections"] for row in section["rows"]]
        assert not [row["warning"] for row in rows if row["key"].startswith("fault-")]
        leads = [*dict(page["places"]), *(row["opens"] for row in rows)]
        places += {(view, each) for each in leads} - set(places)
    return offered.values()


def parameters_of(control):
    """With every field filled in. Those of a form that reshapes them are known by trying it."""
    names = {*control.params, *(each.name for each in control.fields)}
    values = {each.name: each.value for each in control.fields}
    if all(each.value or not each.required for each in control.fields):
        names |= control.shape(dashboard._filled_in(control, values)).keys()
    return names


async def test_every_change_to_what_is_kept_is_offered_by_a_view(box, desk, world, clock):  # noqa: F811
    async with Site() as site:
        calendar = {
            f"LOCALGEM_CALDAV_{name}": site.put("/", "") for name in ("URL", "USER", "PASSWORD")
        }
        await world.start(LOCALGEM_ALLOW_HOSTS=f"127.0.0.1:{site.port}", **calendar)
        await desk.open()
        hand = Hand(await desk.socket("look"))
        await hand.press("reminders", "feeds", "Follow a feed", url=site.put("/feed", rss("Leeks")))
        await hand.press("reminders", "feeds", "What is new")
        await hand.look(lambda news: [one for one in news["tray"] if "Leeks" in str(one)])
    box.add(mail("Quote", "Hello.", box.address, To="sam@example.com"), "Sent Messages")
    by = time.strftime("%Y-%m-%dT12:00", time.gmtime(time.time() + 3 * 86400))
    assert not await hand.press("reminders", "mail", "Wait for an answer", id="quote", by=by)
    assert not await hand.press("reminders", "mail", "New watch", sender="ann@example.com")
    assert not await hand.press("reminders", "jobs", "Change the brief", parts="mail,weather")
    await hand.tap("without birthdays, calendar", "Undo")
    await showroom.furnish(world.app)
    await world.run("scheduler", "change", id="Bins", once=True)
    await world.run("skills", "disable", name="recipes")
    await world.exchange("/remind 1m stretch")
    clock.shift(90)
    await world.tick("scheduler")
    routine = "(1, '', 'Pay the rent', '', 0, '[]', '[]', 'Rent')"
    world.app.services.db.run(text(f"INSERT INTO browser_errands VALUES {routine}"))
    await world.run("memory", "lesson", text="Answer briefly")
    await world.join(TOM)
    await world.run("lists", "share", list="shopping")
    assert not await hand.press("reminders", "", "For someone else", text="Dinner")
    assert (await world.tg.wait_for("From Alex: Dinner")).chat_id == TOM
    controls = [*everything_offered(desk.console)]
    await world.run("skills", "enable", name="recipes")

    reached = defaultdict(set)
    for control in (*controls, *everything_offered(desk.console)):
        reached[control.action] |= parameters_of(control)
    missing = set()
    for skill in world.app.catalogue:
        for action in skill.offered:
            name = f"{skill.name}.{action.name}"
            if action.effect in (Effect.READ, Effect.FETCH) or not KEPT_KINDS.fullmatch(name):
                continue
            left = signatures.schema(action).get("properties", {}).keys() - reached.get(name, set())
            missing |= {f"{name}({each})" for each in left} if name in reached else {name}
    assert missing == set(NOT_IN_A_VIEW)

    for place, label, about, receipt, kept in (
        ("feeds", "Unfollow", "Garden notes", "Unsubscribed", "subscriptions"),
        ("mail", "Stop", "ann@example.com", "No longer watching", "mail_watches"),
        ("mail", "Stop", "Quote", "No answer is needed", "mail_chases"),
    ):
        assert not await hand.press("reminders", place, label, about)
        assert world.sql(f"SELECT active FROM {kept}") == [(0,)]
        await hand.tap(receipt, "Undo")
        assert world.sql(f"SELECT active FROM {kept}") == [(1,)]


async def test_a_change_of_permissions_has_undo_and_is_never_the_models_to_make(bot, desk):
    await desk.open()
    hand, services = Hand(await desk.socket("look")), bot.app.services
    permissions = services.permissions
    permissions.trust(["example.com"])
    task = Turn(conversation=HOME_CHAT, title="Tidy", state=TurnState.HELD, grants=["the shell"])
    task = services.db.add(task)
    for about, read in (
        ("example.com", lambda: permissions.trusted),
        ("the shell", lambda: services.log.turn(task.id).grants),
    ):
        before = read()
        await hand.press("skills", "", "Revoke", about)
        assert not read()
        await hand.tap(about, "Undo")
        assert read() == before

    await hand.press("skills", "", "Permission", "System", level="off")
    await bot.exchange(
        "Turn it on", call("chat", "_set_permission", name="system", level="default"), "No."
    )
    assert permissions.level("system") == "off"
    await bot.exchange("/permissions system ask")
    await hand.tap("turned off", "Undo")
    assert permissions.level("system") == "ask"
    # The skill that holds these actions cannot lock its own way back.
    await hand.press("skills", "", "Permission", "Chat", level="off")
    assert not await hand.press("skills", "", "Revoke", "example.com")
    for about in ("System", "Chat"):
        assert not await hand.press("skills", "", "Permission", about, level="default")
    assert permissions.limited == permissions.trusted == {}


async def test_an_upload_that_is_too_large_or_cut_off_leaves_nothing(desk, world):
    await desk.open()
    hand = Hand(await desk.socket("look"))
    for start, whole, why in ((0, 10**9, "100 MB at most"), (3, 6, "cut off")):
        await hand.socket.send(json.dumps({"piece": "YWJj", "start": start, "of": whole}))
        assert why in await hand.until(lambda news: news.get("problem"))
    assert "cut off" in await hand.press("files", "", "Upload", path={"name": "a", "size": 6})
    assert not list(world.workspace.rglob("a"))
    assert not await hand.press("files", "", "Upload", path={"name": "../../a", "size": 0})
    assert (world.workspace / "a").read_bytes() == b""
