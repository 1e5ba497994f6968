"""Fetches from the public internet, and from no private address that the owner has not listed."""

import asyncio
import re
import socket
import zlib
from collections.abc import Collection, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING

from localgem.errors import Problem
from localgem.language import tr

# Loaded on first use, as every command would otherwise wait for it.
if TYPE_CHECKING:
    import httpx

MAX_REDIRECTS = 10

_PORTS = {"http": 80, "https": 443}
_HEADERS = {"user-agent": "Mozilla/5.0 (compatible; LocalGem)", "accept": "*/*"}
# Any other header may be a credential, and stays with the site that it was meant for.
_SHAREABLE_HEADERS = ("user-agent", "accept", "accept-language")
_SECONDS_PER_ADDRESS = 4

# Some VPNs answer every look-up with an address from here, and find the real one themselves.
_FAKE_ADDRESSES = ip_network("198.18.0.0/15")
_DOMAIN_NAME = re.compile(r"([\w-]+\.)+[a-z][\w-]*\.?")
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_IPV6 = ip_network("2000::/3")
# Older releases of Python count most of this reserved block as global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")


class Refused(Problem):
    """The site answered with an HTTP error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Private(Problem):
    """The address is one that the owner has not listed."""


class NeedsHttps(Problem):
    """Only a proxy or VPN knows the site's address, so only a certificate can vouch for it."""


@dataclass(frozen=True)
class Route:
    """What to connect to, in order of choice, and through which proxy."""

    destinations: list[str]
    proxy: str | None = None


@dataclass(frozen=True)
class Page:
    url: str
    status: int
    content_type: str
    charset: str | None
    headers: Mapping[str, str]
    body: bytes


