"""Markdown as a voice note: Gemini's speech, encoded as Opus without ffmpeg."""

import asyncio
import base64
import re
from collections.abc import Iterator, Sequence
from io import BytesIO

from localgem.kit.gemini import Request, steps
from localgem.kit.language import tr, tr_file
from localgem.markup import SOURCES, URL
from localgem.skill import Context, Enclosure, Json, Problem

DEFAULT_VOICE = "Kore"
SAMPLE_RATE = 24_000
# Bytes of UTF-8 track speaking time across scripts better than characters do: some five minutes.
LONGEST_NOTE = 4000
SENTENCE = re.compile(r".{1,600}?(?:[.!?](?=\s)|[。！？\n]|\Z)|.{1,600}\s|.{1,600}", re.DOTALL)


def spoken_parts(markdown: str) -> list[str]:
    """The words without markup, addresses or code, cut between sentences into notes."""
    parts = [""]
    for sentence in SENTENCE.findall(URL.sub("", "".join(_words(SOURCES.sub("", markdown))))):
        if len((parts[-1] + sentence).encode()) > LONGEST_NOTE:
            parts.append("")
        parts[-1] += sentence
    return [part.strip() for part in parts if re.search(r"\w", part)]


async def record(ctx: Context, words: str) -> Enclosure:
    request = Request(
        "speech",
        [steps.user_input(words)],
        "speech",
        config={"speech_config": [{"voice": ctx.settings.get("LOCALGEM_VOICE") or DEFAULT_VOICE}]},
        response_format={"type": "audio"},
        max_output_tokens=16_384,
        turn_id=ctx.turn_id,
    )
    reply = await ctx.gemini.generate(request)
    opus = await asyncio.to_thread(encode, [b for b in reply.blocks if b["type"] == "audio"])
    return await asyncio.to_thread(ctx.enclose, opus, tr_file("voice.ogg"), "voice")


def encode(blocks: Sequence[Json]) -> bytes:
    """Gemini sends a WAV file, or a stream of bare 16-bit samples."""
    import soundfile

    samples, rate, opus = bytearray(), SAMPLE_RATE, BytesIO()
    try:
        for block in blocks:
            piece, rate = base64.b64decode(block.get("data", "")), block.get("sample_rate") or rate
            if piece.startswith(b"RIFF"):
                decoded, rate = soundfile.read(BytesIO(piece), dtype="int16")
                piece = decoded.tobytes()
            samples += piece
        if len(samples) < 2:
            raise Problem(tr("Gemini returned no sound. Try again."))
        with soundfile.SoundFile(opus, "w", rate, 1, "OPUS", format="OGG") as note:
            note.buffer_write(samples[: len(samples) // 2 * 2], "int16")
    except soundfile.LibsndfileError as error:
        raise Problem(tr("The sound from Gemini was damaged. Try again.")) from error
    return opus.getvalue()


def _words(markdown: str) -> Iterator[str]:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    for token in parser.parse(markdown):
        for piece in token.children or []:
            yield "\n" if piece.type.endswith("break") else piece.content
        if token.type in ("th_close", "td_close"):
            yield ", "
        elif token.type in ("paragraph_close", "heading_close", "tr_close"):
            yield "\n"
