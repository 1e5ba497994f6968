"""Facts and lessons: saving them, replacing them, and where they came from."""

from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy import text as sql

from localgem.kit.formatting import count
from localgem.kit.language import tr
from localgem.skill import Context, Problem

from . import index, place, profile
from .tables import BELIEFS, Memory, Sort
from .terms import key_terms, sentences, terms, wording

LONGEST = 1000

# The + keeps SQLite off the index of `replaced_by`, which is empty for nearly every row.
CURRENT = select(Memory).where(Memory.sort.in_(BELIEFS), sql("+replaced_by IS NULL"))
WITH_TERMS = sql(
    """SELECT * FROM memories WHERE +sort IN ('FACT', 'LESSON') AND +replaced_by IS NULL
    AND spot IN (SELECT rowid FROM memory_terms WHERE memory_terms MATCH :terms)"""
)


def checked(text: str) -> str:
    if not text.strip():
        raise Problem(tr("Say what to remember."))
    if len(text) > LONGEST:
        raise Problem(
            tr(
                "A fact can have {characters}. Keep more in a note.",
                characters=count(LONGEST, "character"),
            )
        )
    return " ".join(text.split())


def believe(
    ctx: Context,
    sort: Sort,
    text: str,
    how: str,
    *,
    replaces: Sequence[Memory] = (),
    quote: str = "",
    always: str = "",
    turn_id: int | None = None,
) -> tuple[Memory, bool, list[int]]:
    """Returns the belief, whether it is new, and what it replaced, which is kept as its history.

    It is never tainted: after outside text, the owner wrote its words or approved them on a card.
    """
    with ctx.db.transaction():
        always = always or next((old.details.get("always", "") for old in replaces), "")
        details = {"how": how, "quote": quote} | ({"always": always} if always else {})
        known = twin(ctx, text)
        belief = known or index.add(
            ctx, sort, text, tainted=False, details=details, turn_id=turn_id
        )
        if known and always:
            ctx.db.change(known, details=known.details | {"always": always})
        olds = {each.id for old in replaces for each in (old, *place.restatements(ctx, old))}
        outdated = update(Memory).where(Memory.id.in_(olds - {belief.id}))
        ctx.db.run(outdated.filter_by(replaced_by=None).values(replaced_by=belief.id))
        place.follow(ctx)
        profile.changed(ctx, olds)
    return belief, known is None, sorted(olds - {belief.id})


def twin(ctx: Context, text: str) -> Memory | None:
    wanted = " ".join(f'"{term}"' for term in terms(text))
    alike = ctx.db.rows(WITH_TERMS, {"terms": wanted}) if wanted else ctx.db.all(CURRENT)
    twins = (row.id for row in alike if wording(row.text) == wording(text))
    return ctx.db.get(Memory, next(twins, 0))


def current(ctx: Context, given: str) -> Memory:
    belief = index.by_id(ctx, given)
    if belief.sort not in BELIEFS or belief.replaced_by is not None:
        raise Problem(tr("That is no current fact or preference. Look up the one that is."))
    return belief


def history(ctx: Context, belief: Memory) -> list[Memory]:
    """All that it replaced, newest first."""
    earlier = ctx.db.all(select(Memory).filter_by(replaced_by=belief.id).order_by(Memory.id.desc()))
    return [each for old in earlier for each in (old, *history(ctx, old))]


def owners_sentences(ctx: Context, turn_id: int | None) -> list[str]:
    return [
        s for said in ctx.history.said_in(turn_id) if said.by_owner for s in sentences(said.text)
    ]


def closest(fact: str, said: Sequence[str]) -> list[str]:
    """The sentence that a fact most likely came from, if any shares a word with it."""
    wanted = key_terms(fact)
    shared = {
        s: len(wanted & has) / len(wanted | has) for s in said if wanted & (has := key_terms(s))
    }
    return [max(shared, key=shared.__getitem__)] if shared else []
