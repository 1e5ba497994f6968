"""Deciding what "forget this" covers: what was picked, where it was said, and its true copies.

The unit is a sentence, so the rest of a message or a document stays. A sentence that only
resembles the forgotten one, with another drug, person or value in it, is no copy.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from localgem.kit.gemini import PLACEHOLDER
from localgem.kit.language import tr
from localgem.skill import Context, Problem, gone

from . import beliefs, index, place
from .ranking import rows_at, spots_with
from .tables import BELIEFS, LOCALGEM, OWNER, Memory, Sort
from .terms import (
    SENTENCE_END,
    TELLING,
    WORD,
    fold,
    grammar_terms,
    key_terms,
    names_in,
    sentences,
    wording,
)

IDS = re.compile(r"(?:#\d{1,15}[\s,]*)+")
CLAUSE_END = re.compile(r"[,;:()“”\"，、：·]| [-–—] ")
# How the profile and recall begin a line.
LINE_START = re.compile(r"#\d+ \d{4}-\d\d-\d\d ")
# So long a number is the secret itself, wherever it stands.
CODE = re.compile(r"(?!\d+00$)(?:\D*\d){5}")
MOST_LOOKED_AT = 500

Terms = frozenset[str]


def matches(ctx: Context, query: str) -> list[list[Memory]]:
    """What `query` may mean: each fact or note that holds its words, with its earlier wordings."""
    index.catch_up(ctx)
    if IDS.fullmatch(query.strip()):
        chosen = [index.by_id(ctx, number) for number in re.findall(r"\d+", query)]
        return [[each for one in chosen for each in _with_history(ctx, one)]]
    # The model knows a card number or a key only by its placeholder.
    unmasked = ctx.gemini.vault.restore_in
    if not (asked := key_terms(unmasked(query)) - TELLING):
        raise Problem(tr("Say what to forget, in words that it holds, such as a name or a number."))
    kept = ctx.db.all(select(Memory).where(Memory.sort.in_((*BELIEFS, Sort.NOTE))))
    labels = {m: unmasked(m.details.get("title", m.text)) for m in kept}
    found = (
        [m for m in kept if wording(labels[m]) == wording(query)]
        or [m for m in kept if asked <= key_terms(labels[m])]
        or [m for m in kept if asked <= key_terms(m.details.get("quote", ""))]
    )
    # "Where I live" asks for the subject, as it is now too. "Lyon" asks for one value alone.
    for old in found:
        if old.replaced_by and asked.isdisjoint(key_terms(" ".join(names_in(old.text)))):
            found += [later for later in kept if later.id == old.replaced_by]
    groups = {frozenset(m.id for m in g): g for g in (_with_history(ctx, m) for m in found)}
    return [group for ids, group in groups.items() if not any(ids < other for other in groups)]


def _with_history(ctx: Context, memory: Memory) -> list[Memory]:
    same = {memory.id: memory} | {other.id: other for other in place.restatements(ctx, memory)}
    return [each for one in same.values() for each in (one, *beliefs.history(ctx, one))]


def is_name(query: str) -> bool:
    """One word or a name may mean every mention of it, and not just the facts that hold it."""
    return len(query.split()) == 1 or not any(word.islower() for word in query.split())


class Scope:
    """`whole` goes entirely, and so does each sentence that holds all of `words`. Blocks."""

    def __init__(self, ctx: Context, whole: Sequence[Memory], words: str = "") -> None:
        self._ctx = ctx
        self.whole = list({memory.id: memory for memory in whole}.values())
        self._words = key_terms(ctx.gemini.vault.restore_in(words)) - TELLING
        # A sentence of just these terms is a copy.
        self._wordings: set[Terms] = set()
        # For each exchange where it was said: the terms that give it away, and the sentences.
        self.sources: dict[int, set[str]] = defaultdict(set)
        self._said: set[tuple[int, Terms]] = set()
        # Requests to forget repeat it too.
        self.requests = {call.turn_id for call in ctx.history.done_by("memory", "forget")} - {None}
        self.secrets: dict[str, str] = {}
        self._terms, self._values, self._exact = set(self._words), set[str](), set[str]()
        # Terms that nothing else brought, so that whatever LocalGem wrote with them came from this.
        self._orphans: set[str] = set()
        # Terms by which the look-alikes that stay differ from it.
        self._others: set[str] = set()
        # Terms that give nothing away by themselves.
        self._slight = set(TELLING)
        self._add_values(words)
        for memory in self.whole:
            # How to work is no secret: the rule goes, and the talk that led to it stays.
            if memory.sort is not Sort.LESSON:
                self._add(memory)
        self._follow_copies()
        self._orphans = set(filter(self._is_orphan, self._terms - self._slight))
        # The other rows of the index, with the sentences that they lose.
        self.parts = [(row, lost) for row in self._candidates() if (lost := self._lost(row))]
        repeated = (key_terms(sentence) for _, lost in self.parts for sentence in lost)
        self._wordings |= {has for has in repeated if has & self._orphans & self._values}
        self._stems = {term[: max(3, len(term) - 2)] for term in self._terms - TELLING}

    def may_touch(self, text: str) -> bool:
        folded = fold(text)
        return any(stem in folded for stem in (*self._stems, *self.secrets))

    def scrub(self, text: str, turn_id: int | None = None, *, derived: bool = False) -> str:
        if text in self._exact:
            return gone()
        pieces = SENTENCE_END.split(text)
        for n in range(0, len(pieces), 2):
            if self._may_cover(pieces[n], turn_id) and self._covers(pieces[n], turn_id, derived):
                # A request may ask for more than forgetting, so it loses only the words.
                asks = turn_id in self.requests and turn_id not in self.sources and not derived
                pieces[n] = WORD.sub(self._word, pieces[n]) if asks else gone()
        return "".join(pieces)

    def still_mentioned(self) -> dict[str, int]:
        """Names in the facts that go, with how many other facts, messages and notes hold each."""
        going = {row.spot for row in (*self.whole, *(row for row, _ in self.parts))}
        going.update(self._ctx.db.all(select(Memory.spot).where(Memory.turn_id.in_(self.requests))))
        names = {name for m in self.whole if m.sort in BELIEFS for name in names_in(m.text)}
        left = {n: len(spots_with(self._ctx, [*key_terms(n)], "AND") - going) for n in names}
        return {name: found for name, found in sorted(left.items()) if found}

    def _may_cover(self, sentence: str, turn_id: int | None) -> bool:
        return turn_id in self.sources or self.may_touch(sentence)

    def _word(self, word: re.Match[str]) -> str:
        return gone() if (key_terms(word[0]) & self._terms) - self._slight else word[0]

    def _covers(self, sentence: str, turn_id: int | None, derived: bool) -> bool:
        sentence = LINE_START.sub("", sentence)
        has = key_terms(sentence)
        shared = has & self._terms
        if (
            any(form in sentence for pair in self.secrets.items() for form in pair)
            or (self._words and self._words <= has)
            or any(map(CODE.match, shared & self._values))
            or has & self.sources.get(turn_id or 0, set())
            or (turn_id, has) in self._said
        ):
            return True
        if not shared or self._is_copy(sentence, has, derived):
            return bool(shared)
        orphans = has & self._orphans
        if turn_id in self.requests:
            return bool(orphans) or any(2 * len(has & w) >= len(w) for w in self._wordings)
        if not (derived and orphans):
            return False
        telling = len(shared) > 1 or bool(orphans & self._values)
        # What belongs to no turn is a summary or a listing, and its originals remain.
        return (telling and has == shared) if turn_id else telling or len(max(orphans, key=len)) > 5

    def _is_copy(self, sentence: str, has: Terms, derived: bool) -> bool:
        if has in self._wordings:
            return True
        numbers = (term for term in has & self._values if not term.isalpha())
        if any(numbers) and any(has <= known for known in self._wordings):
            return True
        if has & self._others:
            return False
        clauses = {key_terms(clause) for clause in CLAUSE_END.split(sentence)} & self._wordings
        if derived and clauses:
            return True
        if key_terms(" ".join(names_in(sentence))) - self._terms:
            return False
        if derived:
            return any(len(known) > 1 and known <= has for known in self._wordings)
        return ":" not in sentence and any(len(clause) > 2 for clause in clauses)

    def _add(self, memory: Memory) -> None:
        text = self._ctx.gemini.vault.restore_in(memory.text)
        self._slight |= grammar_terms(text) - self._words
        if memory.sort in BELIEFS:
            self._add_values(text)
            self._add_wordings(text, *sentences(text))
            if memory.turn_id:
                self._add_source(memory.turn_id, text, memory.details.get("quote", ""))
            return
        labels = [*memory.details.values()] if memory.sort is Sort.NOTE else []
        self._exact.update([memory.text, *labels] if labels else [])
        self._add_values(text, names=False)
        self._values |= key_terms(memory.details.get("title", ""))
        every = [sentence for each in (text, *labels) for sentence in sentences(each)]
        # A line like "Thanks" or "2 eggs" is in many places that are not copies.
        self._add_wordings(*(sentence for sentence in every if len(key_terms(sentence)) > 2))
        self._terms |= (has := key_terms(" ".join(every)))
        if memory.turn_id:
            self.sources[memory.turn_id] |= has - self._slight
            self._said |= {(memory.turn_id, key_terms(sentence)) for sentence in every}

    def _add_wordings(self, *texts: str) -> None:
        self._wordings.update(has for has in map(key_terms, texts) if has - TELLING)
        self._terms.update(*map(key_terms, texts))

    def _add_values(self, text: str, *, names: bool = True) -> None:
        """The owner's messages hold a secret itself, and the model's its placeholder."""
        vault = self._ctx.gemini.vault
        found = {name: vault.restore_in(name) for name in PLACEHOLDER.findall(vault.hide(text))}
        self.secrets |= found
        named = names_in(PLACEHOLDER.sub("", text)) if names else []
        self._values |= key_terms(" ".join([*named, *found.values()]))
        self._terms |= self._values

    def _add_source(self, turn_id: int, fact: str, quote: str = "") -> None:
        """In this exchange one shared word is enough, unless something that stays has it too."""
        ctx, wanted = self._ctx, key_terms(fact)
        said = beliefs.owners_sentences(ctx, turn_id)
        quoted = [sentence for sentence in said if quote and fold(quote) in fold(sentence)]
        # With no word in common, it was put in other words or another language.
        own = beliefs.closest(fact, quoted or said) or quoted or said
        rest = [has for s in said if s not in own and (has := key_terms(s)) not in self._wordings]
        alike = [has for has in rest if len(has & wanted) >= max(2, len(wanted) / 2)]
        kept = beliefs.CURRENT.filter_by(turn_id=turn_id).where(Memory.id.not_in(self._ids))
        alike += [key_terms(other.text) for other in ctx.db.all(kept)]
        telling = wanted | key_terms(" ".join(own)).difference(*rest)
        self._slight |= grammar_terms(" ".join(own)) - self._words
        self.sources[turn_id] |= telling.difference(self._slight, *alike)
        for sentence in own:
            self._said.add((turn_id, has := key_terms(sentence)))
            if len(has) > 1 and has & wanted:
                self._add_wordings(sentence)
        self._add_values(" ".join(own), names=False)

    def _follow_copies(self) -> None:
        """Where the owner said it again, the reply may repeat only its value: "Got it, 4471"."""
        self._stems = {""}
        for row in self._candidates():
            if row.speaker != OWNER or not row.turn_id or row.turn_id in self.sources:
                continue
            for sentence in self._lost(row):
                if self._words:
                    self._add_values(sentence, names=False)
                    numbers = key_terms(" ".join(n for n in names_in(sentence) if not n.isalpha()))
                    self._values |= numbers
                    self._terms |= numbers
                    self.sources[row.turn_id] |= numbers | (self._words & self._values)
                elif key_terms(sentence) in self._wordings:
                    self._add_source(row.turn_id, sentence)
        for row in self._candidates():
            for has in map(key_terms, self._kept(row) if not is_derived(row) else ()):
                if any(known < has for known in self._wordings):
                    self._others |= has - self._terms

    def _is_orphan(self, term: str) -> bool:
        spots = sorted(spots_with(self._ctx, [term]))
        rows = rows_at(self._ctx, set(spots[:MOST_LOOKED_AT]))
        originals = (row for row in rows if self._is_other(row) and not is_derived(row))
        return not spots[MOST_LOOKED_AT:] and not any(
            term in key_terms(sentence) for row in originals for sentence in self._kept(row)
        )

    def _candidates(self) -> list[Any]:
        """The rows of the index that may lose something."""
        ctx = self._ctx
        spots = spots_with(ctx, [*self._orphans, *(v for v in self._values if not v.isalpha())])
        for wanted in (self._words, *self._wordings, *map(key_terms, self.secrets.values())):
            spots |= spots_with(ctx, [*wanted - TELLING], "AND")
        spots.update(ctx.db.all(select(Memory.spot).where(Memory.turn_id.in_(self.sources))))
        return sorted(filter(self._is_other, rows_at(ctx, spots)), key=lambda row: row.id)

    @property
    def _ids(self) -> set[int]:
        return {memory.id for memory in self.whole}

    def _is_other(self, row: Any) -> bool:
        return row.id not in self._ids and row.turn_id not in self.requests - self.sources.keys()

    def _lost(self, row: Any) -> list[str]:
        """A fact is never cut: it goes only if it was picked."""
        every = [] if row.sort in BELIEFS else _sentences_of(row)
        return [s for s in every if self._covers(s, turn_of(row), is_derived(row))]

    def _kept(self, row: Any) -> list[str]:
        lost = self._lost(row)
        return [sentence for sentence in _sentences_of(row) if sentence not in lost]


def is_derived(row: Any) -> bool:
    return row.sort is Sort.EPISODE or (row.speaker == LOCALGEM and row.turn_id is not None)


def turn_of(row: Any) -> int | None:
    """A document or a note is not a copy for sharing a turn and one word."""
    return row.turn_id if row.sort is Sort.MESSAGE else None


def _sentences_of(row: Any) -> list[str]:
    labels = row.details.values() if row.sort is Sort.NOTE else ()
    return [sentence for text in (row.text, *labels) for sentence in sentences(text)]
