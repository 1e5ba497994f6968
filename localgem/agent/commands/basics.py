"""Finding one's way: /start, /help, /new, /skills and /status."""

from localgem.agent.commands import members
from localgem.agent.commands.work import STATES
from localgem.agent.turns import Turns
from localgem.formatting import count, dollars, duration, moment, named
from localgem.language import tr, tr_later, zone_name
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Context, Skill
from localgem.store.tables import now

HELLO = tr_later(
    "I'm LocalGem, your agent on this computer. Write to me, or send a voice note or file."
)
PROMISE = tr_later(
    "I ask before I send, delete or run anything, and I show a receipt for what I do."
)
INTRODUCTION = tr_later("First, what should I call you, and which town do you live in?")


def declare(core: Skill, services: Services, gate: Gate, turns: Turns) -> None:
    catalogue, started = gate.catalogue, now()

    def welcome() -> str:
        offers = [
            f"- {tr(skill.welcome)}"
            + (
                " " + tr("(It is {not_connected}.)", not_connected=how)
                if (how := catalogue.how_to_connect(skill))
                else ""
            )
            for skill in catalogue.turned_on()
            if skill.welcome
        ]
        return "\n\n".join([tr(HELLO), "\n".join(offers), tr(PROMISE)])

    @core.command("start", "Say hello")
    async def start(ctx: Context, argument: str) -> None:
        if ctx.household.has_computer and ctx.household.is_invitation(argument):
            ctx.say(tr("That link is for the person you are inviting. Send it on to them."))
            return
        text = welcome() + " " + tr("/help lists my commands.")
        if must_know := members.welcome(ctx):
            text += f"\n\n{must_know}"
        if not ctx.preferences.get("place"):
            text += f"\n\n{tr(INTRODUCTION)}"
        with services.db.transaction():
            ctx.say(text)
            services.log.notice(ctx.conversation, text, tainted=False)

    @core.command("help", "What I can do")
    async def show_help(ctx: Context, argument: str) -> str:
        lines: dict[str, str] = {}
        for skill in (core, *catalogue.turned_on()):
            for name, command in skill.commands.items():
                if f"/{name}" not in catalogue.withheld:
                    lines.setdefault(name, f"/{name}: {escape(tr(command.description))}")
        del lines["start"]
        return "\n\n".join([welcome(), "\n".join(lines.values())])

    @core.command("new", "Start a fresh conversation")
    async def new(ctx: Context, argument: str) -> str:
        services.log.start_afresh(ctx.conversation)
        return tr("New conversation. Your memories, reminders and files are kept.")

    @core.command("skills", "List my skills")
    async def skills(ctx: Context, argument: str) -> str:
        limited, lines = services.permissions.limited, []
        for skill in catalogue.everything():
            level = f" ({tr(limited[skill.name])})" if skill.name in limited else ""
            about = catalogue.how_to_connect(skill) or tr(skill.description)
            lines.append(f"- **{escape(named(skill.name))}**{level}: {escape(about)}")
        for name, why in catalogue.faults.items():
            lines.append(
                tr("- **{name}** was left out: {reason}", name=escape(name), reason=escape(tr(why)))
            )
        return "\n".join(lines)

    @core.command("status", "How I'm doing", urgent=True)
    async def status(ctx: Context, argument: str) -> str:
        budget, states = ctx.gemini.budget, [turn.state for turn in services.log.open_turns()]
        work = [
            count(states.count(state), "request") + " " + tr(words)
            for state, words in STATES.items()
            if state in states
        ]
        channel = services.channels.of(ctx.conversation)
        return "\n".join(
            [
                tr("**Up** {duration}.", duration=duration(now() - started))
                + f" {channel.status()}",
                tr("**Work:** {requests} (/tasks)", requests=", ".join(work))
                if work
                else tr("**Work:** nothing open"),
                tr("**Model:** {model}", model=escape(ctx.gemini.model("main"))),
                tr(
                    "**Spent today:** {amount} of {cap}",
                    amount=dollars(budget.spent_since(budget.midnight)),
                    cap=dollars(budget.cap),
                ),
                tr(
                    "**Time:** {time} {zone}",
                    time=moment(now(), ctx.zone),
                    zone=escape(zone_name(ctx.zone)),
                ),
            ]
        )
