"""The shared preference `place`, which follows the fact about the owner's town."""

import re
from collections.abc import Sequence

from sqlalchemy import select

from localgem.skill import Context, Json

from .sentences import TOWN
from .tables import Memory, Sort
from .terms import key_terms

# The id of that fact.
FACT = "place"


def snapshot(ctx: Context) -> Json:
    shared = {name: ctx.preferences.get(name) for name in ("place", "zone")}
    return shared | {f"memory:{FACT}": ctx.state.get(FACT)}


def restore(ctx: Context, values: Json) -> None:
    for name, value in values.items():
        own = name.startswith("memory:")
        (ctx.state if own else ctx.preferences).set(name.removeprefix("memory:"), value)


def restatements(ctx: Context, memory: Memory) -> list[Memory]:
    """If this fact says only where the owner lives: every current fact that says just that."""
    town = ctx.preferences.get("place", "")
    least, most = key_terms(town), key_terms(TOWN.format(value=town))

    def says_it(fact: Memory) -> bool:
        return fact.id == ctx.state.get(FACT) or least < key_terms(fact.text) <= most

    if not (town and says_it(memory)):
        return []
    facts = select(Memory).filter_by(sort=Sort.FACT, replaced_by=None)
    return list(filter(says_it, ctx.db.all(facts.where(Memory.text.icontains(town)))))


def follow(ctx: Context) -> None:
    """After a correction, take the town from the new wording."""
    fact = ctx.db.get(Memory, ctx.state.get(FACT, 0))
    while fact and fact.replaced_by and (fact := ctx.db.get(Memory, fact.replaced_by)):
        ctx.state.set(FACT, fact.id)
        ctx.preferences.set("place", _town_in(fact.text, ctx.preferences.get("place", "")))


def forget(ctx: Context, going: Sequence[Memory]) -> None:
    if ctx.state.get(FACT) in [memory.id for memory in going]:
        ctx.state.set(FACT, None)
        ctx.preferences.set("place", None)


def _town_in(fact: str, old: str) -> str | None:
    """None if that is unclear: no town is better than a wrong one, and the profile has the fact."""
    towns = set()
    for after in re.split(r"(?:^|\b(?:in|to) )", fact.rstrip(". "))[2:] or [fact.rstrip(". ")]:
        words = re.split("[,;.]", after)[0].split()
        lower = [n for n, word in enumerate(words) if not word[0].isupper()]
        named = words[: lower[0]] if lower and words[1:] else words
        whole = after != fact.rstrip(". ") or named == words
        towns |= {" ".join(named)} if named and whole else set()
    if len(towns) == 1:
        return towns.pop()
    return old if old and not towns and key_terms(old) <= key_terms(fact) else None
