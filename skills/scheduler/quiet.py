"""Setting the quiet hours."""

import re

from localgem.kit.quiet import DEFAULT, OFF, PREFERENCE, hours
from localgem.skill import Context, Problem

from .shorthand import time_of_day


def parse(text: str) -> str:
    if text.strip().lower() == OFF:
        return OFF
    times = [time_of_day(part) for part in re.split(r"\s*(?:[-–—]|to)\s*", text.strip())]
    if len(times) != 2 or None in times or times[0] == times[1]:
        raise Problem(f"Give quiet hours as two different times, such as {DEFAULT}, or as {OFF}.")
    return "-".join(f"{each:%H:%M}" for each in times)


def set_quiet_hours(ctx: Context, span: str) -> None:
    ctx.preferences.set(PREFERENCE, span)


def in_words(ctx: Context) -> str:
    span = hours(ctx)
    return "Quiet hours are off" if span == OFF else f"Quiet hours are {span.replace('-', ' to ')}"
