"""Changing the brief, among the console's jobs."""

from localgem.kit.language import tr, tr_later
from localgem.kit.views import Control, Field, Looking, Page
from localgem.skill import Context, Json

from . import READS, WISHES, _liking
from .sources import SOURCES

NAMES = {
    "calendar": tr_later("Calendar"),
    "mail": tr_later("Mail"),
    "weather": tr_later("Weather"),
    "reminders": tr_later("Reminders"),
    "birthdays": tr_later("Birthdays"),
    "feeds": tr_later("Feeds"),
    "to-dos": tr_later("To-dos"),
    "cards": tr_later("Approvals"),
    "replies": tr_later("Awaited answers"),
    WISHES: tr_later("My earlier wishes"),
}


def page(ctx: Context, looking: Looking) -> Page:
    if looking.query or looking.place != "jobs":
        return Page()
    liking = _liking(ctx)
    parts = [*SOURCES, *liking.get(READS, ()), *[WISHES] * bool(liking[WISHES])]
    on = [part for part in parts if part not in liking["without"]]

    def changes(form: Json) -> Json:
        kept = form.pop("parts", [])
        drop, add = [p for p in on if p not in kept], [p for p in kept if p not in on]
        return form | {"drop": ",".join(drop), "add": ",".join(add)}

    names = {part: tr(NAMES.get(part, part)) for part in parts}
    fields = [
        Field("parts", tr("Its parts"), ",".join(on), "several", names),
        Field("wish", tr("A wish for its wording, such as “keep it short”")),
    ]
    return Page(
        controls=[Control(tr("Change the brief"), "brief.change", {}, fields, shape=changes)]
    )
