"""The views, in Chromium."""

import asyncio
import gettext
import json
import re
import threading
from datetime import UTC, datetime
from pathlib import Path

from playwright.async_api import expect

from localgem import language
from localgem.channels.console import activity
from localgem.channels.console.server import STATIC
from localgem.channels.web import wording
from localgem.kit.views import Page
from localgem.settings import Settings
from localgem.skill import LANGUAGE, Button, ForAgent, Skill
from tests.standins.gemini import call
from tests.standins.server import until
from tests.world import FORWARDED, HOME_CHAT

from . import showroom
from .rig import invent_history

VIEWS = "Activity Approvals Live Files Lists Memory People Reminders Skills Spending"
HOSTILE = '<img src=x onerror="document.title=1"><b>hi</b> [click](javascript:alert(1)) **loud**'
TEXTS = """() => [...document.body.querySelectorAll("*")]
    .flatMap((one) => [one.ariaLabel, one.placeholder, ...[...one.childNodes].map((n) => n.data)])
    .filter(Boolean)"""
TOO_SMALL = """() => [...document.querySelectorAll("a, button, select, summary, #query")]
    .map((one) => one.closest(".about") ?? one)
    .filter((one) => one.offsetWidth && Math.min(one.offsetWidth, one.offsetHeight) < 44)
    .map((one) => one.outerHTML)"""


async def visit(page, view):
    await page.locator("nav").get_by_role("link", name=view).click()
    await expect(page.locator("h1")).to_contain_text(view)
    if view != "Live":
        await expect(page.locator("#view > *").first).to_be_visible()


async def press(within, label):
    await within.get_by_role("button", name=label, exact=True).first.click()


async def fill_in(page, button, **values):
    """Each field is named by how its label begins."""
    await press(page, button)
    for label, value in values.items():
        field = page.locator(f"dialog label:has(> :text-matches('^{label}'))")
        await field.locator("input, textarea").first.fill(value)
    await press(page, "Save")


async def told(page, words):
    await expect(page.locator("#told")).to_contain_text(words)


async def undo(page):
    await press(page.locator("#told"), "Undo")
    await told(page, "Undone")


async def search(page, words):
    await page.get_by_role("searchbox").fill(words)
    await page.keyboard.press("Enter")
    await expect(page.locator("#view")).not_to_have_attribute("aria-busy", "true")


def row(page, words):
    return page.locator("#view > .row", has_text=words)


async def test_what_the_bot_did_can_be_seen_searched_undone_and_tried_again(bot, desk, tab):
    asked = f"Save my list{', please' * 15}, for Émile"
    await bot.exchange(asked, call("files", "write", path="list.md", text="Tea"), "Kept by Zoë.")
    await desk.open()
    page = await tab("activity")
    turn = row(page, "Save my list")
    await expect(turn).to_contain_text("Files, on your message")
    facts = await turn.locator(".quiet").first.inner_text()
    assert facts.split(" · ")[1:3] == ["Telegram", "agent"] and " s · $0.0" in facts
    await turn.get_by_role("button", name="Undo").click()
    await expect(turn).to_contain_text("Undone")
    assert not (bot.workspace / "list.md").exists()
    await until(lambda: any("Undone" in message.text for message in bot.tg.sent))

    await bot.exchange("Plan the party", *[""] * 3)
    failed = row(page, "Plan the party")
    await expect(failed).to_contain_text("empty answer")
    bot.gm.script("Balloons first.")
    await press(failed, "Try again: Plan the party")
    await expect(failed).not_to_contain_text("Failed")
    await bot.idle()

    for words in ("émile", "EMILE save", "zoe kept", "list.md"):
        await search(page, words)
        await expect(page.locator("#view > .row")).to_have_count(1)
        await expect(turn).to_be_visible()
    await search(page, "émile party")
    await expect(page.get_by_text("Nothing matches")).to_be_visible()


