"""Files that hold other files: zips, saved mail and books."""

import posixpath
import re
import zipfile
from email import message_from_bytes
from email.message import Message
from pathlib import Path
from urllib.parse import unquote

from localgem.kit import html, mail
from localgem.kit.errors import Problem
from localgem.kit.formatting import count, size
from localgem.kit.language import english, for_model, tr
from localgem.kit.text import decode

from ..cache import Source
from ..formats import has_password, kind_of, parsing, xml
from ..limits import LARGEST_UNZIPPED, MOST_UNZIPPED

Files = list[tuple[str, bytes]]
HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")
UNPACK = "To read them, call documents.unpack(path), and then read or query what it saves."


def text(source: Source) -> str:
    path, kind = source.path, kind_of(source.path)
    if kind == "epub":
        return _book(path)
    if kind == "zip":
        with zipfile.ZipFile(path) as archive:
            words, sizes = "", [(entry.filename, entry.file_size) for entry in _entries(archive)]
    else:
        words, attached = _mail(path, kind)
        sizes = [(name, len(content)) for name, content in attached]
    listed = [f"It holds {english(count(len(sizes), 'file'))}. {UNPACK}"] * bool(sizes)
    listed += [f"- {name} ({english(size(length))})" for name, length in sizes]
    return "\n".join([words, "", *listed]).strip()


def files(source: Source, only: str) -> Files:
    """What a zip holds or a mail has attached, if its name contains `only`."""
    path, kind = source.path, kind_of(source.path)
    if kind not in ("zip", "eml", "msg"):
        raise Problem(
            tr(
                "{name} is not a zip or a saved mail, so there is nothing to unpack.",
                name=path.name,
            )
        )
    with parsing(path):
        if kind != "zip":
            return [file for file in _mail(path, kind)[1] if only.lower() in file[0].lower()]
        with zipfile.ZipFile(path) as archive:
            entries = [e for e in _entries(archive) if only.lower() in e.filename.lower()]
            total = sum(entry.file_size for entry in entries)
            if len(entries) > MOST_UNZIPPED or total > LARGEST_UNZIPPED:
                raise Problem(
                    tr(
                        "{name} unpacks to {files} and {size}, and the limit is {most_unzipped} "
                        "and {largest}. Pick some.",
                        name=path.name,
                        files=count(len(entries), "file"),
                        size=size(total),
                        most_unzipped=MOST_UNZIPPED,
                        largest=size(LARGEST_UNZIPPED),
                    )
                    + for_model("Use `only`.")
                )
            if any(entry.flag_bits & 1 for entry in entries):
                raise has_password(path)
            try:
                return [(entry.filename, archive.read(entry)) for entry in entries]
            except NotImplementedError as error:
                raise Problem(
                    tr("{name} is packed in a rare way. Unzip it first.", name=path.name)
                ) from error


def _entries(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    clutter = re.compile(r"^__MACOSX/|\.DS_Store$|[/\\]$")
    entries = [entry for entry in archive.infolist() if not clutter.search(entry.filename)]
    for entry in entries:
        # macOS writes names in UTF-8 without saying so.
        if not entry.flag_bits & 0x800:
            name = entry.filename.encode("cp437", "replace").decode(errors="replace")
            entry.filename = entry.filename if "\ufffd" in name else name
    return entries


def _markdown(source: str) -> str:
    return html.as_markdown(html.spell_out(html.parse(source)))


def _mail(path: Path, kind: str) -> tuple[str, Files]:
    if kind == "msg":
        from .outlook import as_mail
    source = as_mail(path) if kind == "msg" else path.read_bytes()
    message = message_from_bytes(source.removeprefix(b"\xef\xbb\xbf").lstrip())
    headers = ((name, mail.decoded_words(mail.raw_header(message, name))) for name in HEADERS)
    lines = [f"{name}: {value}" for name, value in headers if value]
    attached = (part for part in mail.leaves(message) if not mail.is_body(part))
    files = [(mail.file_name(part), mail.bytes_of(part)) for part in attached]
    return "\n".join([*lines, "", _body(message)]), files


def _body(part: Message) -> str:
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        words = mail.text_of(part) if mail.is_body(part) else ""
        return _markdown(words) if words and part.get_content_subtype() == "html" else words
    children = mail.children(part)
    if part.get_content_subtype() != "alternative":
        return "\n\n".join(filter(None, map(_body, children)))
    # The plain version may only say to open it in a browser.
    children.sort(key=lambda version: version.get_content_type() == "text/plain")
    return next(filter(None, map(_body, children)), "")


def _book(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        root = xml(archive.read("META-INF/container.xml")).find(".//{*}rootfile").get("full-path")
        package, lock = xml(archive.read(root)), "META-INF/encryption.xml"
        # Fonts are often scrambled in a book that is free to read.
        locked = unquote(archive.read(lock).decode()) if lock in archive.namelist() else ""
        links = {item.get("id"): item.get("href") for item in package.iter("{*}item")}
        texts = [package.findtext(f".//{{*}}{about}", "") for about in ("title", "creator")]
        names = (name for name in archive.namelist() if name.endswith(".css"))
        styles = {name: archive.read(name).decode(errors="replace") for name in names}
        for chapter in package.iter("{*}itemref"):
            link = posixpath.join(posixpath.dirname(root), unquote(links[chapter.get("idref")]))
            if (name := posixpath.normpath(link)) in locked:
                raise has_password(path)
            # To an HTML parser, <title/> opens a title that never ends.
            page = re.sub(r"<(title|script|style)\b[^>]*/>", "", decode(archive.read(name), name))
            sheets = (sheet for sheet in styles if posixpath.basename(sheet) in page)
            texts.append(_markdown(page + "".join(f"<style>{styles[s]}</style>" for s in sheets)))
    return "\n\n".join(filter(None, texts))
