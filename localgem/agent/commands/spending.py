"""What the model costs, and which one it is: /usage and /model."""

from datetime import datetime

from localgem.agent.failures import extend_button, model_buttons
from localgem.agent.turns import Turns
from localgem.formatting import count, dollars, named
from localgem.gemini.budget import Budget
from localgem.gemini.failures import Trouble
from localgem.gemini.models import Role
from localgem.language import joined, tr, tr_later
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Context, Problem, Skill, now


def declare(core: Skill, services: Services, gate: Gate, turns: Turns) -> None:
    @core.command("usage", "What I've cost", urgent=True)
    async def usage(ctx: Context, argument: str) -> None:
        budget = ctx.gemini.budget
        # Under a small cap, one request may need more than is left while little is spent.
        kept = any(turn.held_for == Trouble.BUDGET.name for turn in services.log.open_turns())
        nearly_spent = kept or is_nearly_spent(budget)
        ctx.say(summary(budget), buttons=[extend_button(ctx)] if nearly_spent else [])

    @core.button
    async def extend_budget(ctx: Context, cap: float) -> str:
        if ctx.household.has_computer:
            ctx.gemini.budget.extend(max(cap, ctx.gemini.budget.cap))
            for member in ctx.household.others:
                ctx.household.hand(member, "members.cap_raised", str(now()))
        turns.resume_held()
        return tr("Today's cap is {amount}.", amount=dollars(ctx.gemini.budget.cap))

    @core.command("model", "Choose the Gemini model", urgent=True)
    async def model(ctx: Context, argument: str) -> None:
        if not argument:
            current = escape(ctx.gemini.model("main"))
            text = tr(
                "I'm using {model}. Pick another below; prices are per million tokens.",
                model=current,
            )
            ctx.say(text, buttons=await model_buttons(ctx, "main"))
        elif argument in await ctx.gemini.transport.list_models():
            await pick_model(ctx, "main", argument)
        else:
            raise Problem(
                tr(
                    "Your key has no model called {name}. Send /model to see the list.",
                    name=argument,
                )
            )

    @core.button
    async def pick_model(ctx: Context, role: Role, name: str) -> None:
        ctx.gemini.choose(role, name)
        ctx.amend(tr("Now using {name}.", name=escape(name)))
        turns.resume_held()


def is_nearly_spent(budget: Budget) -> bool:
    return budget.left() <= budget.cap / 10


def summary(budget: Budget) -> str:
    cap = dollars(budget.cap)
    today = _section(budget, tr_later("**Today:** {amount} of {cap}"), budget.midnight, cap=cap)
    month = _section(budget, tr_later("**This month:** {amount}"), budget.month_start)
    earlier = budget.spent_since(budget.month_start) > budget.spent_since(budget.midnight)
    note = tr("That is at Google's usual prices. With a free Gemini key you pay nothing.")
    if budget.pays_for_others and (theirs := budget.spent_by_others(budget.midnight)):
        today += "\n" + tr("- Others in the household: {cost} (/members)", cost=dollars(theirs))
    return joined("\n\n", [today, *[month] * earlier, note])


def _section(budget: Budget, heading: str, start: datetime, **more: str) -> str:
    rows = budget.by_purpose(start)
    lines = [
        "- " + named(name) + f": {dollars(cost)}, " + count(calls, "call")
        for name, calls, cost in rows
    ]
    return joined("\n", [tr(heading, amount=dollars(sum(row[2] for row in rows)), **more), *lines])
