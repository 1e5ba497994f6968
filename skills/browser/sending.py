"""What a task has sent and what became of it, by the browser's own requests."""

import re
from dataclasses import dataclass, field
from typing import Literal

from playwright.async_api import Request

from localgem.kit.addresses import place_of, site_of
from localgem.kit.computer.moves import OFF, ON, Move
from localgem.kit.formatting import shorten
from localgem.kit.language import joined, tr, tr_later
from localgem.skill import Json

# GraphQL posts its questions too.
_QUESTION = re.compile(rb'"query"\s*:\s*"(?:\\n|\s)*(?:query\b|\{)')
_MUTATION = re.compile(rb"\bmutation\b")


@dataclass
class Submission:
    """One input, and the requests that it led to. The list grows until the next input."""

    pressed: str
    facts: Json
    page_url: str
    posts: list[Request]
    # Whether a script's POST is likely to be more than a search or a page's loading.
    deliberate: bool
    idle: frozenset[tuple[str, bytes]]
    after: Json = field(default_factory=dict)

    @property
    def requests(self) -> list[Request]:
        return [request for request in self.posts if self._changes(request)]

    @property
    def happened(self) -> bool:
        by_socket = self.after.get("socketSends", 0) > self.facts["socketSends"]
        return bool(self.requests) or (by_socket and self.facts["role"] == "button")

    @property
    def state(self) -> Literal["confirmed", "unverified", "refused"]:
        answers = [request.existing_response for request in self.requests]
        codes = [answer.status for answer in answers if answer]
        complains = self.after.get("invalid") or any(notice["bad"] for notice in self._notices)
        shown_again = any(r.is_navigation_request() for r in self.requests) and codes == [200]
        if (codes and min(codes) >= 400) or (complains and shown_again):
            return "refused"
        if complains or len(codes) < len(answers) or max(codes, default=0) >= 400:
            return "unverified"
        page, entered = self.after.get("text", ""), self.facts["entries"][: self.facts["entered"]]
        read_back = any(len(value) > 3 and value in page for _, value, _ in entered)
        accepted = any(code > 200 for code in codes)
        return "confirmed" if accepted or read_back or self._notices else "unverified"

    @property
    def _notices(self) -> list[Json]:
        replaced = any(request.is_navigation_request() for request in self.posts)
        notices = self.after.get("notices", [])
        return [each for each in notices if replaced or each["text"] not in self.facts["before"]]

    def __str__(self) -> str:
        url = self.requests[0].url if self.requests else self.page_url
        where = shorten(place_of(url), 70)
        what = joined(", ", (_in_words(*entry) for entry in self.facts["entries"]))
        what = what or tr("for “{heading}”", heading=self.facts["heading"])
        said = " ".join(notice["text"] for notice in self._notices)
        codes = [a.status for r in self.requests if (a := r.existing_response) and a.status >= 400]
        refused = tr_later("Refused by {site} ({button}): {entries}")
        sent = tr_later("Sent to {site} ({button}): {entries}")
        told = tr(
            refused if self.state == "refused" else sent,
            site=where,
            button=self.pressed,
            entries=what,
        )
        told += tr(". The site says: “{notice}”", notice=shorten(said, 200)) * bool(said)
        return told + tr(" (error {code})", code=codes[0]) if codes else told

    def _changes(self, request: Request) -> bool:
        body = request.post_data_buffer or b""
        if request.is_navigation_request() or _MUTATION.search(body):
            return True
        if _key(request) in self.idle or _QUESTION.search(body):
            return False
        own = site_of(request.url).split(".")[-2:] == site_of(self.page_url).split(".")[-2:]
        carries = any(
            len(v) > 3 and v.encode(errors="replace") in body for _, v, _ in self.facts["entries"]
        )
        return (own or carries) and (request.method != "POST" or self.deliberate)


class Sending:
    def __init__(self) -> None:
        self._inputs: list[Submission] = []
        # What a page posts by itself, such as a poll, is no doing of the task's.
        self._idle: frozenset[tuple[str, bytes]] = frozenset()
        self._unprompted: list[Request] = []

    @property
    def all(self) -> list[Submission]:
        """Without the tries that were refused and then put right."""
        made = [each for each in self._inputs if each.happened]
        return [
            each
            for number, each in enumerate(made, 1)
            if each.state != "refused"
            or all(later.pressed != each.pressed for later in made[number:])
        ]

    @property
    def was_taken(self) -> bool:
        """Whether the site has acted on the last input."""
        return any(last.happened and last.state == "confirmed" for last in self._inputs[-1:])

    def begin(
        self, move: Move, facts: Json | None, url: str, posts: list[Request]
    ) -> Submission | None:
        self._idle |= set(map(_key, self._unprompted))
        self._unprompted = []
        if move.kind == "accept_dialog" and self._inputs:
            facts, pressed = self._inputs[-1].facts, self._inputs[-1].pressed
        elif facts and not facts["signsIn"]:
            pressed = shorten(facts["submit"] * (move.kind == "press") or facts["name"], 40)
        else:
            self._unprompted = posts
            return None
        typing = facts["kind"] not in ("", "toggle") and move.kind not in ("press", "upload")
        deliberate = not (typing or facts["href"] or facts["role"] == "tab" or move.kind == "hover")
        if move.kind in ("fill", "upload"):
            facts = facts | {"entries": [[facts["name"], ", ".join(move.values), facts["kind"]]]}
        self._inputs.append(
            Submission(pressed or move.kind, facts, url, posts, deliberate, self._idle)
        )
        return self._inputs[-1]


def _in_words(name: str, value: str, kind: str) -> str:
    if kind == "row" and value == "on":
        return f"“{name}”"
    if kind in ("row", "toggle") and value.lower() in (*ON, *OFF):
        return f"{name} " + (tr("ticked") if value.lower() in ON else tr("not ticked"))
    return f"{name} “{shorten(value, 60)}”" if value else f"{name} " + tr("empty")


def _key(request: Request) -> tuple[str, bytes]:
    return request.url, (request.post_data_buffer or b"")[:2000]
