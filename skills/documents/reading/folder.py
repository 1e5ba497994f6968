"""Reading and searching all the documents in a folder, saying which were left out and why."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing

from localgem.kit.errors import Problem
from localgem.kit.formatting import count, shorten
from localgem.kit.language import english

from ..cache import Source
from ..content import Locked, Shown, not_read_yet, page_numbers
from ..formats import kind_of, parsing
from ..limits import LONGEST_FOLDER_SEARCH, MOST_CHARACTERS
from .paging import index, matches, passage, search_terms

SHORTEST_SHARE = 600
MOST_PASSAGES = 4


def read(files: dict[str, Source], pages: str) -> Shown:
    """The start of each file. `pages` counts files."""
    wanted, names = page_numbers(pages, len(files)), list(files)
    chosen = {
        names[n - 1]: files[names[n - 1]] for n in wanted[: MOST_CHARACTERS // SHORTEST_SHARE]
    }
    notes, sections, share = list[str](), [], MOST_CHARACTERS // len(chosen)
    for name, db in _opened(chosen, notes):
        text = "\n".join(piece for (piece,) in db.execute("SELECT text FROM pieces")).strip()
        more = "\n[It goes on. Read or search this file for the rest.]" * (len(text) > share)
        sections.append(f"--- {name} ---\n{text[:share]}{more}")
    rest = (
        [not_read_yet("File", wanted[len(chosen) :], len(files))] if wanted[len(chosen) :] else []
    )
    return Shown("\n".join([*rest, *_gaps(notes), *sections]))


def search(files: dict[str, Source], query: str) -> Shown:
    terms, notes, hits = search_terms(query), list[str](), []
    for name, db in _opened(files, notes):
        (unit,) = db.execute("SELECT unit FROM about").fetchone()
        every, some = matches(db, terms)
        held = sum(bool(matches(db, [term])[0]) for term in terms) if some else 0
        for place, number in enumerate(list(dict.fromkeys(every + some))[:MOST_PASSAGES]):
            text = f"--- {name}, {unit.lower()} {number} ---\n{passage(db, terms, number)}"
            # Every file's best passage comes before any file's second.
            hits.append((place, number not in every, -held, name, text))
    matching = {hit[3] for hit in hits}
    lines = [f"{len(matching)} of {english(count(len(files), 'file'))} have some of the words."]
    lines += _gaps(notes)
    for *_, name, text in sorted(hits):
        if sum(map(len, lines)) + len(text) > MOST_CHARACTERS:
            break
        lines.append(text)
        matching.discard(name)
    if matching:
        lines.insert(1, f"Matches not shown: {shorten(', '.join(sorted(matching)), 1000)}")
    return Shown("\n".join(lines))


def _opened(files: dict[str, Source], notes: list[str]) -> Iterator[tuple[str, sqlite3.Connection]]:
    deadline = time.monotonic() + LONGEST_FOLDER_SEARCH
    for done, (name, source) in enumerate(files.items()):
        if time.monotonic() > deadline:
            left = english(count(len(files) - done, "file"))
            notes.insert(0, f"{left} not reached. Ask again to go on.")
            return
        try:
            with parsing(source.path):
                db = index(source, kind_of(source.path))
        except (Problem, OSError) as error:
            cause = "It is locked." if isinstance(error, Locked) else english(str(error))
            notes.append(f"{name} was left out: {cause.split('. ')[0]}")
            continue
        with closing(db):
            notes += [f"{name}: {note}" for (note,) in db.execute("SELECT note FROM about") if note]
            yield name, db


def _gaps(notes: list[str]) -> list[str]:
    more = [f"…and {len(notes) - 15} more such files."] * (len(notes) > 15)
    return [*notes[:15], *more]
