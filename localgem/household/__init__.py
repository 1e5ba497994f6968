"""The people who share an install, as one agent sees them.

Each person has an agent in a folder of their own, and one more agent holds what they share. No
agent can read another person's: it can only hand it something. With nobody invited, the rest of
this package is never loaded.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal, Protocol

from localgem.errors import Problem
from localgem.language import tr
from localgem.settings import HANDED, Settings
from localgem.store.inbox import Inbox
from localgem.store.tables import now

if TYPE_CHECKING:
    from localgem.household.roster import Roster
    from localgem.household.spending import Pool


class Role(StrEnum):
    OWNER = "owner"
    MEMBER = "member"
    SHARED = "shared"


@dataclass(frozen=True)
class Person:
    # Their Telegram id.
    id: int
    # One word that nobody else in the household has.
    name: str
    is_owner: bool = False


@dataclass(frozen=True)
class Spending:
    # None for the shared agent.
    person: Person | None
    today: float
    share: float


class Install(Protocol):
    """What the agents of one process have in common."""

    @property
    def roster(self) -> "Roster | None": ...

    def start_roster(self) -> "Roster": ...

    def pool(self) -> "Pool | None": ...

    def shared_context(self, skill: str) -> Any: ...

    def wake(self, person: Person) -> None: ...

    def chosen_language(self, person: Person) -> str: ...


_speaker: ContextVar[int | None] = ContextVar("speaker", default=None)


def speaker_of(conversation: str) -> int | None:
    """In a group each member has a conversation of their own, named "<chat>@<their id>"."""
    speaker = conversation.partition("@")[2]
    return int(speaker) if speaker.isdecimal() else None


def chat_of(conversation: str) -> str:
    return conversation.partition("@")[0]


class Household:
    def __init__(self, settings: Settings, install: Install) -> None:
        self._settings, self._install = settings, install
        self.role = Role.OWNER
        if not settings.is_owners:
            self.role = Role.MEMBER if settings.owner_id else Role.SHARED

    @property
    def has_computer(self) -> bool:
        """Only the owner's agent may reach the computer."""
        return self.role is Role.OWNER

    def require_computer(self) -> None:
        """For an action that reaches the computer only with some of its parameters."""
        if not self.has_computer:
            raise Problem(owners_only())

    @property
    def is_shared(self) -> bool:
        return self.role is Role.SHARED

    @property
    def people(self) -> Sequence[Person]:
        """The owner and then the members. Until there is a member or a group, it is empty."""
        return roster.people if (roster := self._install.roster) else ()

    @property
    def me(self) -> Person | None:
        """Whose agent this is, among `people`. The shared one is nobody's."""
        if self.role is Role.OWNER:
            return next(iter(self.people), None)
        return self.person(self._settings.owner_id or 0)

    @property
    def speaker(self) -> Person | None:
        """Who is being served: `me`, or in the shared agent the one who is asking in a group."""
        return self.person(_speaker.get() or 0) if self.role is Role.SHARED else self.me

    @property
    def speakers_language(self) -> str:
        """In a group, the name of the one that they have asked to be answered in, if any."""
        speaker = self.role is Role.SHARED and self.speaker
        return self._install.chosen_language(speaker) if speaker else ""

    @contextmanager
    def serving(self, conversation: str) -> Iterator[None]:
        """Work for a group conversation's speaker, also in the tasks that are started meanwhile."""
        before = _speaker.set(speaker_of(conversation))
        try:
            yield
        finally:
            _speaker.reset(before)

    def inherited(self, conversation: str) -> str:
        """That conversation, or if its speaker has left, the owner's in the same group."""
        speaker = speaker_of(conversation)
        if speaker and self.people and not self.person(speaker):
            return f"{chat_of(conversation)}@{self.people[0].id}"
        return conversation

    @property
    def others(self) -> list[Person]:
        me = self.me
        return [person for person in self.people if person != me]

    def person(self, id: int) -> Person | None:
        return next((person for person in self.people if person.id == id), None)

    def named(self, name: str) -> Person:
        for person in self.people:
            if person.name.casefold() == name.strip().casefold():
                return person
        if not self.people:
            raise Problem(tr("Nobody else is in the household. /invite adds someone."))
        names = ", ".join(person.name for person in self.people)
        raise Problem(tr("The household has no {name}. It has: {names}.", name=name, names=names))

    def member(self, id: int | None) -> Person:
        """Someone who can be removed, or with None this agent's own person."""
        if not (person := self.me if id is None else self.person(id)):
            raise Problem(tr("They are no longer in the household."))
        if person.is_owner:
            raise Problem(tr("{name} is the household's owner, not a member.", name=person.name))
        return person

    def shared_context(self, skill: str) -> Any:
        """For `Context.in_shared`."""
        return self._install.shared_context(skill) if self.people else None

    def hand(self, to: Person, receiver: str, key: str, /, **arguments: Any) -> None:
        """Have a person's agent run the `@skill.receiver` named "<skill>.<function>".

        It is on disk once this returns, and waits there while that agent cannot take it. A `key`
        that this agent has handed them in the past week is ignored, so a repeat is safe. Nothing
        comes back. `arguments` are JSON.
        """
        from localgem.household import handing

        if not ((roster := self._install.roster) and to in roster.people):
            raise Problem(tr("{name} is no longer in the household.", name=to.name))
        handing.leave(roster.handed_to(to), self.speaker, receiver, key, arguments)
        self._install.wake(to)

    def take_handed(self, inbox: Inbox, conversation: str) -> None:
        """Move what was handed to this agent into its inbox."""
        if (roster := self._install.roster) and self.role is not Role.SHARED:
            from localgem.household import handing

            home = roster.folder if self.role is Role.OWNER else self._settings.home
            handing.take(home / HANDED, inbox, conversation)

    def invite(self, owner_id: int, first_name: str, zone: str) -> str:
        """A code that lets one person in."""
        self._require_owner()
        return self._install.start_roster().invite(owner_id, first_name, zone)

    def is_invitation(self, code: str) -> bool:
        return bool((roster := self._install.roster) and roster.was_issued(code))

    def spending(self) -> list[Spending]:
        """For the owner: that of each member, and of the shared agent if it has any."""
        self._require_owner()
        uses = map(self._spending_of, [*self.others, None])
        return [use for use in uses if use.person or use.today]

    def set_share(self, member: Person, dollars: float | None) -> None:
        self._require_owner()
        self._install.start_roster().change(member.id, share=dollars)

    def part(self, member: Person, data: Literal["export", "wipe"]) -> None:
        """End a membership at once. The bot then sends their data, if so chosen, and erases it."""
        if member != self.me:
            self._require_owner()
        self._install.start_roster().part(member.id, data, [now(), self._spending_of(member).today])
        self._install.wake(member)

    def _spending_of(self, member: Person | None) -> Spending:
        roster, pool = self._install.start_roster(), self._install.pool()
        assert pool is not None
        home = roster.home_of(member) if member else roster.shared_home
        today = pool.spent_at(home, pool.terms.midnight)
        return Spending(member, today, pool.share_of(member.id if member else None))

    def _require_owner(self) -> None:
        if self.role is not Role.OWNER:
            raise Problem(tr("Only the owner can change the household."))


def owners_only() -> str:
    return tr("That needs the computer that I run on, so only its owner can ask me for it.")
