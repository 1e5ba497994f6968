"""Choosing the language, with /settings or in a sentence."""

import re

from localgem.agent import prompts
from localgem.language import ENGLISH, LANGUAGES, code_of, in_itself, own_name, tr
from localgem.services import Services
from localgem.skill import LANGUAGE, Context, Plan, Problem, Result, Undo
from localgem.skill.values import Function

AS_WRITTEN = "auto"
# It goes into the prompt, so it is two words at most.
NAME = re.compile(r"[^\s\d.:;!?<>\[\]/]{2,20}(?: [^\s\d.:;!?<>\[\]/]{1,20})?")


def checked(name: str) -> str | None:
    """The name to store. None follows each message, and Telegram."""
    if not NAME.fullmatch(name := name.strip()):
        raise Problem(tr("Name a language, such as Spanish, or say {word}.", word=AS_WRITTEN))
    code = code_of(name)
    return own_name(code) if code else None if name.lower() == AS_WRITTEN else name


def choose(services: Services, name: str | None) -> None:
    services.preferences.shared.set(LANGUAGE, name)
    services.language.code = services.preferences.language


def shown(ctx: Context) -> str:
    chosen: str = ctx.preferences.get(LANGUAGE, "")
    if code_of(chosen):
        return chosen
    chosen, fallback = chosen or tr("whichever you write in"), in_itself(ctx.preferences.language)
    return tr("{chosen}, with receipts and buttons in {other}", chosen=chosen, other=fallback)


def for_model(ctx: Context) -> str:
    if chosen := ctx.preferences.get(LANGUAGE) or ctx.household.speakers_language:
        return prompts.IN_LANGUAGE.format(chosen)
    # A bare photo or a job has no words to go by.
    code = ctx.preferences.language
    return "" if code == ENGLISH else prompts.USUAL_LANGUAGE.format(LANGUAGES[code][0])


def plan(ctx: Context, services: Services, name: str, restore: Function) -> Plan:
    new, old = checked(name), ctx.preferences.get(LANGUAGE)

    def run() -> Result:
        choose(services, new)
        receipt = tr("Language: {language}", language=shown(ctx))
        return Result("Changed.", receipt, True, Undo(restore, {"name": old}))

    code = code_of(name)
    return Plan(
        tr("Change my language to {language}", language=new or tr("whichever you write in")),
        details={},
        targets={"preference:language": " ".join(LANGUAGES[code])} if code else {},
        words="" if code else name,
        run=run,
    )
