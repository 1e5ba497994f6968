"""Reading documents."""

import asyncio
from pathlib import Path

from localgem.host.media import picture_for_model, sniff
from localgem.host.text import read_text
from localgem.saving import effect_of_writing, save, unwrite
from localgem.skill import Context, Effect, Plan, Result, Skill

skill = Skill("documents", "Read PDFs, scans, pictures and text files.")


@skill.action(Effect.READ)
def read(ctx: Context, path: str, pages: str = "") -> Result:
    """Read a PDF (scans too), a picture or a text file. `pages` is like "3" or "1-5,9"."""
    return _open(ctx.folders.existing_file(path), pages)


@read.plan
async def _plan_read(ctx: Context, path: str) -> Plan:
    return Plan(f"Read {path}")


@skill.preview
def preview(ctx: Context, path: Path) -> Result | None:
    readable = sniff(path) in ("", "application/pdf")
    return _open(path, "") if readable else None


def _open(path: Path, pages: str) -> Result:
    mime_type = sniff(path)
    if mime_type == "application/pdf":
        from .pdf import read_pdf

        return read_pdf(path, pages)
    if mime_type.startswith("image/"):
        return Result("The picture follows.", media=[picture_for_model(path)])
    return Result(read_text(path))


@skill.action(Effect.WORK, trusted=True)
async def create(ctx: Context, path: str, markdown: str, send: bool = False) -> Result:
    """Make a PDF from Markdown. `send` also sends it to the owner."""
    from . import outline, printing, write_html
    from .worker import apart

    real = ctx.folders.resolve(path)
    blocks = await apart(outline.parse, markdown)
    for block in blocks:
        if isinstance(block, outline.Picture):
            block.path = ctx.folders.existing_file(block.source)
    content = await printing.print_pdf(ctx.settings, await apart(write_html.page, blocks))
    result = await asyncio.to_thread(save, ctx, real, content)
    if send:
        await ctx.send_file(real)
    return result


@create.plan
def _plan_create(ctx: Context, path: str) -> Plan:
    real = ctx.folders.resolve(path)
    return Plan(f"Create {ctx.folders.show(real)}", effect_of_writing(ctx, real))


skill.undo(unwrite)
