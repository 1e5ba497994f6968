"""The core's skill for a household's people. It is loaded only once there is a member."""

from contextlib import suppress
from functools import partial
from typing import Literal

from localgem.agent.commands.spending import is_nearly_spent
from localgem.agent.commands.upkeep import amount_in
from localgem.agent.failures import extend_button
from localgem.agent.turns import Turns
from localgem.formatting import dollars, moment
from localgem.household import Person, Role
from localgem.language import joined, tr, tr_later
from localgem.markup import escape
from localgem.services import Services
from localgem.skill import Button, Context, Effect, Plan, Problem, Question, Result, Skill, now

NAME = "members"
TITLE = tr_later("Members")
NO_COMPUTER = (
    "This computer is {}'s. For your owner you have no shell, desktop, folders outside the "
    "workspace, private hosts or installing, and no say in the budget: say so calmly if asked."
)
Data = Literal["export", "wipe"]


def make(services: Services, turns: Turns) -> Skill:
    skill = Skill(NAME, "See who is in the household, and leave or change it.")
    household = services.household

    @skill.action(Effect.READ, name="list", everyday=False, trusted=True)
    async def list_people(ctx: Context) -> Result:
        """Tell who is in the household. Its owner also sees what each spends; /invite adds one."""
        return Result(text := overview(ctx), view=text)

    if household.role is Role.OWNER:
        _declare_managing(skill, services)
    elif household.role is Role.MEMBER:

        @skill.action(Effect.ACT, everyday=False, trusted=True, repeatable=True)
        async def leave(ctx: Context, data: Data = "export") -> Plan:
            """Leave the household. All the owner's data is erased; `export` sends it first."""
            return _plan_parting(ctx, household.member(None), data)

    @skill.prompt
    def whose_computer(ctx: Context) -> str:
        people = household.people
        return (
            NO_COMPUTER.format(people[0].name) if people and household.role is Role.MEMBER else ""
        )

    @skill.button
    async def ask_to_part(ctx: Context, member_id: int) -> None:
        person = household.member(member_id)
        buttons = [
            Button(tr("Send the data, then erase it"), f"{NAME}.part", (member_id, "export")),
            Button(tr("Erase the data"), f"{NAME}.part", (member_id, "wipe"), style="danger"),
            Button(tr("Cancel"), f"{NAME}.keep"),
        ]
        title, warning = _parting_words(ctx, person)
        ctx.say(f"**{escape(title)}**\n\n{escape(warning)}", buttons=buttons)

    @skill.button
    async def part(ctx: Context, member_id: int, data: Data) -> str:
        if not (ctx.tapped and ctx.tapped.buttons):
            return tr("This was already decided.")
        ctx.amend(escape(_part(ctx, household.member(member_id), data).receipt))
        return ""

    @skill.button
    async def keep(ctx: Context) -> None:
        if ctx.tapped and ctx.tapped.buttons:
            ctx.amend(tr("Nothing was changed."))

    @skill.receiver
    async def share_changed(ctx: Context, sender: Person) -> None:
        share = dollars(ctx.gemini.budget.daily)
        ctx.notify(tr("Your share of the budget is now {share} a day.", share=share))
        turns.resume_held()

    @skill.receiver
    async def cap_raised(ctx: Context, sender: Person) -> None:
        turns.resume_held()

    @skill.receiver
    async def missed(ctx: Context, sender: Person, since: float, until: float) -> None:
        text = tr(
            "⚠️ I was off for over a day. If you wrote to me between {since} and {until}, it may "
            "not have reached me.",
            since=moment(since, ctx.zone),
            until=moment(until, ctx.zone),
        )
        ctx.notify(text)

    @skill.receiver
    async def restored(ctx: Context, sender: None, at: float, unfinished: list[str]) -> None:
        text = tr(
            "A backup was restored on the computer. I've gone back to {moment}, and know nothing "
            "of what came later.",
            moment=moment(at, ctx.zone),
        )
        again = [tr("These were under way then. Ask again for any that didn't get done:")]
        lines = [text, *again * bool(unfinished), *(f"- {escape(title)}" for title in unfinished)]
        ctx.notify(joined("\n", lines))

    @skill.receiver
    async def shared_restored(ctx: Context, sender: None, at: float | None) -> None:
        text = tr("⚠️ The records of what your household shares were damaged, and I had no backup.")
        if at:
            text = tr(
                "⚠️ The records of what your household shares were damaged, so I've gone back to "
                "{moment}. Check what was added since.",
                moment=moment(at, ctx.zone),
            )
        ctx.notify(text)

    return skill


