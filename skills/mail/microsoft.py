"""Signing in to Microsoft by device code. Everything here blocks: use a thread.

The refresh token is kept in `.env`, which no backup holds. Access tokens stay in memory.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx

from localgem.kit.accounts import reconnect
from localgem.kit.formatting import DAY, MINUTE, shorten
from localgem.kit.language import tr, tr_later
from localgem.kit.remote import Remote, Unanswered, in_words
from localgem.skill import Dialogue, Json, Problem

CLIENT_ID, AUTHORITY = "LOCALGEM_MICROSOFT_CLIENT_ID", "LOCALGEM_MICROSOFT_URL"
# For personal accounts, and for those of work and school.
EVERYONE = "https://login.microsoftonline.com/common"
SCOPES = ("IMAP.AccessAsUser.All", "SMTP.Send")
SERVICE = tr_later("Microsoft's sign-in")
# Microsoft's access tokens last an hour or more.
TOKEN_LIFETIME = 50 * MINUTE
HOW_TO_REGISTER = tr_later("""\
Microsoft wants an app of your own. Make it once, for all your Microsoft accounts:
1. At https://entra.microsoft.com, under App registrations, make a new registration. That takes a \
work account or a free Azure account.
2. Let it serve accounts in any organisation and personal Microsoft accounts.
3. Under Authentication, allow public client flows.
4. Copy its Application (client) ID.""")
HOW_TO_ALLOW = tr_later(
    "In Outlook.com, IMAP must be on under Settings, Mail, Forwarding and IMAP. At work, an "
    "administrator may have to allow IMAP and authenticated SMTP."
)


@dataclass(frozen=True)
class Transport:
    """What msal sends its requests through."""

    remote: Remote

    def request(self, method: str, url: str, **options: Any) -> httpx.Response:
        if form := options.get("data"):
            # httpx would send these as empty fields.
            options["data"] = {name: value for name, value in form.items() if value is not None}
        try:
            response = self.remote.request(tr(SERVICE), method, url, **options)
        except Unanswered as error:
            raise Problem(tr("Microsoft's sign-in gave no answer. Try again later.")) from error
        if response.is_server_error or "json" not in response.headers.get("content-type", ""):
            raise Problem(
                tr(
                    "Microsoft's sign-in is not working ({why}). Try again later.",
                    why=in_words(response),
                )
            )
        return response

    def get(self, url: str, **options: Any) -> httpx.Response:
        return self.request("GET", url, **options)

    def post(self, url: str, **options: Any) -> httpx.Response:
        return self.request("POST", url, **options)


@dataclass(frozen=True)
class SignIn:
    remote: Remote
    # The names of the settings that hold the account's address and its refresh token.
    address: str
    token: str

    def begin(self, owner: Dialogue) -> dict[str, str]:
        """Returns the settings to save."""
        if not (client_id := self.remote.settings.get(CLIENT_ID)):
            owner.say(tr(HOW_TO_REGISTER))
        keep = tr("keep yours") if client_id else ""
        client_id = owner.ask(tr("Client ID"), empty=keep) or client_id
        if not client_id:
            raise Problem(tr("Microsoft's mail cannot be connected without a client ID."))
        with self._app(client_id) as (app, scopes):
            flow = _granted(app.initiate_device_flow(scopes), "user_code")
            page, code = flow["verification_uri"], flow["user_code"]
            steps = tr("Open {page}, enter {code}, and sign in.", page=page, code=code)
            owner.say(tr(HOW_TO_ALLOW) + "\n" + steps)
            answer = app.acquire_token_by_device_flow(
                flow, exit_condition=lambda _: owner.ended or flow["expires_at"] < time.time()
            )
            tokens = _granted(answer, "refresh_token")
        return {CLIENT_ID: client_id, self.token: tokens["refresh_token"]}

    def access_token(self) -> str:
        return self.remote.kept(self, TOKEN_LIFETIME, self._refresh)

    def drop_access_token(self) -> None:
        self.remote.drop(self)

    def _refresh(self) -> str:
        settings = self.remote.settings
        with self._app(settings.get(CLIENT_ID)) as (app, scopes):
            tokens = app.acquire_token_by_refresh_token(settings.latest(self.token), scopes)
        if tokens.get("error") in ("invalid_grant", "interaction_required"):
            raise Problem(tr("Microsoft no longer accepts the sign-in.") + " " + reconnect("mail"))
        # A refresh token lapses after 90 days, and each answer brings a new one.
        if newer := _granted(tokens, "access_token").get("refresh_token"):
            keep: Callable[[], None] = partial(
                settings.renew, self.token, newer, belongs_to=(self.address, CLIENT_ID)
            )
            with suppress(OSError):
                self.remote.kept(self.token, DAY, keep)
        return str(tokens["access_token"])

    @contextmanager
    def _app(self, client_id: str) -> Iterator[tuple[Any, list[str]]]:
        import msal

        try:
            app = msal.PublicClientApplication(
                client_id,
                authority=self.remote.settings.get(AUTHORITY, EVERYONE),
                http_client=Transport(self.remote),
                instance_discovery=False,
            )
            yield app, [f"https://outlook.office.com/{scope}" for scope in SCOPES]
        except (ValueError, KeyError, RuntimeError) as error:
            # Its own words can quote a token.
            raise Problem(
                tr("Microsoft's sign-in gave an answer that I can't use. Try again later.")
            ) from error


def _granted(answer: Json, wanted: str) -> Json:
    if wanted not in answer:
        # The rest is numbers for Microsoft's support.
        why = str(answer.get("error_description", tr("no reason given"))).partition("Trace ID")[0]
        raise Problem(tr("Microsoft's sign-in refused: {why}", why=shorten(why, 300)))
    return answer
