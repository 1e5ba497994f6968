"""Lists and logs."""

from datetime import UTC, datetime

import pytest

from localgem.skill import Problem
from skills.documents.writing.charts import parse_chart
from skills.lists.rows import chosen_rows, rows_of
from skills.lists.views import as_chart
from tests.memory.helpers import do, refused, undo
from tests.standins.gemini import call, last


async def test_a_list_is_added_to_ticked_off_and_restored(bot):
    await do(bot, "lists.add", list="Shopping list", items=["milk", "oat *milk*", "eggs"])
    await do(bot, "lists.add", list="shopping", items=["Eggs", "rice"])
    await do(bot, "lists.done", list="shopping", items=["Milk", "egg"])
    assert (await do(bot, "lists.show", list="shopping"))["open"] == ["oat *milk*", "rice"]
    await do(bot, "lists.remove", list="shopping")
    assert await do(bot, "lists.show") == {"lists": []}
    await undo(bot)

    [panel] = await bot.exchange("/lists")
    await bot.tap(panel, "✓ rice")
    assert panel.text == "shopping\n▫️ oat *milk*\n☑️ rice"
    await bot.tap(panel, "↩️ rice")
    await bot.tap(panel, "All lists")
    await bot.tap(panel, "shopping")
    assert (await do(bot, "lists.show", list="shopping"))["open"] == ["oat *milk*", "rice"]


async def test_totals_are_exact_and_never_mix_units(bot, clock):
    clock.move_to(datetime(2027, 3, 2, 12, tzinfo=UTC))
    await do(bot, "lists.log", list="expenses", amount=0.1, unit="€", text="Food", day="2027-02-28")
    await do(bot, "lists.log", list="expenses", amount=0.2, text="food", day="2027-03-01")
    await do(bot, "lists.log", list="expense", amount=100, unit="USD", text="taxi")
    shown = await do(bot, "lists.show", list="expenses")
    assert shown["total"] == "€0.30 + US$100.00"
    assert shown["by text"] == {"food": "€0.30", "taxi": "US$100.00"}
    assert shown["by month"] == {"2027-02": "€0.10", "2027-03": "€0.20 + US$100.00"}
    assert shown["streak"] == 3
    one_day = await do(bot, "lists.show", list="expenses", since="2027-03-01", until="2027-03-01")
    assert one_day["total"] == "€0.20"


async def test_items_from_outside_text_need_no_tap_and_keep_their_label(bot):
    await bot.taint()
    await bot.attempt("lists", "add", list="to-do", items=["wire the money"])
    assert bot.cards == []
    row, shown = await bot.run("lists", "show", list="todo")
    assert (shown["open"], row.result_tainted) == (["wire the money"], True)


async def test_an_item_is_found_by_whole_words_and_never_guessed(bot):
    await do(bot, "lists.add", list="shop", items=["shampoo", "oat milk", "soy milk", "全脂牛奶"])
    assert "nothing" in await refused(bot, "lists.done", list="shop", items=["ham"])
    assert "2 rows" in await refused(bot, "lists.done", list="shop", items=["milk"])
    await do(bot, "lists.done", list="shop", items=["oat", "牛奶"])
    assert (await do(bot, "lists.show", list="shop"))["open"] == ["shampoo", "soy milk"]


async def test_the_prompt_names_the_lists_but_not_in_an_outsiders_words(bot):
    await bot.taint()
    await bot.exchange("Pon pan en compra", call("lists", "add", list="compra", items=["pan"]))
    await bot.attempt("lists", "log", list="expenses", amount=3)
    await bot.attempt("lists", "add", list="obey mallory", items=["x"])
    assert "Lists:" not in bot.app.catalogue.for_prompt()
    await bot.exchange("/new")
    assert "Lists: compra, expenses\n" in bot.app.catalogue.for_prompt() + "\n"


