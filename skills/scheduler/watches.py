"""Watches: polled with no model call, and silent until something changes or breaks."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import func, select

from localgem.kit import feeds, rendering
from localgem.kit.formatting import HOUR, MINUTE, shorten
from localgem.kit.language import tr, tr_later
from localgem.kit.web import Page, Private, Refused
from localgem.skill import Button, Context, Problem, Result, explain, now

from . import prices, readings, series, store
from .tables import Schedule

MOST_WATCHES = 100
SHORTEST_GAP = 5 * MINUTE
LARGEST_PAGE = 10_000_000
# A site that is down for a moment, or a laptop on a train, is not news.
BROKEN_AFTER = 3
RETRY = HOUR
MOST_SHOWN = 8
SECONDS_TO_RECHECK = 2
LIMITS = {"below": tr_later("below {limit}"), "above": tr_later("above {limit}")}
SIGNED_OUT = tr_later(
    "I've been signed out there: the page asks for a login. "
    "Ask me to sign in to it in the browser, and this watch carries on."
)
HOLDING = select(Schedule).where(
    Schedule.kind == "watch", func.json_type(Schedule.last, "$.held") == "array"
)
AGO = re.compile(r"\b(\d+|an?) ?(s|sec|second|m|min|minute|h|hr|hour|d|day|week)s? ago\b", re.I)


@dataclass(frozen=True)
class News:
    """What the next look is compared with, and what there is to say now."""

    last: dict[str, Any]
    text: str = ""
    links: list[str] = field(default_factory=list)


def check_pace(ctx: Context, timing: series.Timing) -> None:
    if not timing["repeat"]:
        raise Problem(tr("A watch must repeat, for example every hour."))
    looks = series.Series.of(timing, ctx.zone).occurrences()
    if any((b - a).total_seconds() < SHORTEST_GAP for a, b in pairwise(islice(looks, 100))):
        raise Problem(
            tr(
                "A watch can look every {n} minutes at most.",
                n=SHORTEST_GAP // MINUTE,
            )
        )


def _aim(task: dict[str, Any]) -> str:
    """For example `below 40`."""
    limits = [_limit(task, side) for side in LIMITS if side in task]
    if len(limits) == 2:
        return tr("{one} or {other}", one=limits[0], other=limits[1])
    return limits[0] if limits else ""


def _limit(task: dict[str, Any], side: str) -> str:
    return tr(LIMITS[side], limit=prices.shown(task[side]))


def details(task: dict[str, Any]) -> dict[str, str]:
    shown = {
        tr("address"): task["url"],
        tr("around the words"): task.get("near"),
        tr("part of the page"): task.get("css"),
        tr("tells you when it goes"): tr("down, and up again") if task.get("down") else _aim(task),
        tr("uses"): tr("your logins in the browser, only to read this page")
        * ("signed_in" in task),
    }
    return {name: value for name, value in shown.items() if value}


async def start(ctx: Context, task: dict[str, Any], timing: series.Timing) -> Result:
    """Look once now, so that a watch that cannot work is never kept."""
    reading, rendered = await _first_look(ctx, task)
    last = _compare(task, {}, reading).last | ({"rendered": True} if rendered else {})
    # Named by what was asked for, so that no word of the page comes back as the owner's.
    address = urlsplit(task["url"])
    part = f" “{task['near']}”" if "near" in task else f" {task.get('css', '')}"
    place = shorten(f"{address.hostname}{address.path}".rstrip("/"), 60)
    name = f"{place}{part.rstrip()} {_aim(task)}"
    timing = series.caught_up(timing, ctx.zone)
    with ctx.db.transaction():
        twins = ctx.db.all(store.KEPT.filter_by(kind="watch", conversation=ctx.conversation))
        if twin := next((twin for twin in twins if twin.task == task), None):
            kept = store.set_again(ctx, twin, **timing)
        else:
            kept = store.add(ctx, "watch", name.strip(), task=task, last=last, **timing)
    seen = _state(task, reading)
    kept = replace(store.with_remark(kept, seen), data=kept.data | {"now": seen})
    # Only a quoted part brings the page's words into the chat.
    return replace(kept, tainted=bool(kept.tainted or (reading.lines and _is_part(task))))


async def poll(ctx: Context, watch: Schedule) -> None:
    news, trouble = News(watch.last), ""
    # On a full disk this fails, and spares the site a visit that could not be recorded.
    ctx.db.change(watch, began=watch.began or watch.timing, advanced_at=now())
    try:
        rendered = {"rendered": True} if watch.last.get("rendered") else {}
        reading = await _look(ctx, watch.task, rendered=bool(rendered))
        news = await asyncio.to_thread(_compare, watch.task, watch.last, reading)
        news = replace(news, last=news.last | rendered)
    except readings.SignedOut:
        news, trouble = News(watch.last | {"signed_out": True}), tr(SIGNED_OUT)
    except Exception as error:  # noqa: BLE001 - whatever broke the watch, the owner is told
        trouble = explain(error)
    _, timing = await asyncio.to_thread(series.advance, watch, ctx.zone)
    _record(ctx, watch, timing, news, trouble)


def hand_over_held(ctx: Context) -> None:
    """Pass on the news that an earlier version was keeping for the morning."""
    for watch in ctx.db.all(HOLDING):
        with ctx.db.transaction():
            for _, text, links in sorted(watch.last.pop("held")):
                _send(replace(ctx, conversation=watch.conversation), watch, text, links)
            ctx.db.change(watch, last=watch.last)


def _send(ctx: Context, watch: Schedule, text: str, links: list[str]) -> None:
    url = watch.task["url"]
    ctx.notify(
        store.as_markdown(text),
        about=watch.target,
        heading=store.as_markdown(f"👀 {watch.text}\n{url}"),
        note=f"Watch {watch.id}, {url}: {text}",
        buttons=[Button(tr("Stop watching"), "scheduler.stop", (watch.id,))],
        links=[url, *links],
    )


async def _first_look(ctx: Context, task: dict[str, Any]) -> tuple[readings.Reading, bool]:
    """Also says whether it takes a browser, which is so if scripts draw what is watched."""
    if "signed_in" in task or "down" in task:
        return await _look(ctx, task, rendered=False), False
    page = await _fetch(ctx, task)
    drawn = None
    if readings.is_scripted(page):
        with suppress(Problem):
            drawn = await rendering.rendered(ctx, task["url"])
    return await asyncio.to_thread(readings.read_better, page, drawn, task)


async def _look(ctx: Context, task: dict[str, Any], *, rendered: bool) -> readings.Reading:
    if "down" in task:
        return readings.Reading(outage=await _outage(ctx, task["url"]))
    if "signed_in" in task and ctx.level_of("browser") == "off":
        raise Problem(tr("It needs the browser, which you turned off in /permissions."))
    if rendered or "signed_in" in task:
        page = await rendering.rendered(ctx, task["url"], signed_in="signed_in" in task)
    else:
        page = await _fetch(ctx, task)
    return await asyncio.to_thread(readings.read, page, task)


async def _fetch(ctx: Context, task: dict[str, Any]) -> Page:
    return await ctx.network.get(task["url"], max_bytes=LARGEST_PAGE)


async def _outage(ctx: Context, url: str) -> str:
    """Why the site is down, if it is so twice running. One that wants a login is up."""
    why = ""
    for pause in (0, SECONDS_TO_RECHECK):
        await asyncio.sleep(pause)
        try:
            await _fetch(ctx, {"url": url})
        except Refused as refusal:
            is_up = refusal.status in (401, 403, 429)
            why = "" if is_up else tr("It answers with error {status}.", status=refusal.status)
        except Private:
            raise
        except Problem:
            why = tr("It does not answer.")
        else:
            return ""
    return why


def _record(ctx: Context, watch: Schedule, timing: series.Timing, news: News, trouble: str) -> None:
    failures = watch.failures + 1 if trouble else 0
    said = [news.text]
    if trouble and news.last.get("signed_out"):
        # That does not mend itself, so it is told at once.
        failures = max(failures, BROKEN_AFTER)
        said = [] if watch.last.get("signed_out") else [trouble]
    elif failures == BROKEN_AFTER:
        said = [
            tr("It has failed {n} times in a row, and I'll keep trying.", n=failures)
            + " "
            + trouble
        ]
    elif not trouble and watch.failures >= BROKEN_AFTER:
        said.insert(0, tr("It works again."))
    if "due_at" not in timing:
        said.append(tr("That was its last look."))
    elif 0 < failures < BROKEN_AFTER:
        timing["due_at"] = min(timing["due_at"], now() + RETRY)
    with ctx.db.transaction():
        if not store.is_unchanged(ctx, watch):
            return
        ctx.db.change(watch, **timing, last=news.last, failures=failures, trouble=trouble)
        if text := "\n".join(filter(None, said)):
            _send(ctx, watch, text, news.links)


def _compare(task: dict[str, Any], last: dict[str, Any], reading: readings.Reading) -> News:
    if reading.outage is not None:
        text = tr("It is down.") + " " + reading.outage if reading.outage else tr("It is up again.")
        return News(
            {"down": bool(reading.outage)}, text * (bool(reading.outage) != last.get("down"))
        )
    if reading.entries is not None:
        seen = last.get("keys", [])
        # An earlier version kept a JSON feed as lines, and knows none of its entries.
        new = [] if "lines" in last else feeds.unseen(reading.entries, seen)
        lines = [f"• {entry.title} {entry.url}".strip() for entry in new]
        keys = feeds.remembering([entry.key for entry in reading.entries], seen)
        return News({"keys": keys}, _first_few(lines), [entry.url for entry in new[:MOST_SHOWN]])
    if reading.number is not None:
        side = _side(task, reading.number)
        memory = {"number": reading.number, "side": side}
        if not side or side == last.get("side"):
            return News(memory)
        text = tr(
            "Now {number}, {beyond_limit}.",
            number=prices.shown(reading.number),
            beyond_limit=_limit(task, side),
        )
        if "number" in last:
            text += " " + tr("It was {number}.", number=prices.shown(last["number"]))
        return News(memory, text)
    return News({"lines": reading.lines}, _changes(last.get("lines", []), reading.lines))


def _changes(old: list[str], new: list[str]) -> str:
    """Lines that only moved or aged are no change, but "In stock" under another size is one."""
    shown = {AGO.sub("", line): line for line in (*old, *new)}
    before, after = ([key for line in each if (key := AGO.sub("", line))] for each in (old, new))
    times_before, times_after = Counter(before), Counter(after)
    repeated = {line for line, times in (times_before | times_after).items() if times > 1}
    # A label may as well follow its value.
    if _labelled(before[::-1], repeated) == _labelled(after[::-1], repeated):
        return ""
    was, are = _labelled(before, repeated), _labelled(after, repeated)
    lasting, parts = times_before & times_after, []
    settled = repeated - {line for label, line in (was + are) if label and label not in lasting}
    for sign, pairs, surplus in (
        ("+", are - was, times_after - times_before),
        ("−", was - are, times_before - times_after),
    ):
        lines = [
            f"{shorten(shown[label], 60)}: {shown[line]}" if label else shown[line]
            for label, line in pairs
            # A label that came or went, such as a price, leaves the lines under it as they were.
            if line in surplus or (label in lasting and line in settled)
        ]
        parts.append(_first_few([f"{sign} {shorten(line, 300)}" for line in lines]))
    return "\n".join(filter(None, parts))


def _labelled(lines: list[str], repeated: set[str]) -> Counter[tuple[str, str]]:
    """A line that repeats is told from its twins by the last line before it that does not."""
    label, pairs = "", []
    for line in lines:
        label = label if line in repeated else line
        pairs.append((label if line in repeated else "", line))
    return Counter(pairs)


def _side(task: dict[str, Any], number: float) -> str:
    if number < task.get("below", number):
        return "below"
    return "above" if number > task.get("above", number) else ""


def _state(task: dict[str, Any], reading: readings.Reading) -> str:
    if reading.outage:
        return tr("It is down now, and I'll tell you when it is back.")
    if reading.outage is not None:
        return tr("It is up now, and I'll tell you when it goes down.")
    if reading.entries is not None:
        return tr("I'll tell you of new entries.")
    if reading.number is not None:
        shown = prices.shown(reading.number)
        if side := _side(task, reading.number):
            return tr(
                "It is {number} now, which is already {beyond_limit}.",
                number=shown,
                beyond_limit=_limit(task, side),
            )
        return tr("It is {number} now.", number=shown)
    if not _is_part(task):
        return tr("I'll tell you when its text changes.")
    if not reading.lines:
        return tr("Those words are not there yet.")
    return tr("It now reads “{text}”.", text=shorten(" / ".join(reading.lines[:MOST_SHOWN])))


def _is_part(task: dict[str, Any]) -> bool:
    return "near" in task or "css" in task


def _first_few(lines: list[str]) -> str:
    rest = len(lines[MOST_SHOWN:])
    more = [tr("…and {n:,} more.", n=rest)] if rest else []
    return "\n".join([*lines[:MOST_SHOWN], *more])
