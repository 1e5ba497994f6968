"""Wiring: one agent, behind whichever channels are added to it, and the agents of one process."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from localgem.agent import chat_skill, groups, housekeeping
from localgem.agent.commands import basics, connecting, members, oversight, spending, upkeep, work
from localgem.agent.controls import Controls
from localgem.agent.dispatcher import Dispatcher
from localgem.agent.periodic import PeriodicWork
from localgem.agent.safekeeping import Safekeeper
from localgem.agent.turns import Turns
from localgem.errors import Damaged
from localgem.formatting import HOUR
from localgem.gemini.client import Gemini
from localgem.gemini.transport import Transport
from localgem.host.folders import Folders
from localgem.host.network import Network
from localgem.host.trash import Trash
from localgem.household import Household, Person, Role
from localgem.language import Language
from localgem.registry.discovery import Discovered
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.settings import ROSTER, Settings
from localgem.skill import Context, Skill
from localgem.store import backups
from localgem.store.blobs import Blobs
from localgem.store.database import CORE, DATABASE, Database
from localgem.store.forgetting import Forgetting
from localgem.store.inbox import Inbox
from localgem.store.log import Log
from localgem.store.notices import Notices
from localgem.store.outbox import Outbox
from localgem.store.preferences import LANGUAGE, Permissions, Preferences
from localgem.store.questions import Questions
from localgem.store.steering import Steering
from localgem.tasks import Tasks, Wakeups, invoke, widen_thread_pool

if TYPE_CHECKING:
    from localgem.household.roster import Roster

logger = logging.getLogger(__name__)


class App:
    def __init__(
        self,
        settings: Settings,
        extra_skills: Iterable[Skill] = (),
        *,
        for_skill: str = "",
        agents: "Agents | None" = None,
    ) -> None:
        """With `for_skill` it runs that skill's actions and is never started, so it loads less.

        It is one of `agents`, or else the first of its own, which then close with it.
        """
        self._agents, self._closes_all = agents or Agents(settings, extra_skills), agents is None
        skills = Discovered(
            self._agents.extra_skills,
            [chat_skill.NAME],
            for_skill,
            computer=settings.is_owners,
            shared=not (settings.is_owners or settings.owner_id),
        )
        db = open_database(settings.home, skills)
        services = self.services = _services(settings, db, self._agents)
        self.tasks, self.channels = services.tasks, services.channels
        self.gate = Gate(services, skills)
        self.catalogue = self.gate.catalogue
        self.turns = Turns(services, self.gate)
        skills.add(chat_skill.make(services, self.gate, self.turns))
        # The core declares its commands, buttons and periodic work as a skill does.
        core = Skill(CORE, "")
        for commands in (basics, work, oversight, spending, connecting, upkeep, members):
            commands.declare(core, services, self.gate, self.turns)
        groups.declare(core, services, self.catalogue)
        core.every(0, "take up unfinished work")(self._recover)
        core.every(6 * HOUR, "tidy the data folder")(lambda _: housekeeping.tidy(services))
        forgetting = Forgetting(services.db, services.preferences)
        core.every(0, "finish forgetting")(lambda _: forgetting.resume())
        self.controls = Controls(services, self.gate, core)
        self.dispatcher = Dispatcher(services, self.turns, self.controls)
        self.periodic = PeriodicWork(services, self.gate, core)
        schemas = (skill.schema for skill in skills.skills.values() if skill.schema)
        self._safekeeper = Safekeeper(services.db, schemas)
        self.tasks.serve(services.inbox.ready, self.dispatcher.advance)
        self.tasks.serve(services.outbox.ready, self.channels.deliver)
        self._agents.open[settings.home] = self

    def start(self, on_damage: Callable[[], None] | None = None) -> None:
        """Take up unfinished work, and begin the periodic work."""
        for name in self.services.settings.unknown:
            logger.warning("%s is not one of LocalGem's settings; see .env.example.", name)
        with self.services.language.spoken():
            self.gate.close_orphans()
            self.turns.recover()
            # The key or the model may have been put right while LocalGem was stopped.
            self.turns.resume_held(only_untimed=True)
        self.periodic.start()
        self.tasks.spawn(
            self._safekeeper.keep(on_damage or partial(self.channels.alert, str(Damaged())))
        )

    async def warm_up(self) -> None:
        """Load the Gemini SDK before the first message needs it."""
        await self.services.gemini.transport.sdk()

    async def close(self) -> None:
        self._agents.open.pop(self.services.settings.home, None)
        self.turns.shut_down()
        await self.tasks.close()
        closing = [
            invoke(close, self.gate.context(skill.name))
            for skill in self.catalogue.skills.values()
            for close in skill.hooks.close
        ]
        closing += [self.services.network.aclose()]
        closing += [self._agents.close()] if self._closes_all else []
        await asyncio.gather(*closing, return_exceptions=True)
        with self.services.language.spoken():
            await self._safekeeper.close()
        self.services.db.close()

    async def _recover(self, _: Context) -> float | None:
        services, due = self.services, self.turns.recover()
        services.language.code = services.preferences.language
        self.gate.cards.mention()
        services.notices.release(self.channels.reach)
        if chat := self.channels.reach():
            services.household.take_handed(services.inbox, chat)
        for queue in (services.inbox, services.outbox):
            for conversation in queue.waiting_conversations():
                queue.ready.add(conversation)
        return due


class Agents:
    """The agents of an install that are open in this process, and what they have in common."""

    def __init__(self, owners: Settings, extra_skills: Iterable[Skill] = ()) -> None:
        self._owners, self.extra_skills = owners, list(extra_skills)
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._roster: Roster | None = None
        self.transport = Transport(owners)
        # By their folders.
        self.open: dict[Path, App] = {}
        widen_thread_pool()

    @property
    def roster(self) -> "Roster | None":
        """There is none until someone is invited."""
        exists = self._roster or (self._owners.home / ROSTER).exists()
        return self.start_roster() if exists else None

    def start_roster(self) -> "Roster":
        from localgem.household.roster import Roster

        self._roster = self._roster or Roster(self._owners)
        return self._roster

    @property
    def owners_app(self) -> App | None:
        return self.open.get(self._owners.home)

    def shared(self) -> App:
        """The agent of what the household shares, opened at first use. Any thread may ask."""
        roster = self.start_roster()
        if app := self.open.get(roster.shared_home):
            return app
        if threading.get_ident() == self._thread:
            return App(roster.settings_of(None), agents=self)

        async def on_loop() -> App:
            return self.shared()

        return asyncio.run_coroutine_threadsafe(on_loop(), self._loop).result()

    def shared_context(self, skill: str) -> Context:
        return self.shared().gate.context(skill)

    def wake(self, person: Person) -> None:
        if app := self.open.get(self.start_roster().home_of(person)):
            app.services.changed.add(CORE)

    def services_of(self, person: Person) -> Services | None:
        app = self.open.get(self.start_roster().home_of(person))
        return app.services if app else None

    def chosen_language(self, person: Person) -> str:
        services = self.services_of(person)
        return str(services.preferences.shared.get(LANGUAGE, "")) if services else ""

    async def close(self) -> None:
        await asyncio.gather(*(app.close() for app in list(self.open.values())))
        await self.transport.close()


def open_database(home: Path, skills: Discovered) -> Database:
    """With every table up to date."""
    backups.refuse_if_emptied(home)
    db = Database(home / DATABASE)
    skills.update_tables(db)
    backups.mark_as_used(home)
    return db


def _services(settings: Settings, db: Database, agents: Agents) -> Services:
    preferences, log, outbox = Preferences(db, settings, CORE), Log(db), Outbox(db, settings)
    permissions, folders = Permissions(preferences), Folders(settings, db)
    folders.journal.replay()
    inbox, language = Inbox(db, settings), Language(preferences.language)
    services = Services(
        settings=settings,
        household=Household(settings, agents),
        db=db,
        preferences=preferences,
        permissions=permissions,
        log=log,
        inbox=inbox,
        outbox=outbox,
        notices=Notices(db, outbox, log, Preferences(db, settings), permissions),
        questions=Questions(outbox, preferences),
        steering=Steering(db, inbox, log),
        gemini=Gemini(settings, db, preferences, agents.transport),
        network=Network([host.lower() for host in settings.get_list("LOCALGEM_ALLOW_HOSTS")]),
        folders=folders,
        trash=Trash(settings.home / "trash", folders, db),
        blobs=Blobs(settings.home / "media"),
        tasks=Tasks(language),
        language=language,
        changed=Wakeups(),
    )
    if services.household.role is not Role.SHARED:
        return services
    from localgem.agent import speakers

    return speakers.following(services, agents.services_of)
