"""Pictures, video, speech and recordings."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from localgem.kit.files import version
from localgem.kit.formatting import dollars, shorten
from localgem.kit.gemini import sweep
from localgem.kit.language import english, for_model, tr
from localgem.kit.media import SOUND_TYPES, sniff
from localgem.kit.saving import as_targets, name_in_title, plan_write, save
from localgem.skill import Context, Effect, Plan, Problem, Result, Skill

from . import making, recordings, speech, voice, youtube
from .converting import PICTURE_FORMATS, SOUND_FORMATS, Changes, convert_picture, convert_sound
from .delivery import send, source

skill = Skill(
    "media",
    "Make and edit pictures and video, speak, transcribe recordings, and convert files.",
    hint='These send what they make. image edits paths ("last": newest). ask takes YouTube links. '
    "convert(path,to,width?)",
    shared=True,
)
skill.command("voice", "Spoken answers: off, when spoken to, or always")(voice.choose)
skill.button(voice.set_voice)
skill.answered(voice.answer_aloud)
skill.doctor(voice.check_opus)

MOST_NOTES = 6


@skill.action(Effect.WORK)
def image(ctx: Context, prompt: str, paths: list[str] | None = None, ratio: str = "") -> Plan:
    """Make a picture, or edit or combine those in `paths`, and send it. `ratio` is like "16:9"."""
    making.check(prompt, ratio, making.IMAGE_RATIOS)
    originals = [source(ctx, path) for path in paths or []]
    names, short = ", ".join(original.name for original in originals), shorten(prompt)
    details = {tr("description"): prompt, tr("from"): names, tr("shape"): ratio}
    return Plan(
        tr("Edit a picture: {description}", description=short)
        if paths
        else tr("Make a picture: {description}", description=short),
        details=_given(details),
        run=partial(making.make_image, ctx, prompt, making.pictures(originals), ratio),
        state=list(map(version, originals)),
        additions=0,
    )


@skill.action(Effect.ACT, everyday=False)
def video(ctx: Context, prompt: str, seconds: int = 5, path: str = "", ratio: str = "16:9") -> Plan:
    """Make a video of 3 to 10 seconds, from the picture at `path` if given, and send it."""
    making.check(prompt, ratio or "none", making.VIDEO_RATIOS)
    if seconds not in making.VIDEO_SECONDS:
        raise Problem(tr("A video can be 3 to 10 seconds long."))
    price, left = seconds * making.VIDEO_PRICE, ctx.gemini.payer.left()
    if price > left:
        raise Problem(
            tr(
                "The video would cost {amount}, and {left} of today's budget is left. Make it "
                "shorter, or wait until tomorrow.",
                amount=dollars(price),
                left=dollars(max(left, 0)),
            )
        )
    originals = [source(ctx, path)] if path else []
    title = tr(
        "Make a video of {seconds} seconds for {amount}", seconds=seconds, amount=dollars(price)
    )
    if originals:
        title = tr(
            "Make a video of {seconds} seconds from {picture} for {amount}",
            seconds=seconds,
            picture=name_in_title(ctx, ctx.folders.show(originals[0]), originals[0]),
            amount=dollars(price),
        )
    return Plan(
        title,
        details={tr("description"): prompt, tr("shape"): ratio},
        run=partial(making.make_video, ctx, prompt, making.pictures(originals), ratio, seconds),
        state=list(map(version, originals)),
    )


@skill.action(Effect.WORK, trusted=True)
def speak(ctx: Context, text: str) -> Plan:
    """Send the owner these words as a voice note."""
    if not (parts := speech.spoken_parts(text)):
        raise Problem(tr("There are no words to speak in that."))
    if len(parts) > MOST_NOTES:
        raise Problem(tr("That is over half an hour of speech. Speak a part, or a summary."))

    async def run() -> Result:
        for part in parts:
            ctx.say("", file=await speech.record(ctx, part))
        return Result("The voice note was sent.", confirmed=True)

    return Plan(
        tr("Say “{text}”", text=shorten(text)), run=run, details={tr("words"): text}, additions=0
    )


@skill.action(Effect.WORK, everyday=False)
def transcribe(ctx: Context, path: str) -> Plan:
    """Send a recording's transcript as a file, and return its summary and action items."""
    real = ctx.folders.existing_file(path)
    return Plan(
        tr("Transcribe {name}", name=name_in_title(ctx, path, real)),
        details={},
        run=partial(recordings.transcribe, ctx, real),
        state=version(real),
        additions=0,
    )


