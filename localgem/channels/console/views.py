"""What one tab shows, as JSON. This only reads, and blocks."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pkgutil import resolve_name
from sqlite3 import SQLITE_READONLY

from sqlalchemy import func, select

from localgem.agent import permission_actions
from localgem.channels.console import activity
from localgem.channels.console.channel import LIVE, Console, place_of
from localgem.errors import explain
from localgem.formatting import dated, dollars, moment, named, shorten, titled
from localgem.gemini.failures import Trouble
from localgem.kit.views import Control, Field, Looking, Page, Row, Section
from localgem.language import current, tr, tr_later, trn
from localgem.registry.card_text import visible
from localgem.skill import Effect, Skill
from localgem.store.tables import Call, Card, Charge, Json, Outgoing, TurnState

MOST_CARDS = 50
MOST_SKILLS, LONGEST_ABOUT = 500, 140
CHART_DAYS = 30
OPEN_CARDS = select(Card).filter_by(decision="")
EFFECTS = {
    Effect.READ: tr_later("Only looks: {actions}"),
    Effect.WORK: tr_later("Adds to what I keep: {actions}"),
    Effect.FETCH: tr_later("Goes online: {actions}"),
    Effect.CHANGE: tr_later("Changes something: {actions}"),
    Effect.ACT: tr_later("Asks you first: {actions}"),
}
# Any other purpose of a charge is a skill's name.
PURPOSES = (tr_later("Jobs"), tr_later("Lookup"), tr_later("Summaries"), tr_later("Voice"))
# The core's buttons that views show outside any message.
BUTTONS = ("undo", "stop_task", "retry", "extend_budget")


def snapshot(console: Console, view: str, looking: Looking, offered: dict[str, Control]) -> Json:
    """Each control that it shows is added to `offered`, under the key that the page sends back."""
    services, budget = console.services, console.services.gemini.budget
    own = {"activity": activity.page, "skills": _skills, "spending": _spending}
    if view == "skills":
        looking = replace(looking, limit=MOST_SKILLS)
    with services.db.reading():
        spent = budget.spent_since(budget.midnight)
        page = own[view](console, looking) if view in own else _provided(console, view, looking)
        return {
            "page": _Drawing(looking, offered).page(page),
            "cards": list(_cards(console)) if view == "approvals" else None,
            "chart": _chart(console) if view == "spending" else None,
            "waiting": services.db.first(OPEN_CARDS.with_only_columns(func.count(Card.id))),
            "spent": tr("{spent} of {cap} today", spent=dollars(spent), cap=dollars(budget.cap)),
            "language": current(),
            "stopped": console.holds_notices,
        }


def _provided(console: Console, name: str, looking: Looking) -> Page:
    """The pages of all skills that have a view of this name, as one. Those with no heading last."""
    pages, views = [], [(s, s.views[name]) for s in console.app.catalogue if name in s.views]
    for skill, view in sorted(views, key=lambda pair: not pair[1].heading):
        if console.services.permissions.level(skill.name) == "off":
            if view.heading and name != "skills":
                label = tr("Turn {skill} on", skill=named(skill.name))
                on = _permission(console, label, "set_permission", name=skill.name, level="default")
                pages.append(
                    Page(
                        controls=[on], empty=tr("You turned {skill} off.", skill=named(skill.name))
                    )
                )
            continue
        try:
            draw = resolve_name(view.page) if isinstance(view.page, str) else view.page
            page = draw(console.app.gate.context(skill.name), looking)
            pages.append(
                page if isinstance(page, Page) else Page(empty=tr("Its view gave no Page."))
            )
        except Exception as error:  # noqa: BLE001 - the owner is told, whatever a skill raises
            row = Row(
                f"fault-{skill.name}", tr("I can't show this ({skill}).", skill=named(skill.name))
            )
            wrote = getattr(getattr(error, "orig", None), "sqlite_errorcode", 0) == SQLITE_READONLY
            rows = [replace(row, warning=tr("A view may only read.") if wrote else explain(error))]
            pages.append(
                Page([Section("", rows)], places={"": tr("Back")} if looking.place else {})
            )
    sections: dict[str, list[Row]] = {}
    for section in (section for page in pages for section in page.sections):
        sections.setdefault(section.heading, []).extend(section.rows)
    return Page(
        [Section(*section) for section in sections.items()],
        [control for page in pages for control in page.controls],
        {place: label for page in pages for place, label in page.places.items()},
        " ".join(page.empty for page in pages if page.empty),
    )


class _Drawing:
    def __init__(self, looking: Looking, offered: dict[str, Control]) -> None:
        self._looking, self._offered = looking, offered

    def page(self, page: Page) -> Json:
        limit = self._looking.limit
        return {
            "places": list(page.places.items()),
            "controls": [self._control(Row("", ""), control) for control in page.controls],
            "sections": [
                {
                    "heading": section.heading,
                    "rows": list(map(self._row, section.rows[:limit])),
                    "more": len(section.rows) > limit,
                }
                for section in page.sections
                if section.rows
            ],
            "empty": tr("Nothing matches that.") if self._looking.query else page.empty,
        }

    def _row(self, row: Row) -> Json:
        return vars(row) | {
            "details": " · ".join(filter(None, row.details)),
            "controls": [self._control(row, control) for control in row.controls],
            "rows": list(map(self._row, row.rows)),
            "folded": [pair for pair in row.folded.items() if pair[1]],
        }

    def _control(self, row: Row, control: Control) -> Json:
        meaning = [row.key, control.label, control.action, control.button, dict(control.params)]
        key = offer = _digest(meaning)
        if control.fields:
            # A form holds only for the state that it was opened on.
            began = [field.value for field in control.fields]
            offer = _digest([key, row.title, row.details, row.tag, row.text, began])
        self._offered[offer] = control
        press = {"press": control.button, "args": list(control.params.values())}
        return {
            "key": key,
            "request": press if control.button in BUTTONS else {"control": offer},
            "label": control.label,
            "style": control.style,
            "submit": tr("Send") if control.request else tr("Save"),
            "onlyChanges": control.only_changes,
            "edits": control.edits or control.only_changes,
            "fields": [vars(f) | {"choices": list(f.choices.items())} for f in control.fields],
        }


def _digest(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


def told_after(console: Console, token: str) -> list[Json]:
    """What came of the card with this token, as it is told in the card's own chat."""
    db = console.services.db
    shown = db.first(select(Outgoing).filter_by(token=token)) if token else None
    if not shown or not (card := db.get(Card, int(shown.slot.removeprefix("card:")))):
        return []
    if console.owns(card.conversation) and card.conversation != LIVE:
        # The tab that asked may be closed, and nobody would see the questions that follow.
        return console.messages(card.conversation, after=shown.id)
    told = select(Outgoing).filter_by(conversation=card.conversation, turn_id=card.turn_id)
    told = told.where(Outgoing.slot.startswith("receipt:"), Outgoing.id > shown.id)
    return list(map(console.draw, db.all(told.order_by(Outgoing.id).limit(1))))


