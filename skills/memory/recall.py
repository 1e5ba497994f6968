"""Finding the facts that bear on a message: by their words, cues and topics, with no model."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice, takewhile

from sqlalchemy import bindparam, select, text

from localgem.kit.formatting import shorten
from localgem.kit.inflections import is_english, roots
from localgem.skill import Context

from .searching import day
from .tables import Memory, Sort
from .terms import TELLING, key_terms, terms
from .topics import is_vague, topics_asked, topics_told

# What other skills recall, such as people, may take some of it.
ROOM = 560
LONGEST_MESSAGE, MOST_TRIED = 1000, 40
# What a shared topic, a similar word, a shared root and a vague word are worth. A shared word is 1.
TOPIC, NEAR, ROOT, VAGUE_WORD = 0.9, 0.8, 0.8, 0.25
# How much a word's use as a cue makes it less rare in a fact's own words.
CUE_SHARE = 0.3
SHORTEST_NEAR = 5
# Of the best score. Less is more likely to distract than to help.
LEAST_SHARE = 0.1

# The + keeps SQLite off the index of `replaced_by`, which is empty for nearly every row.
CURRENT_IDS = text(
    """SELECT coalesce(group_concat(id || ':' || length(details)), '')
    FROM memories WHERE sort IN ('FACT', 'LESSON') AND +replaced_by IS NULL AND NOT tainted"""
)
WITH_IDS = select(Memory).where(Memory.id.in_(bindparam("ids", expanding=True)))


@dataclass(frozen=True)
class Fact:
    id: int
    sort: Sort
    text: str
    at: float
    how: str
    always: str
    terms: frozenset[str]
    # The terms that a model thought it may be asked for by, or until then its topics.
    cues: frozenset[str]
    # By these, other forms of its words find it.
    roots: frozenset[str]
    is_english: bool


class Facts:
    """The current facts and lessons. In memory, since the full-text index is mostly messages."""

    def __init__(self, ids: str, facts: dict[str, Fact]) -> None:
        self.ids, self.by_key, self.facts = ids, facts, [*facts.values()]
        self._holding: dict[str, list[int]] = defaultdict(list)
        self._cued: dict[str, list[int]] = defaultdict(list)
        self._rooted: dict[str, list[int]] = defaultdict(list)
        for number, fact in enumerate(self.facts):
            for table, keys in (
                (self._holding, fact.terms),
                (self._cued, fact.cues),
                (self._rooted, fact.roots),
            ):
                for key in keys:
                    table[key].append(number)
        self._starting: dict[str, list[str]] = defaultdict(list)
        for term in filter(str.isalpha, {**self._holding, **self._cued}):
            self._starting[term[:3]].append(term)

    def bearing_on(self, message: str, known: Collection[int]) -> Iterator[Fact]:
        """Best first."""
        asked = set(terms(message[:LONGEST_MESSAGE]))
        # For each fact, what each term or topic of the message is worth in it.
        reasons: dict[int, dict[str, float]] = defaultdict(dict)
        for term in asked:
            weight = VAGUE_WORD if is_vague(term) else 1
            keys = [*((near, NEAR) for near in self._near(term)), (term, 1)]
            worths = [self._worth(key, share * weight) for key, share in keys]
            for found in (*worths, self._inflected(term, ROOT * weight)):
                for number, worth in found.items():
                    reasons[number][term] = max(worth, reasons[number].get(term, 0))
        for topic, cues in topics_asked(asked).items():
            for number, worth in self._worth(topic, TOPIC).items():
                # A fact gets a topic's worth through the word that raised it, and only once.
                cue = min(cues, key=reasons[number].__contains__)
                reasons[number][cue] = max(worth, reasons[number].get(cue, 0))

        def score(number: int) -> float:
            # A long fact shares a word with more messages by chance, and takes more room.
            return sum(reasons[number].values()) / math.sqrt(1 + len(self.facts[number].terms))

        tried = heapq.nlargest(MOST_TRIED, sorted(reasons, reverse=True), key=score)
        for number in takewhile(lambda n: score(n) >= LEAST_SHARE * score(tried[0]), tried):
            if self.facts[number].id not in known and not all(map(is_vague, reasons[number])):
                yield self.facts[number]

    def _near(self, term: str) -> list[str]:
        """For typos, compounds, and the endings of languages that have no stemmer here."""
        if len(term) < SHORTEST_NEAR or not term.isalpha() or term in self._holding:
            return []
        alike = self._starting.get(term[:3], [])
        parts = [o for o in alike if len(o) >= SHORTEST_NEAR and term.startswith(o)]
        return parts + get_close_matches(term, alike, 3, 0.8)

    def _inflected(self, term: str, weight: float) -> dict[int, float]:
        numbers = {
            number
            for amid_english in (False, True)
            for root in roots(term, amid_english)
            for number in self._rooted.get(root, ())
            if self.facts[number].is_english == amid_english
        }
        sharing = len(numbers.union(self._cued.get(term, ())))
        return dict.fromkeys(numbers, weight * math.log(1 + len(self.facts) / (sharing or 1)))

    def _worth(self, key: str, weight: float) -> dict[int, float]:
        holding, cued = self._holding.get(key, ()), self._cued.get(key, ())
        worth: dict[int, float] = {}
        for numbers, share in ((cued, 1), (holding, CUE_SHARE)):
            rarity = math.log(1 + len(self.facts) / (len(holding) + share * len(cued) or 1))
            worth |= dict.fromkeys(numbers, weight * rarity)
        return worth


class Latest:
    facts = Facts("", {})


def known_facts(ctx: Context) -> Facts:
    """Checked against the table each time, since another process may have changed it."""
    latest = ctx.shared(Latest)
    before, ids = latest.facts, ctx.db.rows(CURRENT_IDS)[0][0]
    if ids == before.ids:
        return before
    keys = {int(key.partition(":")[0]): key for key in ids.split(",") if key}
    facts = {key: before.by_key[key] for key in keys.values() if key in before.by_key}
    new = (number for number, key in keys.items() if key not in facts)
    while batch := list(islice(new, 500)):
        facts |= {keys[row.id]: _fact(row) for row in ctx.db.all(WITH_IDS.params(ids=batch))}
    latest.facts = after = Facts(
        ids, {key: facts[key] for _, key in sorted(keys.items()) if key in facts}
    )
    return after


def recalled(ctx: Context, message: str, known: Collection[int]) -> str:
    found = known_facts(ctx).bearing_on(message, known)
    return "\n".join(fitting((line(ctx, fact) for fact in found), ROOM))


def line(ctx: Context, fact: Fact | Memory) -> str:
    """With its date if it holds a number, such as an age or a price, since those go out of date."""
    dated = fact.sort is Sort.EPISODE or any(map(str.isdigit, fact.text))
    return f"#{fact.id} {f'{day(ctx, fact.at)} ' * dated}{shorten(fact.text, 220)}"


def fitting(lines: Iterable[str], room: int) -> list[str]:
    """Those that fit in so many bytes, each with a line break. It gives up after a few misses."""
    kept, misses = [], 0
    for each in lines:
        if (size := len(each.encode()) + 1) <= room:
            kept.append(each)
            room -= size
        elif (misses := misses + 1) > 2:
            break
    return kept


def _fact(row: Memory) -> Fact:
    has = key_terms(row.text) - TELLING
    cues = frozenset(row.details.get("cues", "").split() or topics_told(has)) - has
    how, always = row.details.get("how", ""), row.details.get("always", "")
    # A word of another language may stand in an English fact, but its cues are English.
    amid_english = is_english(terms(row.text, common=True))
    inflecting = has if amid_english else has | cues
    rooted = frozenset(root for term in inflecting for root in roots(term, amid_english))
    return Fact(row.id, row.sort, row.text, row.at, how, always, has, cues, rooted, amid_english)
