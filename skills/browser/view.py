"""The saved routines, among the console's jobs."""

from localgem.kit.formatting import shorten
from localgem.kit.language import tr
from localgem.kit.views import Control, Looking, Page, Row, Section
from localgem.skill import Context

from . import ROUTINES

LONGEST_SHOWN = 200


def page(ctx: Context, looking: Looking) -> Page:
    saved = ctx.db.all(ROUTINES) if looking.query or looking.place == "jobs" else []
    rows = [_row(r.name, r.task) for r in saved if r.name and looking.matches(r.name, r.task)]
    return Page([Section(tr("Routines in the browser"), rows)])


def _row(name: str, task: str) -> Row:
    controls = [
        Control(tr("Run"), "browser.replay", {"name": name}),
        Control(tr("Delete"), "browser.delete_routine", {"name": name}, style="danger"),
    ]
    return Row(f"routine:{name}", name, controls=controls, text=shorten(task, LONGEST_SHOWN))
