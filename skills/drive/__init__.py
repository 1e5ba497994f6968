"""Google Drive, with a scope that reaches only the files that LocalGem itself has put there."""

import hashlib
import mimetypes
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from localgem.kit import accounts
from localgem.kit.formatting import size
from localgem.kit.google import Gone, Google, Json, token_name
from localgem.kit.language import english, tr, tr_later
from localgem.kit.remote import Remote
from localgem.kit.text import read_text
from localgem.markup import escape
from localgem.skill import (
    Button,
    Context,
    Dialogue,
    Effect,
    Plan,
    Problem,
    Result,
    Settings,
    Skill,
    Undo,
)

skill = Skill("drive", "Put documents in Google Drive as Docs, Sheets or Slides, and share them.")

FILES = "drive/v3/files"
FIELDS = "id,name,mimeType,modifiedTime,webViewLink"
LARGEST, MOST_LISTED = 100_000_000, 200
NATIVE = {
    "Docs": "application/vnd.google-apps.document",
    "Sheets": "application/vnd.google-apps.spreadsheet",
    "Slides": "application/vnd.google-apps.presentation",
}
# Spelt out, because what `mimetypes` knows depends on the computer.
OFFICE, OPEN = "application/vnd.openxmlformats-officedocument", "application/vnd.oasis.opendocument"
CONVERTED = {
    ".docx": ("Docs", f"{OFFICE}.wordprocessingml.document"),
    ".odt": ("Docs", f"{OPEN}.text"),
    ".md": ("Docs", "text/markdown"),
    ".txt": ("Docs", "text/plain"),
    ".xlsx": ("Sheets", f"{OFFICE}.spreadsheetml.sheet"),
    ".ods": ("Sheets", f"{OPEN}.spreadsheet"),
    ".csv": ("Sheets", "text/csv"),
    ".pptx": ("Slides", f"{OFFICE}.presentationml.presentation"),
    ".odp": ("Slides", f"{OPEN}.presentation"),
}
# For each role, the card's title and the receipt.
RIGHTS = {
    "reader": (
        tr_later("Let {person} read “{name}” in Google Drive"),
        tr_later("Now {person} can read “{name}”"),
    ),
    "commenter": (
        tr_later("Let {person} comment on “{name}” in Google Drive"),
        tr_later("Now {person} can comment on “{name}”"),
    ),
    "writer": (
        tr_later("Let {person} edit “{name}” in Google Drive"),
        tr_later("Now {person} can edit “{name}”"),
    ),
}


@skill.action(Effect.CHANGE)
def upload(ctx: Context, path: str) -> Plan:
    """Upload a file, seen by the owner alone. docx, xlsx and pptx become Docs, Sheets, Slides."""
    google, real = _google(ctx), ctx.folders.existing_file(path)
    if (length := real.stat().st_size) > LARGEST:
        raise Problem(
            tr(
                "It is {size}, and {limit} is the most. Upload it by hand.",
                size=size(length),
                limit=size(LARGEST),
            )
        )
    guessed = mimetypes.guess_type(real.name)[0] or "application/octet-stream"
    app, kind = CONVERTED.get(real.suffix.lower(), ("", guessed))
    name, place, source = ctx.folders.original_name(real), app or "Drive", real.read_bytes()
    # Google takes all text for UTF-8.
    content = read_text(real, ctx.zone).encode() if app and kind.startswith("text/") else source

    def run() -> Result:
        session = google.send(
            "POST",
            google.url("www.googleapis.com", f"upload/{FILES}"),
            params={"uploadType": "resumable", "ignoreDefaultVisibility": True},
            headers={"x-upload-content-type": kind},
            json={"name": Path(name).stem, "mimeType": NATIVE[app]} if app else {"name": name},
        )
        address, headers = session.headers["location"], {"content-type": kind}
        id = google.send("PUT", address, content=content, headers=headers, timeout=300).json()["id"]
        stored = _file(google, id)
        return Result(
            {"id": id, "link": stored["webViewLink"]},
            receipt=tr("Put “{name}” in Google {place}", name=stored["name"], place=place),
            confirmed=not app or stored["mimeType"] == NATIVE[app],
            undo=Undo(discard, {"id": id, "modified": stored["modifiedTime"]}),
            tainted=False,
            links=[Button(tr("Open in {place}", place=place), url=stored["webViewLink"])],
        )

    digest, where = hashlib.sha256(source).hexdigest(), f"in Google {place}, for you alone"
    former = f"Put {ctx.folders.show(real)} ({english(size(length))}, #{digest[:12]}) {where}"
    title = tr(
        "Put “{name}” ({size}) in Google {place}, for you alone",
        name=name,
        size=size(length),
        place=place,
    )
    title = accounts.title_shown(ctx, title, former)
    return Plan(title, details={}, run=run, targets={ctx.folders.target(real): name}, state=digest)


