"""Meeting alerts, among the console's reminders."""

from localgem.kit.language import tr
from localgem.kit.views import Control, Field, Looking, Page
from localgem.skill import Context

from .connecting import held


def page(ctx: Context, looking: Looking) -> Page:
    if looking.query or looking.place or not (held(ctx.settings) or ctx.household.people):
        return Page()
    label, ahead = tr("Minutes before each meeting, or 0 for none"), ctx.state.get("alerts", 0)
    minutes = Field("minutes", label, str(ahead), "number", required=True)
    alerts = Control(tr("Meeting alerts"), "calendar.alerts", fields=[minutes], edits=True)
    return Page(controls=[alerts])
