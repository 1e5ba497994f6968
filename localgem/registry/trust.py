"""What a lasting grant covers: never a call that outside text may have written."""

import re
from collections.abc import Sequence

from localgem.language import english
from localgem.registry.planning import Planned
from localgem.registry.pointing import Pointing
from localgem.services import Services
from localgem.store.tables import Call, CallState, Kind, Turn

SENTENCE_END = re.compile(r"[.!?]\s|[\n。！？]")
ADDRESS = re.compile(r"(?:https?://)?(?:www\.)?([\w-]+(?:[.:][\w-]+)+)\S*")
# What may be left off a sentence without changing what it asks for.
COURTESIES = re.compile(
    r"\b(?:please|thanks|ok|okay|now|next|then|and|also|can|could|you|go|to|open|on|at|in)\b|\W"
)


def covers(services: Services, planned: Planned, turn: Turn, pointing: Pointing) -> bool:
    call, plan = planned.call, planned.plan
    scopes = {f"{call.skill}: {english(scope)}" for scope in plan.scopes}
    if turn.late or not scopes <= services.permissions.trusted.keys():
        return False
    if not call.tainted or plan.only_reads:
        return True
    if plan.urls and not pointing.gave(plan.urls, ""):
        return False
    if not plan.task:
        return bool(plan.words) and pointing.dictated(plan.words)
    items = services.log.items(turn.id)
    own = (i.text for i in items if i.kind in (Kind.TYPED, Kind.SPOKEN) and not i.tainted)
    return any(_is_whole_sentences(plan.task, message, english(plan.scopes)) for message in own)


def was_denied(services: Services, call: Call, scopes: Sequence[str]) -> bool:
    """Whether the owner has said no to any of these in this turn, which outweighs a grant."""
    calls = services.log.calls(call.turn_id) if call.turn_id and scopes else []
    # A card with lines that cannot be granted keeps no scopes.
    return any(
        set(scopes) & set(each.scopes) if each.scopes else _is_alike(each, call)
        for each in calls
        if each.state is CallState.DENIED
    )


def stand_ins(services: Services, planned: Planned) -> list[Planned]:
    call, plan = planned.call, planned.plan
    calls = services.log.calls(call.turn_id) if call.turn_id and plan.instead else []
    # If the model has split a message into tasks, each would otherwise do the whole of it.
    alone = sum(_is_alike(each, call) for each in calls) == 1
    usable = (other for other in plan.instead if alone or other.task == plan.task)
    return [Planned(call, planned.action, other, other.run) for other in usable if other.run]


def _is_alike(one: Call, other: Call) -> bool:
    return (one.skill, one.action) == (other.skill, other.action)


def _is_whole_sentences(task: str, message: str, scopes: Sequence[str]) -> bool:
    """A part of a sentence can mean its opposite, as "delete it" does in "don't delete it"."""
    task = task.casefold().strip().rstrip(".!?")
    before, found, after = message.casefold().partition(task) if task else ("", "", "")
    rest = f"{SENTENCE_END.split(before)[-1]} {SENTENCE_END.split(after)[0]}"
    rest = ADDRESS.sub(lambda m: "" if any(s.startswith(m[1]) for s in scopes) else m[0], rest)
    return bool(found) and not COURTESIES.sub("", rest)
