"""Google's APIs behind OAuth for a desktop app. Everything here blocks: use a thread.

Each skill has a refresh token of its own in `.env`, with only its own scopes. Access tokens stay
in memory.
"""

import hashlib
import secrets
import threading
import time
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

from localgem.kit.accounts import reconnect
from localgem.kit.formatting import MINUTE
from localgem.kit.remote import Remote, in_words
from localgem.language import tr, tr_later
from localgem.skill import Dialogue, Problem, Settings

Json = dict[str, Any]

CLIENT_ID, CLIENT_SECRET = "LOCALGEM_GOOGLE_CLIENT_ID", "LOCALGEM_GOOGLE_CLIENT_SECRET"
PAUSES = (0.5, 2)
HOW_TO_REGISTER = tr_later("""\
Google wants an app of your own. Make it once, for both Calendar and Drive:
1. Create a project at https://console.cloud.google.com/projectcreate
2. At https://console.cloud.google.com/auth, get started with the audience External.
3. Under Audience, add your own Google address as a test user.
4. Under Clients, create one of the type Desktop app.
5. While the app is in testing, Google ends a sign-in after 7 days. To stay signed in, fill in a \
home page, a privacy policy and their domain under Branding (any page of yours will do, such as a \
GitHub Pages site). Only then can you press Publish app, under Audience.
6. Enable https://console.cloud.google.com/apis/library/{api} in your project.""")
HOW_TO_ALLOW = tr_later(
    "Allow access on this page. The app that Google calls unverified is yours. On a phone or "
    "another computer, it ends at a page that does not load: copy that page's address."
)
NOT_GRANTED = tr_later(
    "Google has not granted access. Allow it on the page first. If the page says "
    "“Access blocked”, add your address as a test user at "
    "https://console.cloud.google.com/auth/audience"
)
# Google's access tokens last an hour.
TOKEN_LIFETIME = 50 * MINUTE


class Gone(Problem):
    """What was asked for does not exist."""


def token_name(skill: str) -> str:
    return f"LOCALGEM_GOOGLE_{skill.upper()}_TOKEN"


