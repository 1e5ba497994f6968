"""The owner's mail accounts, and how to connect one."""

import re
import ssl
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import httpx

from localgem.kit.accounts import (
    ADDRESS,
    ALIASES,
    MAIL_ACCOUNTS,
    Accounts,
    WrongAnswer,
    cleared,
    numbered,
    own_addresses,
    recipient,
    reconnect,
)
from localgem.kit.addresses import with_scheme
from localgem.kit.formatting import shorten
from localgem.kit.language import joined, tr, tr_later
from localgem.kit.remote import Remote, is_loopback, require_public, unreachable
from localgem.skill import Context, Dialogue, Problem, Settings

from . import microsoft

if TYPE_CHECKING:
    from imap_tools import BaseMailBox

NAME, PASSWORD, TOKEN = "LOCALGEM_MAIL_NAME", "LOCALGEM_MAIL_PASSWORD", "LOCALGEM_MAIL_TOKEN"
URLS = {"imap": "LOCALGEM_IMAP_URL", "smtp": "LOCALGEM_SMTP_URL"}
PORTS = {"imaps": 993, "imap": 143, "smtps": 465, "smtp": 587}
MICROSOFT_HOSTS = ("outlook.office365.com", "smtp.office365.com", "smtp-mail.outlook.com")
STATUS_CODES = re.compile(r"\b[245]\.\d+\.\d+ |\[[A-Z-]+\] ")
ONLY_SENDS = tr_later("This mail account can only send. /connect mail adds reading.")
ASK_SERVER = {
    "imap": tr_later("IMAP server, for reading, such as imap.example.com"),
    "smtp": tr_later("SMTP server, for sending, such as smtp.example.com or smtp.example.com:587"),
}
ASK_PASSWORD = tr_later("App password")
ANY_PROVIDER = tr_later(
    "Make an app password at your provider's site, in its security settings. If it has none, give "
    "your usual one."
)
# OpenSSL's reasons for an answer that is not TLS at all.
NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "UNKNOWN_PROTOCOL")


@dataclass(frozen=True)
class Provider:
    # A name that ends in a dot stands for every country's domain.
    domains: tuple[str, ...]
    imap: str
    smtp: str
    # Where to make an app password. Microsoft has none.
    passwords: str = ""


PROVIDERS = {
    "Gmail": Provider(
        ("gmail.com", "googlemail.com"),
        "imaps://imap.gmail.com",
        "smtps://smtp.gmail.com",
        tr_later("https://myaccount.google.com/apppasswords (it needs 2-Step Verification)"),
    ),
    "iCloud": Provider(
        ("icloud.com", "me.com", "mac.com"),
        "imaps://imap.mail.me.com",
        "smtp://smtp.mail.me.com",
        tr_later("https://account.apple.com, under Sign-In and Security"),
    ),
    "Fastmail": Provider(
        ("fastmail.",),
        "imaps://imap.fastmail.com",
        "smtps://smtp.fastmail.com",
        "https://app.fastmail.com/settings/security",
    ),
    "Yahoo": Provider(
        ("yahoo.", "ymail.com", "rocketmail.com"),
        "imaps://imap.mail.yahoo.com",
        "smtps://smtp.mail.yahoo.com",
        "https://login.yahoo.com/account/security",
    ),
    "Outlook": Provider(
        ("outlook.", "hotmail.", "live.", "msn.com"),
        "imaps://outlook.office365.com",
        "smtp://smtp-mail.outlook.com",
    ),
    "Microsoft 365": Provider((), "imaps://outlook.office365.com", "smtp://smtp.office365.com"),
}


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    # Whether TLS starts with the connection. Otherwise STARTTLS is required, except on loopback.
    wrapped: bool
    user: str
    password: str = field(repr=False)
    sign_in: microsoft.SignIn | None
    protocol: str
    # Whether it may be on a private network, as only the owner's may.
    any_host: bool = True

    def screen(self) -> None:
        """Before connecting."""
        if not self.any_host:
            require_public(self.host, encrypted=self.wrapped or self.upgrades)

    @property
    def upgrades(self) -> bool:
        return not self.wrapped and not is_loopback(self.host)

    @property
    def tls(self) -> ssl.SSLContext:
        # The mail libraries check no certificate unless they are given a context.
        return httpx.create_ssl_context()

    def unreachable(self, error: Exception) -> Problem:
        kind, question = self.protocol, tr(ASK_SERVER[self.protocol])
        if isinstance(error, ssl.SSLCertVerificationError):
            return WrongAnswer(
                tr(
                    "The certificate of {host} is not valid ({why}), so no password "
                    "was sent. Check the server's name and this network.",
                    host=self.host,
                    why=error.verify_message,
                ),
                question,
            )
        if isinstance(error, ssl.SSLError) and getattr(error, "reason", "") in NOT_TLS:
            return WrongAnswer(
                tr(
                    "The {protocol} server {server} does not begin with encryption on that port, "
                    "so no password was sent. Use its encrypted port, usually {port}, or "
                    "give it as {url} if it turns encryption on later (STARTTLS).",
                    protocol=kind.upper(),
                    server=f"{self.host}:{self.port}",
                    port=PORTS[f"{kind}s"],
                    url=f"{kind}://{self.host}:{self.port}",
                ),
                question,
            )
        # Before encryption begins, whatever answers may be some other host.
        cause = error if self.any_host or self.wrapped else OSError()
        return WrongAnswer(str(unreachable(self.host, cause)), question)

    def refused(self, reason: bytes | str) -> Problem:
        advice = (
            tr(microsoft.HOW_TO_ALLOW)
            if self.sign_in
            else tr("Most providers need an app password.")
        )
        said = tr("{host} refused the login ({why}).", host=self.host, why=without_codes(reason))
        return WrongAnswer(joined(" ", [said, advice, reconnect("mail")]), tr(ASK_PASSWORD))

    def log_in_by_token(
        self, authenticate: Callable[[Callable[..., str]], object], refusal: type[Exception]
    ) -> None:
        """XOAUTH2, for IMAP and SMTP alike. A token that was revoked early is replaced once."""
        sign_in = self.sign_in
        assert sign_in is not None

        def answer(challenge: bytes) -> str:
            # A challenge is the server's error, which takes an empty answer.
            return "" if challenge else f"user={self.user}\1auth=Bearer {token}\1\1"

        token = sign_in.access_token()
        try:
            authenticate(answer)
        except refusal:
            sign_in.drop_access_token()
            token = sign_in.access_token()
            authenticate(answer)


