"""Steering work under way: /stop, /tasks, and the buttons on cards and questions."""

from sqlalchemy import select

from localgem.agent.turns import Turns
from localgem.formatting import duration, shorten
from localgem.language import tr, tr_later, trn
from localgem.markup import escape
from localgem.registry.cards import Decision
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Button, Context, Skill
from localgem.store.tables import OPEN_TURNS, Call, Card, Turn, TurnState, now

STATES = {
    TurnState.RUNNING: tr_later("under way"),
    TurnState.WAITING: tr_later("waiting for your tap"),
    TurnState.HELD: tr_later("kept for later"),
}
MOST_TASKS = 20
DECIDED = tr_later("This was already decided.")
ALREADY = {
    **dict.fromkeys(("approved", "allowed", "trusted"), tr_later("This was already approved.")),
    "denied": tr_later("This was already denied."),
    "withdrawn": tr_later("This was already withdrawn."),
    "replaced": tr_later("This was already replaced."),
}


def declare(core: Skill, services: Services, gate: Gate, turns: Turns) -> None:
    cards = gate.cards

    @core.command("stop", "Stop what I'm doing", urgent=True)
    async def stop(ctx: Context, argument: str) -> str | None:
        queued = []
        for pending in services.inbox.pending(ctx.conversation):
            command = pending.message.command
            if command and command[0] == "stop":
                break
            if not command and not pending.message.tap:
                queued.append(pending)
        services.inbox.finish(*queued)
        open_turns = services.log.open_turns(ctx.conversation)
        await turns.stop(open_turns)
        if queued:
            return trn(
                "⏹ Dropped {n:,} message that I hadn't started on.",
                "⏹ Dropped {n:,} messages that I hadn't started on.",
                len(queued),
            )
        # A call's turn reports here only if it had shown a card here.
        carded = (call.card_id for turn in open_turns for call in services.log.calls(turn.id))
        if any(turn.conversation == ctx.conversation for turn in open_turns) or any(carded):
            return None
        return (
            tr("⏹ Stopped what I was doing in the call.")
            if open_turns
            else tr("Nothing is running.")
        )

    @core.command("tasks", "What I'm working on", urgent=True)
    async def tasks(ctx: Context, argument: str) -> None:
        lapsed = select(Card.turn_id).filter_by(decision="").where(Card.expires_at < now())
        expired = services.db.all(lapsed)
        listed = [t for t in services.log.open_turns() if t.id not in expired][-MOST_TASKS:]
        lines = [
            f"{n}. {escape(turn.title or tr('Your file or forward'))}: {tr(STATES[turn.state])}, "
            f"{duration(now() - turn.asked_at)}"
            for n, turn in enumerate(listed, 1)
        ]
        buttons = [
            Button(
                tr("Stop {n}: {title}", n=n, title=shorten(turn.title, 24)), "stop_task", (turn.id,)
            )
            for n, turn in enumerate(listed, 1)
        ]
        ctx.amend("\n".join(lines) or tr("No tasks are open."), buttons=buttons)

    @core.button
    async def stop_task(ctx: Context, turn_id: int) -> str:
        turn = services.db.get(Turn, turn_id)
        if turn is None or turn.state not in OPEN_TURNS:
            return tr("That task has already ended.")
        await turns.stop([turn])
        return tr("Stopped.")

    @core.button
    async def retry(ctx: Context, turn_id: int) -> str:
        turn = services.db.get(Turn, turn_id)
        if not turn or turn.state not in (TurnState.HELD, TurnState.FAILED, TurnState.SET_ASIDE):
            return tr("That has already gone ahead.")
        services.db.change(turn, asked_at=now(), held_for="", late=False)
        turns.resume(turn)
        return tr("Trying again.")

    @core.button
    async def decide(ctx: Context, card_id: int, decision: Decision) -> str:
        card = services.db.get(Card, card_id)
        if card is None or card.decision:
            return tr(ALREADY.get(card.decision if card else "", DECIDED))
        if card.expires_at < now() and decision != "denied":
            cards.expire(card)
            return tr("This card has expired, so nothing was run.")
        cards.decide(card, decision)
        if card.turn_id:
            turns.resume(services.log.turn(card.turn_id))
        return tr("Denied.") if decision == "denied" else tr("Approved.")

    @core.button
    async def ask_again(ctx: Context, card_id: int) -> str:
        card = services.db.get(Card, card_id)
        if card is None or card.decision:
            return tr(DECIDED)
        cards.renew(card)
        return tr("Check it once more, then approve or deny.")

    @core.button
    async def show_card(ctx: Context, card_id: int) -> str:
        card = services.db.get(Card, card_id)
        if card is None or card.decision:
            return tr(DECIDED)
        cards.bring_down(card)
        return ""

    @core.button
    async def skip(ctx: Context, card_id: int, call_id: int) -> str:
        card, call = services.db.get(Card, card_id), services.db.get(Call, call_id)
        if card is None or call is None or card.decision:
            return tr(DECIDED)
        cards.strike(card, call, "denied")
        if card.decision and card.turn_id:
            turns.resume(services.log.turn(card.turn_id))
        return tr("Left out.")

    @core.button
    async def answer(ctx: Context, slot: str, choice: str) -> str:
        return (
            tr(choice)
            if services.questions.choose(slot, choice)
            else tr("That question is closed.")
        )
