"""Finding people by what the owner calls them, and merging what is learnt about them."""

import base64
import io
import re
import unicodedata
from datetime import date, timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import defer

from localgem.kit.formatting import dated, shorten
from localgem.kit.inflections import is_english, roots, script
from localgem.kit.language import english, joined, tr, tr_file, tr_later, trn
from localgem.kit.media import picture_for_model
from localgem.skill import Context, Json, Problem

from .occasions import spell_birthday
from .tables import Person

PORTRAIT = 512
LISTS = ("emails", "phones", "notes")
USUAL_LABELS = {
    "mobile": tr_later("{number_or_address} (mobile)"),
    "home": tr_later("{number_or_address} (home)"),
    "work": tr_later("{number_or_address} (work)"),
}
EMAIL = re.compile(r"[^\s@<>,;]+@[^\s@<>,;]+")
REMOVED = re.compile(r"ex|former|late|law|.+['’]s|.+s['’]")
# Facts take the rest of the 600 bytes that come with a message.
RECALL_ROOM, MOST_RECALLED = 120, 3
TRUSTED = select(Person.id, Person.name, Person.nickname, Person.relationship).where(
    ~Person.tainted
)
# Without their photos, which are large.
BY_NAME = select(Person).options(defer(Person.photo)).order_by(Person.name.collate("NOCASE"))


def words(text: str) -> list[str]:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.findall(r"[^\s,.()\"“”-]+", plain)


def everyone(ctx: Context) -> list[Person]:
    return ctx.db.all(select(Person).order_by(Person.name.collate("NOCASE")))


def with_occasions(ctx: Context, today: date, days: int) -> list[Person]:
    """Those who may have one within that many days. In a large book, they are few."""
    # 29 February is kept on the 28th in other years.
    window = {"02-29", *(f"{today + timedelta(n):%m-%d}" for n in range(min(days, 366) + 1))}
    near = func.substr(Person.birthday, -5).in_(window) | (Person.touch_days > 0)
    return ctx.db.all(BY_NAME.where(near))


def matching(ctx: Context, name: str, *, loosely: bool = True) -> list[Person]:
    """Everyone whom `name` may mean. Whole words beat the starts of words."""
    if by_id := re.fullmatch(r"#(\d{1,15})", name.strip()):
        return ctx.db.all(select(Person).filter_by(id=int(by_id[1])))
    asked = words(re.sub(r"(?i)^my\s", "", name))
    known = [(p, words(f"{p.name} {p.nickname}") + _relation(p, asked)) for p in everyone(ctx)]
    whole = [p for p, has in known if set(asked) <= set(has) or detail_key(name) in reachable(p)]
    if whole or not loosely:
        return whole
    # Chinese and Japanese names are written without spaces.
    return (
        [
            p
            for p, has in known
            if all(any(w.startswith(a) or (not a.isascii() and a in w) for w in has) for a in asked)
        ]
        or [p for p, has in known if all(get_close_matches(a, has, 1, 0.8) for a in asked)]
        or [
            p
            for p, has in known
            if all(a in has or roots(a) & _roots(_inflecting(p, asked)) for a in asked)
        ]
    )


def _inflecting(person: Any, said: list[str]) -> list[str]:
    """The words for them that take endings. Names in Latin letters do not: Maria is not Mario."""
    names = words(f"{person.name} {person.nickname}")
    return [name for name in names if script(name) != "LATIN"] + _relation(person, said)


def _roots(said: list[str]) -> set[str]:
    amid_english = is_english(said)
    return {root for word in said for root in roots(word, amid_english)}


def _relation(person: Any, asked: list[str]) -> list[str]:
    """Their relationship's words, unless "wife" would find an ex-wife, or Tom's wife."""
    has = words(person.relationship)
    qualifiers = {word for word in has if REMOVED.fullmatch(word)}
    return has if qualifiers <= set(asked) else []


def only(ctx: Context, name: str) -> Person | None:
    """The one person to change. A guess could put one friend's number under another's name."""
    if not words(name):
        raise Problem(tr("Give the person's name."))
    found = matching(ctx, name, loosely=False)
    if len(words(name)) > 1:
        found = [person for person in found if words(person.name) == words(name)] or found
    if len(found) > 1:
        # An error counts as trusted, and a name may come from an imported file.
        which = ", ".join(f"#{p.id}{'' if p.tainted else f' {p.name}'}" for p in found[:10])
        raise Problem(
            trn(
                "{n} person matches ({names}). Ask which, and give its # as the name.",
                "{n} people match ({names}). Ask which, and give its # as the name.",
                len(found),
                names=which,
            )
        )
    if not found and name.startswith("#"):
        raise Problem(tr("There is no person {name}. Look them up by name.", name=name))
    return found[0] if found else None


