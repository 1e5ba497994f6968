"""Reading text in the encodings that people really save."""

import codecs
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from localgem.errors import Problem
from localgem.words import size

LARGEST_TEXT = 50_000_000
# Enough of a file to tell its encoding by.
SAMPLE = 200_000
# With no other clue, as in a bank's export, a detector takes the £ or € of Windows for a letter.
ONLY_CURRENCY = re.compile(rb"(?:[\t-\x7f]|[\x80\xa3](?= ?-?\d)|(?<=[\d ])\x80)*+")


class Decoded(NamedTuple):
    text: str
    # For the reader, when the encoding had to be inferred and so may be wrong.
    caution: str = ""


def read_text(path: Path) -> str:
    return read_decoded(path).text


def read_decoded(path: Path) -> Decoded:
    if path.stat().st_size > LARGEST_TEXT:
        raise Problem(f"{path.name} is over the {size(LARGEST_TEXT)} limit for text. Split it.")
    return _decoded(path.read_bytes(), path.name, None)


def decode(content: bytes, name: str, declared: str | None = None) -> str:
    """`declared` is what a header or a mail part says, which is not always true."""
    return _decoded(content, name, declared).text


def _decoded(content: bytes, name: str, declared: str | None) -> Decoded:
    marked = content.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for certain in (None if marked else declared, "utf-8-sig"):
        with suppress(UnicodeError, LookupError):
            # UTF-16 and much binary data are valid UTF-8 too, but for their zero bytes.
            if certain and "\0" not in (text := content.decode(certain)):
                return Decoded(text)
    import chardet

    # In a long file, the few lines that tell encodings apart may be anywhere.
    sample = content
    if len(content) > SAMPLE and b"\0" not in content:
        sample = b"\n".join(line for line in content.splitlines() if not line.isascii())
    found = chardet.detect(
        sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )
    with suppress(UnicodeError, LookupError):
        if encoding := "cp1252" if ONLY_CURRENCY.fullmatch(sample) else found["encoding"]:
            caution = (
                f"The file does not say its encoding, and was read as {encoding}. If letters look "
                "wrong, tell the owner that the encoding is uncertain and to save it as UTF-8."
            )
            return Decoded(content.decode(encoding), "" if marked else caution)
    raise Problem(f"{name} is not text, or its encoding is uncertain. Save it as UTF-8.")
