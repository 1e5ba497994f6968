"""Approval cards. A card is a row, so it outlives the process that showed it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from sqlalchemy import select

from localgem.formatting import DAY, HOUR, moment, shorten
from localgem.language import tr, tr_later
from localgem.markup import escape
from localgem.registry import card_text
from localgem.registry.planning import CHANGES_NOTHING, Planned
from localgem.registry.policy import LASTING, MORE_ADDITIONS, Judged
from localgem.services import Services
from localgem.skill import Button
from localgem.store.database import CORE
from localgem.store.tables import (
    NOT_OFFERED,
    Authority,
    Call,
    CallState,
    Card,
    Kind,
    Turn,
    TurnState,
    now,
)

Decision = Literal["approved", "allowed", "trusted", "denied", "withdrawn", "replaced"]

LIFETIME = DAY
# So long before it expires that quiet hours cannot swallow all of the warning.
REMINDER = 12 * HOUR
MOST_SKIP_BUTTONS = 12
# How soon a tap that reached another process is seen.
GLANCE = 1
ENDINGS: dict[Decision, str] = {
    "approved": tr_later("Approved."),
    "allowed": tr_later("Approved, and allowed for this task."),
    "trusted": tr_later("Approved, and always allowed. /permissions takes that back."),
    "denied": tr_later("Denied. Nothing was run."),
    "withdrawn": tr_later("Withdrawn. Nothing was run."),
    "replaced": tr_later("Replaced by a newer card. Nothing was run."),
}
REFUSED = "The owner said no. Do not try this again or in another way."
OPEN = select(Card).filter_by(decision="").order_by(Card.id)


class Cards:
    def __init__(self, services: Services) -> None:
        self._services, self._db, self._log = services, services.db, services.log
        self._decided = asyncio.Event()

    def show(self, turn: Turn | None, asks: Sequence[Judged], behind: Sequence[Planned]) -> Card:
        """One card for calls that came together. Those `behind` them need no tap, but wait."""
        conversation, outbox = asks[0].planned.call.conversation, self._services.outbox
        actions, whole = card_text.describe([ask.planned for ask in asks])
        files = [ask.planned.plan.attachment for ask in asks if ask.planned.plan.attachment]
        if whole:
            files.append(
                (card_text.name_of_whole(), self._services.settings.redact(whole).encode())
            )
        grantable = all(ask.verdict.scopes for ask in asks)
        card = Card(conversation=self._in_private(conversation), expires_at=NOT_OFFERED)
        card.turn_id, card.mirror = (turn.id, turn.mirror) if turn else (None, "")
        card.text = "\n\n".join([actions, *self._explanation(turn, asks, grantable)])
        if titles := [card_text.in_brief(o) for o in behind if o.effect not in CHANGES_NOTHING]:
            waiting = card_text.shown(shorten("; ".join(titles), 500))
            card.text += "\n\n" + tr(
                "Once you've answered, I'll also do this: {actions}", actions=waiting
            )
        with self._db.transaction():
            self._db.add(card)
            if card.conversation != conversation:
                self._point_to_private(card, turn, conversation)
            for n, file in enumerate(outbox.enclose(content, name) for name, content in files):
                slot = f"attached:card:{card.id}:{n}"
                for place in _places(card):
                    outbox.post(place, "", file=file, slot=slot, tainted=True, turn_id=card.turn_id)
            self._replace_older(turn, asks)
            for ask in asks:
                planned, scopes = ask.planned, ask.verdict.scopes
                self._db.change(
                    planned.call,
                    state=CallState.ASKING,
                    card_id=card.id,
                    title=planned.plan.title,
                    effect=planned.effect,
                    digest=planned.digest,
                    targets=list(planned.plan.targets),
                    scopes=list(scopes) if grantable or MORE_ADDITIONS in scopes else [],
                )
            self.renew(card)
        return card

    def waiting_twin(self, ask: Judged) -> Call | None:
        """The same plan on a card that is still waiting. That card's time starts again."""
        for card, older in self._rivals(self._turn_of(ask.planned.call), ask):
            if older.digest == ask.planned.digest:
                self.renew(card)
                return older
        return None

    def renew(self, card: Card) -> None:
        self._db.change(card, expires_at=now() + LIFETIME, mentions=0)
        self._services.notices.withdraw(CORE, f"card:{card.id}")
        if card.turn_id and (turn := self._log.turn(card.turn_id)).state is TurnState.WAITING:
            self._db.change(turn, active_at=now())
        self._offer(card)

    def expire(self, card: Card) -> None:
        buttons = [
            Button(tr("Ask again"), "ask_again", (card.id,)),
            Button(tr("Deny"), "decide", (card.id, "denied")),
        ]
        self._post(card, tr("**Expired. Nothing was run.**"), buttons)

    def mention(self) -> None:
        """Remind the owner once of each card that still waits, and say when one has expired."""
        for card in self._db.all(OPEN.where(Card.expires_at < now() + REMINDER, Card.mentions < 2)):
            stage = 2 if card.expires_at < now() else 1
            if card.mentions >= stage or not (reached := self._reach(card)):
                continue
            with self._services.household.serving(card.conversation):
                self._mention(card, stage, reached)

    def _mention(self, card: Card, stage: int, reached: str) -> None:
        if card.expires_at == NOT_OFFERED:
            # A restore made it.
            with self._db.transaction():
                self.renew(card)
            return
        what = escape(shorten("; ".join(call.title for call in self.calls(card)), 200))
        until = moment(card.expires_at, self._services.zone)
        text = tr("⏳ Still waiting for your tap, until {time}: {title}", time=until, title=what)
        if stage == 2:
            text = tr("⌛ This wasn't approved in time, so I didn't do it: {title}", title=what)
        notices, again = self._services.notices, Button(tr("Show it"), "show_card", (card.id,))
        with self._db.transaction():
            self._db.change(card, mentions=stage)
            if stage == 2:
                self.expire(card)
            notices.withdraw(CORE, about := f"card:{card.id}")
            if stage == 1 and about in notices.told_today():
                return
            quiet = notices.is_quiet()
            notices.post(
                CORE, reached, text, wait=quiet, about=about, buttons=[again], tainted=True
            )

    def bring_down(self, card: Card) -> None:
        """Show a card again at the foot of the chat."""
        with self._db.transaction():
            self._post(card, tr("**Shown again below.**"))
            for place in _places(card):
                self._services.outbox.vacate(place, f"card:{card.id}")
            self.renew(card)

    def decide(self, card: Card, decision: Decision) -> None:
        """Record the decision. The turn then goes on from its calls' rows."""
        with self._db.transaction():
            calls, agreed = self.calls(card), decision in ("approved", "allowed", "trusted")
            self._db.change(card, decision=decision)
            self._post(card, f"**{tr(ENDINGS[decision])}**")
            self._services.notices.withdraw(CORE, f"card:{card.id}")
            for call in calls:
                if agreed:
                    self._db.change(call, state=CallState.APPROVED, authority=Authority.TAP)
                else:
                    self._refuse(call, decision)
            if card.turn_id and (agreed or decision == "denied"):
                turn, scopes = self._log.turn(card.turn_id), {s for c in calls for s in c.scopes}
                scopes.discard(LASTING)
                if decision == "trusted":
                    self._services.permissions.trust(scopes)
                granted = scopes if decision == "allowed" else scopes & {MORE_ADDITIONS}
                grants = sorted({*turn.grants, *(granted if agreed else ())})
                self._db.change(turn, grants=grants, late=turn.late and not agreed, asked_at=now())
                if turn.state is TurnState.WAITING:
                    self._log.move(turn, TurnState.RUNNING)
        self._decided.set()
        self._decided.clear()

    def strike(self, card: Card, call: Call, decision: Literal["denied", "replaced"]) -> None:
        """Take one line off a card. Taking the last decides the card."""
        with self._db.transaction():
            if [waiting.id for waiting in self.calls(card)] == [call.id]:
                self.decide(card, decision)
            elif call.state is CallState.ASKING:
                self._refuse(call, decision)
                self._offer(card)

    async def wait(self, call: Call) -> Call:
        """The row of a call made by running code, once its card is decided."""
        card_id = call.card_id
        try:
            while (card := self._db.get(Card, card_id)) and not card.decision:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._decided.wait(), GLANCE)
        finally:
            # After a restart its turn can still run it. Otherwise a tap would do nothing.
            resumable = self._services.tasks.closed and call.parent_id and call.turn_id
            if not resumable and (card := self._db.first(OPEN.filter_by(id=card_id))):
                self.decide(card, "withdrawn")
        return self._db.get(Call, call.id) or call

    def withdraw(self, turn: Turn) -> None:
        for card in self._db.all(OPEN.filter_by(turn_id=turn.id)):
            self.decide(card, "withdrawn")

    def withdraw_orphans(self) -> None:
        """At the start: those that a command's code raised, and that nothing waits for now."""
        for card in self._db.all(OPEN.filter_by(turn_id=None)):
            if self._services.channels.owns(card.conversation):
                self.decide(card, "withdrawn")

    def calls(self, card: Card) -> list[Call]:
        return [call for call in self._lines(card) if call.state is CallState.ASKING]

    def waiting_in(self, turn: Turn) -> list[Call]:
        """The calls on a turn's card, if that is in the turn's own chat and can be approved."""
        its = OPEN.filter_by(turn_id=turn.id, conversation=turn.conversation)
        card = self._db.first(its.where(Card.expires_at > now()))
        return self.calls(card) if card else []

    def _lines(self, card: Card) -> list[Call]:
        return self._db.all(select(Call).filter_by(card_id=card.id).order_by(Call.id))

    def _in_private(self, conversation: str) -> str:
        return self._services.channels.of(conversation).in_private(conversation)

    def _point_to_private(self, card: Card, turn: Turn | None, group: str) -> None:
        """A group's card is only for who asked. They see its outcome there too."""
        seen = tr("You asked for this in a group, which will see the outcome.")
        self._db.change(card, text=f"{card.text}\n\n{seen}")
        if turn:
            self._db.change(turn, mirror=card.conversation)
        if speaker := self._services.household.speaker:
            told = tr(
                "🔒 {name}, that needs your tap in our private chat.", name=escape(speaker.name)
            )
            self._services.outbox.post(group, told, turn_id=card.turn_id)

    def _turn_of(self, row: Call | Card) -> Turn | None:
        return self._log.turn(row.turn_id) if row.turn_id else None

    def _reach(self, card: Card) -> str | None:
        channels = self._services.channels
        return channels.reach(card.conversation) if channels.owns(card.conversation) else None

    def _refuse(self, call: Call, decision: Decision) -> None:
        if decision == "denied":
            self._db.change(call, state=CallState.DENIED, result=REFUSED)
        else:
            self._db.change(call, state=CallState.CANCELLED, result=ENDINGS[decision])

    def _rivals(self, turn: Turn | None, ask: Judged) -> list[tuple[Card, Call]]:
        """Waiting calls for the same thing. A job's cards and the owner's leave each other be."""
        call, targets = ask.planned.call, set(ask.planned.plan.targets)
        waiting = select(Call).filter_by(state=CallState.ASKING, skill=call.skill)
        rivals = []
        for older in self._db.all(waiting) if turn else ():
            same = (older.action, older.params) == (call.action, call.params)
            its_turn, card = self._turn_of(older), self._db.get(Card, older.card_id)
            if not (same or targets & set(older.targets)) or not (turn and its_turn and card):
                continue
            here = {self._in_private(turn.conversation), turn.mirror} & _places(card)
            if here and its_turn.origin is turn.origin and its_turn.id != turn.id:
                rivals.append((card, older))
        return rivals

    def _replace_older(self, turn: Turn | None, asks: Sequence[Judged]) -> None:
        """One thing has one live card, so that two taps cannot do it twice."""
        for ask in asks:
            for card, older in self._rivals(turn, ask):
                self.strike(card, older, "replaced")
                if card.decision and (its_turn := self._turn_of(card)):
                    self._close(its_turn)

    def _close(self, turn: Turn) -> None:
        if turn.state is TurnState.WAITING and self._log.move(turn, TurnState.DONE):
            for call in self._log.calls(turn.id):
                if call.state is CallState.NEW:
                    self._refuse(call, "withdrawn")

    def _explanation(self, turn: Turn | None, asks: Sequence[Judged], grantable: bool) -> list[str]:
        parts = [
            card_text.reasons([(ask.verdict.reason, ask.planned.plan.warning) for ask in asks])
        ]
        items = self._log.items(turn.id) if turn else []
        if heard := " ".join(item.text for item in items if item.kind is Kind.SPOKEN):
            parts.append(
                tr(
                    "I heard: “{words}”\nIf that's wrong, reply with the right words.",
                    words=escape(heard),
                )
            )
        scopes = dict.fromkeys(
            tr("using “{action}”", action=scope.replace("_", " "))
            if scope == ask.planned.call.action
            else tr(scope)
            for ask in asks
            for scope in ask.planned.plan.scopes
        )
        if grantable and scopes:
            covered = card_text.shown("; ".join(scopes))
            parts.append(
                tr(
                    "With “Allow for this task”, I won't ask again during it about {scopes}.",
                    scopes=covered,
                )
            )
            if all(LASTING in ask.verdict.scopes for ask in asks):
                parts[-1] += " " + tr(
                    "“Always allow” covers what you ask for there in your own words."
                )
        return parts

    def _offer(self, card: Card) -> None:
        lines = dict(enumerate(self._lines(card), 1))
        waiting = {n: call for n, call in lines.items() if call.state is CallState.ASKING}
        buttons = [
            Button(tr("Approve"), "decide", (card.id, "approved"), style="success"),
            Button(tr("Deny"), "decide", (card.id, "denied"), style="danger"),
        ]
        if any(set(call.scopes) - {MORE_ADDITIONS} for call in waiting.values()):
            buttons.append(Button(tr("Allow for this task"), "decide", (card.id, "allowed")))
        if waiting and all(LASTING in call.scopes for call in waiting.values()):
            buttons.append(Button(tr("Always allow"), "decide", (card.id, "trusted")))
        if 1 < len(waiting) <= MOST_SKIP_BUTTONS:
            buttons += [
                Button(tr("Leave out {n}", n=n), "skip", (card.id, c.id))
                for n, c in waiting.items()
            ]
        self._post(
            card, tr("Expires {time}.", time=moment(card.expires_at, self._services.zone)), buttons
        )

    def _post(self, card: Card, footer: str, buttons: Sequence[Button] = ()) -> None:
        struck = [
            tr("Number {n} was left out.", n=n)
            if call.state is CallState.DENIED
            else tr("Number {n} was replaced.", n=n)
            for n, call in enumerate(self._lines(card), 1)
            if call.state is not CallState.ASKING
        ]
        for conversation in _places(card):
            self._services.outbox.post(
                conversation,
                "\n\n".join(filter(None, [card.text, " ".join(struck), footer])),
                buttons=buttons,
                slot=f"card:{card.id}",
                # Even a clean call's plan may quote a file's name or a mail's subject.
                tainted=True,
                turn_id=card.turn_id,
            )


def _places(card: Card) -> set[str]:
    return {card.conversation, card.mirror} - {""}
