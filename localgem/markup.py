"""Putting text into Markdown unchanged, and finding the URLs in text."""

import re
from collections.abc import Iterable

from localgem.formatting import shorten
from localgem.language import tr

_SPECIAL = re.compile(
    r"""
      [\\`*_~\[\]<>&|\#\n\r]
    | \A[-+=\s] | [!\s]\Z      # would join up with whatever stands before or after
    | :(?![^\W_]|[ /])         # with a backslash after it, would pass for a Windows drive
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"\A(\d+)([.)])(?=\s|&#|\Z)")

_PLAIN = r"""[^\s\x00-\x1f<>()\[\]{}"`\\|«»“”‘’…，。、；：！？（）【】「」]"""
_BRACKETED = rf"\((?>(?:{_PLAIN}|\({_PLAIN}*+\))*)\)|\[{_PLAIN}*+\]"
URL = re.compile(rf"(?i:https?)://(?:{_PLAIN}|{_BRACKETED})+(?<![.,;:!?'*~])")
SOURCES = re.compile(r"^\w+\s?: \[.*\]\(<\S+>\)$", re.MULTILINE)
# Only code may begin a line with these, however the line is dressed up.
RECEIPT_SIGN = re.compile(
    r"(?m)^([^\w\n]*?(?:\d+[.)][^\w\n]*?)?)"
    r"(?:[✅☑✔✓↩🔐]|&#0*(?:9989|9745|10003|10004|8617|128272);"
    r"|(?i:&#x0*(?:2705|2611|2713|2714|21a9|1f510);))\ufe0f? ?"
)


def escape(text: str) -> str:
    """Return one line of Markdown that renders as exactly `text`."""
    return _LIST_NUMBER.sub(r"\1\\\2", _SPECIAL.sub(_escape_character, text))


def _escape_character(match: re.Match[str]) -> str:
    character = match[0]
    # White space has no backslash escape, and a doubled backslash would pass for a network path.
    if character.isspace() or character == "\\":
        # Markdown has no way to name these control characters.
        return character if character in "\v\x1c\x1d\x1e\x1f\x85" else f"&#{ord(character)};"
    return "\\" + character


def fence(text: str, language: str = "") -> str:
    """Return a code block that holds `text`, whatever is in it."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    ticks = "`" * max(3, longest + 1)
    language = re.sub(r"[^\w+#.-]", "", language)
    return f"{ticks}{language}\n{text}\n{ticks}"


def cite(answer: str, sources: Iterable[tuple[str, str]]) -> str:
    """Return the answer, with a `SOURCES` line of links to these titles and addresses."""
    cited = " · ".join(f"[{escape(shorten(title, 40))}](<{url}>)" for title, url in sources)
    return answer + "\n\n" + tr("Sources: {links}", links=cited) if cited else answer


def without_links(text: str) -> str:
    """Return a model's words with no address that could pass for a source's."""
    return re.sub(r"(?i) ?https?://", " ", text)


def without_receipt_signs(markdown: str) -> str:
    """Return a model's words, unable to pass for a receipt or a card."""
    while RECEIPT_SIGN.search(markdown):
        markdown = RECEIPT_SIGN.sub(r"\1• ", markdown)
    return markdown


def find_urls(text: str) -> list[str]:
    """Return the http(s) URLs in `text`, without the punctuation of the sentence around them."""
    return URL.findall(text)