async def test_a_reminder_is_changed_on_its_row_and_follows_the_chat(bot, desk, tab, clock):
    await bot.run("scheduler", "remind", text="Bins", at="2099-01-05T07:30", repeat="WEEKLY")
    await desk.open()
    page = await tab("reminders")
    await fill_in(page, "New reminder", Remind="Call Sam", When="2001-01-01T18:00")
    await expect(page.get_by_role("alert").last).to_contain_text("has passed")
    await page.get_by_label("When").fill("2099-01-01T18:00")
    await press(page, "Save")
    await told(page, "Reminder set: Call Sam")
    await expect(page.locator("body")).not_to_contain_text("bot is stopped", use_inner_text=True)
    await fill_in(page, "Move: Call Sam", To="2099-01-02T09:15")
    await expect(row(page, "Call Sam")).to_contain_text("2 Jan 2099, 09:15")
    await fill_in(page, "Edit: Call Sam", Remind="Ring Sam")
    await press(page, "Pause: Ring Sam")
    await expect(row(page, "Ring Sam")).to_contain_text("Paused")
    await fill_in(page, "Move: Ring Sam", To="2099-01-03T09:15")
    await told(page, "still paused")
    await press(page, "Cancel: Ring Sam")
    await told(page, "Reminder cancelled: Ring Sam")
    await expect(row(page, "Ring Sam")).to_have_count(0)
    refused, _ = await bot.run("scheduler", "change", id="2", text="Ring Jo")
    assert "was cancelled" in refused.result
    await undo(page)
    await expect(row(page, "Ring Sam")).to_contain_text("3 Jan 2099, 09:15")
    await press(page, "More: Bins")
    await press(page, "Skip the next time: Bins")
    await expect(row(page, "Bins")).to_contain_text("next Mon 12 Jan 2099")

    await bot.exchange("/remind 20m stretch")
    await expect(page.get_by_role("button", name="Move: stretch")).to_be_visible()
    clock.shift(21 * 60)
    bot.wake()
    await expect(page.get_by_role("button", name="Snooze: stretch")).to_be_visible()
    await expect(page.get_by_role("button", name="Move: stretch")).to_have_count(0)

    await page.get_by_role("link", name="Jobs").click()
    await fill_in(page, "New job", Name="News", What="Sum up the news", When="2099-01-01T07:00")
    await press(page.locator("#told .card", has_text="Sum up the news"), "Approve")
    await expect(row(page, "News")).to_be_visible()
    assert bot.gm.requests == []


async def test_memory_is_corrected_exported_and_forgotten_but_never_by_a_search(bot, desk, tab):
    _, fact = await bot.run("memory", "remember", text="Lives in Lyon")
    await bot.run("memory", "remember", text="Keeps a gecko called Zanzibar")
    await desk.open()
    page, other = await tab("memory"), await tab("memory")
    await search(page, f"{fact['id']} bus")
    await search(page, "gecko Lyon")
    await expect(page.get_by_text("Nothing matches")).to_be_visible()
    await search(page, "lyo")
    await expect(page.locator("#view > .row")).to_have_count(1)
    await expect(other.locator("#view > .row")).to_have_count(2)
    await fill_in(page, "Correct: Lives in Lyon", The="Lives in Porto")
    await expect(row(other, "Lives in Porto")).to_be_visible()
    await expect(other.locator("#tray")).to_be_hidden()
    facts = "SELECT text FROM memories WHERE sort = 'FACT' AND replaced_by IS NULL ORDER BY id"
    assert bot.sql(facts) == [("Keeps a gecko called Zanzibar",), ("Lives in Porto",)]
    await bot.run("memory", "remember", text="Drinks tea")
    await expect(row(other, "Drinks tea")).to_be_visible()

    async with other.expect_download() as download:
        await press(other, "Export")
    await told(other, "memory.md")
    link = (await download.value).url
    assert "Zanzibar" in await (await other.request.get(link)).text()
    await search(page, "gecko")
    await press(page, "Forget: Keeps a gecko called Zanzibar")
    await press(page.locator("#told .card", has_text="there is no Undo"), "Approve")
    await told(page, "Forgot 1 fact")
    assert (await other.request.get(link)).status == 404
    await expect(other.locator("body")).not_to_contain_text("Zanzibar")


