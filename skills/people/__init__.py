"""The people in the owner's life: how to reach them, their birthdays, and when they last spoke."""

import base64
import re
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Literal

from sqlalchemy import delete, select

from localgem.kit.files import fingerprint
from localgem.kit.formatting import count, dated, shorten
from localgem.kit.language import joined, tr, tr_later, trn
from localgem.kit.lexicon import as_called
from localgem.kit.saving import as_targets
from localgem.markup import escape
from localgem.skill import Context, Effect, Json, Plan, Problem, Result, Skill, Undo

from . import book
from .changes import amend, as_shown, is_outside, report, revert, undoing, write
from .occasions import occasions, parse_birthday, spell_birthday
from .tables import SCHEMA, Person

skill = Skill(
    "people",
    "Keep contacts, birthdays and who you want to stay in touch with.",
    hint="birthday: [YYYY-]MM-DD, reminds",
    schema=SCHEMA,
)
skill.undo(revert)
skill.view("people", "People", f"{__name__}.view:page", search="Search names and details")
skill.recall(book.recalled)
skill.records(book.records)

MOST_SHOWN = 50
# What may be an address or a number.
REACH = re.compile(r"@|://|(?:\d\W*){5}")
LONGEST_INTERVAL = 3650
EARLIEST_NUDGE = time(9)
Detail = Literal["nickname", "relationship", "birthday", "emails", "phones", "address", "notes"]
DETAILS = {
    "name": tr_later("name"),
    "nickname": tr_later("nickname"),
    "relationship": tr_later("relationship"),
    "birthday": tr_later("birthday"),
    "emails": tr_later("emails"),
    "phones": tr_later("phones"),
    "address": tr_later("address"),
    "notes": tr_later("notes"),
}


@skill.action(Effect.READ, trusted=True)
def find(ctx: Context, name: str) -> Result:
    """Look people up by name, nickname, relationship, address or number. "" lists the first 50."""
    found = book.matching(ctx, name)
    return Result(
        list(map(as_shown, found[:MOST_SHOWN])),
        tainted=any(person.tainted for person in found[:MOST_SHOWN]),
        view=_listing(found),
        source=False,
    )


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def save(
    ctx: Context,
    name: str,
    relationship: str = "",
    birthday: str = "",
    email: str = "",
    phone: str = "",
    address: str = "",
    note: str = "",
    last_contact: date | None = None,
    touch_days: int | None = None,
) -> Plan:
    """Add a person, or add to one (by name, or "#id"). `birthday` is YYYY-MM-DD or MM-DD.
    `touch_days` is how often the owner wants to get in touch; 0 stops the nudges."""
    if email and not book.EMAIL.fullmatch(email.strip()):
        raise Problem(
            tr("“{email}” is not one mail address. Save each one by itself.", email=email)
        )
    if last_contact and last_contact > _today(ctx):
        raise Problem(
            tr("That day of last contact is in the future. For a plan to meet, set a reminder.")
        )
    given: Json = {
        "relationship": shorten(relationship),
        "birthday": birthday and parse_birthday(birthday),
        "emails": email.split(),
        "phones": phone.strip() and [phone.strip()],
        "address": address.strip(),
        "notes": note.strip() and [note.strip()],
        "last_contact": last_contact and last_contact.isoformat(),
    }
    news = {column: value for column, value in given.items() if value}
    shown = {
        tr("relationship"): relationship,
        tr("birthday"): birthday and spell_birthday(given["birthday"]),
        tr("mail address"): email,
        tr("phone"): phone,
        tr("address"): address,
        tr("note"): note,
        tr("last contact"): last_contact and dated(last_contact, "yMMMd"),
    }
    if touch_days is not None:
        often = trn("every {n:,} day", "every {n:,} days", touch_days)
        shown[tr("keep in touch")] = often if touch_days else tr("no longer")
        if not 0 <= touch_days <= LONGEST_INTERVAL:
            raise Problem(tr("I can nudge you every 1 to {most:,} days.", most=LONGEST_INTERVAL))
        news |= {"touch_days": touch_days, "touch_since": _today(ctx).isoformat()}
    known = book.only(ctx, name)
    words = "\n".join(["" if known else name, relationship, email, phone, address, note]).strip()
    # Someone new whom nothing could be sent to is a private addition.
    private = not known and news.keys() <= {"relationship", "birthday"} and not REACH.search(words)

    def run() -> Result:
        outside = ctx.tainted and not _owner_wrote(ctx, words) if private else is_outside(ctx)
        with ctx.db.transaction():
            # An earlier line of the same card may have added them.
            if person := known or book.only(ctx, name):
                return amend(ctx, person.id, partial(book.merged, news=news), outside=outside)
            person = ctx.db.add(Person(name=shorten(name, 200), tainted=outside, **news))
        added = report(ctx, tr_later("Added {contact}"), person, undoing([person], []))
        return replace(added, made=[person.target])

    return Plan(
        tr("Update {name}", name=known.name)
        if known
        else tr("Add {name} to your people", name=shorten(name)),
        Effect.WORK if private else Effect.CHANGE,
        details={label: value for label, value in shown.items() if value},
        targets=_called(known, name) if known else {},
        words=words,
        run=run,
    )


