"""Text messages: through Twilio, or else ready for the owner to copy."""

import asyncio
import re

from localgem.kit import accounts
from localgem.kit.language import tr, tr_later
from localgem.kit.remote import Remote
from localgem.markup import escape, fence
from localgem.skill import Claim, Context, Effect, Plan, Problem, Result, Skill

from . import twilio

skill = Skill(
    "sms",
    "Send a text message through Twilio, or get it ready to copy.",
    claim=Claim(
        said=r"\bI(?:['’]ve| have)?(?: just)? (?:texted|sent\b[^.?\n]{0,30}\b(?:SMS|a text\b"
        r"|text (?:message|to (?!you))))"
        r"|(?:\A\W*|[.!] )(?:(?:the|your) )?(?:SMS|text(?: message)?) (?:has been |is |was )?sent"
        r"(?:[.!]|\Z| to (?!you))",
        correction=tr_later("No text message was sent in this turn."),
        actions=["sms.send"],
    ),
)
accounts.declare(skill, twilio.held, twilio.ask, twilio.check)

LONGEST = 1600
NUMBER = re.compile(r"[\d\s()+./-]+")


@skill.action(Effect.ACT)
async def send(ctx: Context, to: str, text: str) -> Plan:
    """Text a phone number, or a contact by name."""
    if not text.strip() or len(text) > LONGEST:
        raise Problem(tr("A text takes between 1 and {longest:,} characters.", longest=LONGEST))
    who = await _addressee(ctx, to)

    def hand_over() -> Result:
        heading = tr("I can't send this text, so copy it to send from your phone:")
        if who.name:
            heading = tr(
                "I can't send this text, so copy it to send from your phone to {name}:",
                name=escape(who.name),
            )
        ctx.say(f"{heading}\n{fence(who.address)}\n{fence(text)}", tainted=True)
        return Result(
            "NOT sent. The owner was given the number and the text to copy.",
            shown=True,
            tainted=False,
            source=False,
        )

    def deliver() -> Result:
        try:
            return twilio.send(Remote.of(ctx), who, text)
        except twilio.TrialOnly:
            hand_over()
            raise

    if not twilio.is_connected(ctx.settings):
        # As a read, it cannot bear out a claim that the text went.
        return Plan(
            tr("Get a text to {who} ready to copy", who=who), Effect.READ, details={}, run=hand_over
        )
    # Having no subject, a text whose time or amount is corrected is known by its other words.
    opening = re.sub(r"\d+", " ", accounts.opening(text))
    return Plan(
        tr("Text {who}", who=who),
        details={tr("From"): ctx.settings.get(twilio.SENDER), tr("Text"): text},
        run=deliver,
        targets=accounts.message_targets([who.address], opening=opening),
    )


@send.recover
async def _recover(ctx: Context, to: str, text: str) -> Result | None:
    if not ctx.call or not twilio.is_connected(ctx.settings):
        return None
    who = await _addressee(ctx, to)
    return await asyncio.to_thread(twilio.find, Remote.of(ctx), who, text, ctx.call.at)


@skill.prompt
def prompt(ctx: Context) -> str:
    unconnected = "SMS is not connected: sms.send only gives the owner the text to copy."
    return "" if twilio.is_connected(ctx.settings) else unconnected


async def _addressee(ctx: Context, to: str) -> accounts.Recipient:
    who = accounts.Recipient("", to)
    if not NUMBER.fullmatch(to):
        who = await accounts.contact(ctx, to, "phones")
    # "(0)" stands for a digit that is dialled only from inside the country.
    number = re.sub(r"(?<=\d)\s*\(0\)|[^\d+]", "", who.address)
    if not re.fullmatch(r"\+?\d{3,17}", number):
        raise Problem(tr("That is not a phone number. Write it like +15551234567."))
    if twilio.is_connected(ctx.settings) and not number.startswith("+"):
        raise Problem(tr("Give the number with its country code, like +15551234567."))
    return accounts.Recipient(who.name, number)
