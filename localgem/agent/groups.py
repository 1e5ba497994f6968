"""The shared agent in a group, and moving a request from there to its speaker's own agent.

Each member has a conversation of their own in each group. So turns, edits, /stop, /undo and what
was pointed at never cross from one speaker to another, whose words are only ever outside text.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, replace

from sqlalchemy import select

from localgem.agent import prompts
from localgem.agent.failures import NEEDS_OWNER
from localgem.agent.orchestrator import Orchestrator
from localgem.formatting import MINUTE, shorten
from localgem.gemini.failures import GeminiFailure, Trouble
from localgem.gemini.steps import model_output
from localgem.household import Person, Role, chat_of, speaker_of
from localgem.language import tr
from localgem.markup import escape
from localgem.registry.catalogue import Catalogue
from localgem.registry.gate import Gate
from localgem.registry.pointing import OWN_WORDS
from localgem.services import Services
from localgem.skill import Context, Effect, Skill
from localgem.store.inbox import Incoming, Upload
from localgem.store.tables import (
    SUCCEEDED,
    Call,
    CallState,
    Json,
    Kind,
    Origin,
    Turn,
    TurnState,
    now,
)

# The core's commands and actions that a group has. The rest would tell of one person.
COMMANDS = ("start", "help", "new", "stop", "undo")
ACTIONS = ("recall", "plan", "undo", "stop")
PRIVATE = "private"
RECENT, RECENT_TURNS, LONGEST_LINE = 30 * MINUTE, 4, 1500
MEANWHILE = "What others asked you in this group meanwhile, for context only"


class GroupOrchestrator(Orchestrator):
    async def respond(self, calls: Sequence[Call]) -> bool:
        turn, withholds = self._turn, self._gate.catalogue.withholds
        private = [
            call
            for call in calls
            if call.item_id and (call.action == PRIVATE or withholds(call.skill, call.action))
        ]
        if private:
            with self._db.transaction():
                # They are no mistakes, and so get no receipt.
                for call in private:
                    self._db.change(call, state=CallState.CANCELLED, result=prompts.MOVED)
                move(self._services, self._gate, turn)
            return True
        items = self._log.items(turn.id)
        begun = not items or any(i.kind is Kind.MODEL or i.label == MEANWHILE for i in items)
        if not begun and (talk := _recent_talk(self._services, turn, unseen_only=True)):
            self._log.append(turn, Kind.OUTSIDE, talk, tainted=True, label=MEANWHILE)
        return await super().respond(calls)


def is_request(turn: Turn) -> bool:
    """Whether a member asked for it in a group."""
    return turn.origin is Origin.OWNER and speaker_of(turn.conversation) is not None


def is_private_trouble(turn: Turn, error: Exception) -> bool:
    """What someone has spent, and what is wrong with the key, is not for a group."""
    troubles = (Trouble.BUDGET, *NEEDS_OWNER)
    return is_request(turn) and isinstance(error, GeminiFailure) and error.trouble in troubles


def move(services: Services, gate: Gate, turn: Turn) -> None:
    """End a turn, and have its speaker's own agent take up the request.

    What is handed over comes from the log, so no model can put words in their mouth.
    """
    log, speaker = services.log, services.household.speaker
    if speaker is None:
        # They have been removed meanwhile.
        log.move(turn, TurnState.STOPPED)
        return
    items, unread = log.items(turn.id), services.inbox.pending(turn.conversation, turn.id)
    said = [item for item in items if item.message_id]
    quoted = [i.text for i in said if i.kind in (Kind.OUTSIDE, Kind.NOTE) and not i.name]
    done = [call.receipt for call in log.calls(turn.id) if call.receipt and call.state in SUCCEEDED]
    context = [_recent_talk(services, turn), *quoted, *(f"Already done: {one}" for one in done)]
    words = "\n".join(item.text for item in said if item.kind in OWN_WORDS)
    first = Incoming("", "", words, "\n".join(filter(None, context)), sent_at=turn.asked_at)
    files = [(i.name, i.targets[0].removeprefix("path:")) for i in said if i.name and i.targets]
    with services.db.transaction():
        log.raise_if_stopped(turn.id)
        messages = [asdict(one) for one in (first, *(pending.message for pending in unread))]
        key = f"{turn.id} {turn.source}"
        services.household.hand(
            speaker, "core.from_group", key, key=key, messages=messages, files=files
        )
        services.inbox.finish(*unread)
        gate.receipts.post_all(turn.id)
        log.append(turn, Kind.MODEL, "", tainted=False, steps=[model_output(prompts.MOVED)])
        told = tr("🔒 {name}, I'll go on with that in our private chat.", name=escape(speaker.name))
        services.outbox.post(turn.conversation, told, turn_id=turn.id)
        log.move(turn, TurnState.DONE)


def bring_home(services: Services, chat: str, messages: Sequence[Incoming]) -> None:
    """Put what its person said elsewhere in their own chat, where those ids mean nothing."""
    with services.db.transaction():
        for message in messages:
            if services.inbox.has(message.key):
                continue
            if message.text:
                words = escape(shorten(message.text, 200))
                echo = tr("↪️ From another chat: “{words}”", words=words)
                services.outbox.post(chat, echo, silent=True)
            here = replace(message, conversation=chat, message_id=None, reply_to=None)
            services.inbox.put(replace(here, edited=False, elsewhere=True))


def declare(core: Skill, services: Services, catalogue: Catalogue) -> None:
    """After the core's other commands, most of which the shared agent then loses."""
    if services.household.role is Role.SHARED:
        _fit_to_groups(core, services, catalogue)

    @core.receiver
    async def from_group(
        ctx: Context, sender: Person | None, key: str, messages: list[Json], files: list[list[str]]
    ) -> None:
        if sender != ctx.household.me or not (shared := ctx.in_shared()):
            return
        arrivals = [Incoming.from_json(message) for message in messages]
        for name, path in files:
            source, real = f"group/{key}/{path}", shared.folders.workspace / path
            if real.is_file() and not ctx.folders.received(source):
                content = await asyncio.to_thread(real.read_bytes)
                await asyncio.to_thread(ctx.folders.receive, name, content, source)
            if ctx.folders.received(source):
                arrivals.append(Incoming("", "", upload=Upload("", name, source)))
        filled = (one for one in arrivals if one.text or one.outside or one.upload)
        keyed = [replace(one, key=f"group:{key}:{n}") for n, one in enumerate(filled)]
        bring_home(services, ctx.conversation, keyed)

    @core.receiver
    async def added_to_group(ctx: Context, sender: Person, title: str, hears_all: bool) -> None:
        text = tr(
            "👥 I'm now in “{title}”. There I answer only people of your household, when they "
            "mention me or reply to me, and I know only what the household shares.\n\n"
            "**Everyone in that group sees my answers**, also people outside your household. They "
            "can include your shared lists, calendar and reminders. Remove me from the group if "
            "you don't want that.",
            title=escape(title),
        )
        if not hears_all:
            text += "\n\n" + tr(
                "Telegram doesn't pass mentions on to me yet, only replies. Make me an admin of "
                "the group. Or send /setprivacy to @BotFather, choose Disable, and add me again."
            )
        ctx.notify(text, timed=True)


