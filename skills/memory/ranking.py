"""Ranking by words, and by what surrounds them.

In a chat the answer often shares no word with the query: the question before it does. So the index
only says where each term occurs, and a message is scored together with its neighbours.
"""

import heapq
import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

from sqlalchemy import TextClause, bindparam, func, select, text

from localgem.kit.formatting import DAY
from localgem.kit.inflections import ENGLISH, roots
from localgem.skill import Context

from . import dates
from .related import related
from .tables import LOCALGEM, SESSION, SPOKEN_BY, Memory
from .terms import terms

# Fitted on the first five LoCoMo conversations and rounded, except for the last three.
WEIGHTS = {
    "own words": 2.8,
    "words of the question it answers": 1.9,
    "words of the speaker's last message": 0.9,
    "words within two messages": 1.5,
    "words within four messages": 2.3,
    "by the person named": 2.2,
    "on the days named": 2.6,
    "on those days or the week after": 2.6,
    "tells a time": 0.3,
    "tells the time asked for": 1.4,
    "holds a name": 0.5,
    "holds the name asked for": 1.6,
    "in the first person": 0.4,
    "opens a session": 0.6,
    "only asks": -0.6,
    "kept on purpose": 2.5,
    "said by LocalGem": -1.0,
    "close in meaning": 4.0,
}
RELATED_WORD = 0.85
# Evens out rare and ordinary words, so that one rare word does not outweigh all the rest.
DAMPING = 0.7
SEEDS = 80
MOST_TERMS = 32

TELLS_TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|(?:19|20)\d\d|(?:last|next|this|past)"
    r" (?:\w+day|week\w*|month|year|night|morning|spring|summer|autumn|fall|winter))\b"
)
ASKS_TIME = re.compile(r"\b(?:when|how long|wh\w+ (?:year|month|day|date))\b", re.IGNORECASE)
NAME = re.compile(r"[a-z] [\"'“]?([A-Z][a-z]+)")
ASKS_NAME = re.compile(r"\b(?:where|who|which|names?)\b", re.IGNORECASE)
FIRST_PERSON = re.compile(r"\b(?:i|me|my|we|our)\b")

WHERE = text("SELECT json_group_array(rowid) FROM memory_terms WHERE memory_terms MATCH :terms")
STARTING = text(
    "SELECT term FROM memory_terms_used WHERE term BETWEEN :start AND :start || char(0xFFFF)"
)
IN_PERIOD = text("SELECT json_group_array(spot) FROM memories WHERE at BETWEEN :start AND :end")
KEPT_SPOTS = text(
    "SELECT json_group_array(spot) FROM memories WHERE sort IN ('FACT', 'LESSON', 'NOTE')"
)
AT_SPOTS = Memory.spot.in_(select(text("value")).select_from(func.json_each(bindparam("spots"))))
ROWS = select(*Memory.__table__.c).where(AT_SPOTS)
# The + 0 keeps SQLite on the index by spot.
CANDIDATES = select(Memory.spot, Memory.text, Memory.speaker, Memory.at).where(
    AT_SPOTS, (Memory.replaced_by + 0).is_(None)
)


@dataclass(frozen=True)
class Hit:
    # A row of `Memory`.
    row: Any
    # False for one that is only near a match.
    matches: bool


def spots_with(ctx: Context, wanted: list[str], joined_by: str = "OR") -> set[int]:
    if not wanted:
        return set()
    return _spots(ctx, WHERE, terms=_matching(wanted, joined_by))


def spots_inflected(ctx: Context, term: str) -> set[int]:
    """Where other forms of a term occur, in whichever language."""
    own = roots(term)
    starts = {root[: max(3, len(root) - 2)] for root in own}
    starts = {start for start in starts if not any(start[:n] in starts for n in range(len(start)))}
    alike = {
        row.term
        for start in starts
        # A German participle has its mark in front.
        for mark in ("", "ge")
        for row in ctx.db.rows(STARTING, {"start": mark + start})
    }
    if not (forms := [other for other in alike - {term} if own & roots(other)]):
        return set()
    sure = [form for form in forms if roots(term, True) & roots(form, True)]
    unsure = f"({_matching(forms)}) NOT ({_matching(ENGLISH)})"
    return spots_with(ctx, sure) | _spots(ctx, WHERE, terms=unsure)


def _matching(wanted: Iterable[str], joined_by: str = "OR") -> str:
    return f" {joined_by} ".join(f'"{term}"' for term in wanted)


def _spots(ctx: Context, query: TextClause, **values: Any) -> set[int]:
    # One JSON array, because ten thousand rows would take ten times as long.
    return set(json.loads(ctx.db.rows(query, values)[0][0]))


def rows_at(ctx: Context, spots: set[int]) -> list[Any]:
    return ctx.db.rows(ROWS, {"spots": json.dumps(list(spots))})


@dataclass(frozen=True)
class Term:
    """Where a term of the query occurs, and what finding it there is worth."""

    spots: set[int]
    worth: float
    # The same for its related words, and its other forms.
    loose: set[int]
    loose_worth: float


