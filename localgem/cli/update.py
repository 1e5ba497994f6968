"""`localgem update`, and the bot's part in an update."""

import asyncio
import json
import os
import pkgutil
import sys
import time
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from localgem import bundled
from localgem.cli.process import configured, is_running
from localgem.errors import Problem
from localgem.host import updater
from localgem.host.updater import ASKED, BEGUN, ENDED, FOLDER, LOCK, SCRIPT, TOLD
from localgem.markup import escape
from localgem.settings import Settings

if TYPE_CHECKING:
    from localgem.app import App
    from localgem.channels.telegram.serve import Trial

# Glances in a row at which neither the bot nor the updater is running.
MOST_GLANCES = 40


def update(arguments: Namespace) -> int:
    from localgem.host import releases

    settings = configured()
    if not (release := asyncio.run(releases.newest(settings, arguments.url))):
        print(releases.UP_TO_DATE)
        return 0
    releases.require_no_other(settings)
    print(f"New at {release.source}:\n{release.news}")
    releases.ask_for(settings, release)
    if not is_running(settings):
        hand_over(settings, os.environ, restart=False)
    print("The running bot will install it and restart, once it is idle.", flush=True)
    outcome = _wait_for_bot(settings)
    print(settings.redact(outcome["news"]))
    return int(not outcome["worked"])


def hand_over(settings: Settings, environment: Mapping[str, str], *, restart: bool) -> NoReturn:
    again = [sys.executable, *sys.orig_argv[1:]] if restart else []
    script = str(settings.home / FOLDER / SCRIPT)
    updater.become([sys.executable, "-P", script, *again], environment)


def settle_first(settings: Settings) -> None:
    """Keep out of an update that is under way, and take back one that was cut short."""
    if (settings.home / FOLDER / BEGUN).exists():
        print("Waiting for an update to end.", file=sys.stderr)
        hand_over(settings, os.environ, restart=True)


def is_due(app: "App") -> bool:
    """Tell the owner how the last update went, and say whether it is time for another."""
    services, chat = app.services, app.channels.reach()
    folder = services.settings.home / FOLDER
    # On a full disk, the next glance tries again.
    with suppress(Exception):
        outcome = json.loads((folder / ENDED).read_text("utf-8"))
        if chat:
            from localgem.host.releases import translated

            with services.language.spoken():
                news = ("✅ " if outcome["worked"] else "❌ ") + escape(translated(outcome["news"]))
            services.outbox.post(chat, news, slot=f"update:{outcome['id']}", tainted=True)
        (folder / ENDED).replace(folder / TOLD)
    if (folder / ASKED).exists() and not app.turns.running:
        with suppress(Exception):
            return not (chat and services.outbox.next_for(chat))
    return False


def begin_trial() -> "Trial":
    """For the real start on the real data, up to the moment at which work would begin."""
    from localgem.app import App
    from localgem.gemini.transport import Transport

    async def load(settings: Settings) -> None:
        if settings.gemini_key:
            await Transport(settings).sdk()
        if not (settings.bot_token and settings.gemini_key):
            _pass(App(settings))

    asyncio.run(load(configured(trial=True)))
    return _pass


def _pass(app: "App") -> NoReturn:
    for own in pkgutil.iter_modules(bundled.__path__):
        if fault := app.catalogue.faults.get(own.name):
            print(f"Its skill {own.name} is broken: {fault}", file=sys.stderr, flush=True)
            os._exit(1)
    # With no tidying up, in which the work that is waiting would get its turn.
    os._exit(updater.STARTED)


def _wait_for_bot(settings: Settings) -> Any:
    from localgem.host.releases import is_held

    folder, glances = settings.home / FOLDER, 0
    while glances < MOST_GLANCES:
        with suppress(FileNotFoundError):
            return json.loads((folder / TOLD).read_text("utf-8"))
        glances = 0 if is_held(folder / LOCK) or is_running(settings) else glances + 1
        time.sleep(0.25)
    raise Problem("The bot has stopped. Start it, and it will tell you how the update went.")
