"""`localgem skills`, the commands that skills declare, and running an action in a terminal."""

import asyncio
import json
import sys
from argparse import Namespace
from collections.abc import Coroutine
from typing import Any

from localgem.channels.terminal import GLANCE, Terminal
from localgem.cli.process import configured, run_until_stopped
from localgem.registry.discovery import Discovered
from localgem.registry.signatures import signature
from localgem.settings import Settings
from localgem.store.tables import SUCCEEDED, Call
from localgem.tasks import invoke

CONVERSATION = "command line"


def skills(arguments: Namespace) -> int:
    if arguments.words:
        return delegate(arguments)
    return run_until_stopped(_list(configured(), as_json=arguments.json))


def commands_of_skills() -> dict[str, str]:
    """The line of help of each skill that has a command of its own."""
    return {
        name: (command.__doc__ or skill.description).strip().partition("\n")[0].replace("%", "%%")
        for name, skill in Discovered().skills.items()
        for command in skill.hooks.terminal
    }


def delegate(arguments: Namespace) -> int:
    return run_until_stopped(_delegate(configured(), arguments.command, arguments.words))


async def _delegate(settings: Settings, name: str, words: list[str]) -> int:
    app = Terminal(settings, CONVERSATION, sys.stderr).app
    try:
        command = app.catalogue.skill(name).hooks.terminal[-1]
        return int(await invoke(command, app.gate.context(name, CONVERSATION), words) or 0)
    finally:
        await app.close()


async def _list(settings: Settings, *, as_json: bool) -> None:
    app = Terminal(settings, CONVERSATION).app
    try:
        if as_json:
            print(json.dumps(app.catalogue.as_json(), indent=2, ensure_ascii=False))
            return
        for found in app.catalogue.everything():
            print(f"{found.name}: {found.description}")
            for action in found.offered:
                print(f"  {action.effect:7}{signature(action)}")
    finally:
        await app.close()


async def attended(
    terminal: Terminal, calling: Coroutine[Any, Any, tuple[Call, Any]]
) -> tuple[Call, Any] | None:
    """Wait for a call, and put its cards and questions to the owner. None if no answer came."""
    running = asyncio.create_task(calling)
    try:
        while not (await asyncio.wait([running], timeout=GLANCE))[0]:
            if terminal.needs_answer:
                if (line := await terminal.read()) is None:
                    return None
                terminal.enter(line)
                await terminal.settle()
    finally:
        running.cancel()
        await asyncio.wait([running])
        terminal.flush()
    return running.result()


async def run_action(settings: Settings, name: str, action: str, params: Any) -> int:
    # Standard output carries the JSON alone.
    terminal = Terminal(settings, CONVERSATION, sys.stderr, name)
    try:
        calling = terminal.app.gate.call_as_owner(CONVERSATION, name, action, params)
        ended = await attended(terminal, calling)
    finally:
        await terminal.app.close()
    if ended is None:
        print(json.dumps({"outcome": "failed", "error": "It needs your answer."}))
        return 1
    call, data = ended
    succeeded = call.state in SUCCEEDED
    report = {"outcome": "failed", "error": call.result}
    if succeeded:
        report = {"outcome": call.state, "result": call.result if data is None else data}
    print(settings.redact(json.dumps(report, indent=2, ensure_ascii=False, default=str)))
    return 0 if succeeded else 1
