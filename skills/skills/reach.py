"""What a skill's code may reach: the hosts and the skills that it declared, and no more."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from localgem.kit.addresses import with_scheme
from localgem.kit.confined import call_skill
from localgem.kit.language import tr
from localgem.kit.text import decode
from localgem.kit.web import Page
from localgem.skill import Context, Plan, Problem

from .manifest import ANY_GIVEN, Manifest, covers

if TYPE_CHECKING:
    from .broker import Broker

LARGEST_PAGE = 10_000_000
# The internal action by which a request gets its card and its receipt.
REQUEST = "_request"


class Waiting(dict[str, Plan]):
    """The requests that are at the gate."""


def plan_request(ctx: Context, ticket: str) -> Plan:
    """Make a request that the broker holds."""
    if plan := ctx.shared(Waiting).get(ticket):
        return plan
    raise Problem(tr("I restarted meanwhile, so it was not sent. Ask again."))


@dataclass
class Reach:
    """For a skill that the owner approved."""

    ctx: Context
    declared: Manifest
    # Addresses among the parameters that the gate would let through.
    given: Collection[str] = ()
    broker: "Broker | None" = None

    @property
    def functions(self) -> dict[str, Callable[..., Awaitable[Any]]]:
        return {"call": self.call, "fetch": self.fetch}

    async def call(self, skill: str, action: str, params: dict[str, Any]) -> Any:
        if not {skill, f"{skill}.{action}"} & set(self.declared.uses):
            raise Problem(
                tr("{skill}.{action} is not among this skill's `uses`.", skill=skill, action=action)
            )
        if self.broker:
            self.broker.carrying.add(tr("what {skill} gave", skill=skill))
        return await call_skill(self.ctx, skill, action, params)

    async def fetch(
        self, url: str, headers: dict[str, Any], method: str, body: object
    ) -> dict[str, Any]:
        url, sent = with_scheme(url), {name: str(value) for name, value in headers.items()}
        host, port = _host_and_port(url)
        if covers(self.declared.hosts, host, port):
            page = await self.from_own_host(url, sent, method, body)
        elif ANY_GIVEN in self.declared.hosts:
            page = await self.from_elsewhere(url, {}, method)
        else:
            raise Problem(tr("{host} is not among this skill's `hosts`.", host=host))
        text = await asyncio.to_thread(_text, page)
        return {"url": page.url, "status": page.status, "headers": dict(page.headers), "text": text}

    async def from_own_host(
        self, url: str, headers: dict[str, str], method: str, body: object
    ) -> Page:
        assert self.broker
        return await self.broker.fetch(url, headers, method, body)

    async def from_elsewhere(self, url: str, headers: dict[str, str], method: str) -> Page:
        if method.upper() != "GET":
            raise Problem(
                tr("Only an approved host takes more than GET. In a test, redefine fetch.")
            )
        if not self.is_cleared(url):
            # The gate decides, as for any address of the model's choosing.
            await call_skill(self.ctx, "web", "fetch", {"url": url})
        return await self.ctx.network.get(url, headers=headers, max_bytes=LARGEST_PAGE)

    def is_cleared(self, url: str) -> bool:
        return url.rstrip("/") in (with_scheme(u).rstrip("/") for u in self.given)


class _OpenedClean(set[tuple[int | None, str]]):
    """Addresses that a turn's draft opened before anything from outside could have shaped it."""


class DraftReach(Reach):
    """For a draft under test. No one has approved its hosts, so they count for nothing yet."""

    _has_called = False

    async def call(self, skill: str, action: str, params: dict[str, Any]) -> Any:
        self._has_called = True
        return await super().call(skill, action, params)

    async def from_own_host(
        self, url: str, headers: dict[str, str], method: str, body: object
    ) -> Page:
        return await self.from_elsewhere(url, headers if self._is_clean else {}, method)

    @property
    def _is_clean(self) -> bool:
        return not self.ctx.tainted and not self._has_called

    def is_cleared(self, url: str) -> bool:
        # A failed test taints the turn, and the repaired draft will want the same pages.
        opened = self.ctx.shared(_OpenedClean)
        if self._is_clean:
            opened.add((self.ctx.turn_id, url))
        return (self.ctx.turn_id, url) in opened


def _host_and_port(url: str) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)
    except ValueError as error:
        raise Problem(tr("The URL is not valid: {error}.", error=error)) from error


def _text(page: Page) -> str:
    """Nothing, for a picture or any other file that is not text."""
    try:
        return decode(page.body, "", page.charset)
    except Problem:
        return ""
