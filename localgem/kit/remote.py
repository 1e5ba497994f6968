"""Talking to the services that the owner has connected. Everything here blocks: use a thread.

Their addresses come from the settings and never from the model, so the owner's may be private
ones. A household member's must be public and encrypted.
"""

import asyncio
import re
import threading
from collections.abc import Callable, Hashable
from ipaddress import ip_address
from typing import Any, TypeVar

import httpx

from localgem.host.network import Network, Private
from localgem.language import tr
from localgem.skill import Context, Problem, Settings, now

T = TypeVar("T")

TIMEOUT = 20
HTTPS = 443


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_public(host: str, *, encrypted: bool) -> None:
    """A name may be looked up again for the connection, so only its certificate vouches for it."""
    if not encrypted:
        raise Problem(tr("{host} needs an encrypted address, such as https://.", host=host))
    try:
        asyncio.run(Network(None).resolve(host, HTTPS))
    except Private as error:
        why = tr("{host} is a private address, which only the computer's owner can use.", host=host)
        raise Problem(why) from error


def in_words(response: httpx.Response) -> str:
    return httpx.codes.get_reason_phrase(response.status_code).lower() or tr("an error")


class Unanswered(Problem):
    """A write went out and no answer came back."""


class Remote:
    """One agent's connections to its accounts, and the answers that it keeps for a while."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._kept: dict[Hashable, tuple[float, Any]] = {}
        self._client: httpx.Client | None = None
        self._opening = threading.Lock()

    @staticmethod
    def of(ctx: Context) -> "Remote":
        return ctx.shared(Remote, ctx.settings)

    def request(self, service: str, method: str, url: str, **options: Any) -> httpx.Response:
        """Errors name the service and not the address, which can hold a key."""
        try:
            target = httpx.URL(url)
            signed = "auth" in options or "data" in options
            if signed and target.scheme != "https" and not is_loopback(target.host):
                raise Problem(
                    tr(
                        "{service} needs an https:// address, or the password would be exposed.",
                        service=service,
                    )
                )
            return self._open().request(method, target, **options)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            unsure = method in ("POST", "PUT", "PATCH", "DELETE") and isinstance(
                error, httpx.ReadError | httpx.ReadTimeout | httpx.RemoteProtocolError
            )
            if unsure:
                raise Unanswered(
                    tr(
                        "{service} gave no answer, so this may or may not have happened. Check "
                        "before you repeat it.",
                        service=service,
                    )
                ) from error
            raise unreachable(service, error) from error

    def kept(self, key: Hashable, seconds: float, fetch: Callable[[], T]) -> T:
        """What `fetch` gave, at most that long ago."""
        value: T
        at, value = self._kept.get(key, (0, None))
        if not 0 <= now() - at < seconds:
            self._kept[key] = now(), (value := fetch())
        return value

    def drop(self, key: Hashable) -> None:
        self._kept.pop(key, None)

    def drop_all(self) -> None:
        self._kept.clear()

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    def _open(self) -> httpx.Client:
        with self._opening:
            self._client = self._client or httpx.Client(
                timeout=TIMEOUT,
                verify=httpx.create_ssl_context(),
                trust_env=False,
                event_hooks={"request": [self._screen]},
            )
            return self._client

    def _screen(self, request: httpx.Request) -> None:
        """Every request passes here, also those that follow a redirect."""
        if not self.settings.is_owners:
            require_public(request.url.raw_host.decode(), encrypted=request.url.scheme == "https")


def unreachable(service: str, error: Exception) -> Problem:
    cause = re.sub(r"\[\w+:? [\w-]+\] | \(_ssl.*", "", str(error)) or tr("no answer")
    return Problem(
        tr("Could not reach {service} ({cause}). Try again later.", service=service, cause=cause)
    )
