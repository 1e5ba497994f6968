"""Gathering what the brief is about, side by side and with no model call."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from localgem.kit.formatting import shorten
from localgem.kit.language import for_model, tr, tr_later
from localgem.skill import Context, Effect, Json, Problem, Unavailable

Form = Literal["today", "evening", "week"]

WISHES = tr_later("wishes")
PATIENCE = 45
MOST_ITEMS, MOST_MAILS, MOST_EVENTS = 15, 30, 60
# How far ahead of its own days the brief looks for birthdays, and for to-dos.
NOTICE, TO_DO_NOTICE = timedelta(days=3), timedelta(days=7)
LONGEST_EXTRA = 4000
# What a source has, and why some or all of it could not be read.
Reading = tuple[list[Json], str]


class Read(TypedDict):
    """A source that the owner has added."""

    skill: str
    action: str
    params: NotRequired[dict[str, Any]]


@dataclass(frozen=True)
class Period:
    form: Form
    today: date

    @property
    def first(self) -> date:
        return self.today + timedelta(self.form == "evening")

    @property
    def last(self) -> date:
        return self.first + timedelta(6 if self.form == "week" else 0)


@dataclass
class Gathered:
    period: Period
    facts: dict[str, Any]
    # Why each source that could not be read, or only in part, could not.
    unread: dict[str, str]


async def gather(ctx: Context, form: Form, liking: Json) -> Gathered:
    """A source that is turned off or not connected is left out. None waits for a tap."""
    period = Period(form, datetime.now(ctx.zone).date())
    every = SOURCES | {n: partial(_extra, read) for n, read in liking.get("reads", {}).items()}
    names = [name for name in every if name not in {*liking["without"], *NOT_IN[form]}]
    readings = await asyncio.gather(
        *(asyncio.wait_for(every[name](ctx, period), PATIENCE) for name in names),
        return_exceptions=True,
    )
    gathered = Gathered(period, {}, {})
    for name, reading in zip(names, readings, strict=True):
        if isinstance(reading, tuple):
            gathered.facts[name], trouble = reading
        elif isinstance(reading, TimeoutError):
            trouble = tr("It took over {n} seconds.", n=PATIENCE)
        elif isinstance(reading, Problem):
            trouble = "" if isinstance(reading, Unavailable) else str(reading)
        else:
            raise reading
        # One dead mailbox is one warning.
        if trouble and not (name == "replies" and "mail" in gathered.unread):
            gathered.unread[name] = trouble
    return gathered


def called(name: str) -> str:
    """A part of the brief, for the owner. One that they added keeps the name that they gave it."""
    return tr(name) if name in (*SOURCES, WISHES) else name


async def check_read(ctx: Context, read: Read) -> None:
    effect = await ctx.check(read["skill"], read["action"], read.get("params", {}))
    if effect is not Effect.READ or read["skill"] == ctx.skill:
        raise Problem(
            tr("The brief can only look things up.")
            + for_model("Use a read, such as web.search or lists.show.")
        )


async def _extra(read: Read, ctx: Context, period: Period) -> Reading:
    # Again, since an added skill may have been rewritten.
    await check_read(ctx, read)
    found = await ctx.run_without_tap(read["skill"], read["action"], **read.get("params", {}))
    text = found if isinstance(found, str) else json.dumps(found, ensure_ascii=False, default=str)
    return [{"found": shorten(text, LONGEST_EXTRA)}], ""


async def _calendar(ctx: Context, period: Period) -> Reading:
    days = {"start": str(period.first), "end": str(period.last)}
    found = await ctx.run_without_tap("calendar", "list", **days)
    more = [{"text": tr("…and later ones")}] if "more" in found else []
    return found["events"] + more, found.get("unread", "")


async def _mail(ctx: Context, period: Period) -> Reading:
    # Three days, so that Monday's brief covers the weekend.
    since = period.today - timedelta(3 if period.form == "today" else 0)
    found = await ctx.run_without_tap("mail", "search", unread=True, since=str(since), limit=100)
    unanswered = [mail for mail in found["mails"] if not mail.get("answered")]
    personal_first = sorted(unanswered, key=lambda mail: "bulk" in mail)
    shown, rest = personal_first[:MOST_MAILS], personal_first[MOST_MAILS:]
    # The brief counts the mail that it does not name.
    more = tr("…and {n} more unread", n=len(rest))
    if "more" in found:
        more = tr("…and over {n} more unread", n=len(rest))
    return [*shown, {"text": more}] if rest else shown, found.get("unreachable", "")


async def _replies(ctx: Context, period: Period) -> Reading:
    found = await ctx.run_without_tap("mail", "waiting")
    owed = [
        mail | {"owed by": who}
        for side, who, days in (("on_me", "the owner", 1), ("on_them", "them", 2))
        for mail in found[side]
        # Until then it is only recent mail.
        if mail["since"][:10] <= str(period.today - timedelta(days))
    ]
    return owed, found.get("unreachable", "")


async def _weather(ctx: Context, period: Period) -> Reading:
    if not ctx.preferences.place:
        raise Unavailable
    if period.form == "today":
        found = await ctx.run_without_tap("weather", "forecast")
        return [{"title": found["place"], "text": found["summary"]}], ""
    found = await ctx.run_without_tap("weather", "forecast", days=8)
    return [
        {"date": day["time"], "title": found["place"], "text": day.get("sky", "")}
        | {name: day[name] for name in ("low", "high", "wet") if name in day}
        | {"units": found["units"]}
        for day in found["days"]
        if str(period.first) <= day["time"] <= str(period.last)
    ], ""


async def _reminders(ctx: Context, period: Period) -> Reading:
    return [
        {name: row[name] for name in ("at", "text", "repeat", "note") if name in row}
        for row in await ctx.run_without_tap("scheduler", "list")
        if row["kind"] == "reminder" and not row.get("paused") and "at" in row
        if row["at"][:10] <= str(period.last)
    ][:MOST_EVENTS], ""


async def _todos(ctx: Context, period: Period) -> Reading:
    until = max(period.last, period.today + TO_DO_NOTICE)
    return await ctx.run_without_tap("lists", "due", until=str(until)), ""


async def _cards(ctx: Context, period: Period) -> Reading:
    return [
        {"key": card.target, "text": card.title, "buttons": [asdict(card.button)]}
        for card in ctx.history.waiting_cards()
    ], ""


async def _birthdays(ctx: Context, period: Period) -> Reading:
    days = max(period.last - period.today, NOTICE).days
    return (await ctx.run_without_tap("people", "upcoming", days=days))[:MOST_ITEMS], ""


async def _feeds(ctx: Context, period: Period) -> Reading:
    found = await ctx.run_without_tap("feeds", "latest", limit=MOST_ITEMS)
    items = [
        {"title": new["title"], "url": new["url"], "summary": shorten(new.get("summary", ""), 160)}
        for new in found["new"]
    ]
    return items, " ".join(f"{feed}: {why}" for feed, why in found.get("failed", {}).items())


SOURCES: dict[str, Callable[[Context, Period], Awaitable[Reading]]] = {
    tr_later("calendar"): _calendar,
    tr_later("mail"): _mail,
    tr_later("weather"): _weather,
    tr_later("reminders"): _reminders,
    tr_later("birthdays"): _birthdays,
    tr_later("feeds"): _feeds,
    tr_later("to-dos"): _todos,
    tr_later("cards"): _cards,
    tr_later("replies"): _replies,
}
NOT_IN: dict[Form, tuple[str, ...]] = {
    "today": (),
    "evening": ("feeds",),
    "week": ("feeds", "mail"),
}
