"""Answering aloud, as /voice says."""

import asyncio

from localgem.kit.formatting import HOUR
from localgem.kit.language import tr, tr_later
from localgem.markup import escape
from localgem.skill import Button, Context, Finding, Kind, Problem, now

from . import speech

VOICE_MODES = {
    "off": tr_later("I answer in text only."),
    "spoken": tr_later("I also answer by voice when you send a voice note."),
    "always": tr_later("I also speak every answer."),
}
VOICE_LABELS = {
    "off": tr_later("Off"),
    "spoken": tr_later("When spoken to"),
    "always": tr_later("Always"),
}


async def choose(ctx: Context, argument: str) -> None:
    names = {
        name.lower(): mode
        for mode, label in VOICE_LABELS.items()
        for name in (mode, label, tr(label))
    }
    wanted = " ".join(argument.lower().split())
    if mode := (names | {"on": "spoken"}).get(wanted):
        ctx.preferences.set("voice", mode)
    choices = tr("Choose one of the buttons.") + " "
    _show_voice(ctx, "" if mode or not wanted else choices)


async def set_voice(ctx: Context, mode: str) -> None:
    ctx.preferences.set("voice", mode)
    _show_voice(ctx)


def _show_voice(ctx: Context, preface: str = "") -> None:
    mode = ctx.preferences.get("voice", "off")
    others = {other: label for other, label in VOICE_LABELS.items() if other != mode}
    buttons = [Button(tr(label), "media.set_voice", (other,)) for other, label in others.items()]
    ctx.amend(preface + tr(VOICE_MODES[mode]), buttons=buttons)


async def answer_aloud(ctx: Context, markdown: str) -> None:
    """The text has gone ahead, so it is never late or lost for the sake of its voice note."""
    if not _wants_voice(ctx) or not (
        parts := await asyncio.to_thread(speech.spoken_parts, markdown)
    ):
        return
    try:
        note = await speech.record(ctx, parts[0])
    except Problem as problem:
        # A used-up quota would otherwise be announced after every answer.
        if ctx.state.get("warned", 0) < now() - HOUR:
            ctx.state.set("warned", now())
            ctx.say(
                tr(
                    "🔇 I couldn't speak that. {problem} /voice turns speech off.",
                    problem=escape(str(problem)),
                )
            )
    else:
        ctx.say(tr("The rest is in the text.") if parts[1:] else "", file=note)


def _wants_voice(ctx: Context) -> bool:
    mode = ctx.preferences.get("voice", "off")
    if mode == "off" or not ctx.plays_voice:
        return False
    if any((c.skill, c.action) == ("media", "speak") for c in ctx.history.done_in(ctx.turn_id)):
        return False
    return mode == "always" or any(s.kind is Kind.SPOKEN for s in ctx.history.said_in(ctx.turn_id))


def check_opus(ctx: Context) -> list[Finding]:
    fix = "Install the system's libsndfile, 1.1 or later, or reinstall the soundfile package."
    try:
        import soundfile
    except OSError:
        return [Finding("Voice notes", "failed", "libsndfile is missing", fix)]
    if not soundfile.check_format("OGG", "OPUS"):
        return [Finding("Voice notes", "failed", "libsndfile cannot write Opus", fix)]
    return [Finding("Voice notes", "ok", f"/voice is {ctx.preferences.get('voice', 'off')}")]
