"""Showing what would be forgotten, and wiping it from memory's tables. The core does the rest."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from sqlalchemy import select, text, update

from localgem.kit.formatting import count, listed, shorten
from localgem.kit.language import in_any_language, tr, tr_later, trn
from localgem.skill import Context, Problem, gone

from . import exporting, index, place, profile
from .scope import Scope, is_derived, is_name, matches, turn_of
from .searching import shown_day
from .tables import BELIEFS, Memory, Sort
from .terms import key_terms, names_in, terms

FORGETTINGS = "forgettings"
UNTOUCHED = tr_later(
    "Telegram's copy, your files and exports, mail, events, reminders, people and lists are not "
    "touched."
)
MOST_LISTED = 300


class Several(Problem):
    """The owner must pick. `mentions` says that other sentences hold the words too."""

    def __init__(self, found: Sequence[Memory], *, mentions: bool) -> None:
        ids = "; ".join(f"#{memory.id} {shorten(label(memory))}" for memory in found[:20])
        super().__init__(
            tr("Several match, so nothing was forgotten. Give their ids: {ids}", ids=ids)
        )
        self.found, self.mentions = found, mentions


def label(memory: Memory) -> str:
    return str(memory.details.get("title") or memory.shown)


def prepare(ctx: Context, query: str, every: bool = False) -> "Forgetting":
    """Raises `Several` where it would have to guess, unless `every` match is meant. Blocks."""
    groups = matches(ctx, query)
    whole = [memory for group in groups for memory in group]
    mentions = not whole or (is_name(query) and not query.strip().startswith("#"))
    found = Forgetting(ctx, whole, query if mentions else "")
    if not found.whole and not found.parts:
        raise Problem(
            tr("Nothing remembered holds all of those words. Search, and use its wording.")
        )
    if whole and not every:
        given = {(row.id, *lost) for row, lost in found.parts if not is_derived(row)}
        if mentions:
            given -= {(row.id, *lost) for row, lost in Scope(ctx, whole).parts}
        if groups[1:] or (mentions and given):
            raise Several([group[0] for group in groups], mentions=mentions and bool(given))
    return found


class Forgetting(Scope):
    """A scope as the owner is shown it, and as `ctx.forget` takes it."""

    @property
    def export_starts(self) -> tuple[bytes, ...]:
        return tuple(in_any_language(exporting.TITLE).encode().split(b"|"))

    @property
    def turns(self) -> set[int]:
        return set(self.sources)

    @property
    def tally(self) -> str:
        """For example `2 facts and 3 messages`. It holds none of what is forgotten."""
        rows = [*self.whole, *(row for row, _ in self.parts)]
        sorts = Counter(sort for sort, _ in {(row.sort, row.ref or row.id) for row in rows})
        counted = {
            Sort.FACT: count(sorts[Sort.FACT], "fact"),
            Sort.LESSON: count(sorts[Sort.LESSON], "preference"),
            Sort.EPISODE: count(sorts[Sort.EPISODE], "chat digest"),
            Sort.NOTE: count(sorts[Sort.NOTE], "note"),
            Sort.MESSAGE: count(sorts[Sort.MESSAGE], "message"),
            Sort.DOCUMENT: count(sorts[Sort.DOCUMENT], "document extract"),
        }
        return listed(words for sort, words in counted.items() if sorts[sort])

    @property
    def digest(self) -> str:
        """What a tap is bound to."""
        going = [memory.id for memory in self.whole], [(r.id, len(lost)) for r, lost in self.parts]
        return hashlib.sha256(repr(going).encode()).hexdigest()[:16]

    def lines(self) -> list[str]:
        going = [(memory, label(memory)) for memory in self.whole]
        going += [(row, " ".join(lost)) for row, lost in self.parts[:MOST_LISTED]]
        lines = [
            f"{m.sort.label}, {shown_day(self._ctx, m.at)}: {shorten(t, 200)}" for m, t in going
        ]
        more = len(self.parts[MOST_LISTED:])
        return [*lines, tr("…and {more:,} more.", more=more)] if more else lines

    def warning(self) -> str:
        if not self.parts and all(memory.sort is Sort.LESSON for memory in self.whole):
            return tr(
                "I'll stop following it, and there is no Undo. Our messages stay as they are."
            )
        stays = [
            trn(
                "“{name}” stays in {n:,} other place, unless you forget that too.",
                "“{name}” stays in {n:,} other places, unless you forget that too.",
                found,
                name=name,
            )
            for name, found in self.still_mentioned().items()
        ]
        wiped = tr(
            "These words are wiped from my memory, my log and my backups, and there is no Undo."
        )
        return " ".join([wiped, *stays, tr(UNTOUCHED)])

    def wipe_own(self) -> None:
        ctx = self._ctx
        index.catch_up(ctx)
        for memory in self.whole:
            # What it replaced stays outdated, behind whatever replaced it in turn.
            outdated = update(Memory).filter_by(replaced_by=memory.id)
            ctx.db.run(outdated.values(replaced_by=memory.replaced_by or 0))
            index.remove(ctx, memory.id)
        asking = Memory.turn_id.in_(self.requests) & (Memory.sort == Sort.MESSAGE)
        cut = ctx.db.all(select(Memory).where(asking))
        cut += filter(None, (ctx.db.get(Memory, row.id) for row, _ in self.parts))
        for row in {row.id: row for row in cut}.values():
            left = self.scrub(row.text, turn_of(row), derived=is_derived(row))
            if left != row.text:
                self._rewrite(row, left)
        # The model saw what goes when it wrote the cues of what stays.
        going = [memory.text for memory in self.whole] + [s for _, lost in self.parts for s in lost]
        named = set(terms(" ".join(name for words in going for name in names_in(f"- {words}"))))
        for row in ctx.db.all(select(Memory).where(Memory.sort.in_((*BELIEFS, Sort.NOTE)))):
            turn_id = row.turn_id if row.sort in BELIEFS else None
            names = ["quote"] if row.sort in BELIEFS else row.details
            labels = {name: self.scrub(row.details[name], turn_id) for name in names}
            if cues := row.details.get("cues", "").split():
                labels["cues"] = " ".join(cue for cue in cues if cue not in named)
            if row.details | labels != row.details:
                index.relabel(ctx, row, labels)
        place.forget(ctx, self.whole)
        profile.rebuild(ctx)
        ctx.state.set(FORGETTINGS, ctx.state.get(FORGETTINGS, 0) + 1)
        # Deleted terms live on in the index's segments.
        ctx.db.run(text("INSERT INTO memory_terms (memory_terms) VALUES ('optimize')"))

    def _rewrite(self, row: Memory, left: str) -> None:
        ctx = self._ctx
        index.remove(ctx, row.id)
        if key_terms(left.replace(gone(), "")):
            new = index.add_row(ctx, index.as_row(row) | {"id": None, "text": left})
            ctx.db.run(update(Memory).filter_by(replaced_by=row.id).values(replaced_by=new.id))
