"""Files too large for a request or a reply, which pass through Gemini's Files API."""

import asyncio
import logging
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from localgem.errors import Problem
from localgem.formatting import HOUR, MINUTE, size
from localgem.gemini import steps
from localgem.gemini.client import Gemini
from localgem.gemini.failures import PASSING, GeminiFailure, Trouble
from localgem.host.media import LARGEST_INLINE
from localgem.language import tr, tr_later
from localgem.store.tables import Json, now

logger = logging.getLogger(__name__)

SERVICE = tr_later("Gemini's file store")
LARGEST_UPLOAD = 2_000_000_000
UPLOAD_SECONDS = HOUR
DELETE_SECONDS = 10
POLL_SECONDS = 1
# No use of a file lasts this long, so one that is still listed by then was left by a crash.
ABANDONED_AFTER = 3 * HOUR
RETRY_AFTER = 10 * MINUTE
# Google answers 403 for a file that is not there.
ALREADY_GONE = (Trouble.RETIRED, Trouble.DENIED, Trouble.BAD_KEY)
DOWNLOAD_SECONDS = 10 * MINUTE
# A file that was made is paid for, so a fault on the way is worth waiting out.
DOWNLOAD_PAUSES = (1, 5, 30)


@asynccontextmanager
async def lent(gemini: Gemini, path: Path, mime_type: str) -> AsyncIterator[Json]:
    """The file as a block for requests made inside the `with`: inline if it fits, else uploaded."""
    length = path.stat().st_size
    if length <= LARGEST_INLINE:
        yield await asyncio.to_thread(lambda: steps.media_block(mime_type, path.read_bytes()))
        return
    if length > LARGEST_UPLOAD:
        raise Problem(
            tr(
                "It is {size}, and Gemini takes {most} at most. Split it.",
                size=size(length),
                most=size(LARGEST_UPLOAD),
            )
        )
    # Named and listed before the first byte goes, so that no crash can leave it unknown.
    name = f"files/localgem-{secrets.token_hex(12)}"
    _schedule(gemini, name, now() + ABANDONED_AFTER)
    try:
        uri = await _upload(gemini, name, path, mime_type)
        yield {
            "type": steps.media_block(mime_type, b"")["type"],
            "mime_type": mime_type,
            "uri": uri,
        }
    finally:
        await _delete(gemini, name)


async def collect(gemini: Gemini, uri: str) -> bytes:
    """Fetch a file that Gemini made. Only its name is used, so the key goes nowhere else."""
    if not (named := re.search(r"files/[\w-]+", uri)):
        raise Problem(tr("Gemini left the file where I can't fetch it."))
    name, pauses = named[0], iter(DOWNLOAD_PAUSES)
    _schedule(gemini, name, now() + ABANDONED_AFTER)
    while True:
        try:
            async with gemini.transport.translating(tr(SERVICE), DOWNLOAD_SECONDS):
                await _processed(gemini, name)
                content = await gemini.transport.download(name)
        except GeminiFailure as failure:
            if failure.trouble not in PASSING or (pause := next(pauses, None)) is None:
                raise
            await asyncio.sleep(pause)
        else:
            await _delete(gemini, name)
            return content


async def sweep(gemini: Gemini) -> None:
    """Delete the uploads that a crash or an outage left behind."""
    for name, due in gemini.preferences.get("uploads", {}).items():
        if due <= now():
            await _delete(gemini, name)


async def _upload(gemini: Gemini, name: str, path: Path, mime_type: str) -> str:
    files = (await gemini.transport.sdk()).files
    # Given a path, the SDK would tell Google the file's name, and fail on one beyond ASCII.
    with path.open("rb") as stream:
        async with gemini.transport.translating(tr(SERVICE), UPLOAD_SECONDS):
            try:
                await files.upload(file=stream, config={"name": name, "mime_type": mime_type})
            except KeyError as error:
                raise ConnectionError(tr("Something other than Google answered.")) from error
            uri = await _processed(gemini, name)
    if not uri:
        raise Problem(
            tr("Gemini could not decode the file. Check that it plays, or save it as MP3.")
        )
    return uri


async def _processed(gemini: Gemini, name: str) -> str | None:
    """Wait until the file can be used, and give its URI; None if it failed."""
    files = (await gemini.transport.sdk()).files
    while (file := await files.get(name=name)).state == "PROCESSING":
        await asyncio.sleep(POLL_SECONDS)
    return None if file.state == "FAILED" else file.uri


async def _delete(gemini: Gemini, name: str) -> None:
    _schedule(gemini, name, now() + RETRY_AFTER)
    try:
        files = (await gemini.transport.sdk()).files
        async with gemini.transport.translating(tr(SERVICE), DELETE_SECONDS):
            await files.delete(name=name)
    except GeminiFailure as failure:
        if failure.trouble not in ALREADY_GONE:
            logger.info("An upload will be deleted later: %s", failure)
            return
    _schedule(gemini, name, None)


def _schedule(gemini: Gemini, name: str, due: float | None) -> None:
    uploads = gemini.preferences.get("uploads", {}) | {name: due}
    gemini.preferences.set("uploads", {key: at for key, at in uploads.items() if at} or None)
