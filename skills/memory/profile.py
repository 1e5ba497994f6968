"""What every prompt says of the owner.

A change in it empties Gemini's cache. A new fact is in the chat's history anyway, so it waits
until that history is rewritten or the chat has paused. A correction never waits.
"""

import re
from collections.abc import Collection

from sqlalchemy import select

from localgem.kit.formatting import MINUTE
from localgem.skill import Context, now

from . import index, place
from .recall import Fact, fitting, known_facts, line
from .sentences import CALLED, value_in
from .tables import NOTICED, OWNER_NAME, Memory, Sort
from .topics import importance

# In bytes, with their headings. Room that lessons leave goes to facts.
PROFILE, LESSONS, EPISODES = 1300, 350, 480
LONG_PAUSE = 30 * MINUTE
# Lookups and the brief have no history, so theirs never waits.
SHARED, SHARED_NAME = "profile", "owner name"
# The last is the history's edition, while a change waits.
IN_PROMPT, CHATS, WAITING = "profile in prompt", "recent chats", "profile waits"
NEWEST_EPISODES = (
    select(Memory).filter_by(sort=Sort.EPISODE, tainted=False).order_by(Memory.at.desc()).limit(3)
)


def for_prompt(ctx: Context) -> str:
    return "\n".join(filter(None, [about_owner(ctx), ctx.state.get(CHATS)]))


def about_owner(ctx: Context) -> str:
    text, waiting = ctx.state.get(IN_PROMPT), ctx.state.get(WAITING)
    if text is None or (waiting is not None and waiting != ctx.history.edition()):
        return rebuild(ctx)
    return str(text)


def ids_in(text: str) -> set[int]:
    return set(map(int, re.findall(r"(?m)^#(\d+)", text)))


def changed(ctx: Context, gone: Collection[int]) -> None:
    if ctx.turn is None or ids_in(ctx.state.get(IN_PROMPT, "")).intersection(gone):
        rebuild(ctx)
        return
    _share(ctx)
    if ctx.state.get(WAITING) is None:
        ctx.state.set(WAITING, ctx.history.edition())


def refresh_if_paused(ctx: Context) -> None:
    about_owner(ctx)
    if ctx.state.get(WAITING) is not None and now() - index.last_said(ctx) > LONG_PAUSE:
        rebuild(ctx)


def withdraw(ctx: Context) -> None:
    """So that lookups and the brief do not go on using it."""
    if ctx.preferences.get(SHARED) is not None:
        ctx.preferences.set(SHARED, None)
        ctx.preferences.set(SHARED_NAME, None)
        ctx.state.set(IN_PROMPT, None)


def rebuild(ctx: Context) -> str:
    with ctx.db.transaction():
        place.follow(ctx)
        ctx.state.set(IN_PROMPT, text := _share(ctx))
        chats = fitting((line(ctx, row) for row in ctx.db.all(NEWEST_EPISODES)), EPISODES - 13)
        ctx.state.set(CHATS, "\n".join(_headed("Recent chats:", chats)) or None)
        ctx.state.set(WAITING, None)
    return text


def _share(ctx: Context) -> str:
    """What always matters, then what the owner asked for, then what was only noticed."""
    town = ctx.state.get(place.FACT)

    def rank(fact: Fact) -> tuple[object, ...]:
        weight = max(importance(fact.terms), {"": 0, "yes": 2}.get(fact.always, 3))
        first = fact.always == OWNER_NAME, fact.id == town
        return *first, weight, fact.how != NOTICED, fact.at

    facts = sorted(known_facts(ctx).facts, key=rank, reverse=True)

    def section(heading: str, sort: Sort, room: int) -> list[str]:
        lines = (line(ctx, fact) for fact in facts if fact.sort is sort)
        return _headed(heading, fitting(lines, room - len(heading)))

    lessons = section("Preferences:", Sort.LESSON, LESSONS)
    room = PROFILE - sum(len(each.encode()) + 1 for each in lessons)
    about = section("About the owner (in part):", Sort.FACT, room)
    names = (value_in(f.text, CALLED) for f in facts if f.always == OWNER_NAME)
    ctx.preferences.set(SHARED_NAME, next(filter(None, names), None))
    ctx.preferences.set(SHARED, text := "\n".join(about + lessons))
    return text


def _headed(heading: str, lines: list[str]) -> list[str]:
    return [heading, *lines] if lines else []
