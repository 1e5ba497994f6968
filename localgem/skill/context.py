"""All that a skill can reach. The owner's settings apply to whatever it does through this."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from pathlib import Path
from typing import Any, Protocol, TypeVar

from localgem.errors import Problem
from localgem.formatting import size
from localgem.gemini.client import Gemini
from localgem.gemini.models import Role
from localgem.gemini.structured import ask_model
from localgem.host.folders import Folders
from localgem.host.media import delivery_kind
from localgem.host.network import Network
from localgem.host.trash import Trash
from localgem.household import Household, speaker_of
from localgem.language import tr
from localgem.services import Services
from localgem.settings import Settings
from localgem.skill.values import Denied, Effect, Result
from localgem.store.blobs import Blobs
from localgem.store.database import Database
from localgem.store.forgetting import Erasure, Forgetting, Scrub
from localgem.store.history import History
from localgem.store.jobs import Jobs
from localgem.store.outbox import Button, Enclosure, FileKind
from localgem.store.position import Position
from localgem.store.preferences import Level, Preferences
from localgem.store.questions import Answer, Question
from localgem.store.steering import Listener
from localgem.store.tables import Json, Origin, now

T = TypeVar("T")


@dataclass(frozen=True)
class TurnInfo:
    id: int
    title: str
    # The message that began it, the same for that message's edits.
    source: str
    origin: Origin


@dataclass(frozen=True)
class CallInfo:
    id: int
    skill: str
    action: str
    params: Any
    # When it was asked for. A plan that counts from this stays the same until the tap.
    at: float
    tainted: bool
    by_model: bool
    # These two are empty until it has been planned.
    title: str
    effect: str
    # Whether the owner tapped its own card or spelt it out, as opposed to a grant's covering it.
    approved: bool = False


@dataclass(frozen=True)
class Tapped:
    """The message whose button was pressed."""

    token: str
    slot: str
    text: str
    links: Sequence[str]
    buttons: Sequence[Json]


class Caller(Protocol):
    async def call_from(
        self, ctx: "Context", skill: str, action: str, params: Any, *, may_ask: bool
    ) -> Any: ...

    async def check(self, skill: str, action: str, params: Any) -> Effect: ...

    async def preview(self, ctx: "Context", path: Path) -> Result: ...

    def descriptions(self) -> dict[str, str]: ...

    def accounts(self) -> list[str]: ...

    def provider(self, skill: str) -> str: ...

    def forget_hooks(self) -> list[Callable[[Scrub], None]]: ...


@dataclass(frozen=True)
class Context:
    """The first argument of everything that a skill declares."""

    _services: Services
    _gate: Caller
    skill: str = ""
    conversation: str = ""
    turn: TurnInfo | None = None
    call: CallInfo | None = None
    tapped: Tapped | None = None
    # The command's message, and when it was sent, which after an outage may be long ago.
    source: str = ""
    sent_at: float = field(default_factory=now)
    # Whether this is periodic work, whose messages nobody is waiting for.
    periodic: bool = False
    # Whether this is a receiver's, whose arguments are someone else's words.
    handed: bool = False
    # The shared agent's database, if `db` is that in place of this agent's own.
    _shared_db: Database | None = None

    @property
    def tainted(self) -> bool:
        """Whether outside text may have shaped this call."""
        return self.handed or bool(self.call and self.call.tainted)

    @property
    def in_job(self) -> bool:
        return self.turn is not None and self.turn.origin is Origin.JOB

    @property
    def turn_id(self) -> int | None:
        return self.turn.id if self.turn else None

    @property
    def settings(self) -> Settings:
        return self._services.settings

    @property
    def household(self) -> Household:
        return self._services.household

    @property
    def zone(self) -> tzinfo:
        """Each use is a query, so read it before a long loop."""
        return self._services.zone

    @property
    def position(self) -> Position | None:
        """Where the owner is, while they share a live location. Never store or return it."""
        return self._services.location.current

    @property
    def is_quiet(self) -> bool:
        return self._services.notices.is_quiet()

    @property
    def summary_is_due(self) -> bool:
        """Whether a nudge should wait a moment, because a summary may be about to tell of it."""
        return self._services.notices.summary_is_due()

    @property
    def told_today(self) -> set[str]:
        """The targets that need no nudge today; see `note_told`."""
        return self._services.notices.told_today()

    @property
    def folders(self) -> Folders:
        return self._services.folders

    @property
    def trash(self) -> Trash:
        return self._services.trash

    @property
    def blobs(self) -> Blobs:
        return self._services.blobs

    @property
    def network(self) -> Network:
        return self._services.network

    @property
    def gemini(self) -> Gemini:
        return self._services.gemini

    @property
    def db(self) -> Database:
        """SQLite, without the tables of the core and of other skills."""
        return self._shared_db or self._services.db.seen_by(self._gate.provider(self.skill))

    @property
    def is_shared(self) -> bool:
        """Whether `db` is the household's, which all its people read and write."""
        return self._shared_db is not None or self.household.is_shared

    @property
    def state(self) -> Preferences:
        """Small stored values of this skill's own."""
        return Preferences(self._services.db, self.settings, self.skill)

    @property
    def preferences(self) -> Preferences:
        """Small stored values that all skills share, such as the owner's `place`."""
        return Preferences(self._services.db, self.settings)

    @property
    def jobs(self) -> Jobs:
        return Jobs(self._services.db, self._services.inbox, self._services.log, self.skill)

    @property
    def history(self) -> History:
        """What was said and done, to read only."""
        return History(self._services.db, self.conversation)

    @property
    def allowed_since(self) -> float:
        """When the owner last lifted a limit from this skill, or 0."""
        return self._services.permissions.lifted_at(self.skill)

    @property
    def plays_voice(self) -> bool:
        """Whether this chat can play a voice note."""
        return self._services.channels.of(self.conversation).plays_voice

    @property
    def bot_is_stopped(self) -> bool:
        """Whether this chat goes on without the bot, so that nothing due can be sent for now."""
        return self._services.channels.of(self.conversation).holds_notices

    @property
    def stop_buttons(self) -> list[Button]:
        """A Stop button for this task, if this is one, to go under a message of its progress."""
        return [Button(tr("Stop"), "stop_task", (self.turn.id,))] if self.turn else []

    @property
    def turned_off(self) -> bool:
        """For work that cleans up `despite="off"`."""
        return self.level_of(self.skill) == "off"

    def level_of(self, skill: str) -> Level:
        """What the owner has set a skill to, for work that uses something of that skill's."""
        return self._services.permissions.level(skill)

    def shared(self, make: Callable[..., T], *arguments: Any) -> T:
        """This agent's one `make(*arguments)`, made at first use, such as a pool or a cache."""
        return self._services.shared.get(make, *arguments)

    def in_chat(self, conversation: str = "") -> "Context | None":
        """For periodic work: the context that reaches that chat or the main one, if any does."""
        reached = self._services.channels.reach(conversation)
        return replace(self, conversation=reached) if reached else None

    def in_shared(self) -> "Context | None":
        """This skill's context in the household's shared agent, or None while nothing is shared.

        It has that agent's tables, state and folders, and no chat. All that it holds is outside
        text to everyone.
        """
        shared: Context | None = self.household.shared_context(self.skill)
        return shared

    def with_shared_db(self) -> "Context | None":
        """This person's context, chat and clock, but with the `db` of `in_shared`."""
        if self.is_shared:
            return self
        return replace(self, _shared_db=shared.db) if (shared := self.in_shared()) else None

    def say(
        self,
        markdown: str,
        *,
        buttons: Sequence[Button] = (),
        links: Collection[str] = (),
        file: Enclosure | None = None,
        slot: str = "",
        tainted: bool = False,
    ) -> None:
        """Send the owner a message; a second one with the same `slot` edits the first."""
        services = self._services
        content: Json = {"buttons": buttons, "links": links, "file": file, "slot": slot}
        content["tainted"] = tainted or self.tainted
        if self.periodic:
            self.notify(markdown, **content)
        else:
            services.outbox.post(self.conversation, markdown, turn_id=self.turn_id, **content)

    def amend(
        self, markdown: str, *, buttons: Sequence[Button] = (), tainted: bool = False
    ) -> None:
        """Rewrite the tapped message, or for a command send a new one."""
        slot, links = (self.tapped.slot, self.tapped.links) if self.tapped else ("", [])
        self.say(markdown, buttons=buttons, links=links, slot=slot, tainted=tainted)

    def notify(
        self,
        markdown: str,
        *,
        timed: bool = False,
        about: str = "",
        heading: str = "",
        note: str = "",
        tainted: bool = True,
        **content: Any,
    ) -> None:
        """Tell the owner something unasked, and log it so that their reply makes sense.

        It waits out quiet hours unless the owner `timed` it. Those that wait and are `about` one
        target become one message, under one `heading`. The model sees `note`, or else the text.
        `content` is as for `say`.
        """
        reached = self._services.channels.reach(self.conversation)
        self._services.notices.post(
            self.skill,
            reached or self.conversation,
            markdown,
            wait=not reached or (not timed and self._services.notices.is_quiet()),
            about=about,
            heading=heading,
            note=note,
            tainted=tainted or self.tainted,
            **content,
        )

    def withdraw(self, about: str) -> None:
        """Drop the notices about a target that are still waiting."""
        self._services.notices.withdraw(self.skill, about)

    def note_told(self, targets: Collection[str]) -> None:
        """The owner has just been told of these, so that a nudge today would be a repeat."""
        self._services.notices.note_told(targets)

    def drop_results(self, action: str, before: float) -> None:
        """Take an action's old results out of the log, where their source allows no archive."""
        self._services.log.drop_results(self.skill, action, before)

    def enclose(self, content: Path | bytes, name: str, kind: FileKind = "document") -> Enclosure:
        """A copy of a file for `say` or a `Question`. Blocks: use a thread."""
        return self._services.outbox.enclose(content, name, kind)

    async def send_file(self, path: Path, caption: str = "", *, as_document: bool = False) -> str:
        """Send a file under its own name, a picture as a photo. Returns the name."""
        name, length = self.folders.original_name(path), path.stat().st_size
        largest = self._services.channels.of(self.conversation).largest_file
        if not length:
            raise Problem(tr("{name} is empty, and an empty file cannot be sent.", name=name))
        if length > largest:
            raise Problem(
                tr(
                    "{name} is {size}, and the chat takes {most} at most. Compress or split it, "
                    "or open it on the computer: {path}",
                    name=name,
                    size=size(length),
                    most=size(largest),
                    path=path,
                )
            )
        kind = "document" if as_document else await asyncio.to_thread(delivery_kind, path)
        self.say(
            caption, file=await asyncio.to_thread(self.enclose, path, name, kind), tainted=True
        )
        return name

    def forget(self, erasure: Erasure) -> bool:
        """Wipe something from the log, from every skill's copies and from the disk, for good.

        It takes an approved `act` or the owner's own tap. False means that the file is busy, and
        will be rewritten shortly. Blocks: use a thread.
        """
        forgetting = Forgetting(self._services.db, self._services.preferences)
        call_id = self.call.id if self.call else 0
        if not (forgetting.is_approved(call_id) if self.call else self.tapped):
            raise Denied(tr("Nothing was forgotten, because that takes the owner's tap."))
        return forgetting.erase(erasure, self.skill, call_id, self._gate.forget_hooks())

    def wake(self) -> None:
        """Run this skill's periodic work that is `after_changes` now. Any thread may call it."""
        self._services.changed.add(self.skill)

    def to_background(self) -> None:
        """Free the chat for other messages, because this will take a while."""
        if self.turn:
            self._services.log.to_background(self.turn.id)
            self._services.inbox.ready.add(self.conversation)

    def listen(self, task: str) -> AbstractContextManager[Listener]:
        """Let the owner steer a task. Await the listener's `heard()` before each of its steps."""
        return self._services.steering.listen(self.conversation, self.turn_id, task)

    def allow_follow_ups(self, scopes: Sequence[str], seconds: float) -> None:
        """Trust an approved plan's `lasting` scopes for a while, as its card must have said."""
        granted = [f"{self.skill}: {scope}" for scope in scopes]
        self._services.permissions.trust(granted, now() + seconds)

    def revoke_grants(self, skill: str) -> None:
        """End the lasting trust in a skill that is gone, so that no namesake inherits it."""
        for scope in self._services.permissions.trusted:
            if scope.startswith(f"{skill}: "):
                self._services.permissions.distrust(scope)

    async def ask(self, question: Question) -> Answer:
        if speaker_of(self.conversation):
            raise Problem(tr("That only works in our private chat."))
        self.to_background()
        return await self._services.questions.ask(self.conversation, question)

    async def ask_model(
        self, instructions: str, *content: str | Json, answer: type[T], role: Role = "lite"
    ) -> T:
        """One model call. `answer` is `str`, or a TypedDict that the answer is checked against."""
        return await ask_model(
            self.gemini, self.skill, instructions, content, answer, role, self.turn_id
        )

    async def run(self, skill: str, action: str, /, **params: Any) -> Any:
        """Call another action through the gate, and return its data or raise `Problem`."""
        return await self._gate.call_from(self, skill, action, params, may_ask=True)

    async def run_without_tap(self, skill: str, action: str, /, **params: Any) -> Any:
        """As `run`, but where that would show a card this raises `NeedsTap`."""
        return await self._gate.call_from(self, skill, action, params, may_ask=False)

    async def check(self, skill: str, action: str, params: Any) -> Effect:
        """The action's declared effect, or `Problem` unless the parameters fit. Nothing runs."""
        return await self._gate.check(skill, action, params)

    async def preview(self, path: Path) -> Result:
        """A file's first part for the model, as it is shown when the owner sends it."""
        return await self._gate.preview(self, path)

    def skills(self) -> dict[str, str]:
        """Every skill's name and description."""
        return self._gate.descriptions()

    def accounts(self) -> list[str]:
        """The skills that have an account connected."""
        return self._gate.accounts()
