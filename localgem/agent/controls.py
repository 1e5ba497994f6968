"""Running slash commands and button taps, the core's and the skills' alike. No model is called."""

import logging
from dataclasses import replace
from difflib import get_close_matches

from sqlalchemy.exc import DBAPIError

from localgem.agent.turns import MOST_ATTEMPTS
from localgem.errors import Problem, explain, is_storage_failure
from localgem.formatting import DAY, named
from localgem.household import Person, speaker_of
from localgem.language import tr, tr_later
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Context, ForAgent, Result, Skill
from localgem.skill.context import Tapped
from localgem.skill.declarations import Command, Handler
from localgem.store.inbox import Incoming, Pending
from localgem.store.tables import Json, now
from localgem.tasks import invoke

logger = logging.getLogger(__name__)


class Controls:
    def __init__(self, services: Services, gate: Gate, core: Skill) -> None:
        self._services, self._gate, self.core = services, gate, core
        self.commands: dict[str, tuple[Skill, Command]] = {}
        for skill in (core, *gate.catalogue.skills.values()):
            self.adopt(skill)

    def adopt(self, skill: Skill) -> None:
        for name, command in skill.commands.items():
            if command.computer and not self._services.household.has_computer:
                self._gate.catalogue.withheld.add(f"/{name}")
            elif self.commands.setdefault(name, (skill, command))[0] is not skill:
                logger.warning("/%s is taken, so that of %s was left out.", name, skill.name)
                self._gate.catalogue.faults[f"/{name} of {skill.name}"] = tr_later(
                    "That command is taken."
                )

    def knows(self, message: Incoming) -> bool:
        return bool(message.command and message.command[0] in self.commands)

    def is_urgent(self, message: Incoming) -> bool:
        found = self.commands.get(message.command[0]) if message.command else None
        return bool(message.tap or message.handed or (found and found[1].urgent))

    async def handle(self, pending: Pending) -> None:
        self._services.db.change(pending.row, attempts=pending.row.attempts + 1)
        # Waiting for room on the disk is all one attempt.
        await self._services.record(lambda: self._attempt(pending))

    async def _attempt(self, pending: Pending) -> None:
        services, message, row = self._services, pending.message, pending.row
        toast = ""
        try:
            if row.attempts > MOST_ATTEMPTS:
                raise Problem(tr("I've set that aside: LocalGem went down each time it tried it."))
            if message.command:
                await self._command(message, *message.command)
            elif message.handed:
                await self._receive(message.conversation, **message.handed)
            else:
                toast = await self._tap(message)
        except (Exception, SystemExit) as error:
            if isinstance(error, DBAPIError) and is_storage_failure(error):
                raise
            if message.command and isinstance(error, ForAgent):
                services.inbox.pass_to_agent(pending)
                return
            services.outbox.post(message.conversation, f"❌ {escape(explain(error))}", tainted=True)
        services.inbox.finish(pending)
        if message.tap:
            services.channels.of(message.conversation).acknowledge(message, toast)

    async def _command(self, message: Incoming, name: str, argument: str) -> None:
        if f"/{name}" in self._gate.catalogue.withheld:
            private = tr("That only works in our private chat.")
            why = (
                private
                if speaker_of(message.conversation)
                else tr("Only the owner has that command.")
            )
            self._services.outbox.post(message.conversation, why)
            return
        if name not in self.commands:
            close = get_close_matches(name, self.commands, 1)
            hint = (
                tr("Did you mean /{command}?", command=close[0])
                if close
                else tr("/help lists the commands.")
            )
            self._services.outbox.post(
                message.conversation,
                tr("I don't know /{command}.", command=escape(name)) + f" {hint}",
            )
            return
        skill, command = self.commands[name]
        ctx = self._gate.context(
            skill.name, message.conversation, source=message.source, sent_at=message.sent_at
        )
        if reply := await self._use(ctx, command.function, argument.strip()):
            ctx.say(reply, tainted=skill is not self.core)

    async def _tap(self, message: Incoming) -> str:
        tap = self._services.outbox.tapped(message.tap)
        skill_name, _, name = tap.handler.rpartition(".") if tap else ("", "", "")
        skill = self._gate.catalogue.find(skill_name) if skill_name else self.core
        if tap is None or skill is None or name not in skill.buttons:
            if tap:
                logger.warning("A button names %s, which no @skill.button declares.", tap.handler)
            return tr("This button is too old to use. Please ask again.")
        on = tap.message
        tapped = Tapped(on.token, on.slot, on.text, on.links, on.buttons)
        ctx = self._gate.context(skill.name, on.conversation, tapped=tapped)
        return await self._use(ctx, skill.buttons[name], *tap.args)

    async def _receive(
        self, conversation: str, sender: Json | None, receiver: str, arguments: Json
    ) -> None:
        name, _, function = receiver.rpartition(".")
        skill = self.core if name == self.core.name else self._gate.catalogue.skill(name)
        ctx = self._gate.context(skill.name, conversation, handed=True)
        if sender and ctx.turned_off:
            text = tr(
                "👥 {name} sent you something that I dropped, because you turned {skill} off. "
                "See /permissions.",
                name=sender["name"],
                skill=named(skill.name),
            )
            # Once a day, and not held back as that skill's own notices are.
            slot = f"off:{skill.name}:{sender['id']}:{now() // DAY}"
            replace(ctx, skill=self.core.name).notify(escape(text), slot=slot)
            return
        await self._use(ctx, skill.receivers[function], sender and Person(**sender), **arguments)

    async def _use(
        self, ctx: Context, handler: Handler, /, *arguments: object, **keywords: object
    ) -> str:
        """The owner's own command or tap needs no card, but `off` is off."""
        if self._services.permissions.level(ctx.skill) == "off":
            raise Problem(
                tr(
                    "You turned {skill} off. Turn it on again in /permissions.",
                    skill=named(ctx.skill),
                )
            )
        try:
            answer = await invoke(handler, ctx, *arguments, **keywords) or ""
            if isinstance(answer, tuple | list | Result):
                raise Problem(
                    tr(
                        "{skill} must answer with text. Buttons go in ctx.say(buttons=).",
                        skill=ctx.skill,
                    )
                )
            return str(answer)
        finally:
            self._services.changed.add(ctx.skill)
