"""One request of a skill's: whether it changes something, how a card tells it, where keys go."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email import message_from_bytes, policy
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote

import httpx

from localgem.kit.formatting import shorten, size
from localgem.kit.language import tr, tr_later
from localgem.skill import Problem

# These describe one connection, and the broker makes its own.
NOT_PASSED_ON = re.compile(
    r"host|connection|keep-alive|proxy-.*|te|trailer|upgrade|expect|alt-svc"
    r"|(accept|transfer)-encoding|content-length|x-forwarded-host|x-(original|rewrite)-url"
)
# Elsewhere a key could be stored as a comment or a name, for anyone to read.
FOR_A_KEY = re.compile(
    r".*(key|token|secret|pass(word|wd)?|pwd|auth(orization|entication)?|app_?id|cookie)",
    re.IGNORECASE,
)
# Some services act on a GET, and some let one stand for another method.
ACTS = re.compile(
    r"(?:[/.]|\b(?:action|cmd|method)=)"
    r"(?:add|create|delete|remove|send|set|toggle|update|post(?=[A-Z]))(?![a-z])"
    r"|(?i:[?&]_method=)"
)
READS_BY_POST = re.compile(
    r"api\.notion\.com/v1/(search|(databases|data_sources)/[\w-]+/query)"
    r"|places\.googleapis\.com/v1/places:search(Text|Nearby)"
)
LONGEST_SHOWN = 20_000
AN_ID = re.compile(r"(?i:(?:^|[_ ])ids?(?:$|[_ ]))|^id[A-Z]|[a-z]Ids?$")
MOST_TOLD = 3
# A card's title already says what these do.
USUAL_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class Wording(NamedTuple):
    """Each pair is for an address that names a part of the service, and for one that does not."""

    grant: str
    title: tuple[str, str]
    receipt: tuple[str, str] = ("", "")


READING = Wording(
    tr_later("reading from {host}"),
    (tr_later("Read “{part}” at {host}"), tr_later("Read something at {host}")),
)
SENDING = Wording(
    tr_later("sending to {host}"),
    (tr_later("Send to “{part}” at {host}"), tr_later("Send something at {host}")),
    (tr_later("Sent to “{part}” at {host}"), tr_later("Sent something at {host}")),
)
CHANGING = Wording(
    tr_later("changing things at {host}"),
    (tr_later("Change in “{part}” at {host}"), tr_later("Change something at {host}")),
    (tr_later("Changed in “{part}” at {host}"), tr_later("Changed something at {host}")),
)
DELETING = Wording(
    tr_later("deleting at {host}"),
    (tr_later("Delete from “{part}” at {host}"), tr_later("Delete something at {host}")),
    (tr_later("Deleted from “{part}” at {host}"), tr_later("Deleted something at {host}")),
)


@dataclass(frozen=True)
class Request:
    method: str
    url: httpx.URL
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""

    @classmethod
    def of(cls, method: str, url: str, headers: Mapping[str, str], body: bytes = b"") -> "Request":
        try:
            address = httpx.URL(url).copy_with(fragment=None, userinfo=b"")
        except (httpx.InvalidURL, ValueError) as error:
            raise Problem(tr("The URL is not valid: {error}.", error=error)) from error
        if address.scheme not in ("http", "https") or not re.fullmatch("[A-Za-z]{3,10}", method):
            raise Problem(tr("Only a web request can be made. Give a full http(s):// URL."))
        kept = {n.lower(): v for n, v in headers.items() if not NOT_PASSED_ON.fullmatch(n.lower())}
        return cls(method.upper(), address, kept, body)

    @property
    def host(self) -> str:
        return self.url.raw_host.decode()

    @property
    def port(self) -> int:
        return self.url.port or (443 if self.url.scheme == "https" else 80)

    @property
    def place(self) -> str:
        return self.url.netloc.decode()

    @cached_property
    def changes(self) -> bool:
        if any("method" in name for name in self.headers):
            return True
        if self.method in ("GET", "HEAD"):
            return bool(self.body or ACTS.search(unquote(self.url.raw_path.decode())))
        if self.method != "POST" or self.url.query:
            return True
        return not (READS_BY_POST.fullmatch(self.host + self.url.path) or self._is_graphql_query)

    @cached_property
    def text(self) -> str:
        """All that it carries."""
        headers = (f"{name} {_opened(value)}" for name, value in self.headers.items())
        return "\n".join([unquote(str(self.url)), *headers, self.body.decode(errors="replace")])

    @property
    def wording(self) -> Wording:
        changing = {"DELETE": DELETING, "PUT": CHANGING, "PATCH": CHANGING}
        return changing.get(self.method, SENDING) if self.changes else READING

    @property
    def title(self) -> str:
        return self._told(self.wording.title)

    def _told(self, forms: tuple[str, str]) -> str:
        named = re.findall(r"/([A-Za-z_.-]{3,40})(?=[/:]|$)", self.url.path)
        return tr(forms[not named], part="".join(named[-1:]), host=self.place)

    def receipt(self, hide: Callable[[str], str]) -> str:
        query = parse_qsl(self.url.query.decode())
        fields = [*self._fields(), *query]
        told = telling((name, hide(text)) for name, text in fields)
        told = told or telling([("", hide(self.url.path))])
        return self._told(self.wording.receipt) + told

    def details(self) -> dict[str, str]:
        """Every field by its own name. Those are the skill's words, and so go under a heading."""
        extra = [(n, _opened(v)) for n, v in self.headers.items() if not _is_routine(n, v)]
        query = parse_qsl(self.url.query.decode(), keep_blank_values=True)
        parts = {tr("With"): query, tr("It sends"): list(self._fields()), tr("Headers"): extra}
        method = "" if self.method in USUAL_METHODS else f" ({self.method})"
        return {tr("Address"): f"{self.place}{self.url.path}{method}"} | {
            heading: "\n".join(f"{name}: {text}" if name else text for name, text in pairs)
            for heading, pairs in parts.items()
            if pairs
        }

    def signed(self, placeholder: str, key: str) -> "Request":
        """With the key wherever its placeholder stands as a credential, and nowhere else."""

        def in_form(form: bytes) -> bytes:
            pattern = f"(?:^|(?<=&))([^&=]+)={placeholder}(?=&|$)".encode()
            value = b"=" + quote(key, safe="").encode()
            return re.sub(pattern, lambda m: m[1] + value if _for_key(m[1]) else m[0], form)

        path, mark, query = self.url.raw_path.partition(b"?")
        if not self.changes:
            path = path.replace(placeholder.encode(), quote(key, safe=":").encode())
        headers, body = dict(self.headers), self.body
        for name, value in headers.items():
            if FOR_A_KEY.fullmatch(name) and placeholder in (opened := _opened(value)):
                real = opened.replace(placeholder, key)
                basic = f"Basic {b64encode(real[6:].encode()).decode()}"
                headers[name] = real if opened == value else basic
        if isinstance(self._json, dict):
            own = {n: key for n, v in self._json.items() if v == placeholder and _for_key(n)}
            body = json.dumps(self._json | own).encode() if own else body
        elif "urlencoded" in headers.get("content-type", ""):
            body = in_form(body)
        url = self.url.copy_with(raw_path=path + mark + in_form(query))
        return replace(self, url=url, headers=headers, body=body)

    @cached_property
    def _json(self) -> Any:
        """None unless every reader would take it the same way."""

        def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            if len(dict(pairs)) < len(pairs):
                raise ValueError("a name is repeated")
            return dict(pairs)

        with suppress(ValueError, RecursionError):
            return json.loads(self.body, object_pairs_hook=unique)
        return None

    @property
    def _is_graphql_query(self) -> bool:
        sent = self._json if "json" in self.headers.get("content-type", "") else None
        if not self.url.path.endswith("/graphql") or not isinstance(sent, dict):
            return False
        plain = sent.keys() <= {"query", "variables", "operationName"} and "query" in sent
        return plain and "mutation" not in str(sent["query"])

    def _fields(self) -> Iterator[tuple[str, str]]:
        kind = self.headers.get("content-type", "")
        if isinstance(self._json, dict | list):
            yield from leaves("", self._json)
        elif (
            kind.startswith("multipart/")
            and (
                whole := message_from_bytes(
                    f"Content-Type: {kind}\r\n\r\n".encode() + self.body, policy=policy.HTTP
                )
            ).is_multipart()
        ):
            for part in whole.iter_parts():
                name = str(part.get_param("name", "", "content-disposition"))
                content, file = part.get_payload(decode=True), part.get_filename()
                content = content if isinstance(content, bytes) else part.as_bytes()
                if file:
                    yield name, tr("the file {name} ({size})", name=file, size=size(len(content)))
                else:
                    yield name, _shown(content)
        elif "urlencoded" in kind and b"=" in self.body:
            form = parse_qsl(self.body.decode(errors="replace"), keep_blank_values=True)
            yield from ((name, _shown(value.encode())) for name, value in form)
        elif self.body:
            yield "", _shown(self.body)


