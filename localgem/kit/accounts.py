"""What the skills that use the owner's accounts share: connecting, checking and addressing."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from localgem.settings import Settings
from localgem.skill import Context, Finding, Problem

Check = Callable[[Settings], str]

MAILBOX = re.compile(r"[\w!#$%&'*+/^`{|}~=.-]+@[a-z0-9-]+(\.[a-z0-9-]+)*", re.ASCII | re.IGNORECASE)
NAMED = re.compile(r'"?([^<>]*?)"? ?<([^<>]*)>')


def connect(
    settings: Settings, ask: Callable[[Settings], dict[str, str]], check: Check
) -> Settings:
    """Ask until the service accepts the answers, and only then save them. No answers give up."""
    while True:
        try:
            if not (values := ask(settings)):
                return settings
            print(f"  ✓ {check(replace(settings, values={**settings.values, **values}))}")
        except Problem as problem:
            print(f"  ✗ {problem}")
        else:
            return settings.saving(values)


def examine(ctx: Context, skill: str, connected: bool, check: Check) -> list[Finding]:
    fix = f"Run `localgem setup {skill}`."
    if not connected:
        return [Finding(skill, "off", "No account is connected.", fix)]
    try:
        return [Finding(skill, "ok", check(ctx.settings))]
    except Problem as problem:
        return [Finding(skill, "failed", str(problem), fix)]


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
        raise Problem("That is not one mail address. Give each by itself, like ann@example.com.")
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
        raise Problem("A recipient is empty. Give an address, a number or a contact's name.")
    people = await ctx.run("people", "find", name=name)
    what = "mail address" if kind == "emails" else "phone number"
    if len(people) > 1 or any(len(person.get(kind, ())) > 1 for person in people):
        raise Problem(f"{name} has more than one match. See people.find, and ask which is meant.")
    if not people or not people[0].get(kind):
        raise Problem(f"No {what} is saved for {name}. Look for it, or ask the owner.")
    found = people[0][kind][0]
    address = recipient(found).address if kind == "emails" else found
    return Recipient(" ".join(people[0]["name"].split()), address)
