"""The router's choices. The examples were written for this file and are model-labelled."""

import csv
import os
from pathlib import Path

import pytest

from localgem.agent.router import MAX_LENGTH, route

LOOKUPS = {
    "question": [
        "when did the berlin wall come down",
        "what team does lebron james play for?",
        "Why is the sky blue ?",
        "how do vaccines work",
        "What’s the tallest building in Asia?",
        "is pluto a planet",
    ],
    "quiz": [
        "Lusaka is the capital of which country?",
        "The Beatles split in 1970. Who was their drummer?",
        "In which city would you find the Spanish Steps?",
        "Name the longest river in Asia.",
        "the boiling point of water in kelvin is",
    ],
    "keywords": ["weather in paris", "tesla share price", "usd to inr", "time in lima"],
    "courtesy": [
        "hey gem, could you tell me who invented the zip please",
        "tell me about black holes",
        "define ubiquitous",
    ],
    "here and now": [
        "will it rain tomorrow",
        "do i need an umbrella today",
        "who won the game last night",
        "what's happening in ukraine today",
        "what time is it in tokyo",
    ],
    "idle pronoun": [
        "who sang i will always love you",
        "Which actor won an Oscar for his role in My Left Foot?",
        'Who had a hit in 1984 with "I Just Called to Say I Love You"?',
        "What is the name of the ship that carried Darwin?",
        "what language do they speak in brazil?",
        "how long should i boil an egg",
        "when did the us enter ww2",
    ],
    "homely word": ["what is the speed of light", "who has the most points in nba history"],
}

FOR_THE_AGENT = {
    "own data": [
        "what is my balance",
        "What Is My Balance",
        "any new emails",
        "what's on today",
        "what alarms are set",
        "when is the next meeting",
        "what song is playing",
        "is the front door locked",
        "what's the temperature in the living room",
        "How long does a transfer take?",
    ],
    "own people": ["has Sam replied", "where does sarah live", "any news from Sam"],
    "order": [
        "play the news",
        "book a table for two in New York City",
        "what's the weather? also set a timer",
        "find the weather report and send it to Tom",
        "Who won the 1998 World Cup? Write a summary.",
    ],
    "follow-up": [
        "and tomorrow?",
        "what about her?",
        "summarise that PDF",
        "what is the total on page 3?",
        "is this a scam?",
        "what team does she play for",
        "who sings that",
        "what's the population",
        "where is the restaurant",
        "why?",
    ],
    "small talk": ["how are you", "what's up", "what can you do", "that is good news"],
    "reference": [
        "what is on https://example.com",
        "who wrote notes.txt",
        "how big is ~/Videos",
        r"how big is C:\Users",
        "who is ada@example.com",
    ],
    "several lines": ["who wrote Emma\nwho wrote Dracula"],
    "other language": ["¿qué tengo mañana?", "明日の予定は？"],
    "no words": ["", "  ", "?", "👍", "please", "tell me ", "\x00"],
}


def cases(groups: dict[str, list[str]]) -> list[object]:
    return [
        pytest.param(text, id=f"{group}: {text!a}")
        for group, texts in groups.items()
        for text in texts
    ]


@pytest.mark.parametrize("text", cases(LOOKUPS))
def test_a_public_question_is_a_lookup(text: str) -> None:
    assert route(text) == "lookup"


@pytest.mark.parametrize("text", cases(FOR_THE_AGENT))
def test_everything_else_goes_to_the_agent(text: str) -> None:
    assert route(text) == "agent"


def test_a_long_message_goes_to_the_agent() -> None:
    question = "who invented the telescope "
    assert route(question * 2) == "lookup"
    assert route(question * MAX_LENGTH) == "agent"


@pytest.mark.skipif(not os.environ.get("LOCALGEM_TEST_DATA"), reason="needs LOCALGEM_TEST_DATA")
@pytest.mark.parametrize(
    ("label", "least", "most"), [("lookup", 0.65, 1), ("agent", 0, 0.01), ("chat", 0, 0.02)]
)
def test_share_of_clinc150_sent_to_lookup(label: str, least: float, most: float) -> None:
    path = Path(os.environ["LOCALGEM_TEST_DATA"], "clinc150", "routes.tsv")
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        routes = [route(row["text"]) for row in rows if row["route"] == label]
    assert least <= routes.count("lookup") / len(routes) <= most
