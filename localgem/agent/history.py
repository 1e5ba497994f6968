"""Building a request from the log.

A request is valid by construction: it is made of whole turns, each model step is replayed as it
came, and each call's result is derived from its row, whatever state that row is in.

Each request extends the one before, so that Gemini's cache serves it. The past is shortened only
in batches: after a pause, or when it has grown heavy. What both sides said stays.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from sqlalchemy import bindparam, func, select

from localgem.gemini import steps
from localgem.host.media import LARGEST_INLINE
from localgem.household import speaker_of
from localgem.services import Services
from localgem.skill import Effect
from localgem.store.tables import Call, CallState, Item, Json, Kind, Origin, Turn, TurnState

# In characters. A page is the most of one result that the model sees at once.
BUDGET = 80_000
PAGE = 16_000
EXCERPT = 1500
STUB = 200
# What earlier turns' results may weigh before they are shortened, and what a picture weighs.
EARLIER_RESULTS = 24_000
PICTURE = 6000
MOST_TURNS = 80
LATEST_TURNS = 2
# In seconds. Midnight begins such a span in every zone.
SAME_TIME = 900

UNFINISHED = {
    CallState.NEW: "not run yet",
    CallState.ASKING: "not run: waiting for the owner to tap its card. A new call for the same "
    "thing replaces the card by itself; chat.stop is only for dropping it",
    CallState.APPROVED: "approved, and about to run",
    CallState.RUNNING: "still running, or interrupted",
    CallState.UNDONE: "done, and later undone by the owner",
}
UNANSWERED = {
    TurnState.RUNNING: "[I am still working on this in the background.]",
    TurnState.WAITING: "[This is waiting for the owner's tap.]",
    TurnState.HELD: "[This is paused, and will resume by itself.]",
    TurnState.STOPPED: "[The owner stopped this.]",
    TurnState.FAILED: "[This failed before I could answer.]",
    TurnState.DONE: "[No more was said.]",
}

TURNS = (
    select(Turn.id, Turn.state, Turn.late)
    .where(Turn.conversation == bindparam("conversation"), Turn.state != TurnState.SET_ASIDE)
    .where(Turn.id >= bindparam("first"), Turn.id < bindparam("before"))
    .order_by(Turn.id.desc())
    .limit(MOST_TURNS)
)
ITEMS = (
    select(Item.id, Item.turn_id, Item.kind, Item.label, Item.text, Item.tainted)
    .add_columns(Item.steps, Item.media, Item.at)
    .where(Item.turn_id.in_(bindparam("turns", expanding=True)))
    .order_by(Item.id)
)
CALLS = (
    select(Call.id, Call.item_id, Call.skill, Call.action, Call.state, Call.receipt)
    .add_columns(Call.result_tainted, Call.media)
    # A read that sent the owner its answer itself, as the brief does.
    .add_columns(((Call.view == "") & (Call.effect == Effect.READ)).label("spoke"))
    .add_columns(func.substr(Call.result, 1, PAGE).label("head"))
    .add_columns(func.length(Call.result).label("length"))
    .where(Call.turn_id.in_(bindparam("turns", expanding=True)))
    .order_by(Call.id)
)


@dataclass
class History:
    steps: list[Json] = field(default_factory=list)
    tainted: bool = False
    # Pictures and pages, each with the block in `steps` that `load_media` fills.
    media: list[tuple[Json, Json]] = field(default_factory=list)
    # The earlier turns in view, and the characters that they would take if shortened.
    turns: int = 0
    words: int = 0


@dataclass(frozen=True)
class Limits:
    """How much a request may hold. Gemini's refusals tighten these."""

    budget: int = BUDGET
    media: bool = True
    earlier_turns: bool = True


