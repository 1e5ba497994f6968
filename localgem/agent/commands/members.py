"""Who is in the household: /invite."""

from localgem.agent.turns import Turns
from localgem.household import Person
from localgem.language import tr
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.skill import Context, Problem, Skill


def declare(core: Skill, services: Services, gate: Gate, turns: Turns) -> None:
    @core.command("invite", "Invite someone to your household", computer=True)
    async def invite(ctx: Context, argument: str) -> None:
        doors = [door for channel in services.channels if (door := await channel.door())]
        if not doors:
            raise Problem(tr("Send /invite to me in Telegram."))
        zone = ctx.preferences.get("zone") or str(ctx.settings.zone)
        code = ctx.household.invite(doors[0].owner, doors[0].first_name, zone)
        link = doors[0].link + code
        text = tr(
            "Send this link to one person. It works once, within 24 hours.\n\n{link}\n\n"
            "They get an assistant of their own, which cannot see your things or reach this "
            "computer. It spends from your daily budget.",
            link=link,
        )
        ctx.say(text, links=[link])

    @core.receiver
    async def joined(ctx: Context, sender: Person) -> None:
        text = tr("👋 {name} has joined your household.", name=escape(sender.name))
        ctx.notify(text, timed=True, tainted=False)
