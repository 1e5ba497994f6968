"""The one way that an action runs: resolve, validate, authorise, run, record."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import select

from localgem.errors import Problem, is_storage_failure
from localgem.formatting import named
from localgem.kit.committing import COMMIT
from localgem.language import english, phrase, tr, tr_later
from localgem.registry import policy, signatures
from localgem.registry.cards import Cards
from localgem.registry.catalogue import DESCRIBE, Catalogue
from localgem.registry.discovery import Discovered
from localgem.registry.outcomes import Outcomes, as_text
from localgem.registry.planning import CHANGES_NOTHING, Planned, Unplanned, invoke_with, make_plan
from localgem.registry.policy import Judged, Verdict
from localgem.registry.receipts import Receipts
from localgem.services import Services
from localgem.skill import Context, Denied, Effect, NeedsTap, Plan, Result, Unavailable
from localgem.skill.context import CallInfo, TurnInfo
from localgem.store.tables import OPEN_CALLS, SUCCEEDED, Authority, Call, CallState, Origin, Turn
from localgem.tasks import invoke

trace = logging.getLogger("localgem.trace")

# More would only take turns at Python's one lock, and slow the event loop while they did.
THREADS_A_ROUND = 3
CHANGED = tr_later("It has changed since its card was shown, so I left it alone. Ask again.")
CUT_SHORT = "LocalGem restarted while this waited for a tap. What it had asked for: {asked}."


class Invalid(Problem):
    """The call itself was wrong, as opposed to what it tried to do."""


class Gate:
    def __init__(self, services: Services, skills: Discovered) -> None:
        self._services, self._db, self._log = services, services.db, services.log
        self.catalogue = Catalogue(skills, services, self.context)
        self.cards = Cards(services)
        self.receipts = Receipts(services, self.catalogue, self.context)
        self._outcomes = Outcomes(services, self.receipts)

    def context(
        self,
        skill: str = "",
        conversation: str = "",
        turn: Turn | None = None,
        call: Call | None = None,
        **fields: Any,
    ) -> Context:
        if turn:
            conversation = turn.conversation
            fields["turn"] = TurnInfo(turn.id, turn.title, turn.source, turn.origin)
        if call:
            conversation = call.conversation
            asked = call.id, call.skill, call.action, call.params, call.at, call.tainted
            approved = call.authority in (Authority.TAP, Authority.COMMAND)
            fields["call"] = CallInfo(*asked, bool(call.item_id), call.title, call.effect, approved)
        return Context(self._services, self, skill, conversation, **fields)

    async def settle(self, turn: Turn, calls: Sequence[Call]) -> bool:
        """Run the calls in order, reads side by side. False means that a card is waiting."""
        # All that a card showed is checked before any of it runs, since one line may alter another.
        approved = [call for call in calls if call.state is CallState.APPROVED]
        checked = {call.id: await self._admit(turn, call) for call in approved}
        reads: list[Judged] = []
        for index, call in enumerate(calls):
            # Live's model may take a call back while an earlier one runs.
            if turn.route == "live" and call.state is CallState.NEW:
                call = self._db.get(Call, call.id) or call
            if call.state is CallState.RUNNING and not await self._recover(turn, call):
                return False
            if call.state is CallState.ASKING:
                return False
            if call.state not in OPEN_CALLS:
                continue
            if not (judged := checked.get(call.id) or await self._admit(turn, call)):
                continue
            if judged.planned.effect in CHANGES_NOTHING and not judged.verdict.reason:
                reads.append(judged)
                continue
            await self._run_together(reads)
            if not judged.verdict.reason:
                await self._run(judged)
                checked = checked if call.id in checked else {}
            elif self._ask(
                turn, [judged, *await self._look_ahead(turn, judged, calls[index + 1 :])]
            ):
                return False
        await self._run_together(reads)
        return True

    async def call_from(
        self, ctx: Context, skill: str, action: str, params: Any, *, may_ask: bool
    ) -> Any:
        """Run a call for a skill's own code, which waits here if it takes a tap."""
        # Only a call that was spelt out has a receipt to say that it could not be made.
        if not may_ask:
            self._require_available(skill)
            self.catalogue.require_within_reach(skill, action)
        turn = self._log.turn(ctx.turn.id) if ctx.turn else None
        call = Call(conversation=ctx.conversation, skill=skill, action=action, params=params)
        call.turn_id, call.parent_id = ctx.turn_id, ctx.call.id if ctx.call else None
        # The code may have read anything by now. What it did to files is its own call's doing.
        call.tainted = action != COMMIT or ctx.tainted or ctx.call is None
        called = self.catalogue.skills.get(skill)
        is_friend = called and ctx.skill in called.friends and action != COMMIT
        internal = skill == ctx.skill or bool(is_friend)
        judged = await self._admit(turn, self._db.add(call), internal=internal)
        while judged and judged.verdict.reason:
            if not may_ask:
                self._outcomes.end(call, CallState.CANCELLED, result=english(judged.verdict.reason))
                raise NeedsTap(judged.verdict.reason)
            ctx.to_background()
            if self._ask(turn, [judged]):
                call = await self.cards.wait(call)
            judged = await self._admit(turn, call) if call.state is CallState.APPROVED else None
        data = await self._run(judged) if judged else None
        if call.state not in SUCCEEDED:
            refused = call.state in (CallState.DENIED, CallState.CANCELLED, CallState.TWIN)
            raise data or (Denied if refused else Problem)(call.result)
        return data

    async def call_as_owner(
        self, conversation: str, skill: str, action: str, params: Any, *, tainted: bool = False
    ) -> tuple[Call, Any]:
        """Run a call that the owner spelt out, and so needs no card."""
        call = Call(conversation=conversation, skill=skill, action=action, params=params)
        call.tainted, call.state, call.authority = tainted, CallState.APPROVED, Authority.COMMAND
        judged = await self._admit(None, self._db.add(call))
        return call, await self._run(judged) if judged else None

    async def check(self, skill: str, action: str, params: Any) -> Effect:
        await self.catalogue.load(skill)
        signatures.validate(found := self.catalogue.action(skill, action), params)
        return found.effect

    async def preview(self, ctx: Context, path: Path) -> Result:
        return await self.catalogue.preview(ctx, path)

    def descriptions(self) -> dict[str, str]:
        return {skill.name: skill.description for skill in self.catalogue.everything()}

    def accounts(self) -> list[str]:
        settings, skills = self._services.settings, self.catalogue.turned_on()
        return [s.name for s in skills if any(held(settings) for held in s.hooks.accounts)]

    def provider(self, skill: str) -> str:
        return self.catalogue.providers.get(skill, skill)

    def forget_hooks(self) -> list[Callable[[Callable[[str], str]], None]]:
        """Those of skills that are turned off too."""
        return [partial(h, self.context(s.name)) for s in self.catalogue for h in s.hooks.forget]

    def close_orphans(self) -> None:
        """At the start: end what a killed command left, which no turn is going to take up."""
        self.cards.withdraw_orphans()
        for call in self._db.all(select(Call).filter_by(state=CallState.RUNNING, turn_id=None)):
            if call.undo:
                self._outcomes.interrupt(call)

    def abandon(self, turn: Turn) -> None:
        """Close whatever a turn that ends unanswered left open."""
        self.cards.withdraw(turn)
        for call in self._log.calls(turn.id):
            self._outcomes.interrupt(call, receipt=False)
        self.receipts.post_all(turn.id)

    async def _admit(
        self, turn: Turn | None, call: Call, *, internal: bool = False
    ) -> Judged | None:
        """Get a call ready to run or to ask. None means that it ended here."""
        # An added skill's manual and errors are in its author's words.
        outside = self.catalogue.is_outside(call.skill)
        try:
            await self.catalogue.load(call.skill)
            if call.action != DESCRIBE:
                return await self._judge(turn, call, internal=internal)
            manual = self._services.gemini.vault.hide(self.catalogue.describe(call.skill))
            self._db.change(call, effect=Effect.READ)
            self._outcomes.end(call, CallState.CONFIRMED, result=manual, result_tainted=outside)
        except Invalid as error:
            self._outcomes.end(
                call, CallState.INVALID, result=english(error), result_tainted=outside
            )
        except Exception as error:  # noqa: BLE001 - whatever a skill raises, the model is told
            trusted = not outside and not isinstance(error, Unplanned)
            self._outcomes.fail(call, error, trusted=trusted)
        return None

    async def _judge(self, turn: Turn | None, call: Call, *, internal: bool = False) -> Judged:
        planned = await self._plan(turn, call, call.params, internal=internal)
        if call.authority not in (Authority.TAP, Authority.COMMAND):
            return policy.judge(self._services, planned)
        if call.authority == Authority.TAP and not _is_as_shown(planned):
            raise Problem(tr(CHANGED))
        if (unmasked := self._services.gemini.vault.restore_in(call.params)) != call.params:
            with_secrets = await self._plan(turn, call, unmasked)
            planned = Planned(call, planned.action, planned.plan, with_secrets.run)
        return Judged(planned, Verdict(call.authority))

    async def _plan(
        self, turn: Turn | None, call: Call, params: Any, *, internal: bool = False
    ) -> Planned:
        self._require_available(call.skill)
        try:
            # One that has an effect was let in before.
            internal = internal or bool(call.effect and call.parent_id) or _is_pressed(turn, call)
            action = self.catalogue.action(call.skill, call.action, internal=internal)
            if not call.effect:
                self._db.change(call, effect=action.effect)
            args = signatures.validate(action, params)
        except Unavailable:
            raise
        except Problem as error:
            raise Invalid(error) from error
        return await make_plan(self.context(call.skill, turn=turn, call=call), call, action, args)

    def _require_available(self, name: str) -> None:
        if self._services.permissions.level(name) == "off":
            raise Unavailable(
                tr(
                    "{name} is turned off. The owner can turn it on in /permissions.",
                    name=named(name),
                )
            )
        if (skill := self.catalogue.find(name)) and (how := self.catalogue.how_to_connect(skill)):
            raise Unavailable(named(name) + ": " + how)

    async def _look_ahead(self, turn: Turn, asking: Judged, calls: Sequence[Call]) -> list[Judged]:
        """Judge the calls after one that asks. A tap may be late, so some of them run now."""
        waiting, held_up = [], _holds_up(asking.planned.call, asking)
        for call in calls:
            judged = None
            # One that cannot be planned yet may depend on an earlier one; it gets its own chance.
            with suppress(Exception):
                judged = await self._judge(turn, call) if call.state is CallState.NEW else None
            if judged and call.skill not in held_up and _may_overtake(turn, judged):
                await self._run(judged)
            elif call.state in OPEN_CALLS:
                held_up |= _holds_up(call, judged)
                waiting += [judged] if judged else []
        return waiting

    def _ask(self, turn: Turn | None, asks: Sequence[Judged]) -> bool:
        """Says whether the first is now on a card, and not already waiting on another."""
        with self._db.transaction():
            self._log.raise_if_stopped(asks[0].planned.call.turn_id)
            if twin := self.cards.waiting_twin(asks[0]):
                self._outcomes.already_waiting(asks[0].planned, twin)
                return False
            if turn:
                self.receipts.post_due(turn.id)
            behind = [one.planned for one in asks if not one.verdict.reason]
            new = [one for one in asks if one.verdict.reason and not self.cards.waiting_twin(one)]
            self.cards.show(turn, new, behind)
        return True

    async def _recover(self, turn: Turn, call: Call) -> bool:
        """End a call that was running when the process died, unless it is safe to run again.

        False means that a card which its code had raised is still waiting.
        """
        if call.undo:
            self._outcomes.interrupt(call)
            return True
        children = [child for child in self._log.calls(turn.id) if child.parent_id == call.id]
        asked = [c for c in children if c.state in (CallState.ASKING, CallState.APPROVED)]
        asked += [c for c in children if c.state is CallState.RUNNING and c.action == COMMIT]
        for child in children:
            if child not in asked:
                self._outcomes.interrupt(child)
        if not await self.settle(turn, asked):
            return False
        if carded := [child for child in children if child.card_id]:
            outcomes = "; ".join(f"{c.skill}.{c.action} ({c.state})" for c in carded)
            self._outcomes.end(call, CallState.CANCELLED, result=CUT_SHORT.format(asked=outcomes))
            return True
        with suppress(Exception):
            action = self.catalogue.action(call.skill, call.action, internal=True)
            if call.effect in CHANGES_NOTHING:
                return True
            if action.repeatable and await self._judge(turn, call):
                return True
            ctx = self.context(call.skill, turn=turn, call=call)
            args = signatures.validate(action, call.params)
            if action.checker and (found := await invoke_with(action.checker, ctx, args)):
                await self._outcomes.succeed(call, action, found)
        self._outcomes.interrupt(call)
        return True

    async def _run_together(self, reads: list[Judged]) -> None:
        threads = asyncio.Semaphore(THREADS_A_ROUND)

        async def run(judged: Judged) -> None:
            if inspect.iscoroutinefunction(judged.planned.run):
                await self._run(judged)
            else:
                async with threads:
                    await self._run(judged)

        await asyncio.gather(*map(run, reads))
        reads.clear()

    async def _run(self, judged: Judged) -> Any:
        planned = judged.planned
        with self._db.transaction():
            self._log.raise_if_stopped(planned.call.turn_id)
            self._outcomes.begin(judged)
        if planned.effect is Effect.ACT:
            await self._db.flush()
        if inspect.iscoroutinefunction(planned.run):
            return await self._perform(planned)
        # A thread cannot be stopped, so its outcome is recorded even if its turn is.
        return await asyncio.shield(self._perform(planned))

    async def _perform(self, planned: Planned) -> Any:
        call, action, outcomes = planned.call, planned.action, self._outcomes
        record = self._services.record
        trace.debug("call %s.%s %s", call.skill, call.action, as_text(call.params))
        try:
            returned = await invoke(planned.run)
            if isinstance(returned, Plan):
                raise Problem(
                    tr(
                        "Nothing was done: declare {skill}.{action} with `-> Plan`.",
                        skill=call.skill,
                        action=call.action,
                    )
                )
            result = returned if isinstance(returned, Result) else Result(returned)
            await record(partial(outcomes.succeed, call, action, result))
            return result.data
        except Denied as denial:
            await record(partial(outcomes.end, call, CallState.DENIED, result=english(denial)))
        except (Exception, SystemExit) as error:  # noqa: BLE001 - the model is told, whatever it is
            # What could not be stored may be the note that it was done.
            if is_storage_failure(error) and planned.effect is Effect.ACT and not action.repeatable:
                await record(partial(outcomes.doubt, call))
                return None
            await record(partial(outcomes.fail, call, error, trusted=action.trusted))
            # The code that called it must be able to tell this from a failure.
            if isinstance(error, Unavailable) and call.authority != Authority.COMMAND:
                return error
            if isinstance(error, Problem) and call.authority != Authority.COMMAND:
                # The row holds only its English, and the caller may pass it on to the owner.
                return Problem(phrase(self._services.gemini.vault.hide(str(error)), call.result))
        finally:
            if planned.effect not in CHANGES_NOTHING:
                self._services.changed.add(call.skill)
        return None


def _holds_up(call: Call, judged: Judged | None) -> set[str]:
    """The skills whose later calls must wait for this one."""
    return set() if judged and judged.planned.plan.stands_alone else {call.skill}


def _may_overtake(turn: Turn, judged: Judged) -> bool:
    adds = judged.planned.effect is Effect.WORK and not judged.verdict.reason
    # Live's model may yet take it back.
    return adds and judged.planned.plan.stands_alone and turn.route != "live"


def _is_pressed(turn: Turn | None, call: Call) -> bool:
    """Whether it is a button of a view, whose action a skill's own code has named."""
    direct = turn is not None and turn.route == "direct" and turn.origin is Origin.OWNER
    return direct and not (call.parent_id or call.item_id or call.authority == Authority.COMMAND)


def _is_as_shown(planned: Planned) -> bool:
    call = planned.call
    if call.digest:
        return call.digest == planned.digest
    # A card from before plans had digests.
    return call.title in (english(planned.plan.title), f"{call.skill}.{call.action}")
