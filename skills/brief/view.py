"""Changing the brief, among the console's jobs."""

from localgem.kit.language import tr
from localgem.kit.views import Control, Field, Looking, Page
from localgem.skill import Context, Json

from . import READS, _liking
from .sources import SOURCES, WISHES, called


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

    names = {part: called(part) for part in parts}
    fields = [
        Field("parts", tr("Its parts"), ",".join(on), "several", names),
        Field("wish", tr("A wish for its wording, such as “keep it short”")),
    ]
    change = Control(tr("Change the brief"), "brief.change", {}, fields, shape=changes, edits=True)
    return Page(controls=[change])
