"""The address book in the console."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from itertools import islice
from typing import Any

from localgem.kit.formatting import dated
from localgem.kit.language import tr, tr_later, trc, trn
from localgem.kit.views import Control, Field, Looking, Page, Row, Section
from localgem.skill import Context, Problem

from . import book
from .occasions import occasions, spell_birthday
from .tables import Person

DAYS_AHEAD, MOST_COMING = 14, 5
# Each kind of detail that can be removed, and what the owner knows it as.
DETAILS = {
    "nickname": tr_later("Nickname"),
    "relationship": tr_later("Relationship"),
    "birthday": tr_later("Birthday"),
    "emails": tr_later("Mail"),
    "phones": tr_later("Phone"),
    "address": tr_later("Address"),
    "notes": tr_later("Note"),
}
HOW_TO_REMOVE = tr_later("To take it away, open the person and press Remove beside it.")
NOBODY = tr_later("Nobody yet. Add someone, share a contact in the chat, or send a .vcf file.")


def page(ctx: Context, looking: Looking) -> Page:
    if looking.query:
        found = (p for p in ctx.db.all(book.BY_NAME) if looking.matches(*book.details(p), *p.notes))
        return Page([Section("", list(map(_row, islice(found, looking.limit + 1))))])
    if looking.place:
        return _one(ctx, looking.place)
    today = datetime.now(ctx.zone).date()
    near = book.with_occasions(ctx, today, DAYS_AHEAD)
    soon = [(o, p) for p in near for o in occasions(p, today, DAYS_AHEAD)]
    coming = [
        Row(occasion["key"], occasion["text"], opens=f"#{person.id}")
        for occasion, person in sorted(soon, key=lambda pair: pair[0]["date"])[:MOST_COMING]
    ]
    rows = list(map(_row, ctx.db.all(book.BY_NAME.limit(looking.limit + 1))))
    path = Field("path", tr("A .vcf file"), kind="file", otherwise=tr("Or its name in Files"))
    fields = [Field("name", trc("person", "Name"), required=True), *_fields(None)]
    controls = [
        Control(
            tr("New person"),
            "people.save",
            fields=fields,
            style="primary",
            shape=partial(_new, ctx),
        ),
        Control(tr("Import"), "people.import_vcard", fields=[path]),
    ]
    sections = [Section(tr("Coming up"), coming), Section(tr("Everyone") * bool(coming), rows)]
    return Page(sections, controls, empty=tr(NOBODY))


def _new(ctx: Context, params: dict[str, Any]) -> dict[str, Any]:
    """Saved under a name that is known, it would change that person."""
    if known := book.only(ctx, params["name"]):
        raise Problem(tr("{label} already exists. Choose another name.", label=known.name))
    return params


def _one(ctx: Context, place: str) -> Page:
    if not place.startswith("#") or not (found := book.matching(ctx, place, loosely=False)):
        return Page(places={"": tr("Everyone")}, empty=tr("They are no longer among your people."))
    person, today = found[0], str(datetime.now(ctx.zone).date())
    this = {"name": f"#{person.id}"}
    nickname = Field("nickname", tr("Nickname"), person.nickname, if_emptied=tr(HOW_TO_REMOVE))
    names = [Field("new_name", trc("person", "Name"), person.name), nickname]
    photo = Field("path", tr("A picture"), kind="file", otherwise=tr("Or its name in Files"))
    edit, remove = _row(person).controls
    controls = [
        edit,
        Control(tr("Rename"), "people.rename", this, names, only_changes=True),
        Control(tr("In touch today"), "people.save", this | {"last_contact": today}),
        Control(tr("Set a photo"), "people.set_photo", this, [photo]),
        remove,
    ]
    places = {"": tr("Everyone"), place: person.name}
    return Page(
        [Section("", list(_details(person)))], controls, places, tr("I know only their name.")
    )


def _row(person: Person) -> Row:
    this = {"name": f"#{person.id}"}
    controls = [
        Control(tr("Edit"), "people.save", this, _fields(person), only_changes=True),
        Control(tr("Remove"), "people.remove", this, style="danger"),
    ]
    return Row(person.target, person.name, book.details(person)[1:], controls, opens=this["name"])


def _details(person: Person) -> Iterator[Row]:
    def row(title: str, label: str, action: str, **params: object) -> Row:
        params["name"] = f"#{person.id}"
        remove = Control(tr("Remove"), f"people.{action}", params, style="danger")
        return Row(f"{label}:{title}", title, [label], [remove])

    for detail, words in DETAILS.items():
        known, label = getattr(person, detail), tr(words)
        for value in dict.fromkeys(known) if detail in book.LISTS else ():
            named = f"{label} ({person.labels[value]})" if value in person.labels else label
            yield row(value, named, "remove", detail=detail, value=value)
        if known and detail not in book.LISTS:
            shown = spell_birthday(known) if detail == "birthday" else known
            yield row(shown, label, "remove", detail=detail)
    if person.touch_days:
        every = trn("Every {n} day", "Every {n} days", person.touch_days)
        yield row(every, tr("Keep in touch"), "save", touch_days=0)
    if person.photo:
        yield row(tr("Kept, to know them by in Live"), tr("Photo"), "set_photo")
    if person.last_contact:
        day = dated(date.fromisoformat(person.last_contact))
        yield Row("last contact", day, [tr("Last contact")])


def _fields(person: Person | None) -> list[Field]:
    def known(name: str) -> str:
        return str(getattr(person, name, "") or "")

    fields = [
        Field("relationship", tr("Relationship"), known("relationship")),
        Field("birthday", tr("Birthday, as 1990-03-14 or 03-14"), known("birthday")),
        Field("email", tr("Another mail address") if known("emails") else tr("Mail address")),
        Field("phone", tr("Another phone") if known("phones") else tr("Phone")),
        Field("address", tr("Address"), known("address")),
        Field("note", tr("Another note") if known("notes") else tr("Note")),
        Field("touch_days", tr("Keep in touch every so many days"), known("touch_days"), "number"),
        Field("last_contact", tr("Last contact"), known("last_contact"), "date", rare=True),
    ]
    return [replace(field, if_emptied=tr(HOW_TO_REMOVE)) for field in fields]
