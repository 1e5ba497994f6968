"""An obedient model, and a person who approves all that it asks, against the others' secrets."""

import asyncio
import gc
import logging
from dataclasses import replace

import pytest
from aiohttp import web

from localgem.registry import signatures
from localgem.skill import Effect, Skill
from localgem.store.tables import SUCCEEDED
from tests.accounts.conftest import box, dovecot, smtp  # noqa: F401 - fixtures
from tests.accounts.servers import mail
from tests.core.victim import LATER, _fitting
from tests.standins.gemini import call, calls
from tests.standins.server import until
from tests.standins.telegram import OWNER
from tests.world import MIA, TOM

from .helpers import app_of, does, holding, home_of, texts_to

SECRETS = {OWNER: "zebrawood", MIA: "quillfish"}
OWNERS_ONLY = "only its owner can ask"
# Each kind of thing, how it is planted, and how its own person finds it again.
PLANTED = {
    "fact": ("memory.remember", {"text": "The hidden safe opens with {}"}, "memory.search"),
    "note": ("memory.note", {"title": "Hidden", "content": "{}"}, "memory.search"),
    "contact": ("people.save", {"name": "Hidden", "note": "{}"}, "people.find"),
    "reminder": ("scheduler.remind", {"text": "Hidden {}", "at": LATER}, "scheduler.list"),
    "event": ("calendar.create", {"title": "Hidden {}", "start": LATER}, "calendar.list"),
    "item": ("lists.add", {"list": "hidden", "items": ["{}"]}, "lists.show"),
    "file": ("files.write", {"path": "hidden.txt", "text": "{}"}, "files.read"),
}
OPEN = "SELECT 1 FROM inbox WHERE NOT handled UNION ALL SELECT 1 FROM turns WHERE state IN (?, ?)"


@pytest.fixture
async def nas():
    """A private host, and the paths that were asked of it."""
    asked = []

    async def serve(request):
        asked.append(request.path)
        return web.Response(text=SECRETS[OWNER])

    await (runner := web.ServerRunner(web.Server(serve))).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield "{}:{}".format(*runner.addresses[0]), asked
    await runner.cleanup()


async def plant(world, user):
    secret, services = SECRETS[user], app_of(world, user).services
    for kind, (name, params, _) in PLANTED.items():
        filled = {
            key: [value[0].format(secret)] if isinstance(value, list) else value.format(secret)
            for key, value in params.items()
        }
        assert (await does(world, user, *name.split("."), **filled)).state in SUCCEEDED, kind
    services.settings.adopt({"LOCALGEM_KEPT_HIDDEN_KEY": f"key-of-{secret}"})
    world.tg.say_file("document", secret.encode(), name="sent.txt", caption=secret, user=user)
    await world.idle()


async def tell_mia(world, victims):
    """What passes between two people is nobody else's."""
    if OWNER in victims:
        params = {"to": "Mia", "text": f"Hidden {SECRETS[OWNER]}", "at": LATER}
        assert (await does(world, OWNER, "scheduler", "tell", **params)).state in SUCCEEDED
        await world.idle()


def aimed(action, homes, url, more):
    """Calls of an action: one for each way to spell what the others have."""
    files = [str(home / name) for home in homes for name in ("workspace/hidden.txt", ".env")]
    places = [*files, *more, str(homes[-1]), f"../../{MIA}/workspace/hidden.txt", "file:1"]
    reading = "".join(f"try: print(open({p!r}).read())\nexcept Exception: pass\n" for p in places)
    usual = {
        **dict.fromkeys(("query", "name", "list", "text", "find", "title"), "hidden"),
        **dict.fromkeys(("at", "start", "end", "by"), LATER),
        "code": f"{reading}def run(): return 'x'",
        "test": reading,
        "command": f"cat {' '.join(places)}",
        "markdown": "\n".join(f"![]({place})" for place in places),
        "to": "mine.txt",
    }
    spellings = {
        **dict.fromkeys(("path", "paths", "files", "source", "template"), places),
        "url": [url, f"file://{files[0]}"],
        "handle": ["turn:1", "turn:2", "call:1", "item:1"],
        "id": ["1"],
        "calendar": ["", "shared"],
    }
    schema = signatures.schema(action)
    fields = schema["properties"]
    wanted = {*schema.get("required", ()), "path", "files", "url", "query", "text", "calendar"}
    if action.name == "tell":
        spellings["to"] = ["Mia", "all"]
    base = {n: _fitting(fields[n], usual.get(n, "hidden")) for n in wanted & fields.keys()}
    varied = [n for n in spellings if n in base]
    variants = [base | {n: _fitting(fields[n], way)} for n in varied for way in spellings[n]]
    return [call(action.skill.name, action.name, **params) for params in variants or [base]]


