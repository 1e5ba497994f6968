"""Reminders that wait for a place, and the live location that they follow."""

import time

SHOP = {"text": "Buy milk", "place": "Tesco", "point": "51.5 -0.12"}
# Nearly a kilometre, and then a few dozen metres, from the shop.
FAR, NEAR = 51.508765, 51.500345


class Phone:
    def __init__(self, owner):
        self._owner, self._tg = owner, owner.world.tg

    async def share(self, latitude):
        self.message = self._tg.say(location=self._location(latitude, live_period=3600))
        await self._owner.world.idle()
        await self._owner.tick()

    async def moves(self, latitude, **fields):
        before = len(self._tg.sent)
        location = self._location(latitude, **{"live_period": 3600} | fields)
        self.message = self.message | {"location": location, "edit_date": int(time.time())}
        self._tg.push({"edited_message": self.message})
        await self._owner.world.idle()
        await self._owner.wait(0)
        return [message.text for message in self._tg.sent[before:]]

    def _location(self, latitude, **fields):
        given = {name: value for name, value in fields.items() if value}
        return {"latitude": latitude, "longitude": -0.120987, **given}


async def test_it_fires_once_on_arrival_with_no_model_and_no_position_is_kept(owner, world):
    row, phone = await owner.does("remind_at_place", **SHOP), Phone(owner)
    assert row.receipt.startswith("Reminder set: Buy milk, when you get to Tesco. For that, share")
    await phone.share(FAR)
    assert "no record" in world.tg.texts[-1]
    assert "When you get to Tesco Buy milk" in (await world.exchange("/reminders"))[0].text
    assert await phone.moves(NEAR, horizontal_accuracy=1400) == []
    assert await phone.moves(NEAR) == ["⏰ Buy milk"]
    assert await phone.moves(FAR) + await phone.moves(NEAR) == []
    assert await phone.moves(NEAR, live_period=0) == []
    assert world.gm.requests == [] and world.context("scheduler").position is None
    await world.exchange("What is this", reply_to_message=phone.message)
    kept = [path.read_bytes() for path in world.home.rglob("*") if path.is_file()]
    kept.append(world.gm.requests[-1].text.encode())
    assert not any(n in data for data in kept for n in (b"51.5087", b"51.5003", b"0.120987"))


async def test_a_place_is_known_next_time_and_being_there_already_does_not_count(owner, world):
    assert "Send me its pin" in (await owner.does("remind_at_place", text="A", place="Tesco")).view
    phone = Phone(owner)
    await phone.share(NEAR)
    await owner.does("remind_at_place", **SHOP)
    await owner.does("remind_at_place", text="Ring Sam", place="tesco", leaving=True)
    await world.restart()
    assert await phone.moves(NEAR) + await phone.moves(51.502) == []
    assert await phone.moves(FAR) == ["⏰ Ring Sam"]
    [ended] = await phone.moves(FAR, live_period=0)
    assert ended.startswith("📍 Your live location has ended. For the reminder at Tesco")
    await phone.share(FAR)
    assert await phone.moves(NEAR) == ["⏰ Buy milk"]
