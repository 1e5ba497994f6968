from tests.standins.gemini import call, grounded, needs_billing


async def test_a_grounded_search_gives_its_links_to_the_owner_and_not_the_model(bot, site):
    found = grounded("Rents rose 4%.", [("stats.example", "https://stats.example/r")], ["rents"])
    [reply] = await bot.exchange("Please do it", call("web", "search", query="rents"), found, "4%.")
    assert [request.grounded for request in bot.gm.requests] == [False, True, False]
    assert "Rents rose 4%." in bot.last_result
    assert "https://" not in bot.last_result
    assert reply.labels == ["stats.example", "🔎 rents"]
    assert site.queries == site.visits == []


async def test_a_key_without_grounding_uses_the_engines_and_asks_google_only_once(bot, site):
    site.results["rents"] = ["https://stats.example/r"]
    bot.gm.script(needs_billing())
    for _ in range(2):
        _, hits = await bot.run("web", "search", query="rents")
        assert hits == [
            {"title": "Hit 1", "url": "https://stats.example/r", "snippet": "Snippet 1"}
        ]
    assert len(bot.gm.requests) == 1


async def test_a_card_number_does_not_reach_an_engine(bot, site):
    bot.gm.script(needs_billing())
    done, _ = await bot.run("web", "search", query="who owns 4111 1111 1111 1111")
    [query] = site.queries
    assert query.startswith("who owns [")
    assert "1111 1111" not in query
    assert "found nothing" in done.result


async def test_engines_that_are_down_are_not_reported_as_an_empty_result(bot, site):
    bot.gm.script(needs_billing())
    await site.go_offline()
    done, _ = await bot.run("web", "search", query="rents")
    assert "could not be reached" in done.result