@dataclass(frozen=True)
class Account:
    remote: Remote
    number: int

    def get(self, setting: str) -> str:
        return self.remote.settings.get(numbered(setting, self.number))

    @property
    def address(self) -> str:
        return self.get(ADDRESS)

    @property
    def addresses(self) -> list[str]:
        return own_addresses(self.remote.settings, [self.number])

    @property
    def is_connected(self) -> bool:
        return bool(self.address) and any(map(self.get, (PASSWORD, TOKEN, URLS["smtp"])))

    @property
    def sign_in(self) -> microsoft.SignIn:
        return microsoft.SignIn(self.remote, *(numbered(n, self.number) for n in (ADDRESS, TOKEN)))

    @property
    def files_own_copy(self) -> bool:
        """Gmail and Microsoft put in Sent whatever goes out through them."""
        return self.server("smtp").host in ("smtp.gmail.com", *MICROSOFT_HOSTS)

    def url(self, protocol: str) -> str:
        """A provider's own server is used only if the settings name no server at all."""
        if any(map(self.get, URLS.values())):
            return self.get(URLS[protocol])
        return str(getattr(provider_of(self.address), protocol, ""))

    def server(self, protocol: str) -> Server:
        try:
            url = urlsplit(self.url(protocol))
            if url.scheme not in (protocol, f"{protocol}s") or not url.hostname:
                raise ValueError(url.scheme)
            port = url.port or PORTS[url.scheme]
        except ValueError as error:
            name = numbered(URLS[protocol], self.number)
            example = f"{protocol}s://host:{PORTS[f'{protocol}s']}"
            said = tr("Set {setting} to the server, as {example}.", setting=name, example=example)
            raise Problem(said + " " + reconnect("mail")) from error
        if url.hostname in MICROSOFT_HOSTS and not self.get(TOKEN):
            said = tr("Microsoft takes no password, only its own sign-in.")
            raise Problem(said + " " + reconnect("mail"))
        login = unquote(url.username or "") or self.address, self.get(PASSWORD)
        sign_in = self.sign_in if self.get(TOKEN) else None
        wrapped, any_host = url.scheme.endswith("s"), self.remote.settings.is_owners
        return Server(url.hostname, port, wrapped, *login, sign_in, protocol, any_host)


class Pool:
    """Each account's last IMAP connection. A login is slow, so it waits to be reused."""

    def __init__(self) -> None:
        # Since when each has waited. Deques, because threads take from them side by side.
        self.boxes: dict[int, deque[tuple[float, BaseMailBox]]] = defaultdict(deque)

    def close(self) -> None:
        """Those in use are not taken back, since their account may have been replaced."""
        closed, self.boxes = self.boxes, defaultdict(deque)
        for boxes in list(closed.values()):
            while boxes:
                hang_up(boxes.pop()[1])


