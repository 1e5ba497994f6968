"""Deciding what "forget this" covers: the thing itself and its copies, and nothing unrelated.

The unit is a sentence, so the rest of a message or a document stays.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

from sqlalchemy import select

from localgem.skill import Context, Problem
from localgem.store.tables import Masked

from . import beliefs, index
from .ranking import rows_at, spots_with
from .tables import BELIEFS, OWNER, Memory, Sort
from .terms import fold, sentences, terms

# How much of a fact's wording makes a sentence a copy of it.
COPY = 0.75
# A question and its answer, if they are this short, state a fact between them.
SHORT_EXCHANGE = 400
FILLER = {"owner", "user", "rememb", "forget", "forgotten", "pleas", "everyth"}
NAME = re.compile(r"(?<=[^.!?] )[^\W\d_]+|\w*\d\w*")
YEAR_OR_ROUND = re.compile(r"(19|20)\d\d|\d+00")
IDS = re.compile(r"(?:#\d{1,15}[\s,]*)+")


class Closeness(Enum):
    """How little a sentence must share with what is forgotten, to go with it."""

    ELSEWHERE = auto()  # most of its words
    SUMMARY = auto()  # or a name or number from it, or half of its words: the originals remain
    SOURCE = auto()  # any word, in the exchange where it was said


@dataclass
class Scope:
    # Facts, lessons and notes that go whole.
    whole: list[Any] = field(default_factory=list)
    # Sets of terms, each with how many of them a sentence must hold.
    patterns: set[tuple[frozenset[str], int]] = field(default_factory=set)
    # Sets of terms that a sentence must hold with nothing else.
    bare: set[frozenset[str]] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    # More terms, which count only where it was said.
    echoes: set[str] = field(default_factory=set)
    turns: set[int] = field(default_factory=set)
    # Other rows of the index, with the sentences that they lose.
    parts: list[tuple[Any, list[str]]] = field(default_factory=list)

    @cached_property
    def terms(self) -> frozenset[str]:
        patterns = (wanted for wanted, _ in self.patterns)
        return frozenset(self.echoes).union(self.names, *self.bare, *patterns)

    @cached_property
    def _stems(self) -> set[str]:
        return {term[: max(3, len(term) - 2)] for term in self.terms}

    def may_touch(self, text: str) -> bool:
        """Quick, for passing over most of a long log."""
        folded = fold(text)
        return any(stem in folded for stem in self._stems)

    def covers(self, sentence: str, closeness: Closeness) -> bool:
        has = set(terms(sentence))
        if closeness is Closeness.SOURCE:
            return bool(has & self.terms)
        if closeness is Closeness.SUMMARY:
            halves = (len(has & wanted) >= max(2, len(wanted) / 2) for wanted, _ in self.patterns)
            if has & self.names.union(*self.bare) or any(halves):
                return True
        copies = (len(has & wanted) >= least for wanted, least in self.patterns)
        return any(copies) or has - FILLER in self.bare

    def closeness(self, row: Any) -> Closeness:
        if row.sort is Sort.EPISODE:
            return Closeness.SUMMARY
        said = row.sort is Sort.MESSAGE and row.turn_id in self.turns
        return Closeness.SOURCE if said else Closeness.ELSEWHERE

    def add(self, text: str, share: float) -> None:
        if wanted := key_terms(text):
            self.patterns.add((wanted, math.ceil(len(wanted) * share)))

    def add_names(self, text: str) -> None:
        for name in names_in(text):
            self.names |= set(terms(name))
            # A code or a phone number is the secret itself, wherever it stands.
            if sum(map(str.isdigit, name)) >= 4 and not YEAR_OR_ROUND.fullmatch(name):
                self.add(name, 1)

    def add_secrets(self, ctx: Context, text: str) -> None:
        """The owner's messages hold a secret itself, and the model's its placeholder."""
        for secret in ctx.db.all(select(Masked)):
            if secret.value in text or secret.placeholder in text:
                self.add(secret.value, 1)
                self.add(secret.placeholder.rpartition("-")[2], 1)


def key_terms(text: str) -> frozenset[str]:
    return frozenset(terms(text)) - FILLER


def names_in(text: str) -> list[str]:
    """Numbers, and words with a capital that do not begin a sentence."""
    found = NAME.findall(text)
    return [w for w in found if len(w) > 2 and (w[0].isupper() or not w.isalpha()) and terms(w)]


def of_query(ctx: Context, query: str) -> Scope:
    """`query` is words that the thing holds, or the "#id" of each thing."""
    index.catch_up(ctx)
    # The model knows a card number or a key only by its placeholder.
    unmasked = ctx.gemini.vault.restore_in
    query = unmasked(query)
    if IDS.fullmatch(query.strip()):
        return _widen(ctx, Scope(), [index.by_id(ctx, n) for n in re.findall(r"\d+", query)])
    asked = key_terms(query)
    if not asked:
        raise Problem("Say what to forget, in words that it holds, such as a name or a number.")
    kept = ctx.db.all(select(Memory).where(Memory.sort.in_((*BELIEFS, Sort.NOTE))))

    def holding(detail: str, *, with_text: bool) -> list[Memory]:
        texts = ((m, f"{m.details.get(detail, '')} {m.text if with_text else ''}") for m in kept)
        return [memory for memory, text in texts if asked <= key_terms(unmasked(text))]

    notes = holding("title", with_text=False)
    facts = [memory for memory in holding("", with_text=True) if memory.sort in BELIEFS]
    facts = facts or holding("quote", with_text=False)
    # "Where I live" asks for the subject, as it is now too. "Lyon" asks for one value alone.
    for fact in facts:
        if fact.replaced_by and asked.isdisjoint(terms(" ".join(names_in(fact.text)))):
            facts += [later for later in kept if later.id == fact.replaced_by]
    scope = Scope()
    # Once "where I live" has found its fact, "live" alone must not take the live music too.
    if not (facts or notes) or len(asked) > 1 or len(query.split()) == 1 or names_in(query):
        scope.add(query, 1)
        scope.names |= asked if len(asked) == 1 else set()
    scope.add_secrets(ctx, query)
    return _widen(ctx, scope, facts + notes)


def _widen(ctx: Context, scope: Scope, chosen: Sequence[Memory]) -> Scope:
    whole = {each.id: each for one in chosen for each in (one, *beliefs.history(ctx, one))}
    scope.whole = list(whole.values())
    for memory in scope.whole:
        scope.add_secrets(ctx, memory.text)
        if memory.sort in BELIEFS:
            # "Vegetarian" alone is in too many sentences for each of them to be a copy.
            if len(said := key_terms(memory.text)) > 1:
                scope.add(memory.text, COPY)
            elif said:
                scope.bare.add(said)
            if len(key_terms(memory.details["quote"])) > 1:
                scope.add(memory.details["quote"], 1)
            scope.add_names(memory.text)
        else:
            for sentence in _sentences_of(memory):
                scope.echoes |= key_terms(sentence)
                # A line like "Thanks" or "2 eggs" is in many places that are not copies.
                if len(key_terms(sentence)) > 2 or memory.sort is Sort.MESSAGE:
                    scope.add(sentence, 1)
    scope.turns = {memory.turn_id for memory in scope.whole if memory.turn_id}
    # Where the owner said it, the reply and the log may repeat only its value: "Got it, 4471."
    for row, lost in _find_copies(ctx, replace(scope, whole=[*scope.whole], parts=[])).parts:
        if row.speaker == OWNER and row.turn_id:
            scope.turns.add(row.turn_id)
            scope.add_names("\n".join(lost))
    _find_copies(ctx, scope)
    if not scope.whole and not scope.parts:
        raise Problem("Nothing remembered holds all of those words. Search, and use its wording.")
    return scope


def _sentences_of(row: Any) -> list[str]:
    labels = row.details.values() if row.sort is Sort.NOTE else ()
    return [sentence for text in (row.text, *labels) for sentence in sentences(text)]


def _find_copies(ctx: Context, scope: Scope) -> Scope:
    spots: set[int] = set()
    holding = {term: spots_with(ctx, [term]) for term in scope.terms}
    for wanted, least in (*scope.patterns, *((wanted, 1) for wanted in scope.bare)):
        # Whatever holds enough of the terms holds one of the few rarest.
        rarest = sorted((holding[term] for term in wanted), key=len)
        spots.update(*rarest[: len(wanted) - least + 1])
    of_sources = ctx.db.all(select(Memory.spot).where(Memory.turn_id.in_(scope.turns)))
    near = {spot + step for spot in spots for step in (-1, 0, 1)}
    gone = {memory.id for memory in scope.whole}
    rows = sorted(rows_at(ctx, near.union(of_sources)), key=lambda row: row.id)
    rows = [row for row in rows if row.id not in gone and row.turn_id != (ctx.turn_id or -1)]
    exchanges: dict[int, str] = defaultdict(str)
    for row in rows:
        if row.sort is Sort.MESSAGE and row.turn_id:
            exchanges[row.turn_id] += f" {row.text}"
    for turn_id, said in exchanges.items():
        if len(said) <= SHORT_EXCHANGE and scope.covers(said, Closeness.ELSEWHERE):
            scope.turns.add(turn_id)
    episodes = ctx.db.all(select(Memory).filter_by(sort=Sort.EPISODE))
    for row in {row.id: row for row in (*rows, *episodes) if row.id not in gone}.values():
        closeness = scope.closeness(row)
        lost = [sentence for sentence in _sentences_of(row) if scope.covers(sentence, closeness)]
        if lost and row.sort in BELIEFS:
            scope.whole += [] if _is_about_another(scope, row.text) else [row]
        elif lost:
            scope.parts.append((row, lost))
    return scope


def _is_about_another(scope: Scope, fact: str) -> bool:
    """Whether it names someone or something new, as Sam's allergy does beside the owner's."""
    named = key_terms(" ".join(names_in(f"of {fact}")))
    return bool(named - scope.terms) and not any(n.isdecimal() for n in named & scope.names)


def still_mentioned(ctx: Context, scope: Scope) -> dict[str, int]:
    """Names in the facts that go, with how many other messages and documents hold each."""
    going = {row.spot for row in (*scope.whole, *(row for row, _ in scope.parts))}
    going.update(ctx.db.all(select(Memory.spot).filter_by(turn_id=ctx.turn_id or -1)))
    names = {name for m in scope.whole if m.sort in BELIEFS for name in names_in(m.text)}
    left = {name: len(spots_with(ctx, terms(name), "AND") - going) for name in sorted(names)}
    return {name: found for name, found in left.items() if found}
