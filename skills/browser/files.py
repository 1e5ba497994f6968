"""The files that a task may upload, and those that it downloads."""

import asyncio
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from email.message import Message
from mimetypes import guess_extension
from pathlib import Path
from urllib.parse import unquote, urlsplit

from playwright.async_api import Cookie, Download, Error

from localgem.kit.chromium import briefly
from localgem.kit.formatting import MINUTE, size
from localgem.kit.language import tr
from localgem.skill import Context, Problem

LARGEST = 500_000_000
MOST_DOWNLOADS = 50
LONGEST_DOWNLOAD = 10 * MINUTE


class Files:
    def __init__(self, ctx: Context, given: Sequence[str]) -> None:
        self._ctx = ctx
        self.given = {path: ctx.folders.existing_file(path) for path in given}
        self.saved: list[str] = []
        # Why a saved file may not be whole.
        self.doubts: list[str] = []
        # The columns of each table that was saved.
        self.columns: dict[str, list[str]] = {}
        self._arriving: list[Download] = []

    def to_upload(self, names: Sequence[str]) -> list[Path]:
        if not names or set(names) - self.given.keys():
            allowed = ", ".join(self.given) or tr("none")
            raise Problem(
                tr(
                    "Only the files given with the task can be uploaded: {allowed}.",
                    allowed=allowed,
                )
            )
        return [self.given[name] for name in names]

    def expect(self, download: Download) -> None:
        self._arriving.append(download)

    async def collect(self) -> list[str]:
        """Save the downloads that have begun, and say what became of each."""
        told = []
        while self._arriving:
            download = self._arriving.pop(0)
            name = download.suggested_filename
            outcome = f"The download of {name} failed."
            with suppress(Error, TimeoutError):
                path = await asyncio.wait_for(download.path(), LONGEST_DOWNLOAD)
                outcome = f"{name} was not kept: it is over {size(LARGEST)}."
                if path.stat().st_size <= LARGEST:
                    outcome = await self.keep(name, await asyncio.to_thread(path.read_bytes))
            await briefly(download.cancel)
            await briefly(download.delete)
            told.append(outcome)
        return told

    async def fetch(self, url: str, jar: Sequence[Cookie], login: tuple[str, str] | None) -> str:
        """For what the browser would show instead of saving, such as a PDF or a picture."""
        cookies = "; ".join(f"{c['name']}={c['value']}" for c in jar)
        headers = {"cookie": cookies} if cookies else {}
        if login:
            headers["authorization"] = f"Basic {b64encode(':'.join(login).encode()).decode()}"
        page = await self._ctx.network.get(url, headers=headers, max_bytes=LARGEST, timeout=120)
        header = Message()
        header["content-disposition"] = page.headers.get("content-disposition", "")
        name = header.get_filename() or Path(unquote(urlsplit(page.url).path)).name or "download"
        suffix = "" if Path(name).suffix else guess_extension(page.content_type) or ""
        return await self.keep(name + suffix, page.body)

    async def keep(self, name: str, content: bytes) -> str:
        if len(self.saved) >= MOST_DOWNLOADS:
            return f"{name} was not kept: a task saves {MOST_DOWNLOADS} files at most."
        kept = await asyncio.to_thread(self._ctx.folders.receive, name, content)
        self.saved.append(kept.path)
        return f"Saved {kept.path} ({size(len(content))})."
