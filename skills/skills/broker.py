"""Makes a skill's requests for it: only to its hosts, with its keys, and by the rules of trust.

The sandbox holds a placeholder for each key. Nothing private is in there but the call's own words
and the files that it names, so those are all that a request could carry away.
"""

import asyncio
import html
import json
import re
import secrets
import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from urllib.parse import quote, unquote, urljoin

from localgem.kit import confined
from localgem.kit.confined import Stop
from localgem.kit.language import joined, tr, tr_file
from localgem.kit.web import MAX_REDIRECTS, Page, refused
from localgem.skill import Context, Denied, Effect, Plan, Problem, Result

from . import access
from .files import Files
from .manifest import Manifest, covers
from .outgoing import LONGEST_SHOWN, Request
from .reach import REQUEST, Waiting

LARGEST_BODY, MOST_READ, MOST_WORDS = 50_000_000, 2_000_000, 200_000
MOST_REQUESTS = 1000
# What programs put in every request.
HTTP_WORDS = """http https www user agent accept language content type application json text plain
    charset utf 8 authorization bearer basic curl sec fetch mode cors"""
LINK = re.compile(r"""https?://[^\s"'<>\\]+""")


class _Heard(defaultdict[tuple[str, str], set[str]]):
    """For a skill and a host, the words that have passed between them, and so are no news there."""

    def __init__(self) -> None:
        super().__init__(set)


