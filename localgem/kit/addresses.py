"""Web addresses as people and models write them."""

import re

from localgem.errors import Problem
from localgem.formatting import shorten
from localgem.host.network import is_public
from localgem.language import tr

# As people name a site in a sentence. Neither half of a mail address is one.
BARE_SITE = re.compile(r"(?<![\w@./-])(?:[a-z\d-]+\.)+[a-z]{2,}(?![\w.+-]*@)", re.IGNORECASE)
# A port is no scheme, and nor is that of an address in the query.
SCHEME = re.compile(r"[a-z][a-z\d+.-]*:(?!\d+([/?#]|$))", re.IGNORECASE)
AT_HOME = re.compile(r"(localhost|[\d.]+|[\w.-]+\.local)(:(?!443\b)\d+)?([/?#]|$)")


def with_scheme(text: str, scheme: str = "https") -> str:
    url = text.strip()
    return url if SCHEME.match(url) else f"{scheme}://{url}"


def web_address(text: str) -> str:
    """The full URL of a page. Files, scripts and a browser's own pages are out of reach."""
    # A router or a home server seldom has a certificate.
    home = AT_HOME.match(text.strip())
    url = with_scheme(text, "http" if home and not is_public(home[1]) else "https")
    # A browser reads a backslash as a slash, and would find another host than we do.
    if not re.match(r"https?://[^\s/\\?#]+([/?#]|$)", url, re.IGNORECASE) or not site_of(url):
        raise Problem(
            tr(
                "{text} is not a web address. Give one that starts with https://.",
                text=shorten(text),
            )
        )
    return url


def site_of(url: str) -> str:
    """The host in ASCII, where a look-alike letter shows."""
    return _site_and_port(url)[0]


def place_of(url: str) -> str:
    """The site with its port, since one computer may serve several applications."""
    site, port = _site_and_port(url)
    return f"{site}:{port}" if port else site


def _site_and_port(url: str) -> tuple[str, int | None]:
    import httpx

    try:
        parts = httpx.URL(url.partition("?")[0])
        return parts.raw_host.decode().lower().removeprefix("www."), parts.port
    except (httpx.InvalidURL, ValueError):
        return "", None
