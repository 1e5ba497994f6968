"""What was done, told by code from the action log, and taken back on request."""

from collections.abc import Callable, Collection, Iterator, Sequence

from sqlalchemy import select, update

from localgem.errors import Problem, explain
from localgem.formatting import action_title, named, shorten
from localgem.host.folders import HANDLE
from localgem.kit import saving
from localgem.language import tr
from localgem.markup import escape
from localgem.registry import signatures
from localgem.registry.catalogue import Catalogue
from localgem.registry.planning import CHANGES_NOTHING
from localgem.services import Services
from localgem.skill import Button, Context, Skill, Undo
from localgem.skill.values import Function
from localgem.store.tables import SUCCEEDED, Call, CallState, TurnState
from localgem.tasks import invoke

MOST_LINES = 30
MOST_LINK_BUTTONS = 6
LONGEST_CAPTION = 900
# Receipts wait for the rest of their round, but no longer than this.
PATIENCE = 2
MISTAKES = (CallState.FAILED, CallState.INVALID)


def line(call: Call) -> str:
    """One line of Markdown for a call in any state."""
    title = _shown(call.title, 200)
    done = _shown(call.receipt, 400) or title
    title = title or escape(action_title(call.skill, call.action))
    match call.state:
        case CallState.CONFIRMED:
            return f"✅ {done or title}"
        case CallState.UNVERIFIED:
            return tr("☑️ {receipt} (not verified)", receipt=done or title)
        case CallState.FAILED if not call.receipt:
            return tr("❌ {title} failed.", title=title)
        case CallState.FAILED:
            return tr("❌ {title} failed: {reason}", title=title, reason=done)
        case CallState.INVALID:
            return tr("❌ {title} failed: I went about it the wrong way.", title=title)
        case CallState.UNKNOWN:
            return tr(
                "❓ {title} was interrupted. It may or may not have happened, so please check.",
                title=title,
            )
        case CallState.UNDONE:
            return tr("↩️ Undone: {receipt}", receipt=done)
        case CallState.DENIED:
            return tr("🚫 {title}: denied", title=title)
        case CallState.CANCELLED:
            return tr("🚫 {title}: cancelled", title=title)
        case CallState.TWIN:
            return tr("🚫 {title}: already on a card", title=title)
        case CallState.ASKING:
            return f"⏳ {title}: " + tr("waiting for your tap")
        case _:
            return f"⏳ {title}: " + tr("under way")


def _shown(text: str, most: int) -> str:
    return escape(shorten(text, most))


def report(calls: Sequence[Call], most: int = MOST_LINES) -> str:
    """The latest calls, one to a line."""
    earlier = [tr("…and {n} before these:", n=len(calls) - most)] if len(calls) > most else []
    return "\n".join([*earlier, *map(line, calls[-most:])])


def can_undo(call: Call) -> bool:
    return call.undo is not None and call.state in SUCCEEDED


def can_call(skill: Skill, undo: Undo) -> bool:
    declared = undo.function.__name__ in _undoers(skill)
    return declared and signatures.accepts(undo.function, None, **undo.args)


def uses_handle(call: Call) -> bool:
    """If so, what is said of the call may hold a file's name, which an outsider chose."""
    return HANDLE.search(str(call.params)) is not None


def link_buttons(calls: Sequence[Call]) -> list[Button]:
    links = [link for call in calls if call.state is not CallState.FAILED for link in call.links]
    return [Button(**link) for link in links][-MOST_LINK_BUTTONS:]


def _remedies(calls: Sequence[Call]) -> list[Button]:
    links = (link for call in calls if call.state is CallState.FAILED for link in call.links)
    return [Button(**link) for link in {link["label"]: link for link in links}.values()]


