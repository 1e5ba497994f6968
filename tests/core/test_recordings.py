"""Real Interactions traffic, replayed through our client."""

import json

import pytest
import yaml

from localgem.gemini import steps
from localgem.gemini.client import Request
from localgem.gemini.search import grounded
from tests.standins.evidence import outside
from tests.standins.gemini import raw_events

ASK = Request("chat", [steps.user_input("hi")])


def recorded(name):
    return outside(f"gemini-recordings/vercel-ai/{name}").read_text()


def as_stream(interaction):
    """A unary recording's steps, each arriving whole."""
    starts = [
        {"event_type": "step.start", "index": index, "step": step}
        for index, step in enumerate(interaction["steps"])
    ]
    end = {"event_type": "interaction.completed", "interaction": interaction}
    return raw_events(map(json.dumps, [*starts, end]))


async def test_a_streamed_call_is_rebuilt_exactly_as_the_real_service_took_it_back(bot):
    path = outside("gemini-recordings/pydantic-ai/test_stateless_tool_history_stream.yaml")
    first, second, third = yaml.safe_load(path.read_text())["interactions"]
    bot.gm.script(
        *(raw_events(exchange["response"]["body"]["content"]) for exchange in (first, second))
    )
    accepted = third["request"]["body"]["content"]["input"]
    assert (await bot.app.services.gemini.generate(ASK)).steps == accepted[1:3]
    assert (await bot.app.services.gemini.generate(ASK)).steps == accepted[4:6]


async def test_every_interactions_recording_replays(bot):
    folder = outside("gemini-recordings/vercel-ai")
    files = [path for path in folder.iterdir() if path.suffix in (".txt", ".json")]
    files = [path for path in files if "429" not in path.name]
    assert len(files) == 11
    for path in files:
        text = path.read_text()
        bot.gm.script(raw_events(text) if path.suffix == ".txt" else as_stream(json.loads(text)))
        reply = await bot.app.services.gemini.generate(ASK)
        if "tool-call-step1" in path.name:
            assert reply.calls[0]["arguments"] == {"location": "San Francisco"}
        else:
            assert reply.text
        assert reply.usage["total_input_tokens"]


@pytest.mark.parametrize("name", ["google-search.chunks.txt", "google-search.json"])
async def test_a_recorded_search_gives_sources_and_suggestions(bot, name):
    text = recorded(name)
    bot.gm.script(raw_events(text) if name.endswith("txt") else as_stream(json.loads(text)))
    found = await grounded(bot.app.services.gemini, ASK)
    assert {hit.title for hit in found.suggestions} == set(found.reply.searches)
    assert len(found.sources) > 1
    assert all(hit.url.startswith("https://") for hit in found.sources + found.suggestions)


async def test_unusual_line_separators_survive_the_stream(bot):
    events = [
        {"event_type": "step.start", "index": 0, "step": {"type": "model_output"}},
        {"event_type": "step.delta", "index": 0, "delta": steps.text_block("a\u2028b\x85c")},
        {"event_type": "interaction.completed", "interaction": {"status": "completed"}},
    ]
    bot.gm.script(raw_events(map(json.dumps, events)))
    assert (await bot.app.services.gemini.generate(ASK)).text == "a\u2028b\x85c"
