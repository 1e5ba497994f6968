"""Subscriptions to feeds, which give only what is new."""

import asyncio
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter

from sqlalchemy import select, update

from localgem.kit import feeds
from localgem.kit.addresses import web_address
from localgem.kit.formatting import shorten
from localgem.kit.language import english, tr, tr_later
from localgem.kit.public_api import link
from localgem.kit.web import Page
from localgem.markup import escape
from localgem.skill import (
    Context,
    Effect,
    Finding,
    Json,
    Plan,
    Problem,
    Result,
    Skill,
    Undo,
    explain,
)

from .tables import SCHEMA, Subscription

skill = Skill("feeds", "Follow RSS and Atom feeds, and get only what is new.", schema=SCHEMA)
skill.view("reminders", "", f"{__name__}.view:page")

ACTIVE = select(Subscription).filter_by(active=True).order_by(Subscription.id)
MOST_SUBSCRIPTIONS = 200
LOADS_AT_ONCE = 8
# A new subscription starts with a taste of the feed, not its whole archive.
FIRST_TASTE = 3
MOST_A_FEED = 10
MOST_IN_ALL = 30
KINDS = ("rss+xml", "atom+xml", "feed+json")
ANNOUNCED = "|".join(f"//link[@type='application/{kind}']/@href" for kind in KINDS)
NO_FEEDS = tr_later("You follow no feeds yet. Send me a site's address to follow it.")


@skill.action(Effect.READ)
def latest(ctx: Context, feed: str = "", limit: int = MOST_IN_ALL) -> Plan:
    """What is new since last asked, in every subscription or the one that `feed` names."""
    if limit < 1:
        raise Problem(tr("The limit must be 1 or more."))
    wanted = [_named(ctx, feed)] if feed else ctx.db.all(ACTIVE)
    details = {tr("feed"): feed} if feed else {}
    run = partial(_latest, ctx, wanted, limit)
    return Plan(tr("Read what is new in your feeds"), details=details, run=run)


@skill.action(Effect.FETCH)
def read(ctx: Context, url: str) -> Plan:
    """The newest entries of any feed or site, whether read before or not."""
    given = web_address(url)

    async def run() -> Result:
        address, feed = await _discover(ctx, given)
        entries = [_as_data(entry) for entry in feed.entries[:MOST_IN_ALL]]
        older = len(feed.entries) - len(entries)
        return Result(
            {"title": feed.title, "url": address, "entries": entries, "older": older},
            view=_section(feed.title or address, entries) if entries else tr("That feed is empty."),
        )

    return Plan(
        tr("Read the feed of {url}", url=shorten(url)),
        details={tr("address"): url},
        urls=[url],
        run=run,
    )


@skill.action(Effect.CHANGE, repeatable=True)
def subscribe(ctx: Context, url: str) -> Plan:
    """Follow a feed, given its address or its site's."""
    given = web_address(url)
    if len(ctx.db.all(ACTIVE)) >= MOST_SUBSCRIPTIONS:
        raise Problem(
            tr(
                "{most_subscriptions} subscriptions is the limit. Unsubscribe from one.",
                most_subscriptions=MOST_SUBSCRIPTIONS,
            )
        )

    async def run() -> Result:
        address, feed = await _discover(ctx, given)
        old = [entry.key for entry in feed.entries[FIRST_TASTE:]]
        new = Subscription(url=address, title=feed.title or address, seen=old, active=False)
        with ctx.db.transaction():
            kept = ctx.db.first(select(Subscription).filter_by(url=address)) or ctx.db.add(new)
            if kept.active:
                receipt = tr("Already subscribed to {feed}", feed=kept.title)
                return Result({"title": kept.title, "url": kept.url}, receipt, confirmed=True)
            return replace(_switch(ctx, kept, active=True), made=[f"feed:{kept.id}"])

    title, words = tr("Subscribe to {url}", url=shorten(url)), given.partition("://")[2]
    return Plan(title, details={tr("address"): url}, urls=[url], words=words, run=run)


@skill.action(Effect.CHANGE)
def unsubscribe(ctx: Context, feed: str) -> Plan:
    """Stop following the feed with these words in its title or address."""
    kept = _named(ctx, feed)
    return Plan(
        tr("Unsubscribe from {url}", url=shorten(kept.url, 200)),
        details={tr("feed"): kept.title},
        targets={f"feed:{kept.id}": kept.title},
        run=partial(_switch, ctx, kept, active=False),
    )


@skill.action(Effect.READ, name="list")
def list_subscriptions(ctx: Context) -> Result:
    """List the subscriptions."""
    kept = [{"title": each.title, "url": each.url} for each in ctx.db.all(ACTIVE)]
    view = "\n".join(f"- {escape(each['title'])}" for each in kept)
    return Result(kept, view=view or tr(NO_FEEDS), source=False)


@skill.undo
def set_active(ctx: Context, id: int, active: bool, changes: int = 0) -> None:
    unchanged = update(Subscription).filter_by(id=id, changes=changes)
    if not ctx.db.run(unchanged.values(active=active, changes=max(changes - 1, 0))):
        raise Problem(tr("That subscription has been changed since, so I've left it as it is."))


@skill.doctor
def _check(ctx: Context) -> list[Finding]:
    return [
        Finding(f"Feed {each.url}", "failed", each.trouble, "Unsubscribe if it has gone for good.")
        for each in ctx.db.all(ACTIVE.where(Subscription.trouble != ""))
    ]