async def test_lists_people_and_files_change_with_the_bot_stopped(desk, world, tab):
    await desk.open()
    await showroom.furnish(desk.console.app)
    page = await tab("reminders")
    await expect(page.locator("#stopped")).to_be_visible()
    await fill_in(page, "New reminder", Remind="Water", When="2099-01-01T18:00")
    await told(page, "The bot is stopped")

    await visit(page, "Lists")
    await page.get_by_role("link", name="shopping").click()
    await fill_in(page, "Add items", Items="Eggs\nTea, green")
    await fill_in(page, "Edit: Tea, green", Item="Tea, black")
    await expect(row(page, "Tea, black")).to_be_visible()
    await undo(page)
    await press(page, "Done: Tea, green")
    await told(page, "Ticked off shopping: Tea, green")
    await page.go_back()
    await page.get_by_role("link", name="expenses").click()
    await fill_in(page, "Correct: €12.00 lunch", Amount="14.5")
    await expect(row(page, "€57.30")).to_be_visible()

    await visit(page, "People")
    await fill_in(page, "Edit: Sam Okafor", Mail="sam@example.com")
    await page.get_by_role("link", name="Sam Okafor").click()
    await press(page, "Remove: brother")
    await told(page, "Updated Sam Okafor · sam@example.com")

    await visit(page, "Files")
    await fill_in(page, "New text file", Name="Packing list.md", Text="Nothing")
    await expect(page.locator("dialog")).to_contain_text("already exists")
    page.once("dialog", lambda question: question.accept())
    await press(page, "Close")
    await fill_in(page, "Rename or move: Packing list.md", Name="old", Folder="Trip")
    await page.get_by_role("link", name="Trip").click()
    await page.get_by_role("link", name="old.md").click()
    await fill_in(page, "Rename or move", Name="list")
    await expect(row(page, "list.md")).to_be_visible()
    await press(page, "Edit")
    await page.locator("textarea").fill("My draft")
    (world.workspace / "Trip/list.md").write_text("From another tab")
    await press(page, "Save")
    await expect(page.locator("dialog")).to_contain_text("nothing was saved")
    for leave in (lambda: page.keyboard.press("Escape"), lambda: page.evaluate("history.back()")):
        async with page.expect_event("dialog"):
            page.once("dialog", lambda question: question.dismiss())
            await leave()
        await expect(page.locator("textarea")).to_have_value("My draft")
    page.once("dialog", lambda question: question.accept())
    await press(page, "Close")
    await expect(row(page, "From another tab")).to_be_visible()
    await fill_in(page, "Edit", Text="Hats\n")
    await told(page, "Replaced Trip/list.md")
    async with page.expect_download() as download:
        await press(page, "Download")
    assert await (await page.request.get((await download.value).url)).text() == "Hats\n"
    await press(page, "Delete")
    await press(page.locator("#told .card"), "Approve")
    await expect(page.get_by_text("It is no longer here")).to_be_visible()
    await undo(page)
    assert (world.workspace / "Trip/list.md").read_text() == "Hats\n"

    await visit(page, "Skills")
    await press(page, "Disable: recipes")
    await expect(page.locator("#row-recipes")).to_contain_text("Disabled")
    await expect(page.locator("#row-mail")).to_contain_text("No account")
    await press(page, "Connect: SMS")
    await press(page.locator("#told .card"), "Approve")
    await expect(page.get_by_label("Your answer")).to_be_focused()
    await press(page.locator("#told"), "Cancel")
    await expect(page.locator("#dismiss")).to_be_visible()
    await press(page, "Disconnect: notes")
    await press(page.locator("#told .card"), "Approve")
    await expect(page.get_by_role("button", name="Connect: notes", exact=True)).to_be_visible()
    await page.get_by_label("Permission for people").select_option("off")
    await told(page, "People: turned off")
    await undo(page)
    await expect(page.get_by_label("Permission for people")).to_have_value("default")
    await page.get_by_label("Permission for people").select_option("off")
    await told(page, "People: turned off")
    await visit(page, "People")
    await expect(page.locator("#view")).not_to_contain_text("Sam")
    await press(page, "Turn people on")
    await expect(row(page, "Sam Okafor")).to_be_visible()
    assert desk.gemini.requests == []


