"""What the owner pointed at or gave, worked out from the log and never from the model's say-so."""

import re
from collections.abc import Sequence
from functools import cached_property, partial
from math import inf

from sqlalchemy import select

from localgem.formatting import HOUR
from localgem.household import speaker_of
from localgem.language import english
from localgem.markup import find_urls
from localgem.registry.wording import Exposure, Message, words_of
from localgem.services import Services
from localgem.skill import Effect, Plan
from localgem.store.tables import SUCCEEDED, Authority, Call, Item, Kind, Origin, Turn, now

RECENT_TURNS, FEW_TURNS = 50, 5
# A message this soon after a receipt or an arrival follows straight on it.
STRAIGHT_ON = 3 * HOUR
LAST_QUESTION = re.compile(r"(?:[^.!?\n。！？]|\.(?=\w))+[?？]\W*\Z")
LONGEST_QUESTION = 300
OWN_WORDS = (Kind.TYPED, Kind.SPOKEN)


class Pointing:
    def __init__(self, services: Services, call: Call, turn: Turn | None) -> None:
        self._services, self._db, self._call, self._turn = services, services.db, call, turn

    def means(self, plan: Plan) -> bool:
        """Whether the owner pointed at all that this changes, and wrote all that it keeps."""
        exposure = self._exposure(plan)
        if plan.words and not self._wrote(plan, exposure):
            return False
        if plan.urls and not self.gave(plan.urls, ""):
            return False
        if plan.all_but is not None and exposure is Exposure.EARLIER and self._ticks(plan):
            return True
        if exposure is Exposure.EARLIER and self._refers_back(plan):
            return True
        return bool(plan.targets or plan.words) and all(
            target in self._at_hand
            or self.message.names(name, exposure)
            or self._agreed_to.names(name, exposure)
            for target, name in plan.targets.items()
        )

    def reworded(self, plan: Plan) -> bool:
        """Whether what it keeps is mostly the owner's, and only their wording has been lost."""
        kept = Message("\n".join(plan.targets.values()))
        return self._exposure(plan) is Exposure.EARLIER and self.message.is_gist(plan.words, kept)

    def dictated(self, text: str, *, roughly: bool = False) -> bool:
        """Whether the owner wrote this, and it is not their few words over and over."""
        holds = self.message.holds_roughly if roughly else self.message.holds
        return holds(text) and len(words_of(text)) <= 2 * self.message.length

    def wrote_what_others_see(self, plan: Plan) -> bool:
        """No word may come from an earlier message or from memory, since those are private."""
        return not plan.reveals or self.dictated(plan.reveals, roughly=True)

    def chose_who_sees(self, plan: Plan) -> bool:
        replied_to = {target for item in self._items for target in item.targets}
        return all(map(self.message.has_cue, plan.cues)) or bool(replied_to & {*plan.answers})

    @cached_property
    def message(self) -> Message:
        return own_words(self._items)

    def gave(self, urls: Sequence[str], task: str) -> bool:
        """Whether these very addresses and words are the owner's, and so cannot carry a leak."""
        said = [
            item.text for item in self._items if item.kind is not Kind.MODEL and not item.tainted
        ]
        if task and not any(task.strip().casefold() in text.casefold() for text in said):
            return False
        return bool(task or urls) and all(_bare(url) in self._addresses for url in urls)

    def _wrote(self, plan: Plan, exposure: Exposure) -> bool:
        if not self.message.keeps_sense(plan.words, exposure):
            return False
        if plan.verbatim and self.message.asks(plan.words):
            return False
        if plan.words == plan.reveals and self.message.holds_roughly(plan.words):
            return True
        if self.message.holds(plan.words) or exposure is not Exposure.EARLIER:
            return self.message.holds(plan.words)
        known = Item.kind.in_((*OWN_WORDS, Kind.RECALL)) & ~Item.tainted
        earlier = self._db.all(select(Item.text).where(Item.turn_id.in_(self._recent), known))
        kept = words_of("\n".join(plan.targets.values()))
        return self.message.holds(plan.words, kept, Message("\n".join(earlier)))

    def _refers_back(self, plan: Plan) -> bool:
        """As in "I don't need that reminder now", or "he weighs 15 now" after talk of the dog."""
        if len(plan.targets) != 1 or not self._before:
            return False
        [(target, name)] = plan.targets.items()
        if plan.extends:
            return own_words(self._services.log.items(self._before[0].id)).names(
                name, Exposure.EARLIER
            )
        if not any(map(self.message.has_phrase, [*plan.called, *english(plan.called)])):
            return False
        told = select(Call).where(Call.turn_id.in_(self._recent[:FEW_TURNS]), Call.receipt != "")
        told = told.filter_by(skill=self._call.skill).where(Call.state.in_(SUCCEEDED))
        calls = self._db.all(told.where(Call.at > now() - STRAIGHT_ON).order_by(Call.id))
        last = [call for call in calls if call.turn_id == calls[-1].turn_id]
        return {thing for call in last for thing in call.made or call.targets} == {target}

    def _ticks(self, plan: Plan) -> bool:
        """As in "got everything but the milk", or "got the first two" under the list."""
        named = partial(self.message.names, exposure=Exposure.EARLIER)
        spared = plan.all_but or ()
        if spared and all(map(named, spared)) and not any(map(named, plan.targets.values())):
            return True
        # "Milk and bread are on that receipt. Tick them off?"
        if all(
            Message(self._offer).names(name, Exposure.EARLIER) for name in plan.targets.values()
        ):
            return bool(plan.targets)
        views = (call for turn in self._before[:1] for call in self._calls_in(turn) if call.view)
        return bool(self._before) and set(plan.targets) <= {t for c in views for t in c.targets}

    @cached_property
    def _offer(self) -> str:
        """The end of the last answer, if that was a question and the owner has just said yes."""
        if not (self._before and self.message.agrees):
            return ""
        answers = [i for i in self._services.log.items(self._before[0].id) if i.kind is Kind.MODEL]
        end = answers[-1].text[-LONGEST_QUESTION:] if answers else ""
        return end if LAST_QUESTION.search(end) else ""

    @cached_property
    def _agreed_to(self) -> Message:
        return Message("".join(LAST_QUESTION.findall(self._offer)))

    def _exposure(self, plan: Plan) -> Exposure:
        """Looking at the very thing that is to change does not count."""
        own = set(plan.targets)
        brought = [i for i in self._items if i.tainted and i.kind is not Kind.MODEL]
        read = self._read_besides(own)
        elsewhere = any(call.skill != self._call.skill or _opens(call) for call in read)
        # In a group, what comes with no message is the others' earlier talk.
        is_group = speaker_of(self._call.conversation) is not None
        arrived = (item for item in brought if item.message_id or not is_group)
        if elsewhere or any(item.kind is Kind.OUTSIDE for item in arrived):
            return Exposure.FRESH
        return Exposure.LISTED if read or brought else Exposure.EARLIER

    def _read_besides(self, targets: set[str]) -> list[Call]:
        """The outside text that could have shaped the call: none from its own round can."""
        round_id = self._call.item_id
        first = min((c.id for c in self._calls if round_id and c.item_id == round_id), default=inf)
        seen = (call for call in self._calls if call.result_tainted and call.id < first)
        return [call for call in seen if not (call.targets and set(call.targets) <= targets)]

    @cached_property
    def _before(self) -> list[Turn]:
        """The last turn, and if that only looked at this skill's list, the one before it too."""
        # A message that brings something new is about that, and not about what came before it.
        if (
            (turn := self._turn) is None
            or not self.message.length
            or _brings_something(self._items)
        ):
            return []
        turns = select(Turn).filter_by(conversation=turn.conversation).where(Turn.id < turn.id)
        latest = self._db.all(turns.order_by(Turn.id.desc()).limit(2))
        if not (latest := [one for one in latest if now() - one.active_at <= STRAIGHT_ON]):
            return []
        log, look = self._services.log, (self._call.skill, Effect.READ)
        looked = {(call.skill, call.effect) for call in self._calls_in(latest[0])} == {look}
        return latest if looked and not _brings_something(log.items(latest[0].id)) else latest[:1]

    @cached_property
    def _calls(self) -> list[Call]:
        return self._calls_in(self._turn) if self._turn else []

    def _calls_in(self, turn: Turn) -> list[Call]:
        """A finished read stands for those that it made: the model saw only its result."""
        calls = self._services.log.calls(turn.id)
        reads = {c.id for c in calls if c.effect == Effect.READ and c.state in SUCCEEDED}
        return [c for c in calls if c.parent_id not in reads or c.effect != Effect.READ]

    @cached_property
    def _recent(self) -> list[int | None]:
        turns = select(Turn.id).filter_by(conversation=self._call.conversation, origin=Origin.OWNER)
        return [
            *self._db.all(turns.order_by(Turn.id.desc()).limit(RECENT_TURNS)),
            self._call.turn_id,
        ]

    @cached_property
    def _items(self) -> list[Item]:
        return self._services.log.items(self._turn.id) if self._turn else []

    @cached_property
    def _at_hand(self) -> set[str]:
        """What the owner replied to or just sent or saw, and what this turn itself has made."""
        if self._turn is None:
            return set()
        calls = self._calls
        found = {target for call in calls for target in call.made}
        if not self.message.length:
            return found
        found.update(target for item in self._items for target in item.targets)
        near = {target for turn in self._before for target in subjects(self._services, turn.id)}
        # A turn that sends for outside text is about that, unless it is the thing itself.
        read = self._read_besides(near)
        if any(call.skill != self._call.skill for call in read):
            return found
        # A reminder or an event is looked at in its skill's list, but a file by itself.
        listed = any(call.effect == Effect.READ for call in read)
        return found | {target for target in near if not (listed and target.startswith("path:"))}

    @cached_property
    def _addresses(self) -> set[str]:
        recent = self._recent
        words = select(Item.text).where(
            Item.turn_id.in_(recent), Item.kind != Kind.MODEL, ~Item.tainted
        )
        calls = select(Call.params).where(Call.turn_id.in_(recent))
        approved = self._db.all(calls.filter_by(authority=Authority.TAP, effect=Effect.FETCH))
        texts = [*self._db.all(words), *(str(params.get("url", "")) for params in approved)]
        # People leave out the scheme, so each bare word counts as an address too.
        given = [url for text in texts for url in (*find_urls(text), *text.split())]
        known = {_bare(word.rstrip(".,;:!?")) for word in given if "." in word}
        known.update(
            _bare(u) for us in self._db.all(calls.with_only_columns(Call.found)) for u in us
        )
        # A fragment may be left out, but not added: a page's script can read it.
        return known | {_bare(address.partition("#")[0]) for address in known}


