"""/connect: a skill's dialogue for connecting an account, held in the chat."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError, Future
from functools import partial

from localgem.agent.turns import Turns
from localgem.formatting import named, titled
from localgem.language import joined, tr, tr_later
from localgem.markup import escape, find_urls
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Answer, Button, Context, Denied, Plan, Problem, Question, Result, Skill
from localgem.store.tables import Authority, Call, CallState
from localgem.tasks import invoke

PRIVATE = tr_later("I'll ask for what I need, and Gemini sees none of it.")
UNFINISHED = tr_later("Nothing was connected. /connect starts again.")
LEFT = "The owner left off, and has been told that nothing was connected."
DELETED = tr_later("I delete your answer from this chat, and Gemini never sees it.")
CARRIED = tr_later(
    "I delete each answer from this chat once I have it, but it does pass through {carrier}'s "
    "servers."
)
AT_THE_COMPUTER = tr_later(
    "To avoid that, cancel and run `localgem setup {skill}` on the computer."
)


class InChat:
    """The chat's `Dialogue`, for a thread."""

    def __init__(self, ctx: Context, *, deletes: bool) -> None:
        self._ctx, self._loop, self._deletes = ctx, asyncio.get_running_loop(), deletes
        self._asking: Future[Answer] = Future()
        self.ended = False

    def say(self, text: str) -> None:
        self._post(text, find_urls(text))

    def report(self, text: str, *, worked: bool) -> None:
        self._post(text if worked else f"❌ {text}", [])

    def open(self, url: str) -> None:
        self._post(url, [url])

    def ask(
        self, question: str, *, secret: bool = False, choices: Sequence[str] = (), empty: str = ""
    ) -> str:
        skip = tr(empty)
        labels = [*choices, *([skip[0].upper() + skip[1:]] if skip else [])]
        text = f"{escape(question)}:" + f"\n{tr(DELETED)}" * (secret and self._deletes)
        asked = Question(text, labels, "secret" if secret else "text")
        try:
            self._asking = asyncio.run_coroutine_threadsafe(self._ask(asked), self._loop)
            answer = self._asking.result()
        except (Problem, CancelledError) as error:
            raise EOFError from error
        if secret:
            self._ctx.settings.hide(answer.typed.strip())
        return answer.choice if answer.choice in choices else answer.typed.strip()

    def end(self) -> None:
        self.ended = True
        self._asking.cancel()

    async def _ask(self, question: Question) -> Answer:
        if self.ended:
            raise Problem(tr("The owner has left."))
        return await self._ctx.ask(question)

    def _post(self, text: str, links: Sequence[str]) -> None:
        if self.ended:
            raise EOFError
        # Before it is escaped, which would change a secret's spelling.
        lines = self._ctx.settings.redact(text).splitlines()
        self._ctx.say("\n".join(map(escape, lines)), links=links, tainted=True)


def declare(core: Skill, services: Services, gate: Gate, turns: Turns) -> None:
    @core.command("connect", "Connect mail, a calendar or another account")
    async def connect(ctx: Context, argument: str) -> None:
        if argument:
            await connect_account(ctx, _named(gate, argument).name)
            return
        names = [skill.name for skill in gate.catalogue.turned_on() if skill.hooks.connect]
        buttons = [Button(titled(name), "connect_account", (name,)) for name in names]
        ctx.say(tr("Which account shall I connect?"), buttons=buttons)

    @core.button
    async def connect_account(ctx: Context, name: str) -> None:
        # As a turn, so that /stop, /tasks and a restart treat it like any other work.
        call = {"skill": "chat", "action": "connect", "params": {"name": name}}
        call |= {"state": CallState.APPROVED, "authority": Authority.COMMAND}
        ctx.jobs.start(ctx.conversation, tr("Connect {name}", name=named(name)), "", call)


def plan(ctx: Context, services: Services, gate: Gate, name: str) -> Plan:
    skill = _named(gate, name)
    run = partial(_converse, ctx, services, gate, skill)
    return Plan(
        tr("Connect {name}", name=named(skill.name)), details={}, warning=tr(PRIVATE), run=run
    )


def plan_disconnecting(
    ctx: Context, services: Services, gate: Gate, name: str, account: str
) -> Plan:
    skill, wanted = _named(gate, name), account.strip().casefold()
    if not (held := {n: v for of in skill.hooks.accounts for n, v in of(ctx.settings).items()}):
        raise Problem(tr("No account is connected there."))
    exact = [each for each in held if each.casefold() == wanted]
    if len(meant := exact or [each for each in held if wanted in each.casefold()]) != 1:
        raise Problem(tr("Name one of these, and nothing more: {names}.", names=", ".join(held)))

    async def run() -> Result:
        await _save(ctx, services, gate, skill, held[meant[0]])
        done = tr("Disconnected {account}", account=meant[0])
        return Result(done, done, confirmed=True)

    warning = tr("I forget its password or sign-in. Nothing in the account itself changes.")
    return Plan(tr("Disconnect {account}", account=meant[0]), details={}, warning=warning, run=run)


def _named(gate: Gate, name: str) -> Skill:
    skills = gate.catalogue.turned_on()
    for skill in (
        skill for skill in skills if name.strip().lower() in (skill.name, named(skill.name).lower())
    ):
        if skill.hooks.connect:
            return skill
        if skill.hooks.setup:
            raise Problem(
                tr("That needs the computer. Run `localgem setup {name}` there.", name=skill.name)
            )
    # Without what was typed, which may hold a password.
    known = joined(", ", (named(skill.name) for skill in skills if skill.hooks.connect))
    raise Problem(tr("Name one of these, and nothing more: {names}.", names=known))


async def _converse(ctx: Context, services: Services, gate: Gate, skill: Skill) -> Result:
    carrier = services.channels.of(ctx.conversation).carrier
    owner = InChat(ctx, deletes=bool(carrier))
    ctx.to_background()
    with services.questions.in_private(ctx.conversation):
        if carrier and not services.preferences.get(f"told of {carrier}"):
            way_round = tr(AT_THE_COMPUTER, skill=skill.name) * ctx.household.has_computer
            ctx.say(f"{tr(CARRIED, carrier=carrier)} {way_round}".strip())
            services.preferences.set(f"told of {carrier}", True)
        try:
            values = await asyncio.to_thread(skill.hooks.connect[-1], ctx.settings, owner)
        except EOFError:
            values = {}
        except asyncio.CancelledError:
            # Or it would count as an act that may or may not have happened.
            if call := ctx.call and services.db.get(Call, ctx.call.id):
                services.db.change(call, state=CallState.CANCELLED, result=UNFINISHED)
            ctx.say(tr(UNFINISHED))
            raise
        finally:
            owner.end()
    if not values:
        ctx.say(tr(UNFINISHED))
        raise Denied(LEFT)
    await _save(ctx, services, gate, skill, values)
    done = tr("Connected {name}", name=named(skill.name))
    return Result(done, done, confirmed=True)


async def _save(
    ctx: Context, services: Services, gate: Gate, skill: Skill, values: Mapping[str, str]
) -> None:
    environment = os.environ if ctx.household.has_computer else {}
    if pinned := [n for n, value in values.items() if (environment.get(n) or value) != value]:
        raise Problem(
            tr(
                "Nothing was saved: {setting} is set in LocalGem's environment, which overrides "
                "what I save. Remove it there, restart me, and try again.",
                setting=", ".join(pinned),
            )
        )
    await asyncio.to_thread(ctx.settings.adopt, values)
    for let_go in skill.hooks.connected:
        await invoke(let_go, gate.context(skill.name))
    services.changed.add(skill.name)
