"""Reading and searching a document of any kind."""

import re
import sqlite3
import unicodedata
import zipfile
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from localgem.kit.errors import Problem
from localgem.kit.formatting import count
from localgem.kit.language import english, for_model, tr
from localgem.kit.media import picture_for_model

from ..cache import Source, cached
from ..content import PICTURE, Shown, not_read_yet, page_numbers, ranges
from ..formats import TABLES, UNREADABLE, Kind, kind_of, parsing
from ..limits import MOST_CHARACTERS
from . import extract

MOST_PICTURES, PICTURES_ROOM = 8, 6_000_000
MOST_HITS, MOST_LISTED = 8, 100
# Scripts without spaces are indexed letter by letter, and found as phrases.
UNSPACED = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
GAP = "\u200b"


def preview(source: Source) -> Shown | None:
    return None if kind_of(source.path) == "other" else read(source, "")


def read(source: Source, pages: str) -> Shown:
    kind = kind_of(source.path)
    with parsing(source.path):
        if kind == "picture":
            return Shown("The picture follows.", [picture_for_model(source.path)])
        if kind == "pdf":
            from . import pdf

            return pdf.read(source, pages)
        if kind in TABLES:
            from ..tables.querying import describe

            return Shown(describe(source, pages))
        return _read_pieces(source, index(source, kind), pages)


def search(source: Source, query: str) -> Shown:
    kind = kind_of(source.path)
    if kind in TABLES:
        raise Problem(
            tr("A table is not searched that way.")
            + for_model("Use documents.query, with WHERE and LIKE.")
        )
    terms = search_terms(query)
    with parsing(source.path):
        db = index(source, kind)
    unit, total, note = db.execute("SELECT * FROM about").fetchone()
    every, some = matches(db, terms)
    units = english(count(total, unit.lower()))
    lines = [f"Of {units}, {len(every)} have all of the words and {len(some)} have some. {note}"]
    for number in list(dict.fromkeys(every + some))[:MOST_HITS]:
        lines.append(f"--- {unit} {number} ---\n{passage(db, terms, number)}")
    if rest := (every or some)[MOST_HITS:]:
        more = f", and {len(rest) - MOST_LISTED} more" if len(rest) > MOST_LISTED else ""
        lines.append(f"Matches not shown: {ranges(sorted(rest[:MOST_LISTED]))}{more}.")
    return Shown("\n".join(lines))


def search_terms(query: str) -> list[str]:
    terms = [_term(words) for words in re.findall(r'"[^"]+"|[^\s"]+', _searchable(query))[:30]]
    if not terms:
        raise Problem(tr("Give some words to search for."))
    return terms


def matches(db: sqlite3.Connection, terms: list[str]) -> list[list[int]]:
    """The pieces that have all of the terms, and those that have some, best first."""
    best = "SELECT rowid FROM words(?) ORDER BY rank"
    return [[n for (n,) in db.execute(best, [gap.join(terms)])] for gap in (" AND ", " OR ")]


def passage(db: sqlite3.Connection, terms: list[str], number: int) -> str:
    around = "SELECT snippet(words, 0, '', '', '…', 64) FROM words(?) WHERE rowid = ?"
    return str(db.execute(around, [" OR ".join(terms), number]).fetchone()[0]).replace(GAP, "")


def _term(words: str) -> str:
    """A phrase or the start of a word, quoted so that nothing in it is an operator."""
    if words.startswith('"'):
        return words
    # Many PDFs hold Arabic and Hebrew words back to front.
    if unicodedata.bidirectional(words[0]) in ("R", "AL"):
        return f'("{words}" OR "{words[::-1]}")'
    return f'"{words}"' + "*" * (len(words) > 3)


def index(source: Source, kind: Kind) -> sqlite3.Connection:
    if kind in ("other", "picture"):
        raise Problem(
            tr(
                "{name} has no text that I can get at. {unreadable}",
                name=source.path.name,
                unreadable=tr(UNREADABLE),
            )
        )

    def build(db: sqlite3.Connection) -> None:
        content = extract(source, kind)
        db.executescript("""
            CREATE TABLE about (unit, total, note);
            CREATE TABLE pieces (text);
            CREATE VIRTUAL TABLE words USING fts5(text, tokenize='porter unicode61');
        """)
        about = content.unit, len(content.pieces), content.note
        db.execute("INSERT INTO about VALUES (?, ?, ?)", about)
        db.executemany("INSERT INTO pieces VALUES (?)", zip(content.pieces))
        db.executemany("INSERT INTO words VALUES (?)", zip(map(_searchable, content.pieces)))

    return cached(source, "text", build)


def _searchable(text: str) -> str:
    return re.sub(UNSPACED, rf"{GAP}\g<0>{GAP}", unicodedata.normalize("NFKC", text))


def _read_pieces(source: Source, db: sqlite3.Connection, pages: str) -> Shown:
    unit, total, note = db.execute("SELECT * FROM about").fetchone()
    wanted = page_numbers(pages, total)
    sections: list[str] = []
    for number in wanted:
        (text,) = db.execute("SELECT text FROM pieces WHERE rowid = ?", [number]).fetchone()
        if sections and sum(map(len, sections)) + len(text) > MOST_CHARACTERS:
            break
        sections.append(f"--- {unit} {number} ---\n{text.strip()}" if total > 1 else text)
    notes = [note]
    if left_out := wanted[len(sections) :]:
        notes.append(not_read_yet(unit, left_out, total))
    names = list(dict.fromkeys(PICTURE.findall("".join(sections))))
    pictures = _pictures(source.path, names)
    if pictures:
        notes.append(f"Attached, in order: {', '.join(pictures)}.")
    if unseen := [name for name in names if name not in pictures]:
        notes.append(f"Pictures not shown: {', '.join(unseen)}.")
    text = "\n".join([" ".join(notes).strip(), *sections]).strip()
    return Shown(text or "The file has no text in it.", list(pictures.values()))


def _pictures(path: Path, names: list[str]) -> dict[str, tuple[str, bytes]]:
    pictures: dict[str, tuple[str, bytes]] = {}
    for name in names[:MOST_PICTURES]:
        unusable = suppress(Problem, KeyError, zipfile.BadZipFile)
        with unusable, zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
            pictures[name] = picture_for_model(Path(archive.extract(name, folder)))
        if sum(len(content) for _, content in pictures.values()) > PICTURES_ROOM:
            break
    return pictures
