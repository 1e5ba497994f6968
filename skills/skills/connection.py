"""A connection to one MCP server, opened on first use and again if it was lost."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from localgem.kit.files import safe_name
from localgem.kit.formatting import shorten
from localgem.kit.keys import Keys
from localgem.kit.language import tr
from localgem.skill import Button, Context, Denied, Fixable, Problem

if TYPE_CHECKING:
    from mcp import Client
    from mcp.client.oauth import OAuthError
    from mcp.types import ElicitRequestParams, ElicitResult, Tool

logger = logging.getLogger(__name__)

T = TypeVar("T")

# The first start may download the server, as npx and uvx do.
START_SECONDS, LIST_SECONDS, CALL_SECONDS = 120, 20, 300
MOST_PAGES = 100
ANSWERS_KEPT = 20
# In an entry of mcp.json, it marks that the model wrote it.
FROM_CHAT = "fromChat"


class NeedsSignIn(Fixable):
    """The server refused the request, so nothing was done."""


class Connection:
    def __init__(self, ctx: Context, name: str, config: dict[str, Any], keys: Keys) -> None:
        self.config, self.name, self.keys, self._ctx = config, name, keys, ctx
        log = ctx.settings.home / "mcp-logs" / f"{safe_name(name)}.log"
        # A program could print the keys that it was given.
        self._log = Path(os.devnull) if config.get("keys") else log
        self.listed: list[Tool] = []
        # The resources and prompts that it has named, and its latest answers.
        self.offered: set[str] = set()
        self.said: deque[str] = deque(maxlen=ANSWERS_KEPT)
        # Why it wants a sign-in, which says what to ask for.
        self.refusal: OAuthError | None = None
        self.client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._closing, self._opening = asyncio.Event(), asyncio.Lock()
        self._requests: dict[asyncio.Timeout, Context] = {}
        self._questions: set[asyncio.Task[ElicitResult]] = set()

    async def tools(self) -> "list[Tool]":
        """Asking each time also finds a dead server, before a call that could not be repeated."""
        async with self._opening:
            if self.client:
                try:
                    return await self._list(self.client)
                except TimeoutError:
                    raise Problem(
                        tr("{name} is busy or stuck. Try again later.", name=self.name)
                    ) from None
                except Exception as error:  # noqa: BLE001 - whatever broke, a new start may cure it
                    logger.info("Starting %s again: %s", self.name, self.why(error))
            await self.close()
            try:
                return await self._list(await self._open())
            except Exception as error:
                await self.close()
                if FROM_CHAT in self.config:
                    raise self._problem(
                        error, tr("I could not connect to {name}", name=self.name)
                    ) from error
                failed = tr("The MCP server {name} did not start", name=self.name)
                advice = tr("The owner can check its entry in mcp.json.")
                raise self._problem(error, failed, advice) from error

    async def request(
        self, ctx: Context, send: "Callable[[Client], Awaitable[T]]", advice: str = ""
    ) -> T:
        """What the server asks meanwhile goes to the chat of `ctx`."""
        from mcp.shared.exceptions import MCPError, UrlElicitationRequiredError
        from mcp.types import URL_ELICITATION_REQUIRED

        limit = asyncio.timeout(CALL_SECONDS)
        try:
            if (client := self.client) is None:
                raise ConnectionError(tr("it has stopped"))
            async with limit:
                self._requests[limit] = ctx
                try:
                    return await send(client)
                except MCPError as error:
                    if error.code != URL_ELICITATION_REQUIRED:
                        raise
                    # It has done nothing, and waits for the owner to visit a page.
                    for page in UrlElicitationRequiredError.from_error(error.error).elicitations:
                        if (await self._ask(None, page)).action != "accept":
                            raise Denied(tr("The owner did not open its page.")) from error
                    return await send(client)
        except Denied:
            raise
        except Exception as error:
            if isinstance(error, TimeoutError):
                await self.close()
            raise self._problem(
                error, tr("{name} gave no result", name=self.name), advice
            ) from error
        finally:
            self._requests.pop(limit, None)
            # Or the owner's next message would be taken for an answer.
            for question in () if self._requests else self._questions:
                question.cancel()

    def _problem(self, error: Exception, failed: str, advice: str = "") -> Problem:
        from mcp.client.oauth import OAuthError, OAuthUnavailableError

        for cause in causes(error):
            if isinstance(cause, OAuthUnavailableError):
                break
            if isinstance(cause, OAuthError):
                self.refusal = cause
                return NeedsSignIn(
                    tr(
                        "The sign-in to {name} has lapsed, is missing or does not cover this. Say "
                        "“connect {name}” to sign in again.",
                        name=self.name,
                    ),
                    Button(
                        tr("Sign in to {name}", name=self.name),
                        "skills.sign_in_again",
                        (self.name,),
                    ),
                )
        return Problem(failed + ": " + self.why(error) + (". " + advice if advice else "."))

    async def close(self) -> None:
        holder, self._holder = self._holder, None
        if holder:
            self._closing.set()
            if self.client is None:
                holder.cancel()
            await asyncio.wait([holder])

    async def _open(self) -> "Client":
        await asyncio.to_thread(import_module, ".remote", __package__)
        ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._holder = asyncio.create_task(self._hold(ready, self._closing))
        async with asyncio.timeout(START_SECONDS):
            return await ready

    async def _hold(self, ready: "asyncio.Future[Client]", closing: asyncio.Event) -> None:
        """The SDK's connection must be entered and left by the same task."""
        from mcp import Client

        try:
            async with AsyncExitStack() as stack:
                transport = await self._transport(stack)
                # Checking a result would run the server's patterns, which can stop the process.
                client = Client(
                    transport,
                    cache=None,
                    elicitation_callback=self._ask,
                    validate_tool_results=False,
                )
                self.client = await stack.enter_async_context(client)
                ready.set_result(client)
                await closing.wait()
        except Exception as error:  # noqa: BLE001 - the next call starts it again
            if not ready.done():
                ready.set_exception(error)
        finally:
            self.client = None

    async def _transport(self, stack: AsyncExitStack) -> Any:
        from mcp.client.stdio import StdioServerParameters, stdio_client

        from . import remote

        config = self.config
        if "command" not in config:
            return await remote.transport(self._ctx, self, stack)
        self._ctx.household.require_computer()
        # Never in the workspace, where `python -m` or npx would find what code has planted.
        given = {key: config[key] for key in ("command", "args", "env", "cwd") if key in config}
        server = StdioServerParameters(**{"cwd": Path.home(), **given})
        self._log.parent.mkdir(exist_ok=True)
        return stdio_client(server, stack.enter_context(self._log.open("w")))

    async def _list(self, client: "Client") -> "list[Tool]":
        self.listed = await all_pages(client.list_tools, "tools")
        return self.listed

    async def _ask(self, context: object, params: "ElicitRequestParams") -> "ElicitResult":
        """The server may ask only during a request, whose time stands still meanwhile."""
        from mcp.types import ElicitResult

        from .elicitation import answer

        if not self._requests:
            return ElicitResult(action="decline")
        *_, ctx = self._requests.values()
        self._questions.add(question := asyncio.create_task(answer(ctx, self.name, params)))
        self._end_requests_at(None)
        try:
            await asyncio.wait([question])
            return ElicitResult(action="cancel") if question.cancelled() else question.result()
        finally:
            question.cancel()
            self._questions.discard(question)
            if not self._questions:
                self._end_requests_at(asyncio.get_running_loop().time() + CALL_SECONDS)

    def _end_requests_at(self, time: float | None) -> None:
        for limit in self._requests:
            if not limit.expired():
                limit.reschedule(time)

    def why(self, error: BaseException) -> str:
        chain = list(causes(error))
        # What the guarded network refused is already in plain words.
        error = next((cause for cause in chain if isinstance(cause, Problem)), chain[0])
        why = (
            tr("it took too long") if isinstance(error, TimeoutError) else str(error) or repr(error)
        )
        if "command" in self.config and self._log.exists():
            last = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            why += " " + tr("(it last said: {words})", words=last) if last else ""
        # Any of these may hold a key.
        private = [*self.config.get("env", {}).values(), *self.config.get("headers", {}).values()]
        for value in (self.config.get("url", ""), *private):
            why = why.replace(value, "…") if len(value) >= 8 else why
        return shorten(self._ctx.settings.redact(why), 400).rstrip(".")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            yield error
            error = error.__cause__


async def all_pages(fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """Empty if the server has no such list."""
    from mcp.shared.exceptions import MCPError
    from mcp.types import METHOD_NOT_FOUND

    found, cursor = [], None
    async with asyncio.timeout(LIST_SECONDS):
        for _ in range(MOST_PAGES):
            try:
                page = await fetch(cursor=cursor)
            except MCPError as error:
                if error.code != METHOD_NOT_FOUND:
                    raise
                break
            found += getattr(page, field)
            if not (cursor := page.next_cursor):
                break
    return found
