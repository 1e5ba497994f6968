"""Finding and replacing text in a Word or PowerPoint file."""

import re
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any

from localgem.kit.errors import Problem
from localgem.kit.formatting import count, shorten
from localgem.kit.language import english, for_model, tr, trn

from ..cache import Source
from ..formats import kind_of, parsing
from .package import Edited, Package, remove
from .runs import Rewriter, accept_changes, text_of

# Word puts the later ones in place of what was typed.
ALIKE = ("'‘’", '"“”„', "-‐‑–—")
PLAIN = {ord(sign): signs[0] for signs in ALIKE for sign in signs}
TOKEN = re.compile(r"\s+|\d+(?:[.,]\d+)*|[^\W\d\u2e80-\u9fff]+|.")
PLACEHOLDER = re.compile(r"\{\{[^{}\n]+\}\}|«[^«»\n]+»|\[[^][\n]+\]")
MOST_LISTED = 8
# Enough of a changed text for a whole clause.
MOST_QUOTED = 200


@dataclass
class Story:
    """Paragraphs that follow each other: those of the body, a cell, a note or a text box."""

    where: str
    paragraphs: list[Any]

    def __post_init__(self) -> None:
        texts = list(map(text_of, self.paragraphs))
        self.text = "\n".join(texts)
        self.starts = [0, *accumulate(len(text) + 1 for text in texts)]


def edit(source: Source, find: str, replace: str, only: int, author: str) -> Edited:
    """With an `author`, the change is tracked under that name."""
    tracked = bool(author)
    with parsing(source.path):
        package, parts = _opened(source)
        if tracked and kind_of(source.path) != "docx":
            raise Problem(
                tr("Only Word files have tracked changes.") + for_model("Leave `tracked` out.")
            )
        ids = (n for _, root in parts for n in root.xpath("//@*[local-name()='id']") if n.isdigit())
        rewriter = Rewriter(author, max(map(int, ids), default=0) + 1 if tracked else 1)
        places = _replace(parts, find, replace, rewriter, only)
        if not places:
            raise Problem(_not_found(parts, find))
        old, fresh = _difference(find, replace)
        summary = (
            tr("“{old}” is now “{new}”", old=old, new=fresh)
            if fresh
            else tr("took out “{old}”", old=old)
        )
        summary += trn(" in {n} place", " in {n} places", len(places)) * (len(places) > 1)
        summary += tr(", tracked as {author}", author=author) * tracked
        account = [f"Changed {english(count(len(places), 'place'))}.", *places[:MOST_LISTED]]
        lists = (package[name] for name in package.entries if name.endswith(".rels"))
        links = (link.get("Target") for links in lists for link in links if link.get("TargetMode"))
        stale = [link for link in links if re.search(r"\w[.@]\w", find) and find in link]
        cautions = [f"A link still leads to {shorten(link)}. Tell the owner." for link in stale[:1]]
        return Edited(package.saved(), summary, account, cautions=cautions)


def accept(source: Source) -> Edited:
    with parsing(source.path):
        if kind_of(source.path) != "docx":
            raise Problem(tr("Only Word files have tracked changes."))
        package, parts = _opened(source)
        looks = (package.related(package.main, kind) for kind in ("styles", "numbering"))
        roots = [root for _, root in parts] + [package[n] for each in looks for n in each.values()]
        accepted = sum(map(accept_changes, roots))
        comments = package[package.main].find(".//{*}commentReference") is not None
        cautions = ["Its comments are still in it. Tell the owner."] * comments
        summary = (
            tr("accepted all tracked changes") if accepted else tr("it had no tracked changes")
        )
        account = [f"{english(summary).capitalize()}."]
        return Edited(package.saved(), summary, account, cautions=cautions)


