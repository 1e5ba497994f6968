"""Reaching an MCP server over HTTP: the guarded network, the sign-in and its tokens."""

import asyncio
import re
from contextlib import AsyncExitStack, suppress
from typing import Any

import httpx2
from mcp.client.oauth import (
    AuthorizationFailedError,
    BearerAuth,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthUnavailableError,
    ServerSettings,
    StoredTokens,
    StoreKey,
    UserAuth,
)
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from localgem.kit.keys import Keys
from localgem.kit.language import tr, tr_later
from localgem.kit.web import Route
from localgem.markup import escape
from localgem.skill import Context, Problem, Question

from .connection import FROM_CHAT, Connection

# Nothing listens here. The browser stops at it, and the owner pastes its address.
REDIRECT = "http://localhost:47613/localgem/{issuer_hash}"
SESSION = "chat"
TOKENS, KEY = "tokens", "access key"
TRIES = 3
SECONDS_PER_ADDRESS = 4
PASTE = tr_later(
    "Open that link and sign in. You will end on a page that does not load, and that is as it "
    "should be. Copy that page's address, which begins with localhost, and paste it here. "
    "I delete it from the chat."
)
PASTE_AGAIN = tr_later(
    "That is not the address that my last link led to. Paste all of it, or tap Cancel."
)


class Guard(httpx2.AsyncBaseTransport):
    """Connects only to addresses that the guarded network has checked."""

    def __init__(self, ctx: Context, config: dict[str, Any]) -> None:
        self._ctx = ctx
        # The owner wrote this one address themselves, but not those that its server names.
        self._own = None if FROM_CHAT in config else httpx2.URL(config["url"]).netloc
        # One for each name, or a kept connection could serve a name that it never vouched for.
        self._pools: dict[tuple[str, str | None], httpx2.AsyncHTTPTransport] = {}

    async def route(self, url: httpx2.URL) -> Route:
        host, secure = url.raw_host.decode(), url.scheme == "https"
        port = url.port or (443 if secure else 80)
        try:
            route = await self._ctx.network.route(host, port, secure)
        except Problem:
            if url.netloc != self._own:
                raise
            return Route([host])
        listed = map(str.lower, self._ctx.settings.get_list("LOCALGEM_ALLOW_HOSTS"))
        name = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        if not secure and name not in listed and url.netloc != self._own:
            raise Problem(
                tr(
                    "{host} would be reached without encryption. It needs an https address.",
                    host=host,
                )
            )
        return route

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        try:
            route = await self.route(request.url)
        except Problem as problem:
            raise httpx2.ConnectError(str(problem)) from problem
        if (pool := self._pools.get((host, route.proxy))) is None:
            # Loading the certificates is slow.
            pool = await asyncio.to_thread(httpx2.AsyncHTTPTransport, proxy=route.proxy)
            pool = self._pools.setdefault((host, route.proxy), pool)

        # The URL holds the checked address, so no second look-up can give another answer.
        async def send(address: str, **limits: float) -> httpx2.Response:
            timeout = request.extensions.get("timeout", {}) | limits
            pinned = httpx2.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": host, "timeout": timeout},
            )
            return await pool.handle_async_request(pinned)

        for address in route.destinations[:-1]:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await send(address, connect=SECONDS_PER_ADDRESS)
        return await send(route.destinations[-1])

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


class TokenStore(InMemoryOAuthStore):
    """Tokens go with the other keys. A sign-in that is under way stays in memory."""

    def __init__(self, ctx: Context, keys: Keys) -> None:
        super().__init__()
        self._hide, self._keys = ctx.settings.hide, keys

    async def get(self, key: StoreKey) -> str | None:
        if key.kind != TOKENS:
            return await super().get(key)
        return self._hidden(self._keys.get(TOKENS) or None)

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        if key.kind != TOKENS:
            return await super().compare_and_set(key, expected, value, ttl)
        # With no await in between, nothing else in this process can write.
        if (self._keys.get(TOKENS) or None) != expected:
            return False
        if value := self._hidden(value):
            self._keys.set(TOKENS, value)
        else:
            self._keys.forget(TOKENS)
        return True

    def _hidden(self, stored: str | None) -> str | None:
        if stored and (tokens := StoredTokens.model_validate_json(stored).tokens):
            client_secret = tokens.client and tokens.client.client_secret
            for secret in (tokens.access_token, tokens.refresh_token, client_secret):
                self._hide(secret or "")
        return stored


