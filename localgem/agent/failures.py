"""What becomes of a turn that cannot go on: it is kept for later, or ended with the reason."""

from localgem.errors import explain
from localgem.formatting import HOUR, MINUTE, dollars, moment
from localgem.gemini.failures import PASSING, GeminiFailure, Trouble
from localgem.gemini.models import PRICES, can_chat
from localgem.household import Role
from localgem.language import tr
from localgem.markup import escape
from localgem.registry import receipts
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Button, Context, Problem
from localgem.store.tables import Turn, TurnState, now

# These wait for the owner, because no amount of time cures them.
NEEDS_OWNER = (Trouble.BAD_KEY, Trouble.RETIRED, Trouble.BILLING)
REFUSED_CONTENT = (Trouble.REJECTED, Trouble.BLOCKED, Trouble.TOO_LONG)
MOST_MODELS = 12
DOWNLOAD = "DOWNLOAD"


async def handle(services: Services, gate: Gate, turn: Turn, error: Exception) -> None:
    ctx = gate.context(turn=turn)
    trouble = error.trouble if isinstance(error, GeminiFailure) else None
    gate.receipts.post_due(turn.id)
    if isinstance(error, GeminiFailure) and trouble in PASSING:
        await _hold(services, ctx, turn, error)
    elif isinstance(error, ConnectionError):
        _pause(
            services,
            ctx,
            turn,
            DOWNLOAD,
            tr("{reason} I'll keep trying.", reason=error),
            _backoff(turn),
            [],
        )
    else:
        state = TurnState.SET_ASIDE if trouble in REFUSED_CONTENT else TurnState.FAILED
        why = explain(error)
        end(services, gate, turn, state, f"❌ {why if trouble else escape(why)}", failure=why)


def end(
    services: Services, gate: Gate, turn: Turn, state: TurnState, notice: str, failure: str = ""
) -> None:
    """End a turn unanswered, and say what had already happened. A `failure` can be retried."""
    with services.db.transaction():
        why = failure or ("" if state is TurnState.STOPPED else tr("It gave no answer."))
        services.log.move(turn, state, failure=why)
        if services.log.state(turn.id) is not state:
            return
        gate.abandon(turn)
        if not failure:
            services.inbox.finish(*services.inbox.pending(turn.conversation, turn.id))
        if notice and (calls := services.log.calls(turn.id)):
            notice += "\n\n" + tr("By then:") + f"\n{receipts.report(calls)}"
        buttons = [Button(tr("Try again"), "retry", (turn.id,))] if failure else []
        carded = turn.mirror and any(call.card_id for call in services.log.calls(turn.id))
        for place in [turn.conversation, *[turn.mirror] * bool(carded)] if notice else []:
            services.outbox.post(place, notice, buttons=buttons, tainted=True, turn_id=turn.id)


async def model_buttons(ctx: Context, role: str) -> list[Button]:
    """The models that this key offers, with prices, so that no choice is silently dearer."""
    offered = sorted(
        filter(can_chat, await ctx.gemini.transport.list_models()),
        key=lambda model: (model not in PRICES, PRICES.get(model), model),
    )
    return [Button(_priced(model), "pick_model", (role, model)) for model in offered[:MOST_MODELS]]


def extend_button(ctx: Context) -> Button:
    if not ctx.household.has_computer:
        # The owner may have raised the cap since.
        return Button(tr("Try now"), "extend_budget", (0,))
    cap = round(ctx.gemini.budget.cap + max(ctx.gemini.budget.daily, 0.5), 2)
    return Button(tr("Raise today's cap to {amount}", amount=dollars(cap)), "extend_budget", (cap,))


async def _hold(services: Services, ctx: Context, turn: Turn, failure: GeminiFailure) -> None:
    trouble, buttons = failure.trouble, [Button(tr("Try now"), "retry", (turn.id,))]
    wait = None if trouble in NEEDS_OWNER else max(failure.wait or 0, _backoff(turn))
    kept = tr("I've kept your request until then.")
    if wait:
        kept = tr(
            "I've kept your request and will try again {time}.", time=moment(now() + wait, ctx.zone)
        )
    notice = f"{failure} {kept}"
    if trouble is Trouble.BUDGET:
        buttons = [extend_button(ctx)]
        notice = tr(
            "Today's budget of {amount} can't cover more model calls. {request_kept} Reminders "
            "and commands still work.",
            amount=dollars(ctx.gemini.budget.cap),
            request_kept=tr("I've kept your request for tomorrow.") if failure.wait else kept,
        )
        if failure.wait and ctx.household.role is Role.MEMBER and not ctx.in_job:
            owner, today = ctx.household.people[0], str(ctx.gemini.budget.midnight.date())
            ctx.household.hand(owner, "members.out_of_budget", today)
            notice += " " + tr("I'll tell {name}, who can allow more.", name=escape(owner.name))
    elif trouble is Trouble.RETIRED:
        role = "main" if failure.model == ctx.gemini.model("main") else "lite"
        try:
            buttons = await model_buttons(ctx, role)
            notice = tr(
                "{failure} Pick another, and I'll answer. Prices are per million tokens.",
                failure=failure,
            )
        except Problem:
            notice = tr("{failure} Pick another with /model, and I'll answer.", failure=failure)
    _pause(services, ctx, turn, trouble.name, notice, wait, buttons)


def _pause(
    services: Services,
    ctx: Context,
    turn: Turn,
    cause: str,
    notice: str,
    wait: float | None,
    buttons: list[Button],
) -> None:
    today = f"{cause} {ctx.gemini.budget.midnight.date()}"
    told_today = services.preferences.get("told") == today
    with services.db.transaction():
        services.log.raise_if_stopped(turn.id)
        # Each request hears of a cause once; scheduled jobs share one notice a day.
        if turn.held_for != cause and not (told_today and ctx.in_job):
            brief = told_today and cause == Trouble.BUDGET.name
            kept = tr("⏸ Kept for later.") + " " + tr(Trouble.BUDGET.value)
            ctx.say(kept if brief else f"⏸ {notice}", buttons=buttons)
            services.preferences.set("told", today)
        retry_at = now() + wait if wait else None
        services.log.move(turn, TurnState.HELD, held_for=cause, retry_at=retry_at, attempts=0)


def _backoff(turn: Turn) -> float:
    """The longer a trouble has lasted, the longer until the next try."""
    return min(max(MINUTE / 2, (now() - turn.asked_at) / 2), HOUR / 4)


def _priced(model: str) -> str:
    price = PRICES.get(model)
    return (
        tr(
            "{model} (${input:g} in, ${output:g} out)",
            model=model,
            input=price.input,
            output=price.output,
        )
        if price
        else tr("{model} (price unknown)", model=model)
    )