async def _latest(ctx: Context, wanted: list[Subscription], limit: int) -> Result:
    slots = asyncio.Semaphore(LOADS_AT_ONCE)

    async def attempt(subscription: Subscription) -> feeds.Feed | Problem:
        try:
            async with slots:
                return await _load(ctx, subscription.url)
        except Exception as error:  # noqa: BLE001 - one feed's fault must not hide the others
            return Problem(explain(error))

    loaded = await asyncio.gather(*map(attempt, wanted))
    by_id = {each.id: outcome for each, outcome in zip(wanted, loaded, strict=True)}
    report = await asyncio.to_thread(_take_new, ctx, by_id, limit)
    if not wanted:
        return Result(report | {"note": "There are no subscriptions yet."}, view=tr(NO_FEEDS))
    parts = [_section(name, list(new)) for name, new in groupby(report["new"], itemgetter("feed"))]
    if more := sum(report["more"].values()):
        parts.append(tr("…and {n:,} more, for when you ask again.", n=more))
    parts += [
        escape(tr("⚠️ I couldn't read {name}. {why}", name=name, why=why))
        for name, why in report["failed"].items()
    ]
    return Result(report, view="\n\n".join(parts) or tr("Nothing is new in your feeds."))


async def _load(ctx: Context, url: str) -> feeds.Feed:
    return await asyncio.to_thread(feeds.parse, await ctx.network.get(url))


async def _discover(ctx: Context, url: str) -> tuple[str, feeds.Feed]:
    """A feed's address and the feed, given that address or its site's."""
    page = await ctx.network.get(url)
    if feeds.is_feed(page):
        return url, await asyncio.to_thread(feeds.parse, page)
    if not (announced := await asyncio.to_thread(_announced, page)):
        raise Problem(
            tr("That is no feed, and it names none. I can watch the page for changes instead.")
        )
    return announced, await _load(ctx, announced)


def _announced(page: Page) -> str:
    from lxml import etree

    tree = etree.HTML(page.body)
    links = tree.xpath(ANNOUNCED) if tree is not None else []
    return feeds.web_address(page.url, str(links[0])) if links else ""


def _section(name: str, entries: list[Json]) -> str:
    lines = (f"- {link(entry['title'], entry['url'])}" for entry in entries)
    return "\n".join([f"**{escape(name)}**", *lines])


def _switch(ctx: Context, subscription: Subscription, *, active: bool) -> Result:
    id, was, changes = subscription.id, subscription.active, subscription.changes + 1
    ctx.db.change(subscription, active=active, changes=changes)
    done = tr_later("Subscribed to {feed}") if active else tr_later("Unsubscribed from {feed}")
    return Result(
        {"title": subscription.title, "url": subscription.url},
        receipt=tr(done, feed=subscription.title),
        confirmed=bool(ctx.db.first(ACTIVE.filter_by(id=id))) == active,
        undo=Undo(set_active, {"id": id, "active": was, "changes": changes}),
    )


def _named(ctx: Context, words: str) -> Subscription:
    wanted, everything = words.casefold().strip(), ctx.db.all(ACTIVE)
    names = [(each, (each.title.casefold(), each.url.casefold())) for each in everything]
    exact = [each for each, both in names if wanted in both]
    found = exact or [each for each, both in names if wanted and wanted in " ".join(both)]
    if len(found) != 1:
        several = tr_later("Several subscriptions match “{words}”. Which feed is it?")
        none = tr_later("No subscription matches “{words}”. Which feed is it?")
        raise Problem(tr(several if found else none, words=shorten(words)))
    return found[0]


def _take_new(ctx: Context, loaded: dict[int, feeds.Feed | Problem], limit: int) -> Json:
    """Only what is given counts as seen; the rest waits for the next call."""
    with ctx.db.transaction():
        subscriptions = ctx.db.all(ACTIVE.where(Subscription.id.in_(loaded)))
        unread = {each.id: _unread(ctx, each, loaded[each.id]) for each in subscriptions}
        # Each feed's newest comes before any feed's second, so a busy one crowds out no other.
        ranks = sorted((n, id) for id, new in unread.items() for n in range(len(new[:MOST_A_FEED])))
        shares = Counter(id for _, id in ranks[:limit])
        report: Json = {"new": [], "more": {}, "failed": {}}
        for each in subscriptions:
            feed, given = loaded[each.id], unread[each.id][: shares[each.id]]
            if isinstance(feed, Problem):
                report["failed"][each.title] = str(feed)
                ctx.db.change(each, trouble=english(str(feed)))
                continue
            report["new"] += [{"feed": each.title, **_as_data(entry)} for entry in given]
            if more := len(unread[each.id]) - len(given):
                report["more"][each.title] = more
            _mark_seen(ctx, each, feed, [entry.key for entry in given])
    return report


def _unread(ctx: Context, each: Subscription, feed: feeds.Feed | Problem) -> list[feeds.Entry]:
    again = each.given if ctx.turn and each.turn_id == ctx.turn_id else []
    return [] if isinstance(feed, Problem) else feeds.unseen(feed.entries, {*each.seen} - {*again})


def _mark_seen(ctx: Context, each: Subscription, feed: feeds.Feed, given: list[str]) -> None:
    known = {*each.seen, *given}
    seen = feeds.remembering([e.key for e in feed.entries if e.key in known], each.seen)
    ctx.db.change(each, seen=seen, given=given, turn_id=ctx.turn_id, trouble="")


def _as_data(entry: feeds.Entry) -> Json:
    return {"title": entry.title, "url": entry.url, "date": entry.date, "summary": entry.summary}
