"""Holding what the model says it did against what the action log shows.

The model marks each such sentence, in any language. Skills' English patterns, and the signs that
begin a receipt, catch the claims that it leaves unmarked. In other languages, code adds the plain
fact that nothing was done to any unmarked answer that could be taken for one.
"""

import re
from collections.abc import Iterable, Sequence

from sqlalchemy import select

from localgem.language import tr, tr_later
from localgem.markup import RECEIPT_SIGN, without_receipt_signs
from localgem.registry import receipts
from localgem.registry.catalogue import Catalogue
from localgem.registry.planning import CHANGES_NOTHING
from localgem.registry.pointing import own_words
from localgem.registry.wording import Message, is_english, significant, words_of
from localgem.services import Services
from localgem.skill import Claim
from localgem.store.tables import SUCCEEDED, Call, CallState, Kind, Turn

MARK = re.compile(r" ?\[did:? (earlier:? )?([\w-]+)(?:\.([\w-]+))?\]", re.IGNORECASE)
UNFINISHED_MARK = re.compile(r" ?\[(d(i(d[\w .:-]*)?)?)?\Z", re.IGNORECASE)
QUOTED = re.compile(
    r"```.*?```|`[^`\n]*`|\"[^\"\n]*\"|“[^”]*”|«[^»]*»|(?<!\w)['‘].*?['’](?!\w)|^>.*?$", re.S | re.M
)
# After a question, a promise is about what follows the answer.
PROMISE_AFTER_QUESTION = re.compile(r"(?<=\?)[^?]*?\bI(?:['’]ll| will)\b[^.!?\n]*")
QUESTION = re.compile("[?¿？؟]")
# The label of a correction in the log.
ADDED = "LocalGem added"
DID_NOTHING = "[did nothing]"
# In words.
SHORTEST_ORDER, MERE_WORDS, LONGEST_CLAIM = 3, 4, 40
MOST_RECALLED = 200
NOTHING_DONE = tr_later("_Nothing was changed or sent._")
NOT_DONE = tr_later("That wasn't done: my log shows no such action.")


def for_owner(text: str) -> str:
    """The model's words without its marks, and unable to pass for a receipt or a card."""
    return without_receipt_signs(UNFINISHED_MARK.sub("", MARK.sub("", text)))


def corrections(
    services: Services, catalogue: Catalogue, turn: Turn, said: str, calls: Sequence[Call]
) -> list[str]:
    """What must be said against each claim that no successful call of its kind bears out."""
    done = [call for call in calls if call.state in SUCCEEDED]
    changes = [call for call in done if call.receipt or call.effect not in CHANGES_NOTHING]
    items = services.log.items(turn.id)
    request = QUOTED.sub(
        "", "\n".join(i.text for i in items if i.kind in (Kind.TYPED, Kind.SPOKEN))
    )
    found = []
    for earlier, name, action in MARK.findall(said.replace(DID_NOTHING, "")):
        kinds = _kinds(name, action)
        before = earlier and _done_before(services, turn, kinds, said)
        if not before and not _any_of(done if action else changes, kinds):
            skill = catalogue.find(name)
            fitting = [c for c in skill.claims if kinds[0] in c.actions] if skill else []
            # The claim that is chiefly about this action names it first.
            fitting.sort(key=lambda claim: list(claim.actions).index(kinds[0]))
            found.append(fitting[0].correction if fitting else NOT_DONE)
    plain = PROMISE_AFTER_QUESTION.sub("", QUOTED.sub("", RECEIPT_SIGN.sub("", said)))
    for skill in catalogue:
        for claim in skill.claims:
            kinds = list(claim.actions or [skill.name])
            asked = bool(claim.asked and re.search(claim.asked, request, re.IGNORECASE))
            tried = any(call.skill == skill.name and call.state not in SUCCEEDED for call in calls)
            if _any_of(changes, kinds) or not _is_made(claim, plain, asked and not tried):
                continue
            # "Did you set it?" is answered by what an earlier turn did.
            looks_back = "?" in request or "[did earlier" in said
            if asked or not looks_back or not _done_before(services, turn, kinds, said):
                found.append(claim.correction)
    # A list of ticks is a checklist, but one alone at the top is a receipt.
    forged = RECEIPT_SIGN.match(said.strip()) and len(RECEIPT_SIGN.findall(said)) == 1
    if forged and not found and not any(call.receipt for call in done):
        found.append(NOT_DONE)
    return list(dict.fromkeys(found))