@skill.action(Effect.READ, trusted=True)
def upcoming(ctx: Context, days: int = 0) -> Result:
    """Birthdays, and people to get in touch with, today and in the next `days`."""
    due, tainted = _due(ctx, max(days, 0))
    view = "\n".join(f"- {escape(occasion['text'])}" for occasion in due[:MOST_SHOWN])
    return Result(
        due, tainted=tainted, view=view or tr("No birthdays, and nobody to catch up with.")
    )


@skill.every(0, "remind you of birthdays")
def nudge(ctx: Context) -> None:
    """Once a day: whose birthday it is, and whom the owner meant to keep in touch with."""
    local, today = datetime.now(ctx.zone), _today(ctx).isoformat()
    # The scheduler used to send these.
    last = ctx.state.get("nudged") or ctx.preferences.get("scheduler:nudged")
    if last is None:
        # On the first day there is nobody yet whom the owner has not just mentioned.
        ctx.state.set("nudged", {"day": today, "keys": []})
    elif last["day"] != today and ctx.conversation:
        # One that quiet hours held overnight would give the wrong day.
        ctx.withdraw("nudge")
        if local.time() >= EARLIEST_NUDGE and not ctx.summary_is_due:
            due, tainted = _due(ctx, 0)
            with ctx.db.transaction():
                ctx.state.set("nudged", {"day": today, "keys": [each["key"] for each in due]})
                told = {*last["keys"], *ctx.told_today}
                if lines := [escape(x["text"]) for x in due if x["key"] not in told]:
                    ctx.notify("\n".join(lines), about="nudge", tainted=tainted)


@skill.action(Effect.CHANGE, everyday=False, repeatable=True)
def import_vcard(ctx: Context, path: str) -> Plan:
    """Add the contacts in a .vcf file. What is already known about someone is kept."""
    real = ctx.folders.existing_file(path)
    title = tr("Import the contacts in {file}", file=ctx.folders.original_name(real))
    # No target: pointing at a file does not make the addresses in it the owner's words.
    return Plan(title, details={}, state=fingerprint(real), run=partial(_import, ctx, real))


@skill.action(Effect.CHANGE, everyday=False, trusted=True, repeatable=True)
def rename(ctx: Context, name: str, new_name: str = "", nickname: str = "") -> Plan:
    """Change someone's name, or give them a nickname."""
    person = _existing(ctx, name)
    given = {"name": shorten(new_name, 200), "nickname": shorten(nickname)}
    news = {column: value for column, value in given.items() if value}
    return Plan(
        tr("Rename {name}", name=person.name),
        details={tr(DETAILS[column]): value for column, value in news.items()},
        targets=_called(person, name),
        words=" ".join(news.values()),
        run=partial(amend, ctx, person.id, partial(book.merged, news=news)),
    )


@skill.action(Effect.CHANGE, everyday=False, trusted=True)
def remove(ctx: Context, name: str, detail: Detail | None = None, value: str = "") -> Plan:
    """Remove a person, or only one kind of detail, or only one email, phone or note of theirs."""
    person = _existing(ctx, name)
    if value and not detail:
        raise Problem(tr("Say which kind of detail that is, or give none to remove the person."))

    def without(person: Person) -> Json:
        assert detail is not None
        if detail not in book.LISTS:
            return {detail: ""}
        had, unwanted = getattr(person, detail), book.detail_key(value)
        if (kept := [x for x in had if value and book.detail_key(x) != unwanted]) == had:
            raise Problem(tr("That is not among their {detail}.", detail=tr(DETAILS[detail])))
        return {detail: kept}

    def run() -> Result:
        if detail:
            return amend(ctx, person.id, without)
        with ctx.db.transaction():
            last = _existing(ctx, f"#{person.id}")
            gone = bool(ctx.db.run(delete(Person).filter_by(id=person.id)))
        undo = Undo(revert, {"removed": last.as_json()})
        return Result("Removed.", tr("Removed {name}", name=last.name), gone, undo, last.tainted)

    if detail:
        without(person)
    return Plan(
        tr("Remove {name}'s {detail}", name=person.name, detail=tr(DETAILS[detail]))
        if detail
        else tr("Remove {name}", name=person.name),
        details={tr("only"): value} if value else {tr("saved now"): book.describe(person)},
        targets=_called(person, name),
        run=run,
    )


@skill.action(Effect.CHANGE, everyday=False, trusted=True, repeatable=True)
def set_photo(ctx: Context, name: str, path: str = "") -> Plan:
    """Keep a photo to recognise someone by in Live. With no `path`, theirs is removed."""
    person, files = _existing(ctx, name), [ctx.folders.existing_file(path)] if path else []

    def run() -> Result:
        photo = book.portrait(*files) if files else ""
        saved = amend(ctx, person.id, lambda _: {"photo": photo})
        said = tr_later("Kept {name}'s photo") if path else tr_later("Removed {name}'s photo")
        return replace(saved, receipt=tr(said, name=person.name))

    return Plan(
        tr("Keep a photo of {name}", name=person.name)
        if path
        else tr("Remove a photo of {name}", name=person.name),
        details={tr("picture"): ctx.folders.original_name(*files)} if files else {},
        targets=_called(person, name) | as_targets(ctx, *files),
        state=[*map(fingerprint, files)],
        run=run,
    )


