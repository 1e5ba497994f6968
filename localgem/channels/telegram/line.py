"""One person's agent behind the bot."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

from telegram import Bot

from localgem.app import Agents, App
from localgem.channels.telegram.channel import Telegram
from localgem.channels.telegram.poller import Poller
from localgem.channels.telegram.rescue import Rescue
from localgem.errors import is_damage
from localgem.markup import escape
from localgem.settings import Settings

# Joins each person's application before it starts.
AddOn = Callable[[App, Bot], object]


class Line:
    channel: Telegram

    def __init__(
        self,
        agents: Agents,
        bot: Bot,
        poller: Poller,
        add_on: AddOn,
        settings: Settings,
        ready: asyncio.Event | None = None,
    ) -> None:
        self._agents, self._settings, self._add_on = agents, settings, add_on
        self._bot, self._poller = bot, poller
        self.rescue = Rescue(settings, bot)
        self._failure: Exception | None = None
        # Once the agent has started, and once that was at least tried.
        self._ready, self.tried = ready or asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        """Run the agent, and again each time that its person goes back to a backup."""
        rescue, news = self.rescue, ""
        try:
            while True:
                async with AsyncExitStack() as running:
                    try:
                        await self._attach(self.start(running), news)
                    except Exception as error:
                        if not (is_damage(error) and rescue.owner):
                            self._failure = error
                            raise
                        rescue.on_damage()
                    finally:
                        self.tried.set()
                    await rescue.wait_for_tap()
                with rescue.language.spoken():
                    news = await rescue.go_back()
        finally:
            await rescue.tasks.close()

    def start(self, running: AsyncExitStack) -> App:
        app = App(self._settings, agents=self._agents)
        running.push_async_callback(app.close)
        self.channel = Telegram(app, self._bot, self._poller)
        self._add_on(app, self._bot)
        self.channel.start(self.rescue.on_damage)
        return app

    async def store(self, updates: list[dict[str, Any]]) -> None:
        await self.tried.wait()
        if self._failure:
            raise self._failure
        await self.rescue.store(updates)

    async def _attach(self, app: App, news: str) -> None:
        self._ready.set()
        if news and (chat := self.channel.reach("")):
            app.services.outbox.post(chat, escape(news), tainted=True)
        await self.rescue.attach(self.channel)