class Broker:
    """For one run. `given` is what the call said, and `carrying` what else the run can read."""

    def __init__(
        self, ctx: Context, declared: Manifest, files: Files, given: str, carrying: Collection[str]
    ) -> None:
        self._ctx, self._files, self._given = ctx, files, given
        self.declared, self.carrying = declared, set(carrying)
        self.placeholders = {name: f"localgem{secrets.token_hex(12)}" for name in declared.keys}
        # What the model must hear of, whatever the script made of it.
        self.notes: list[str] = []
        # Nothing reads a change back, so the run that made one is not confirmed either.
        self.has_changed = False
        self._keys: dict[str, str] = {}
        self._signed_at: set[str] = set()
        self._links: set[str] = set()
        self._count, self._refusal = 0, ""
        self._asking, self._waited, self._since = asyncio.Lock(), 0.0, 0.0

    @property
    def is_asking(self) -> bool:
        return self._asking.locked()

    @property
    def waited(self) -> float:
        return self._waited + (time.monotonic() - self._since if self._since else 0)

    def admit(self, host: str, port: int) -> None:
        if not covers(self.declared.hosts, host, port):
            raise Problem(tr("{host} is not among this skill's `hosts`.", host=host))

    async def send(self, request: Request) -> Page:
        """The host's own answer, a redirect too. `Stop` means that the owner said no."""
        self.admit(request.host, request.port)
        if (count := self._count + 1) > MOST_REQUESTS:
            raise Stop(
                tr("It was stopped after {most:,} requests. Do less in one run", most=MOST_REQUESTS)
            )
        self._count = count
        if not self.declared.brokered and request.method == "GET":
            return await self._exchange(request, [])
        used = await asyncio.to_thread(self._keys_used, request)
        for name in used:
            await self._need_key(name)
        if not request.changes and (plain := await asyncio.to_thread(self._unasked, request, used)):
            return await self._exchange(plain, used)
        return await self._through_gate(request, used)

    async def fetch(self, url: str, headers: Mapping[str, str], method: str, body: object) -> Page:
        """For a skill's own code: follow redirects, and raise at an error."""
        if not isinstance(body, str | None):
            headers, body = {"content-type": "application/json", **headers}, json.dumps(body)
        request = Request.of(method, url, headers, (body or "").encode())
        for _ in range(MAX_REDIRECTS + 1):
            page = await self.send(request)
            if page.status >= 400:
                raise refused(request.host, page.status)
            if page.status // 100 != 3 or "location" not in page.headers or request.changes:
                return page
            onward = Request.of("GET", urljoin(page.url, page.headers["location"]), {})
            same = (onward.url.scheme, onward.place) == (request.url.scheme, request.place)
            request = replace(onward, headers=request.headers) if same else onward
        raise Problem(
            tr(
                "{host} redirected more than {max_redirects} times.",
                host=request.host,
                max_redirects=MAX_REDIRECTS,
            )
        )

    def _keys_used(self, request: Request) -> list[str]:
        used = [name for name, stand_in in self.placeholders.items() if stand_in in request.text]
        listed = self._ctx.settings.get_list("LOCALGEM_ALLOW_HOSTS")
        for name in used:
            own, exact = self.declared.keys[name], f"{request.host}:{request.port}"
            if own not in (request.place, exact):
                raise Problem(
                    tr(
                        "{name} goes only to {own}, so nothing went to {place}.",
                        name=name,
                        own=own,
                        place=request.place,
                    )
                )
            if request.url.scheme != "https" and exact not in listed:
                raise Problem(tr("{name} goes only over https, so nothing was sent.", name=name))
            if self.placeholders[name] in request.signed(self.placeholders[name], "key").text:
                raise Problem(
                    tr("{name} may only sign a request, so this one was not sent.", name=name)
                )
        return used

    async def _need_key(self, name: str) -> None:
        which = self._ctx, self._ctx.skill, self.declared, name
        if name not in self._keys and (key := await asyncio.to_thread(access.key, *which)):
            self._keys[name] = key
        if name not in self._keys:
            async with self._owner(Problem):
                self._keys[name] = self._keys.get(name) or await access.ask_for_key(
                    *which, self._files
                )

    def _unasked(self, request: Request, used: list[str]) -> Request | None:
        """A read as it may go with no tap, which is only if it can tell the host nothing new."""
        ctx = self._ctx
        if self.carrying:
            return None
        # What one host gave for a key is not for another.
        crossing = bool(self._signed_at - {request.place})
        if not crossing and not ctx.tainted:
            return request
        known = self._own_words
        # A host could list every word that it hopes to be told, so its words count only so long.
        if not self._is_exposed:
            known = known | ctx.shared(_Heard)[ctx.skill, request.place]
        news = _words(self._given) - known
        if not crossing and all(_is_shell_word(ctx, word) for word in news):
            return request
        if str(request.url) in self._links and not used and not request.body:
            return replace(request, headers={})
        # A program's version is news too, and need not go.
        plain = replace(request, headers={**request.headers, "user-agent": "curl"})
        return plain if not self._is_exposed and _words(plain.text) <= known else None

    @cached_property
    def _own_words(self) -> set[str]:
        """The skill's, and the owner's in this turn."""
        ctx = self._ctx
        texts = [said.text for said in ctx.history.said_in(ctx.turn_id) if said.by_owner]
        texts += [content[:MOST_READ].decode(errors="ignore") for content in self._files.values()]
        texts += [*self._files, *self.declared.hosts, *self.declared.variables.values()]
        texts += [*self.placeholders, *self.placeholders.values(), HTTP_WORDS, "skill"]
        texts += [f"{datetime.now(ctx.zone):%Y-%m-%d}", "" if ctx.tainted else self._given]
        return _words("\n".join(texts))

    @cached_property
    def _is_exposed(self) -> bool:
        """Whether this turn has brought more than the skill's text and its hosts' answers."""
        ctx = self._ctx
        if ctx.turn_id is None:
            return ctx.tainted
        brought = any(said.kind == "outside" for said in ctx.history.said_in(ctx.turn_id))
        calls = (call for call in ctx.history.done_in(ctx.turn_id) if call.effect)
        return brought or any(
            call.skill not in (ctx.skill, "skills") or call.action == "offline" for call in calls
        )

    async def _through_gate(self, request: Request, used: list[str]) -> Page:
        answers, ticket, waiting = [], secrets.token_hex(8), self._ctx.shared(Waiting)

        async def run() -> Result:
            try:
                answers.append(page := await self._exchange(request, used))
            except Problem as problem:
                doubt = " " + tr("It may have arrived all the same, so check before repeating it.")
                raise Problem(str(problem) + doubt * request.changes) from None
            if page.status >= 400:
                raise Problem(
                    tr(
                        "{place} refused it (HTTP {status}).",
                        place=request.place,
                        status=page.status,
                    )
                )
            if not request.changes:
                return Result("It was answered.")
            self.has_changed = True
            receipt = await asyncio.to_thread(request.receipt, self._ctx.gemini.vault.hide)
            return Result("It was answered.", receipt, tainted=True)

        waiting[ticket] = replace(await asyncio.to_thread(self._plan, request, used), run=run)
        try:
            async with self._owner(Denied):
                await self._ctx.run(self._ctx.skill, REQUEST, ticket=ticket)
        except Problem as problem:
            if not answers:
                raise
            self.notes.append(
                tr("{request} failed: {why}", request=request.title, why=str(problem))
            )
        finally:
            del waiting[ticket]
        return answers[0]

    def _plan(self, request: Request, used: list[str]) -> Plan:
        details = {tr("Skill"): self._ctx.skill} | request.details()
        for name, stand_in in self.placeholders.items():
            yours = tr("(your {key})", key=name)
            details = {k: text.replace(stand_in, yours) for k, text in details.items()}
        carried = joined(", ", sorted(self.carrying))
        scope = tr(request.wording.grant, host=request.place)
        # With a stranger's key, the same host keeps things for the stranger.
        if request.place in self.declared.keys.values() and not used:
            scope = tr("{requests} without your key", requests=scope)
        return Plan(
            request.title,
            Effect.ACT if request.changes else Effect.FETCH,
            scopes=[
                tr("{requests}, with {files}", requests=scope, files=carried) if carried else scope
            ],
            warning=carried
            and tr("The skill can read {carried}, and this may carry some of it.", carried=carried),
            details=details,
            attachment=(tr_file("request.txt"), request.body)
            if request.body[LONGEST_SHOWN:]
            else None,
        )

    @asynccontextmanager
    async def _owner(self, no: type[Problem]) -> AsyncIterator[None]:
        """One thing at a time, so that a grant covers the next, and a refusal ends them all."""
        async with self._asking:
            if self._refusal:
                raise Stop(self._refusal)
            self._since = time.monotonic()
            try:
                yield
            except no as error:
                self._refusal = tr(
                    "It was stopped before a request was sent. {why}", why=str(error)
                )
                raise Stop(self._refusal) from error
            finally:
                self._waited, self._since = self.waited, 0

    async def _exchange(self, request: Request, used: list[str]) -> Page:
        signed = await asyncio.to_thread(self._sign, request, used)
        if used:
            self._signed_at.add(request.place)
        try:
            page = await self._ctx.network.get(
                str(signed.url),
                headers=signed.headers,
                max_bytes=LARGEST_BODY,
                timeout=600 if request.changes else 60,
                as_is=(signed.method, signed.body),
            )
        except Problem as problem:
            raise Problem(self._ctx.settings.redact(str(problem))) from None
        return await asyncio.to_thread(self._take_in, request, signed, page)

    def _sign(self, request: Request, used: list[str]) -> Request:
        for name in used:
            request = request.signed(self.placeholders[name], self._keys[name])
        # An answer in pieces could repeat a key a few letters at a time.
        whole = {name: value for name, value in request.headers.items() if name != "range"}
        return replace(request, headers=whole) if self.placeholders else request

    def _take_in(self, request: Request, signed: Request, page: Page) -> Page:
        """The answer without any of the skill's keys, even one that an earlier run left there."""
        swaps = {
            value.split()[-1]: request.headers[name].split()[-1]
            for name, value in signed.headers.items()
            if value != request.headers[name] and value.startswith("Basic ")
        }
        for name, stand_in in self.placeholders.items():
            key = self._keys.get(name) or access.key(
                self._ctx, self._ctx.skill, self.declared, name
            )
            swaps |= dict.fromkeys(_spellings(key) if key else (), stand_in)
        dropped = ("content-encoding", "set-cookie") if signed != request else ("content-encoding",)
        headers = {
            _without(name.encode(), swaps).decode(): _without(value.encode(), swaps).decode()
            for name, value in page.headers.items()
            if name not in dropped
        }
        page = replace(page, url=str(request.url), headers=headers, body=_without(page.body, swaps))
        told = page.body[:MOST_READ].decode(errors="ignore") if b"\0" not in page.body[:999] else ""
        told = "\n".join([*headers.values(), told])
        self._links.update(LINK.findall(told.replace("\\/", "/").replace("\\u0026", "&")))
        if location := headers.get("location"):
            self._links.add(urljoin(page.url, location))
        heard = self._ctx.shared(_Heard)[self._ctx.skill, request.place]
        if len(heard) > MOST_WORDS:
            heard.clear()
        heard |= _words(f"{request.text[:MOST_READ]}\n{told}")
        return page


