"""One model call for a turn, narrowing the request if Gemini refuses it."""

from dataclasses import replace

from sqlalchemy import select, update

from localgem.agent import history, prompts
from localgem.agent.activity import Activity
from localgem.agent.history import History, Limits
from localgem.gemini.client import Request
from localgem.gemini.failures import GeminiFailure, Trouble
from localgem.gemini.steps import Reply
from localgem.language import tr
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Context
from localgem.store.tables import Call, Item, Turn

SMALLEST_BUDGET = 5000


async def ask_model(
    services: Services, gate: Gate, turn: Turn, activity: Activity
) -> tuple[Reply, History]:
    ctx, limits = gate.context(turn=turn), Limits()
    system = prompts.AGENT + gate.catalogue.for_prompt() + prompts.CHAT_ONLY
    purpose = "jobs" if ctx.in_job else "chat"
    while True:
        seen = await history.build(services, turn, limits)
        request = Request(purpose, seen.steps, "main", system, [prompts.EXECUTE_SKILL_WITH_REPLY])
        try:
            reply = await ctx.gemini.generate(
                replace(request, turn_id=turn.id),
                on_text=activity.draft,
                notify=lambda news: ctx.say(escape(news)),
            )
        except GeminiFailure as failure:
            narrower = _narrower(limits, seen, failure.trouble)
            if narrower is None:
                raise
            limits = narrower
        else:
            _set_aside(services, ctx, turn, limits)
            return reply, seen


def _narrower(limits: Limits, seen: History, trouble: Trouble) -> Limits | None:
    if trouble is Trouble.TOO_LONG and limits.budget > SMALLEST_BUDGET:
        return replace(limits, budget=limits.budget // 4)
    if trouble not in (Trouble.TOO_LONG, Trouble.REJECTED):
        return None
    if seen.media:
        return replace(limits, media=False)
    return replace(limits, earlier_turns=False) if seen.turns else None


def _set_aside(services: Services, ctx: Context, turn: Turn, limits: Limits) -> None:
    """Keep out for good whatever had to be left out, so that it cannot break later turns."""
    if limits.earlier_turns and limits.media:
        return
    conversation = services.log.conversation(turn.conversation)
    if not limits.earlier_turns:
        ctx.db.change(conversation, starts_at=max(turn.id, conversation.starts_at))
        ctx.say(tr("Gemini rejected something earlier in this chat, so I've set that part aside."))
    else:
        turns = select(Turn.id).filter_by(conversation=turn.conversation)
        in_view = turns.where(Turn.id.between(min(conversation.starts_at, turn.id), turn.id))
        for table in (Item, Call):
            ctx.db.run(update(table).where(table.turn_id.in_(in_view)).values(media=[]))
        ctx.say(tr("Gemini rejected a picture or file in this chat, so I'm going on without it."))