def own_words(items: Sequence[Item]) -> Message:
    return Message("\n".join(i.text for i in items if i.kind in OWN_WORDS and not i.tainted))


def subjects(services: Services, turn_id: int) -> set[str]:
    """What arrived in a turn, and what its receipts told of."""
    arrived = {target for item in services.log.items(turn_id) for target in item.targets}
    arrived.add(f"turn:{turn_id}")
    done = [c for c in services.log.calls(turn_id) if c.receipt and c.state in SUCCEEDED]
    # The receipt of an Undo is about what it took back.
    undone = (t.removeprefix("call:") for c in done for t in c.targets if t.startswith("call:"))
    done += filter(None, (services.db.get(Call, int(number)) for number in undone))
    changed = [call.targets for call in done if call.effect != Effect.WORK]
    receipts = [f"call:{call.id}" for call in done]
    return arrived.union(receipts, *changed, *(call.made for call in done))


def _brings_something(items: Sequence[Item]) -> bool:
    return any(i.kind is Kind.OUTSIDE or (i.kind is Kind.NOTE and i.message_id) for i in items)


def _opens(call: Call) -> bool:
    """Whether it read a thing itself, and did not only show a list whose rows it names."""
    return any(not call.view or target.startswith("path:") for target in call.targets)


def _bare(url: str) -> str:
    address = url.removeprefix("https://").removeprefix("http://")
    host, _, path = address.partition("/")
    return f"{host.lower().removeprefix('www.')}/{path}".removesuffix("/")
