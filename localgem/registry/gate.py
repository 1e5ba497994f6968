"""The one way that an action runs: resolve, validate, authorise, run, record."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from localgem.context import Services
from localgem.errors import Problem
from localgem.registry import policy, signatures
from localgem.registry.cards import Asking, Cards
from localgem.registry.catalogue import DESCRIBE, Catalogue, how_to_connect, permissions
from localgem.registry.outcomes import CHANGES_NOTHING, INTERRUPTED, Outcomes, as_text
from localgem.registry.receipts import Receipts
from localgem.skill import Action, Context, Effect, Function, Plan, Result, invoke
from localgem.store.tables import OPEN_CALLS, SUCCEEDED, Call, CallState, Turn

trace = logging.getLogger("localgem.trace")

COMMAND_LINE = "the command line"


@dataclass(frozen=True)
class Admitted:
    """A call that names a real action, with valid arguments."""

    ctx: Context
    call: Call
    action: Action
    args: dict[str, Any]
    plan: Plan
    verdict: policy.Verdict

    @property
    def effect(self) -> Effect:
        return self.plan.effect or self.action.effect


class Invalid(Problem):
    """The call itself was wrong, as opposed to what it tried to do."""


class Unplanned(Problem):
    """An action that reads outside text refused a call, and its reason may quote that text."""


class Denied(Problem):
    """The owner refused a call that this one made."""


class Gate:
    def __init__(self, services: Services, catalogue: Catalogue) -> None:
        self._services, self._db, self.catalogue = services, services.db, catalogue
        self.cards = Cards(services)
        self.receipts = Receipts(services, catalogue)
        self._outcomes = Outcomes(services, self.receipts)
        self.after_action: Callable[[str], None] = lambda skill: None

    def context(self, conversation: str = "", **fields: Any) -> Context:
        return Context(**vars(self._services), gate=self, conversation=conversation, **fields)

    async def settle(self, turn: Turn, calls: Sequence[Call]) -> bool:
        """Run the calls in order, reads side by side. False means that a card is waiting."""
        reads: list[Admitted] = []
        for index, call in enumerate(calls):
            if call.state is CallState.ASKING:
                return False
            if call.state not in OPEN_CALLS or not (admitted := await self._admit(turn, call)):
                continue
            if admitted.effect in CHANGES_NOTHING and not admitted.verdict.reason:
                reads.append(admitted)
                continue
            await asyncio.gather(*map(self._run, reads))
            reads = []
            if admitted.verdict.reason:
                self._ask([admitted, *await self._also_asking(turn, calls[index + 1 :])])
                return False
            await self._run(admitted)
        await asyncio.gather(*map(self._run, reads))
        return True

    async def call_from(self, ctx: Context, skill: str, action: str, params: Any) -> Any:
        """Run a call for a skill's own code, which waits here if it takes a tap."""
        call = Call(
            conversation=ctx.conversation,
            turn_id=ctx.turn_id,
            parent_id=ctx.call.id if ctx.call else None,
            skill=skill,
            action=action,
            params=params,
            # The code may have read anything by now.
            tainted=True,
        )
        data = await self._run_alone(ctx, self._db.add(call))
        if call.state not in SUCCEEDED:
            raise (Denied if call.state is CallState.DENIED else Problem)(call.result)
        return data

    async def call_as_owner(
        self, conversation: str, skill: str, action: str, params: Any
    ) -> tuple[Call, Any]:
        """Run a call that the owner spelt out, and so needs no card."""
        call = Call(conversation=conversation, skill=skill, action=action, params=params)
        call.tainted, call.state, call.authority = False, CallState.APPROVED, COMMAND_LINE
        return call, await self._run_alone(self.context(conversation), self._db.add(call))

    async def check(self, skill: str, action: str, params: Any) -> None:
        """Raise `Problem` unless this names an action and fits its parameters. Nothing runs."""
        await self.catalogue.load(self.context(), skill)
        signatures.validate(self.catalogue.action(skill, action), params)

    def abilities(self) -> dict[str, str]:
        """Every skill's name and description."""
        return {skill.name: skill.description for skill in self.catalogue.everything()}

    def abandon(self, turn: Turn) -> None:
        """Close whatever a stopped turn left open."""
        self.cards.withdraw(turn)
        for call in self._services.log.calls(turn.id):
            if call.state is CallState.RUNNING and call.effect not in CHANGES_NOTHING:
                self._db.change(call, state=CallState.UNKNOWN, result=INTERRUPTED)
            elif call.state in OPEN_CALLS:
                self._db.change(call, state=CallState.CANCELLED, result="It was interrupted.")

    async def _run_alone(self, ctx: Context, call: Call) -> Any:
        admitted = await self._admit(ctx.turn, call)
        if admitted and admitted.verdict.reason:
            ctx.to_background()
            await self.cards.wait(self.cards.show(ctx.turn, [_asking(admitted)]))
            decided = self._db.get(Call, call.id) or call
            self._db.change(
                call, state=decided.state, authority=decided.authority, result=decided.result
            )
            approved = call.state is CallState.APPROVED
            admitted = await self._admit(ctx.turn, call) if approved else None
        return await self._run(admitted) if admitted else None

    async def _admit(self, turn: Turn | None, call: Call) -> Admitted | None:
        """Get a call ready to run or to ask. None means that it ended here."""
        # An added skill's manual and errors are in its author's words.
        outside = self.catalogue.is_outside(call.skill)
        try:
            await self.catalogue.load(self.context(call.conversation), call.skill)
            if call.action == DESCRIBE:
                manual = self._services.gemini.vault.hide(self.catalogue.describe(call.skill))
                self._db.change(call, effect=Effect.READ)
                self._outcomes.end(call, CallState.CONFIRMED, result=manual, result_tainted=outside)
                return None
            if call.state is CallState.RUNNING and not await self._may_repeat(turn, call):
                return None
            return await self._prepare(turn, call)
        except Invalid as error:
            self._outcomes.end(call, CallState.INVALID, result=str(error), result_tainted=outside)
        except Exception as error:  # noqa: BLE001 - whatever a skill raises, the model is told
            self._outcomes.fail(
                call, error, trusted=not outside and not isinstance(error, Unplanned)
            )
        return None

    async def _prepare(self, turn: Turn | None, call: Call) -> Admitted:
        ctx = self.context(call.conversation, turn=turn, call=call)
        action, args = self._resolve(ctx, call)
        plan = await _plan(ctx, call, action, args)
        effect = plan.effect or action.effect
        if call.authority not in (policy.APPROVED, COMMAND_LINE):
            return Admitted(ctx, call, action, args, plan, policy.judge(ctx, call, plan, effect))
        if call.title and (call.title, call.effect) != (plan.title, effect):
            raise Problem("What it would do has changed since it was approved. Ask again.")
        args = signatures.validate(action, ctx.gemini.vault.restore_in(call.params))
        return Admitted(ctx, call, action, args, plan, policy.Verdict(call.authority))

    def _resolve(self, ctx: Context, call: Call) -> tuple[Action, dict[str, Any]]:
        if permissions(ctx).get(call.skill) == "off":
            raise Problem(f"{call.skill} is turned off. The owner can turn it on in /permissions.")
        try:
            action = self.catalogue.action(call.skill, call.action)
            advice = how_to_connect(ctx, action.skill)
            args = {} if advice else signatures.validate(action, call.params)
        except Problem as error:
            raise Invalid(error) from error
        if advice:
            raise Problem(f"{call.skill}: {advice}")
        return action, args

    async def _also_asking(self, turn: Turn, calls: Sequence[Call]) -> list[Admitted]:
        later = []
        for call in calls:
            # One that cannot be planned yet may depend on an earlier one; it gets its own chance.
            with suppress(Exception):
                if call.state is CallState.NEW:
                    later.append(await self._prepare(turn, call))
        return [admitted for admitted in later if admitted.verdict.reason]

    def _ask(self, asks: Sequence[Admitted]) -> None:
        self.cards.show(asks[0].ctx.turn, [_asking(admitted) for admitted in asks])

    async def _may_repeat(self, turn: Turn | None, call: Call) -> bool:
        """Decide about a call that was running when the process died."""
        if turn:
            self._close_children(turn, call)
        action = self.catalogue.action(call.skill, call.action)
        if call.effect in CHANGES_NOTHING or action.repeatable:
            return True
        ctx, found = self.context(call.conversation, turn=turn, call=call), None
        if action.checker:
            with suppress(Exception):
                args = signatures.validate(action, call.params)
                found = await _invoke_with(action.checker, ctx, args)
        if found:
            await self._outcomes.succeed(call, action, found)
        else:
            self._outcomes.end(call, CallState.UNKNOWN, result=INTERRUPTED, receipt=call.title)
        return False

    def _close_children(self, turn: Turn, call: Call) -> None:
        self.cards.withdraw(turn)
        for child in self._db.all(select(Call).filter_by(parent_id=call.id, turn_id=turn.id)):
            if child.state is CallState.RUNNING and child.effect not in CHANGES_NOTHING:
                self._outcomes.end(
                    child, CallState.UNKNOWN, result=INTERRUPTED, receipt=child.title
                )
            elif child.state in OPEN_CALLS:
                self._outcomes.end(child, CallState.CANCELLED)

    async def _run(self, admitted: Admitted) -> Any:
        self._db.change(
            admitted.call,
            state=CallState.RUNNING,
            effect=admitted.effect,
            title=admitted.plan.title,
            authority=admitted.verdict.authority,
        )
        if admitted.effect is Effect.ACT:
            await self._db.flush()
        if inspect.iscoroutinefunction(admitted.action.function):
            return await self._perform(admitted)
        # A thread cannot be stopped, so its outcome is recorded even if its turn is.
        return await asyncio.shield(self._perform(admitted))

    async def _perform(self, admitted: Admitted) -> Any:
        call, action = admitted.call, admitted.action
        trace.debug("call %s.%s %s", call.skill, call.action, as_text(call.params))
        try:
            returned = await invoke(action.function, admitted.ctx, **admitted.args)
        except Denied as denial:
            self._outcomes.end(call, CallState.DENIED, result=str(denial))
            return None
        except Exception as error:  # noqa: BLE001 - whatever a skill raises, the model is told
            self._outcomes.fail(call, error, trusted=action.trusted)
            return None
        finally:
            self.after_action(call.skill)
        result = returned if isinstance(returned, Result) else Result(returned)
        await self._outcomes.succeed(call, action, result)
        return result.data


def _asking(admitted: Admitted) -> Asking:
    admitted.ctx.db.change(admitted.call, title=admitted.plan.title, effect=admitted.effect)
    return Asking(admitted.call, admitted.plan, admitted.verdict)


async def _plan(ctx: Context, call: Call, action: Action, args: dict[str, Any]) -> Plan:
    if action.planner is None:
        return Plan(f"{call.skill}.{call.action}")
    try:
        return await _invoke_with(action.planner, ctx, args)  # type: ignore[no-any-return]
    except Problem as problem:
        if action.trusted:
            raise
        raise Unplanned(problem) from problem


async def _invoke_with(function: Function, ctx: Context, args: dict[str, Any]) -> Any:
    wanted = {parameter.name for parameter in signatures.parameters(function)}
    return await invoke(function, ctx, **{name: args[name] for name in wanted})
