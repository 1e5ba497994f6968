"""Finding one's way: /start, /help, /new, /skills and /status."""

from localgem.agent.commands.work import STATES
from localgem.agent.turns import Turns
from localgem.formatting import count, dollars, duration, moment
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Context, Skill
from localgem.store.tables import now

HELLO = "I'm LocalGem, your agent on this computer. Write to me, or send a voice note or file."
PROMISE = "I ask before I send, delete or run anything, and I show a receipt for what I do."
INTRODUCTION = "First, what should I call you, and which town do you live in?"


def declare(core: Skill, services: Services, gate: Gate, turns: Turns) -> None:
    catalogue, started = gate.catalogue, now()

    def welcome() -> str:
        offers = [
            f"- {skill.welcome}"
            + (f" (It is {how}.)" if (how := catalogue.how_to_connect(skill)) else "")
            for skill in catalogue.turned_on()
            if skill.welcome
        ]
        return "\n\n".join([HELLO, "\n".join(offers), PROMISE])

    @core.command("start", "Say hello")
    async def start(ctx: Context, argument: str) -> None:
        text = f"{welcome()} /help lists my commands."
        if not ctx.preferences.get("place"):
            text += f"\n\n{INTRODUCTION}"
        with services.db.transaction():
            ctx.say(text)
            services.log.notice(ctx.conversation, text, tainted=False)

    @core.command("help", "What I can do")
    async def show_help(ctx: Context, argument: str) -> str:
        lines: dict[str, str] = {}
        for skill in (core, *catalogue.turned_on()):
            for name, command in skill.commands.items():
                if f"/{name}" not in catalogue.withheld:
                    lines.setdefault(name, f"/{name}: {escape(command.description)}")
        del lines["start"]
        return "\n\n".join([welcome(), "\n".join(lines.values())])

    @core.command("new", "Start a fresh conversation")
    async def new(ctx: Context, argument: str) -> str:
        services.log.start_afresh(ctx.conversation)
        return "New conversation. Your memories, reminders and files are kept."

    @core.command("skills", "List my skills")
    async def skills(ctx: Context, argument: str) -> str:
        limited, lines = services.permissions.limited, []
        for skill in catalogue.everything():
            level = f" ({limited[skill.name]})" if skill.name in limited else ""
            about = catalogue.how_to_connect(skill) or skill.description
            lines.append(f"- **{escape(skill.name)}**{level}: {escape(about)}")
        for name, why in catalogue.faults.items():
            lines.append(f"- **{escape(name)}** was left out: {escape(why)}")
        return "\n".join(lines)

    @core.command("status", "How I'm doing", urgent=True)
    async def status(ctx: Context, argument: str) -> str:
        budget, states = ctx.gemini.budget, [turn.state for turn in services.log.open_turns()]
        work = [
            f"{count(states.count(state), 'request')} {words}"
            for state, words in STATES.items()
            if state in states
        ]
        channel = services.channels.of(ctx.conversation)
        return "\n".join(
            [
                f"**Up** {duration(now() - started)}. {channel.status()}",
                f"**Work:** {', '.join(work) + ' (/tasks)' if work else 'nothing open'}",
                f"**Model:** {escape(ctx.gemini.model('main'))}",
                f"**Spent today:** {dollars(budget.spent_since(budget.midnight))} "
                f"of {dollars(budget.cap)}",
                f"**Time:** {moment(now(), ctx.zone)} {escape(str(ctx.zone))}",
            ]
        )