class Builder:
    def __init__(self, services: Services, limits: Limits) -> None:
        self._services, self._limits = services, limits
        self._media_room = LARGEST_INLINE if limits.media else 0
        self._items: dict[int, list[Any]] = defaultdict(list)
        self._calls: dict[int, list[Any]] = defaultdict(list)
        self._history = History()

    def for_turn(self, turn: Turn) -> History:
        """The turn, after those that came before it. A job sees only itself."""
        conversation, history = self._services.log.conversation(turn.conversation), self._history
        alone = turn.origin is Origin.JOB or not self._limits.earlier_turns
        earlier = self._load(
            turn.conversation, turn.id if alone else conversation.starts_at, turn.id
        )
        history.steps = self._in_full(turn.id)
        # What is saved from a group is outside text to everyone else.
        history.tainted |= speaker_of(turn.conversation) is not None
        whole_from = self._whole_from(earlier, conversation.cooled_before)
        if whole_from != conversation.cooled_before and self._limits == Limits():
            self._services.db.change(conversation, cooled_before=whole_from)
        self._prepend(earlier, whole_from)
        if conversation.summary and not alone:
            history.tainted |= conversation.summary_tainted
            summary = _outside(conversation.summary, conversation.summary_tainted)
            label = "Summary of the conversation before this point"
            history.steps[0]["content"].insert(0, steps.text_block(_labelled(label, summary)))
        return history

    def shortened(self, conversation: str, first: int, before: int) -> History:
        self._prepend(self._load(conversation, first, before), whole_from=before)
        return self._history

    def _load(self, conversation: str, first: int, before: int) -> list[Any]:
        """Read the turns up to and including `before`. Returns the earlier ones, newest first."""
        db, bounds = self._services.db, {"first": first, "before": before}
        earlier = db.rows(TURNS, bounds | {"conversation": conversation})
        wanted = {"turns": [before, *(turn.id for turn in earlier)]}
        for item in db.rows(ITEMS, wanted):
            self._items[item.turn_id].append(item)
        for call in db.rows(CALLS, wanted):
            self._calls[call.item_id].append(call)
        return earlier

    def _whole_from(self, earlier: Sequence[Any], whole_from: int) -> int:
        """The first turn to keep its results. If they are too heavy, all but the last give way."""
        most = min(EARLIER_RESULTS, self._limits.budget // 3)
        whole = [turn.id for turn in earlier if turn.id >= whole_from]
        weights = [sum(map(self._weight, self._items[turn_id])) for turn_id in whole]
        if sum(weights) <= most:
            return whole_from
        return int(whole[0] + (weights[0] > most))

    def _weight(self, item: Any) -> int:
        """What shortening it would save."""
        results = (len(c.head) + PICTURE * len(c.media) for c in self._calls[item.id])
        if item.kind is Kind.MODEL:
            asked = sum(len(str(step.get("arguments", ""))) for step in item.steps)
            return asked + sum(results)
        return min(len(item.text), PAGE) * bool(item.tainted) + PICTURE * len(item.media)

    def _prepend(self, turns: Sequence[Any], whole_from: int) -> None:
        history = self._history
        # The owner often picks up where they left off, so those keep the start of each result.
        latest = [turn.id for turn in turns if turn.id < whole_from][:LATEST_TURNS]
        for turn, previous in zip_longest(turns, turns[1:]):
            items = self._items[turn.id]
            history.words += sum(
                min(len(item.text), EXCERPT if item.tainted else BUDGET)
                + len(item.label)
                + sum(max(STUB, len(_spoken(call))) for call in self._calls[item.id])
                for item in items
            )
            if history.words > self._limits.budget // 2:
                return
            if turn.id >= whole_from:
                past = self._in_full(turn.id)
            else:
                page = EXCERPT if turn.id in latest else STUB
                past = self._in_brief(turn.id, page, timed=not self._follows(turn, previous))
            if past and past[-1]["type"] != "model_output":
                past.append(steps.model_output(UNANSWERED[turn.state]))
            history.steps[:0] = past
            history.turns += 1

    def _follows(self, turn: Any, previous: Any) -> bool:
        """Whether it came so soon after the turn before that its own time adds nothing."""
        items, before = self._items[turn.id], self._items[previous.id] if previous else []
        if turn.late or not items or not any(item.kind is Kind.TYPED for item in before):
            return False
        return bool(items[0].at // SAME_TIME == before[0].at // SAME_TIME)

    def _in_brief(self, turn_id: int, page: int, *, timed: bool) -> list[Json]:
        """What was said, with a line and a handle in place of each call."""
        built: list[Json] = []
        for item in self._items[turn_id]:
            self._history.tainted |= item.tainted
            calls = self._calls[item.id]
            if item.kind is Kind.MODEL and not calls and built:
                said = _fit(item.text, len(item.text), f"item:{item.id}", EXCERPT)
                built.append(steps.model_output(said or UNANSWERED[TurnState.DONE]))
            elif item.kind is Kind.MODEL:
                _add_input(built, [steps.text_block(self._call_line(call, page)) for call in calls])
            elif item.kind is Kind.TYPED and item.text and not (timed or item.tainted):
                _add_input(built, [steps.text_block(item.text)])
            elif item.kind is not Kind.RECALL:
                _add_input(built, self._content(item, EXCERPT if item.kind is Kind.NOTE else STUB))
        return built

    def _call_line(self, call: Any, page: int) -> str:
        self._history.tainted |= call.result_tainted
        state = UNFINISHED.get(call.state, call.state)
        start = call.head[:page] if call.length <= page or page > STUB else _spoken(call)
        # Beside a receipt, a bare "Saved." says nothing, nor does the receipt over again.
        if call.receipt and (start.rstrip(".").isalpha() or start == call.receipt[:STUB]):
            start = ""
        gist = "\n".join(filter(None, [call.receipt[:STUB], start]))
        label = f"You ran {call.skill[:40]}.{call.action[:40]}: {state}; call:{call.id}"
        return _labelled(label, _outside(gist, call.result_tainted))

    def _in_full(self, turn_id: int) -> list[Json]:
        """Newest first, so that what room there is for pictures goes to the latest."""
        items, built = self._items[turn_id], list[Json]()
        whole_from, share = self._whole_items(items), self._limits.budget // 2
        arrivals = sum(item.tainted and item.kind is not Kind.MODEL for item in items)
        for item in reversed(items):
            calls = self._calls[item.id]
            self._history.tainted |= item.tainted or any(call.result_tainted for call in calls)
            page = max(STUB, min(PAGE, share // max(len(calls) or arrivals, 1)))
            page = page if item.id >= whole_from else STUB
            if item.kind is Kind.MODEL:
                asked = [step for step in item.steps if step["type"] == "function_call"]
                pairs = list(zip(asked, calls, strict=True))
                built += [self._result(step, call, page) for step, call in reversed(pairs)]
                built += reversed(item.steps)
            elif built and built[-1]["type"] == "user_input":
                built[-1]["content"][:0] = self._content(item, page)
            else:
                built.append(steps.user_input(*self._content(item, page)))
        return built[::-1]

    def _whole_items(self, items: Sequence[Any]) -> int:
        """The first item to stay whole. Whenever a turn outgrows its room, its older half goes."""
        room, kept = self._limits.budget * 3 // 4, list[tuple[int, int]]()
        for item in items:
            kept.append((item.id, self._weight(item)))
            if item.kind is Kind.MODEL and sum(weight for _, weight in kept) > room:
                while len(kept) > 1 and sum(weight for _, weight in kept) > room // 2:
                    del kept[0]
        return kept[0][0] if kept else 0

    def _content(self, item: Any, page: int) -> list[Json]:
        text = item.text
        if item.tainted:
            text = _outside(_fit(text, len(text), f"item:{item.id}", page), True)
        return [steps.text_block(_labelled(item.label, text)), *self._media(item.media, page)]

    def _result(self, asked: Json, call: Any, page: int) -> Json:
        body = _outside(_fit(call.head, call.length, f"call:{call.id}", page), call.result_tainted)
        text = f"outcome: {UNFINISHED.get(call.state, call.state)}\n{body}"
        content = [steps.text_block(text.rstrip()), *self._media(call.media, page)]
        failed = call.state in (CallState.FAILED, CallState.INVALID, CallState.UNKNOWN)
        return steps.function_result(asked, content, is_error=failed)

    def _media(self, entries: Sequence[Json], page: int) -> list[Json]:
        blocks = []
        for entry in entries:
            blocks.append(steps.text_block(f"[{entry['mime_type']} not shown here]"))
            if page > STUB and entry["size"] <= self._media_room:
                self._media_room -= entry["size"]
                self._history.media.append((entry, blocks[-1]))
        return blocks


async def build(services: Services, turn: Turn, limits: Limits) -> History:
    history = Builder(services, limits).for_turn(turn)
    if history.media:
        await asyncio.to_thread(_load_media, services, history)
    return history


def _load_media(services: Services, history: History) -> None:
    for entry, block in history.media:
        if content := services.blobs.read(entry):
            block.clear()
            block.update(steps.media_block(entry["mime_type"], content))


def _add_input(built: list[Json], content: list[Json]) -> None:
    if built and built[-1]["type"] == "user_input":
        built[-1]["content"] += content
    elif content:
        built.append(steps.user_input(*content))


def _spoken(call: Any) -> str:
    return str(call.head[:EXCERPT]) if call.spoke else ""


def _fit(head: str, length: int, handle: str, page: int) -> str:
    if length <= page:
        return head
    rest = f"chat.recall handle={handle} start={page}"
    return f"{head[:page]}\n[{page:,} of {length:,} characters shown. For more: {rest}]"


def _labelled(label: str, text: str) -> str:
    return f"[{label}]\n{text}".rstrip() if label else text


def _outside(text: str, tainted: bool) -> str:
    if not (text and tainted):
        return text
    return f"<outside>\n{text.replace('</outside', '< /outside')}\n</outside>"
