"""Mail watches, rules and awaited answers, among the console's reminders and watches."""

from localgem.kit.formatting import moment
from localgem.kit.language import tr, trn
from localgem.kit.views import Control, Field, Looking, Page, Row, Section, counted, yes_or_no
from localgem.skill import Context

from .account import is_connected
from .actions import follow_up, watch
from .tables import Chase, Watch

PLACE = "mail"


def page(ctx: Context, looking: Looking) -> Page:
    watches, chases = ctx.db.all(watch.ACTIVE), ctx.db.all(follow_up.ACTIVE)
    if not (watches or chases or is_connected(ctx.settings)):
        return Page()
    places = {PLACE: counted(tr("Mail"), len(watches) + len(chases))}
    if not looking.query and looking.place != PLACE:
        return Page(places=places)
    kinds = {
        tr("Mail that I tell you of"): [_watch(each) for each in watches if not each.is_rule],
        tr("Mail that I file"): [_watch(each) for each in watches if each.is_rule],
        tr("Answers that you wait for"): [_chase(ctx, each) for each in chases],
    }
    sections = [
        Section(heading, [row for row in rows if looking.matches(row.title, *row.details)])
        for heading, rows in kinds.items()
    ]
    empty = tr("Nothing yet. I can tell you when certain mail comes, or file it for you.")
    return Page(sections, [] if looking.query else _new(), places, empty)


def _new() -> list[Control]:
    which = [Field("sender", tr("From this sender")), Field("query", tr("With these words"))]
    marks = {"": tr("No"), "read": tr("As read"), "starred": tr("With a star")}
    filing = [
        yes_or_no("bulk", tr("Only newsletters and lists")),
        Field("folder", tr("Move it to archive, spam, trash or a folder")),
        Field("mark", tr("Mark it"), choices=marks),
    ]
    sent = Field("id", tr("Words of your mail's recipient or subject"), required=True)
    by = Field("by", tr("Tell me if none has come by"), kind="datetime", required=True)
    return [
        Control(tr("New watch"), "mail.watch", fields=which, style="primary"),
        Control(tr("New rule"), "mail.rule", fields=[*which, *filing]),
        Control(tr("Wait for an answer"), "mail.chase", fields=[sent, by]),
    ]


def _watch(one: Watch) -> Row:
    words = watch.described(one)
    applied = trn("{n:,} mail so far", "{n:,} mails so far", one.applied) * one.is_rule
    stop = Control(tr("Stop"), "mail.unwatch", {"id": one.id}, style="danger")
    return Row(f"mail-{one.target}", words[0].upper() + words[1:], [applied], [stop])


def _chase(ctx: Context, one: Chase) -> Row:
    by = Field("by", tr("Tell me if none has come by"), kind="datetime", required=True)
    return Row(
        one.target,
        one.outline["subject"] or tr("(no subject)"),
        [one.outline["who"], moment(one.due_at, ctx.zone)],
        [
            Control(tr("Move"), "mail.chase", {"id": one.mail}, [by]),
            Control(tr("Stop"), "mail.settle", {"ids": [one.mail]}, style="danger"),
        ],
        tag=tr("Overdue") * (one.stage != "waiting"),
    )