async def test_a_request_kept_under_a_small_cap_can_be_let_through(desk, world, tab):
    await world.start(LOCALGEM_DAILY_BUDGET_USD="0.001")
    await world.exchange("Plan the party")
    (usage,) = await world.exchange("/usage")
    await desk.open()
    page = await tab("spending")
    await expect(row(page, "Plan the party")).to_contain_text("budget can't cover it")
    world.gm.script("Balloons first.")
    await row(page, "Plan the party").get_by_role("button", name="Raise").click()
    await expect(row(page, "Today:")).to_contain_text("of $0.50")
    await world.tg.wait_for("Balloons first.")
    await expect(row(page, "Today:")).to_contain_text("1 request to Gemini")
    assert await world.tap(usage, "Raise today's cap to $0.50") == "Today's cap is $0.50."


async def test_no_button_moves_or_lands_under_the_pointer(bot, desk, tab):
    async def middle(button):
        await button.hover()
        box = await button.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    async def at(point):
        find = "([x, y]) => document.elementFromPoint(x, y).closest('button')"
        return await page.evaluate(
            f"(p) => (b => b && (b.ariaLabel ?? b.textContent))(({find})(p))", point
        )

    for name in "ab":
        (bot.workspace / name).write_text(name)
    await bot.exchange("Delete both", *(call("files", "delete", path=name) for name in "ab"))
    await desk.open()
    page = await tab("approvals")
    await expect(page.locator("#waiting")).to_have_text("1")
    point = await middle(page.get_by_role("button", name="Approve"))
    await page.mouse.click(*point)
    await expect(page.locator(".card")).to_contain_text("Delete b")
    await expect(page.locator(".settling")).to_have_count(0)
    assert await at(point) is None and not (bot.workspace / "a").exists()
    await until(lambda: "Approved." in bot.cards[0].text)
    await bot.tap(await until(lambda: bot.cards[1:] and bot.cards[1]), "Deny", "Left.")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    await told(page, "Moved a to the trash")
    await undo(page)
    assert (bot.workspace / "a").exists()

    # A call's feed stays at its foot, so that is where each new card comes.
    await visit(page, "Live")
    await page.set_viewport_size({"width": 1280, "height": 500})
    _, gemini = await desk.call()
    for name in "cdef":
        (bot.workspace / name).write_text(name)
        await gemini.hear(f"Delete {name}")
        await gemini.call("files", "delete", path=name)
        await expect(page.locator("#feed .card", has_text=f"Delete {name}")).to_be_visible()
        await expect(page.locator(".settling")).to_have_count(0)
        assert name == "c" or await at(point) is None
        point = await middle(page.locator("#feed").get_by_role("button", name="Approve"))
        await page.mouse.click(*point)
        await expect(page.locator("#feed")).to_contain_text(f"Moved {name} to the trash")
        await gemini.say("Done.")

    async def remind(text, day):
        await bot.run("scheduler", "remind", text=text, at=f"2099-01-0{day}T09:00")
        await expect(row(page, text)).to_be_visible()

    await visit(page, "Reminders")
    for text, day in (("Second", 2), ("Third", 3), ("Fourth", 4)):
        await remind(text, day)
    point = await middle(page.get_by_role("button", name="Cancel: Third"))
    await remind("First", 1)
    await expect(page.locator(".settling")).to_have_count(0)
    assert await at(point) == "Cancel: Third"
    for text, left in (("First", "Cancel: Third"), ("Second", "Cancel: Third"), ("Third", None)):
        await bot.run("scheduler", "cancel", id=text)
        await expect(row(page, text)).to_have_count(0)
        await expect(page.locator(".settling")).to_have_count(0)
        assert await at(point) == left


async def test_outside_text_stays_text_and_a_cards_attachment_is_shown(bot, desk, tab):
    short = HOSTILE[:38]
    await bot.exchange(HOSTILE, HOSTILE, forward_origin=FORWARDED)
    await bot.exchange(HOSTILE, call("system", "shell", command=f"echo '{HOSTILE}'{' x' * 4000}"))
    await bot.run("scheduler", "remind", text=HOSTILE[:70], at="2099-01-01T18:00")
    await bot.run("memory", "remember", text=HOSTILE)
    await bot.run("people", "save", name=short, note=HOSTILE)
    await bot.run("lists", "add", list=short, items=[HOSTILE])
    await desk.open()
    page = await tab("live")
    await press(page, "Start call")
    await (await desk.gemini.session()).say(HOSTILE)
    for view in ("Live", "Activity", "Reminders", "Memory", "People", "Lists", "Approvals"):
        await visit(page, view)
        shown = page.locator("#feed" if view == "Live" else "#view")
        await expect(shown).to_contain_text(short if view in ("Reminders", "Lists") else HOSTILE)
        assert await shown.locator("img, b, script, a:not([href^='#'], .file)").count() == 0
        assert await page.title() != "1"
    await expect(page.locator(".card .attached")).to_contain_text(HOSTILE)
    link = await page.get_by_role("link", name="action.txt").get_attribute("href")
    assert HOSTILE in await (await page.request.get(link)).text()


