"""The model's side of a chat turn: a lookup, or a request whose calls go to the gate."""

import asyncio
import json
import logging
from collections import Counter
from collections.abc import Collection, Sequence

from localgem.agent import checks, claims, prompts
from localgem.agent.activity import Activity
from localgem.agent.compaction import Compactor
from localgem.agent.history import History
from localgem.agent.lookup import look_up
from localgem.agent.model_call import ask_model
from localgem.formatting import MINUTE, moment, shorten
from localgem.gemini.steps import Reply, model_output
from localgem.language import english, is_typed, tr, tr_later, trn
from localgem.markup import escape, find_urls
from localgem.registry import receipts, signatures
from localgem.registry.cards import REFUSED
from localgem.registry.gate import Gate
from localgem.registry.outcomes import tap_above
from localgem.services import Services
from localgem.skill import Button, Effect
from localgem.store.links import sourced_links
from localgem.store.tables import (
    SUCCEEDED,
    Authority,
    Call,
    CallState,
    Item,
    Kind,
    Turn,
    TurnState,
    now,
)
from localgem.tasks import invoke

trace = logging.getLogger("localgem.trace")

MOST_ROUNDS = 30
MOST_REPEATS = 3
# After this long, the time on a message no longer tells the model what time it is.
STALE_CLOCK = 10 * MINUTE
YES = tr_later("yes|yeah|yep|yup|ok|okay|sure|approve|send it|do it|go ahead")
CUT_SHORT = tr_later("⚠️ Gemini reached its length limit here. Say “continue” for the rest.")