def is_public(address: str) -> bool:
    """Say whether this is the usual spelling of an address on the public internet."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address):
        inner = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        return is_public(str(inner)) if inner else ip in _GLOBAL_IPV6 and ip.is_global
    return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS


class Network:
    def __init__(self, allow_hosts: Collection[str] | None) -> None:
        """With None, no host can be allowed, as for a member of the household."""
        self._allow_hosts = allow_hosts
        self._transports: dict[str | None, httpx.AsyncHTTPTransport] = {}
        self._opening = asyncio.Lock()

    async def resolve(self, host: str, port: int) -> list[str]:
        """Return the addresses of `host`, if all are public or the owner has listed it."""
        return (await self._check(host, port, port == _PORTS["https"], None)).destinations

    async def route(self, host: str, port: int, encrypted: bool) -> Route:
        """As `resolve`, but by way of the computer's proxy if it has one."""
        proxy = await asyncio.to_thread(_proxy_for, host, port, encrypted)
        return await self._check(host, port, encrypted, proxy)

    async def _check(self, host: str, port: int, encrypted: bool, proxy: str | None) -> Route:
        host = host.lower().strip("[]")
        name = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        if not 0 < port < 65536:
            raise Problem(tr("{name} has no valid port. Check the address.", name=name))
        addresses, named = await _look_up(host, port), _DOMAIN_NAME.fullmatch(host)
        if not addresses and not (proxy and named):
            raise Problem(
                tr(
                    "Could not find the host {host}. Check its spelling and the internet "
                    "connection.",
                    host=host,
                )
            )
        # A proxy looks a name up again, and could get a private address. That is harmless only
        # where the site must then show a certificate for the name.
        if addresses and all(map(is_public, addresses)):
            return Route([host] if proxy and encrypted else addresses, proxy)
        if name in (self._allow_hosts or ()):
            return Route(addresses) if addresses else Route([host], proxy)
        fakes = [address for address in addresses if ip_address(address) in _FAKE_ADDRESSES]
        remedy = tr("To allow it, the owner can add {host} to LOCALGEM_ALLOW_HOSTS.", host=name)
        if self._allow_hosts is None:
            remedy = tr("Only the computer's owner can use those.")
        if not named or (addresses and not fakes):
            raise Private(tr("{name} is a private address. {remedy}", name=name, remedy=remedy))
        if not encrypted:
            raise NeedsHttps(
                tr(
                    "Behind this proxy or VPN, {name} may be a private address. Try https. "
                    "{remedy}",
                    name=name,
                    remedy=remedy,
                )
            )
        return Route([host], proxy) if proxy else Route(fakes)

    async def get(
        self,
        url: str,
        *,
        params: Mapping[str, str | int | float] | None = None,
        headers: Mapping[str, str] | None = None,
        max_bytes: int = 25_000_000,
        timeout: float = 30,
        form: Mapping[str, str] | None = None,
        as_is: tuple[str, bytes] | None = None,
    ) -> Page:
        """Fetch `url`, following redirects, within `timeout` seconds in all.

        With a `form`, that is posted instead, and no redirect is followed. `as_is` is a method and
        a body to send, and gives whatever the site answers, a redirect or an error too.
        """
        import httpx

        # Messages name only the host, because the rest of a URL can hold a key.
        host = tr("The site")
        try:
            target = httpx.URL(url).copy_merge_params(params) if params else httpx.URL(url)
            sent = {name.lower(): value for name, value in (headers or {}).items()}
            async with asyncio.timeout(timeout):
                for _ in range(MAX_REDIRECTS + 1):
                    host = target.host
                    async with aclosing(await self._send(target, sent, form, as_is)) as response:
                        if response.is_error and not as_is:
                            raise refused(target.host, response.status_code)
                        if form or as_is or not response.has_redirect_location:
                            return await _read(target, response, max_bytes)
                    previous, target = target, target.join(response.headers["location"])
                    if (target.scheme, target.netloc) != (previous.scheme, previous.netloc):
                        sent = {name: sent[name] for name in _SHAREABLE_HEADERS if name in sent}
        except (TimeoutError, httpx.TimeoutException) as error:
            raise Problem(
                tr(
                    "{host} took more than {timeout:g} s. Try again later.",
                    host=host,
                    timeout=timeout,
                )
            ) from error
        except (httpx.HTTPError, OSError, zlib.error) as error:
            cause = str(error) or tr("the connection was lost")
            raise Problem(
                tr(
                    "Could not fetch from {host}: {cause}. Try another source.",
                    host=host,
                    cause=cause,
                )
            ) from error
        except (httpx.InvalidURL, ValueError) as error:
            raise Problem(
                tr("The URL is not valid: {error}. Check it and try again.", error=error)
            ) from error
        raise Problem(
            tr(
                "{host} redirected more than {max_redirects} times. Try another source.",
                host=host,
                max_redirects=MAX_REDIRECTS,
            )
        )

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    async def _send(
        self,
        url: "httpx.URL",
        headers: Mapping[str, str],
        form: Mapping[str, str] | None,
        as_is: tuple[str, bytes] | None,
    ) -> "httpx.Response":
        import httpx

        if url.scheme not in _PORTS or not url.host:
            raise Problem(tr("Only a web address can be fetched. Give a full http(s):// URL."))
        host = url.raw_host.decode()
        try:
            route = await self.route(host, url.port or _PORTS[url.scheme], url.scheme == "https")
        except NeedsHttps:
            if url.port:
                raise
            return await self._send(url.copy_with(scheme="https"), headers, form, as_is)
        *others, last = route.destinations
        transport = await self._open(route.proxy)
        method, body = as_is or ("POST" if form else "GET", b"")

        # The URL holds the checked address, so no second look-up can give another answer.
        def request(address: str, patience: float | None) -> httpx.Request:
            return httpx.Request(
                method,
                url.copy_with(host=address),
                data=form,
                content=body or None,
                headers={
                    **_HEADERS,
                    **headers,
                    "host": url.netloc.decode(),
                    "accept-encoding": "gzip",
                },
                extensions={"sni_hostname": host, "timeout": {"connect": patience}},
            )

        for address in others:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await transport.handle_async_request(request(address, _SECONDS_PER_ADDRESS))
        return await transport.handle_async_request(request(last, None))

    async def _open(self, proxy: str | None) -> "httpx.AsyncHTTPTransport":
        """Unlike a client, a bare transport keeps no cookies and picks no proxy by itself."""
        import httpx

        async with self._opening:
            if proxy not in self._transports:
                # Connections are pooled by address, so a kept one could serve a second name
                # without its certificate being checked.
                limits = httpx.Limits(max_keepalive_connections=0)
                # Loading the certificates is slow.
                self._transports[proxy] = await asyncio.to_thread(
                    httpx.AsyncHTTPTransport, limits=limits, proxy=proxy
                )
            return self._transports[proxy]


async def _look_up(host: str, port: int) -> list[str]:
    try:
        # The resolver also turns spellings such as 0x7f.1 into the address that they mean.
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def _proxy_for(host: str, port: int, encrypted: bool) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get("https" if encrypted else "http") or proxies.get("all")
    if not proxy or proxy_bypass(f"{host}:{port}"):
        return None
    return proxy.replace("socks5h:", "socks5:") if "://" in proxy else f"http://{proxy}"


def refused(host: str, status: int) -> Refused:
    import httpx

    passing = status == 429 or status >= 500
    advice = tr("Try again later.") if passing else tr("Try another address.")
    code = f"{status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    return Refused(
        tr("{host} answered HTTP {status}.", host=host, status=code) + " " + advice, status
    )


async def _read(url: "httpx.URL", response: "httpx.Response", max_bytes: int) -> Page:
    status = response.status_code
    encoding = response.headers.get("content-encoding", "").lower()
    # httpx would inflate each chunk in full before its size could be checked.
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    compressed = encoding not in ("", "identity")
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += inflater.decompress(chunk, max_bytes + 1 - len(body)) if compressed else chunk
        if len(body) + len(inflater.unused_data) > max_bytes:
            raise Problem(
                tr(
                    "{host} sent more than {max_bytes:,} bytes. Try a smaller file.",
                    host=url.host,
                    max_bytes=max_bytes,
                )
            )
    if compressed and body and not inflater.eof:
        raise Problem(tr("The answer from {host} was cut short. Try again.", host=url.host))
    content_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    charset = response.charset_encoding
    return Page(str(url), status, content_type, charset, response.headers, bytes(body))