def detail_key(detail: str) -> str:
    """The same for every way of writing one number or address."""
    return re.sub(r"[\s().-]", "", detail) if is_phone(detail) else detail.strip().casefold()


def is_phone(text: str) -> bool:
    return bool(re.fullmatch(r"\+?[\d\s().-]{3,}", text.strip()))


def reachable(person: Person) -> set[str]:
    return set(map(detail_key, person.emails + person.phones))


def merged(person: Person, news: Json) -> Json:
    """The columns that `news` changes. Lists grow; other values are replaced."""
    old, new = person.as_json(), dict(news)
    for name in set(LISTS) & set(news):
        has = set(map(detail_key, old[name]))
        new[name] = old[name] + [value for value in news[name] if detail_key(value) not in has]
    if "labels" in new:
        new["labels"] = new["labels"] | old["labels"]
    return {name: value for name, value in new.items() if value != old[name]}


def portrait(path: Path) -> str:
    from PIL import Image

    # By way of the model's copy, which is upright and has no location in it.
    picture, small = Image.open(io.BytesIO(picture_for_model(path)[1])), io.BytesIO()
    picture.thumbnail((PORTRAIT, PORTRAIT))
    picture.convert("RGB").save(small, "JPEG")
    return base64.b64encode(small.getvalue()).decode()


def details(person: Person) -> list[str]:
    days, met = person.touch_days, person.last_contact
    known = [
        person.name,
        person.nickname,
        person.relationship,
        person.birthday and tr("birthday {day}", day=spell_birthday(person.birthday)),
        *(_labelled(way, person.labels.get(way)) for way in (*person.emails, *person.phones)),
        person.address,
        met and tr("last contact {day}", day=dated(date.fromisoformat(met), "yMMMd")),
        trn("keep in touch every {n} day", "keep in touch every {n} days", days) if days else "",
        *person.notes[-3:],
    ]
    return list(filter(None, known))


def _labelled(way: str, label: str | None) -> str:
    if label in USUAL_LABELS:
        return tr(USUAL_LABELS[label], number_or_address=way)
    return f"{way} ({label})" if label else way


def describe(person: Person) -> str:
    return joined(" · ", details(person))


def records(ctx: Context) -> dict[str, str]:
    people = ctx.db.all(select(Person).order_by(Person.name))
    # `details` has only the latest notes.
    entries = (dict.fromkeys([*details(person), *person.notes]) for person in people)
    return {tr_file("people.txt"): "\n\n".join(map("\n".join, entries))}


def recalled(ctx: Context, message: str) -> str:
    """Those whom a message names or calls by their relationship, but none from outside text."""
    said = words(re.sub(r"['’]s\b|[?!:;？！，。]", " ", message))
    present, rooted = set(said), _roots(said)
    scores: dict[int, float] = {}
    for row in ctx.db.rows(TRUSTED):
        called = words(f"{row.name} {row.nickname}") + _relation(row, said)
        unspaced = [word for word in called if not word.isascii() and word[1:] and word in message]
        score: float = len(
            {word for word in called if word[1:] and word in present}.union(unspaced)
        )
        # Less than a word, since "hermano" is also a form of "hermana".
        if score := score or any(rooted & roots(word) for word in _inflecting(row, said)) / 2:
            scores[row.id] = score
    named = sorted(scores, key=scores.__getitem__, reverse=True)[:MOST_RECALLED]
    lines, room = [], RECALL_ROOM
    for number, person in enumerate(filter(None, (ctx.db.get(Person, n) for n in named))):
        name, *rest = english(details(person))
        line, share = shorten(name, 40), room // (len(named) - number)
        # Whole details, since half an address would be taken for an address.
        for detail in rest:
            line += f" · {detail}" if len(f"{line} · {detail}".encode()) < share else ""
        if (room := room - len(line.encode()) - 1) >= 0:
            lines.append(line)
    return "\n".join(lines)