def oauth(ctx: Context, connection: Connection) -> UserAuth:
    config = connection.config
    app = OAuthApp(
        "LocalGem",
        store=TokenStore(ctx, connection.keys),
        # The guard decides where plain HTTP will do.
        server_settings={
            config["url"]: ServerSettings(redirect_uri=REDIRECT, allow_insecure_http=True)
        },
        http_client_factory=lambda: httpx2.AsyncClient(transport=Guard(ctx, config)),
    )
    return app.auth(config["url"], user_id="owner")


async def transport(ctx: Context, connection: Connection, stack: AsyncExitStack) -> Any:
    config, keys = connection.config, connection.keys
    headers = httpx2.Headers(config.get("headers"))
    auth: httpx2.Auth | None = None
    if key := keys.get(KEY):
        auth = BearerAuth(key, allow_insecure_http=True)
    elif "authorization" not in headers and not httpx2.URL(config["url"]).userinfo:
        auth = oauth(ctx, connection)
    guard = Guard(ctx, config) if FROM_CHAT in config else None
    timeout = httpx2.Timeout(30, read=None)
    http = await asyncio.to_thread(
        httpx2.AsyncClient, headers=headers, auth=auth, timeout=timeout, transport=guard
    )
    if config.get("type") == "sse":
        return sse_client(config["url"], httpx_client_factory=lambda *_, **__: http)
    return streamable_http_client(config["url"], http_client=await stack.enter_async_context(http))


async def sign_in(ctx: Context, connection: Connection) -> bool:
    """False means that the server has no sign-in for a program that it does not know."""
    auth, name = oauth(ctx, connection), connection.name
    challenge = getattr(connection.refusal, "challenge", None)
    try:
        started = await auth.start_authorization(challenge, session_id=SESSION)
    except OAuthError as error:
        if isinstance(error, OAuthUnavailableError) or error.reason == "unsafe_url":
            raise Problem(
                tr("I can't sign in to {name}: {why}.", name=name, why=connection.why(error))
            ) from error
        return False
    await Guard(ctx, connection.config).route(httpx2.URL(link := started.url))
    ctx.say(
        tr("Sign in to **{name}** here:\n\n{link}", name=escape(name), link=escape(link)),
        links=[link],
        tainted=True,
    )
    for text in [PASTE, *[PASTE_AGAIN] * (TRIES - 1)]:
        pasted = (await ctx.ask(Question(tr(text), typed="secret"))).typed
        # A phone's browser may leave out the scheme.
        if not (found := re.search(r"/localgem/\w+/?\?\S+", pasted)) or started.state not in pasted:
            continue
        try:
            await auth.finish_authorization(f"http://localhost{found[0]}", session_id=SESSION)
        except AuthorizationFailedError as error:
            why = (
                tr("it was declined") if error.reason == "access_denied" else connection.why(error)
            )
            raise Problem(
                tr(
                    "The sign-in to {name} failed: {why}. Ask me to connect it to try again.",
                    name=name,
                    why=why,
                )
            ) from error
        connection.keys.forget(KEY)
        return True
    raise Problem(tr("I did not get the address, so I am not signed in to {name}.", name=name))


async def sign_out(ctx: Context, connection: Connection) -> None:
    """Have the server revoke the tokens, if it can."""
    if connection.keys.get(TOKENS):
        with suppress(OAuthError):
            await oauth(ctx, connection).delete_tokens()
