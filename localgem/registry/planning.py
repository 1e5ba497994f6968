"""Working out what a call would do: the one plan that is judged, shown and run."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from localgem.errors import Problem
from localgem.formatting import action_title
from localgem.language import english, tr
from localgem.registry import signatures
from localgem.skill import Action, Context, Effect, Plan
from localgem.skill.values import Function
from localgem.store.tables import Call
from localgem.tasks import invoke

CHANGES_NOTHING = (Effect.READ, Effect.FETCH)


class Unplanned(Problem):
    """An action that reads outside text refused a call, and its reason may quote that text."""


@dataclass(frozen=True)
class Planned:
    call: Call
    action: Action
    plan: Plan
    run: Function

    @property
    def effect(self) -> Effect:
        return self.plan.effect or self.action.effect

    @cached_property
    def digest(self) -> str:
        """What a tap is bound to, in whichever language it was shown."""
        plan = self.plan
        name, content = plan.attachment or ("", b"")
        shown = [plan.title, self.effect, plan.details, plan.warning, name, self.call.params]
        meant = [plan.urls, plan.task, plan.scopes, dict(plan.targets), plan.state]
        whole = json.dumps(english([shown, meant]), sort_keys=True, default=str)
        return hashlib.sha256(whole.encode() + content).hexdigest()


async def make_plan(ctx: Context, call: Call, action: Action, args: dict[str, Any]) -> Planned:
    try:
        if signatures.returns_plan(action.function):
            plan = await invoke(action.function, ctx, **args)
            if not isinstance(plan, Plan) or plan.run is None:
                raise Problem(
                    tr(
                        "{skill}.{action} must return a Plan with a `run`.",
                        skill=call.skill,
                        action=call.action,
                    )
                )
            return Planned(call, action, plan, plan.run)
        plan = Plan(action_title(call.skill, call.action))
        if action.planner:
            plan = await invoke_with(action.planner, ctx, args)
    except Problem as problem:
        if action.trusted:
            raise
        raise Unplanned(problem) from problem
    assert ctx.call is not None
    planned = replace(ctx.call, title=plan.title, effect=plan.effect or action.effect)
    return Planned(call, action, plan, partial(action.function, replace(ctx, call=planned), **args))


async def invoke_with(function: Function, ctx: Context, args: dict[str, Any]) -> Any:
    """Call a function with those of an action's arguments that it takes."""
    wanted = {parameter.name for parameter in signatures.parameters(function)}
    return await invoke(function, ctx, **{name: args[name] for name in wanted})
