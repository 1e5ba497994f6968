"""Rewriting a stretch of text in Word's or PowerPoint's paragraphs, however it is cut into runs."""

import re
from copy import deepcopy
from datetime import UTC, datetime
from itertools import count
from typing import Any

from localgem.kit.errors import Problem
from localgem.kit.language import tr

from .package import named, new, qualified, remove

SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "\u2011"}
GONE = ("{*}del", "{*}moveFrom")
# A paragraph that holds one of these is still needed when its words are gone.
KEEPS_PARAGRAPH = ("sectPr", "drawing", "pict", "object", "br", "fldChar", "footnoteRef", "oMath")
AFTER_PARAGRAPH = "preceding-sibling::*[1][local-name()='p']"
# All that records a tracked change, other than new content.
RECORDS = re.compile(r"del|moveFrom|cell(Ins|Del|Merge)|\w+Change|(move|customXml)\w+Range\w+")
# Word's mark of an editing session. A name alone cannot tell our insertions from its bearer's.
OUR_SESSION = "004C6F47"


def pieces(paragraph: Any) -> list[tuple[Any, str]]:
    """What a paragraph shows, as its elements with their text. A text box has its own."""
    return [
        (node, SIGNS.get(named(node), node.text or ""))
        for node in paragraph.iter(*(qualified(paragraph, name) for name in ("t", *SIGNS)))
        if named(node.getparent()) in ("r", "p")
        and next(node.iterancestors("{*}p", *GONE)) is paragraph
    ]


def text_of(paragraph: Any) -> str:
    return "".join(text for _, text in pieces(paragraph))


class Rewriter:
    def __init__(self, author: str = "", first_id: int = 1) -> None:
        """With an `author`, the changes are tracked in that name."""
        self._author, self._tracked, self._ids = author, bool(author), count(first_id)

    def rewrite(self, paragraphs: list[Any], start: int, end: int, words: str) -> None:
        """Offsets count from the first paragraph's start, and one for each paragraph's end."""
        first, last = paragraphs[0], paragraphs[-1]
        end -= sum(len(text_of(paragraph)) + 1 for paragraph in paragraphs[:-1])
        _cut(last, end)
        _cut(first, start)
        old = [
            node
            for paragraph in paragraphs
            for node, at in _placed(paragraph)
            if (paragraph is not first or at >= start) and (paragraph is not last or at < end)
        ]
        earlier = [node for node, at in _placed(first) if at < start]
        own = [node for node in old if next(node.iterancestors("{*}p")) is first]
        runs = [_isolated(node) for node in old]
        if not (near := own or earlier[-1:] or [node for node, _ in _placed(first)][:1]):
            first.insert(len(first.findall("{*}pPr")), run := new(first, "r"))
            run.append(blank := new(first, "t"))
            near = [blank]
        model, anchor = _isolated(near[0]), _isolated(near[-1])
        # Word would put back the old words of a control that is bound to the file's data.
        for control in model.iterancestors("{*}sdt"):
            remove(*control.findall("{*}sdtPr/{*}dataBinding"))
            remove(*control.findall("{*}sdtPr/{*}showingPlcHdr"))
        if not own and not earlier:
            anchor.addprevious(anchor := _like(model, new(model, "t")))
        tail = self._insert(anchor, model, words)
        for run in runs:
            self._delete(run)
        for following in paragraphs[1:]:
            tail = self._join(tail, following)

    def drop_if_empty(self, paragraph: Any) -> None:
        """Or a deleted clause would leave its number behind."""
        beside = [named(p) for p in (paragraph.getprevious(), paragraph.getnext()) if p is not None]
        needed = any(named(node).startswith(KEEPS_PARAGRAPH) for node in paragraph.iter())
        if text_of(paragraph) or needed or "p" not in beside:
            return
        if self._tracked:
            self._mark_end(paragraph, "del")
            return
        for mark in list(paragraph.iter("{*}bookmarkStart", "{*}bookmarkEnd")):
            paragraph.addprevious(mark)
        remove(paragraph)

    def _insert(self, anchor: Any, model: Any, words: str) -> Any:
        """Returns the paragraph in which the words end."""
        paragraph = next(anchor.iterancestors("{*}p"))
        in_word = "wordprocessingml" in paragraph.tag
        if words and self._tracked and named(anchor.getparent()) in ("ins", "moveTo"):
            # One person's insertion cannot hold another's.
            if anchor.getnext() is not None:
                _split(anchor).set(qualified(anchor, "id"), str(next(self._ids)))
            anchor = anchor.getparent()
        in_lines = "\n" in text_of(paragraph) or anchor.getparent() is not paragraph
        for part in filter(None, re.split("([\n\t])" if in_word else "(\n)", words)):
            if part == "\n" and not in_lines:
                ended, paragraph = paragraph, _split(anchor)
                # What belongs to the paragraph's end stays with its second half.
                for setting in ("{*}sectPr", "{*}rPr/{*}ins", "{*}rPr/{*}del"):
                    remove(*ended.findall(f"{{*}}pPr/{setting}"))
                if self._tracked:
                    self._mark_end(ended, "ins")
                paragraph.insert(len(paragraph.findall("{*}pPr")), anchor := new(model, "r"))
                anchor.append(new(model, "t"))
                continue
            sign = {"\n": "br", "\t": "tab" * in_word}.get(part)
            run = new(model, sign) if sign else new(model, "t", part)
            run = _like(model, run) if in_word or not sign else run
            anchor.addnext(run)
            if self._tracked:
                run.set(qualified(run, "rsidR"), OUR_SESSION)
            anchor = self._wrap(run, "ins") if self._tracked else run
        return paragraph

    def _delete(self, run: Any) -> None:
        if not self._tracked:
            remove(run)
            return
        change = run.getparent()
        signed = change.get(qualified(run, "author")), run.get(qualified(run, "rsidR"))
        if named(change) == "ins" and signed == (self._author, OUR_SESSION):
            # Struck out, words that were only proposed would still be there for all to read.
            remove(run if len(change) > 1 else change)
            return
        for text in run.findall("{*}t"):
            text.tag = qualified(run, "delText")
        self._wrap(run, "del")

    def _join(self, paragraph: Any, following: Any) -> Any:
        between: Any = next(paragraph.itersiblings("{*}p", "{*}tbl", "{*}sdt"), None)
        if between is not following or paragraph.find("{*}pPr/{*}sectPr") is not None:
            raise Problem(
                tr("That text runs across a table or a section. Change each part by itself.")
            )
        if self._tracked:
            self._mark_end(paragraph, "del")
            return following
        remove(*paragraph.findall("{*}endParaRPr"))
        # An emptied paragraph gives way to the look of the next.
        loser: Any = following if text_of(paragraph) else paragraph
        remove(*loser.findall("{*}pPr"))
        paragraph[:0] = following.findall("{*}pPr")
        paragraph.extend(following)
        remove(following)
        return paragraph

    def _change(self, beside: Any, kind: str) -> Any:
        about = {
            "id": next(self._ids),
            "author": self._author,
            "date": f"{datetime.now(UTC):%FT%TZ}",
        }
        return new(beside, kind, **{qualified(beside, k): str(v) for k, v in about.items()})

    def _wrap(self, run: Any, kind: str) -> Any:
        run.addprevious(change := self._change(run, kind))
        change.append(run)
        return change

    def _mark_end(self, paragraph: Any, kind: str) -> None:
        if (look := paragraph.find("{*}pPr")) is None:
            paragraph.insert(0, look := new(paragraph, "pPr"))
        if (end := look.find("{*}rPr")) is None:
            place = sum(named(setting) not in ("sectPr", "pPrChange") for setting in look)
            look.insert(place, end := new(look, "rPr"))
        if end.find(f"{{*}}{kind}") is None:
            end.insert(len(end.findall("{*}ins")), self._change(end, kind))


