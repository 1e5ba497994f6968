"""What a watch sees in a page, a feed or a JSON document. All of it blocks: use a thread."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from localgem.kit import feeds, html
from localgem.kit.amounts import amounts_in
from localgem.kit.language import for_model, tr
from localgem.kit.text import decode
from localgem.kit.web import Page
from localgem.skill import Problem

from . import prices

MOST_LINES = 50_000
UNSEEN = "//noscript|//*[@hidden]"
SURROUNDINGS = "//nav|//aside|//footer[not(ancestor::main or ancestor::article)]"
# Shops raise the cents instead of writing a point.
RAISED_CENTS = re.compile(r"(\.\d{3}|\d)[.,]?\^(\d\d)\^")
PRICE_TAGS = (
    "//*[@itemprop='price' or @property='product:price:amount' or @property='og:price:amount']"
    "/@content"
)
# A line with no more than this beside the words looked for is a label; its value comes next.
LABEL = 3
SCRIPTED = re.compile(
    rb"<script[^>]*\b(?:src=|type=.?module)|\bfetch\(|XMLHttpRequest|WebSocket|document\.write"
    rb"|\.(?:innerHTML|innerText|textContent|append\w*)\b"
)
PASSWORD = "//input[@type='password'][not(@autocomplete='new-password')]"
LOGIN_ADDRESS = re.compile(r"\b(?:log|sign)[_-]?(?:in|on)\b|\b(?:sso|o?auth|authorize)\b", re.I)
# In characters. With less than this beside a password field, a page is only a login.
LITTLE_TEXT = 400


class SignedOut(Problem):
    """The page shows a login in place of what is watched."""


@dataclass(frozen=True)
class Reading:
    lines: list[str] = field(default_factory=list)
    entries: list[feeds.Entry] | None = None
    number: float | None = None
    # For a watch on whether a site is up: why it is not, or nothing.
    outage: str | None = None


@dataclass(frozen=True)
class Document:
    lines: list[str]
    language: str = ""
    # Those that the page declares for search engines, if its own price is what is watched.
    prices: list[float] = field(default_factory=list)


def is_scripted(page: Page) -> bool:
    return "html" in page.content_type and bool(SCRIPTED.search(page.body))


def read_better(page: Page, drawn: Page | None, task: dict[str, Any]) -> tuple[Reading, bool]:
    """Read the page as it was sent, unless its scripts draw what is watched. Says if they do."""
    try:
        plain = read(page, task)
    except Problem:
        if drawn is None:
            raise
        return read(drawn, task), True
    try:
        whole = read(drawn, task) if drawn else plain
    except SignedOut:
        raise
    except Problem:
        return plain, False
    # Scripts also add banners to a page that is all there without them.
    sent, added = len("".join(plain.lines)), len("".join(set(whole.lines) - set(plain.lines)))
    narrowed = bool(task.keys() & {"near", "css"})
    drawn_on = added > 0 and (narrowed or added > sent / 3 or sent < LITTLE_TEXT)
    # Words that are yet to appear will come the way that the rest does.
    if drawn and narrowed and not (whole.lines or whole.number is not None):
        drawn_on = read_better(page, drawn, {})[1]
    return (whole, True) if drawn_on or whole.number != plain.number else (plain, False)


def read(page: Page, task: dict[str, Any]) -> Reading:
    near, css = task.get("near", ""), task.get("css", "")
    numeric = "below" in task or "above" in task
    if feeds.is_feed(page):
        if numeric or css:
            raise Problem(
                tr("That is a feed, so it has no price or parts. Give words to filter it by.")
                + for_model("Use `near`, and no `css`.")
            )
        feed = feeds.parse(page)
        wanted = [e for e in feed.entries if near.casefold() in f"{e.title} {e.summary}".casefold()]
        return Reading(entries=wanted)
    _refuse_login(page, task.get("url", page.url))
    document = _document(page, css, whole=not (near or css), numeric=numeric)
    if len(document.lines) > MOST_LINES:
        raise Problem(
            tr("The page has over {most_lines:,} lines. Watch a part of it.", most_lines=MOST_LINES)
            + for_model("Use `css`.")
        )
    if not numeric:
        return Reading(list(_near(document.lines, near)))
    if document.prices:
        declared = prices.only(document.prices)
        return Reading(number=prices.on_show(declared, document.lines, document.language))
    if not near:
        return Reading(number=prices.only(prices.amounts(document.lines, document.language)))
    if not (places := list(_beside(document.lines, near))):
        raise Problem(tr("“{near}” is not on the page.", near=near))
    places = [place for place in places if any(amounts_in(place))] or places
    nearest = [prices.amounts([place], document.language)[0] for place in places]
    return Reading(number=prices.only(nearest))


def _refuse_login(page: Page, asked: str) -> None:
    moved = page.url.rstrip("/") != asked.rstrip("/")
    sent_away = moved and LOGIN_ADDRESS.search(page.url) and not LOGIN_ADDRESS.search(asked)
    walled = False
    if "html" in page.content_type and re.search(rb"type=.?password", page.body):
        tree = html.parse(decode(page.body, tr("The page"), page.charset))
        walled = bool(tree.xpath(PASSWORD)) and len("".join(html.as_lines(tree))) < LITTLE_TEXT
    if walled or sent_away or page.status == 401:
        raise SignedOut(
            tr("That page asks for a login.")
            + for_model(
                "Sign in to it with browser.run and signed_in, then watch it with signed_in."
            )
        )


def _document(page: Page, css: str, *, whole: bool, numeric: bool) -> Document:
    if not re.search("^text/|json|xml|^$", page.content_type):
        raise Problem(
            tr(
                "That is a file ({content_type}). I can watch pages, feeds and JSON.",
                content_type=page.content_type,
            )
        )
    text = decode(page.body, tr("The page"), page.charset)
    if "html" in page.content_type:
        document = _html(text, css, whole=whole, numeric=numeric)
    elif css:
        raise Problem(
            tr("That is not an HTML page, so it has no parts. Give words to look for.")
            + for_model("Use `near`, and no `css`.")
        )
    elif "json" in page.content_type:
        try:
            document = Document(list(_flatten(json.loads(text), "")), language="en")
        except (ValueError, RecursionError) as error:
            raise Problem(tr("The JSON there is broken. Check the address.")) from error
    else:
        document = Document(_lines(text))
    if not (document.lines or document.prices or css):
        raise Problem(
            tr("There is no text there, with or without JavaScript. Try the site's feed or API.")
        )
    return document


def _html(text: str, css: str, *, whole: bool, numeric: bool) -> Document:
    from cssselect import SelectorError

    tree = html.parse(text)
    declared = _declared(tree) if whole and numeric else []
    try:
        parts = tree.cssselect(css) if css else [tree]
    except SelectorError as error:
        raise Problem(
            tr("“{css}” is not a CSS selector that I can use: {error}", css=css, error=error)
        ) from error
    if not parts:
        raise Problem(tr("Nothing on the page matches “{css}”.", css=css))
    styled = tree.xpath("//body//*[@style]")
    unseen = tree.xpath(UNSEEN) + [e for e in styled if html.HIDDEN.search(e.get("style"))]
    unseen += tree.xpath(SURROUNDINGS) if whole else []
    # Beside a declared price, struck text stays, to show whether that price is the old one.
    for element in unseen + ([] if declared else tree.xpath(html.STRUCK)):
        if element.getparent() is not None:
            element.drop_tree()
    html.spell_out(tree)
    parts = [part for part in parts if part is tree or tree in part.iterancestors()]
    lines = [_with_cents(line) for part in parts for line in html.as_lines(part, gap=" | ")]
    return Document(lines, tree.get("lang", "").lower().replace("_", "-"), declared)


def _declared(tree: Any) -> list[float]:
    declared = list(prices.declared([{"price": tag} for tag in tree.xpath(PRICE_TAGS)]))
    for script in tree.xpath("//script[@type='application/ld+json']/text()"):
        with suppress(ValueError, RecursionError):
            declared += prices.declared(json.loads(script))
    return declared


def _with_cents(line: str) -> str:
    if "^" not in line:
        return line
    return RAISED_CENTS.sub(lambda m: f"{m[1]}{',' if '.' in m[1] else '.'}{m[2]}", line)


def _lines(text: str) -> list[str]:
    return [" ".join(words) for line in text.splitlines() if (words := line.split())]


def _flatten(data: Any, path: str) -> Iterator[str]:
    if isinstance(data, dict):
        for name, value in data.items():
            yield from _flatten(value, f"{path}.{name}" if path else name)
    elif isinstance(data, list):
        for value in data:
            yield from _flatten(value, path)
    else:
        line = " ".join(f"{path}: {data}".removeprefix(": ").split())
        # JSON can spell half a character, which SQLite cannot store.
        yield line.encode(errors="replace").decode()


def _near(lines: list[str], words: str) -> Iterator[str]:
    for match, following in _matches(lines, words):
        is_label = words and len(match.string) - len(match[0]) <= LABEL
        yield f"{match.string} {following}".strip() if is_label else match.string


def _beside(lines: list[str], words: str) -> Iterator[str]:
    """Where these words' number is: after them, else before them, else on the next line."""
    for match, following in _matches(lines, words):
        # A label's colon stays with its value, where it shows that brackets are a minus.
        end = match.end() - match[0].endswith(":")
        places = (match.string[end:], match.string[: match.start()], following)
        yield next((place for place in places if any(amounts_in(place))), match.string)


def _matches(lines: list[str], words: str) -> Iterator[tuple[re.Match[str], str]]:
    pattern = re.compile(re.escape(" ".join(words.split())), re.IGNORECASE)
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if match := pattern.search(line):
            yield match, following