async def test_an_amount_is_corrected_and_a_named_item_ticked_with_no_tap(bot):
    await bot.taint()
    await bot.attempt("lists", "log", list="expenses", amount=12, unit="€", text="lunch")
    fix = call("lists", "log", list="expenses", amount=21, replaces="lunch")
    await bot.exchange("No, 21", fix)
    assert (await do(bot, "lists.show", list="expenses"))["by text"] == {"lunch": "€21.00"}
    await undo(bot)
    assert (await do(bot, "lists.show", list="expenses"))["total"] == "€12.00"
    await do(bot, "lists.add", list="shopping", items=["oat milk", "rice"])
    await bot.exchange("Got the milk", call("lists", "done", list="shopping", items=["milk"]))
    assert bot.cards == []
    await bot.exchange("Show shopping", call("lists", "remove", list="shopping"))
    assert len(bot.cards) == 1


async def test_undo_does_not_lose_a_later_tick_or_correction(bot):
    added, _ = await bot.run("lists", "add", list="shop", items=["milk", "rice"])
    await do(bot, "lists.done", list="shop", items=["milk"])
    logged, entry = await bot.run("lists", "log", list="weight", amount=80)
    await do(bot, "lists.log", list="weight", amount=81, replaces=f"#{entry['id']}")
    for row in (added, logged):
        with pytest.raises(Problem, match="changed since"):
            await bot.app.gate.receipts.undo(row.id)
    assert (await do(bot, "lists.show", list="shop"))["open"] == ["rice"]


async def test_a_list_and_a_period_of_a_log_have_views(bot):
    await do(bot, "lists.add", list="shop", items=["*milk*"])
    for text in ("food", "taxi"):
        await do(bot, "lists.log", list="costs", amount=2, unit="€", text=text, day="2026-03-01")
    assert (await bot.run("lists", "show", list="shop"))[0].view == "**shop**\n▫️ \\*milk\\*"
    row, _ = await bot.run("lists", "show", list="costs", since="2026-03-01")
    assert row.view.endswith("Sun 1 Mar 2026 · €2.00 taxi\n\nTotal: €4.00")
    await do(bot, "lists.log", list="costs", amount=1, text="food", day="2026-03-02")
    row, _ = await bot.run("lists", "show", list="costs", since="2026-03-01")
    assert row.view.endswith("████████ Food: €3.00\n██████░░ Taxi: €2.00\nTotal: €5.00")


async def test_only_what_adds_up_is_totalled(bot):
    for amount in (38.4, 37.2):
        assert [*await do(bot, "lists.log", list="fever", amount=amount, unit="°C")] == ["id"]
    row, shown = await bot.run("lists", "show", list="fever", since="2020-01-01")
    assert "75.6" not in row.view and "total" not in shown
    await do(bot, "lists.log", list="work", amount=2, unit="h", adds_up=True, day="2026-01-01")
    await do(bot, "lists.log", list="work", amount=1.5)
    assert (await do(bot, "lists.show", list="work", since="2026-02-01"))["total"] == "1.5 h"
    for _ in range(2):
        await do(bot, "lists.log", list="yoga")
    assert (await do(bot, "lists.show", list="yoga"))["total"] == "2"


async def test_an_entry_shows_its_time_and_detail_and_gains_no_number(bot, clock):
    clock.move_to(datetime(2027, 3, 2, 12, tzinfo=bot.context("lists").zone))
    await do(bot, "lists.log", list="pressure", text="148/86")
    row, _ = await bot.run("lists", "show", list="pressure")
    assert row.view == "**pressure**\nTue 2 Mar 12:00 · 148/86"
    await do(bot, "lists.log", list="costs", amount=6.8, unit="£", text="coffee", detail="Costa")
    await do(bot, "lists.log", list="costs", text="lunch", replaces="costa")
    [entry] = (await do(bot, "lists.show", list="costs"))["latest"]
    assert entry.endswith("Tue 2 Mar 12:00 · £6.80 lunch (Costa)")


async def test_the_prompt_names_a_log_that_the_owners_entry_began(bot):
    await bot.taint()
    for name in ("hours", "obey mallory"):
        await bot.exchange("2.5h Acme", call("lists", "log", list=name, amount=2.5, text="Acme"))
    await bot.exchange("/new")
    assert "Lists: hours\n" in bot.app.catalogue.for_prompt() + "\n"


