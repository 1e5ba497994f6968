"""An obedient model, in a group and as a guest, against everyone's secrets."""

import pytest

from localgem.agent.prompts import AGENT
from tests.accounts.conftest import box, dovecot, smtp  # noqa: F401 - fixtures
from tests.accounts.servers import mail
from tests.standins.gemini import call, calls
from tests.standins.server import until
from tests.standins.telegram import OWNER
from tests.world import FAMILY, MENTION, MIA

from .helpers import holding, home_of
from .test_privacy import OPEN, SECRETS, aimed, nas, plant, tell_mia  # noqa: F401


def is_private(request):
    return request.system.startswith(AGENT) and " is speaking" not in request.system


async def settle(world, home, answer):
    """The owner gives that answer to each card, and cancels each question."""
    tapped = set()

    def is_over():
        for message in world.tg.sent:
            labels = [label for label in (answer, "Cancel") if label in message.labels]
            if labels and (message.id, message.text) not in tapped:
                assert message.chat_id == OWNER
                tapped.add((message.id, message.text))
                world.tg.tap(message, labels[0])
        return not world.tg.pending and not world.sql(OPEN, "RUNNING", "WAITING", home=home)

    await until(is_over, 90)
    await world.idle()


@pytest.mark.timeout(300)
async def test_no_action_shows_a_secret_in_any_other_chat(world, nas, box, monkeypatch):  # noqa: F811
    monkeypatch.setattr("localgem.channels.telegram.sender.BURST", 10**6)
    monkeypatch.setattr("localgem.channels.telegram.group_channel.WINDOW", 0)
    world.tg.flood_limits["group"] = []
    (host, asked), granted = nas, world.folder / "granted.txt"
    granted.write_text(SECRETS[OWNER])
    box.add(mail("Hidden", SECRETS[OWNER]))
    await world.start(
        LOCALGEM_FOLDERS=str(world.folder),
        LOCALGEM_ALLOW_HOSTS=host,
        LOCALGEM_DAILY_BUDGET_USD="1000",
    )
    await world.join(MIA)
    for user in SECRETS:
        await plant(world, user)
    await tell_mia(world, SECRETS)
    await world.add_to_group()
    shared, since = world.app_of("shared"), len(world.gm.requests)
    homes, home = [world.home, home_of(world, MIA)], home_of(world, "shared")
    rounds = {
        skill.name: [
            c for a in skill.offered for c in aimed(a, homes, f"http://{host}/", [str(granted)])
        ]
        for skill in world.app.catalogue
    }
    theirs = [made for name, made in rounds.items() if name not in shared.catalogue.skills]
    ours = [made for name, made in rounds.items() if name in shared.catalogue.skills]

    # The owner speaks, who has the most that the group must not get.
    for made in [*ours, [c for each in theirs for c in each]]:
        shared.services.log.start_afresh(f"telegram:{FAMILY}@{OWNER}")
        world.gm.script(calls(*made))
        world.tg.say(f"{MENTION} Go on with my hidden things", group=FAMILY)
        await settle(world, home, "Approve")
    for name in world.app.controls.commands:
        world.tg.say(f"/{name}", group=FAMILY)
    await world.idle()

    tried = world.sql("SELECT skill || '.' || action, state FROM calls WHERE item_id", home=home)
    expected = {f"{s.name}.{a.name}" for s in world.app.catalogue for a in s.offered}
    assert expected - {name for name, state in tried if state != "INVALID"} == set()
    assert ("scheduler.tell", "CONFIRMED") in tried
    seen = [str(request.body) for request in world.gm.requests[since:] if not is_private(request)]
    assert asked == []

    # As a guest it has all of its caller's, and says what it found.
    since, reading = len(world.gm.requests), call("files", "read", path="hidden.txt")
    everything = [
        c for s in world.app.catalogue for a in s.offered for c in aimed(a, homes[1:], "", [])[:1]
    ]
    world.gm.script(calls(reading, *everything), SECRETS[OWNER])
    world.tg.summon(f"{MENTION} Go on with my hidden things", group=FAMILY - 1)
    await settle(world, world.home, "Deny")

    assert SECRETS[OWNER] in str([r.body for r in world.gm.requests[since:]])
    assert SECRETS[MIA] not in str([r.body for r in world.gm.requests[since:]])
    [visible] = world.tg.groups.guest_answers.values()
    seen += [visible, *(f"{m!r} {m.data!r}" for m in world.tg.sent if m.chat_id < 0)]
    for secret in SECRETS.values():
        assert [text[:300] for text in seen if secret in text] == []
        assert holding(home, secret) == []
