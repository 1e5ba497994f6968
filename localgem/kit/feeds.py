"""RSS, Atom and JSON Feed, and telling new entries from old. Parsing blocks: use a thread."""

import hashlib
import io
import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urljoin

from localgem.errors import Problem
from localgem.formatting import shorten
from localgem.host.network import Page
from localgem.kit.html import as_line
from localgem.kit.text import decode
from localgem.language import tr, tr_later

# Beyond those still in the feed, because entries drop out of one and come back.
KEYS_REMEMBERED = 1000
FIRST_TAG = re.compile(rb"<!--.*?-->|<(?:\w+:)?(\w+)", re.DOTALL)
JSON_FEED = re.compile(rb'"version"\s*:\s*"https?:[\\/]+jsonfeed\.org')
BROKEN = tr_later("The feed is broken: nothing in it can be read. Try again later.")


@dataclass(frozen=True)
class Entry:
    key: str
    title: str
    url: str
    # ISO, in UTC; empty if the feed gives none.
    date: str
    summary: str


@dataclass(frozen=True)
class Feed:
    title: str
    # Newest first.
    entries: list[Entry]


def is_feed(page: Page) -> bool:
    """Judged by the content, because servers label feeds in every way."""
    # Without its zero bytes, the markup of UTF-16 reads as ASCII.
    tags = FIRST_TAG.findall(page.body[:8000].replace(b"\0", b""))
    first = next(filter(None, tags), b"").lower()
    is_xml = first in (b"rss", b"feed", b"rdf") and "json" not in page.content_type
    return is_xml or _is_json(page)


def parse(page: Page) -> Feed:
    if not is_feed(page):
        raise Problem(tr("That is not an RSS, Atom or JSON feed. Check the address."))
    head, items = _from_json(page) if _is_json(page) else _from_xml(page)
    entries = {entry.key: entry for entry in (_entry(item, page.url) for item in items)}
    newest_first = sorted(entries.values(), key=lambda entry: entry.date, reverse=True)
    return Feed(_plain(head, "title", 100), newest_first)


def unseen(entries: Sequence[Entry], seen: Collection[str]) -> list[Entry]:
    known = set(seen)
    return [entry for entry in entries if entry.key not in known]


def remembering(keys: Sequence[str], earlier: Sequence[str]) -> list[str]:
    """All of `keys`, and the latest of the earlier ones."""
    return list(dict.fromkeys([*keys, *earlier]))[: len(keys) + KEYS_REMEMBERED]


def _is_json(page: Page) -> bool:
    start = page.body[:100].lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n")
    return start.startswith(b"{") and bool(JSON_FEED.search(page.body.replace(b"\0", b"")))


def _from_xml(page: Page) -> tuple[Any, list[Any]]:
    import feedparser

    charset = f"; charset={page.charset}" if page.charset else ""
    headers = {"content-type": f"application/xml{charset}"}
    # A stream, because feedparser would take bare bytes for the name of a file to open.
    parsed = feedparser.parse(io.BytesIO(page.body), response_headers=headers)
    if parsed.bozo and not parsed.entries and "title" not in parsed.feed:
        raise Problem(tr(BROKEN))
    return parsed.feed, parsed.entries


def _from_json(page: Page) -> tuple[Any, list[Any]]:
    """In the shape that feedparser gives."""
    try:
        feed = json.loads(decode(page.body, tr("The feed"), page.charset).lstrip("\ufeff"))
        return _json_item(feed), [_json_item(item) for item in feed["items"] if item]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Problem(tr(BROKEN)) from error


def _json_item(item: dict[str, Any]) -> dict[str, Any]:
    def first(*names: str) -> str:
        found = next((str(item[name]) for name in names if item.get(name) not in (None, "")), "")
        # JSON can spell half a character, which SQLite cannot store.
        return found.encode(errors="replace").decode()

    time = None
    with suppress(ValueError, OverflowError):
        when = datetime.fromisoformat(first("date_published", "date_modified").upper())
        time = when.replace(tzinfo=when.tzinfo or UTC).utctimetuple()
    return {
        "id": first("id"),
        "title": first("title"),
        "summary": first("summary", "content_text") or as_line(first("content_html")),
        "link": first("url", "external_url"),
        "enclosures": [{"href": file.get("url", "")} for file in item.get("attachments") or []],
        "published_parsed": time,
    } | {f"{name}_detail": {"type": "text/plain"} for name in ("title", "summary")}


def _entry(entry: Any, base: str) -> Entry:
    summary = _plain(entry, "summary", 300)
    title = _plain(entry, "title", 200) or shorten(summary) or tr("Untitled")
    enclosures = [link.get("href", "") for link in entry.get("enclosures", [])]
    link = entry.get("link") or next(iter(enclosures), "")
    identity = entry.get("id") or f"{link} {title}"
    time = entry.get("published_parsed") or dict(entry).get("updated_parsed")
    return Entry(
        key=hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16],
        title=title,
        url=web_address(base, link),
        date="{:04}-{:02}-{:02}T{:02}:{:02}Z".format(*time) if time else "",
        summary=summary,
    )


def web_address(base: str, link: str) -> str:
    """The link in full, or nothing if it does not lead to the web."""
    try:
        address = urljoin(base, link.strip()) if link else ""
    except ValueError:
        return ""
    return address if address.startswith(("http://", "https://")) else ""


def _plain(item: Any, name: str, limit: int) -> str:
    text = item.get(name, "")
    if item.get(f"{name}_detail", {}).get("type") != "text/plain":
        text = as_line(text)
    return shorten(text, limit)