def fill(source: Source, fields: Mapping[str, Any]) -> Edited:
    """A list repeats the table row that its placeholder is in."""
    with parsing(source.path):
        package, parts = _opened(source)
        found = [mark for story in _stories(parts) for mark in PLACEHOLDER.findall(story.text)]
        marks = {name: placeholders(name, found) for name in fields}
        lists = {m: fields[n] for n in fields if isinstance(fields[n], list) for m in marks[n]}
        filled, rewriter = set(), Rewriter()
        for row in [row for _, root in parts for row in root.iter("{*}tr")]:
            text = "\n".join(map(text_of, row.iterfind("{*}tc//{*}p")))
            columns = {mark: items for mark, items in lists.items() if mark in text}
            if not columns or row.find(".//{*}tr") is not None:
                continue
            for index in range(max(map(len, columns.values()))):
                row.addprevious(twin := deepcopy(row))
                for mark, items in columns.items():
                    _replace([("", twin)], mark, "".join(map(str, items[index:][:1])), rewriter)
            filled |= set(columns)
            remove(row)
        for name, entry in fields.items():
            words = "\n".join(map(str, entry)) if isinstance(entry, list) else entry
            words = ("☐", "☑")[words] if isinstance(words, bool) else str(words)
            if not [m for m in marks[name] if _replace(parts, m, words, rewriter) or m in filled]:
                raise Problem(
                    tr(
                        "There is no {name} to fill in. It has: {fields}.",
                        name=name,
                        fields=", ".join(found) or tr("none"),
                    )
                )
        left = [mark for story in _stories(parts) for mark in PLACEHOLDER.findall(story.text)]
        return Edited(package.saved(), "", [], cautions=unfilled(left))


def placeholders(name: str, found: list[str]) -> list[str]:
    """How a template spells a field. Failing that, the name is itself the text to replace."""
    spellings = (m for m in found if m.strip("{}«»[] ").casefold() == name.casefold())
    return list(dict.fromkeys(spellings)) or [name]


def unfilled(marks: list[str]) -> list[str]:
    blanks = dict.fromkeys(mark for mark in marks if re.search(r"[^\W\d]", mark))
    return [f"Still to fill in, it seems: {shorten(', '.join(blanks), 300)}."] if blanks else []


def _opened(source: Source) -> tuple[Package, list[tuple[str, Any]]]:
    if kind_of(source.path) not in ("docx", "pptx"):
        raise Problem(
            tr("{name} is not a docx or pptx.", name=source.path.name)
            + for_model(
                "Use set_cells for a workbook, files.write for plain text, and convert first for"
                " an older Office file."
            )
        )
    package = Package(source.path.read_bytes())
    parts = [("text", package.main)]
    for kind in ("header", "footer", "footnotes", "endnotes"):
        parts += [(kind, part) for part in package.related(package.main, kind).values()]
    for number, (_, slide) in enumerate(package.listed("sldId", "slide"), 1):
        notes = package.related(slide, "notesSlide").values()
        parts += [(f"slide {number}", slide), *((f"notes of slide {number}", n) for n in notes)]
    return package, [(where, package[part]) for where, part in parts]


def _stories(parts: list[tuple[str, Any]]) -> Iterator[Story]:
    for where, root in parts:
        groups = defaultdict(list)
        for paragraph in root.iter("{*}p"):
            groups[paragraph.getparent()].append(paragraph)
        yield from (Story(where, paragraphs) for paragraphs in groups.values())


def _replace(
    parts: list[tuple[str, Any]], find: str, replace: str, rewriter: Rewriter, only: int = 0
) -> list[str]:
    """Returns each place that it changed, as it now reads."""
    matches = list(_numbered(_matches(parts, find)))
    if matches and not 0 <= only <= (most := max(number for number, *_ in matches)):
        raise Problem(
            tr("That text is in {places}.", places=count(most, "place"))
            + for_model("`only` counts those from 1.")
        )
    replace, places = re.sub(r"[\r\n]+", "\n", replace), {}
    # From the end, so that the offsets of the rest still hold.
    for number, story, match in reversed(matches):
        if only not in (0, number):
            continue
        for start, end, words in reversed(_changes(match[0], replace, exact=match[0] == find)):
            start, end = match.start() + start, match.start() + end
            first, last = (bisect_right(story.starts, offset) - 1 for offset in (start, end))
            at = story.starts[first]
            rewriter.rewrite(story.paragraphs[first : last + 1], start - at, end - at, words)
            if not replace:
                rewriter.drop_if_empty(story.paragraphs[first])
        around = story.text[max(match.start() - 40, 0) : match.start()], story.text[match.end() :]
        reads = around[0].split("\n")[-1] + shorten(replace, 200) + around[1][:40].split("\n")[0]
        places[number] = f"{number} ({story.where}): {reads}"
    return [places[number] for number in sorted(places)]