class Orchestrator:
    """A `Responder` that takes a turn from wherever its log ends."""

    def __init__(self, services: Services, gate: Gate, turn: Turn, activity: Activity) -> None:
        self._services, self._gate, self._turn, self._activity = services, gate, turn, activity
        self._db, self._log, self._ctx = services.db, services.log, gate.context(turn=turn)
        self._seen = History()

    async def respond(self, calls: Sequence[Call]) -> bool:
        if answered := await self._step(calls):
            compactor = self._services.shared.get(Compactor, self._services)
            compactor.consider(self._turn.conversation, self._seen)
        return answered

    async def _step(self, calls: Sequence[Call]) -> bool:
        turn, items = self._turn, self._log.items(self._turn.id)
        if not items:
            self._log.move(turn, TurnState.DONE)
            return True
        if turn.route != "agent" and (self._pointed_to_card(items) or await self._looked_up(items)):
            return True
        if calls and await self._ended_by_reply(items[-1], calls):
            return True
        if reason := reason_to_stop(calls):
            progress = tr(
                "{reason} So far:\n{receipts}\n\nTell me how to go on.",
                reason=reason,
                receipts=receipts.report(calls),
            )
            return self._finish(progress, tainted=True)
        if calls:
            self._gate.receipts.post_due(turn.id)
        if now() - items[-1].at > STALE_CLOCK:
            time = english(moment(now(), self._ctx.zone))
            self._log.append(turn, Kind.NOTE, time, tainted=False, label="It is now")
        reply, seen = await ask_model(self._services, self._gate, turn, self._activity)
        self._activity.committed = True
        self._activity.draft("")
        links = await self._links(reply.text)
        with self._db.transaction():
            self._log.raise_if_stopped(turn.id)
            answered = self._take(reply, items, calls, links, tainted=seen.tainted)
        self._seen = seen
        return answered

    def _pointed_to_card(self, items: Sequence[Item]) -> bool:
        """Words never approve, so a bare yes straight under a card has only one answer."""
        if not is_typed(_only_words(items), YES) or not (before := self._log.before(self._turn)):
            return False
        calls = self._gate.cards.waiting_in(before)
        # If the model spoke beside the card, the yes may be to that.
        if not calls or any(i.text for i in self._log.items(before.id) if i.kind is Kind.MODEL):
            return False
        said = tap_above(shorten("; ".join(call.title for call in calls), 200))
        steps = [model_output(prompts.TOLD_TO_TAP)]
        self._activity.committed = True
        with self._db.transaction():
            self._log.append(self._turn, Kind.MODEL, "", tainted=False, steps=steps)
            return self._finish(said, tainted=True)

    def _awaits_answer(self) -> bool:
        """Whether the turn before left the owner with a question, or a card that has not run."""
        if not (before := self._log.before(self._turn)):
            return False
        asked = any(item.text.endswith("?") for item in self._log.items(before.id)[-1:])
        unrun = (CallState.ASKING, CallState.DENIED)
        return asked or any(call.state in unrun for call in self._log.calls(before.id))

    async def _looked_up(self, items: Sequence[Item]) -> bool:
        # Here, so that a terminal command does not compile its patterns.
        from localgem.agent.router import route

        words = _only_words(items)
        recalled = "\n".join(item.text for item in items if item.kind is Kind.RECALL)
        public = words and route(words) == "lookup" and self._may_search()
        if public and (not self._awaits_answer() or route(words, answering=True) == "lookup"):
            trace.debug("route lookup")
            if found := await look_up(self._ctx, words, recalled, self._activity):
                said = [model_output(found.answer)]
                with self._db.transaction():
                    self._db.change(self._turn, route="lookup")
                    self._log.append(self._turn, Kind.MODEL, found.answer, tainted=True, steps=said)
                    shown = claims.for_owner(found.markdown)
                    return self._finish(shown, found.links, found.suggestions, tainted=True)
            self._activity.draft("")
        trace.debug("route agent")
        self._db.change(self._turn, route="agent")
        return False

    def _may_search(self) -> bool:
        return any(skill.searches for skill in self._gate.catalogue.unlimited())

    async def _ended_by_reply(self, item: Item, calls: Sequence[Call]) -> bool:
        """If the model called this round its last and all went well, it is not asked again."""
        arguments = [
            step.get("arguments") for step in item.steps if step["type"] == "function_call"
        ]
        given = [
            a["reply"] for a in arguments if isinstance(a, dict) and a.get("reply") is not None
        ]
        last = [call for call in calls if call.item_id == item.id]
        # The owner has been pointed to the card, and the model could add nothing.
        if last and all(call.state is CallState.TWIN for call in last):
            return self._finish("", tainted=item.tainted)
        said = "\n".join(dict.fromkeys(str(each).strip() for each in given)).strip()
        # The card shows a denial, and the model had nothing to add. A group does not see the card.
        if given and not said and not self._turn.mirror:
            last = [c for c in last if (c.state, c.result) != (CallState.DENIED, REFUSED)]
            if not last:
                return self._finish("", tainted=item.tainted)
        if not given or not all(c.state in SUCCEEDED and c.view is not None for c in last):
            return False
        views = [call.view for call in last if call.view]
        text = "\n\n".join(
            filter(None, [*views, claims.with_evidence(self._services, self._turn, said)])
        )
        has_receipt = any(call.receipt for call in calls if call.id >= last[0].id)
        shown = text or has_receipt or self._services.outbox.has_file_from(self._turn.id)
        shown = shown or any(map(_has_answered, last))
        if not shown or self._corrections(said, calls):
            return False
        links = await self._links(text)
        with self._db.transaction():
            self._log.raise_if_stopped(self._turn.id)
            tainted = item.tainted or any(call.result_tainted for call in last if call.view)
            steps = [model_output(said or prompts.SHOWN)]
            self._log.append(self._turn, Kind.MODEL, text, tainted=tainted, steps=steps)
            # An edit of receipts that have gone ahead would not ring the owner's phone.
            if any(
                call.receipt and call.reported
                for call in self._log.calls(self._turn.id)
                if call.id >= last[0].id
            ):
                return self._finish(text, links, receipts.link_buttons(last), tainted=tainted)
            if text:
                self._db.change(last[-1], reply=text, reported=False)
            return self._finish("", links, tainted=tainted, spoken=text or receipts.report(last))

    async def _links(self, markdown: str) -> set[str]:
        if not find_urls(markdown):
            return set()
        return await asyncio.to_thread(sourced_links, self._db, self._turn.conversation, markdown)

    def _corrections(self, said: str, calls: Sequence[Call]) -> list[str]:
        return claims.corrections(self._services, self._gate.catalogue, self._turn, said, calls)

    def _take(
        self,
        reply: Reply,
        earlier: Sequence[Item],
        calls: Sequence[Call],
        links: set[str],
        *,
        tainted: bool,
    ) -> bool:
        """Log a reply and act on it. True means that the turn is answered."""
        turn, shown = self._turn, claims.with_evidence(self._services, self._turn, reply.text)
        item = self._log.append(turn, Kind.MODEL, shown, tainted=tainted, steps=reply.steps)
        if reply.calls:
            self._db.change(turn, attempts=0)
            for step in reply.calls:
                self._db.add(call_row(turn, item, step["name"], step.get("arguments")))
            # Words beside a call were written before its outcome was known.
            if shown and not claims.is_claim(self._gate.catalogue, reply.text):
                self._ctx.say(shown, links=links, tainted=tainted)
            return False
        corrections = self._corrections(reply.text, calls)
        # After a failure the receipt already tells the truth, and another call would add nothing.
        failed = any(call.state in (CallState.FAILED, CallState.DENIED) for call in calls)
        warned = any(past.kind is Kind.NOTE and not past.text for past in earlier)
        if corrections and not failed and not warned:
            warning = prompts.UNSUPPORTED_CLAIM.format(correction=" ".join(corrections))
            self._log.append(turn, Kind.NOTE, "", tainted=False, label=warning)
            return False
        if not corrections and claims.may_pass_for_done(self._services, turn, reply.text, calls):
            shown = f"{shown}\n\n{tr(claims.NOTHING_DONE)}"
        self._finish(shown or "…", links, receipts.link_buttons(calls), tainted=tainted)
        notes = [f"⚠️ {tr(correction)}" for correction in corrections]
        # Apart from the answer, where no unclosed Markdown of the model's can swallow them.
        if said := "\n".join(notes + [tr(CUT_SHORT)] * (reply.status != "completed")):
            self._ctx.say(said)
            self._log.append(turn, Kind.NOTE, said, tainted=False, label=claims.ADDED)
        return True

    def _finish(
        self,
        markdown: str,
        links: Collection[str] = (),
        buttons: Sequence[Button] = (),
        *,
        tainted: bool,
        spoken: str = "",
    ) -> bool:
        turn = self._turn
        with self._db.transaction():
            self._log.raise_if_stopped(turn.id)
            markdown = checks.news(self._services, turn, markdown) or ""
            self._gate.receipts.post_all(turn.id, links)
            if markdown:
                self._ctx.say(markdown, links=links, buttons=buttons, tainted=tainted)
            self._log.move(turn, TurnState.DONE)
        for skill in self._gate.catalogue.unlimited() if markdown or spoken else ():
            for answered in skill.hooks.answered:
                ctx = self._gate.context(skill.name, turn=turn)
                self._services.tasks.spawn(invoke(answered, ctx, markdown or spoken))
        return True


