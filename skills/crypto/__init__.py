"""Coin prices, from CoinGecko."""

import math
from urllib.parse import urlencode

from localgem.kit.formatting import shorten
from localgem.kit.language import tr, tr_later
from localgem.kit.public_api import PublicApi, figure
from localgem.markup import escape
from localgem.skill import Context, Effect, Json, Plan, Problem, Result, Skill

skill = Skill("crypto", "The price of a coin, from CoinGecko.", shared=True)

API = PublicApi("CoinGecko", "LOCALGEM_CRYPTO_URL", "https://api.coingecko.com")


@skill.action(Effect.READ)
async def price(ctx: Context, coin: str, currency: str = "USD", amount: float = 1) -> Result:
    """A coin's price and its change over a day, and what `amount` of it is worth."""
    found, *namesakes = await _find(ctx, coin.strip())
    markets = await API.get(
        ctx,
        "/api/v3/coins/markets",
        {"ids": found["id"], "vs_currency": currency.lower()},
        refusals={
            400: tr(
                "CoinGecko has no prices in {currency}. Its price in USD can be converted.",
                currency=currency,
            )
        },
    )
    if not markets or markets[0]["current_price"] is None:
        raise Problem(
            tr("CoinGecko lists {name}, but has no price for it now.", name=found["name"])
        )
    market = markets[0]
    query = urlencode({"ids": found["id"], "vs_currencies": currency.lower()})
    data: Json = {
        "coin": f"{found['name']} ({found['symbol']})",
        "price": market["current_price"],
        "currency": currency.upper(),
        "worth": float(f"{amount * market['current_price']:.12g}"),
        "change_24h_percent": market["price_change_percentage_24h"],
        "market_cap": market["market_cap"],
        "as_of": market["last_updated"],
        "source": "CoinGecko",
        "to_watch": {
            "url": f"{API.root(ctx)}/api/v3/simple/price?{query}",
            "near": f".{currency.lower()}:",
        },
    } | ({"same_name": [other["id"] for other in namesakes[:3]]} if namesakes else {})
    lines = [
        tr(
            "{coin} is {price} {currency} on CoinGecko.",
            coin=data["coin"],
            price=figure(data["price"]),
            currency=data["currency"],
        )
    ]
    if (change := data["change_24h_percent"]) is not None:
        down = tr_later("That is down {percent:.1f}% in a day.")
        up = tr_later("That is up {percent:.1f}% in a day.")
        lines.append(tr(down if change < 0 else up, percent=abs(change)))
    if amount != 1:
        lines.append(
            tr(
                "{amount:.12g} of it is worth {worth} {currency}.",
                amount=amount,
                worth=figure(data["worth"]),
                currency=data["currency"],
            )
        )
    return Result(data, view=escape(" ".join(lines)), source=False)


@price.plan
async def _plan(ctx: Context, coin: str, amount: float) -> Plan:
    if not coin.strip() or not math.isfinite(amount):
        raise Problem(tr("Name a coin, such as bitcoin or ETH, and an ordinary amount."))
    return Plan(tr("Get the price of {coin}", coin=shorten(coin)), details={tr("coin"): coin})


async def _find(ctx: Context, words: str) -> list[Json]:
    """The coins with just that name or ticker, largest first: imitations borrow both."""
    coins = (await API.get(ctx, "/api/v3/search", {"query": words}))["coins"]
    exact = [
        coin
        for coin in coins
        if words.casefold() in (coin[field].casefold() for field in ("id", "symbol", "name"))
    ]
    if not exact:
        close = ", ".join(coin["id"] for coin in coins[:5])
        advice = (
            tr("The closest are: {coins}.", coins=close) if close else tr("Check the spelling.")
        )
        raise Problem(
            tr(
                "CoinGecko has no coin called “{words}”. {advice}",
                words=shorten(words),
                advice=advice,
            )
        )
    return sorted(exact, key=lambda coin: coin["market_cap_rank"] or math.inf)