@skill.portraits
@skill.action(Effect.READ, everyday=False)
def photos(ctx: Context) -> Result:
    """The names of those who have a photo, and their photos in the same order."""
    enrolled = ctx.db.all(select(Person).where(Person.photo != "").order_by(Person.id))
    pictures = [("image/jpeg", base64.b64decode(person.photo)) for person in enrolled]
    return Result([person.name for person in enrolled], media=pictures)


@skill.command("people", "Your contacts; add a name to look one up")
def people(ctx: Context, name: str) -> str:
    if found := book.matching(ctx, name):
        return _listing(found)
    nobody = tr("Nobody matches that.") if name else tr("I don't know anyone yet.")
    return nobody + " " + tr("Tell me about someone, share a contact, or send a .vcf file.")


def _owner_wrote(ctx: Context, words: str) -> bool:
    own = " ".join(said.text for said in ctx.history.said_in(ctx.turn_id) if said.by_owner)
    return set(book.words(words)) <= set(book.words(own))


def _listing(found: list[Person]) -> str:
    lines = [f"- {escape(shorten(book.describe(person), 300))}" for person in found[:20]]
    if more := len(found[20:]):
        lines += ["", tr("…and {more:,} more. Add a name to /people.", more=more)]
    return "\n".join(lines)


def _due(ctx: Context, days: int) -> tuple[list[dict[str, str]], bool]:
    """The occasions, soonest first, and whether any may hold outside text."""
    today = _today(ctx)
    people = book.with_occasions(ctx, today, days)
    found = [(person, occasion) for person in people for occasion in occasions(person, today, days)]
    soonest = sorted((occasion for _, occasion in found), key=lambda occasion: occasion["date"])
    return soonest, any(person.tainted for person, _ in found)


def _import(ctx: Context, path: Path) -> Result:
    from .vcard import read_cards

    cards, faults = read_cards(path, ctx.zone)
    namesakes: dict[str, list[Person]] = defaultdict(list)
    for person in book.everyone(ctx):
        namesakes[" ".join(book.words(person.name))].append(person)
    in_file = Counter(" ".join(book.words(card["name"])) for card in cards)
    added: list[Person] = []
    changed: list[Json] = []
    # In batches, because every reply waits while the database is being written.
    for start in range(0, len(cards), 200):
        with ctx.db.transaction():
            for card in cards[start : start + 200]:
                named = namesakes[key := " ".join(book.words(card["name"]))]
                alone = in_file[key] == len(named) == 1
                if (same := next((p for p in named if _is_same(p, card, alone)), None)) is None:
                    named.append(ctx.db.add(Person(**card, tainted=True)))
                    added.append(named[-1])
                    continue
                growing = (*book.LISTS, "labels")
                news = {k: v for k, v in card.items() if k in growing or not getattr(same, k)}
                if news := book.merged(same, news):
                    changed.append(write(ctx, same, news | {"tainted": True}))
    receipt = tr(
        "Imported {contacts}: {new:,} new, {updated:,} updated",
        contacts=count(len(cards), "contact"),
        new=len(added),
        updated=len(changed),
    )
    if faults:
        receipt += ". " + count(len(faults), "problem") + ": " + joined("; ", faults[:10])
    stored = all(ctx.db.get(Person, person.id) for person in added[-1:])
    return Result(receipt=receipt, confirmed=stored, undo=undoing(added, changed))


def _is_same(person: Person, card: Json, alone: bool) -> bool:
    """`alone` says that the name is on one card, and on one person who was known before."""
    ours = book.reachable(person)
    theirs = set(map(book.detail_key, card.get("emails", []) + card.get("phones", [])))
    birthdays = {day[-5:] for day in (person.birthday, card.get("birthday")) if day}
    # Namesakes in one house or office share a number.
    if (ours & theirs and (alone or len(birthdays) < 2)) or not book.merged(person, card):
        return True
    # A first name is too little to go by. Scripts without capitals write a full name as one word.
    is_full = len(book.words(person.name)) > 1 or person.name.lower() == person.name.upper()
    return alone and is_full and not (ours and theirs) and len(birthdays) < 2


def _called(person: Person, name: str) -> dict[str, str]:
    """As a target, by the words that found them: the owner may have said "my brother"."""
    by_id = name.strip().startswith("#")
    return {person.target: person.name if by_id else as_called(name, person.name)}


def _existing(ctx: Context, name: str) -> Person:
    if person := book.only(ctx, name):
        return person
    raise Problem(tr("Nobody is called “{name}” among your people.", name=shorten(name)))


def _today(ctx: Context) -> date:
    return datetime.now(ctx.zone).date()