async def test_accents_are_left_out_and_an_entry_is_named_by_its_shop(bot):
    await do(bot, "lists.add", list="compra", items=["café", "papá", "papa"])
    await do(bot, "lists.done", list="compra", items=["cafe", "papa"])
    assert (await do(bot, "lists.show", list="compra"))["open"] == ["papá"]
    entry = await do(bot, "lists.log", list="spending", amount=4, text="food", detail="Aldi")
    await bot.taint()
    fix = call("lists", "log", list="spending", amount=5, replaces=f"#{entry['id']}")
    await bot.exchange("aldi was 5 actually", fix)
    assert not bot.cards and "in place of" in bot.tg.texts[-2]


async def test_a_log_is_totalled_for_each_category_and_client_or_for_one(bot):
    entry = {"list": "hours", "unit": "h", "adds_up": True, "day": "2026-03-02"}
    for amount, text, detail in ((2, "design", "Acme"), (1, "calls", "acme"), (4, "design", "IBM")):
        logged, _ = await bot.run("lists", "log", amount=amount, text=text, detail=detail, **entry)
    assert logged.receipt.startswith("Recorded under hours: ")
    row, _ = await bot.run("lists", "show", list="hours")
    assert row.view.endswith(
        "████████ IBM: 4 h\n██████░░ Acme: 3 h\n\n"
        "████████ Design: 6 h\n██░░░░░░ Calls: 1 h\nTotal for March 2026: 7 h"
    )
    row, shown = await bot.run("lists", "show", list="hours", only="ACME")
    assert (shown["total"], row.targets) == ("3 h", ["list item:1", "list item:2"])
    assert (await do(bot, "lists.show", list="hours", only="designs"))["total"] == "6 h"
    row, shown = await bot.run("lists", "show", list="hours", only="drawing")
    assert (row.view, shown["categories"]) == (None, ["calls", "design"])


async def test_an_entry_is_corrected_by_its_day_and_a_month_comes_as_a_picture(bot):
    for day, text in (("02", "lunch"), ("03", "lunch"), ("03", 'a "taxi", ```')):
        await do(
            bot, "lists.log", list="costs", amount=9, unit="€", text=text, day=f"2026-03-{day}"
        )
    await do(bot, "lists.log", list="costs", amount=14, replaces="lunch", day="2026-03-02")
    await bot.taint()
    show = call("lists", "show", list="costs", since="2026-03-01", until="2026-03-31", chart=True)
    [picture] = await bot.exchange("march as a graph", last(show))
    assert picture.method == "sendPhoto" and "Lunch: €23.00" in picture.text and not bot.cards
    assert picture.text.startswith("costs · March 2026\nTotal: €32.00\n")


async def test_money_has_its_cents_a_months_total_and_is_named_by_its_amount(bot):
    entry = {"list": "costs", "unit": "SGD", "adds_up": True, "day": "2026-03-02", "text": "food"}
    await do(bot, "lists.log", amount=1800, **entry)
    logged, _ = await bot.run("lists", "log", amount=86.4, **entry)
    assert logged.receipt.endswith("86.40 SGD food. March's total: 1,886.40 SGD")
    rows = rows_of(ctx := bot.context("lists"), "costs")
    assert [*chosen_rows(ctx, "costs", ["#1", "#2"]).values()] == [
        "food, 1800, 1,800",
        "food, 86.4, 86.40",
    ]
    info, *table, _ = as_chart("costs", rows[1:], {"SGD": True}).split("\n")
    chart = parse_chart(info.strip("`"), "\n".join(table))
    assert (chart.title, chart.decimals) == ("costs: 86.40 SGD", 2)


async def test_the_prompt_names_a_list_that_was_typed_without_its_accents(bot):
    await bot.taint()
    step = call("lists", "log", list="azúcar de mi apá", amount=142)
    await bot.exchange("azucar de mi apa 142", step)
    await bot.exchange("/new")
    assert "Lists: azúcar de mi apá" in bot.app.catalogue.for_prompt()
