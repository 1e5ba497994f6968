"""Times read as the owner writes them."""

from datetime import time

from localgem.formatting import clock
from localgem.language import Language, english, tr
from tests.standins.gemini import call, last


def remind(text):
    return last(call("scheduler", "remind", text=text, at="2098-01-06T18:00"))


def test_twelve_hours_are_for_the_reader_and_the_model_keeps_twenty_four():
    with Language(twelve_hours=True).spoken():
        said = [tr("at {time}", time=clock(at)) for at in (time(0, 5), time(12), time(18, 30))]
    assert said == ["at 12:05 AM", "at 12 PM", "at 6:30 PM"]
    assert english(said) == ["at 00:05", "at 12:00", "at 18:30"]


async def test_an_american_who_writes_pm_reads_it_until_they_choose_otherwise(world):
    await world.start(LOCALGEM_TIMEZONE="America/Chicago")
    [sent] = await world.exchange("Remind me at 6pm", remind("Linen"))
    assert "2098, 6 PM" in sent.text
    await world.restart(LOCALGEM_TIMEZONE="America/Chicago")
    await world.taint()
    [sent] = await world.exchange("What is set?", last(call("scheduler", "list")))
    assert "2098, 6 PM" in sent.text
    [sent] = await world.exchange("That day?", last(call("calendar", "list", start="2098-01-06")))
    assert "⏰ 6 PM: Linen" in sent.text
    await world.exchange("I like military time", last(call("chat", "set_clock", hours=24)))
    [sent] = await world.exchange("And one more at 6pm", remind("Ice"))
    assert "2098, 18:00" in sent.text


async def test_elsewhere_pm_changes_nothing(world):
    await world.start(LOCALGEM_TIMEZONE="Europe/London")
    [sent] = await world.exchange("Remind me at 6pm", remind("Linen"))
    assert "2098, 18:00" in sent.text