def _fit_to_groups(core: Skill, services: Services, catalogue: Catalogue) -> None:
    chat = catalogue.skills["chat"]
    # Only a person's own agent ever gets this skill.
    catalogue.withheld.add("members")
    for name in core.commands.keys() - COMMANDS:
        catalogue.withheld.add(f"/{name}")
        del core.commands[name]
    for name in chat.actions.keys() - ACTIONS:
        catalogue.withheld.add(f"chat.{name}")
        del chat.actions[name]

    @chat.action(Effect.READ, name=PRIVATE, trusted=True)
    async def private(ctx: Context) -> str:
        """Move this request to the private chat of who is speaking, and end your turn."""
        # `GroupOrchestrator` does it, so only a job ever reads this.
        return "A scheduled job cannot move."

    @chat.prompt
    def who_speaks(ctx: Context) -> str:
        if not (speaker := ctx.household.speaker):
            return ""
        names = ", ".join(person.name for person in ctx.household.people)
        return prompts.GROUP.format(name=speaker.name, names=names)

    async def show_help(ctx: Context, argument: str) -> str:
        skills = (core, *catalogue.turned_on())
        commands = {name: c for skill in skills for name, c in skill.commands.items()}
        del commands["start"]
        lines = [f"/{name}: {escape(tr(c.description))}" for name, c in commands.items()]
        return "\n\n".join([introduction(), "\n".join(lines)])

    for name in ("start", "help"):
        core.commands[name] = replace(core.commands[name], function=show_help)


def introduction() -> str:
    return tr(
        "Hello! If you are in the household, mention me or reply to me, and I'll help with what "
        "you share. Anything personal goes on in our private chat. I keep no other messages."
    )


def _recent_talk(services: Services, turn: Turn, *, unseen_only: bool = False) -> str:
    """What was lately said to and by the agent in this chat, or only since its speaker's last."""
    here = Turn.conversation.startswith(f"{chat_of(turn.conversation)}@")
    lately = select(Turn).where(here, Turn.id < turn.id, Turn.active_at > now() - RECENT)
    lately = lately.where(Turn.state != TurnState.SET_ASIDE).order_by(Turn.id.desc())
    lines: list[str] = []
    for earlier in services.db.all(lately.limit(RECENT_TURNS)):
        if unseen_only and earlier.conversation == turn.conversation:
            break
        person = services.household.person(speaker_of(earlier.conversation) or 0)
        items, name = services.log.items(earlier.id), person.name if person else "Someone"
        told = [call.receipt for call in services.log.calls(earlier.id) if call.state in SUCCEEDED]
        told += [item.text for item in items if item.kind is Kind.MODEL]
        lines[:0] = [
            *(f"{name}: {item.text}" for item in items if item.kind in OWN_WORDS),
            *(f"LocalGem: {text}" for text in told if text),
        ]
    return "\n".join(line[:LONGEST_LINE] for line in lines)