def telling(fields: Iterable[tuple[str, str]]) -> str:
    """The end of a receipt: the fields that tell one call from the next. Ids come last of all."""
    filled = [(name, text) for name, text in fields if text and not _for_key(name)]
    plain = [(name, text) for name, text in filled if not AN_ID.search(name)] or filled
    told = [
        f"{shorten(name, 30)} “{shorten(text, 80)}”".strip() for name, text in plain[:MOST_TOLD]
    ]
    return f": {', '.join(told)}" if told else ""


def _for_key(name: str | bytes) -> bool:
    return bool(FOR_A_KEY.fullmatch(name if isinstance(name, str) else name.decode("latin-1")))


def _opened(value: str) -> str:
    """A header, with a name and password spelt out."""
    with suppress(ValueError):
        if value[:6].lower() == "basic ":
            return f"Basic {b64decode(value[6:], validate=True).decode()}"
    return value


def _is_routine(name: str, value: str) -> bool:
    return name in ("accept", "content-type", "user-agent") and len(value) < 120


def leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict | list):
        inside = value.items() if isinstance(value, dict) else enumerate(value, 1)
        for part, inner in inside:
            alone = isinstance(value, list) and len(value) == 1
            yield from leaves(name if alone else f"{name} {part}".strip(), inner)
    else:
        text = value if isinstance(value, str) else json.dumps(value)
        yield name, _shown(text.encode(errors="replace"))


def _shown(content: bytes) -> str:
    try:
        text = content.decode()
    except UnicodeError:
        return tr("{size} that is not text", size=size(len(content)))
    return text if len(text) <= LONGEST_SHOWN else f"{shorten(text, 200)} ({size(len(content))})"