@skill.action(Effect.READ)
def ask(ctx: Context, path: str, question: str, minutes: str = "") -> Plan:
    """Answer a question about what is seen or heard in a video or recording. `path` may be a
    YouTube link, of which the first hour is watched, or the `minutes` such as "60-90"."""
    if not question.strip():
        raise Problem(tr("Give a question about the recording."))
    if address := youtube.address_of(path):
        return youtube.plan(ctx, address, question, minutes)
    if minutes.strip():
        question = f"{question} (About minutes {minutes}.)"
    real = ctx.folders.existing_file(path)
    return Plan(
        tr("Play {name}", name=name_in_title(ctx, path, real)),
        details={tr("question"): question},
        run=partial(recordings.answer_about, ctx, real, question),
        targets=as_targets(ctx, real),
    )


@skill.action(Effect.WORK, everyday=False, trusted=True)
def convert(
    ctx: Context,
    path: str,
    to: str,
    width: int = 0,
    height: int = 0,
    crop: str = "",
    rotate: int = 0,
) -> Plan:
    """Crop, rotate (clockwise), fit in a size or convert a picture, or convert sound; and send it.

    The suffix of the file name `to` picks the format. `crop` is a shape such as "1:1", or
    "left,top,right,bottom" in percent. Proportions are always kept.
    """
    target, formats = ctx.folders.resolve(to), PICTURE_FORMATS | SOUND_FORMATS
    suffix, changes = target.suffix.lower(), Changes(crop, rotate, width, height)
    if suffix not in formats or target.is_dir():
        raise Problem(
            tr("The new file's name must end in one of {formats}.", formats=" ".join(formats))
            + for_model("Give it in `to`.")
        )
    if min(width, height) < 0:
        raise Problem(tr("width and height are numbers of pixels, and cannot be negative."))
    if suffix in SOUND_FORMATS and changes != Changes():
        raise Problem(tr("Sound can only be converted. Leave out width, height, crop and rotate."))
    real = source(ctx, path)

    async def run() -> Result:
        job = convert_sound if suffix in SOUND_FORMATS else partial(convert_picture, changes)
        content, about = await asyncio.to_thread(job, real, suffix)
        saved = await asyncio.to_thread(save, ctx, target, content)
        # With a handle, it is now the "last" picture.
        handle = ctx.folders.give_handle(target)
        # As a photo, Telegram would change the size and format that were asked for.
        said = f"It is {handle}, {english(about)}. {await send(ctx, target, as_document=True)}"
        return replace(saved, data=said, receipt=saved.receipt + ", " + about)

    name = name_in_title(ctx, ctx.folders.show(target), target)
    title = tr("Replace {name}", name=name) if target.exists() else tr("Write {name}", name=name)
    details = {tr("made from"): real.name, tr("cropped to"): crop, tr("degrees turned"): rotate}
    details |= {tr("pixels across"): width, tr("pixels down"): height}
    return plan_write(ctx, target, title, run, details=_given(details), state=version(real))


@skill.preview
def preview(ctx: Context, path: Path) -> Result | None:
    long = sniff(path) in SOUND_TYPES
    return Result("A long recording, for media.transcribe or media.ask.") if long else None


@skill.every(0, "delete your recordings from Gemini", despite="off")
async def delete_leftover_uploads(ctx: Context) -> None:
    await sweep(ctx.gemini)


def _given(details: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in details.items() if value}