def _cards(console: Console) -> Iterator[Json]:
    for card in console.services.db.all(OPEN_CARDS.order_by(Card.id).limit(MOST_CARDS)):
        if message := console.services.outbox.in_slot(card.conversation, f"card:{card.id}"):
            exact = "\n".join(map(_spelt_out, console.app.gate.cards.calls(card)))
            exact = console.services.settings.redact(exact)
            yield console.draw(message) | {"from": place_of(card.conversation), "exact": exact}


def _spelt_out(call: Call) -> str:
    params = json.dumps(call.params, ensure_ascii=False, indent=2)
    return f"{call.skill}.{call.action} {visible(params)}"


def _permission(console: Console, label: str, change: str, **params: object) -> Control:
    """Through the gate, for its Undo, unless that could lock the way back."""
    own = permission_actions.SKILL
    if params.get("name") == own or console.services.permissions.level(own) == "off":
        return Control(label, params=params, button=change)
    return Control(label, f"{own}._{change}", params)


def _skills(console: Console, looking: Looking) -> Page:
    """Every skill with its permission. A provided row whose key is a skill's name describes it."""
    catalogue, levels = console.app.catalogue, console.services.permissions.limited
    provided = _provided(console, "skills", Looking())
    skills = {skill.name: skill for skill in catalogue.everything()}
    choices = {"default": tr("Default"), "ask": tr("Always ask"), "off": tr("Off")}

    def described(row: Row, skill: Skill) -> Row:
        level = Field("level", tr("Permission"), levels.get(skill.name, "default"), choices=choices)
        permission = _permission(console, level.label, "set_permission", name=skill.name)
        # An action's description is written for the model, so only its name is shown.
        actions = [
            tr(words, actions=", ".join(tr(name.replace("_", " ")) for name in names))
            for effect, words in EFFECTS.items()
            if (names := [action.name for action in skill.offered if action.effect is effect])
        ]
        # So is all but the start of an added skill's.
        about = shorten(tr(skill.description).partition(". ")[0], LONGEST_ABOUT)
        return replace(
            row,
            title=titled(skill.name) if skill.name in catalogue.skills else row.title,
            details=[about.removesuffix("."), *row.details],
            controls=[*row.controls, replace(permission, fields=[level])],
            folded={**row.folded, tr("What it can do"): actions},
        )

    placed = {row.key for section in provided.sections for row in section.rows}
    rest = [
        Row(name, name, tag=tr("Not set up") * bool(catalogue.how_to_connect(skill)))
        for name, skill in skills.items()
        if name not in placed
    ]
    faults = [Row(f"fault-{name}", name, warning=why) for name, why in catalogue.faults.items()]
    sections = []
    for section in (
        Section(tr("Allowed without asking"), list(_grants(console))),
        Section(tr("Left out"), faults),
        *provided.sections,
        Section(tr("Other skills"), rest),
    ):
        rows = [described(r, skills[r.key]) if r.key in skills else r for r in section.rows]
        found = [
            r for r in rows if looking.matches(r.key, *r.details, *(e.title for e in (r, *r.rows)))
        ]
        sections.append(Section(section.heading, found))
    return Page(sections, provided.controls)


