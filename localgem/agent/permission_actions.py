"""The console's changes of permissions, as actions with Undo. The model never hears of them."""

from localgem.agent.turns import Turns
from localgem.formatting import titled
from localgem.language import tr
from localgem.services import Services
from localgem.skill import Context, Effect, Problem, Result, Skill, Undo
from localgem.store.preferences import Level
from localgem.store.tables import OPEN_TURNS

SKILL = "chat"


async def set_level(services: Services, turns: Turns, name: str, level: Level) -> None:
    services.permissions.set(name, level)
    services.changed.add(name)
    if level == "off":
        await turns.stop([turn for turn in services.log.open_turns() if turn.skill == name])


def declare(skill: Skill, services: Services, turns: Turns) -> None:
    permissions = services.permissions

    @skill.action(Effect.CHANGE, trusted=True)
    async def _set_permission(ctx: Context, name: str, level: Level) -> Result:
        """Set a skill to ask, to off, or back to its default."""
        undo = Undo(put_level_back, {"name": name, "level": permissions.level(name), "was": level})
        await set_level(services, turns, name, level)
        receipt = {
            "default": tr("{skill}: back to the default", skill=titled(name)),
            "ask": tr("{skill}: I will always ask first", skill=titled(name)),
            "off": tr("{skill}: turned off", skill=titled(name)),
        }[level]
        return Result(receipt=receipt, confirmed=True, undo=undo)

    @skill.undo
    async def put_level_back(ctx: Context, name: str, level: Level, was: Level) -> None:
        if permissions.level(name) not in (level, was):
            raise Problem(tr("That permission has been changed since, so I've left it as it is."))
        await set_level(services, turns, name, level)

    @skill.action(Effect.CHANGE)
    def _revoke(ctx: Context, turn_id: int) -> Result:
        """Take back what was allowed for a task."""
        turn = services.log.turn(turn_id)
        undo = Undo(grant_again, {"turn_id": turn_id, "grants": turn.grants})
        receipt = tr("No longer allowed without asking: {what}", what="; ".join(turn.grants))
        services.db.change(turn, grants=[])
        return Result(receipt=receipt, confirmed=True, undo=undo)

    @skill.undo
    def grant_again(ctx: Context, turn_id: int, grants: list[str]) -> None:
        if (turn := services.log.turn(turn_id)).state not in OPEN_TURNS:
            raise Problem(tr("That task has ended."))
        services.db.change(turn, grants=list(dict.fromkeys([*turn.grants, *grants])))

    @skill.action(Effect.CHANGE)
    def _distrust(ctx: Context, scope: str) -> Result:
        """Take back a standing permission."""
        if scope not in (trusted := permissions.trusted):
            raise Problem(tr("That is no longer allowed anyway."))
        permissions.distrust(scope)
        receipt = tr("No longer allowed without asking: {what}", what=scope)
        undo = Undo(trust_again, {"scope": scope, "until": trusted[scope]})
        return Result(receipt=receipt, confirmed=True, undo=undo)

    @skill.undo
    def trust_again(ctx: Context, scope: str, until: float | None) -> None:
        permissions.trust([scope], until)