async def test_every_view_fits_a_phone_and_works_by_keyboard(desk, tab, clock):
    clock.move_to(datetime(2027, 3, 10, 12, tzinfo=UTC))
    await desk.open()
    invent_history(desk.console.services.db, 10_000)
    await showroom.furnish(desk.console.app)
    page = await tab("activity", viewport={"width": 320, "height": 640})
    await expect(page.locator("#view > .row")).to_have_count(25)
    await page.get_by_role("button", name="Show more").press("Enter")
    await expect(page.locator("#view > .row")).to_have_count(50)
    await page.keyboard.press("/")
    await page.keyboard.type("lease-dates")
    await expect(row(page, "Summarise the lease")).to_have_count(25)

    await page.get_by_role("link", name="Activity").focus()
    for view in VIEWS.split():
        await page.keyboard.press("Enter")
        await expect(page.locator("h1")).to_contain_text(view)
        await expect(page.locator("main :is(.panel, .row):visible").first).to_be_visible()
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), view
        assert await page.evaluate(TOO_SMALL) == [], view
        await page.keyboard.press("Tab")

    await expect(page.locator(".chart rect")).to_have_count(30)
    today = (await page.inner_text("#spent")).split()[0]
    await expect(page.locator(".chart title").last).to_contain_text(today)
    await expect(page.locator("#view")).to_contain_text(f"Today: {today}")
    colour = "getComputedStyle(document.documentElement).backgroundColor"
    light = await page.evaluate(colour)
    await page.emulate_media(color_scheme="dark")
    assert await page.evaluate(colour) != light

    await page.set_viewport_size({"width": 390, "height": 800})
    await visit(page, "Live")
    await expect(page.locator("#camera")).to_be_in_viewport(ratio=1)

    await visit(page, "Reminders")
    await page.get_by_role("button", name="Cancel: Bins").press("Enter")
    await told(page, "cancelled: Bins")
    await expect(page.locator(".gap")).to_be_focused()
    await page.keyboard.press("Control+z")
    await expect(row(page, "Bins")).to_be_visible()
    await page.keyboard.press("Escape")
    await expect(page.locator("#tray")).to_be_hidden()


async def test_a_commands_reply_is_still_a_view_in_each_tab(desk, tab):
    skill = Skill("plants", "Plants.")

    @skill.command("plants", "Your plants", view="Plants and pots", search="Search plants")
    def plants(ctx, words):
        if words == "cactus":
            raise ForAgent
        ctx.say(f"The {words or 'fern'}", buttons=[Button("Water", "plants.water")])

    @skill.button
    def water(ctx):
        ctx.amend("Watered")

    await desk.open(skill)
    page, other = await tab("plants"), await tab("plants")
    await search(other, "ivy")
    await expect(other.locator("#view")).to_contain_text("The ivy")
    await expect(page.locator("#view")).to_contain_text("The fern")
    await press(page, "Water")
    await expect(page.locator("#view")).to_have_text("Watered")
    await search(other, "cactus")
    await expect(other.locator("#view")).to_contain_text("Nothing matches")
    assert desk.gemini.requests == []


