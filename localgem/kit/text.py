"""Reading text in the encodings that people really save."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from localgem.errors import Problem
from localgem.formatting import size
from localgem.language import tr

LARGEST_TEXT = 50_000_000
# Servers say this of every page unless they are told otherwise.
SERVERS_DEFAULT = "iso-8859-1"
# A few signs or accents do not tell the Latin code pages apart, so the owner's country does.
WESTERN = "cp1252"
LATIN = {
    "cp1250": "AL BA CZ HR HU MD ME PL RO RS SI SK",
    "cp1254": "AZ TR",
    "cp1257": "EE LT LV",
    "cp1258": "VN",
}
# It takes this many words to tell other scripts apart.
TELLING = 20
OTHER_SCRIPTS = {
    "cp1251": "BG BY KG KZ MK RS RU UA",
    "cp1253": "CY GR",
    "cp1255": "IL",
    "cp1256": "AE BH DZ EG IQ IR JO KW LB LY MA OM QA SA SY TN YE",
    "cp874": "TH",
    "cp932": "JP",
    "cp949": "KR",
    "gb18030": "CN",
    "big5hkscs": "HK MO TW",
}
POUNDS = re.compile(rb"\xa3 ?\d|\d ?\xa3(?![\w\x80-\xff])")
# A few accents or signs could be letters of any script, but those fill whole words.
WORD = re.compile(rb"(?<![@-~])[@-~]*+[\x80-\x9f\xa1-\xff][@-~\x80-\x9f\xa1-\xff]*")
# In Japan's code page, every katakana begins with this byte.
KATAKANA = 0x83
# Longest first, as one begins like another.
BYTE_ORDERS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
UNCERTAIN = (
    "The file does not say its encoding, and was read as {}. If letters look wrong, tell the "
    "owner that the encoding is uncertain and to save it as UTF-8."
)


class Decoded(NamedTuple):
    text: str
    # For the reader, when the encoding had to be inferred and so may be wrong.
    caution: str = ""


def read_text(path: Path, zone: object = "") -> str:
    return read_decoded(path, zone).text


def read_decoded(path: Path, zone: object = "") -> Decoded:
    """`zone` is the owner's time zone, for a file that may have been saved in their region."""
    return _decoded(_content(path), path.name, None, zone)[0]


def decode(content: bytes, name: str, declared: str | None = None) -> str:
    """`declared` is what a header or a mail part says, which is not always true."""
    return _decoded(content, name, declared)[0].text


def extended(path: Path, text: str, zone: object) -> bytes:
    """A file's bytes exactly as they are, and then this text in the file's own encoding."""
    content = _content(path)
    return content + _encoded(text, _encoding_of(content, path, zone), path)


def rewritten(path: Path, change: Callable[[str], str], zone: object) -> bytes:
    """A file's text after `change`, in its own encoding and with its byte order mark."""
    content = _content(path)
    text = content.decode(encoding := _encoding_of(content, path, zone))
    if _encoded(text, encoding, path) != content:
        raise Problem(
            tr("{name} cannot be changed without harm. Save it as UTF-8 first.", name=path.name)
        )
    mark = "\ufeff" * text.startswith("\ufeff")
    return _encoded(mark + change(text.removeprefix(mark)), encoding, path)


def _encoding_of(content: bytes, path: Path, zone: object) -> str:
    marked = (order for order in BYTE_ORDERS if content.startswith("\ufeff".encode(order)))
    return next(marked, "") or _decoded(content, path.name, None, zone)[1].removesuffix("-sig")


def _encoded(text: str, encoding: str, path: Path) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise Problem(
            tr(
                "{name} is saved in a way that cannot hold “{text}”, so I left it as it is. Leave "
                "that character out, or save the file as UTF-8 first.",
                name=path.name,
                text=text[error.start],
            )
        ) from error


def _content(path: Path) -> bytes:
    if path.stat().st_size > LARGEST_TEXT:
        raise Problem(
            tr(
                "{name} is over the {size} limit for text. Split it.",
                name=path.name,
                size=size(LARGEST_TEXT),
            )
        )
    return path.read_bytes()


def _page_of(zone: str, pages: dict[str, str]) -> str | None:
    from importlib.resources import files

    table = (files("tzdata") / "zoneinfo" / "zone.tab").read_text("utf-8")
    countries = set(re.findall(rf"(?m)^(\w\w)\t\S+\t{re.escape(zone)}(?!\S)", table))
    return next((page for page, users in pages.items() if countries & set(users.split())), None)


def _is_other_script(word: bytes) -> bool:
    plain = len(word.decode("ascii", "ignore"))
    return KATAKANA in word or len(word) - plain > min(max(1, 2 * plain), 5)


def _candidates(content: bytes, zone: str) -> list[str] | None:
    """The encodings that the owner's region makes likely. None is any."""
    words = {found[0] for found in islice(WORD.finditer(content), 10_000)}
    if b"\0" in content or not words:
        return None
    if 2 * sum(map(_is_other_script, words)) >= len(words):
        own = len(words) < TELLING and _page_of(zone, OTHER_SCRIPTS)
        return [own] if own else None
    if zone or POUNDS.search(content):
        return [_page_of(zone, LATIN) or WESTERN]
    return [WESTERN, *LATIN]


def _decoded(
    content: bytes, name: str, declared: str | None, zone: object = ""
) -> tuple[Decoded, str]:
    for stated in ("utf-8-sig", declared):
        with suppress(UnicodeError, LookupError):
            # UTF-16 and much binary data are valid UTF-8 too, but for their zero bytes.
            if stated and stated.lower() != SERVERS_DEFAULT and b"\0" not in content:
                return Decoded(content.decode(stated)), stated
    import chardet

    likely = _candidates(content, str(zone))
    found = chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        include_encodings=likely,
        no_match_encoding=likely[0] if likely else WESTERN,
        max_bytes=len(content),
        prefer_superset=True,
    )
    with suppress(UnicodeError, LookupError):
        if encoding := found["encoding"]:
            caution = UNCERTAIN.format(encoding) if found["confidence"] < 1 else ""
            return Decoded(content.decode(encoding), caution), encoding
    raise Problem(
        tr("{name} is not text, or its encoding is uncertain. Save it as UTF-8.", name=name)
    )