class OneCall:
    """A `Responder` for one call: a job's, whose data is its message, or a press in the console."""

    def __init__(self, services: Services, gate: Gate, turn: Turn) -> None:
        self._services, self._gate, self._turn = services, gate, turn

    async def respond(self, calls: Sequence[Call]) -> bool:
        turn, call, log = self._turn, calls[0], self._services.log
        ctx = self._gate.context(turn=turn)
        pressed = not ctx.in_job
        said = "" if pressed else call.view or ("" if call.result == call.receipt else call.result)
        with self._services.db.transaction():
            log.raise_if_stopped(turn.id)
            self._gate.receipts.post_all(turn.id)
            if call.state in SUCCEEDED and said:
                log.append(turn, Kind.NOTE, said, tainted=True, label="What the job sent")
                links = find_urls(said) if call.source else []
                if not _has_answered(call):
                    ctx.say(claims.for_owner(said), links=links, tainted=True)
            elif call.state is CallState.INVALID:
                ctx.say(
                    tr(
                        "❌ {title} failed: {reason}",
                        title=escape(turn.title),
                        reason=escape(call.result),
                    )
                )
            refused = call.state in (CallState.DENIED, CallState.CANCELLED)
            if not pressed and (refused or call.authority == Authority.COMMAND):
                ending, tainted = f"{call.state}: {call.result}", call.result_tainted
                log.append(turn, Kind.NOTE, ending, tainted=tainted, label="How it ended")
            done = pressed or refused or call.state in SUCCEEDED
            log.move(turn, TurnState.DONE if done else TurnState.FAILED)
        return True


def _only_words(items: Sequence[Item]) -> str:
    """The owner's message, if the turn holds nothing else."""
    own = [item for item in items if item.kind is not Kind.RECALL]
    return own[0].text if len(own) == 1 and own[0].kind in (Kind.TYPED, Kind.SPOKEN) else ""


def _has_answered(call: Call) -> bool:
    """Only a read whose result was `shown` has an empty view."""
    return call.view == "" and call.effect == Effect.READ


def reason_to_stop(calls: Sequence[Call]) -> str:
    """Why a turn must not go round again, if it must not."""
    asked = [call for call in calls if call.item_id]
    if len({call.item_id for call in asked}) >= MOST_ROUNDS:
        return trn("I've stopped after {n} step.", "I've stopped after {n} steps.", MOST_ROUNDS)
    # The same call with the same result, in different rounds, is going nowhere.
    rounds = {(c.item_id, c.skill, c.action, json.dumps(c.params), c.result) for c in asked}
    repeats = Counter(key[1:] for key in rounds)
    if max(repeats.values(), default=0) >= MOST_REPEATS:
        return tr("I've stopped, because I kept repeating the same step.")
    return ""


def call_row(turn: Turn, item: Item, function: str, arguments: object) -> Call:
    """A row for whatever the model called, so that even a wrong call gets its result."""
    arguments = arguments if isinstance(arguments, dict) else {}
    return Call(
        conversation=turn.conversation,
        turn_id=turn.id,
        item_id=item.id,
        skill=str(arguments.get("skill_name") or function),
        action=str(arguments.get("action", "")),
        params=signatures.parse(arguments.get("params")),
        tainted=item.tainted,
    )
