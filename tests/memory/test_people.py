"""The address book."""

import json
from datetime import UTC, datetime

import pytest

from localgem.skill import Problem
from tests import samples
from tests.memory.helpers import do, refused, undo
from tests.standins.gemini import call

# As iCloud, Android and Nextcloud write them, and one that was cut off.
CARDS = """\
BEGIN:VCARD
VERSION:3.0
N:Lee;Sam;;;
FN:Sam Lee
item1.EMAIL;type=INTERNET;type=pref:sam@work.example
TEL;type=CELL:+1 (555) 010-0100
BDAY;X-APPLE-OMIT-YEAR=1604:1604-03-14
ADR;type=HOME:;;1 High St;Leeds;;LS1;UK
NOTE:Likes tea\\, not coffee
PHOTO;ENCODING=b;TYPE=JPEG:/9j/4AAQSkZJRgABAQ
 AAAQABAAD
END:VCARD
BEGIN:VCARD
VERSION:2.1
N;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:=E7=8E=8B;=E5=B0=8F=E6=98=8E;;;
FN;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:=E7=8E=8B=E5=B0=8F=
=E6=98=8E
TEL;CELL;PREF:+8613800000000
PHOTO;ENCODING=BASE64;JPEG:/9j/4AAQ
 SkZJRg==

END:VCARD
BEGIN:VCARD
VERSION:4.0
FN:Zoë Müller
BDAY:01/02/1990
TEL;VALUE=uri:tel:+49-30-123456
END:VCARD
BEGIN:VCARD
VERSION:3.0
FN:Cut Off
"""


async def names(bot, name):
    return [person["name"] for person in await do(bot, "people.find", name=name)]


async def test_a_name_finds_the_address_and_two_matches_are_never_guessed_between(bot):
    await do(bot, "people.save", name="Sam Lee", email="sam@lee.example", relationship="brother")
    await do(bot, "people.save", name="Samantha Roy", phone="+33 6 12 34 56 78")
    row, [sam] = await bot.run("people", "find", name="sam")
    assert (sam["emails"], sam["phones"], row.result_tainted) == (["sam@lee.example"], [], False)
    assert await names(bot, "my brother") == ["Sam Lee"]
    assert await names(bot, "+33612345678") == await names(bot, "Samanta") == ["Samantha Roy"]
    assert await names(bot, "Bob") == []

    await do(bot, "people.save", name="Sam Ortiz")
    assert await names(bot, "Sam") == ["Sam Lee", "Sam Ortiz"]
    assert "2 people match" in await refused(bot, "people.save", name="Sam", phone="123")
    assert "not one mail" in await refused(bot, "people.save", name="Al", email="a@b, c@d")
    assert "YYYY-MM-DD" in await refused(bot, "people.save", name="Al", birthday="3/4/90")


async def test_details_add_up_and_every_change_can_be_undone(bot):
    await do(bot, "people.save", name="Ana", email="a@one.example", note="Likes *figs*")
    await do(bot, "people.save", name="ana", email="a@two.example")
    await do(bot, "people.remove", name="Ana", detail="emails", value="A@one.example")
    assert (await do(bot, "people.find", name="Ana"))[0]["emails"] == ["a@two.example"]
    await undo(bot)
    await do(bot, "people.remove", name="Ana")
    assert await names(bot, "") == []
    await undo(bot)
    [shown] = await bot.exchange("/people an")
    assert "Ana · a@one.example · a@two.example · Likes *figs*" in shown.text


async def test_birthdays_and_keeping_in_touch_have_one_key_for_each_occasion(bot, clock):
    async def on(month, day, days=0):
        clock.move_to(datetime(2027, month, day, 12, tzinfo=UTC))
        return await do(bot, "people.upcoming", days=days)

    await on(2, 1)
    await do(bot, "people.save", name="Leo", birthday="2000-02-29")
    await do(bot, "people.save", name="Gran", birthday="01-02", touch_days=30)
    assert await on(2, 1) == []
    [soon], [today] = await on(2, 21, 7), await on(2, 28)
    assert (soon["key"], soon["date"]) == (today["key"], "2027-02-28")
    assert today["text"] == "Leo turns 27 today."
    [due], [overdue] = await on(3, 3), await on(3, 10)
    assert (due["kind"], due["key"]) == ("keep in touch", overdue["key"])
    await do(bot, "people.save", name="Gran", last_contact="2027-03-10")
    assert await on(4, 8) == []
    assert (await on(4, 9))[0]["text"] == "Get in touch with Gran: you last did 30 days ago."
    assert (await on(12, 30, 5))[-1]["text"] == "Gran's birthday is on Sun 2 Jan."


