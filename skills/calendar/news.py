"""Telling the others what changed in the family calendar, each in their language and time zone."""

from datetime import date, datetime

from localgem.kit.formatting import shorten
from localgem.kit.language import tr
from localgem.kit.pacing import tell_others
from localgem.markup import escape
from localgem.skill import Context, Json, Person

from .events import Event, in_words


def tell(ctx: Context, old: Event | None, new: Event | None) -> Json | None:
    """Only of what, when and where. Returns what `take_back` needs."""
    event, before, after = new or old, _outline(old), _outline(new)
    if event is None or before == after:
        return None
    _hand(ctx, event.target, before, after)
    return {"target": event.target, "before": before, "after": after}


def take_back(ctx: Context, target: str, before: Json | None, after: Json | None) -> None:
    _hand(ctx, target, after, before)


def hear(
    ctx: Context, sender: Person, key: str, target: str, before: Json | None, after: Json | None
) -> None:
    if before and after and after.get("once"):
        before = before | {"once": False}  # said once is enough
    old, new = (_in_words(ctx, **each) if each else "" for each in (before, after))
    if old and new:
        text = tr("👥 {name} changed {old} to {new}", name=sender.name, old=old, new=new)
    elif new:
        text = tr("👥 {name} added to the family calendar: {event}", name=sender.name, event=new)
    else:
        text = tr("👥 {name} took off the family calendar: {event}", name=sender.name, event=old)
    # With a slot, it is one message even if this runs twice.
    ctx.notify(escape(text), about=target, slot=f"event:{sender.id}:{key}")


def _hand(ctx: Context, target: str, before: Json | None, after: Json | None) -> None:
    tell_others(ctx, "calendar.hear", target, target=target, before=before, after=after)


def _outline(event: Event | None) -> Json | None:
    if event is None:
        return None
    return {
        "title": event.title,
        "times": [event.start.isoformat(), event.end.isoformat()],
        "repeat": "" if event.occurrence else event.repeat,
        "place": shorten(event.location),
        "once": bool(event.occurrence),
    }


def _in_words(
    ctx: Context, title: str, times: list[str], repeat: str, place: str, once: bool = False
) -> str:
    start, end = ((datetime if "T" in time else date).fromisoformat(time) for time in times)
    how_often = tr("that time only") if once else repeat and in_words(repeat, ctx.zone)
    parts = [Event(title, start, end).brief(ctx.zone), how_often, place]
    return ", ".join(filter(None, parts))
