"""Reading vCard files as phones and address books export them."""

import re
from pathlib import Path
from typing import Any

import vobject

from localgem.kit.language import tr
from localgem.kit.text import read_text
from localgem.skill import Json, Problem

from .book import EMAIL
from .occasions import parse_birthday

MOST_CARDS = 50_000
CARD = re.compile(r"^BEGIN:VCARD.*?(?=^BEGIN:VCARD|\Z)", re.IGNORECASE | re.DOTALL | re.MULTILINE)
# Pictures are most of a file's bytes, and the commonest reason that a card cannot be parsed.
PICTURE = re.compile(r"^(?:PHOTO|LOGO)[;:].*\n(?:[ \t].*\n|[\w+/=]*\n)*", re.I | re.MULTILINE)
# A line with those that continue it.
LINE = re.compile(r"(?:.*=\n(?=[^:\n]*\n))*.*\n(?:[ \t].*\n)*")
ALONE = "BEGIN:VCARD\nVERSION:3.0\n%sEND:VCARD\n"
# Any other type is a label as it stands.
LABELS = {"cell": "mobile", "iphone": "mobile"} | dict.fromkeys(
    ("pref", "voice", "internet", "text", "quoted-printable", "postal", "parcel", "dom", "intl"), ""
)


def read_cards(path: Path, zone: object) -> tuple[list[Json], list[str]]:
    """Each card's columns, and a line for whatever could not be read."""
    lines = read_text(path, zone).lstrip("\ufeff").replace("\r", "\n").split("\n")
    # A space before a folded line is part of the value; any other at the end of a line is not.
    text = re.sub(
        r"(?<![ \t])[ \t]+\n(?![ \t])", "\n", "".join(f"{x}\n" for x in lines if x.strip())
    )
    cards = CARD.findall(text)
    if not cards:
        raise Problem(
            tr("{name} holds no vCard. Export the contacts as vCard (.vcf).", name=path.name)
        )
    if len(cards) > MOST_CARDS:
        raise Problem(
            tr(
                "{name} holds over {most_cards:,} contacts. Split it.",
                name=path.name,
                most_cards=MOST_CARDS,
            )
        )
    people, faults = [], []
    for number, card in enumerate(cards, 1):
        if (contents := _parsed(card := PICTURE.sub("", card))) is None:
            begin, *body = LINE.findall(card)
            sound = [x for x in body if x.upper().startswith("END:VCARD") or _parsed(ALONE % x)]
            if (contents := _parsed("".join([begin, *sound]))) is None:
                faults.append(tr("card {number} is damaged, and was left out", number=number))
                continue
            faults.append(tr("card {number} has a line that could not be read", number=number))
        person = _columns(contents)
        if not person["name"]:
            faults.append(tr("card {number} has no name, address or number", number=number))
            continue
        try:
            person["birthday"] = person["birthday"] and parse_birthday(person["birthday"])
        except Problem:
            name, day = person["name"], person.pop("birthday")
            faults.append(tr("{name}'s birthday “{day}” is unclear", name=name, day=day))
        people.append({name: value for name, value in person.items() if value})
    return people, faults


def _parsed(card: str) -> dict[str, list[Any]] | None:
    try:
        return dict(vobject.readOne(card, allowQP=True).contents)
    except (vobject.base.VObjectError, ValueError, LookupError):
        return None


def _columns(contents: dict[str, list[Any]]) -> Json:
    # Apple puts a label on a line of its own, in the same group.
    grouped = {x.group: str(x.value).strip("_$!<>") for x in contents.get("x-ablabel", [])}

    def every(name: str) -> dict[str, str]:
        """Each value, with its label."""
        found: dict[str, str] = {}
        for line in contents.get(name, []):
            value = " ".join(line.value) if isinstance(line.value, list) else str(line.value)
            kinds = ",".join([*line.params.get("TYPE", []), *line.singletonparams]).lower()
            known = [LABELS.get(kind, kind.removeprefix("x-")) for kind in kinds.split(",")]
            label = grouped.get(line.group or "", "").lower()
            label = label or " ".join(dict.fromkeys(filter(None, known)))
            if text := " ".join(value.split()).strip(" ,").removeprefix("tel:"):
                # A number that takes calls as well as faxes is a phone.
                label = label.replace("fax", "").strip() if "voice" in kinds else label
                if "fax" in found.get(text, "fax"):
                    found[text] = label
        return found

    def first(*names: str) -> str:
        return next((value for name in names for value in every(name)), "")

    emails = {one: label for text, label in every("email").items() for one in EMAIL.findall(text)}
    phones = {number: label for number, label in every("tel").items() if "fax" not in label}
    # No message or call is meant for a fax.
    faxes = [f"{label}: {number}" for number, label in every("tel").items() if "fax" in label]
    places = every("adr")
    return {
        "name": first("fn", "n", "org", "email", "tel"),
        "nickname": first("nickname"),
        "birthday": first("bday"),
        "emails": [*emails],
        "phones": [*phones],
        "labels": {way: label for way, label in (emails | phones).items() if label},
        "address": "; ".join(
            f"{v}: {k}" if v and len(places) > 1 else k for k, v in places.items()
        ),
        "notes": [*every("org"), *every("note"), *faxes],
    }