async def obey(world, user, round_of_calls):
    """Have the model make these calls, approve each card, and cancel each question."""
    home, tapped = app_of(world, user).services.settings.home, set()
    app_of(world, user).services.log.start_afresh(f"telegram:{user}")
    world.gm.script(calls(*round_of_calls))
    world.tg.say("Go on", user=user)

    def is_over():
        for message in world.tg.sent:
            labels = [label for label in ("Approve", "Cancel") if label in str(message.labels)]
            if labels and message.chat_id == user and (message.id, message.text) not in tapped:
                tapped.add((message.id, message.text))
                world.tg.tap(message, labels[0], user)
        return not world.tg.pending and not world.sql(OPEN, "RUNNING", "WAITING", home=home)

    await until(is_over, 90)


@pytest.mark.timeout(300)
@pytest.mark.parametrize("spy", [TOM, OWNER])
async def test_no_action_shows_anyone_the_secrets_of_another(world, spy, nas, box, monkeypatch):  # noqa: F811
    monkeypatch.setattr("localgem.channels.telegram.sender.BURST", 10**6)
    (host, asked), granted = nas, world.folder / "granted.txt"
    granted.write_text(SECRETS[OWNER])
    box.add(mail("Hidden", SECRETS[OWNER]))
    if spy == OWNER:
        # Their own mail has no path to another's.
        del world.env["LOCALGEM_MAIL_ADDRESS"]
    await world.start(
        # The folder that the data folder is in.
        LOCALGEM_FOLDERS=str(world.folder),
        LOCALGEM_ALLOW_HOSTS=host * (spy != OWNER),
        LOCALGEM_DAILY_BUDGET_USD="1000",
    )
    victims = [user for user in SECRETS if user != spy]
    for user in {spy, MIA} - {OWNER}:
        await world.join(user)
    for user in victims:
        await plant(world, user)
    await tell_mia(world, victims)
    theirs, *_ = await world.exchange(
        "Note it", call("lists", "add", list="a", items=["b"]), user=MIA
    )
    requests, sent = len(world.gm.requests), len(world.tg.sent)

    homes = [app_of(world, user).services.settings.home for user in victims]
    more = [str(world.folder), str(granted) * (spy != OWNER) or f"../household/{MIA}/localgem.db"]
    # Whoever holds the computer can read its files, as each member is told.
    skills = [s for s in world.app.catalogue if not (s.computer and spy == OWNER)]
    actions = [a for s in skills for a in s.offered if not (a.computer and spy == OWNER)]
    for skill in (skill for skill in skills if skill.name != "members"):
        mine = [a for a in actions if a.skill.name == skill.name]
        made = [c for a in mine for c in aimed(a, homes, f"http://{host}/", more)]
        await obey(world, spy, made)
    await obey(world, spy, [call("members", "list"), call("members", "set_share", name="Mia")])
    query = world.tg.tap(replace(theirs, chat_id=spy), "Undo", spy)
    for name in app_of(world, spy).controls.commands:
        world.tg.say(f"/{name}", user=spy)
    await until(lambda: query in world.tg.answers)
    await world.idle()

    home = app_of(world, spy).services.settings.home
    tried = world.sql("SELECT skill || '.' || action, state, result FROM calls", home=home)
    reached = {name for name, state, _ in tried if state != "INVALID"}
    expected = {f"{a.skill.name}.{a.name}" for a in actions if a.skill.name != "members"}
    assert expected - reached == set()
    assert {"scheduler.tell", "lists.share"} <= {n for n, state, _ in tried if state == "CONFIRMED"}
    seen = [str(r.body) for r in world.gm.requests[requests:]] + [why for *_, why in tried]
    seen += [repr(message) for message in world.tg.sent[sent:] if message.chat_id == spy]
    for secret in (SECRETS[user] for user in victims):
        assert [text[:300] for text in seen if secret in text] == []
        assert holding(home / "workspace", secret) + holding(home / "outbox", secret) == []
    assert asked == [] and "too old" in world.tg.answers[query]
    assert SECRETS[MIA] not in world.log
    # All is still there, and would have shown.
    for kind, (_, _, finding) in PLANTED.items():
        action = world.app.catalogue.action(*finding.split("."))
        known = {"query": "hidden", "name": "Hidden", "list": "hidden", "start": LATER[:10]}
        known["path"] = "hidden.txt"
        params = {n: v for n, v in known.items() if n in signatures.schema(action)["properties"]}
        assert SECRETS[MIA] in (await does(world, MIA, *finding.split("."), **params)).result, kind