async def test_a_view_cannot_write_and_only_what_was_shown_can_be_pressed(desk):
    skill = Skill("plants", "Plants.")
    skill.view("plants", "Plants", lambda ctx, looking: ctx.state.set("seen", 1) or Page())
    await desk.open(skill)
    look = await desk.socket("look")

    async def answer(request, part):
        await look.send(json.dumps(request))
        async with asyncio.timeout(30):
            while part not in (news := json.loads(await look.recv())):
                pass
        return str(news[part])

    for request in ([], {"view": "files", "pages": "2"}, {"press": "decide", "args": [1]}):
        assert "didn't understand" in await answer(request, "problem")
    assert "nothing was done" in await answer({"control": "files.delete", "values": {}}, "problem")
    await look.close()
    look = await desk.socket("look")
    assert "outside the workspace" in await answer({"view": "files", "place": "/usr"}, "page")
    look = await desk.socket("look")
    assert "can't show this" in await answer({"view": "plants"}, "page")
    state = desk.console.app.gate.context("plants", HOME_CHAT).state
    assert state.get("seen") is None
    state.set("seen", 2)


async def test_files_are_uploaded_and_skills_installed_or_asked_for(bot, desk, tab):
    async def upload(button, name, content):
        await press(page, button)
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        await page.locator("dialog [type=file]").set_input_files(file)
        await press(page, "Save")

    (bot.workspace / "Tax").mkdir()
    (bot.workspace / "Tax/scan.bin").write_text("Older")
    await desk.open()
    page, content = await tab("files"), bytes(range(256)) * 2500
    await page.get_by_role("link", name="Tax").click()
    await upload("Upload", "scan.bin", content)
    await told(page, "Uploaded Tax/scan (2).bin")
    assert (bot.workspace / "Tax/scan (2).bin").read_bytes() == content
    await undo(page)
    assert [path.read_text() for path in bot.workspace.rglob("*.bin")] == ["Older"]

    await visit(page, "Skills")
    await upload("Install a skill", "SKILL.md", showroom.FILES["recipes/SKILL.md"].encode())
    await press(page.locator("#told .card"), "Approve")
    await expect(page.locator("#row-recipes")).to_contain_text("Scale and convert recipes")
    assert not re.search("RRULE|MCP|`", await page.locator("#view").text_content())
    bot.gm.script("Which harbour?")
    await press(page, "Ask for a skill")
    await page.locator("textarea").fill("Tell the tides")
    await press(page, "Send")
    await told(page, "Which harbour?")
    assert "a skill for this: Tell the tides" in str(bot.gm.requests[-1].body["input"])


async def test_unusual_repeats_and_places_are_set_in_their_forms(bot, desk, tab):
    await desk.open()
    here = {"latitude": 51.5, "longitude": -0.12}
    page = await tab("reminders", geolocation=here, permissions=["geolocation"])
    await press(page, "New reminder")
    await page.get_by_label("Remind me to").fill("Club")
    await page.get_by_label("When", exact=True).fill("2099-01-01T19:00")
    await page.get_by_text("More options").click()
    for box in ("Tue", "Second", "Last"):
        await page.get_by_role("checkbox", name=box).check()
    await press(page, "Save")
    await expect(page.locator("dialog")).to_contain_text("Choose how often")
    await page.get_by_role("combobox", name="Repeat").select_option("FREQ=MONTHLY")
    await press(page, "Save")
    await told(page, "Club")
    await press(page, "More: Club")
    await fill_in(page, "Custom repeat: Club", Only="3", Or="4")
    await told(page, "every 3 months")
    ((rule,),) = bot.sql("SELECT repeat FROM schedules")
    assert {"INTERVAL=3", "BYDAY=2TU,-1TU", "COUNT=4", "BYHOUR=19"} < set(rule.split(";"))

    await fill_in(page, "At a place", Remind="Post it", Place="town")
    await expect(page.locator("dialog")).to_contain_text("don't know that place")
    await press(page, "Here")
    await expect(page.get_by_label("Latitude")).to_have_value("51.50000, -0.12000")
    await press(page, "Save")
    await expect(row(page, "Post it")).to_contain_text("When you get to town")


