"""`localgem doctor`: what works, which protections are on, and a fix for what does not."""

import asyncio
import json
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Awaitable
from dataclasses import asdict

from sqlalchemy import text

from localgem.channels.telegram.bot import make_bot
from localgem.channels.terminal import Terminal
from localgem.cli import setup
from localgem.cli.process import configured, is_running, run_until_stopped
from localgem.errors import Problem, explain
from localgem.formatting import dollars, size
from localgem.gemini.models import DEFAULTS, TEXT_ROLES
from localgem.services import Services
from localgem.settings import Settings
from localgem.skill import Finding
from localgem.tasks import invoke

MARKS = {"ok": "✓", "off": "·", "failed": "✗"}
CHECK_SECONDS = 45
LOW_DISK = 200_000_000


def doctor(arguments: Namespace) -> int:
    return run_until_stopped(_report(live=arguments.live, as_json=arguments.json))


async def _report(*, live: bool, as_json: bool) -> int:
    findings = []
    async for finding in _examine(live=live):
        findings.append(finding)
        if not as_json:
            fix = f"\n    {finding.fix}" if finding.fix and finding.state != "ok" else ""
            name = finding.name[0].upper() + finding.name[1:]
            print(f"{MARKS[finding.state]} {name}: {finding.detail}{fix}", flush=True)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings], indent=2, ensure_ascii=False))
    return int(any(finding.state == "failed" for finding in findings))


async def _examine(*, live: bool) -> AsyncIterator[Finding]:
    try:
        settings = configured()
        app = Terminal(settings, "doctor", sys.stderr).app
    except Exception as error:  # noqa: BLE001 - this is the finding
        yield Finding(
            "settings and database", "failed", explain(error), "Mend that, and try again."
        )
        return
    services = app.services
    checks: dict[str, Awaitable[list[Finding]]] = {
        "Telegram": _telegram(services),
        "Gemini": _gemini(services),
        "database": invoke(_storage, services),
        "protections": invoke(_protections, services),
    }
    running = [asyncio.create_task(_guarded(name, check)) for name, check in checks.items()]
    running += [
        asyncio.create_task(_guarded(s.name, invoke(check, app.gate.context(s.name, "doctor"))))
        for s in app.catalogue
        for check in s.hooks.doctor
    ]
    try:
        for name, why in app.catalogue.faults.items():
            yield Finding(
                f"skill {name}", "failed", f"It was left out: {why}", "Mend or remove it."
            )
        for task in running:
            for finding in await task:
                yield _redacted(settings, finding)
        if live:
            from localgem.cli.live_checks import trials

            async for finding in trials(app):
                yield _redacted(settings, finding)
    finally:
        await app.close()


async def _guarded(name: str, check: Awaitable[list[Finding]]) -> list[Finding]:
    try:
        return await asyncio.wait_for(check, CHECK_SECONDS)
    except TimeoutError:
        return [
            Finding(name, "failed", "It did not answer.", "Check the connection, and try again.")
        ]
    except Exception as error:  # noqa: BLE001 - one broken check must not hide the others
        return [Finding(name, "failed", explain(error), "Mend that, and try again.")]


async def _key(settings: Settings, name: str) -> Finding:
    key = setup.KEYS[name]
    try:
        if not settings.get(name):
            raise Problem(f"{name} is not set.")
        return Finding(key.title, "ok", await key.check(settings))
    except Problem as problem:
        return Finding(key.title, "failed", str(problem), f"Run `localgem setup`. {key.where}")


async def _telegram(services: Services) -> list[Finding]:
    token = await _key(services.settings, "TELEGRAM_BOT_TOKEN")
    owner = services.settings.owner_id or services.preferences.get("owner")
    members = ", ".join(person.name for person in services.household.others)
    served = f"Only Telegram user {owner} is served" + f", and members: {members}" * bool(members)
    pairing = Finding("owner", "ok", f"{served}.")
    if not owner:
        pairing = Finding("owner", "off", "Nobody is paired.", "Run `localgem` and open its link.")
    if token.state != "ok":
        return [token, pairing]
    # Not a poll of our own, which would cut the running bot's.
    async with make_bot(services.settings) as bot:
        queue = await bot.get_webhook_info()
    waiting = f"{queue.pending_update_count} updates are waiting at Telegram."
    polling = Finding("polling", "ok", f"The bot is running. {waiting}")
    if not is_running(services.settings):
        advice = "Run `localgem`, or `localgem service install`."
        polling = Finding("polling", "off", f"The bot is not running. {waiting}", advice)
    elif queue.url or queue.pending_update_count > 1:
        advice = "See `localgem service logs`, and stop any other program that uses this token."
        polling = Finding("polling", "failed", f"The bot is running, but {waiting}", advice)
    return [token, pairing, polling]


async def _gemini(services: Services) -> list[Finding]:
    findings = [await _key(services.settings, "GEMINI_API_KEY")]
    if findings[0].state == "ok":
        offered = await services.gemini.transport.list_models()
        absent = [role for role in DEFAULTS if services.gemini.model(role) not in offered]
        findings += [
            Finding(
                f"{role} model",
                "failed" if role in TEXT_ROLES else "off",
                f"Your key does not offer {services.gemini.model(role)}.",
                f"Set LOCALGEM_MODEL_{role.upper()} to one that it does; /model lists them.",
            )
            for role in absent
        ] or [
            Finding("models", "ok", f"All are offered; chat uses {services.gemini.model('main')}.")
        ]
    return findings


def _storage(services: Services) -> list[Finding]:
    verdict, path = services.db.rows(text("PRAGMA quick_check"))[0][0], services.db.path
    free = shutil.disk_usage(path).free
    return [
        Finding(
            "database",
            "ok" if verdict == "ok" else "failed",
            f"{path}, {size(path.stat().st_size)}: {verdict}",
            "Go back to the last backup with `localgem restore`.",
        ),
        Finding("disk", "ok" if free > LOW_DISK else "failed", f"{size(free)} free", "Free some."),
    ]


def _protections(services: Services) -> list[Finding]:
    settings = services.settings
    limited = ", ".join(
        f"{name} is set to {level}" for name, level in services.permissions.limited.items()
    )
    hosts = ", ".join(settings.get_list("LOCALGEM_ALLOW_HOSTS"))
    folders = [services.folders.workspace, *services.folders.granted]
    findings = [
        Finding("approvals", "ok", f"Sending, deleting and running always ask. {limited}".strip()),
        Finding("budget", "ok", f"At most {dollars(services.gemini.budget.daily)} a day."),
        Finding("network guard", "ok", f"Private addresses allowed: {hosts or 'none'}."),
        Finding(
            "folders",
            "ok" if all(folder.is_dir() for folder in folders) else "failed",
            ", ".join(f"{f}{'' if f.is_dir() else ' (missing)'}" for f in folders),
            "Correct LOCALGEM_FOLDERS.",
        ),
    ]
    if (
        os.name == "posix"
        and settings.env_file.exists()
        and settings.env_file.stat().st_mode & 0o77
    ):
        fix = f"chmod 600 {settings.env_file}"
        findings.append(Finding(".env", "failed", "Other users can read it.", fix))
    findings += [
        Finding(name, "off", "LocalGem has no such setting.", "Remove or respell it.")
        for name in settings.unknown
    ]
    return findings


def _redacted(settings: Settings, finding: Finding) -> Finding:
    fix = "" if finding.state == "ok" else finding.fix
    return Finding(finding.name, finding.state, *map(settings.redact, (finding.detail, fix)))