async def test_vcards_merge_with_what_is_known_and_name_what_was_unreadable(bot):
    await do(bot, "people.save", name="Sam Lee", phone="+15550100100", relationship="brother")
    (bot.workspace / "a.vcf").write_bytes(CARDS.replace("\n", "\r\n").encode("utf-8-sig"))
    row, _ = await bot.run("people", "import_vcard", path="a.vcf")
    assert row.receipt.startswith("Imported 3 contacts: 2 new, 1 updated")
    assert all(fault in row.receipt for fault in ("card 4 is damaged", "01/02/1990"))
    row, [sam] = await bot.run("people", "find", name="brother")
    assert row.result_tainted
    assert (sam["phones"], sam["emails"]) == (["+15550100100"], ["sam@work.example"])
    assert (sam["birthday"], sam["notes"]) == ("03-14", ["Likes tea, not coffee"])
    assert await names(bot, "小明") == ["王小明"]
    assert (await do(bot, "people.find", name="zoe"))[0]["phones"] == ["+49-30-123456"]
    assert "0 new, 0 updated" in (await bot.run("people", "import_vcard", path="a.vcf"))[0].receipt
    await undo(bot)
    assert await names(bot, "") == ["Sam Lee"]


async def test_a_shared_contact_is_saved_with_one_tap_and_keeps_its_label(bot):
    def save(request):
        shared = json.loads(request.text[request.text.index("{") : request.text.rindex("}") + 1])
        shared = shared.get("contact", shared)
        return call("people", "save", name=shared["first_name"], phone=shared["phone_number"])

    [card] = await bot.exchange(None, save, contact={"first_name": "Ivo", "phone_number": "+3519"})
    assert "Add Ivo to your people" in card.text
    assert await names(bot, "Ivo") == []
    await bot.tap(card, "Approve")
    row, [ivo] = await bot.run("people", "find", name="Ivo")
    assert (ivo["phones"], row.result_tainted) == (["+3519"], True)


async def test_only_enrolled_photos_are_given_out(bot):
    for name in ("Ana", "Bo"):
        await do(bot, "people.save", name=name)
    (bot.workspace / "bo.png").write_bytes(samples.picture("red"))
    (bot.workspace / "bo.txt").write_text("no picture")
    await refused(bot, "people.set_photo", name="Bo", path="bo.txt")
    assert "photo" not in await do(bot, "people.set_photo", name="Bo", path="bo.png")
    row, enrolled = await bot.run("people", "photos")
    assert (enrolled, [entry["mime_type"] for entry in row.media]) == (["Bo"], ["image/jpeg"])
    await do(bot, "people.set_photo", name="Bo")
    assert await do(bot, "people.photos") == []


async def test_a_relationship_is_not_mistaken_for_a_more_distant_one(bot):
    known = {"Eve": "ex-wife", "Ann": "Tom's wife", "Bo": "brother-in-law", "Cy": "older brother"}
    for name, relationship in known.items():
        await do(bot, "people.save", name=name, relationship=relationship)
    assert await names(bot, "my wife") == []
    assert await names(bot, "my brother") == ["Cy"]
    for name, relationship in known.items():
        assert await names(bot, relationship) == [name]


async def test_an_empty_recipient_is_not_the_only_contact(bot):
    await do(bot, "people.save", name="Eve", phone="+15550100")
    assert "empty" in await refused(bot, "sms.send", to="", text="Hello")


async def test_the_next_birthday_is_not_taken_for_the_birth(bot):
    assert "future" in await refused(bot, "people.save", name="Eve", birthday="2199-03-04")


async def test_a_vcard_keeps_labels_both_addresses_and_namesakes_despite_an_odd_line(bot):
    cards = [
        "FN:Michael\nTEL;TYPE=WORK,FAX:111\nTEL;TYPE=CELL:222\nan odd line\n"
        "ADR;TYPE=HOME:;;1 High St;Leeds;;;\nADR;TYPE=WORK:;;2 Low Rd;York;;;",
        "FN:Michael\nORG:Acme",
    ]
    whole = "".join(f"BEGIN:VCARD\nVERSION:3.0\n{card}\nEND:VCARD\n" for card in cards)
    (bot.workspace / "a.vcf").write_text(whole)
    for _ in range(2):
        await do(bot, "people.import_vcard", path="a.vcf")
    row, [first, second] = await bot.run("people", "find", name="Michael")
    assert (first["phones"], first["notes"], second["notes"]) == (
        ["222"],
        ["work fax: 111"],
        ["Acme"],
    )
    assert all(part in row.view for part in ("222 (mobile)", "home: 1 High St", "work: 2 Low Rd"))