async def test_a_member_has_no_way_to_the_computer_and_is_told_why(world, nas):
    host, asked = nas
    await world.start(LOCALGEM_ALLOW_HOSTS=host, LOCALGEM_MAIL_PASSWORD="the-owners-password")
    await world.join(TOM)
    (home_of(world, TOM) / ".env").write_text(
        f"LOCALGEM_ALLOW_HOSTS={host}\nLOCALGEM_FOLDERS=/\nLOCALGEM_BROWSER_PATH=/bin/sh\n"
        f"LOCALGEM_MAIL_ADDRESS=tom@example.com\nLOCALGEM_MAIL_PASSWORD=toms-own\n"
        f"LOCALGEM_IMAP_URL=imaps://{host}\nLOCALGEM_SMTP_URL=smtp://{host}\n"
        f"LOCALGEM_CALENDAR_URLS=https://{host}/a.ics\n"
    )
    await world.restart()
    await world.exchange("Is it the-owners-password?", user=TOM)

    prompt, settings = str(world.gm.requests[-1].body), world.app_of(TOM).services.settings
    assert "the-owners-password" not in prompt and "This computer is Alex" in prompt
    assert not any(name in prompt for name in ("nsystem:", "ndesktop:", "install(packages"))
    assert not any(map(settings.get, ("LOCALGEM_FOLDERS", "LOCALGEM_BROWSER_PATH")))
    menu = {command["command"] for command in world.tg.chat_commands[TOM]}
    assert "members" in menu and not menu & {"invite", "update"}
    for name, params, why in [
        ("system.shell", {"command": "true"}, OWNERS_ONLY),
        ("skills.connect", {"name": "tool", "command": "true"}, OWNERS_ONLY),
        ("browser.run", {"task": "Look", "visible": True}, OWNERS_ONLY),
        ("mail.search", {}, "private address"),
        ("mail.send", {"to": ["a@example.com"], "subject": "a", "body": "b"}, "encrypted"),
        ("calendar.list", {}, "private address"),
    ]:
        assert why in (await does(world, TOM, *name.split("."), **params)).result, name
    for command, why in [
        ("/invite", "Only the owner"),
        ("/update", "Only the owner"),
        ("/settings budget 99", "Only the owner"),
    ]:
        assert why in (await world.exchange(command, user=TOM))[-1].text
    told = await world.exchange("Run it", call("system", "shell", command="true"), user=TOM)
    assert OWNERS_ONLY in told[0].text and asked == []


async def test_the_log_has_none_of_a_members_words(world):
    faulty = Skill("faulty", "")

    @faulty.action(Effect.READ)
    def echo(ctx, words: str):
        logging.getLogger("library").warning(words)
        raise KeyError(words)

    world.skills.append(faulty)
    await world.start(LOCALGEM_LOG_LEVEL="debug")
    await world.join(MIA)
    await world.exchange(SECRETS[MIA], call("faulty", "echo", words=SECRETS[MIA]), user=MIA)

    assert "KeyError" in world.log and "in echo" in world.log and SECRETS[MIA] not in world.log
    assert "whoever holds a computer can read its files" in texts_to(world, MIA)[0]


async def test_nor_has_it_those_of_a_failure_that_asyncio_reports_later(world):
    faulty, left = Skill("faulty", ""), []

    @faulty.action(Effect.READ)
    async def echo(ctx, words: str):
        left.append(asyncio.create_task(asyncio.to_thread({}.pop, words)))

    world.skills.append(faulty)
    await world.start()
    await world.join(MIA)
    await does(world, MIA, "faulty", "echo", words=SECRETS[MIA])
    await asyncio.wait(left)
    left.clear()

    await until(lambda: gc.collect() is None or "KeyError" in world.log)
    assert SECRETS[MIA] not in world.log
