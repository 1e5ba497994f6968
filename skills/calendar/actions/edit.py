"""Adding, changing, deleting and exporting events."""

import asyncio
from datetime import date

from localgem.kit.language import tr
from localgem.skill import Context, Effect, Json, Plan

from ..base import skill
from ..events import Wanted

Guests = list[str] | None


@skill.action(Effect.WORK, repeatable=True)
def create(
    ctx: Context,
    title: str,
    start: str,
    end: str = "",
    location: str = "",
    notes: str = "",
    repeat: str = "",
    zone: str = "",
    guests: Guests = None,
    calendar: str = "",
) -> Plan:
    """Add an event, of an hour unless it has an end. Dates alone make it all day, up to and
    including `end`. `zone` is an IANA name. Guests are mail addresses, and get an invitation.
    """
    from ..edit_requests import creating

    wanted = Wanted(title, start, end, location, notes, repeat, zone, guests)
    return creating(ctx, wanted, calendar).plan()


@skill.action(Effect.CHANGE)
def change(
    ctx: Context,
    id: int | str,
    title: str = "",
    start: str = "",
    end: str = "",
    location: str | None = None,
    notes: str | None = None,
    repeat: str = "",
    zone: str = "",
    guests: Guests = None,
    series: bool = False,
    day: date | None = None,
) -> Plan:
    """Change one event, or its whole `series` in the same way. A new start keeps the length.
    `id` can be words of a coming event's title, and `day` says which occurrence. Guests are added.
    To end a series, give its repeat an UNTIL.
    """
    from ..edit_requests import changing

    wanted = Wanted(title, start, end, location, notes, repeat, zone, guests)
    return changing(ctx, id, wanted, series, day).plan()


@skill.action(Effect.ACT)
def delete(ctx: Context, id: int | str, series: bool = False, day: date | None = None) -> Plan:
    """Delete one event, or its whole series. `id` and `day` are as for change."""
    from ..edit_requests import deleting

    return deleting(ctx, id, series, day).plan()


@skill.action(Effect.WORK, everyday=False, repeatable=True)
def export(ctx: Context, id: int | str) -> Plan:
    """Send the owner an event as an .ics file, which any calendar app opens."""
    from ..edit_requests import as_file

    name, content = as_file(ctx, id)

    async def run() -> Json:
        kept = await asyncio.to_thread(ctx.folders.receive, name, content)
        await ctx.send_file(ctx.folders.resolve(kept.path))
        return {"sent": True, "path": f"file:{kept.id}"}

    return Plan(tr("Send you {name}", name=name), details={}, run=run)