def hang_up(box: "BaseMailBox") -> None:
    with suppress(OSError):
        box.client.shutdown()


def without_codes(answer: bytes | str) -> str:
    text = answer.decode(errors="replace") if isinstance(answer, bytes) else answer
    return shorten(STATUS_CODES.sub("", text), 200).rstrip(".") or tr("no reason given")


def connected(remote: Remote) -> list[Account]:
    return [each for n in MAIL_ACCOUNTS if (each := Account(remote, n)).is_connected]


def is_connected(settings: Settings) -> bool:
    return bool(connected(Remote(settings)))


def held(settings: Settings) -> Accounts:
    names = (ADDRESS, ALIASES, NAME, PASSWORD, TOKEN, *URLS.values())
    return {
        each.address: cleared(settings, *(numbered(name, each.number) for name in names))
        for each in connected(Remote(settings))
    }


def accounts(ctx: Context) -> list[Account]:
    return connected(Remote.of(ctx))


def readable(ctx: Context) -> list[Account]:
    return [each for each in accounts(ctx) if each.url("imap")]


def named(ctx: Context, name: str) -> Account:
    """The account with that address, or with that part in its address. With none, the first."""
    every, wanted = accounts(ctx), name.strip().lower()
    exact = [each for each in every if wanted in ("", each.address.lower())]
    exact += [each for each in every if wanted in each.addresses]
    alike = [each for each in every if any(wanted in address for address in each.addresses)]
    if exact or (len(alike) == 1 and "@" not in wanted[1:-1]):
        return (exact or alike)[0]
    addresses = ", ".join(each.address for each in every) or "–"
    raise Problem(
        tr(
            "“{name}” is not one of the mail accounts, which are: {addresses}.",
            name=shorten(name),
            addresses=addresses,
        )
    )


def provider_of(address: str) -> Provider | None:
    domain = address.rpartition("@")[2].lower()
    # Only a country's ending: the password of me@yahoo.example.org must not go to Yahoo.
    name, *ending = domain.split(".")
    family = f"{name}." if ending[:-1] in ([], ["co"], ["com"]) else ""
    return next((p for p in PROVIDERS.values() if {domain, family} & set(p.domains)), None)


def ask(remote: Remote, owner: Dialogue) -> dict[str, str]:
    if present := connected(remote):
        owner.say(
            tr(
                "Connected: {addresses}. Give one of these to reconnect it, or another address to "
                "add it.",
                addresses=", ".join(each.address for each in present),
            )
        )
    if not (typed := owner.ask(tr("Your mail address"), empty=tr("skip"))):
        return {}
    account = _place_for(remote, address := recipient(typed).address)
    provider = provider_of(address)
    if provider is None:
        host = owner.ask(tr("Who hosts it"), choices=list(PROVIDERS), empty=tr("name its servers"))
        provider = next((p for n, p in PROVIDERS.items() if n.lower() == host.lower()), None)
    # What an earlier sign-in left must not be used in place of this one.
    values = {ADDRESS: address} | {name: "" for name in (PASSWORD, TOKEN) if account.get(name)}
    for protocol, name in URLS.items():
        url = getattr(provider, protocol, "") or owner.ask(tr(ASK_SERVER[protocol]))
        scheme = protocol if url.endswith(f":{PORTS[protocol]}") else f"{protocol}s"
        values[name] = with_scheme(url, scheme)
    signed_in = {}
    if (provider and not provider.passwords) or urlsplit(
        values[URLS["imap"]]
    ).hostname in MICROSOFT_HOSTS:
        signed_in = account.sign_in.begin(owner)
    else:
        owner.say(
            tr("Make an app password at {page}", page=tr(provider.passwords))
            if provider
            else tr(ANY_PROVIDER)
        )
        password = owner.ask(tr(ASK_PASSWORD), secret=True)
        # Google shows its passwords in groups of four.
        values[PASSWORD] = "".join(password.split()) if provider else password
    return {numbered(name, account.number): value for name, value in values.items()} | signed_in


def _place_for(remote: Remote, address: str) -> Account:
    """That address's account, or else the first free one."""
    places = [Account(remote, number) for number in MAIL_ACCOUNTS]
    for wanted in (address.lower(), ""):
        for place in places:
            if place.address.lower() == wanted:
                return place
    raise Problem(tr("{number} accounts are the most. Disconnect one first.", number=len(places)))