def _declare_managing(skill: Skill, services: Services) -> None:
    @skill.action(Effect.ACT, everyday=False, trusted=True)
    async def remove(ctx: Context, name: str, data: Data = "export") -> Plan:
        """Remove a member. Their data is erased; `export` sends it to them first."""
        return _plan_parting(ctx, ctx.household.member(ctx.household.named(name).id), data)

    @skill.action(Effect.ACT, everyday=False, trusted=True, repeatable=True)
    async def set_share(ctx: Context, name: str, dollars_a_day: float | None = None) -> Plan:
        """Set how much of the daily budget a member may spend. With none, an equal part."""
        person = ctx.household.member(ctx.household.named(name).id)
        if not 0 <= (dollars_a_day or 0) < 10_000:
            raise Problem(tr("Give dollars, such as 2 or 0.50."))
        share = tr("Equal part") if dollars_a_day is None else dollars(dollars_a_day)
        return Plan(
            tr("Change what {name} may spend", name=person.name),
            details={tr("A day"): share},
            state=person.id,
            run=partial(_set_share, ctx, person, dollars_a_day),
        )

    @skill.receiver
    async def out_of_budget(ctx: Context, sender: Person) -> None:
        text = tr(
            "⏸ {name} has no budget left today, and a request is waiting. See /members.",
            name=escape(sender.name),
        )
        label = tr("Share of {name}", name=sender.name)
        buttons = [Button(label, f"{NAME}.ask_share", (sender.id,))]
        # A larger share is no use once the whole cap is spent.
        buttons += [extend_button(ctx)] * is_nearly_spent(ctx.gemini.budget)
        ctx.notify(text, buttons=buttons, tainted=False)

    @skill.button
    async def ask_share(ctx: Context, member_id: int) -> None:
        person, equal = ctx.household.member(member_id), tr("Equal part")
        question = tr("How many dollars may {name} spend a day?", name=escape(person.name))

        async def ask() -> None:
            wrong, choices = "", (tr_later("$0.25"), tr_later("$0.50"), tr_later("$1"), equal)
            with suppress(Problem):
                while True:
                    answer = await ctx.ask(
                        Question(wrong + question, choices, "text", gives_way=True)
                    )
                    said = answer.choice or answer.typed.strip()
                    try:
                        share = None if said == equal else amount_in(said)
                        return ctx.say(escape(_set_share(ctx, person, share).receipt))
                    except Problem as problem:
                        wrong = f"❌ {escape(str(problem))}\n\n"

        services.tasks.spawn(ask())


def show(ctx: Context) -> None:
    """The answer to /members."""
    household, buttons = ctx.household, []
    for person in household.others if household.role is Role.OWNER else ():
        buttons += [
            Button(tr("Share of {name}", name=person.name), f"{NAME}.ask_share", (person.id,)),
            Button(tr("Remove {name}", name=person.name), f"{NAME}.ask_to_part", (person.id,)),
        ]
    if household.role is Role.MEMBER and household.me:
        buttons = [Button(tr("Leave"), f"{NAME}.ask_to_part", (household.me.id,))]
    ctx.say(overview(ctx), buttons=buttons)


def overview(ctx: Context) -> str:
    people, lines = ctx.household.people, [tr("**Your household**")]
    if ctx.household.role is not Role.OWNER:
        lines += [tr("- {name}, whose computer I run on", name=escape(p.name)) for p in people[:1]]
        return joined("\n", [*lines, *(f"- {escape(person.name)}" for person in people[1:])])
    uses = ctx.household.spending()
    for use in uses:
        name = escape(use.person.name) if use.person else tr("Shared by all")
        amounts = {"today": dollars(use.today), "share": dollars(use.share)}
        lines.append(tr("- {name}: {today} of {share} today", name=name, **amounts))
    budget = ctx.gemini.budget
    spent = budget.spent_since(budget.midnight) + budget.spent_by_others(budget.midnight)
    total = tr("Together: {spent} of {cap} today.", spent=dollars(spent), cap=dollars(budget.cap))
    return joined("\n", [*lines, "", total])


def _set_share(ctx: Context, person: Person, share: float | None) -> Result:
    ctx.household.set_share(person, share)
    ctx.household.hand(person, f"{NAME}.share_changed", str(now()))
    [now_has] = (dollars(use.share) for use in ctx.household.spending() if use.person == person)
    receipt = tr("{name} may now spend {share} a day", name=person.name, share=now_has)
    return Result(receipt, receipt, confirmed=True)


def _parting_words(ctx: Context, person: Person) -> tuple[str, str]:
    if person == ctx.household.me:
        return tr("Leave the household"), tr(
            "Your chats, memory, reminders, files and accounts are erased from the computer, for "
            "good. What you added to shared things stays."
        )
    erased = tr(
        "Their chats, memory, reminders, files and accounts are erased from this computer, for "
        "good. Any copy goes only to them, and waits a week at most if I can't reach them."
    )
    cancelled = tr("Reminders for or from {name} are cancelled.", name=person.name)
    return tr("Remove {name} from the household", name=person.name), f"{erased} {cancelled}"


def _plan_parting(ctx: Context, person: Person, data: Data) -> Plan:
    title, warning = _parting_words(ctx, person)
    fate = tr("Send the data, then erase it") if data == "export" else tr("Erase the data")
    run = partial(_part, ctx, person, data)
    return Plan(title, details={tr("Data"): fate}, warning=warning, state=person.id, run=run)


def _part(ctx: Context, person: Person, data: Data) -> Result:
    ctx.household.part(person, data)
    receipt = tr("{name} is no longer in the household", name=person.name)
    return Result(receipt, receipt, confirmed=True)
