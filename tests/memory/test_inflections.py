"""Finding a word by another of its forms, in each language and whichever one is set."""

import pytest
from localgem.bundled.memory import recall

from tests.memory.helpers import crowd, do, found, log_messages

# What is kept, and a query that shares no word with it.
PAIRS = {
    "es": {
        "Lucía es alérgica al marisco": "alergias",
        "Compramos un sofá verde": "comprar",
        "Hay dos gatas en casa": "gato",
        "Faltan luces en el patio": "luz",
    },
    "de": {
        "Mein Kind mag Spinat": "Kindern",
        "Wir haben ein Sofa gekauft": "kaufen",
        "Die Bücher liegen oben": "Buch",
        "The owner buys Blumen for Oma": "Blume",
    },
    "fr": {
        "Léa monte deux chevaux": "cheval",
        "Nous achetons du pain bio": "acheter",
        "Paul travaillait à Lyon": "travaille",
    },
    "pt": {
        "Rui adora limões": "limão",
        "Comprei um sofá verde": "compramos",
        "Faço duas viagens por ano": "viagem",
        "Temos três cães": "cão",
    },
    "ru": {
        "Мы завели собаку": "собака",
        "Подарок лежит в шкафу": "подарки",
    },
}
PEOPLE = {
    "es": ("Inés", "hija", "hijas"),
    "de": ("Jonas", "Sohn", "Söhnen"),
    "fr": ("Luc", "neveu", "neveux"),
    "pt": ("Rui", "irmão", "irmãos"),
    "ru": ("Маша", "", "Машу"),
}


@pytest.mark.parametrize("language", PAIRS)
async def test_facts_notes_messages_and_people_are_found_by_another_form(bot, language):
    pairs = PAIRS[language]
    log_messages(bot, *pairs)
    for text in pairs:
        await do(bot, "memory.remember", text=text)
        await do(bot, "memory.note", title=str(list(pairs).index(text)), content=text)
    for text, query in pairs.items():
        hits = await do(bot, "memory.search", query=query)
        assert {hit["kind"] for hit in hits if hit["text"] == text} == {"fact", "note", "message"}
        assert text in recall.recalled(bot.context("memory"), query, known=())

    name, relationship, query = PEOPLE[language]
    await do(bot, "people.save", name=name, relationship=relationship)
    assert [person["name"] for person in await do(bot, "people.find", name=query)] == [name]
    assert name in bot.app.catalogue.recalled(query)


async def test_a_german_word_is_not_lost_for_being_a_common_one_in_english(bot):
    await do(bot, "memory.remember", text="Den Kindern schmeckt Spinat")
    crowd(bot)
    assert await found(bot, "was mag das kind") == ["Den Kindern schmeckt Spinat"]
    assert "Spinat" in bot.app.catalogue.recalled("was mag das kind")


async def test_english_words_and_names_do_not_get_the_endings_of_other_languages(bot):
    log_messages(bot, "I hope to win", "The pain is gone")
    await do(bot, "people.save", name="Mario")
    assert await found(bot, "wine") == await found(bot, "paint") == []
    assert "Mario" not in bot.app.catalogue.recalled("Llama a Maria")


async def test_an_index_from_before_is_searched_as_it_is(bot):
    await do(bot, "memory.remember", text="Mein Kind mag Spinat")
    with bot.app.services.db.transaction() as session:
        session.connection().exec_driver_sql("DROP TABLE memory_terms_used")
        session.connection().exec_driver_sql("UPDATE schemas SET version = 0 WHERE name = 'memory'")
    await bot.restart()
    assert await found(bot, "Kindern") == ["Mein Kind mag Spinat"]
