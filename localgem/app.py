"""Wiring: one agent, behind whichever channels are added to it, and the agents of one process."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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
from localgem.errors import Damaged, Problem, is_damage
from localgem.formatting import HOUR
from localgem.gemini.budget import Budget
from localgem.gemini.client import Gemini
from localgem.gemini.transport import Transport
from localgem.host.folders import Folders
from localgem.host.network import Network
from localgem.host.trash import Trash
from localgem.household import Household, Person, Role
from localgem.language import Language, tr
from localgem.registry.discovery import Discovered
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.settings import ROSTER, Settings
from localgem.skill import Context, Skill
from localgem.store import backups
from localgem.store.blobs import Blobs
from localgem.store.database import CORE, DATABASE, Compiled, Database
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
    from localgem.household.spending import Pool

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
        self.agents, self._closes_all = agents or Agents(settings, extra_skills), agents is None
        skills = Discovered(
            self.agents.extra_skills,
            [chat_skill.NAME],
            for_skill,
            computer=settings.is_owners,
            shared=not (settings.is_owners or settings.owner_id),
        )
        db = open_database(settings.home, skills, self.agents.compiled)
        services = self.services = _services(settings, db, self.agents)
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
        self.agents.open[settings.home] = self

    def start(self, on_damage: Callable[[], None] | None = None) -> None:
        """Take up unfinished work, and begin the periodic work."""
        settings = self.services.settings
        for name in settings.unknown if settings.is_owners else ():
            logger.warning("%s is not one of LocalGem's settings; see .env.example.", name)
        with self.tasks.entered():
            self.gate.close_orphans()
            self.turns.recover()
            # The key or the model may have been put right while LocalGem was stopped.
            self.turns.resume_held(only_untimed=True)
        self.periodic.start()
        self.tasks.spawn(
            self._safekeeper.keep(on_damage or partial(self.channels.alert, str(Damaged())))
        )

    async def warm_up(self) -> None:
        """Load the client for Gemini before the first message needs it."""
        await self.services.gemini.transport.connection()

    async def close(self) -> None:
        self.agents.open.pop(self.services.settings.home, None)
        self.turns.shut_down()
        await self.tasks.close()
        closing = [
            invoke(close, self.gate.context(skill.name))
            for skill in self.catalogue.skills.values()
            for close in skill.hooks.close
        ]
        closing += [self.services.network.aclose()]
        closing += [self.agents.close()] if self._closes_all else []
        await asyncio.gather(*closing, return_exceptions=True)
        with self.tasks.entered():
            await self._safekeeper.close()
        self.services.db.close()

    async def _recover(self, _: Context) -> float | None:
        services, due = self.services, self.turns.recover()
        services.language.code = services.preferences.language
        services.language.twelve_hours = services.preferences.twelve_hours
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
        self._pool: Pool | None = None
        # The people who were handed something, or whose place in the household has changed.
        self.woken = Wakeups()
        self.transport, self.compiled = Transport(owners), Compiled()
        # By their folders.
        self.open: dict[Path, App] = {}
        self._kept_closed: set[Path] = set()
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

    def pool(self) -> "Pool | None":
        if not self._pool and (roster := self.roster):
            from localgem.household.spending import Pool

            self._pool = Pool(self._owners, roster, self._budget_at)
        return self._pool

    def new_budget(self, db: Database, preferences: Preferences, settings: Settings) -> Budget:
        if settings.is_owners or not (pool := self.pool()):
            return Budget(db, preferences, settings, self.pool)
        from localgem.household.spending import Share

        return Share(db, preferences, settings, pool)

    @property
    def owners_app(self) -> App | None:
        return self.open.get(self._owners.home)

    def shared(self) -> App:
        """The agent of what the household shares, opened at first use. Any thread may ask."""
        roster = self.start_roster()
        if app := self.open.get(roster.shared_home):
            return app
        if roster.shared_home in self._kept_closed:
            raise Problem(tr("I'm repairing what the household shares. Try again in a moment."))
        if threading.get_ident() == self._thread:
            return App(roster.settings_of(None), agents=self)

        async def on_loop() -> App:
            return self.shared()

        return asyncio.run_coroutine_threadsafe(on_loop(), self._loop).result()

    def try_others(self) -> None:
        """For an update's trial: raise unless every database that is sound opens too."""
        for home in self.roster.homes if self.roster else ():
            try:
                open_database(home, Discovered(self.extra_skills, computer=False)).close()
            except Exception as error:
                if not is_damage(error):
                    raise

    @contextmanager
    def keeping_closed(self, home: Path) -> Iterator[None]:
        """While the shared agent's database is being replaced."""
        self._kept_closed.add(home)
        try:
            yield
        finally:
            self._kept_closed.remove(home)

    def shared_context(self, skill: str) -> Context:
        return self.shared().gate.context(skill)

    def wake(self, person: Person) -> None:
        if app := self.open.get(self.start_roster().home_of(person)):
            app.services.changed.add(CORE)
        self.woken.add(person.name)

    def services_of(self, person: Person) -> Services | None:
        app = self.open.get(self.start_roster().home_of(person))
        return app.services if app else None

    def chosen_language(self, person: Person) -> str:
        services = self.services_of(person)
        return str(services.preferences.shared.get(LANGUAGE, "")) if services else ""

    async def close(self) -> None:
        await asyncio.gather(*(app.close() for app in list(self.open.values())))
        await self.transport.close()

    def _budget_at(self, home: Path) -> Budget | None:
        return app.services.gemini.budget if (app := self.open.get(home)) else None


def open_database(home: Path, skills: Discovered, compiled: Compiled | None = None) -> Database:
    """With every table up to date."""
    backups.refuse_if_emptied(home)
    db = Database(home / DATABASE, compiled)
    skills.update_tables(db)
    backups.mark_as_used(home)
    return db


def _services(settings: Settings, db: Database, agents: Agents) -> Services:
    preferences, log, outbox = Preferences(db, settings, CORE), Log(db), Outbox(db, settings)
    permissions, folders = Permissions(preferences), Folders(settings, db)
    folders.journal.replay()
    inbox = Inbox(db, settings)
    language = Language(preferences.language, twelve_hours=preferences.twelve_hours)
    budget = agents.new_budget(db, preferences, settings)
    hosts = [host.lower() for host in settings.get_list("LOCALGEM_ALLOW_HOSTS")]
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
        gemini=Gemini(settings, db, preferences, agents.transport, budget),
        network=Network(hosts if settings.is_owners else None),
        folders=folders,
        trash=Trash(settings.home / "trash", folders, db),
        blobs=Blobs(settings.home / "media"),
        tasks=Tasks(language, private=not settings.is_owners),
        language=language,
        changed=Wakeups(),
    )
    if services.household.role is not Role.SHARED:
        return services
    from localgem.agent import speakers

    return speakers.following(services, agents.services_of)
