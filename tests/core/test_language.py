"""Each person reads their own language, and the model reads English."""

import errno
import re
import runpy
from datetime import date
from types import SimpleNamespace

import pytest
from babel.messages.catalog import Message
from openpyxl import load_workbook

from localgem.errors import explain
from localgem.formatting import cell_in_words, count, dated, dollars, parameter_title, size, titled
from localgem.host.folders import arrivals
from localgem.kit import repeats
from localgem.language import LANGUAGES, Language, catalogue, english, own_name, tr, zone_name
from localgem.registry import wording
from localgem.settings import CHECKOUT, Problem, Settings, find_zone
from skills.lists.rows import is_to_do
from tests.documents.makers import workbook
from tests.samples import picture
from tests.standins.gemini import call, calls, last
from tests.standins.server import until
from tests.standins.telegram import OWNER
from tests.standins.telegram_messages import user_of
from tests.world import HOME_CHAT, TOM

SCRIPT = runpy.run_path(CHECKOUT / "scripts/translations.py")


def add(item):
    return last(call("lists", "add", list="casa", items=[item]))


def speaking(tag, user=OWNER):
    return {"from": user_of(user) | {"language_code": tag}, "user": user}


def test_every_message_is_marked_translated_and_compiled():
    assert SCRIPT["check"]() == [], "See Translations in CONTRIBUTING.md"


@pytest.mark.parametrize(
    ("source", "translation", "fault"),
    [
        ("Moved {name}", "Movido {name}", ""),
        ("Moved {name}", "", "missing"),
        ("Moved {name}", "Movido {nombre}", "has other {places}"),
        ("Moved {name}", "Movido {name", "has other {places}"),
        ("Moved", "Movido {name}", "has other {places}"),
        ("Send /stop now", "Envía /parar ya", "has other marks"),
        ("**Plan**", "**Plan*", "has other marks"),
        (("{n} file", "{n} files"), ("{n} archivo",), "missing"),
        (("{n} file", "{n} files"), ("{n} archivo", "archivos"), "has other {places}"),
    ],
)
def test_a_mismatched_translation_is_found(source, translation, fault):
    assert SCRIPT["faults"](Message(source), Message(source, translation), 2) == fault


def test_dates_numbers_and_plurals_follow_the_language_and_keep_their_english():
    with Language("de").spoken():
        written = [dated(date(2027, 3, 5)), size(1500), dollars(0.5)]
    assert written == ["Fr., 5. März 2027", "1,5 kB", "0,50 $"]
    assert english(written) == ["Fri 5 Mar 2027", "1.5 kB", "$0.50"]
    with Language("ru").spoken():
        assert [count(n, "file") for n in (21, 3, 11)] == ["21 файл", "3 файла", "11 файлов"]


def test_keys_that_are_pressed_and_keys_that_are_secret_are_different_words(monkeypatch):
    words = SimpleNamespace(gettext=lambda _: "claves", pgettext=lambda *_: "teclas")
    monkeypatch.setattr("localgem.language.catalogue", lambda _: words)
    with Language("es").spoken():
        said = [parameter_title(skill, "keys") for skill in ("desktop", "skills")]
    assert said == ["teclas", "claves"] and english(said) == ["keys", "keys"]


async def test_what_is_asked_for_outranks_the_setting_which_outranks_telegram(world):
    async def undo_label(**fields):
        [receipt] = await world.exchange("pan", add(f"pan {len(world.gm.requests)}"), **fields)
        return receipt.labels[0]

    await world.start()
    assert await undo_label(**speaking("it")) == "Undo"
    assert await undo_label(**speaking("pt-br")) == "Desfazer"
    await world.restart(LOCALGEM_LANGUAGE="es")
    assert await undo_label(**speaking("pt-br")) == "Deshacer"
    await world.taint()
    asking = last(call("chat", "set_language", name="German"))
    [receipt] = await world.exchange("háblame en aleman", asking)
    assert receipt.text == "✅ Sprache: Deutsch"
    await world.tap(receipt, receipt.labels[0])
    assert await undo_label() == "Deshacer"
    await world.exchange("hola")
    await world.exchange("gracias", asking)
    assert len(world.cards) == 1


def test_a_language_with_no_catalogue_is_refused_at_the_start(tmp_path):
    with pytest.raises(Problem, match="one of en, es"):
        Settings.load({"LOCALGEM_HOME": str(tmp_path), "LOCALGEM_LANGUAGE": "tlh"})


