"""The skill itself, its accounts and its alerts."""

from typing import Any

from sqlalchemy import select

from localgem.kit import accounts
from localgem.kit.formatting import MINUTE, count
from localgem.kit.language import tr, tr_file
from localgem.skill import Claim, Context, Effect, Json, Person, Plan, Problem, Result, Skill, Undo

from . import connecting
from .tables import SCHEMA, LocalEvent

I_HAVE = r"(?:\A\W*|\bI(?:['’]ve| have)?(?: just)? )"
CALENDAR = r"(?:\b[^.?\n]{0,80}\b(?:to|in|into|on|from|off))? your calendar"

skill = Skill(
    "calendar",
    "See, add, change and delete events, find free time, and get a word before meetings.",
    hint="Dates alone: all day, end included; repeat: RRULE; id can be title words, day picks one.",
    schema=SCHEMA,
    friends=["mail"],
    claim=[
        Claim(
            said=rf"{I_HAVE}(?:added|put|saved){CALENDAR}",
            correction="Nothing was added to the calendar in this turn.",
            actions=["calendar.create", "calendar.change", "mail.answer_invitation"],
        ),
        Claim(
            said=rf"{I_HAVE}(?:moved|rescheduled|updated|changed){CALENDAR}",
            correction="No event was changed in this turn.",
            actions=["calendar.change", "calendar.create"],
        ),
        Claim(
            said=rf"{I_HAVE}(?:deleted|removed|cancell?ed){CALENDAR}",
            correction="No event was deleted in this turn.",
            actions=["calendar.delete", "calendar.change"],
        ),
    ],
    welcome="Ask what's in your calendar tomorrow, or send me a photo of an invitation.",
    shared=True,
)
accounts.declare(skill, connecting.held, connecting.ask, connecting.check, connecting.check)
skill.view("reminders", "", f"{__package__}.view:page")

LONGEST_LEAD = 24 * 60
EVERY = 5 * MINUTE


@skill.records
def _records(ctx: Context) -> dict[str, str]:
    from . import ical

    return {tr_file("calendar.ics"): ical.merged(ctx.db.all(select(LocalEvent.text)))}


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def alerts(ctx: Context, minutes: int) -> Plan:
    """Tell the owner this many minutes before every event that has a time. 0 turns it off."""
    if ctx.is_shared:
        raise Problem(tr("That only works in our private chat."))
    if not 0 <= minutes <= LONGEST_LEAD:
        raise Problem(tr("Give between 0 and {longest_lead} minutes.", longest_lead=LONGEST_LEAD))
    title, receipt = tr("Turn meeting alerts off"), tr("Meeting alerts are off")
    if minutes:
        lead = count(minutes, "minute")
        title = tr("Turn meeting alerts on, {duration} ahead", duration=lead)
        receipt = tr("Meeting alerts are on, {duration} ahead", duration=lead)

    def run() -> Result:
        before = ctx.state.get("alerts", 0)
        undo = Undo(set_lead, {"minutes": before, "was": minutes}) if before != minutes else None
        ctx.state.set("alerts", minutes)
        return Result(receipt=receipt, confirmed=True, undo=undo)

    return Plan(title, details={}, run=run, targets={"alerts": tr("meeting alerts")})


@skill.prompt
def family(ctx: Context) -> str:
    is_in_household = ctx.household.me is not None
    return 'calendar:"shared" is the family\'s; only if asked.' * is_in_household


@skill.undo
def set_lead(ctx: Context, minutes: int, was: int | None = None) -> None:
    if was not in (None, ctx.state.get("alerts", 0)):
        raise Problem(tr("The alerts have been changed since, and undoing would lose that change."))
    ctx.state.set("alerts", minutes)


@skill.undo
def restore(ctx: Context, calendar: str, ticket: Json, told: Json | None = None) -> None:
    from . import news
    from .agenda import Agenda

    Agenda(ctx).of(calendar).restore(ticket)
    if told:
        news.take_back(ctx, **told)


@skill.receiver
def hear(ctx: Context, sender: Person, **change: Any) -> None:
    from . import news

    news.hear(ctx, sender, **change)


@skill.every(EVERY, "alert you before meetings", despite="ask", after_changes=True)
def alert(ctx: Context) -> float | None:
    if not (minutes := ctx.state.get("alerts")) or not (chat := ctx.in_chat()):
        return None
    from .alerts import alert

    return alert(chat, minutes * MINUTE)


@skill.every(
    3 * EVERY, "read all your calendars for meeting alerts", despite="ask", after_changes=True
)
def check_alerts(ctx: Context) -> None:
    """Apart from the alerts, so that a calendar that is down does not delay those of the others."""
    if ctx.state.get("alerts"):
        from .alerts import check

        check(ctx)