def _grants(console: Console) -> Iterator[Row]:
    def revoke(change: str, **params: object) -> list[Control]:
        return [replace(_permission(console, tr("Revoke"), change, **params), style="danger")]

    services = console.services
    for turn in services.log.open_turns():
        if turn.grants:
            lasts = tr("Until the task “{title}” ends", title=turn.title)
            grants = "; ".join(turn.grants)
            yield Row(f"grant-{turn.id}", grants, [lasts], revoke("revoke", turn_id=turn.id))
    for scope, until in services.permissions.trusted.items():
        lasts = tr("Until {time}", time=moment(until, services.zone)) if until else tr("Always")
        about = [lasts, tr("For what you ask in your own words")]
        yield Row(f"trust-{scope}", scope, about, revoke("distrust", scope=scope))


def _spending(console: Console, _: Looking) -> Page:
    budget = console.services.gemini.budget

    def period(key: str, start: datetime, title: str) -> Row:
        parts = budget.by_purpose(start)
        rows = [
            Row(
                f"{key}-{what}",
                f"{titled(what)}: {dollars(cost)}",
                [trn("{n:,} request to Gemini", "{n:,} requests to Gemini", calls)],
            )
            for what, calls, cost in parts
        ]
        spent = dollars(sum(part[2] for part in parts))
        return Row(key, tr(title, spent=spent, cap=dollars(budget.cap)), rows=rows)

    month = period("month", budget.month_start, tr_later("This month: {spent}"))
    today = period("today", budget.midnight, tr_later("Today: {spent} of {cap}"))
    prices = tr("At Google's usual prices. With a free Gemini key you pay nothing.")
    today = replace(today, details=[prices])
    kept = {
        turn.id: ""
        for turn in console.services.log.open_turns()
        if turn.state is TurnState.HELD and turn.held_for == Trouble.BUDGET.name
    }
    return Page(
        [
            Section("", [today, month]),
            Section(tr("Kept until there is budget"), activity.rows(console, kept) if kept else []),
        ],
        [activity.raise_cap(console)],
    )


def _chart(console: Console) -> Json:
    budget, days = console.services.gemini.budget, []
    midnight = budget.midnight
    for ago in reversed(range(CHART_DAYS)):
        start = midnight - timedelta(days=ago)
        end = start + timedelta(days=1)
        within = (Charge.at >= start.timestamp(), Charge.at < end.timestamp())
        spent = console.services.db.first(select(func.total(Charge.dollars)).where(*within)) or 0
        days.append({"day": dated(start, "MMMd"), "dollars": spent, "cost": dollars(spent)})
    return {"days": days, "cap": budget.daily, "capText": dollars(budget.daily)}