def _matches(parts: list[tuple[str, Any]], find: str) -> list[tuple[Story, re.Match[str]]]:
    """Whole words if there are any, and never part of a number: 30 days is not in 130 days."""
    pattern = "".join(map(_pattern, re.findall(r"\s+|.", find)))
    pattern = r"(?<!\d)(?<!\d[.,])" * find[0].isdigit() + pattern
    pattern += r"(?![.,]?\d)" * find[-1].isdigit()
    letter = r"[^\W\u0e00-\u0eff\u2e80-\ud7af]"
    whole = f"(?<!{letter})" * bool(re.match(letter, find[0])) + pattern
    whole += f"(?!{letter})" * bool(re.match(letter, find[-1]))
    stories = list(_stories(parts))
    found = ([(s, m) for s in stories for m in re.finditer(p, s.text)] for p in (whole, pattern))
    return next(filter(None, found), [])


def _pattern(sign: str) -> str:
    if sign.isspace():
        return r"[^\S\n]*\n(?:\s*\n)?" if "\n" in sign else rf"[^\S\n]{{{len(sign)},}}"
    return next((f"[{signs}]" for signs in ALIKE if sign in signs), re.escape(sign))


def _numbered(
    matches: list[tuple[Story, re.Match[str]]],
) -> Iterator[tuple[int, Story, re.Match[str]]]:
    """Word keeps a second copy of each text box for older programs, which is the same place."""
    number, boxes = 0, defaultdict[Any, deque[int]](deque)
    for story, match in matches:
        copy = next(story.paragraphs[0].iterancestors("{*}Choice", "{*}Fallback"), None)
        numbers = boxes[None if copy is None else copy.getparent()]
        if copy is not None and copy.tag.endswith("Fallback") and numbers:
            yield numbers.popleft(), story, match
        else:
            numbers.append(number := number + 1)
            yield number, story, match


def _changes(old: str, fresh: str, exact: bool) -> list[tuple[int, int, str]]:
    """Only the words that differ, so that the others keep their look and are not tracked."""

    def plain(token: str) -> str:
        if token.isspace() and ("\n" in token or not exact):
            return "\n" if "\n" in token else " "
        return token if exact else token.translate(PLAIN)

    before, after = TOKEN.findall(old), TOKEN.findall(fresh)
    if PLACEHOLDER.fullmatch(old):
        return [(0, len(old), fresh)]
    offsets, changes = [0, *accumulate(map(len, before))], list[tuple[int, int, str]]()
    compared = SequenceMatcher(None, [*map(plain, before)], [*map(plain, after)], autojunk=False)
    for kind, i, j, k, n in compared.get_opcodes():
        if kind != "equal":
            start, words = offsets[i], "".join(after[k:n])
            if changes and old[changes[-1][1] : start] == " ":
                start, _, earlier = changes.pop()
                words = f"{earlier} {words}"
            changes.append((start, offsets[j], words))
    return changes


def _difference(find: str, replace: str) -> tuple[str, str]:
    """Both texts from shortly before the point where they part."""
    same = next((i for i, (a, b) in enumerate(zip(find, replace, strict=False)) if a != b), None)
    same = min(len(find), len(replace)) if same is None else same
    start = find.rfind(" ", 0, max(same - 20, 0)) + 1
    old, new = ("…" * bool(start) + shorten(text[start:], MOST_QUOTED) for text in (find, replace))
    return old, new


def _not_found(parts: list[tuple[str, Any]], find: str) -> str:
    wanted = set(re.findall(r"\w+", find.casefold()))
    lines = (line for story in _stories(parts) for line in story.text.split("\n"))
    scored = ((len(wanted & set(re.findall(r"\w+", x.casefold()))), -len(x), x) for x in lines)
    shared, _, nearest = max(scored, default=(0, 0, ""))
    return tr(
        "That text is not in the file, so nothing was changed. Give it exactly, from one cell or "
        "text box, without Markdown or a clause's number."
    ) + tr(" The nearest is: {text}", text=shorten(nearest, 600)) * bool(shared)
