"""Dealing blocks out to slides, so that none overflows."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from .outline import Block, Rule, Span, Table, Text, width

# What fits under a title, in lines of text, and how many Latin letters make a line.
LINES, LETTERS = 13.0, 95
# Text may share a slide with a table, chart or picture if it takes no more lines than this.
INTRODUCTION = 4.0


@dataclass
class Slide:
    title: Text
    texts: list[Text] = field(default_factory=list)
    exhibit: Block | None = None
    cover: bool = False

    @property
    def lines(self) -> float:
        return sum(map(_lines, self.texts))


def deal(blocks: list[Block]) -> list[Slide]:
    """A heading of level 1 or 2, or a rule, starts a slide. What does not fit goes on another."""
    levels = [block.heading for block in blocks if isinstance(block, Text) and block.heading]
    deepest = 2 if 2 in levels or levels.count(1) > 1 else 3
    slides = [Slide(Text([]))]
    for block in blocks:
        if isinstance(block, Rule):
            slides.append(Slide(Text([])))
        elif isinstance(block, Text) and 0 < block.heading <= deepest:
            slides.append(Slide(block))
        elif isinstance(block, Text):
            for text in _pieces(block):
                if slides[-1].exhibit or slides[-1].lines + _lines(text) > LINES:
                    slides.append(Slide(slides[-1].title))
                slides[-1].texts.append(text)
        else:
            if slides[-1].exhibit or slides[-1].lines > INTRODUCTION:
                slides.append(Slide(slides[-1].title))
            first, *rest = (
                _rows(block, LINES - slides[-1].lines) if isinstance(block, Table) else [block]
            )
            slides[-1].exhibit = first
            slides += [Slide(slides[-1].title, exhibit=part) for part in rest]
    slides = [slide for slide in slides if slide.title.spans or slide.texts or slide.exhibit]
    for slide in slides:
        brief = slide.lines <= INTRODUCTION and not any(text.depth for text in slide.texts)
        opens = slide is slides[0] or not slide.texts
        slide.cover = slide.title.heading == 1 and brief and opens and not slide.exhibit
    return slides


def _lines(text: Text, letters: float = LETTERS) -> float:
    room = max(letters - 5 * text.depth, 4)
    return sum(math.ceil(width(line) / room) or 1 for line in text.plain.split("\n")) + 0.3


def _pieces(text: Text) -> Iterator[Text]:
    """The text itself, unless it is too long for any slide."""
    piece = replace(text, spans=[])
    for span in text.spans:
        for words in _words(span) if _lines(text) > LINES else [span]:
            if piece.spans and _lines(replace(piece, spans=[*piece.spans, words])) > LINES:
                yield piece
                piece = replace(text, spans=[], marker="")
            piece.spans.append(words)
    yield piece


def _words(span: Span) -> list[Span]:
    return [replace(span, text=words) for words in re.findall(r"\S{1,40}\s?|\s", span.text)]


def _rows(table: Table, room: float) -> Iterator[Table]:
    """The table in parts, each under its header."""
    shares = table.shares

    def height(row: list[Text]) -> float:
        cells = zip(row, shares, strict=True)
        return 0.75 * max(_lines(cell, 130 * share - 3) for cell, share in cells) + 0.25

    header, *body = table.rows
    part = [header]
    for row in body:
        if len(part) > 1 and sum(map(height, [*part, row])) > room:
            yield replace(table, rows=part)
            part, room = [header], LINES
        part.append(row)
    yield replace(table, rows=part)