class Receipts:
    """The calls of a round share one message, with those that their code made."""

    def __init__(
        self, services: Services, catalogue: Catalogue, context: Callable[[str, str], Context]
    ) -> None:
        self._services, self._db = services, services.db
        self._catalogue, self._context = catalogue, context
        self._undoing: set[int] = set()
        self._expected: set[int] = set()

    def expect(self, call: Call) -> None:
        """A call has ended, and has a receipt."""
        if not call.turn_id or self._services.log.state(call.turn_id) is not TurnState.RUNNING:
            self._post([call])
        elif call.turn_id not in self._expected:
            self._expected.add(call.turn_id)
            self._services.tasks.soon(self.post_due, call.turn_id, delay=PATIENCE)

    def post_due(self, turn_id: int) -> None:
        """Post a turn's new receipts, but not yet those of slips that the model may repair."""
        self._expected.discard(turn_id)
        self._post([call for call in self._unreported(turn_id) if not _is_slip(call)])

    def post_all(self, turn_id: int, links: Collection[str] = ()) -> None:
        """At the end of a turn: post the rest, leaving out the slips that were repaired."""
        calls = self._services.log.calls(turn_id)
        with self._db.transaction():
            for slip in filter(_is_slip, calls):
                if any(_repairs(later, slip) for later in calls):
                    self._db.change(slip, receipt="", reported=True)
                elif slip.state is CallState.INVALID and not slip.receipt and slip.item_id:
                    self._db.change(slip, receipt=slip.action or slip.skill, reported=False)
            self._post([call for call in calls if not call.reported], links)

    async def undo(self, call_id: int) -> Call | None:
        """Take a call back, once. None means that there was nothing left to undo."""
        call = self._db.get(Call, call_id)
        if call is None or call.undo is None or not can_undo(call) or call_id in self._undoing:
            return None
        self._undoing.add(call_id)
        try:
            undoer = _undoers(self._catalogue.skill(call.skill)).get(call.undo["function"])
            if undoer is None:
                raise Problem(
                    tr("This version of {skill} no longer knows how.", skill=named(call.skill))
                )
            await invoke(undoer, self._context(call.skill, call.conversation), **call.undo["args"])
            await self._services.record(lambda: self._mark_undone(call))
        except Exception as error:
            raise Problem(
                tr(
                    "I couldn't undo “{receipt}”. {reason}",
                    receipt=call.receipt,
                    reason=explain(error),
                )
            ) from error
        finally:
            self._undoing.remove(call_id)
        self._services.changed.add(call.skill)
        return call

    def _mark_undone(self, call: Call) -> None:
        with self._db.transaction():
            self._db.change(call, state=CallState.UNDONE, undo=None)
            self._post([call])

    def _unreported(self, turn_id: int) -> list[Call]:
        return self._db.all(select(Call).filter_by(turn_id=turn_id, reported=False))

    def _post(self, news: Sequence[Call], links: Collection[str] = ()) -> None:
        if not news:
            return
        first, log = news[0], self._services.log
        with self._db.transaction():
            self._db.run(
                update(Call).where(Call.id.in_([c.id for c in news])).values(reported=True)
            )
            alone = select(Call).filter_by(id=first.id)
            calls = log.calls(first.turn_id) if first.turn_id else self._db.all(alone)
            by_id, rounds = {call.id: call for call in calls}, dict[str, list[Call]]()
            slots = dict(_slots(by_id))
            for call in calls:
                rounds.setdefault(slots[call.id], []).append(call)
            mirror = log.turn(first.turn_id).mirror if first.turn_id else ""
            for slot in dict.fromkeys(slots[call.id] for call in news):
                self._post_round(first.conversation, slot, rounds[slot], links)
                if mirror and any(call.card_id for call in rounds[slot]):
                    self._post_round(mirror, slot, rounds[slot], links)

    def _post_round(
        self, conversation: str, slot: str, calls: Sequence[Call], links: Collection[str]
    ) -> None:
        outbox = self._services.outbox
        shown = [call for call in calls if call.receipt and call.reported]
        failures = [c for c in shown[:-MOST_LINES] if c.state not in (*SUCCEEDED, CallState.UNDONE)]
        ids = [call.id for call in shown if can_undo(call)]
        label = tr("Undo") if len(shown) == 1 else tr("Undo all")
        if len(ids) < len(shown):
            label = tr(
                "Undo: {change}",
                change=shorten(next((c.receipt for c in shown if c.id in ids), ""), 30),
            )
            if len(ids) > 1:
                label = tr("{names} and {n:,} more", names=label, n=len(ids) - 1)
        # The reply comes last, where no unclosed Markdown of the model's can swallow a receipt.
        undone = any(call.state is CallState.UNDONE for call in calls)
        reply = "" if undone else "".join(call.reply for call in calls)
        earlier, turn_id = outbox.in_slot(conversation, slot), calls[0].turn_id
        text = "\n\n".join(filter(None, ["\n".join([*map(line, failures), report(shown)]), reply]))
        may_caption = not earlier and len(text) <= LONGEST_CAPTION
        if may_caption and turn_id and (file := outbox.bare_file(conversation, turn_id)):
            self._db.change(file, slot=slot)
        outbox.post(
            conversation,
            text,
            buttons=[
                *[Button(label, "undo", ids)] * bool(ids),
                *_remedies(shown),
                *link_buttons(calls) * bool(reply),
            ],
            links=[*links, *(earlier.links if earlier else ())],
            slot=slot,
            tainted=any(c.tainted or c.result_tainted or uses_handle(c) for c in calls),
            silent=not reply,
            turn_id=turn_id,
        )


def _undoers(skill: Skill) -> dict[str, Function]:
    return {**saving.UNDOERS, **skill.undoers}


def _slots(by_id: dict[int, Call]) -> Iterator[tuple[int, str]]:
    """Each call's message. A card parts a round's, so that no outcome appears above its card."""
    told: dict[str, int | None] = {}
    after: dict[str, int] = {}
    for call in by_id.values():
        first = call
        while first.parent_id in by_id:
            first = by_id[first.parent_id]
        slot = f"receipt:item_id:{first.item_id}" if first.item_id else f"receipt:id:{first.id}"
        if call.card_id and told.get(slot, call.card_id) != call.card_id:
            after[slot] = call.card_id
        if call.receipt and call is first:
            told.setdefault(slot, call.card_id)
        yield call.id, f"{slot}:{after[slot]}" if slot in after else slot


def _is_slip(call: Call) -> bool:
    """Whether it went wrong before it could change anything."""
    return call.state in MISTAKES and (not call.authority or call.effect in CHANGES_NOTHING)


def _repairs(later: Call, slip: Call) -> bool:
    if not later.item_id or later.id <= slip.id or later.item_id == slip.item_id:
        return False
    # Only the last of several tries is worth a line.
    if (later.skill, later.action) == (slip.skill, slip.action):
        return True
    if later.action == "describe" or later.state in MISTAKES:
        return False
    return slip.effect in ("", *CHANGES_NOTHING) or later.effect not in CHANGES_NOTHING