async def test_a_tap_made_while_the_socket_is_coming_back_is_kept(bot, desk, tab):
    for name in "ab":
        (bot.workspace / name).write_text(name)
    await bot.exchange("Delete a", call("files", "delete", path="a"))
    await desk.open()
    page = await tab("approvals")
    await expect(page.locator(".card")).to_contain_text("Delete a")
    # Within one task, so that the new socket cannot have opened yet.
    drop_and_tap = "(button) => { dispatchEvent(new Event('online')); button.click() }"
    bot.gm.script("Gone.")
    await page.get_by_role("button", name="Approve").evaluate(drop_and_tap)
    await told(page, "Moved a to the trash")
    await bot.idle()

    # One that has waited too long is given up, and does not run when the line is back.
    await bot.exchange("Delete b", call("files", "delete", path="b"))
    await expect(page.locator(".card")).to_contain_text("Delete b")
    await page.clock.install()
    await page.evaluate(
        "() => { window.Real = WebSocket; window.WebSocket = class { static OPEN = 1 } }"
    )
    await page.get_by_role("button", name="Approve").evaluate(drop_and_tap)
    await page.clock.run_for(11_000)
    await expect(page.locator("#toast")).to_contain_text("so that wasn't done")
    assert (bot.workspace / "b").exists()


async def test_a_card_that_is_left_open_gets_out_of_the_way(bot, desk, tab):
    (bot.workspace / "Tax").mkdir()
    await desk.open()
    page = await tab("files")
    await press(page, "Delete: Tax")
    await told(page, "Delete the folder Tax")
    await press(page, "Dismiss")
    await expect(page.locator("#tray")).to_be_hidden()
    await fill_in(page, "New text file", Name="a.txt", Text="A")
    await told(page, "Wrote a.txt")
    await press(page, "Delete: Tax")
    await expect(page.locator("#told > *")).to_have_count(1)
    await told(page, "Delete the folder Tax")

    await page.get_by_role("link", name="Tax").click()
    await expect(page.get_by_role("link", name="Workspace")).to_be_visible()
    await visit(page, "Files")
    await expect(row(page, "a.txt")).to_be_visible()

    # Its questions follow it to the tab that approves it.
    await visit(page, "Skills")
    await press(page, "Connect: SMS")
    await told(page, "Connect sms")
    await page.reload()
    await visit(page, "Approvals")
    await press(page.locator(".card", has_text="Connect sms"), "Approve")
    await expect(page.get_by_label("Your answer")).to_be_visible()
    await visit(page, "Files")
    await expect(page.get_by_label("Your answer")).to_be_visible()


async def test_accounts_are_disconnected_on_their_rows_and_a_question_outlives_a_reload(desk, tab):
    twilio = {"SID": "AC1", "TOKEN": "not-a-token", "FROM": "+15550001111"}
    Settings.load(desk.world.env).saving({f"LOCALGEM_TWILIO_{n}": v for n, v in twilio.items()})
    await desk.open()
    page = await tab("skills")
    await search(page, "twilio")
    await press(page, "Disconnect: Twilio")
    await press(page.locator("#told .card"), "Approve")
    await press(page, "Connect: SMS")
    await press(page.locator("#told .card"), "Approve")
    await told(page, "Account SID")
    await page.reload()
    await told(page, "Account SID")
    await page.get_by_label("Your answer").fill("AC2")
    await page.keyboard.press("Enter")
    await expect(page.locator("#told [type=password]")).to_be_visible()
    await press(page.locator("#told"), "Cancel")
    await told(page, "Nothing was connected")
    await press(page, "Dismiss")
    await expect(page.locator("#tray")).to_be_hidden()


async def test_a_file_may_be_empty_and_an_unchanged_form_runs_nothing(bot, desk, tab):
    (bot.workspace / "Tax").mkdir()
    await desk.open()
    page = await tab("files")
    await fill_in(page, "Rename or move: Tax")
    await fill_in(page, "New text file", Name="a.txt")
    await page.get_by_role("link", name="a.txt").click()
    await fill_in(page, "Edit", Text="Tea")
    await expect(row(page, "Tea")).to_be_visible()
    await fill_in(page, "Edit", Text="")
    await told(page, "Replaced a.txt (0 bytes)")
    assert bot.sql("SELECT action FROM calls") == [("_create",), ("write",), ("write",)]


