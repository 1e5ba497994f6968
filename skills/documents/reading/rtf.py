"""Rich text. striprtf drops how text looks, so that is first written into the text."""

import re
from collections.abc import Iterator
from itertools import pairwise

from striprtf.striprtf import font_table_group, rtf_to_text

from localgem.kit.html import markdown_table, marked, merged_label
from localgem.kit.language import tr
from localgem.kit.text import decode

from ..cache import Source

# Control characters, which a document has no use for, enclose each look and end each cell.
LOOKS = {"strike": "\1", "striked": "\1", "deleted": "\1", "super": "\2", "up": "\2", "v": "\3"}
CELL, AS_ABOVE = "\4", "\5"
PICTURE_DATA = re.compile(rb"[0-9a-f]{60,}\r?\n(?:[0-9a-f]{60,}\s*)+|[0-9a-f]{500,}")
ASIDES = re.compile(r"\{(?:\\\*)?\\(footnote|annotation|header|footer)[lrf]?\b")
TOKEN = re.compile(rf"{ASIDES.pattern}|\\([a-z]+)(-?\d+)? ?|\\.|[{{}}]", re.DOTALL)
# striprtf skips the numbers of lists, and its pattern for links can swallow the text between two.
WORDS = {"cell": CELL, "listtext": "", "pntext": "", "fldinst": r"\fldinst\b0 "}


def text(source: Source) -> str:
    content = source.path.read_bytes()
    if source.printed:
        # A group that begins so, with a word that nobody knows, is passed over.
        content = re.sub(rb"\{(\\\*)?\\annotation\b", rb"{\\*\\unprinted", content)
    return as_text(content, source.path.name)


def wrapped_html(content: bytes) -> str:
    """Outlook keeps a page's tags in groups of their own, and marks what is only there for RTF."""

    def fonts(only_rtf: re.Match[str]) -> str:
        """They say which code page the text is in."""
        kept = re.findall(r"\\[\\{}]|([{}])|(\\f\d+)", only_rtf[0])
        return "".join(brace or (font and f"{font} ") for brace, font in kept) + "{}"

    source = re.sub(
        r"(?s)\\htmlrtf1?(?!\d).*?\\htmlrtf0 ?", fonts, _source(content, tr("The mail"))
    )
    return _plain(re.sub(r"\\\*\\htmltag\d+ ?", "", source))


def _source(content: bytes, name: str) -> str:
    content = PICTURE_DATA.sub(b"", content).replace(b"\0", b" ")
    page = re.search(rb"\\ansicpg(\d+)", content)
    # Binary pictures are skipped by their length, so there each byte must stay one character.
    declared = "latin-1" if rb"\bin" in content else f"cp{int(page[1]) if page else 1252}"
    return decode(content, name, declared)


def _plain(source: str) -> str:
    # striprtf would give a font without a code page that of the next on its line.
    fonts: str = font_table_group(source)  # type: ignore[no-untyped-call]
    source = source.replace(fonts, fonts.replace(";", ";\n"), 1)
    plain: str = rtf_to_text(source, errors="replace")  # type: ignore[no-untyped-call]
    # A character beyond the first 65,536 comes in two halves.
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_text(content: bytes, name: str) -> str:
    plain = _plain("".join(_annotated(_source(content, name))))
    plain = re.sub("(?s)\3(.*?)\3", "", re.sub(r"([\x01-\x03])\1", "", plain))
    plain = re.sub("(?s)\2(.*?)\2", lambda run: marked(run[1], raised=True), plain)
    plain = re.sub("(?s)\1(.*?)\1", lambda run: marked(run[1], struck=True), plain)

    def table(rows: re.Match[str]) -> str:
        cells = [row.split(CELL)[:-1] for row in rows[0].strip("\n").split("\n")]
        for above, row in pairwise(cells):
            for column, (label, own) in enumerate(zip(above, row, strict=False)):
                row[column] = merged_label(label) if own.strip() == AS_ABOVE else own
        return f"\n{markdown_table(cells)}\n\n"

    return (
        re.sub(f"(?m)(?:^.*{CELL} *\n)+", table, plain).replace(CELL, " | ").replace(AS_ABOVE, "")
    )


def _annotated(source: str) -> Iterator[str]:
    looks, end, in_cell, merged = set[str](), 0, False, [""]
    outer: list[tuple[set[str], str]] = []
    for token in TOKEN.finditer(source):
        yield source[end : token.start()]
        (aside, word, number), end, before = token.groups(), token.end(), looks
        if token[0][0] == "{":
            outer.append((looks, "]" if aside else ""))
            yield rf"{{ [{aside}:" if aside else "{"
        elif token[0] == "}":
            looks, closing = outer.pop() if outer else (looks, "")
            yield "".join(before ^ looks) + closing + "}"
        else:
            if word in LOOKS:
                looks = looks - {LOOKS[word]} if number == "0" else looks | {LOOKS[word]}
            elif word in ("plain", "nosupersub"):
                looks = set() if word == "plain" else looks - {LOOKS["super"]}
            # A row's cells are defined before their text, each up to its "cellx".
            if word in ("trowd", "cellx"):
                merged = [""] if word == "trowd" else [*merged, ""]
            elif word == "clvmrg":
                merged[-1] = AS_ABOVE
            elif word == "cell" and len(merged) > 1:
                yield merged.pop(0)
            # Within a cell, a paragraph must not end the row's line.
            in_cell = word == "intbl" or (in_cell and word not in ("pard", "row"))
            spelt = " " if in_cell and word in ("par", "line") else WORDS.get(word, token[0])
            # A control word needs its space, now that text may follow it.
            gap = " " if word and spelt == token[0] and spelt[-1] != " " else ""
            yield spelt + gap + "".join(before ^ looks)
    yield source[end:]
