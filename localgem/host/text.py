"""Reading text in the encodings that people really save."""

from pathlib import Path

from localgem.errors import Problem
from localgem.words import size

LARGEST_TEXT = 50_000_000


def read_text(path: Path) -> str:
    if path.stat().st_size > LARGEST_TEXT:
        raise Problem(f"{path.name} is over the {size(LARGEST_TEXT)} limit for text. Split it.")
    return decode(path.read_bytes(), path.name)


def decode(content: bytes, name: str, declared: str | None = None) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=[declared] if declared else None).best()
    if best is None:
        raise Problem(f"{name} is not text, or its encoding is uncertain. It needs to be UTF-8.")
    return str(best)
