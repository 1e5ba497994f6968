"""The one number that a watch compares with its threshold."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from localgem.kit.amounts import Amount, amounts_in
from localgem.kit.formatting import shorten
from localgem.kit.language import for_model, joined, number, tr
from localgem.skill import Problem

WRITES_A_POINT = re.compile(r"(en|ja|zh|ko|th|he|hi|ms|ar|fil)\b.*|es-(mx|us)|\w+-ch")
MOST_NAMED = 5
_MONEY = r"\W{0,3}[A-Z]{0,3}\W{0,2}\d[\d.,]*"
FORMER = re.compile(rf"~~.*?~~|\b(?:was|rrp|msrp|(?:list|regular) price){_MONEY}", re.IGNORECASE)
NO_PRICE = re.compile(
    rf"\b(?:save|over|delivery|shipping){_MONEY}|\d[\d.,]*\W{{0,3}}(?:off|delivery|shipping)\b(?!:)",
    re.IGNORECASE,
)
REDUCED = re.compile(r"\b(?:now|sale|deal|offer)(?: price| only)?\b(\W{0,4}\d.*)", re.IGNORECASE)


def amounts(lines: Sequence[str], language: str) -> list[float]:
    """The amounts of money if there are any, else the bare numbers."""
    found = [amount for line in lines for amount in amounts_in(line)]
    if not found:
        raise Problem(tr("There is no number in “{lines}”.", lines=shorten(" ".join(lines))))
    money = [amount for line in lines for amount in _money(line)]
    return [_value(amount, language) for amount in money or found]


def only(values: Sequence[float]) -> float:
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 1:
        named = joined("; ", map(shown, distinct[:MOST_NAMED]))
        raise Problem(
            tr(
                "There are {n} numbers there ({numbers}). Say which, by the words before it.",
                n=len(distinct),
                numbers=named,
            )
            + for_model("Give those in `near`, or use `css`.")
        )
    return distinct[0]


def declared(data: Any) -> Iterator[float]:
    """The prices in schema.org data, which always have a decimal point."""
    if isinstance(data, dict):
        price = str(data.get("price", data.get("lowPrice", ""))).strip()
        if re.fullmatch(r"\d+(\.\d+)?", price):
            yield float(price)
            return
        data = [data.get(name) for name in ("@graph", "mainEntity", "offers", "priceSpecification")]
    if isinstance(data, list):
        for part in data:
            yield from declared(part)


def on_show(declared: float, lines: Sequence[str], language: str) -> float:
    """The price that a visitor sees, since what a shop declares often lags behind a sale."""

    def is_in(found: Sequence[Amount]) -> bool:
        return any(declared in (amount.point, amount.comma) for amount in found)

    def reduced(near: Sequence[str]) -> list[Amount]:
        return [a for line in near for m in REDUCED.finditer(line) for a in _money(m[1])[:1]]

    # Struck text is marked piece by piece, as in ~~£~~~~50~~.
    lines = [re.sub("~~( ?)~~", r"\1", NO_PRICE.sub(" ", line)) for line in lines]
    current = [FORMER.sub(" ", line) for line in lines]
    place = next((n for n, line in enumerate(lines) if is_in(_money(line))), None)
    if place is None:
        found = reduced(current) or [amount for line in current for amount in _money(line)]
    else:
        around = [current[n] for n in (place, place + 1, place - 1) if 0 <= n < len(lines)]
        found = reduced(around)
        if not (found or is_in(_money(current[place]))):
            found = next(filter(None, map(_money, around)), [])
    if not found or is_in(found):
        return declared
    return only([_value(amount, language) for amount in found])


def shown(value: float) -> str:
    places = len(f"{value:.10f}".rstrip("0").partition(".")[2])
    return number(value, f",.{places}f")


def _money(line: str) -> list[Amount]:
    return [amount for amount in amounts_in(line) if amount.unit not in ("", "%")]


def _value(amount: Amount, language: str) -> float:
    if amount.side:
        raise Problem(
            tr(
                "An amount marked {side} could be above zero or below it. Watch it for any change "
                "instead.",
                side=amount.side,
            )
        )
    if amount.point is None or amount.comma is None or amount.point == amount.comma:
        return amount.point or amount.comma or 0.0
    # "1,234" and "1.234": a thousand in one country, and little more than one in the next.
    if not language and not re.search("[$£¥₹]", amount.unit):
        raise Problem(
            tr(
                "The number could be thousands or decimals ({point:g} or {comma:g}), and the page "
                "does not name its language. Watch it for any change instead.",
                point=amount.point,
                comma=amount.comma,
            )
        )
    return amount.point if WRITES_A_POINT.fullmatch(language or "en") else amount.comma