async def test_undoing_an_addition_does_not_lose_what_was_added_since(bot):
    added, _ = await bot.run("people", "save", name="Ana")
    await do(bot, "people.save", name="Ana", phone="555 0100")
    with pytest.raises(Problem, match="changed since"):
        await bot.app.gate.receipts.undo(added.id)
    await undo(bot)
    await bot.app.gate.receipts.undo(added.id)
    assert await names(bot, "") == []


async def test_outside_text_cannot_give_a_named_person_an_address(bot):
    await do(bot, "people.save", name="Sam Lee", relationship="brother")
    await bot.taint()
    own = call("people", "save", name="brother", email="sam@lee.example")
    await bot.exchange("My brother is sam@lee.example", own)
    assert bot.cards == []
    await bot.exchange(
        "What about Sam?", call("people", "save", name="Sam", email="x@evil.example")
    )
    assert "Mail address: x@evil.example" in bot.cards[0].text


async def test_a_nudge_that_the_scheduler_sent_is_not_repeated_on_upgrade_day(bot, clock):
    bot.app.periodic.stop()
    clock.move_to(datetime(2027, 3, 2, 12, tzinfo=UTC))
    await do(bot, "people.save", name="Sam", birthday="03-02")
    await do(bot, "people.save", name="Ana", birthday="03-03")
    bot.preferences.set("people:nudged", None)
    bot.preferences.set("scheduler:nudged", {"day": "2027-03-02", "keys": []})
    for day in (2, 3, 3):
        clock.move_to(datetime(2027, 3, day, 13, tzinfo=UTC))
        await bot.tick("people")
    await bot.idle()
    assert [text for text in bot.tg.texts if "today" in text] == ["Ana's birthday is today."]


async def test_a_card_joins_a_namesake_only_on_more_than_a_first_name_or_a_shared_line(bot):
    await do(bot, "people.save", name="Michael", relationship="brother")
    cards = [
        "FN:Michael\nTEL;TYPE=PAGER:111\nTEL;X-Boat:222\nTEL;TYPE=WORK:333\nTEL;TYPE=FAX:333",
        *(f"FN:Tom Lee\nTEL;TYPE=HOME:444\nBDAY:{day}" for day in ("1960-01-02", "1990-03-04")),
    ]
    whole = "".join(f"BEGIN:VCARD\nVERSION:2.1\n{card}\nEND:VCARD\n" for card in cards)
    (bot.workspace / "a.vcf").write_text(whole)
    for _ in range(2):
        await do(bot, "people.import_vcard", path="a.vcf")
    brother, other = await do(bot, "people.find", name="Michael")
    assert (brother["phones"], other["labels"]) == (
        [],
        {"111": "pager", "222": "boat", "333": "work"},
    )
    assert await names(bot, "Tom") == ["Tom Lee", "Tom Lee"]


async def test_someone_new_with_no_address_takes_no_tap_and_keeps_the_label(bot):
    await bot.taint()
    son = call("people", "save", name="Theo", relationship="son", birthday="03-04")
    await bot.exchange("my boy Theo was born on 4 March", son)
    assert bot.cards == []
    assert (await bot.run("people", "find", name="Theo"))[0].result_tainted
    await bot.exchange("Add Eve", call("people", "save", name="Eve", email="eve@example.com"))
    assert len(bot.cards) == 1


@pytest.mark.parametrize(
    ("today", "days", "born"),
    [("2027-02-28", 0, "02-29"), ("2027-12-30", 3, "1990-01-02"), ("2027-03-02", 4000, "03-01")],
)
async def test_a_birthday_at_the_edge_of_the_window_is_found(world, clock, today, days, born):
    clock.move_to(datetime.fromisoformat(f"{today}T06:00Z"))
    await world.start()
    await do(world, "people.save", name="Leo", birthday=born)
    assert [each["name"] for each in await do(world, "people.upcoming", days=days)] == ["Leo"]
