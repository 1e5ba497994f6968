"""What is done to each kind of schedule, spelt out whole, since other languages inflect it."""

from datetime import date

from localgem.kit.formatting import dated, shorten
from localgem.kit.language import tr, tr_later

from .tables import Kind, Schedule

HEADINGS = {
    "reminder": {
        "set": tr_later("Reminder set"),
        "changed": tr_later("Reminder changed"),
        "cancelled": tr_later("Reminder cancelled"),
        "paused": tr_later("Reminder paused"),
        "resumed": tr_later("Reminder resumed"),
        "moved": tr_later("Reminder moved"),
        "moved once": tr_later("Reminder moved once"),
        "skipped once": tr_later("Reminder skipped once"),
        "put back": tr_later("Reminder back on for {day}"),
        "snoozed": tr_later("Reminder snoozed"),
        "done": tr_later("Reminder done"),
    },
    "job": {
        "set": tr_later("Scheduled"),
        "replaced": tr_later("Schedule replaced"),
        "changed": tr_later("Schedule changed"),
        "cancelled": tr_later("Schedule cancelled"),
        "paused": tr_later("Schedule paused"),
        "resumed": tr_later("Schedule resumed"),
        "moved once": tr_later("Schedule moved once"),
        "skipped once": tr_later("Schedule skipped once"),
        "put back": tr_later("Schedule back on for {day}"),
    },
    "watch": {
        "set": tr_later("Watch set"),
        "changed": tr_later("Watch changed"),
        "cancelled": tr_later("Watch cancelled"),
        "paused": tr_later("Watch paused"),
        "resumed": tr_later("Watch resumed"),
        "moved once": tr_later("Watch moved once"),
        "skipped once": tr_later("Watch skipped once"),
        "put back": tr_later("Watch back on for {day}"),
    },
    "trip": {
        "set": tr_later("Trip set"),
        "changed": tr_later("Trip changed"),
        "cancelled": tr_later("Trip cancelled"),
    },
}
TITLES = {
    ("change", "reminder"): tr_later("Change the reminder “{name}”"),
    ("change", "job"): tr_later("Change the job “{name}”"),
    ("change", "watch"): tr_later("Change the watch “{name}”"),
    ("cancel", "reminder"): tr_later("Cancel the reminder “{name}”"),
    ("cancel", "job"): tr_later("Cancel the job “{name}”"),
    ("cancel", "watch"): tr_later("Cancel the watch “{name}”"),
    ("cancel", "trip"): tr_later("Cancel the trip “{name}”"),
    ("snooze", "reminder"): tr_later("Snooze the reminder “{name}”"),
    ("tick off", "reminder"): tr_later("Tick off the reminder “{name}”"),
}
OUTCOMES = {
    "paused": tr_later("paused"),
    "resumed": tr_later("resumed"),
    "moved once": tr_later("moved once"),
    "skipped once": tr_later("skipped once"),
    "put back": tr_later("back on for {day}"),
}


def heading(kind: Kind, verb: str, day: date | None) -> str:
    """Of a receipt. `day` is the one that was put back."""
    own = HEADINGS[kind]
    return tr(own.get(verb, own["changed"]), day=day and dated(day))


def title(deed: str, schedule: Schedule) -> str:
    return tr(TITLES[deed, schedule.kind], name=shorten(schedule.text))


def outcome(verb: str, day: date | None) -> str:
    return tr(OUTCOMES[verb], day=day and dated(day))
