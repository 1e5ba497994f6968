"""What the skills that use the owner's accounts share: connecting, checking and addressing."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from hashlib import sha256

from localgem.kit.remote import Remote
from localgem.language import tr
from localgem.skill import Context, Dialogue, Finding, Problem, Settings, Skill
from localgem.skill.declarations import Accounts as Accounts

MAILBOX = re.compile(r"[\w!#$%&'*+/^`{|}~=.-]+@[a-z0-9-]+(\.[a-z0-9-]+)*", re.ASCII | re.IGNORECASE)
NAMED = re.compile(r'"?([^<>]*?)"? ?<([^<>]*)>')
# A line such as "Dear Ms Lee,", or a start such as "Hi Jen," or "Hello!".
GREETING = re.compile(r"\A\s*(?:.{1,40}[,:] *\n|\w+,? [A-ZÀ-Þ]\w*[,.!:\n]|\w+!)(?=\W*\w)")
# To the end of the sentence, or of its first clause of three words or more.
OPENING = re.compile(r"(?:\S+ ){2}.*?(?=[,;:] | [-–—] |—)|.*")
SENTENCE_END = re.compile(r"[.!?](?:\s|$)|[\n。！？]")
ADDRESS, ALIASES = "LOCALGEM_MAIL_ADDRESS", "LOCALGEM_MAIL_ALIASES"
MAIL_ACCOUNTS = range(1, 10)


class WrongAnswer(Problem):
    """Only the answers to these questions can be at fault."""

    def __init__(self, message: str, *questions: str) -> None:
        super().__init__(message)
        self.questions = questions


class Remembering:
    """A `Dialogue` that, on another try, repeats only the questions whose answers are in doubt."""

    def __init__(self, owner: Dialogue) -> None:
        self._owner = owner
        self._answers: dict[str, str] = {}
        self._kept: dict[str, str] = {}
        self._said: set[str] = set()

    @property
    def ended(self) -> bool:
        return self._owner.ended

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._owner.say(text)

    def report(self, text: str, *, worked: bool) -> None:
        self._owner.report(text, worked=worked)

    def open(self, url: str) -> None:
        self._owner.open(url)

    def ask(
        self, question: str, *, secret: bool = False, choices: Sequence[str] = (), empty: str = ""
    ) -> str:
        # Once only, since a sign-in may put the same question until the answer fits.
        answer = self._kept.pop(question, None)
        if answer is None:
            answer = self._owner.ask(question, secret=secret, choices=choices, empty=empty)
        self._answers[question] = answer
        return answer

    def doubt(self, problem: Problem) -> None:
        asked = self._answers.keys()
        doubted = asked & set(problem.questions if isinstance(problem, WrongAnswer) else ())
        self._kept = {q: self._answers[q] for q in asked - doubted} if doubted else {}
        self._answers = {}
        if not doubted:
            self._said.clear()


def declare(
    skill: Skill,
    held: Callable[[Settings], Accounts],
    ask: Callable[[Remote, Dialogue], dict[str, str]],
    check: Callable[[Remote], str],
    check_new: Callable[[Remote, Settings], str] | None = None,
) -> None:
    """Give a skill its dialogue for connecting, its line in `localgem doctor` and its console row.

    One with several accounts has `check_new`, which tries only what the old settings lack.
    """

    skill.hooks.accounts.append(held)

    @skill.connect
    def connect(settings: Settings, dialogue: Dialogue) -> dict[str, str]:
        """Ask until the service accepts the answers. None give up."""
        owner = Remembering(dialogue)
        while True:
            try:
                with closing(Remote(settings)) as remote:
                    if not (values := ask(remote, owner)):
                        return {}
                trial = replace(settings, values={**settings.values, **values})
                # A server may quote what it refuses.
                for secret in trial.secrets:
                    settings.hide(secret)
                with closing(Remote(trial)) as remote:
                    verdict = check_new(remote, settings) if check_new else check(remote)
            except Problem as problem:
                owner.report(str(problem).removesuffix(reconnect(skill.name)), worked=False)
                owner.doubt(problem)
            else:
                owner.report(verdict, worked=True)
                return values

    @skill.connected
    def drop_old_tokens(ctx: Context) -> None:
        Remote.of(ctx).drop_all()

    @skill.doctor
    def doctor(ctx: Context) -> list[Finding]:
        fix = f"Run `localgem setup {skill.name}`."
        if not held(ctx.settings):
            return [Finding(skill.name, "off", "No account is connected.", fix)]
        try:
            return [Finding(skill.name, "ok", check(Remote.of(ctx)))]
        except Problem as problem:
            return [Finding(skill.name, "failed", str(problem), fix)]

    def page(ctx: Context, _: object) -> object:
        from localgem.kit.views import Control, Page, Row, Section

        def account(name: str) -> Row:
            this = {"name": skill.name, "account": name}
            leave = Control(tr("Disconnect"), "chat.disconnect", this, style="danger")
            return Row(f"{skill.name}:{name}", name, controls=[leave])

        rows = list(map(account, held(ctx.settings)))
        label = tr("Add or reconnect") if rows else tr("Connect")
        add = Control(label, "chat.connect", {"name": skill.name})
        tag = tr("Connected") if rows else tr("No account")
        row = Row(skill.name, skill.name, controls=[add], tag=tag, rows=rows)
        return Page([Section(tr("Accounts"), [row])])

    skill.view("skills", "Skills", page)

    @skill.close
    def close(ctx: Context) -> None:
        Remote.of(ctx).close()


def cleared(settings: Settings, *names: str) -> dict[str, str]:
    return {name: "" for name in names if settings.get(name)}


def how_to_connect(skill: Skill, settings: Settings) -> str:
    if not settings.is_owners:
        return tr("not connected; use /connect")
    return tr("not connected; use /connect or `localgem setup {skill}`", skill=skill.name)


def reconnect(skill: str) -> str:
    return tr("To reconnect, send /connect {skill} or run `localgem setup {skill}`.", skill=skill)


def numbered(setting: str, account: int) -> str:
    """For the second account, LOCALGEM_MAIL_ADDRESS is LOCALGEM_MAIL2_ADDRESS."""
    prefix, kind, rest = setting.split("_", 2)
    return setting if account == 1 else f"{prefix}_{kind}{account}_{rest}"


def own_addresses(settings: Settings, accounts: Sequence[int] = MAIL_ACCOUNTS) -> list[str]:
    """Where mail reaches the owner, in lower case and with the main address first."""
    names = (numbered(name, account) for account in accounts for name in (ADDRESS, ALIASES))
    return [address.lower() for name in names for address in settings.get_list(name)]


def title_shown(ctx: Context, title: str, former: str) -> str:
    """A card of the first release is bound to its title alone, so it keeps that title."""
    return former if ctx.call and ctx.call.title == former else title


def opening(text: str) -> str:
    """How a message begins, which stays the same when something is added to it."""
    sentence = SENTENCE_END.split(GREETING.sub("", text).strip(), maxsplit=1)[0]
    return str(OPENING.findall(sentence)[0])


def message_targets(addresses: Sequence[str], **marks: str) -> dict[str, str]:
    """`Plan.targets` by which a message to one of these people replaces an older wording of it.

    Any one mark in common, such as the subject or the opening, makes it the same message.
    """
    plain = {kind: " ".join(re.findall(r"\w+", mark.casefold())) for kind, mark in marks.items()}
    return {
        f"{kind}:{address.lower()}:{sha256(mark.encode()).hexdigest()[:16]}": address
        for address in addresses
        for kind, mark in plain.items()
        if mark
    }


@dataclass(frozen=True)
class Recipient:
    name: str
    address: str

    def __str__(self) -> str:
        return f"{self.name} <{self.address}>" if self.name else self.address


def recipient(text: str) -> Recipient:
    """One `ann@example.com` or `Ann <ann@example.com>`, which nothing in it can turn into two."""
    line = " ".join(text.split())
    name, address = named.groups() if (named := NAMED.fullmatch(line)) else ("", line)
    user, _, domain = address.strip().rpartition("@")
    try:
        address = f"{user}@{domain.encode('idna').decode()}"
    except UnicodeError:
        address = ""
    if not MAILBOX.fullmatch(address):
        raise Problem(
            tr("That is not one mail address. Give each by itself, like ann@example.com.")
        )
    return Recipient(name, address)


async def recipients(ctx: Context, given: Sequence[str] | None) -> list[Recipient]:
    """Addresses as they are, and for a name the address of that contact."""
    return [
        recipient(who) if "@" in who else await contact(ctx, who, "emails") for who in given or ()
    ]


async def contact(ctx: Context, name: str, kind: str) -> Recipient:
    """The one entry of `emails` or `phones` that a name stands for. Two are refused."""
    # With no name, people.find lists everyone.
    if not any(map(str.isalnum, name)):
        raise Problem(tr("A recipient is empty. Give an address, a number or a contact's name."))
    people = await ctx.run_without_tap("people", "find", name=name)
    if len(people) > 1 or any(len(person.get(kind, ())) > 1 for person in people):
        raise Problem(
            tr("{name} has more than one match in the contacts. Which is meant?", name=name)
        )
    if not people or not people[0].get(kind):
        if kind == "emails":
            raise Problem(tr("No mail address is saved for {name}.", name=name))
        raise Problem(tr("No phone number is saved for {name}.", name=name))
    found = people[0][kind][0]
    address = recipient(found).address if kind == "emails" else found
    return Recipient(" ".join(people[0]["name"].split()), address)
