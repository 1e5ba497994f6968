"""Numbers as people write them: 1.234,56 €, (12.00), 1 234, 15%."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

CURRENCIES = (
    "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|RUB|UAH|PLN|CZK|HUF|RON|SEK|NOK|DKK|CAD|AUD|NZD|BRL|MXN|TRY"
    "|ZAR|SGD|HKD|KRW|AED|SAR|ILS|THB|IDR|BTC|EGP|NGN|KES|PKR|BDT|VND|PHP|MYR|TWD|ARS|CLP|COP|PEN"
    "|QAR|KWD|MAD|KZT|BGN|ISK|LKR|[Ee]uros?|kr|zł|Kč|Ft|Rs|Rp|RM|TL|Fr|lei|руб|грн|元|円|원"
)
# Ł is what £ becomes when an old file is taken for Central European.
UNIT = rf"(?:[A-Z]{{0,2}}\$|[Ł¢-¥\u20a0-\u20c0%]|(?:{CURRENCIES})\.?)"
AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{UNIT})? ?(?P<inner>[-+(])? ?"
    r"(?P<digits>\d(?:[\d.,' ]*\d)?|[.,]\d+)(?:[.,]-|\.)?(?P<power>[eE][-+]?\d{1,2})?"
    rf"(?P<close>\))? ?(?P<after>{UNIT}|CR|DR)?(?P<last>[-)])?"
)
PLAIN = re.compile(r"-?(?:0|[1-9]\d{0,14})(\.\d{1,2})?")
SPELLINGS = str.maketrans("−–’٫٬٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "--'.'" + "0123456789" * 2)
# By decimal mark. Groups of two are the Indian way: 1,23,456.
DIGITS = {
    mark: re.compile(
        rf"(?:0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:([{other} '])\d{{3}})(?:\1\d{{3}})*"
        rf"|[1-9]\d?(?:,\d\d)+,\d{{3}})?(?:[{mark}]\d+)?"
    )
    for mark, other in (".,", ",.")
}


class Amount(NamedTuple):
    # The value if the decimal mark is a point, and if it is a comma. None where that cannot be.
    point: float | None
    comma: float | None
    unit: str = ""

    def read(self, mark: str) -> float | None:
        return self.point if mark == "." else self.comma


@lru_cache(maxsize=50_000)
def amount(text: str) -> Amount | None:
    """None for what is not a number, and for codes such as 007 that would not survive as one."""
    if plain := PLAIN.fullmatch(text):
        return Amount(float(text), None if plain[1] else float(text))
    found = AMOUNT.fullmatch(unicodedata.normalize("NFKC", text).translate(SPELLINGS).lstrip("'"))
    if not found:
        return None
    marks = "".join(found[name] or "" for name in ("open", "sign", "inner", "close", "last"))
    if marks not in ("", "+", "-", "()"):
        return None
    point, comma = (_value(found["digits"], mark, found["power"] or "", marks) for mark in ".,")
    if point is None and comma is None:
        return None
    return Amount(point, comma, (found["before"] or "") + (found["after"] or ""))


def _value(digits: str, mark: str, power: str, signs: str) -> float | None:
    if not DIGITS[mark].fullmatch(digits) or digits.count(mark) > 1:
        return None
    whole, _, fraction = digits.partition(mark)
    value = float(f"{re.sub(r'[^0-9]', '', whole)}.{fraction}0{power}")
    return -value if signs in ("-", "()") else value