@skill.action(Effect.ACT)
def share(
    ctx: Context, id: str, to: str, role: Literal["reader", "commenter", "writer"] = "reader"
) -> Plan:
    """Share an uploaded file with a mail address, or with "anyone" who has the link."""
    google, path = _google(ctx), f"{_path(id)}/permissions"
    file, address = _file(google, id), to != "anyone" and accounts.recipient(to).address
    grantee = {"type": "user", "emailAddress": address} if address else {"type": "anyone"}
    audience = address or tr("anyone with the link")

    def run() -> Result:
        before = {permission["id"] for permission in google.pages(path, "permissions")}
        made = google.call("POST", path, json={"role": role, **grantee})
        stored = google.call("GET", granted := f"{path}/{quote(made['id'], safe='')}")
        # Taking it back must not end access that they already had.
        new = made["id"] not in before
        _, receipt = RIGHTS.get(stored["role"], RIGHTS["writer"])
        return Result(
            {"link": file["webViewLink"]},
            receipt=tr(receipt, person=audience, name=file["name"]),
            confirmed=stored["role"] == role,
            undo=Undo(unshare, {"path": granted, "role": stored["role"]}) if new else None,
        )

    title = tr(RIGHTS[role][0], person=audience, name=file["name"])
    targets = {f"access:{id}:{english(audience)}": file["name"]}
    return Plan(title, details={}, run=run, targets=targets)


@skill.action(Effect.READ, name="list", everyday=False)
def list_files(ctx: Context) -> Result:
    """The files that LocalGem has uploaded, newest first. It can see no others."""
    query = {"q": "trashed = false", "orderBy": "createdTime desc"}
    listing = _google(ctx).pages(FILES, "files", **query, fields=f"nextPageToken,files({FIELDS})")
    files = [
        {"id": file["id"], "name": file["name"], "link": file["webViewLink"]}
        for file in islice(listing, MOST_LISTED)
    ]
    view = "\n".join(f"• [{escape(file['name'])}]({file['link']})" for file in files)
    return Result(files, view=view or tr("I have put nothing in Google Drive."))


@skill.undo
def discard(ctx: Context, id: str, modified: str = "") -> None:
    if modified and _file(_google(ctx), id)["modifiedTime"] != modified:
        raise Problem(tr("It has been changed in Google Drive since, so I left it there."))
    _google(ctx).call("PATCH", _path(id), json={"trashed": True})


@skill.undo
def unshare(ctx: Context, path: str, role: str = "") -> None:
    with suppress(Gone):
        if role and _google(ctx).call("GET", path)["role"] != role:
            raise Problem(tr("Their access has changed since, and undoing would lose that change."))
        _google(ctx).call("DELETE", path)


@skill.missing
def missing(ctx: Context) -> str:
    return "" if _held(ctx.settings) else accounts.how_to_connect(skill, ctx.settings)


def _held(settings: Settings) -> accounts.Accounts:
    token = accounts.cleared(settings, token_name("drive"))
    return {"Google Drive": token} if token else {}


def _ask(remote: Remote, owner: Dialogue) -> dict[str, str]:
    return Google(remote, "drive").sign_in(owner, "drive.googleapis.com", "drive.file")


def _check(remote: Remote) -> str:
    Google(remote, "drive").call("GET", FILES, params={"pageSize": 1})
    return tr("Connected. LocalGem sees only the files that it uploads.")


accounts.declare(skill, _held, _ask, _check)


def _google(ctx: Context) -> Google:
    return Google(Remote.of(ctx), "drive")


def _path(id: str) -> str:
    if not id.replace("-", "").replace("_", "").isalnum():
        raise Problem(tr("That is none of the files that I uploaded. List them first."))
    return f"{FILES}/{id}"


def _file(google: Google, id: str) -> Json:
    return google.call("GET", _path(id), params={"fields": FIELDS})