def accept_changes(root: Any) -> int:
    """Returns how many marks of tracked changes there were."""
    kept = list(root.iter(qualified(root, "ins"), qualified(root, "moveTo")))
    records = [node for node in root.iter(qualified(root, "*")) if RECORDS.fullmatch(named(node))]
    for gone in ("tr/{*}trPr/{*}del/../..", "tc/{*}tcPr/{*}cellDel/../.."):
        remove(*root.findall(f".//{{*}}{gone}"))
    remove(*(table for table in root.findall(".//{*}tbl") if table.find(".//{*}tc") is None))
    joined = [
        p for mark in GONE for p in root.iterfind(f".//{{*}}p/{{*}}pPr/{{*}}rPr/{mark}/../../..")
    ]
    remove(*records)
    for change in kept:
        for child in list(change):
            change.addprevious(child)
        remove(change)
    # A paragraph whose end was deleted runs on into the next.
    for paragraph in dict.fromkeys(joined):
        following: Any = next(paragraph.itersiblings("{*}p", "{*}tbl", "{*}sdt"), None)
        if following is not None and named(following) == "p":
            start = len(following.findall("{*}pPr"))
            following[start:start] = [node for node in paragraph if named(node) != "pPr"]
            remove(paragraph)
        elif paragraph.find(".//{*}r") is None and paragraph.xpath(AFTER_PARAGRAPH):
            remove(paragraph)
    return len(kept) + len(records)


def _placed(paragraph: Any) -> list[tuple[Any, int]]:
    placed, at = [], 0
    for node, text in pieces(paragraph):
        placed += [(node, at)] if text else []
        at += len(text)
    return placed


def _cut(paragraph: Any, offset: int) -> None:
    """Make an element end at the offset."""
    for node, at in _placed(paragraph):
        if named(node) == "t" and at < offset < at + len(node.text):
            left, right = node.text[: offset - at], node.text[offset - at :]
            node.addnext(new(node, "t", right))
            node.getparent().replace(node, node := new(node, "t", left))
            _split(node)


def _isolated(node: Any) -> Any:
    """A run that holds only this element."""
    if named(node.getparent()) == "p":
        return node
    if (before := node.getprevious()) is not None and named(before) != "rPr":
        _split(before)
    if node.getnext() is not None:
        _split(node)
    return node.getparent()


def _split(node: Any) -> Any:
    """Move all that follows an element into a twin of its parent, and return that."""
    parent = node.getparent()
    twin = new(parent, named(parent), **({} if named(parent) == "p" else parent.attrib))
    twin.extend([deepcopy(look) for look in parent if named(look) in ("rPr", "pPr")])
    twin.extend(list(node.itersiblings()))
    parent.addnext(twin)
    return twin


def _like(model: Any, content: Any) -> Any:
    run = new(model, "r")
    run.extend([*map(deepcopy, model.findall("{*}rPr")), content])
    return run