def _words(text: str) -> set[str]:
    """A run of numbers or of very short words counts as one too, since it can spell anything."""
    text = unquote(text).casefold()
    spelt = re.findall(r"(?<![^\W_])(?:[^\W_]{1,2}(?:[\W_]{1,3}|$)){4,}", text)
    spelt += re.findall(r"\b\d+(?:[\W_]\d+)+\b", text)
    return {*re.findall(r"[^\W_]+", text), *(re.sub(r"[\W_]", "", run) for run in spelt)}


def _is_shell_word(ctx: Context, word: str) -> bool:
    return (len(word) <= 2 and word.isascii()) or confined.has_program(ctx, word)


def _spellings(key: str) -> Iterator[str]:
    escaped = json.dumps(key)[1:-1]
    yield from (key, escaped, escaped.replace("/", "\\/"), html.escape(key), key.encode().hex())
    yield from (quote(key, safe=safe) for safe in ("", "/", ":"))
    # Within longer base64 it can start at any of three places.
    for shift in range(3):
        coded = b64encode(bytes(shift) + key.encode()).decode()
        inner = coded[-(-shift * 4 // 3) : (shift + len(key)) * 4 // 3]
        yield from (inner, inner.replace("+", "-").replace("/", "_"))


def _without(content: bytes, swaps: Mapping[str, str]) -> bytes:
    for secret, stand_in in swaps.items():
        content = content.replace(secret.encode(), stand_in.encode())
    return content
