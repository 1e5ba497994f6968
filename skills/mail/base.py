"""The skill itself, and its accounts."""

from localgem.kit import accounts
from localgem.kit.language import tr_later
from localgem.kit.remote import Remote
from localgem.skill import Claim, Context, Settings, Skill

from . import account
from .tables import SCHEMA

I_HAVE = r"\bI(?:['’]ve| have)?(?: just)? "
MAIL = r"(?:e-?mail|mail|reply)"
SENDING = [
    f"mail.{name}" for name in ("send", "reply", "forward", "send_draft", "answer_invitation")
]

skill = Skill(
    "mail",
    "Search, read, send, file and watch your mail.",
    hint="id can be sender or subject words.",
    schema=SCHEMA,
    claim=[
        Claim(
            said=rf"{I_HAVE}(?:e-?mailed|mailed|(?:sent|forwarded)\b[^.?\n]{{0,30}}\b{MAIL}\b)"
            rf"|(?:\A\W*|[.!] )(?:(?:the|your) )?{MAIL}(?: to \w+)? "
            r"(?:was sent[.!]|(?:has been |is )?sent(?:[.!]|\Z| to (?!you)))",
            correction=tr_later("No mail was sent in this turn."),
            actions=SENDING,
        ),
        Claim(
            said=r"\A\W*sent\W*\Z",
            correction=tr_later("No mail was sent in this turn."),
            actions=[*SENDING, "sms.send", "files.send", "calendar.export", "drive.share"],
        ),
        Claim(
            said=rf"{I_HAVE}(?:archived|trashed)\b[^.?\n]{{0,30}}\b(?:e-?)?mails?\b",
            correction=tr_later("No mail was filed in this turn."),
            actions=["mail.archive", "mail.trash", "mail.move"],
        ),
        Claim(
            said=rf"{I_HAVE}unsubscribed\b",
            correction=tr_later("Nothing was unsubscribed from in this turn."),
            actions=["mail.unsubscribe", "feeds.unsubscribe", "browser"],
        ),
    ],
    welcome="I can read and answer your mail.",
)


def _check(remote: Remote, before: Settings | None = None) -> str:
    from .sending import check

    return check(remote, before)


accounts.declare(skill, account.held, account.ask, _check, _check)
skill.view("reminders", "", f"{__package__}.view:page")


def offer(ctx: Context, name: str, action: str, **params: object) -> None:
    """For a button: show an action's card. As a job, it holds up no chat and outlives a restart."""
    call = {"skill": skill.name, "action": action, "params": params}
    ctx.jobs.start(ctx.conversation, name, "", call)


@skill.missing
def missing(ctx: Context) -> str:
    return (
        "" if account.is_connected(ctx.settings) else accounts.how_to_connect(skill, ctx.settings)
    )


@skill.close
@skill.connected
def close(ctx: Context) -> None:
    ctx.shared(account.Pool).close()
