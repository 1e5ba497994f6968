"""Who is in the household: /invite and /members."""

from localgem.agent.turns import Turns
from localgem.household import Person, Role
from localgem.language import tr
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Context, Problem, Skill


def declare(core: Skill, services: Services, gate: Gate, turns: Turns) -> None:
    def add_skill() -> None:
        """Not before, so that a household of one pays for it in no prompt."""
        if services.household.me:
            from localgem.agent import members_skill

            if members_skill.NAME not in gate.catalogue.skills:
                gate.catalogue.skills[members_skill.NAME] = members_skill.make(services, turns)

    add_skill()

    @core.command("invite", "Invite someone to your household", computer=True)
    async def invite(ctx: Context, argument: str) -> None:
        doors = [door for channel in services.channels if (door := await channel.door())]
        if not doors:
            raise Problem(tr("Send /invite to me in Telegram."))
        zone = ctx.preferences.get("zone") or str(ctx.settings.zone)
        link = doors[0].link + ctx.household.invite(doors[0].owner, doors[0].first_name, zone)
        text = tr(
            "Send this link to one person. It works once, within 24 hours.\n\n{link}\n\n"
            "They get an assistant of their own, which cannot see your things or reach this "
            "computer. It spends from your daily budget; /members sets their share.",
            link=escape(link),
        )
        ctx.say(text, links=[link])

    @core.command("members", "Who is in your household", urgent=True)
    async def members(ctx: Context, argument: str) -> None:
        if not ctx.household.others:
            ctx.say(tr("Nobody else is in the household. /invite adds someone."))
            return
        from localgem.agent import members_skill

        add_skill()
        members_skill.show(ctx)

    @core.receiver
    async def joined(ctx: Context, sender: Person) -> None:
        add_skill()
        text = tr("👋 {name} has joined your household. See /members.", name=escape(sender.name))
        ctx.notify(text, timed=True, tainted=False)

    @core.receiver
    async def parted(ctx: Context, sender: Person, exported: bool) -> None:
        name = escape(sender.name)
        text = tr("{name} has gone, and their data is erased from this computer.", name=name)
        copy = tr("They got a copy.") if exported else tr("They got no copy.")
        ctx.notify(f"{text} {copy}", timed=True, tainted=False)


def welcome(ctx: Context) -> str:
    """What a member must know from the start."""
    people = ctx.household.people
    if ctx.household.role is not Role.MEMBER or not people:
        return ""
    return tr(
        "You are in the household of {name}. Nobody else can see your chats, memory or files "
        "through me, though {name} sees what you cost. But I run on their computer, and whoever "
        "holds a computer can read its files. /members lets you leave, with your data.",
        name=escape(people[0].name),
    )
