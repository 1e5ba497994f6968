"""Seeing and limiting what is done: /log, /undo and /permissions."""

from typing import Any, cast

from sqlalchemy import Select, select

from localgem.agent.permission_actions import set_level
from localgem.agent.turns import Turns
from localgem.formatting import MINUTE, moment, named
from localgem.language import is_typed, tr, tr_later, trc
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
LEVEL_NAMES = (tr_later("default"), tr_later("ask"), tr_later("off"))
AUTHORITIES: dict[str, str] = {
    Authority.MESSAGE: tr_later("on your message"),
    Authority.TAP: tr_later("on your tap"),
    Authority.GRANT: tr_later("on your grant for the task"),
    Authority.TRUST: tr_later("on your standing permission"),
    Authority.JOB: tr_later("on a job that you approved"),
    Authority.COMMAND: tr_later("on the command line"),
}
PERMISSIONS = tr_later(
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
                _offer_undo(ctx, tr("Your /undo reached me late. Still undo this?"), latest[0])
            elif undone := await gate.receipts.undo(latest[0].id):
                # Its receipt now says so, which is enough if that is what the owner is looking at.
                last = services.log.last_turn(ctx.conversation)
                if not last or last.id != undone.turn_id:
                    ctx.say(receipts.line(undone), tainted=True)
        except Problem as refusal:
            if len(latest) == 1:
                raise
            _offer_undo(
                ctx,
                tr("❌ {reason} Undo the one before it?", reason=escape(str(refusal))),
                latest[1],
            )

    @core.button
    async def undo(ctx: Context, *call_ids: int) -> str:
        undone = [await gate.receipts.undo(call_id) for call_id in reversed(call_ids)]
        return tr("Undone.") if any(undone) else tr("That was already undone.")

    @core.command("log", "What I did, and on whose word")
    async def log(ctx: Context, argument: str) -> None:
        calls = select(Call).where(Call.state != CallState.INVALID)
        if not argument:
            calls = calls.where((Call.effect != Effect.READ) | (Call.state == CallState.FAILED))
        latest = services.db.all(calls.order_by(Call.id.desc()).limit(LOG_LINES))
        entries = [
            f"{receipts.line(call)}\n{moment(call.at, ctx.zone)}"
            + (f", {tr(AUTHORITIES[call.authority])}" if call.authority else "")
            for call in reversed(latest)
        ]
        hint = (
            [] if argument else [tr("`/log {all}` also shows what I read.", all=trc("log", "all"))]
        )
        ctx.say(
            "\n\n".join([*(entries or [tr("I haven't changed anything yet.")]), *hint]),
            tainted=True,
        )

    @core.command("permissions", "Limit a skill, or revoke a grant", urgent=True)
    async def show_permissions(ctx: Context, argument: str) -> None:
        if argument:
            name, level = _name_and_level(gate, argument)
            if level not in LEVELS:
                raise Problem(
                    tr("Give a skill and ask, off or default, as in /permissions system off")
                )
            await set_level(services, turns, gate.catalogue.skill(name).name, cast(Level, level))
        levels, granted = (
            services.permissions.limited,
            [turn for turn in services.log.open_turns() if turn.grants],
        )
        grants = [
            tr(
                "“{task}” may use {grants}",
                task=escape(t.title),
                grants=escape("; ".join(map(_granted, t.grants))),
            )
            for t in granted
        ]
        buttons = [
            Button(tr("Revoke: {title}", title=t.title[:30]), "revoke", (t.id,)) for t in granted
        ]
        for scope, until in services.permissions.trusted.items():
            lasts = (
                tr(
                    "Allowed until {time}, for what you ask in your own words:",
                    time=moment(until, ctx.zone),
                )
                if until
                else tr("Allowed always, for what you ask in your own words:")
            )
            grants.append(f"{lasts} {escape(_granted(scope))}")
            buttons.append(
                Button(tr("Revoke: {title}", title=_granted(scope)[:50]), "distrust", (scope,))
            )
        for skill in gate.catalogue:
            level = levels.get(skill.name, "default")
            label = named(skill.name) + f": {tr(level)}" * (level != "default")
            buttons.append(Button(label, "set_permission", (skill.name, LEVELS[level])))
        limits = [
            tr("**{skill}** is set to {level}.", skill=escape(named(name)), level=tr(level))
            for name, level in levels.items()
        ]
        text = "\n\n".join(
            [tr(PERMISSIONS), *limits, *(grants or [tr("You have allowed nothing extra.")])]
        )
        ctx.amend(text, buttons=buttons, tainted=bool(grants))

    @core.button
    async def set_permission(ctx: Context, name: str, level: str) -> str:
        await show_permissions(ctx, f"{name} {level}")
        return f"{named(name)}: {tr(level)}"

    @core.button
    async def revoke(ctx: Context, turn_id: int) -> str:
        services.db.change(services.log.turn(turn_id), grants=[])
        await show_permissions(ctx, "")
        return tr("Revoked.")

    @core.button
    async def distrust(ctx: Context, scope: str) -> str:
        services.permissions.distrust(scope)
        await show_permissions(ctx, "")
        return tr("Revoked.")


def _name_and_level(gate: Gate, argument: str) -> tuple[str, str]:
    """Either may be typed as it is shown."""
    name, _, level = argument.lower().strip().partition(" ")
    for skill in gate.catalogue:
        if argument.lower().startswith(shown := f"{named(skill.name).lower()} "):
            name, level = skill.name, argument[len(shown) :]
    level = "default" if level.strip() == "on" else level
    return name, next((code for code in LEVEL_NAMES if is_typed(level, code)), "")


def _granted(scope: str) -> str:
    skill, _, what = scope.partition(": ")
    return f"{named(skill)}: {tr(what)}" if what else tr(scope)


def _offer_undo(ctx: Context, question: str, call: Call) -> None:
    buttons = [Button(tr("Undo"), "undo", (call.id,))]
    ctx.say(f"{question}\n{receipts.line(call)}", buttons=buttons, tainted=True)


def _undoable_in(conversation: str) -> Select[Any]:
    """Newest first. A spoken call belongs to the chat that it mirrors."""
    spoken = select(Turn.id).filter_by(id=Call.turn_id, mirror=conversation).exists()
    here = UNDOABLE.where((Call.conversation == conversation) | spoken)
    return here.order_by(Call.sequence.desc(), Call.id.desc())


def undoable(services: Services, conversation: str, naming: str = "") -> list[Call]:
    """The latest round that can be taken back and holds these words, its last call first."""
    calls = _undoable_in(conversation)
    for word in naming.split():
        calls = calls.where(Call.receipt.icontains(word, autoescape=True))
    if (latest := services.db.first(calls)) and latest.item_id:
        return services.db.all(calls.filter_by(item_id=latest.item_id))
    return [latest] if latest else []
