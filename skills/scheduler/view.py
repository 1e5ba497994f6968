"""Reminders, jobs, watches and trips in the console."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from sqlalchemy import select

from localgem.kit.formatting import DAY, action_title, moment
from localgem.kit.language import tr, tr_later, trc
from localgem.kit.views import Control, Field, Looking, Page, Row, Section, counted, yes_or_no
from localgem.skill import Context, Json, Problem, now

from . import controls, repeat_form, rules, series, store, watches, zones
from .tables import UNTIMED, Schedule

# Each place, the kind that it lists, and what it says while there is none.
PLACES = {
    "": (
        "reminder",
        tr_later("Reminders"),
        tr_later("No reminders. Add one, or say “remind me at 6 to call Sam”."),
    ),
    "jobs": (
        "job",
        tr_later("Jobs"),
        tr_later("No jobs. A job does something by itself, such as a morning brief."),
    ),
    "watches": (
        "watch",
        tr_later("Watches"),
        tr_later("No watches. A watch tells you when a page or price changes."),
    ),
    "trips": (
        "trip",
        tr_later("Trips"),
        tr_later("No trips. On a trip, reminders follow the clock of that place."),
    ),
}
NAGS = (5, 15, 30, 60)
WENT_OFF = select(Schedule).filter_by(kind="reminder").order_by(Schedule.advanced_at.desc())


def page(ctx: Context, looking: Looking) -> Page:
    kept, sections = ctx.db.all(store.KEPT), []
    totals = Counter[str](each.kind for each in kept)
    # Any other place is another skill's.
    here, _, empty = PLACES.get(looking.place, ("", "", ""))
    for kind, heading, _ in PLACES.values():
        if looking.query or kind == here:
            found = [s for s in kept if s.kind == kind and looking.matches(s.text, _task(s))]
            rows = [_row(ctx, each) for each in found[: looking.limit + 1]]
            sections.append(Section(tr(heading) * bool(looking.query), rows))
    if looking.query or here == "reminder":
        lately = ctx.db.all(WENT_OFF.where(Schedule.advanced_at > now() - DAY))
        fired = [
            s for s in lately if s.state == "done" and not s.recipients and looking.matches(s.text)
        ]
        rows = [_fired(ctx, each) for each in fired[: looking.limit + 1]]
        sections.append(Section(tr("Went off in the last day"), rows))
    places = {place: counted(tr(name), totals[kind]) for place, (kind, name, _) in PLACES.items()}
    offered = [_new(here)] if here else []
    if here == "reminder":
        offered.append(_at_a_place(ctx))
    if here == "reminder" and ctx.household.others:
        offered.append(_for_another(ctx))
    if here in ("reminder", "watch"):
        label = tr("Such as 22:00-08:00, or {off}", off=tr("off"))
        hours = controls.quiet_hours(ctx).replace("off", tr("off"))
        fields = [Field("hours", label, hours, required=True)]
        offered.append(Control(tr("Quiet hours"), "scheduler.quiet", fields=fields, edits=True))
    return Page(sections, offered, places, tr(empty))


def _new(kind: str) -> Control:
    repeat = Field("repeat", tr("Repeat"), choices={"": tr("Never")} | repeat_form.usual(kind))
    at, parts = Field("at", tr("When"), kind="datetime", required=True), repeat_form.parts({})
    if kind == "reminder":
        label, action = tr("New reminder"), "remind"
        fields = [Field("text", tr("Remind me to"), required=True), at, repeat, _nag(0), *parts]
    elif kind == "job":
        label, action = tr("New job"), "job"
        prompt = Field("prompt", tr("What I should do"), kind="long", required=True)
        fields = [Field("name", tr("Name"), required=True), prompt, at, repeat, *parts]
    elif kind == "watch":
        label, action, fields = tr("New watch"), "watch", [*_watch_fields(), *parts]
    else:
        label, action = tr("New trip"), "trip"
        fields = [Field("town", tr("Town"), required=True), *_trip_fields()]
    return Control(
        label, f"scheduler.{action}", fields=fields, style="primary", shape=repeat_form.compose
    )


def _for_another(ctx: Context) -> Control:
    names = {person.name: person.name for person in ctx.household.others}
    fields = [
        Field("to", tr("To"), next(iter(names)), choices=names | {"all": tr("Everyone")}),
        Field("text", tr("Message"), required=True),
        Field("at", tr("When, if not now"), kind="datetime"),
        Field("repeat", tr("Repeat"), choices={"": tr("Never")} | repeat_form.usual("reminder")),
        *repeat_form.parts({}),
    ]
    return Control(
        tr("For someone else"), "scheduler.tell", fields=fields, shape=repeat_form.compose
    )


def _watch_fields() -> list[Field]:
    when = {"": tr("It changes"), "true": tr("It goes down")}
    return [
        Field("url", tr("Web address"), required=True),
        Field("near", tr("Only the part with these words")),
        Field("below", tr("Only when its price goes below"), kind="number"),
        Field("above", tr("Only when its price goes above"), kind="number"),
        Field("down", tr("Tell me when"), choices=when),
        Field("repeat", tr("How often to look"), "FREQ=HOURLY", choices=repeat_form.usual("watch")),
        Field("css", tr("Only the part that this CSS selector matches"), rare=True),
        yes_or_no("signed_in", tr("Use my logins in the browser"), rare=True),
    ]


def _at_a_place(ctx: Context) -> Control:
    def located(params: Json) -> Json:
        known = ctx.db.all(select(Schedule.task["place"].as_string()).filter_by(kind="reminder"))
        place = params.get("place", "").casefold()
        if "point" not in params and place not in (name.casefold() for name in known if name):
            raise Problem(tr("I don't know that place yet. Press Here, or paste where it is."))
        return params

    fields = [
        Field("text", tr("Remind me to"), required=True),
        Field("leaving", tr("When"), choices={"": tr("I get there"), "true": tr("I leave")}),
        Field("place", tr("Place, such as home"), required=True),
        Field("point", tr("Latitude and longitude, if the place is new"), kind="point"),
    ]
    return Control(tr("At a place"), "scheduler.remind_at_place", fields=fields, shape=located)


def _row(ctx: Context, schedule: Schedule) -> Row:
    when = store.spell(ctx, schedule, upcoming=schedule.state == "active")
    cancel = Control(
        trc("reminder", "Cancel"), "scheduler.cancel", {"id": str(schedule.id)}, style="danger"
    )
    if schedule.kind == "trip":
        task, zone = schedule.task, ZoneInfo(schedule.task["zone"])
        start = _stamp(ctx, task["from"]) if task["from"] > now() else ""
        end = f"{datetime.fromtimestamp(task['until'], zone):%Y-%m-%dT%H:%M}"
        fields = _trip_fields(task["zone"], start, end)
        this = {"town": schedule.text}
        own = [Control(tr("Edit"), "scheduler.trip", this, fields, edits=True), cancel]
    else:
        own = list(_controls(ctx, schedule, cancel))
    return Row(
        schedule.target,
        schedule.text,
        [when[0].upper() + when[1:], *store.remarks(ctx, schedule)],
        own,
        tag=tr("Paused") if schedule.state == "paused" else "",
        warning=schedule.trouble,
        text=_task(schedule),
    )


def _controls(ctx: Context, schedule: Schedule, cancel: Control) -> Iterator[Control]:
    def change(label: str, *fields: Field, **params: object) -> Control:
        return Control(label, "scheduler.change", params | {"id": str(schedule.id)}, fields)

    yield replace(change(tr("Edit"), *_edited(schedule)), only_changes=True)
    if schedule.kind != "watch":
        at = Field("at", trc("time", "To"), _stamp(ctx, schedule.due_at), "datetime", required=True)
        which = {"true": tr("Only the next time"), "false": tr("Every time")}
        once = Field("once", tr("Which"), "true", choices=which)
        yield replace(change(tr("Move"), at, *[once] * bool(schedule.repeat)), edits=True)
    is_paused = schedule.state == "paused"
    yield change(tr("Resume") if is_paused else tr("Pause"), paused=not is_paused)
    yield cancel
    day = partial(Field, kind="date", required=True)
    if schedule.nag_at:
        yield Control(tr("Done"), "scheduler.mark_done", {"id": str(schedule.id)})
    if schedule.due_at != UNTIMED:
        start = _stamp(ctx, series.own_next(schedule, ctx.zone))
        at = Field("at", trc("time", "From"), start, "datetime", required=True)
        custom = change(tr("Custom repeat"), at, *repeat_form.of(schedule.repeat))
        yield replace(custom, shape=repeat_form.compose, edits=bool(schedule.repeat))
    yield change(tr("Pause until a day"), day("paused", tr("Back on")))
    if schedule.repeat and schedule.kind != "watch":
        yield change(tr("Skip the next time"), once=True)
        yield change(tr("Skip a day"), day("skip", tr("Not on")))
    if schedule.skips:
        yield change(tr("Put a skipped day back"), day("unskip", tr("Day")))


def _edited(schedule: Schedule) -> Iterator[Field]:
    is_watch = schedule.kind == "watch"
    if schedule.kind != "job":
        yield Field("text", tr("Name") if is_watch else tr("Remind me to"), schedule.text)
    elif "prompt" in schedule.task:
        yield Field("text", tr("What I should do"), schedule.task["prompt"], "long")
    choices = ({} if is_watch else {"never": tr("Never")}) | repeat_form.usual(schedule.kind)
    if schedule.repeat not in ("", *choices):
        choices[schedule.repeat] = tr("As now: {repeat}", repeat=rules.describe(schedule.repeat))
    if schedule.due_at != UNTIMED:
        yield Field("repeat", tr("Repeat"), schedule.repeat or "never", choices=choices)
    if schedule.kind == "reminder":
        yield _nag(schedule.nag_every)


def _fired(ctx: Context, reminder: Schedule) -> Row:
    this = {"id": str(reminder.id)}
    until = Field("snooze_until", tr("Until"), kind="datetime", required=True)
    return Row(
        f"fired:{reminder.id}",
        reminder.text,
        [moment(reminder.advanced_at, ctx.zone), *store.between_whom(reminder)],
        [
            Control(tr("Snooze"), "scheduler.mark_done", this, [until]),
            Control(tr("Done"), "scheduler.mark_done", this),
        ],
    )


def _task(schedule: Schedule) -> str:
    if schedule.kind == "watch":
        shown = watches.details(schedule.task).items()
        return "\n".join(f"{name.capitalize()}: {value}" for name, value in shown)
    if call := schedule.task.get("call"):
        return action_title(call["skill"], call["action"])
    return str(schedule.task.get("prompt", ""))


def _nag(minutes: int) -> Field:
    choices = {str(n): store.nag_in_words(n).capitalize() for n in sorted({*NAGS, minutes} - {0})}
    return Field("nag", tr("Then"), str(minutes), choices={"0": tr("Leave it at that")} | choices)


def _trip_fields(zone: str = "", start: str = "", end: str = "") -> list[Field]:
    return [
        Field("timezone", tr("Time zone, such as Europe/Lisbon"), zone, required=True),
        Field("start", trc("time", "From"), start, "when"),
        Field("end", tr("Until"), end, "when", required=True),
    ]


def _stamp(ctx: Context, time: float) -> str:
    """On the clock by which it will be read back."""
    if time == UNTIMED:
        return ""
    local = datetime.fromtimestamp(time, ctx.preferences.zone_at(time))
    return f"{local.astimezone(zones.zone_on(ctx, local.date())):%Y-%m-%dT%H:%M}"
