"""Web addresses as people and models write them."""

import re
from contextlib import suppress

import httpx

from localgem.kit.formatting import shorten
from localgem.kit.language import tr
from localgem.skill import Problem

# As people name a site in a sentence. Neither half of a mail address is one.
BARE_SITE = re.compile(r"(?<![\w@./-])(?:[a-z\d-]+\.)+[a-z]{2,}(?![\w.+-]*@)", re.IGNORECASE)


def web_address(text: str) -> str:
    """The full URL. Files, scripts and the browser's own pages are out of reach."""
    url = text.strip()
    if not re.match(r"[a-z][a-z\d+.-]*:(?!\d+(/|$))", url, re.IGNORECASE):
        # A router or a home server seldom has a certificate.
        local = re.match(r"(localhost|[\d.]+|[\w.-]+\.local)(:(?!443\b)\d+)?(/|$)", url)
        url = f"{'http' if local else 'https'}://{url}"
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
    try:
        return httpx.URL(url.partition("?")[0]).raw_host.decode().lower().removeprefix("www.")
    except (httpx.InvalidURL, ValueError):
        return ""


def place_of(url: str) -> str:
    """The site with its port, since one computer may serve several applications."""
    with suppress(httpx.InvalidURL, ValueError):
        if port := httpx.URL(url.partition("?")[0]).port:
            return f"{site_of(url)}:{port}"
    return site_of(url)
