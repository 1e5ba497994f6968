"""Choosing between 18:00 and 6 PM, in a sentence or by writing times that way."""

import re

from localgem.language import ENGLISH, current, tr
from localgem.services import Services
from localgem.skill import Context, Plan, Result, Undo
from localgem.skill.values import Function
from localgem.store.preferences import CLOCK

AM_OR_PM = re.compile(r"\b(?:1[0-2]|[1-9])(?::?[0-5]\d)? ?[ap]\.?m\b", re.I)
# Elsewhere, many who write "6pm" expect to read 18:00.
TWELVE_HOUR_ZONES = ("America/", "US/", "Pacific/Honolulu")
NAMES = "clock time hour military 12 24 am pm"


def choose(services: Services, hours: int | None) -> None:
    services.preferences.shared.set(CLOCK, hours)
    services.language.twelve_hours = services.preferences.twelve_hours


def follow(services: Services, words: str) -> None:
    """Take up the owner's own way, unless they have chosen."""
    if not AM_OR_PM.search(words) or current() != ENGLISH:
        return
    shared = services.preferences.shared
    home = shared.get("zone") or str(services.settings.zone)
    if home.startswith(TWELVE_HOUR_ZONES) and not shared.get(CLOCK):
        choose(services, 12)


def plan(ctx: Context, services: Services, hours: int, restore: Function) -> Plan:
    old, example = ctx.preferences.get(CLOCK), "6 PM" if hours == 12 else "18:00"

    def run() -> Result:
        choose(services, hours)
        receipt = tr("I'll write times like {example}", example=example)
        return Result("Changed.", receipt, True, Undo(restore, {"hours": old}))

    title = tr("Write times like {example}", example=example)
    return Plan(title, details={}, targets={"preference:clock": NAMES}, run=run)
