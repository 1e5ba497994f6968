"""What the mail skill asks of the calendar. The model never hears of these."""

from localgem.kit.language import tr
from localgem.skill import Context, Effect, Json, Plan, Problem

from ..base import restore, skill


@skill.action(Effect.READ)
def _describe(ctx: Context, texts: list[str]) -> list[Json]:
    """Each invitation's time, place and clashes."""
    from localgem.kit.invitations import Invitation

    from ..agenda import Agenda
    from ..invitations import describe

    agenda, invitations = Agenda(ctx), (Invitation.read(text.encode()) for text in texts)
    return [describe(ctx, agenda, each) if each else {} for each in invitations]


@skill.action(Effect.WORK, repeatable=True)
def _file(ctx: Context, text: str, attendee: str, status: str, place: Json) -> Plan:
    """File an invitation, or a change to it. The owner approved both on the answer's card."""
    from localgem.kit.invitations import Invitation

    from ..invitations import Conflict, Filing, file

    if not (invitation := Invitation.read(text.encode())):
        raise Problem(tr("That is not an invitation."))

    def run() -> Json:
        # Returned, because a failure's receipt would be sent again at every retry.
        try:
            return file(ctx, Filing(invitation, attendee, status), place)
        except Problem as problem:
            return {"failed": str(problem), "for_good": isinstance(problem, Conflict)}

    return Plan(
        tr("Put “{title}” in the calendar", title=invitation.title),
        details={},
        run=run,
        additions=0,
    )


@skill.button
def take_back(ctx: Context, calendar: str, tickets: list[Json]) -> str:
    for ticket in reversed(tickets):
        restore(ctx, calendar, ticket)
    return tr("The calendar is as it was.")
