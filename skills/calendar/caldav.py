"""CalDAV, as iCloud, Fastmail and Nextcloud speak it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit
from xml.etree import ElementTree

import httpx

from localgem.kit.accounts import reconnect
from localgem.kit.formatting import HOUR
from localgem.kit.language import tr
from localgem.kit.remote import Remote, in_words
from localgem.skill import Context, Problem

from .connecting import CALDAV
from .events import ONE_DAY
from .stores import Store

NAMESPACES = 'xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav"'
QUERY = f"""<c:calendar-query {NAMESPACES}><prop><c:calendar-data/></prop><c:filter>
<c:comp-filter name="VCALENDAR"><c:comp-filter name="VEVENT">
<c:time-range start="{{:%Y%m%dT%H%M%SZ}}" end="{{:%Y%m%dT%H%M%SZ}}"/>
</c:comp-filter></c:comp-filter></c:filter></c:calendar-query>"""
MOST_REDIRECTS = 5


@dataclass(frozen=True)
class Collection:
    url: str
    name: str
    writable: bool
    # The owner's address, if the server mails invitations.
    organiser: str


class Account:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self.url, self.user, self._password = map(remote.settings.get, CALDAV)

    def send(self, method: str, url: str, *expected: int, **options: Any) -> httpx.Response:
        host = urlsplit(self.url).hostname or tr("The CalDAV server")
        options["auth"] = self.user, self._password
        for _ in range(MOST_REDIRECTS):
            # Followed here, since httpx would turn the method into GET.
            response = self._remote.request(host, method, url, **options)
            if not response.has_redirect_location:
                break
            url = urljoin(url, response.headers["location"])
        if response.is_success or response.status_code in expected:
            return response
        if response.status_code == 401:
            raise Problem(
                tr(
                    "{host} refused the password. {how_to_reconnect}",
                    host=host,
                    how_to_reconnect=reconnect("calendar"),
                )
            )
        if response.status_code == 412:
            raise Problem(tr("The event has just been changed elsewhere. List the events again."))
        raise Problem(tr("{host} refused: {reason}.", host=host, reason=in_words(response)))

    def ask(self, method: str, url: str, depth: int, body: str) -> dict[str, ElementTree.Element]:
        headers = {"depth": str(depth), "content-type": "application/xml; charset=utf-8"}
        response = self.send(method, url, content=body, headers=headers)
        try:
            answers = ElementTree.fromstring(response.content).findall("{*}response")
        except ElementTree.ParseError as error:
            raise Problem(tr("That address does not speak CalDAV. Check it.")) from error
        return {urljoin(str(response.url), a.findtext("{*}href", "")): a for a in answers}

    def properties(self, url: str, depth: int, *names: str) -> dict[str, ElementTree.Element]:
        wanted = "".join(f"<{name}/>" for name in names)
        body = f"<propfind {NAMESPACES}><prop>{wanted}</prop></propfind>"
        return self.ask("PROPFIND", url, depth, body)

    def links(self, url: str, name: str) -> list[str]:
        path = f".//{{*}}{name.removeprefix('c:')}/{{*}}href"
        found = self.properties(url, 0, name).items()
        return [urljoin(at, link.text) for at, answer in found for link in answer.findall(path)]

    def discover(self) -> list[Collection]:
        try:
            principals = self.links(self.url, "current-user-principal")
        except Problem:
            if urlsplit(self.url).path.strip("/"):
                raise
            known = urljoin(self.url, "/.well-known/caldav")
            principals = self.links(known, "current-user-principal")
        homes = [home for url in principals for home in self.links(url, "c:calendar-home-set")]
        if not homes:
            raise Problem(tr("The server names no calendars for this user. Check the address."))
        addresses = self.links(principals[0], "c:calendar-user-address-set")
        mine = [a.lower().removeprefix("mailto:") for a in addresses if a.startswith("mailto:")]
        organiser = self.user.lower() if self.user.lower() in mine else "".join(mine[:1])
        wanted = ("resourcetype", "displayname", "current-user-privilege-set")
        found = self.properties(homes[0], 1, *wanted, "c:supported-calendar-component-set")
        return [_collection(url, a, organiser) for url, a in found.items() if _holds_events(a)]


class CalDav(Store):
    def __init__(self, ctx: Context, account: Account, collection: Collection) -> None:
        super().__init__(ctx)
        self._account, self._url = account, collection.url
        self.key, self.name = f"caldav:{urlsplit(collection.url).path}", collection.name
        self.writable, self.invites = collection.writable, bool(collection.organiser)
        self.me = list(filter(None, [collection.organiser, *self.me]))
        self._versions: dict[str, str] = {}

    def texts(self, start: datetime, end: datetime) -> Iterable[tuple[str, str]]:
        # A server places all-day events by its own zone.
        query = QUERY.format(start.astimezone(UTC) - ONE_DAY, end.astimezone(UTC) + ONE_DAY)
        return [
            (unquote(url.rpartition("/")[2]), text)
            for url, answer in self._account.ask("REPORT", self._url, 1, query).items()
            if (text := answer.findtext(".//{*}calendar-data"))
        ]

    def load(self, key: str) -> str | None:
        response = self._account.send("GET", self._address(key), 404)
        if not response.is_success:
            self._versions.pop(key, None)
            return None
        # A proxy that compresses the answer makes its tag a weak one, which never matches.
        self._versions[key] = response.headers.get("etag", "*").removeprefix("W/")
        return response.text

    def save(self, key: str, text: str | None) -> None:
        version = self._versions.get(key)
        headers = {"if-match": version} if version else {"if-none-match": "*"}
        headers["content-type"] = "text/calendar; charset=utf-8"
        method = "PUT" if text else "DELETE"
        self._account.send(method, self._address(key), content=text, headers=headers)

    def _address(self, key: str) -> str:
        return f"{self._url.rstrip('/')}/{quote(key, safe='@')}"


def calendars(ctx: Context) -> list[CalDav]:
    account = Account(remote := Remote.of(ctx))
    return [CalDav(ctx, account, found) for found in remote.kept(CALDAV, HOUR, account.discover)]


def _holds_events(answer: ElementTree.Element) -> bool:
    kinds = [kind.get("name") for kind in answer.findall(".//{*}comp")]
    return bool(answer.findall(".//{*}resourcetype/{*}calendar")) and "VEVENT" in (
        kinds or ["VEVENT"]
    )


def _collection(url: str, answer: ElementTree.Element, organiser: str) -> Collection:
    rights = {right.tag.rpartition("}")[2] for right in answer.findall(".//{*}privilege/*")}
    name = answer.findtext(".//{*}displayname") or url.rstrip("/").rpartition("/")[2]
    return Collection(url, name, not rights or bool(rights & {"all", "write", "bind"}), organiser)