class Ranking:
    """`similar` is how close some spots are in meaning, from 0 to 1. Blocks: use a thread."""

    def __init__(self, ctx: Context, query: str, similar: Mapping[int, float]) -> None:
        self._ctx, self._similar = ctx, similar
        self._asks_time, self._asks_name = ASKS_TIME.search(query), ASKS_NAME.search(query)
        self._start, self._end = _period(ctx, query)
        self._kept = _spots(ctx, KEPT_SPOTS)
        self._by_named: set[int] = set()
        self._size = ctx.db.first(select(func.max(Memory.id))) or 0
        asked = list(dict.fromkeys(_query_terms(query)))[:MOST_TERMS]
        self._terms = [self._look_up(term) for term in asked]
        self._own = self._sum_within(0)
        self._most = max(self._own.values(), default=1)

    def best(self, limit: int) -> list[Hit]:
        """Among equals, the newest come first."""
        seeds = self._seeds(max(SEEDS, limit))
        near, around = _spread(seeds, 2), _spread(seeds, 6)
        self._within = {reach: self._sum_within(reach, around) for reach in (2, 4)}
        rows = self._ctx.db.rows(CANDIDATES, {"spots": json.dumps(list(near))})
        self._asking = {row.spot for row in rows if "?" in row.text}
        self._speakers = {row.speaker.partition(" ")[0] for row in rows}
        best = heapq.nlargest(limit, ((self._score(row), row.at, row.spot) for row in rows))
        found = {row.spot: row for row in rows_at(self._ctx, {spot for *_, spot in best})}
        return [Hit(found[n], n in seeds or n in self._own) for *_, n in best if n in found]

    def _look_up(self, term: str) -> Term:
        spots = spots_with(self._ctx, [term])
        loose = (spots_with(self._ctx, related(term)) | spots_inflected(self._ctx, term)) - spots
        worths = self._rarity(len(spots)), self._rarity(len(spots) + len(loose)) * RELATED_WORD
        if spoken := spots_with(self._ctx, [SPOKEN_BY + term]):
            self._by_named = self._by_named or spoken
            # Where someone takes part, their name is a greeting and not a subject.
            present = {spot // SESSION for spot in spoken}
            spots = {spot for spot in spots if spot // SESSION not in present}
        return Term(spots, worths[0], loose, worths[1])

    def _rarity(self, found: int) -> float:
        return float(math.log(1 + (self._size - found + 0.5) / (found + 0.5)) ** DAMPING)

    def _sum_within(self, reach: int, only: set[int] | None = None) -> dict[int, float]:
        """For each spot, the worth of the terms that occur within `reach` of it."""
        sums: dict[int, float] = {}
        for term in self._terms:
            spots, loose = term.spots, term.loose
            if only is not None:
                spots = _spread(spots & only, reach)
                loose = _spread(loose & only, reach) - spots
            for found, worth in ((spots, term.worth), (loose, term.loose_worth)):
                twice = {spot: sums[spot] + worth for spot in found & sums.keys()}
                sums |= dict.fromkeys(found, worth)
                sums |= twice
        return sums

    def _seeds(self, most: int) -> set[int]:
        """Where to look closely. Each reason to look gets its own share, so none is crowded out."""
        dated: set[int] = set()
        if self._start < math.inf:
            dated = _spots(self._ctx, IN_PERIOD, start=self._start, end=self._end + 7 * DAY)

        def best_of(spots: Iterable[int], count: int) -> list[int]:
            newest_first = sorted(spots, reverse=True)
            return sorted(newest_first, key=self._own.__getitem__, reverse=True)[:count]

        own, named = self._own.keys(), self._by_named
        return {
            *best_of(own, most),
            *best_of(own & named, most // 2),
            *best_of(own & dated, most // 2),
            *best_of(own & self._kept, most // 4),
            *heapq.nsmallest(most // 2, dated & named or dated),
            *heapq.nlargest(0 if own else most, named),
            *self._similar,
        }

    def _score(self, row: Any) -> float:
        spot, written, speaker, at = row
        own, most, words = self._own, self._most, written.lower()
        tells_time = TELLS_TIME.search(words) is not None
        has_name = not self._speakers.issuperset(NAME.findall(written))
        signals = {
            "own words": own.get(spot, 0) / most,
            "words of the question it answers": spot - 1 in self._asking
            and own.get(spot - 1, 0) / most,
            "words of the speaker's last message": own.get(spot - 2, 0) / most,
            "words within two messages": self._within[2].get(spot, 0) / most,
            "words within four messages": self._within[4].get(spot, 0) / most,
            "by the person named": spot in self._by_named,
            "on the days named": self._start <= at < self._end,
            "on those days or the week after": self._start - DAY <= at < self._end + 7 * DAY,
            "tells a time": tells_time,
            "tells the time asked for": tells_time and bool(self._asks_time),
            "holds a name": has_name,
            "holds the name asked for": has_name and bool(self._asks_name),
            "in the first person": bool(FIRST_PERSON.search(words)),
            "opens a session": spot % SESSION <= 2,
            "only asks": words.endswith("?"),
            "kept on purpose": spot in self._kept and own.get(spot, 0) / most,
            "said by LocalGem": speaker == LOCALGEM,
            "close in meaning": self._similar.get(spot, 0),
        }
        return sum(WEIGHTS[name] * value for name, value in signals.items() if value)


def _spread(spots: set[int], reach: int) -> set[int]:
    return {near for spot in spots for near in range(spot - reach, spot + reach + 1)}


def _period(ctx: Context, query: str) -> tuple[float, float]:
    """When the days that the query names begin and end; with none, never."""
    zone, newest = ctx.zone, ctx.db.first(select(func.max(Memory.at))) or 0
    days = dates.period(query, datetime.now(zone).date(), datetime.fromtimestamp(newest, zone))
    if days is None:
        return math.inf, math.inf
    first, last = (datetime.combine(day, time(), zone).timestamp() for day in days)
    return first, last + DAY


def _query_terms(query: str) -> list[str]:
    # A common word with a capital is a name, like Will or the US.
    names = " ".join(re.findall(r"(?<=\w )[A-Z]\w+", query))
    return terms(query) + terms(names, common=True) or terms(query, common=True)
