"""Where a list is kept: with its person, or with the household.

A place is a context whose `db` holds the list. All else in this skill works on either alike.
"""

import re
from contextlib import suppress

from localgem.kit.language import tr
from localgem.skill import Context, Problem

from .rows import SHARED_IDS, Row, list_names, matching, name_of, rows_of

# How the model and the console say which of two namesakes they mean.
MARK = re.compile(r"^(?:my |the )?(shared|private|our|family) | \((shared|private)\)$", re.I)


def every(ctx: Context) -> list[Context]:
    """One's own lists go on working while the household's cannot be opened."""
    with suppress(Problem):
        if not ctx.is_shared and (shared := ctx.with_shared_db()):
            return [ctx, shared]
    return [ctx]


def all_lists(ctx: Context) -> list[tuple[Context, str]]:
    """Each list's place, and its name there."""
    return [(place, name) for place in every(ctx) for name in list_names(place)]


def of_household(ctx: Context) -> Context:
    if shared := ctx.with_shared_db():
        return shared
    raise Problem(tr("Nobody else is in the household. /invite adds someone."))


def of_list(ctx: Context, given: str) -> tuple[Context, str]:
    """The place and name of a list, which is private if it is new.

    Of two namesakes the private one is meant, or anyone could draw what a person goes on adding
    to theirs into the open.
    """
    if not ctx.household.people:
        return ctx, name_of(ctx, given)
    if found := _find(ctx, given):
        return found
    if found := _find(shared := of_household(ctx), given):
        return found
    mark = "".join(next(iter(MARK.findall(given.strip())), ())).lower()
    if mark == "private":
        if ctx.is_shared:
            raise Problem(tr("That only works in our private chat."))
        return ctx, name_of(ctx, unmarked(given))
    if mark and (found := _find(shared, unmarked(given))):
        return found
    if mark == "shared" and not ctx.is_shared:
        raise Problem(tr("No list of that name is shared. Share it first."))
    return ctx, name_of(ctx, unmarked(given) if mark == "shared" else given)


def for_ticking(ctx: Context, given: str, items: list[str]) -> str:
    """The shared namesake, if only it has these. Unlike an addition, that gives nothing away."""

    def has_any(place: Context) -> bool:
        rows = rows_of(place, name_of(place, given), ~Row.done)
        return any(matching(rows, item) for item in items)

    is_shared = any(map(has_any, every(ctx)[1:])) and not has_any(ctx)
    return address(is_shared, given)


def of_row(ctx: Context, id: int) -> Context:
    return of_household(ctx) if id > SHARED_IDS else ctx


def row(ctx: Context, id: int) -> tuple[Context, Row]:
    place = of_row(ctx, id)
    if (found := place.db.get(Row, id)) is None:
        raise Problem(tr("That is no longer on the list."))
    return place, found


def unmarked(given: str) -> str:
    return MARK.sub("", given.strip())


def title(place: Context, name: str) -> str:
    if place.is_shared:
        return tr("{list} (shared)", list=name)
    return tr("{list} (private)", list=name) if has_shared_namesake(place, name) else name


def address(is_shared: bool, name: str) -> str:
    """What `of_list` finds it by, in any language."""
    return f"{name} (shared)" if is_shared else name


def has_shared_namesake(place: Context, name: str) -> bool:
    return any(_find(other, name) for other in every(place)[1:])


def signature(place: Context) -> str:
    """The name that goes with a change. A private list needs none."""
    return speaker.name if place.is_shared and (speaker := place.household.speaker) else ""


def revealed(place: Context, *texts: str) -> str:
    """For `Plan.reveals`. A group's agent knows nothing private."""
    return " ".join(texts).strip() if place.is_shared and place.household.me else ""


def _find(place: Context, given: str) -> tuple[Context, str] | None:
    name = name_of(place, given)
    return (place, name) if name in list_names(place) else None
