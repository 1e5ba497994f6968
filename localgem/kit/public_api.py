"""A JSON API that needs no key, and showing what it gives. Asking a fixed host is a plain read."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from localgem.errors import Problem
from localgem.host.network import Refused
from localgem.language import number, tr
from localgem.markup import URL, escape
from localgem.skill import Context

# Wikimedia, among others, turns away clients that pass for a browser or name only a library.
USER_AGENT = "LocalGem/0.1 ({})"
CONTACT = "LOCALGEM_CONTACT"
PATIENCE = 15


@dataclass(frozen=True)
class PublicApi:
    name: str
    # The setting that points it at another server.
    setting: str
    default: str
    # Whether it allows more requests to those who say how they can be reached.
    wants_contact: bool = False

    def root(self, ctx: Context) -> str:
        return ctx.settings.get(self.setting, self.default).rstrip("/")

    async def get(
        self,
        ctx: Context,
        url: str,
        params: Mapping[str, str | int | float] | None = None,
        *,
        refusals: Mapping[int, str] | None = None,
    ) -> Any:
        """Fetch a path under the root, or a full URL. `refusals` says what error statuses mean."""
        address = self.root(ctx) + url if url.startswith("/") else url
        meanings = {
            429: tr(
                "{service} limits how often it is asked. Try again in a minute.", service=self.name
            )
        }
        contact = quote(ctx.settings.get(CONTACT), safe="@:/+%") if self.wants_contact else ""
        if self.wants_contact and not contact:
            meanings[429] += " " + tr(
                "It allows more if {setting} gives it the owner's mail address.", setting=CONTACT
            )
        agent = USER_AGENT.format(contact or "a personal assistant")
        headers = {"user-agent": agent, "accept": "application/json"}
        meanings |= refusals or {}
        try:
            page = await ctx.network.get(address, params=params, headers=headers, timeout=PATIENCE)
        except Refused as error:
            otherwise = tr(
                "{service} isn't answering properly just now. Try again later.", service=self.name
            )
            raise Problem(meanings.get(error.status, otherwise)) from error
        try:
            return json.loads(page.body)
        except ValueError as error:
            raise Problem(
                tr(
                    "{name} sent an answer that I can't read. A network that wants a sign-in can "
                    "cause this, and so can a wrong {setting}.",
                    name=self.name,
                    setting=self.setting,
                )
            ) from error


def link(label: str, url: str) -> str:
    """Markdown for a view. Both may be a stranger's."""
    return f"[{escape(label)}]({url})" if URL.fullmatch(url) else escape(label)


def figure(amount: float) -> str:
    """For example `61,000.50` or `0.00003312`."""
    if abs(amount) >= 1 or not amount:
        return number(amount, ",.0f" if round(amount, 2) % 1 == 0 else ",.2f")
    places = len(format(Decimal(f"{amount:.4g}"), "f").partition(".")[2])
    return number(amount, f".{places}f")