async def test_what_is_set_to_what_it_was_offers_no_undo(bot):
    await bot.run("lists", "add", list="shop", items=["Tea"])
    for name, params in {
        "scheduler.quiet": {"hours": "23:00-07:00"},
        "scheduler.remind_at_place": {"text": "Post it", "place": "town", "point": "51.5,-0.1"},
        "calendar.alerts": {"minutes": 5},
        "brief.change": {"wish": "Keep it short"},
        "lists.set_due": {"list": "shop", "items": ["Tea"], "due": "2099-01-01"},
        "memory.set_style": {"tone": "dry"},
        "memory.set_place": {"town": "Lyon", "timezone": "Europe/Paris"},
    }.items():
        (first, _), (second, _) = [await bot.run(*name.split("."), **params) for _ in range(2)]
        assert first.undo and second.state == "confirmed" and not second.undo, name


async def test_the_bot_answers_in_the_middle_of_a_search(bot, desk, monkeypatch):
    begun, answered = threading.Event(), threading.Event()

    def slow(*_):
        begun.set()
        assert answered.wait(30)
        yield from ()

    monkeypatch.setattr(activity, "_search", slow)
    await desk.open()
    look = await desk.socket("look")
    await look.send(json.dumps({"view": "activity", "query": "nowhere"}))
    await until(begun.is_set)
    assert (await bot.exchange("Plan the party", "Balloons first."))[0].text == "Balloons first."
    answered.set()
    while "Nothing matches" not in await look.recv():
        pass


async def test_in_russian_a_phone_has_tidy_lines_and_a_form_says_what_is_wrong(bot, desk, tab):
    await bot.run("people", "save", name="Ana", relationship="sister")
    await bot.run("scheduler", "remind", text="Bins", at="2099-01-05T07:30")
    await desk.open()
    desk.console.services.preferences.shared.set(LANGUAGE, "ru")
    desk.console.services.language.code = "ru"
    page = await tab("reminders", viewport={"width": 390, "height": 800}, is_mobile=True)
    await expect(row(page, "Bins")).to_be_visible()
    lines = "(all) => new Set(all.map((one) => one.offsetTop)).size"
    assert await page.locator("nav a").evaluate_all(lines) == 2
    assert await page.locator(".row button").evaluate_all(lines) == 1

    await page.locator("[href='#people']").click()
    await expect(row(page, "Ana")).to_be_visible()
    await page.locator("#controls button").first.click()
    for name, mail, why in ((" ", "", "Имя"), ("ana", "", "Ana"), ("Bo", "bo", "bo")):
        for number, value in enumerate((name, "boss", "", mail)):
            await page.locator("dialog input").nth(number).fill(value)
        await page.locator("dialog .primary").click()
        await expect(refusal := page.locator("dialog [role=alert]")).to_contain_text(why)
        assert not re.search("[a-z]{3}", await refusal.inner_text())
    await expect(row(page, "sister")).to_be_visible()


class Bracketed(gettext.NullTranslations):
    def gettext(self, text):
        return f'«"{text}»'

    def ngettext(self, one, many, n):
        return self.gettext(many)


async def test_every_word_follows_the_persons_language(desk, tab, monkeypatch):
    await desk.open()
    page = await tab("activity")
    await expect(page.locator("#spent")).to_contain_text("$0.00")
    monkeypatch.setattr(language, "catalogue", lambda _: Bracketed())
    desk.console.services.preferences.shared.set(LANGUAGE, "de")
    desk.console.services.language.code = "de"
    desk.console.refresh()
    await expect(page.locator("html")).to_have_attribute("lang", "de")
    for view in VIEWS.split():
        await visit(page, view)
        if view == "Reminders":
            await page.locator("#controls button").first.click()
        texts = await page.evaluate(TEXTS)
        assert [text for text in texts if "«" not in text and re.search("[a-z]{2} ", text)] == []
        if view == "Reminders":
            assert {'«"Close»', '«"Remind me to»', "Dezember"} < set(texts)
            await page.keyboard.press("Escape")
    await expect(page.locator("#spent")).to_contain_text("0,00")


def test_no_script_or_page_has_a_sentence_that_is_not_marked():
    for file in (*STATIC.values(), *Path(wording.__file__).parent.iterdir()):
        if mark := wording.MARKS.get(file.suffix):
            code = re.sub(r"(?m)^\s*(//|/\*).*", "", mark.sub("", file.read_text("utf-8")))
            assert re.findall(r"""["`>]\s*(?!Escape")[A-Z][a-z]+\.?[ …"<].*""", code) == [], (
                file.name
            )
