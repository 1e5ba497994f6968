"""What is remembered, in the console. Its search calls no model."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import func, select, text

from localgem.kit.formatting import dated, shorten
from localgem.kit.language import tr, tr_later
from localgem.kit.views import Control, Field, Looking, Page, Row, Section, yes_or_no
from localgem.skill import Context

from . import exporting
from .exporting import HEADINGS
from .sentences import translated
from .tables import BELIEFS, Memory, Sort

PLACES = {"": Sort.FACT, "preferences": Sort.LESSON, "notes": Sort.NOTE, "chats": Sort.EPISODE}
ACTIONS = {Sort.FACT: "memory.remember", Sort.LESSON: "memory.lesson"}
EMPTY = {
    Sort.FACT: tr_later("No facts yet. Add one, or tell me something to remember."),
    Sort.LESSON: tr_later("No preferences yet. Tell me how you like things done."),
    Sort.NOTE: tr_later("No notes yet. Keep a recipe or an article here, to find later."),
    Sort.EPISODE: tr_later("No chats have been summed up yet."),
}
LONGEST_SHOWN = 300
# The + keeps SQLite off the index of `replaced_by`, which is empty for nearly every row.
CURRENT = Memory.sort.in_(HEADINGS), text("+replaced_by IS NULL")
NEWEST = Memory.at.desc(), Memory.id.desc()


def page(ctx: Context, looking: Looking) -> Page:
    if looking.query:
        rows = [_row(ctx, memory, named=True) for memory in _found(ctx, looking)]
        words = Control(tr("Forget these words"), "memory.forget", {"query": looking.query})
        # Those who search for "#6" do not mean fact 6, as the action would take it.
        offered = rows and "#" not in looking.query
        return Page([Section("", rows)], [replace(words, style="danger")] if offered else [])
    places = {place: tr(HEADINGS[sort]) for place, sort in PLACES.items()}
    if looking.place not in PLACES:
        return Page(
            [Section("", _whole(ctx, looking.place))], places=places, empty=tr("It is gone.")
        )
    sort = PLACES[looking.place]
    newest = select(Memory).where(*CURRENT).filter_by(sort=sort).order_by(*NEWEST)
    rows = [_row(ctx, memory) for memory in ctx.db.all(newest.limit(looking.limit + 1))]
    total = ctx.db.first(select(func.count(Memory.id)).where(*CURRENT).filter_by(sort=sort))
    controls = [
        *_new(sort),
        *_about_you(ctx, sort),
        Control(tr("Export"), button="memory.download"),
    ]
    return Page(
        [Section(tr("{total:,} in all", total=total), rows)], controls, places, tr(EMPTY[sort])
    )


def _found(ctx: Context, looking: Looking) -> list[Memory]:
    title = func.coalesce(Memory.details["title"].as_string(), "").label("title")
    kept = ctx.db.rows(select(Memory.id, Memory.text, title).where(*CURRENT).order_by(*NEWEST))
    found = [row.id for row in kept if looking.matches(row.title, translated(row.text))]
    ids = found[: looking.limit + 1]
    return ctx.db.all(select(Memory).where(Memory.id.in_(ids)).order_by(*NEWEST))


def _new(sort: Sort) -> list[Control]:
    fields = [Field("text", tr("In one sentence"), kind="long", required=True)]
    if sort is Sort.FACT:
        label = tr("New fact")
        fields.append(yes_or_no("vital", tr("It always matters, like an allergy")))
    elif sort is Sort.LESSON:
        label = tr("New preference")
    elif sort is Sort.NOTE:
        label = tr("New note")
        fields = [Field("title", tr("Title"), required=True), *_note_fields("", {})]
    else:
        return []
    return [Control(label, ACTIONS.get(sort, "memory.note"), {}, fields, style="primary")]


def _about_you(ctx: Context, sort: Sort) -> list[Control]:
    if sort is Sort.FACT:
        place = [
            Field("town", tr("Town"), ctx.preferences.get("place") or "", required=True),
            Field("timezone", tr("Time zone, such as Europe/Lisbon"), str(ctx.zone), required=True),
        ]
        return [Control(tr("Where I live"), "memory.set_place", fields=place, edits=True)]
    style = [
        Field("owner_name", tr("What I should call you")),
        Field("assistant_name", tr("What you call me")),
        Field("tone", tr("The tone that I should write in")),
    ]
    return [Control(tr("Names and tone"), "memory.set_style", fields=style)] * (sort is Sort.LESSON)


def _row(ctx: Context, memory: Memory, *, named: bool = False) -> Row:
    controls = [Control(tr("Forget"), "memory.forget", {"query": f"#{memory.id}"}, style="danger")]
    if memory.sort in BELIEFS and memory.replaced_by is None:
        wording = Field("text", tr("The right wording"), memory.shown, "long", required=True)
        old = {"replaces": f"#{memory.id}"}
        controls.insert(0, Control(tr("Correct"), ACTIONS[memory.sort], old, [wording], True))
    when = dated(datetime.fromtimestamp(memory.at, ctx.zone), "yMMMd")
    about = exporting.origin(ctx, memory, when)
    is_note = memory.sort is Sort.NOTE
    return Row(
        f"memory:{memory.id}",
        memory.details["title"] if is_note else memory.shown,
        [tr(HEADINGS[memory.sort]) * named, about[0]],
        controls,
        text=shorten(memory.text, LONGEST_SHOWN) * is_note,
        opens=f"#{memory.id}" * is_note,
        folded={tr("Where it came from"): about[1:]},
    )


def _whole(ctx: Context, place: str) -> list[Row]:
    """A note as it is now, since an edit makes a new one."""
    note = (
        ctx.db.get(Memory, int(place[1:])) if place[1:16].isdecimal() and not place[16:] else None
    )
    while note and note.replaced_by is not None:
        note = ctx.db.get(Memory, note.replaced_by)
    if note is None or note.sort is not Sort.NOTE:
        return []
    row = replace(_row(ctx, note), text=note.text, opens="")
    # To change a word of a stranger's text must not make all of it the owner's.
    if note.tainted:
        return [row]
    same, fields = {"title": note.details["title"]}, _note_fields(note.text, note.details)
    edit = Control(tr("Edit"), "memory.note", same, fields, edits=True)
    return [replace(row, controls=[edit, *row.controls])]


def _note_fields(content: str, details: dict[str, str]) -> list[Field]:
    labels = {"summary": tr("Summary"), "source": tr("Source"), "url": tr("Web address")}
    tags = details.get("tags", "").replace(", ", "\n")
    return [
        Field("content", tr("Text"), content, "long", required=True),
        *(Field(name, label, details.get(name, ""), rare=True) for name, label in labels.items()),
        Field("tags", tr("Tags, one to a line"), tags, "lines", rare=True),
    ]
