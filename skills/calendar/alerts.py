"""A word before each meeting, with no model call. Everything here blocks: use a thread."""

from datetime import UTC, datetime, timedelta

from localgem.kit.formatting import MINUTE, duration, shorten
from localgem.kit.language import tr, tr_later
from localgem.kit.pacing import has_room
from localgem.markup import escape, find_urls
from localgem.skill import Context, Problem, now

from .agenda import Agenda
from .base import EVERY
from .events import Event

TOO_MANY = tr_later(
    "📅 That makes {n} alerts in a day for events that others added, so I'm leaving out the rest. "
    "They are in your agenda."
)


def alert(ctx: Context, lead: float) -> float | None:
    """Tell of what starts within `lead` seconds, and return when the next alert is due."""
    start = datetime.fromtimestamp(began := now(), UTC)
    events = Agenda(ctx).between(start, start + timedelta(seconds=lead + EVERY))
    starts = [(event.span(ctx.zone)[0].timestamp(), event) for event in events if not event.all_day]
    # One transaction, so that a crash neither skips an alert nor gives it twice.
    with ctx.db.transaction():
        told = ctx.state.get("told", {})
        for at, event in starts:
            # Not by id: an event in two calendars is one meeting, and a moved one is news again.
            name = f"{at} {event.title}"
            # After a sleep, a meeting that has only just begun is still worth a word.
            if began - EVERY < at <= now() + lead and name not in told:
                told[name] = at
                if _is_anothers(ctx, event) and not has_room(ctx, "for others' events", TOO_MANY):
                    continue
                text = "\n".join(map(escape, _words(ctx, event, at)))
                ctx.notify(text, timed=True, about=event.target, links=find_urls(event.location))
        ctx.state.set("told", {name: at for name, at in told.items() if at > began - EVERY})
    return min((at - lead for at, _ in starts if at - lead > began), default=None)


def check(ctx: Context) -> None:
    agenda, start = Agenda(ctx), datetime.now(UTC)
    agenda.between(start, start + timedelta(seconds=EVERY))
    if agenda.unread:
        raise Problem(agenda.unread[0])


def _is_anothers(ctx: Context, event: Event) -> bool:
    me = ctx.household.me
    return bool(me and event.people and {event.added_by, event.changed_by} - {"", me.name})


def _words(ctx: Context, event: Event, at: float) -> list[str]:
    left = round((at - now()) / MINUTE) * MINUTE
    title = shorten(event.title, 200) or tr("An event")
    if left > 0:
        news = tr("{event} starts in {duration}", event=title, duration=duration(left))
    else:
        news = tr("{event} has started", event=title)
    lines = [f"📅 {news}", event.when(ctx.zone), shorten(event.location, 500), event.people]
    return [line for line in lines if line]