def with_evidence(services: Services, turn: Turn, said: str) -> str:
    """As `for_owner`, followed by the receipt of each earlier action that it refers to."""
    earlier = (_kinds(name, action) for earlier, name, action in MARK.findall(said) if earlier)
    calls = (_done_before(services, turn, kinds, said) for kinds in earlier)
    lines = dict.fromkeys(
        tr("Earlier: {receipt}", receipt=receipts.line(call))
        for call in calls
        if call and call.receipt
    )
    return "\n\n".join(filter(None, [for_owner(said), "\n".join(lines)]))


def may_pass_for_done(services: Services, turn: Turn, said: str, calls: Sequence[Call]) -> bool:
    """Whether an answer that has no mark, and that no pattern can read, may claim an action.

    Such an answer is a short statement in reply to an order, and echoes it or is a mere "done".
    """
    if MARK.search(said) or any(call.receipt or call.card_id for call in calls):
        return False
    items = services.log.items(turn.id)
    request = " ".join(item.text for item in items if item.kind in (Kind.TYPED, Kind.SPOKEN))
    asked, answer = (QUOTED.sub("", text).strip() for text in (request, said))
    if not asked or QUESTION.search(asked) or QUESTION.match(answer[-1:]):
        return False
    order, words = Message(asked), [word for word in words_of(answer) if word.isalpha()]
    if not words or len(words) > LONGEST_CLAIM or is_english(f"{asked} {answer}"):
        return False
    echoes = any(map(order.says, significant(words))) and not calls
    return order.length >= SHORTEST_ORDER and (echoes or len(words) <= MERE_WORDS)


def is_claim(catalogue: Catalogue, said: str) -> bool:
    said = said.replace(DID_NOTHING, "")
    patterns = (claim.said for skill in catalogue for claim in skill.claims)
    marked = MARK.search(said) or RECEIPT_SIGN.search(said)
    return bool(marked) or any(re.search(pattern, said, re.IGNORECASE) for pattern in patterns)


def _is_made(claim: Claim, said: str, asked: bool) -> bool:
    return bool(re.search(claim.said, said, re.IGNORECASE)) or (asked and "?" not in said)


def _any_of(calls: Iterable[Call], kinds: Sequence[str]) -> bool:
    return any(call.skill in kinds or f"{call.skill}.{call.action}" in kinds for call in calls)


def _kinds(skill: str, action: str) -> list[str]:
    return [f"{skill}.{action}" if action else skill]


def _done_before(services: Services, turn: Turn, kinds: Sequence[str], said: str) -> Call | None:
    """The earlier call of that kind whose receipt is most like the claim, unless it was undone."""
    named = (Call.skill + "." + Call.action).in_(kinds)
    changed = Call.skill.in_(kinds) & (Call.receipt != "")
    ran = Call.state.in_((*SUCCEEDED, CallState.UNDONE))
    earlier = select(Call).where(Call.turn_id < turn.id, ran, named | changed)
    # "It is already set" names nothing, and then the request decides.
    texts = MARK.sub("", said), own_words(services.log.items(turn.id)).text
    words = [set(significant(words_of(text))) for text in texts]

    def likeness(call: Call) -> list[int]:
        return [len(each.intersection(words_of(call.receipt))) for each in words]

    calls = services.db.all(earlier.order_by(Call.id.desc()).limit(MOST_RECALLED))
    best = max(calls, key=likeness, default=None)
    return best if best and best.state in SUCCEEDED else None