async def test_two_people_are_served_in_their_own_languages_at_once(bot, clock):
    await bot.join(TOM)
    remind = last(call("scheduler", "remind", text="pan", at="2099-01-05T10:00"))
    [his] = await bot.exchange("pan", remind, **speaking("ru", TOM))
    [own] = await bot.exchange("pan", remind)
    assert "янв" in his.text and "Jan" in own.text


async def test_the_model_is_told_of_an_error_in_english(world):
    await world.start(LOCALGEM_LANGUAGE="es")
    sent = await world.exchange("deshaz eso", call("chat", "undo"), "No hay nada. [did nothing]")
    assert "There is nothing like that to undo." in world.last_result
    assert not any("nothing" in message.text for message in sent)


@pytest.mark.parametrize("code", SCRIPT["TRANSLATED"])
async def test_no_command_or_everyday_job_shows_english(bot, code):
    await bot.join(TOM)
    await bot.exchange(f"/settings language {own_name(code)}")
    began = len(bot.tg.sent) - 1
    for job in (
        add("pan"),
        last(call("lists", "log", list="euro", text="pan", amount=1234.5)),
        last(call("scheduler", "remind", text="pan", at="2099-01-05T10:00", repeat="FREQ=WEEKLY")),
        last(call("calendar", "create", title="pan", start="2099-01-05T10:00")),
        last(call("memory", "remember", text="pan")),
        last(call("memory", "set_place", town="pan", timezone="UTC")),
        last(call("files", "write", path="a.txt", text="pan")),
        last(call("files", "delete", path="a.txt")),
    ):
        await bot.exchange("pan", job)
    await bot.tap(bot.cards[-1], bot.cards[-1].labels[0])
    [menu] = await bot.exchange("/memory")
    await bot.tap(menu, menu.labels[0])
    for name in sorted(bot.app.controls.commands.keys() - {"brief", "update", "model"}):
        await bot.exchange(f"/{name}")
    shown = "\n".join(
        text for message in bot.tg.sent[began:] for text in (message.text, *message.labels)
    )
    grammar = (
        r"(?<![\w/])(?:[Tt]he|you|your|and|with|is|are|to|of|for|not|yet|Jan 2099|Mon,? \d+|Undo)\b"
    )
    assert re.findall(rf".*{grammar}.*", shown) == [], LANGUAGES[code][0]
    titles = {titled(skill.name) for skill in bot.app.catalogue}
    assert titles <= catalogue(code)._catalog.keys()


@pytest.mark.parametrize(
    ("rule", "spanish"),
    [
        ("FREQ=WEEKLY;BYDAY=TU,TH", "cada martes y jueves"),
        ("FREQ=YEARLY;BYMONTH=3;BYMONTHDAY=3", "cada año el día 3 de marzo"),
        ("FREQ=MONTHLY;BYMONTHDAY=-2,1,15", "cada mes el día 1, 15 y penúltimo"),
        ("FREQ=MONTHLY;BYDAY=1SA,-2SA", "cada mes el primer sábado y penúltimo sábado"),
    ],
)
def test_a_repeat_is_said_as_the_language_says_it(rule, spanish):
    with Language("es").spoken():
        said = repeats.describe(repeats.parse(rule))
    assert (said, english(said)) == (spanish, repeats.describe(repeats.parse(rule)))


def test_a_time_zone_is_shown_and_found_by_its_city_in_the_language():
    with Language("es").spoken():
        assert find_zone("canarias").key == "Atlantic/Canary"
        said = tr("{zone}, where it is {time}", zone=find_zone("Europe/London"), time="9:00")
        assert zone_name(find_zone("UTC")) == "UTC"
        with pytest.raises(Problem, match="No conozco"):
            find_zone("Mordor")
    assert (said, english(said)) == ("Londres, hora local: 9:00", "Europe/London, where it is 9:00")


def test_an_abbreviation_that_ends_a_sentence_has_one_stop():
    with Language("ru").spoken():
        assert tr("No está en {day}.", day=dated(date(2027, 3, 5))).endswith("2027\u202fг.")


def test_a_list_of_everything_is_no_list_of_things_to_do():
    assert is_to_do("todo for the party")
    with Language("es").spoken():
        assert not is_to_do("todo para la fiesta")
        assert is_to_do("todo") and is_to_do("tareas de todos")


