"""The Activity view: every turn, with what it did and said. This only reads, and blocks."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sqlalchemy import func, select

from localgem.agent.commands.oversight import AUTHORITIES
from localgem.agent.failures import extend_button
from localgem.agent.transcript import speaker
from localgem.channels.console.channel import Console, place_of, plain
from localgem.formatting import DAY, MINUTE, dollars, duration, moment, shorten, titled
from localgem.gemini.failures import Trouble
from localgem.kit.views import Control, Looking, Page, Row, Section, folded
from localgem.language import tr, tr_later, trn
from localgem.registry import receipts
from localgem.store.tables import OPEN_TURNS, Call, Charge, Item, Kind, Origin, Turn, TurnState

MOST_CALLS = 50
LONGEST_WORDS, LONGEST_EXCERPT = 2000, 140
TURNS_A_BATCH = 500
ORIGINS = {Origin.JOB: tr_later("job"), Origin.NOTICE: tr_later("notice")}
ROUTES = {"agent": tr_later("agent"), "lookup": tr_later("lookup"), "live": tr_later("call")}
TAGS = {
    TurnState.RUNNING: tr_later("Under way"),
    TurnState.WAITING: tr_later("Waiting for your tap"),
    TurnState.HELD: tr_later("Kept for later"),
    TurnState.STOPPED: tr_later("Stopped"),
    TurnState.FAILED: tr_later("Failed"),
    TurnState.SET_ASIDE: tr_later("Set aside"),
}
NEWEST = select(Turn.id).order_by(Turn.id.desc())
SAID = select(func.group_concat(Item.text, "\n")).where(
    Item.turn_id == Turn.id, Item.kind != Kind.RECALL
)
DID = select(func.group_concat(Call.title + "\n" + Call.receipt, "\n")).where(
    Call.turn_id == Turn.id
)
WORDS = (
    func.coalesce(SAID.scalar_subquery(), "").label("said"),
    func.printf("%s\n%s\n%s", DID.scalar_subquery(), Turn.title, Turn.failure).label("rest"),
)


def page(console: Console, looking: Looking) -> Page:
    if looking.query:
        excerpts = dict(islice(_search(console, looking), looking.limit + 1))
    else:
        excerpts = dict.fromkeys(console.services.db.all(NEWEST.limit(looking.limit + 1)), "")
    return Page(
        [Section("", rows(console, excerpts))],
        empty=tr("Nothing yet. Write to LocalGem on Telegram, or start a call in Live."),
    )


def rows(console: Console, excerpts: dict[int, str]) -> list[Row]:
    """Those turns, newest first. Each shows its excerpt, or else how its answer began."""
    db, ids = console.services.db, list(excerpts)
    turns = db.all(select(Turn).where(Turn.id.in_(ids)).order_by(Turn.id.desc()))
    # Results and model steps can run to megabytes, so they stay in the database.
    light = [column for column in Call.__table__.c if column.name not in ("result", "params")]
    text = func.substr(Item.text, 1, LONGEST_WORDS + 1).label("text")
    calls, items = defaultdict(list), defaultdict(list)
    for call in db.rows(select(*light).where(Call.turn_id.in_(ids)).order_by(Call.id)):
        calls[call.turn_id].append(call)
    said = select(Item.turn_id, Item.kind, Item.at, text).where(Item.turn_id.in_(ids))
    for item in db.rows(said.where(Item.kind != Kind.RECALL).order_by(Item.id)):
        items[item.turn_id].append(item)
    # An approval moves `asked_at`, so the first thing logged may be earlier.
    began = {t.id: min([t.asked_at, *(item.at for item in items[t.id])]) for t in turns}
    # Charges are indexed by their time alone.
    since = Charge.at > min(began.values(), default=0) - DAY
    spent = select(Charge.turn_id, func.total(Charge.dollars).label("total"))
    spent = spent.where(since, Charge.turn_id.in_(ids)).group_by(Charge.turn_id)
    costs, zone = {row.turn_id: row.total for row in db.rows(spent)}, console.services.zone

    def row(turn: Turn) -> Row:
        words, took = [i for i in items[turn.id] if i.text], max(turn.active_at - began[turn.id], 0)
        facts = [moment(began[turn.id], zone), place_of(turn.conversation)]
        facts += [tr(ORIGINS.get(turn.origin, "")), tr(ROUTES.get(turn.route, ""))]
        if turn.state not in OPEN_TURNS and turn.origin is not Origin.NOTICE:
            facts.append(tr("{seconds:.1f} s", seconds=took) if took < MINUTE else duration(took))
        answer = next((item.text for item in reversed(words) if item.kind is Kind.MODEL), "")
        return Row(
            f"turn-{turn.id}",
            turn.title or shorten(words[0].text if words else tr("Untitled")),
            [*facts, dollars(costs[turn.id])] if turn.id in costs else facts,
            _controls(console, turn),
            tag=tr(TAGS.get(turn.state, "")),
            warning=turn.failure or (_why_held(turn) if turn.state is TurnState.HELD else ""),
            text=excerpts[turn.id]
            or shorten(plain(answer[: 2 * LONGEST_EXCERPT]), LONGEST_EXCERPT),
            rows=_actions(turn, calls[turn.id]),
            folded={tr("What was said"): list(map(_spoken, words))},
        )

    return list(map(row, turns))


def raise_cap(console: Console) -> Control:
    button = extend_button(console.app.gate.context())
    return Control(button.label, button=button.handler, params={"cap": button.args[0]})


def _search(console: Console, looking: Looking) -> Iterator[tuple[int, str]]:
    """With no index, which every message would pay for and forgetting would have to wipe."""
    batch = NEWEST.add_columns(*WORDS).limit(TURNS_A_BATCH)
    rest = batch
    while turns := console.services.db.rows(rest):
        yield from (
            (t.id, _excerpt(t.said, looking)) for t in turns if looking.matches(t.said, t.rest)
        )
        rest = batch.where(Turn.id < turns[-1].id)


def _excerpt(text: str, looking: Looking) -> str:
    words = text.split()
    hits = (n for n, word in enumerate(words) if any(w in folded(word) for w in looking.words))
    if (hit := next(hits, None)) is None:
        return ""
    start = max(hit - 6, 0)
    return "…" * bool(start) + shorten(" ".join(words[start : start + 40]), LONGEST_EXCERPT)


def _why_held(turn: Turn) -> str:
    if turn.held_for == Trouble.BUDGET.name:
        return tr("Today's budget can't cover it.")
    if turn.held_for in Trouble.__members__:
        return tr(Trouble[turn.held_for].value, model="Gemini")
    return tr("Its file could not be fetched yet.")


def _controls(console: Console, turn: Turn) -> list[Control]:
    this = {"turn_id": turn.id}
    if turn.state in (TurnState.FAILED, TurnState.SET_ASIDE):
        # A call that has ended cannot go on, and a job's one action has had its outcome.
        again = turn.route not in ("live", "direct")
        return [Control(tr("Try again"), button="retry", params=this)] * again
    controls = [Control(tr("Stop"), button="stop_task", params=this, style="danger")]
    if turn.state is TurnState.HELD:
        now = Control(tr("Try now"), button="retry", params=this)
        controls.insert(0, raise_cap(console) if turn.held_for == Trouble.BUDGET.name else now)
    return controls if turn.state in OPEN_TURNS else []


def _actions(turn: Turn, calls: list[Any]) -> list[Row]:
    pressed = turn.route == "direct" and turn.origin is Origin.OWNER

    def row(call: Any) -> Row:
        word = tr(AUTHORITIES.get(call.authority, ""))
        word, name = tr("on your press") if pressed and word else word, titled(call.skill)
        undo = Control(tr("Undo"), button="undo", params={"id": call.id})
        return Row(
            f"call-{call.id}",
            plain(receipts.line(call)),
            [f"{name}, {word}" if word else name],
            [undo] * receipts.can_undo(call),
        )

    # What can be taken back is never folded away.
    shown = [c for c in calls[:-MOST_CALLS] if receipts.can_undo(c)] + calls[-MOST_CALLS:]
    hidden = len(calls) - len(shown)
    earlier = trn(
        "{n:,} earlier action is not shown.", "{n:,} earlier actions are not shown.", hidden
    )
    return [Row(f"earlier-{turn.id}", earlier)] * bool(hidden) + list(map(row, shown))


def _spoken(item: Any) -> str:
    more = "…" * (len(item.text) > LONGEST_WORDS)
    return f"{speaker(item.kind)}: {item.text[:LONGEST_WORDS]}{more}"