@dataclass(frozen=True)
class Google:
    remote: Remote
    skill: str

    @property
    def title(self) -> str:
        return f"Google {self.skill.title()}"

    @property
    def settings(self) -> Settings:
        return self.remote.settings

    def call(self, method: str, path: str, **options: Any) -> Json:
        response = self.send(method, self.url("www.googleapis.com", path), **options)
        return dict(response.json()) if response.content else {}

    def pages(self, path: str, field: str, **params: Any) -> Iterator[Json]:
        """Every item of a listing. A page may be empty and still have one after it."""
        while True:
            page = self.call("GET", path, params=params)
            yield from page.get(field, [])
            if not page.get("nextPageToken"):
                return
            params["pageToken"] = page["nextPageToken"]

    def send(self, method: str, url: str, **options: Any) -> httpx.Response:
        for attempt, pause in enumerate((*PAUSES, None)):
            response = self.remote.request(self.title, method, url, auth=self._sign, **options)
            status = response.status_code
            if response.is_success:
                return response
            throttled = status == 429 or (status == 403 and "ratelimit" in response.text.lower())
            if status == 401 and not attempt:
                self.remote.drop(token_name(self.skill))
            # After a server's error, a write may have happened all the same.
            elif pause and (throttled or (status >= 500 and method == "GET")):
                time.sleep(pause)
            else:
                break
        if status == 401:
            raise self._signed_out()
        refusal = Gone if status in (404, 410) else Problem
        advice = " " + tr("Try again later.") if throttled or status >= 500 else ""
        raise refusal(
            tr(
                "{service} refused: {reason}.",
                service=self.title,
                reason=_reason(response).rstrip("."),
            )
            + advice
        )

    def url(self, host: str, path: str) -> str:
        return f"{self.settings.get('LOCALGEM_GOOGLE_URL', f'https://{host}').rstrip('/')}/{path}"

    def sign_in(self, owner: Dialogue, api: str, *scopes: str) -> dict[str, str]:
        """Returns the settings to save."""
        client_id, secret = self.settings.get(CLIENT_ID), self.settings.get(CLIENT_SECRET)
        owner.say(tr(HOW_TO_REGISTER, api=api))
        if typed := owner.ask(tr("Client ID"), empty=tr("keep yours") if client_id else tr("skip")):
            client_id, secret = typed, owner.ask(tr("Client secret"), secret=True)
        if not client_id:
            return {}
        wanted = [f"https://www.googleapis.com/auth/{scope}" for scope in scopes]
        consent = self._consent(owner, client_id, wanted)
        tokens = self._grant(client_id, secret, grant_type="authorization_code", **consent)
        if not set(wanted) <= set(tokens.get("scope", "").split()):
            raise Problem(tr("Not all access was granted. Tick every box on Google's page."))
        token = tokens["refresh_token"]
        return {CLIENT_ID: client_id, CLIENT_SECRET: secret, token_name(self.skill): token}

    def _consent(self, owner: Dialogue, client_id: str, scopes: list[str]) -> dict[str, str]:
        from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

        state, verifier, visits = secrets.token_urlsafe(), secrets.token_urlsafe(64), []
        farewell = tr("Now go back to LocalGem.")

        class Landing(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                visits.append(self.path)
                self.send_response(200)
                self.send_header("Content-Type", "text/plain; charset=utf-8")
                self.end_headers()
                self.wfile.write(farewell.encode())

            def log_message(self, *_: Any) -> None:
                """The address holds the code."""

        with ThreadingHTTPServer(("127.0.0.1", 0), Landing) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            landing = f"http://127.0.0.1:{server.server_port}"
            challenge = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
            query = {
                "client_id": client_id,
                "redirect_uri": landing,
                "response_type": "code",
                "scope": " ".join(scopes),
                "state": state,
                "code_challenge": challenge.decode(),
                "code_challenge_method": "S256",
                "access_type": "offline",
                "prompt": "consent",
            }
            page = self.url("accounts.google.com", f"o/oauth2/v2/auth?{urlencode(query)}")
            try:
                owner.say(tr(HOW_TO_ALLOW))
                owner.open(page)
                pasted = owner.ask(
                    tr("Paste the last address"), secret=True, empty=tr("go on without it")
                )
            finally:
                server.shutdown()
        answers = (dict(parse_qsl(urlsplit(url.strip()).query)) for url in (pasted, *visits))
        code = next((a["code"] for a in answers if a.get("state") == state and "code" in a), "")
        if not code:
            raise Problem(tr(NOT_GRANTED))
        return {"code": code, "code_verifier": verifier, "redirect_uri": landing}

    def _sign(self, outgoing: httpx.Request) -> httpx.Request:
        name, client = token_name(self.skill), map(self.settings.get, (CLIENT_ID, CLIENT_SECRET))
        form = {"grant_type": "refresh_token", "refresh_token": self.settings.get(name)}
        tokens = self.remote.kept(name, TOKEN_LIFETIME, partial(self._grant, *client, **form))
        outgoing.headers["authorization"] = f"Bearer {tokens['access_token']}"
        return outgoing

    def _grant(self, client_id: str, secret: str, **form: str) -> Json:
        form |= {"client_id": client_id, "client_secret": secret}
        url = self.url("oauth2.googleapis.com", "token")
        response = self.remote.request(tr("Google's sign-in"), "POST", url, data=form)
        if response.is_success:
            return dict(response.json())
        if response.status_code in (400, 401) and "refresh_token" in form:
            raise self._signed_out()
        raise Problem(tr("Google's sign-in refused: {reason}", reason=_reason(response)))

    def _signed_out(self) -> Problem:
        return Problem(
            tr(
                "{service} no longer accepts the sign-in. {reconnect} If this happens every week, "
                "publish your app at https://console.cloud.google.com/auth/audience",
                service=self.title,
                reconnect=reconnect(self.skill),
            )
        )


def _reason(response: httpx.Response) -> str:
    try:
        body = response.json()
        return str(body.get("error_description") or body["error"]["message"])
    except (ValueError, KeyError, TypeError):
        return in_words(response)
