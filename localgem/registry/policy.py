"""When an action needs the owner's tap."""

import json
from dataclasses import dataclass

from sqlalchemy import func, select

from localgem.formatting import count, named
from localgem.host.masking import PLACEHOLDER
from localgem.kit.committing import COMMIT
from localgem.language import english, tr, tr_later, trn
from localgem.registry import trust
from localgem.registry.planning import Planned
from localgem.registry.pointing import Pointing
from localgem.services import Services
from localgem.skill import Effect
from localgem.store.tables import Authority, Call, CallState, Origin, Outgoing, Turn

MOST_ADDITIONS = 10
MOST_FILES_SENT = 20
# The grant that a tap on a card of too many additions gives.
MORE_ADDITIONS = tr_later("more additions")
# Among a waiting call's scopes, it marks that the others may be trusted for good.
LASTING = "lasting"
LATE = tr_later("You asked for this over an hour ago, and it may no longer be wanted.")
NOT_OWN_WORDS = tr_later(
    "You allow this for what you ask in your own words. These aren't all yours, and I have read "
    "text from outside, so I'm checking first."
)


@dataclass(frozen=True)
class Verdict:
    """Either on whose word the call runs, or why it must ask."""

    authority: str = ""
    reason: str = ""
    # What "Allow for this task" would grant.
    scopes: tuple[str, ...] = ()
    # How many additions it counts for.
    additions: int = 0


@dataclass(frozen=True)
class Judged:
    planned: Planned
    verdict: Verdict


def judge(services: Services, planned: Planned) -> Judged:
    call, plan, verdict = planned.call, planned.plan, _verdict(services, planned)
    if verdict.reason and call.turn_id and plan.verbatim and plan.verbatim.run:
        own = Planned(call, planned.action, plan.verbatim, plan.verbatim.run)
        reworded = Pointing(services, call, services.log.turn(call.turn_id)).reworded(plan)
        if reworded and not (unasked := _verdict(services, own)).reason:
            return Judged(own, unasked)
    for other in trust.stand_ins(services, planned) if verdict.reason else ():
        if (unasked := _verdict(services, other)).authority == Authority.TRUST:
            return Judged(other, unasked)
    return Judged(planned, verdict)


def _verdict(services: Services, planned: Planned) -> Verdict:
    call = planned.call
    if reason := _always_asks(services, call, planned.effect):
        return Verdict(reason=reason)
    # Read afresh, since a grant may have been revoked.
    turn = services.log.turn(call.turn_id) if call.turn_id else None
    authority = Authority.JOB if turn and turn.origin is Origin.JOB else Authority.MESSAGE
    if planned.effect is Effect.READ:
        return Verdict(authority)
    pointing = Pointing(services, call, turn)
    scopes = (
        tuple(f"{call.skill}: {english(scope)}" for scope in planned.plan.scopes) if turn else ()
    )
    additions = 0
    if planned.effect in (Effect.WORK, Effect.CHANGE) and call.tainted:
        # However many things it holds, a list that the owner dictated is one addition.
        dictated = planned.effect is Effect.WORK and pointing.dictated(planned.plan.words)
        additions = 1 if dictated else planned.plan.additions
    reason = _trust_reason(planned, turn, pointing)
    if not reason and turn and (excess := _excess(services, planned, additions, pointing)):
        scopes = (MORE_ADDITIONS,)
        reason = tr(
            "That makes more than {things}, so I'm checking that you want them. Approving also "
            "lets this task add the rest.",
            things=excess,
        )
    if not reason:
        return Verdict(authority, additions=additions)
    if MORE_ADDITIONS not in scopes and trust.was_denied(services, call, scopes):
        return Verdict(reason=reason)
    if turn and scopes and set(scopes) <= set(turn.grants):
        return Verdict(Authority.GRANT)
    if turn and scopes and MORE_ADDITIONS not in scopes and planned.plan.lasting:
        if trust.covers(services, planned, turn, pointing):
            return Verdict(Authority.TRUST)
        if set(scopes) <= services.permissions.trusted.keys():
            reason = tr(LATE) if turn.late else tr(NOT_OWN_WORDS)
        if any(services.permissions.trusted.get(scope, 0) is not None for scope in scopes):
            scopes += (LASTING,)
    return Verdict(reason=reason, scopes=scopes)


def _excess(services: Services, planned: Planned, additions: int, pointing: Pointing) -> str:
    """The limit that this call would pass, with those before it in its turn."""
    call, effect, db = planned.call, planned.effect, services.db
    if not call.tainted or effect not in (Effect.WORK, Effect.CHANGE):
        return ""
    # Changes rest on the owner's words, so a long message may ask for more of them.
    most = max(MOST_ADDITIONS, pointing.message.length if effect is Effect.CHANGE else 0)
    so_far = select(func.total(Call.additions)).filter_by(turn_id=call.turn_id, effect=effect)
    if additions and (db.first(so_far) or 0) + additions > most:
        return count(most, "change") if effect is Effect.CHANGE else count(most, "addition")
    # Counted in the outbox, since an action that sends a file need not claim an addition.
    sent = select(func.count(Outgoing.file)).filter_by(conversation=call.conversation)
    if (db.first(sent.filter_by(turn_id=call.turn_id)) or 0) >= MOST_FILES_SENT:
        return trn("{n} file sent to you", "{n} files sent to you", MOST_FILES_SENT)
    return ""


def _always_asks(services: Services, call: Call, effect: Effect) -> str:
    """Reasons that no grant overrides."""
    # The code whose files these are has had that tap.
    if services.permissions.level(call.skill) == "ask" and call.action != COMMIT:
        return tr("You set {skill} to ask first.", skill=named(call.skill))
    if effect is Effect.READ:
        return ""
    if PLACEHOLDER.search(json.dumps(call.params)):
        return tr("It uses a secret that was hidden from the model, and will get the real value.")
    unknown = select(Call.id).filter_by(
        state=CallState.UNKNOWN, turn_id=call.turn_id, skill=call.skill, action=call.action
    )
    if effect is not Effect.FETCH and call.turn_id and services.db.first(unknown):
        return tr("An earlier attempt was interrupted and may already have happened.")
    return ""


def _trust_reason(planned: Planned, turn: Turn | None, pointing: Pointing) -> str:
    effect, plan, tainted = planned.effect, planned.plan, planned.call.tainted
    in_job = turn is not None and turn.origin is Origin.JOB
    if effect is Effect.FETCH:
        # In a call, the voice may be a video's or a visitor's.
        trusted = not tainted and not (turn and turn.route == "live")
        dictated = plan.words and not (plan.urls or plan.task) and pointing.dictated(plan.words)
        if trusted or dictated or pointing.gave(plan.urls, plan.task):
            return ""
        return tr(
            "This goes out to the web, and isn't quite what you typed, so I'm checking first."
        )
    if effect is Effect.ACT:
        return tr("I always check before doing this.")
    if turn and turn.late and not in_job:
        return tr(LATE)
    if effect is Effect.CHANGE and in_job:
        return tr("A scheduled job can't change things by itself.")
    if tainted and not pointing.wrote_what_others_see(plan):
        return tr(
            "Others in your household will see this, and it isn't quite what you typed, so I'm "
            "checking first."
        )
    if tainted and not pointing.chose_who_sees(plan):
        return tr("Others in your household will see this, so I'm checking that you meant them to.")
    if effect is Effect.CHANGE and tainted and not pointing.means(plan):
        if plan.words:
            return tr("Some of this isn't in your own words, so I'm checking before I keep it.")
        return tr("Your message doesn't name this, so I'm checking that it's the one you mean.")
    return ""
