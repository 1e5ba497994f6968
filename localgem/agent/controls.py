"""Running slash commands and button taps, the core's and the skills' alike. No model is called."""

from collections.abc import Callable
from difflib import get_close_matches

from localgem.agent.turns import MOST_ATTEMPTS
from localgem.errors import Problem, explain
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.skill import Command, Context, Skill, invoke
from localgem.store.inbox import Incoming, Pending


class Controls:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        # The core declares its commands and buttons as a skill does.
        self.core = Skill("", "")
        self.after_use: Callable[[str], None] = lambda skill: None

    @property
    def commands(self) -> dict[str, tuple[Skill, Command]]:
        skills = [self.core, *self._gate.catalogue]
        return {name: (s, command) for s in skills for name, command in s.commands.items()}

    def knows(self, message: Incoming) -> bool:
        return bool(message.command and message.command[0] in self.commands)

    def is_urgent(self, message: Incoming) -> bool:
        found = self.commands.get(message.command[0]) if message.command else None
        return bool(message.tap or (found and found[1].urgent))

    async def handle(self, pending: Pending) -> None:
        message, row = pending.message, pending.row
        ctx = self._gate.context(
            message.conversation, source=message.source, sent_at=message.sent_at
        )
        ctx.db.change(row, attempts=row.attempts + 1)
        toast = ""
        try:
            if row.attempts > MOST_ATTEMPTS:
                raise Problem("I've set that aside: LocalGem went down each time it tried it.")
            if message.command:
                await self._command(ctx, *message.command)
            else:
                toast = await self._tap(message)
        except Exception as error:  # noqa: BLE001 - the owner is told, whatever it was
            ctx.say(f"❌ {escape(explain(error))}", tainted=True)
        ctx.inbox.finish(pending)
        if message.tap:
            ctx.channel.acknowledge(message, toast)

    async def _command(self, ctx: Context, name: str, argument: str) -> None:
        if name not in self.commands:
            close = get_close_matches(name, self.commands, 1)
            hint = f"Did you mean /{close[0]}?" if close else "/help lists the commands."
            ctx.say(f"I don't know /{escape(name)}. {hint}")
            return
        skill, command = self.commands[name]
        if reply := await invoke(command.function, ctx, argument.strip()):
            ctx.say(reply, tainted=skill is not self.core)
        self.after_use(skill.name)

    async def _tap(self, message: Incoming) -> str:
        tap = self._gate.context().outbox.tapped(message.tap)
        if tap is None:
            return "This button is too old to use. Please ask again."
        ctx = self._gate.context(tap.message.conversation, tapped=tap.message)
        skill_name, _, name = tap.handler.rpartition(".")
        skill = self._gate.catalogue.skill(skill_name) if skill_name else self.core
        toast = await invoke(skill.buttons[name], ctx, *tap.args)
        self.after_use(skill.name)
        return str(toast or "")
