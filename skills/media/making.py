"""Pictures and video from Gemini."""

import asyncio
import base64
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from localgem.kit.formatting import MINUTE, dollars, shorten, size
from localgem.kit.gemini import GeminiFailure, Request, Trouble, collect, steps
from localgem.kit.language import for_model, tr
from localgem.kit.media import LARGEST_INLINE, picture_for_model, sniff
from localgem.skill import Context, Json, Problem, Result

from .delivery import hand_over

# In dollars, for the default models: a 1K picture, and a second of 720p.
IMAGE_PRICE = 0.034
VIDEO_PRICE = 0.07
IMAGE_RATIOS = ("1:1", "2:3", "3:2", "3:4", "4:3", "4:5", "5:4", "9:16", "16:9", "21:9")
VIDEO_RATIOS = ("16:9", "9:16")
VIDEO_SECONDS = range(3, 11)
SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/webp": ".webp", "video/mp4": ".mp4"}


def check(prompt: str, ratio: str, ratios: Sequence[str]) -> None:
    if not prompt.strip():
        raise Problem(tr("Describe what to make.") + for_model("Use `prompt`."))
    if ratio and ratio not in ratios:
        raise Problem(tr("The ratio must be one of {ratios}.", ratios=", ".join(ratios)))


async def make_image(ctx: Context, prompt: str, shown: Sequence[Json], ratio: str) -> Result:
    request = Request(
        "images",
        [steps.user_input(*shown, prompt)],
        "image",
        # With no ratio, an edit keeps the shape of its original.
        response_format={"type": "image", **({"aspect_ratio": ratio} if ratio else {})},
        fixed_price=IMAGE_PRICE,
        turn_id=ctx.turn_id,
    )
    return await _make(ctx, request, prompt)


async def make_video(
    ctx: Context, prompt: str, shown: Sequence[Json], ratio: str, seconds: int
) -> Result:
    ctx.to_background()
    ctx.say(tr("🎬 Making the video, which can take a few minutes. You can keep chatting."))
    wanted = {"aspect_ratio": ratio, "duration": f"{seconds}s", "resolution": "720p"}
    request = Request(
        "video",
        [steps.user_input(*shown, prompt)],
        "video",
        response_format={"type": "video", **wanted},
        fixed_price=seconds * VIDEO_PRICE,
        deadline=15 * MINUTE,
        retry=False,
        turn_id=ctx.turn_id,
    )
    receipt = tr("Made a video for {amount}", amount=dollars(seconds * VIDEO_PRICE))
    return replace(await _make(ctx, request, prompt), receipt=receipt)


def pictures(paths: Sequence[Path]) -> list[Json]:
    prepared = [picture_for_model(path) for path in paths]
    if sum(len(content) for _, content in prepared) > LARGEST_INLINE:
        raise Problem(
            tr("Together the pictures are over {size}. Use fewer.", size=size(LARGEST_INLINE))
        )
    return [steps.media_block(*picture) for picture in prepared]


async def _make(ctx: Context, request: Request, prompt: str) -> Result:
    try:
        reply = await ctx.gemini.generate(request)
    except GeminiFailure as failure:
        if failure.trouble is not Trouble.EMPTY:
            raise
        reply = steps.Reply()
    made = [block for block in reply.blocks if block["type"] == request.role]
    if not made:
        none = (
            tr("Gemini made no video.") if request.role == "video" else tr("Gemini made no image.")
        )
        said = tr("It said: {reply}", reply=shorten(reply.text, 300))
        raise Problem(none + " " + (said if reply.text else tr("Try other words.")))
    if uri := made[-1].get("uri"):
        content = await collect(ctx.gemini, uri)
    else:
        content = await asyncio.to_thread(_whole, made)
    if (suffix := SUFFIXES.get(sniff(content))) is None:
        raise Problem(tr("The file from Gemini was damaged. Try again."))
    return await hand_over(ctx, prompt, suffix, content)


def _whole(blocks: Sequence[Json]) -> bytes:
    """The last file in a stream, which may hold drafts before it and may come in pieces."""
    pieces = [base64.b64decode(block.get("data", "")) for block in blocks]
    starts = [index for index, piece in enumerate(pieces) if sniff(piece) in SUFFIXES]
    return b"".join(pieces[max(starts, default=0) :])