@pytest.mark.parametrize(
    ("said", "agrees"),
    [
        ("si", True),
        ("si por favor", True),
        ("sí hazlo ahora mismo", True),
        ("si, quítalos de la lista", True),
        ("si llueve avísame por la tarde", False),
        ("ya", False),
    ],
)
def test_a_condition_is_no_yes(said, agrees):
    assert wording.Message(said).agrees is agrees


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (call("skills", "show", name="nada"), "skills.list gives the names"),
        (call("code", "run", code="x = nada"), "NameError"),
    ],
)
async def test_advice_in_an_error_is_for_the_model_alone(world, mistake, advice):
    await world.start(LOCALGEM_LANGUAGE="es")
    sent = await world.exchange("hazlo", mistake, "No pude. [did nothing]")
    shown = "\n".join(message.text for message in sent)
    assert advice in world.last_result and advice not in shown and "❌" in shown


async def test_what_the_commands_suggest_typing_is_spanish_and_understood(world):
    await world.start(LOCALGEM_LANGUAGE="es")
    [log] = await world.exchange("/log")
    assert "/log todo" in log.text
    [log] = await world.exchange("/log todo")
    assert "/log" not in log.text
    [quiet] = await world.exchange("/quiet no")
    assert "desactivadas" in quiet.text and "/quiet desactivado" in quiet.text
    [question] = await world.exchange("/settings budget")
    await world.tap(question, "0,50 USD")
    assert world.app.services.gemini.budget.daily == 0.5
    await world.exchange("/settings zone")
    await world.exchange("¡Déjalo!")
    assert world.tg.sent[-1].text.endswith("Cancelado.")


async def test_a_file_that_is_sent_is_kept_in_a_folder_named_in_the_language(world):
    await world.start(LOCALGEM_LANGUAGE="es")
    kept = world.context("files").folders
    with Language("es").spoken():
        assert kept.resolve(arrivals()) == kept.workspace / "recibidos"


async def test_a_file_with_no_name_of_its_own_gets_one_in_the_persons_language(bot):
    await bot.join(TOM)
    await bot.exchange("/settings language español", user=TOM)
    bot.gm.script("Bonita.")
    bot.tg.say_file("photo", picture(), caption="mira", user=TOM)
    await bot.idle()
    assert "Name: foto.jpg" in str(bot.gm.requests[-1].steps[-1])
    [receipt] = await bot.exchange("exporta", last(call("memory", "export")), user=TOM)
    assert "memoria.md" in receipt.text


async def test_a_setting_is_pointed_at_by_its_name_in_the_language(world):
    await world.start(LOCALGEM_LANGUAGE="es")
    await world.taint()
    await world.exchange("el resumen sin el tiempo", last(call("brief", "change", drop="weather")))
    await world.exchange(
        "silencio de 22 a 7", last(call("scheduler", "quiet", hours="22:00-07:00"))
    )
    assert [text[0] for text in world.tg.texts[-2:]] == ["✅", "✅"]


async def test_what_is_forgotten_is_marked_in_the_language(world):
    await world.start(LOCALGEM_LANGUAGE="es")
    saving = call("memory", "remember", text="La bici está en el trastero")
    await world.exchange("La bici está en el trastero", last(saving))
    [card] = await world.exchange("olvida la bici", last(call("memory", "forget", query="bici")))
    await world.tap(card, "Aprobar")
    *_, log = await world.exchange("/log")
    assert "[olvidado]" in log.text and "olvidado" in card.text
    assert not world.sql("SELECT text FROM items WHERE text LIKE '%[forgotten]%'")


async def test_a_sheets_receipt_spells_its_numbers_and_dates_in_the_language(world):
    await world.start(LOCALGEM_LANGUAGE="es")
    rows = [["Luz", 1000.5, "=B1*2", date(2027, 1, 5)], ["TOTAL", "=SUM(B1:B1)", "=SUM(C1:C1)"]]
    (world.workspace / "a.xlsx").write_bytes(workbook(A=rows))
    cells = {"C1": "=B1*0.21", "D1": "2027-01-06"}
    setting = call("documents", "set_cells", path="a.xlsx", cells=cells)
    [done] = await world.exchange("Arregla a.xlsx", last(setting))
    assert "Luz (C1) una fórmula → 210,105" in done.text
    assert "Luz (D1) 5 ene 2027 → 6 ene 2027; TOTAL (C2) ahora es 210,105" in done.text


async def test_an_export_in_the_trash_is_forgotten_whichever_language_it_is_in(bot):
    await bot.exchange("/settings language español")
    await bot.run("memory", "remember", text="Mi clave es mazapán")
    await bot.exchange("exporta", last(call("memory", "export")))
    await bot.run("files", "delete", path="memoria.md")
    await bot.exchange("/settings language English")
    assert list(bot.home.glob("trash/**/*.md"))
    await bot.run("memory", "forget", query="clave mazapán")
    assert not list(bot.home.glob("trash/**/*.md"))


