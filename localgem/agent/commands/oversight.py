"""Seeing and limiting what is done: /log, /undo and /permissions."""

from typing import Any, cast

from sqlalchemy import Select, select

from localgem.agent.turns import Turns
from localgem.formatting import MINUTE, moment
from localgem.language import tr
from localgem.markup import escape
from localgem.registry import receipts
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Button, Context, Effect, Problem, Skill
from localgem.store.preferences import Level
from localgem.store.tables import SUCCEEDED, Authority, Call, CallState, Turn, now

LOG_LINES = 15
UNDOABLE = select(Call).where(Call.undo.is_not(None), Call.state.in_(SUCCEEDED))
LEVELS: dict[str, Level] = {"default": "ask", "ask": "off", "off": "default"}
AUTHORITIES: dict[str, str] = {
    Authority.MESSAGE: "your message",
    Authority.TAP: "your tap",
    Authority.GRANT: "your grant for the task",
    Authority.TRUST: "your standing permission",
    Authority.JOB: "a job that you approved",
    Authority.COMMAND: "the command line",
}
PERMISSIONS = (
    "**Permissions**\nBy default I read freely, and ask before I send, delete or run anything. "
    "Tap a skill to make it always ask, and again to turn it off, with its commands and "
    "all that it does in the background, such as reminders."
)


def declare(core: Skill, services: Services, gate: Gate, turns: Turns) -> None:
    @core.command("undo", "Take back my last change")
    async def undo_last(ctx: Context, argument: str) -> None:
        latest = services.db.all(_undoable_in(ctx.conversation).limit(2))
        try:
            if not latest:
                ctx.say(tr("There is nothing to undo."))
            elif now() - ctx.sent_at > 10 * MINUTE:
                _offer_undo(ctx, "Your /undo reached me late. Still undo this?", latest[0])
            elif undone := await gate.receipts.undo(latest[0].id):
                # Its receipt now says so, which is enough if that is what the owner is looking at.
                last = services.log.last_turn(ctx.conversation)
                if not last or last.id != undone.turn_id:
                    ctx.say(receipts.line(undone), tainted=True)
        except Problem as refusal:
            if len(latest) == 1:
                raise
            _offer_undo(ctx, f"❌ {escape(str(refusal))} Undo the one before it?", latest[1])

    @core.button
    async def undo(ctx: Context, *call_ids: int) -> str:
        undone = [await gate.receipts.undo(call_id) for call_id in reversed(call_ids)]
        return "Undone." if any(undone) else "That was already undone."

    @core.command("log", "What I did, and on whose word")
    async def log(ctx: Context, argument: str) -> None:
        calls = select(Call).where(Call.state != CallState.INVALID)
        if argument != "all":
            calls = calls.where((Call.effect != Effect.READ) | (Call.state == CallState.FAILED))
        latest = services.db.all(calls.order_by(Call.id.desc()).limit(LOG_LINES))
        entries = [
            f"{receipts.line(call)}\n{moment(call.at, ctx.zone)}"
            + (f", on {AUTHORITIES[call.authority]}" if call.authority else "")
            for call in reversed(latest)
        ]
        hint = [] if argument == "all" else ["`/log all` also shows what I read."]
        ctx.say(
            "\n\n".join([*(entries or ["I haven't changed anything yet."]), *hint]), tainted=True
        )

    @core.command("permissions", "Limit a skill, or revoke a grant", urgent=True)
    async def show_permissions(ctx: Context, argument: str) -> None:
        if argument:
            name, _, level = argument.lower().partition(" ")
            level = "default" if level.strip() == "on" else level
            if level.strip() not in LEVELS:
                raise Problem(
                    tr("Give a skill and ask, off or default, as in /permissions system off")
                )
            services.permissions.set(gate.catalogue.skill(name).name, cast(Level, level.strip()))
            services.changed.add(name)
            if level.strip() == "off":
                await turns.stop([t for t in services.log.open_turns() if t.skill == name])
        levels, granted = (
            services.permissions.limited,
            [turn for turn in services.log.open_turns() if turn.grants],
        )
        grants = [f"“{escape(t.title)}” may use {escape('; '.join(t.grants))}" for t in granted]
        buttons = [
            Button(tr("Revoke: {title}", title=t.title[:30]), "revoke", (t.id,)) for t in granted
        ]
        for scope, until in services.permissions.trusted.items():
            lasts = f"until {moment(until, ctx.zone)}" if until else "always"
            grants.append(f"Allowed {lasts}, for what you ask in your own words: {escape(scope)}")
            buttons.append(Button(tr("Revoke: {scope}", scope=scope[:50]), "distrust", (scope,)))
        for skill in gate.catalogue:
            level = levels.get(skill.name, "default")
            label = skill.name if level == "default" else f"{skill.name}: {level}"
            buttons.append(Button(label, "set_permission", (skill.name, LEVELS[level])))
        limits = [f"**{escape(name)}** is set to {level}." for name, level in levels.items()]
        text = "\n\n".join([PERMISSIONS, *limits, *(grants or ["You have allowed nothing extra."])])
        ctx.amend(text, buttons=buttons, tainted=bool(grants))

    @core.button
    async def set_permission(ctx: Context, name: str, level: str) -> str:
        await show_permissions(ctx, f"{name} {level}")
        return f"{name}: {level}"

    @core.button
    async def revoke(ctx: Context, turn_id: int) -> str:
        services.db.change(services.log.turn(turn_id), grants=[])
        await show_permissions(ctx, "")
        return "Revoked."

    @core.button
    async def distrust(ctx: Context, scope: str) -> str:
        services.permissions.distrust(scope)
        await show_permissions(ctx, "")
        return "Revoked."


def _offer_undo(ctx: Context, question: str, call: Call) -> None:
    buttons = [Button(tr("Undo"), "undo", (call.id,))]
    ctx.say(f"{question}\n{receipts.line(call)}", buttons=buttons, tainted=True)


def _undoable_in(conversation: str) -> Select[Any]:
    """Newest first. A spoken call belongs to the chat that it mirrors."""
    spoken = select(Turn.id).filter_by(id=Call.turn_id, mirror=conversation).exists()
    return UNDOABLE.where((Call.conversation == conversation) | spoken).order_by(Call.id.desc())


def undoable(services: Services, conversation: str, naming: str = "") -> list[Call]:
    """The latest round that can be taken back and holds these words, its last call first."""
    calls = _undoable_in(conversation)
    for word in naming.split():
        calls = calls.where(Call.receipt.icontains(word, autoescape=True))
    if (latest := services.db.first(calls)) and latest.item_id:
        return services.db.all(calls.filter_by(item_id=latest.item_id))
    return [latest] if latest else []
