"""Saving a document that an action made, and sending it to the owner."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from localgem.kit.files import version
from localgem.kit.language import english, tr
from localgem.kit.saving import name_in_title, plan_write, save
from localgem.skill import Context, Plan, Problem, Result


def destination(ctx: Context, path: str, *suffixes: str) -> Path:
    real = ctx.folders.resolve(path)
    if real.is_dir() or real.suffix.lower() not in suffixes:
        raise Problem(
            tr(
                "Give the new file a name that ends in {suffixes}.",
                suffixes=f" {tr('or')} ".join(suffixes),
            )
        )
    return real


def plan_document(
    ctx: Context,
    real: Path,
    run: Callable[[], Awaitable[Result]],
    details: dict[str, str],
    sources: Sequence[Path] = (),
) -> Plan:
    name = name_in_title(ctx, ctx.folders.show(real), real)
    title = tr("Replace {name}", name=name) if real.exists() else tr("Create {name}", name=name)
    return plan_write(ctx, real, title, run, details=details, state=list(map(version, sources)))


async def deliver(ctx: Context, real: Path, content: bytes, send: bool, about: str = "") -> Result:
    saved = await asyncio.to_thread(save, ctx, real, content)
    said = f"Saved: {english(about)}." if about else "Saved."
    return await hand_over(ctx, real, replace(saved, data=said), send)


async def hand_over(ctx: Context, real: Path, saved: Result, send: bool) -> Result:
    if not send:
        return replace(saved, data=f"{saved.data} It was not sent.")
    try:
        await ctx.send_file(real)
    except Problem as error:
        # The file is saved all the same, and keeps its receipt and Undo.
        return replace(
            saved, data=f"{saved.data} {english(str(error))}", warning="Not sent.", tainted=True
        )
    return replace(saved, data=f"{saved.data} It is on its way to the owner.")
