"""Looking after LocalGem itself: /settings and /update."""

import re
from contextlib import suppress

from localgem.agent.commands import language
from localgem.agent.turns import Turns
from localgem.formatting import dollars, loosely, moment
from localgem.language import LANGUAGES, own_name, tr, tr_later, trc
from localgem.markup import escape
from localgem.registry.gate import Gate
from localgem.services import Services
from localgem.settings import find_zone
from localgem.skill import (
    QUIET_HOURS,
    USUAL_QUIET_HOURS,
    Button,
    Context,
    Effect,
    Plan,
    Problem,
    Question,
    Result,
    Skill,
    now,
)
from localgem.tasks import invoke

# Each setting's label, its question, and some answers to tap.
SETTINGS = {
    "budget": (
        tr_later("Budget"),
        tr_later("How many dollars may I spend a day?"),
        (tr_later("$0.50"), tr_later("$1"), tr_later("$2"), tr_later("$5")),
    ),
    "zone": (
        tr_later("Time zone"),
        tr_later("Which time zone? Name a big city, such as Paris."),
        (),
    ),
    "language": (
        tr_later("Language"),
        tr_later("Which language shall I answer in? Auto follows yours."),
        (tr_later("Auto"), *map(own_name, LANGUAGES)),
    ),
    "quiet": (
        tr_later("Quiet hours"),
        tr_later("Which hours are quiet?"),
        (USUAL_QUIET_HOURS, "23:00-07:00", tr_later("Off")),
    ),
}
CHANGE = re.compile(r"(?:daily |time ?)?(budget|zone|language|quiet)(?: hours)?\b[ :=]*(.*)", re.I)
# A comma is no decimal point before three digits, where it could be either.
AMOUNT = re.compile(r"\$? ?(\d{1,4}|\d{0,4}[.,]\d\d?) ?(?:\$|usd|d[oó]l+ar\w*|долл\w*)?", re.I)


def declare(core: Skill, services: Services, gate: Gate, turns: Turns) -> None:
    @core.command("settings", "Budget, time zone, language and quiet hours", urgent=True)
    async def settings(ctx: Context, argument: str) -> None:
        if not argument:
            buttons = [
                Button(tr(label), "ask_setting", (n,))
                for n, (label, *_) in SETTINGS.items()
                if n != "budget" or ctx.household.has_computer
            ]
            ctx.say("\n".join(_current(ctx).values()), buttons=buttons)
        elif not (wanted := CHANGE.fullmatch(_in_english(argument))):
            raise Problem(tr("Send /settings alone, or with a change, as in /settings budget 3."))
        elif wanted[2]:
            await change(ctx, wanted[1].lower(), wanted[2])
        else:
            await ask_setting(ctx, wanted[1].lower())

    @core.button
    async def ask_setting(ctx: Context, name: str) -> None:
        async def ask() -> None:
            _, question, choices = SETTINGS[name]
            wrong, meant = "", {tr(choice): choice for choice in choices}
            with suppress(Problem):
                while True:
                    asked = Question(wrong + tr(question), tuple(meant), "text", gives_way=True)
                    answer = await ctx.ask(asked)
                    given = answer.choice or answer.typed.strip()
                    try:
                        return await change(ctx, name, meant.get(given.capitalize(), given))
                    except Problem as problem:
                        wrong = f"❌ {escape(str(problem))}\n\n"

        services.tasks.spawn(ask())

    async def change(ctx: Context, name: str, value: str) -> None:
        if name == "quiet":
            keeper = next((s for s in gate.catalogue.turned_on() if name in s.commands), None)
            if keeper is None:
                raise Problem(tr("Quiet hours need the scheduler. Turn it on in /permissions."))
            await invoke(
                keeper.commands[name].function, gate.context(keeper.name, ctx.conversation), value
            )
            services.changed.add(keeper.name)
            return
        if name == "zone":
            ctx.preferences.set("zone", find_zone(value).key)
        elif name == "budget":
            ctx.gemini.budget.choose(amount_in(value))
            turns.resume_held()
        else:
            language.choose(services, language.checked(value))
        ctx.say(tr("Saved. {setting}", setting=_current(ctx)[name]))

    @core.command("update", "Update me to the newest version", computer=True)
    async def update(ctx: Context, argument: str) -> None:
        call = {"skill": "chat", "action": "update", "params": {}}
        ctx.jobs.start(ctx.conversation, tr("Update LocalGem"), "", call)


def _in_english(change: str) -> str:
    """With the setting's name in place of its label, which is all that the menu shows."""
    for name, (label, *_) in SETTINGS.items():
        words = loosely(tr(label)).split()
        given = re.split(r"[\s:=]+", change, maxsplit=len(words))
        if list(map(loosely, given[: len(words)])) == words:
            return " ".join([name, *given[len(words) :]])
    return change


def amount_in(text: str) -> float:
    if not (amount := AMOUNT.fullmatch(text)):
        raise Problem(tr("Give dollars, such as 2 or 0.50."))
    return float(amount[1].replace(",", "."))


def _current(ctx: Context) -> dict[str, str]:
    values = {
        "budget": tr("{amount} a day", amount=dollars(ctx.gemini.budget.daily)),
        "zone": tr("{zone}, where it is {time}", zone=ctx.zone, time=moment(now(), ctx.zone)),
        "language": language.shown(ctx),
        "quiet": ctx.preferences.get(QUIET_HOURS, USUAL_QUIET_HOURS),
    }
    return {name: f"**{tr(SETTINGS[name][0])}:** {escape(value)}" for name, value in values.items()}


def _only_saying(text: str) -> Plan:
    answer = Result(text, view=escape(text), source=False)
    return Plan(tr("Look for an update"), Effect.READ, run=lambda: answer)


async def plan_update(ctx: Context) -> Plan:
    from localgem.host import releases

    try:
        if release := await releases.newest(ctx.settings):
            releases.require_a_bot_alone(ctx.settings)
    except Problem as problem:
        return _only_saying(str(problem))
    if not release:
        return _only_saying(tr(releases.UP_TO_DATE))

    def run() -> Result:
        releases.ask_for(ctx.settings, release)
        begun = tr("Fetched the update. I'll restart once I'm idle, and tell you how it went")
        return Result(begun, begun, confirmed=True)

    return Plan(
        tr("Update LocalGem"),
        details={trc("source", "From"): release.source, tr("What is new"): release.news},
        warning=tr(
            "I'll be away for a minute or so, and answer afterwards what you send meanwhile. If "
            "the new version does not start, I go back to this one."
        ),
        state=release.new,
        run=run,
    )