async def test_two_facts_that_are_kept_as_one_sentence_get_one_receipt(bot):
    await bot.taint()
    said = "acuerdate que me gusta Hugo y que suspendi mates"
    facts = ("Le gusta mucho Hugo", "Suspendió mates ayer que")
    first, second = (call("memory", "remember", text=text) for text in facts)
    [receipt] = await bot.exchange(said, last(calls(first, second)))
    assert receipt.text == f"✅ Remembered: {said}"


async def test_a_menus_question_gives_way_to_the_next_and_any_other_says_that_it_is_first(bot):
    [menu] = await bot.exchange("/settings")
    await bot.tap(menu, "Language")
    await bot.tap(menu, "Budget")
    await bot.tg.wait_for("How many dollars")
    await bot.exchange("3")
    await bot.tg.wait_for("Saved. Budget: $3.00")

    bot.tg.say("/connect mail")
    await until(lambda: bot.app.services.questions.waiting(HOME_CHAT))
    bot.tg.tap(menu, "Budget")
    await bot.tg.wait_for("First answer or cancel my question above")


@pytest.mark.parametrize(
    ("value", "spanish"),
    [
        (2.5, "2,5"),
        (2027, "2027"),
        ("2027-01-04", "4 ene 2027"),
        ("2027-01-04 09:30", "4 ene 2027 09:30"),
        ("2027-01", "ene 2027"),
        ("2026-27", "2026-27"),
        ("2010-11", "2010-11"),
        ("2027-02-30", "2027-02-30"),
    ],
)
def test_a_tables_value_is_shown_as_the_language_writes_it(value, spanish):
    assert cell_in_words(value) == str(value)
    with Language("es").spoken():
        assert cell_in_words(value) == spanish
        assert english(cell_in_words(value)) == str(value)


def test_a_rare_error_of_the_system_is_named_by_its_code():
    with Language("es").spoken():
        said = explain(OSError(errno.EINVAL, "Invalid argument"))
    assert (said, english(said)) == ("El sistema dio el error EINVAL", "Invalid argument")


async def test_a_setting_is_changed_by_the_label_that_its_menu_shows(world):
    await world.start(LOCALGEM_LANGUAGE="es")
    for change, shown in (("presupuesto 3,5", "3,50 USD"), ("Zona horaria: Tokio", "Tokio")):
        [saved] = await world.exchange(f"/settings {change}")
        assert saved.text.startswith("Guardado") and shown in saved.text


async def test_what_was_done_earlier_is_found_by_the_request_if_the_answer_names_nothing(bot):
    for text in ("Llamar al molino", "Sintrom a las nueve y a las diez para papá"):
        await bot.exchange(
            text, last(call("scheduler", "remind", text=text, at="2099-01-05T07:00"))
        )
    claim = "Ya lo tienes para mañana a las 7. [did earlier scheduler.remind]"
    [answer] = await bot.exchange("recuerdame llamar al molino", claim)
    assert "molino" in answer.text and "Sintrom" not in answer.text
    claim = "El del molino sigue. [did earlier scheduler.remind]"
    [answer] = await bot.exchange("quité el del sintrom para papá, y el otro?", claim)
    assert "Llamar al molino" in answer.text


async def test_a_false_claim_is_corrected_without_denying_what_was_done(bot):
    writing = call("files", "write", path="precio.txt", text="21")
    sent = await bot.exchange("hazlo", writing, *["Ya borré el informe. [did files.delete]"] * 2)
    assert "No file was deleted in this turn." in sent[-1].text


async def test_made_files_hold_no_english_and_a_sheets_dates_are_the_languages(world):
    await world.start(LOCALGEM_LANGUAGE="es", LOCALGEM_TIMEZONE="Europe/Madrid")
    table = "| Día | Pan |\n|---|---|\n| 2027-01-05 | 3 |"
    await world.exchange("hazlo", last(call("documents", "create", path="a.xlsx", markdown=table)))
    cell = load_workbook(world.workspace / "a.xlsx").active["A2"]
    assert (cell.value.date(), cell.number_format) == (date(2027, 1, 5), "d/m/yyyy")

    await world.run("calendar", "create", title="Boda", start="2099-01-05T10:00")
    [(event,)] = world.sql("SELECT text FROM calendar_events")
    assert "VTIMEZONE" in event and "COMMENT" not in event
