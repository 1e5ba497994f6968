"""One attempt at a call: the wire, and what its faults mean."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from localgem.errors import Problem
from localgem.footprint import settle_again, without_extras
from localgem.gemini.failures import GeminiFailure, Trouble, classify, read_refusal
from localgem.gemini.steps import Reply, well_formed
from localgem.language import tr
from localgem.settings import Settings
from localgem.store.tables import Json

if TYPE_CHECKING:
    from google.genai.client import AsyncClient, Client
    from httpx2 import AsyncClient as HttpClient
    from httpx2 import Response

GOOGLE = "https://generativelanguage.googleapis.com"
CONNECT_SECONDS = 10
LISTING_SECONDS = 20
# In bytes a second. A large request takes longer to send, and to be read.
SLOW_UPLINK = 100_000
# In seconds. With the library's own, a dead line would pass for a live one for most of a minute.
LIVE_SOCKET = {"ping_interval": 2, "ping_timeout": 5, "close_timeout": 0.5}


class Transport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._http: asyncio.Task[HttpClient] | None = None
        self._sdk: asyncio.Task[Client] | None = None
        self._sdk_errors: tuple[type[Exception], ...] = ()

    async def connection(self) -> "HttpClient":
        """All that a chat needs. It loads once, in a thread."""
        if not self._settings.gemini_key:
            raise Problem(tr("This needs a Gemini API key. Run `localgem setup` to enter one."))
        self._http = self._http or asyncio.create_task(asyncio.to_thread(self._load_connection))
        return await asyncio.shield(self._http)

    async def sdk(self) -> "AsyncClient":
        """For uploads, embeddings, Live and the list of models. It is large, so they load it."""
        http = await self.connection()
        self._sdk = self._sdk or asyncio.create_task(asyncio.to_thread(self._load_sdk, http))
        return (await asyncio.shield(self._sdk)).aio

    async def stream(
        self,
        body: Json,
        reply: Reply,
        on_text: Callable[[str], None] | None,
        *,
        deadline: float,
        patience: float,
    ) -> None:
        """Fill `reply` from an interaction that is never silent for `patience`, or raise why not.

        It is posted on the SDK's connection but not by the SDK, which would build megabytes of
        classes for each call, on the event loop, and raises errors that are private.
        """
        model, http = body["model"], await self.connection()
        text = json.dumps(body | {"store": False, "stream": True}, ensure_ascii=False)
        content = well_formed(text).encode()
        silence = patience + len(content) / SLOW_UPLINK
        async with (
            self.translating(model, deadline, begun=lambda: reply.begun),
            http.stream(
                "POST",
                "interactions",
                content=content,
                headers={"content-type": "application/json", "accept": "text/event-stream"},
                timeout=(CONNECT_SECONDS, silence, silence, silence),
            ) as response,
        ):
            async for line in _lines(response.aiter_bytes()):
                if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                    event = json.loads(line[5:].decode(errors="replace"))
                    reply.take(event)
                    if on_text and event.get("delta", {}).get("type") == "text":
                        on_text(reply.text)
        if reply.error is not None:
            raise classify(model, None, reply.error)
        if not reply.status:
            raise GeminiFailure(Trouble.CUT if reply.begun else Trouble.OFFLINE, model)

    async def download(self, name: str) -> bytes:
        http = await self.connection()
        return (await http.get(f"{name}:download?alt=media", follow_redirects=True)).content

    async def list_models(self) -> list[str]:
        sdk = await self.sdk()
        async with self.translating("", LISTING_SECONDS):
            pages = await sdk.models.list(config={"page_size": 1000})
            return [model.name.removeprefix("models/") async for model in pages if model.name]

    @asynccontextmanager
    async def translating(
        self, model: str, deadline: float, begun: Callable[[], bool] = lambda: False
    ) -> AsyncIterator[None]:
        """Give calls a deadline, and turn whatever they raise into a `GeminiFailure`."""
        import httpx2

        broken: tuple[type[Exception], ...] = (httpx2.HTTPError, OSError, json.JSONDecodeError)
        broken += self._sdk_errors
        try:
            async with asyncio.timeout(deadline):
                yield
        except httpx2.HTTPStatusError as error:
            # Google's reason may quote the key.
            status, text = error.response.status_code, self._settings.redact(error.response.text)
            retry_after = error.response.headers.get("retry-after", "")
            raise read_refusal(model, status, text, retry_after) from error
        except (TimeoutError, httpx2.ReadTimeout, httpx2.WriteTimeout) as error:
            raise GeminiFailure(Trouble.SILENT, model) from error
        except broken as error:
            raise GeminiFailure(Trouble.CUT if begun() else Trouble.OFFLINE, model) from error

    async def close(self) -> None:
        if self._sdk:
            await (await self._sdk).aio.aclose()
        if self._http:
            await (await self._http).aclose()

    def _load_connection(self) -> "HttpClient":
        import httpx2

        root = self._settings.get("GOOGLE_GEMINI_BASE_URL") or GOOGLE
        return httpx2.AsyncClient(
            base_url=f"{root.rstrip('/')}/v1beta",
            headers={"x-goog-api-key": self._settings.gemini_key},
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            # With a limit, one person's calls could take every connection.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            event_hooks={"response": [_screen]},
        )

    def _load_sdk(self, http: "HttpClient") -> "Client":
        with without_extras("google.genai"):
            from google import genai

        self._sdk_errors = (genai.errors.UnknownApiResponseError, genai.errors.APIError)
        options = genai.types.HttpOptions(
            api_version="v1beta",
            base_url=self._settings.get("GOOGLE_GEMINI_BASE_URL") or None,
            httpx_async_client=http,
            async_client_args=LIVE_SOCKET,
        )
        client = genai.Client(
            api_key=self._settings.gemini_key, vertexai=False, http_options=options
        )
        settle_again()
        return client


async def _screen(response: "Response") -> None:
    """Raise every refusal alike, before the SDK takes a proxy's page for one of Google's."""
    if response.is_error:
        await response.aread()
        response.raise_for_status()


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    # Not `iter_lines`, which also splits at U+2028 and so cuts an event's JSON in two.
    pending: list[bytes] = []
    async for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            yield b"".join([*pending, piece])
            pending = []
        pending.append(rest)
    yield b"".join(pending)
