"""Finding the picture that is meant, and handing over what was made."""

import asyncio
import re
from pathlib import Path

from localgem.kit.language import for_model, tr
from localgem.kit.media import sniff
from localgem.markup import escape
from localgem.skill import Context, Problem, Result

LAST = "last"
LOOKED_BACK = 50
LONGEST_NAME = 40


def source(ctx: Context, path: str) -> Path:
    """The file at a path or handle, or the newest picture that was sent or made. Blocks."""
    if path != LAST:
        return ctx.folders.existing_file(path)
    for real in ctx.folders.newest(LOOKED_BACK):
        if real.is_file() and sniff(real).startswith("image/"):
            return ctx.folders.existing_file(str(real))
    raise Problem(
        tr("There is no recent picture.") + for_model("Ask the owner to send it, or give its path.")
    )


async def hand_over(ctx: Context, words: str, suffix: str, content: bytes) -> Result:
    """Keep something new under a name made of these words, and send it."""
    stem = " ".join(re.findall(r"\w+", words))[:LONGEST_NAME].strip() or tr("untitled")
    kept = await asyncio.to_thread(ctx.folders.receive, f"{stem}{suffix}", content)
    real = ctx.folders.workspace / kept.path
    # A reply to the message quotes its caption, which tells the model which file is meant.
    said = f"It is file:{kept.id}. {await send(ctx, real, escape(kept.path))}"
    return Result(said, confirmed=True, tainted=False, made=[ctx.folders.target(real)])


async def send(ctx: Context, path: Path, caption: str = "", *, as_document: bool = False) -> str:
    """A file that the chat cannot take was still made, so the action has not failed."""
    try:
        await ctx.send_file(path, caption, as_document=as_document)
    except Problem as problem:
        ctx.say(f"⚠️ {escape(str(problem))}", tainted=True)
        return "It is too large for the chat; the owner was told where it is."
    return "It was sent to the owner."
