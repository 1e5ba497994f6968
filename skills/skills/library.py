"""The skills that the owner approved. Each is a folder outside the workspace, pinned by hash.

Every function that touches files blocks.
"""

import secrets
from dataclasses import asdict
from pathlib import Path

from sqlalchemy import func, select, update

from localgem.kit.language import for_model, tr
from localgem.skill import Context, Problem

from . import access, manifest
from . import files as packing
from .files import Files
from .manifest import Manifest
from .tables import CURRENT, State, Version


def folder(ctx: Context, name: str) -> Path:
    return ctx.settings.home / "skills" / manifest.slug(name)


def data_folder(ctx: Context, name: str) -> Path:
    """What a skill keeps between runs."""
    return ctx.settings.home / "skill-data" / manifest.slug(name)


def as_target(name: str) -> dict[str, str]:
    return {f"skill:{name}": name}


def current(ctx: Context, name: str) -> Version | None:
    return ctx.db.first(CURRENT.filter_by(name=manifest.slug(name)))


def require(ctx: Context, name: str) -> Version:
    if version := current(ctx, name):
        return version
    raise Problem(
        tr("No skill called {name!r} was added.", name=name)
        + for_model("skills.list gives the names.")
    )


def history(ctx: Context, name: str) -> list[Version]:
    versions = select(Version).filter_by(name=manifest.slug(name))
    return ctx.db.all(versions.order_by(Version.number.desc()))


def stored_files(ctx: Context, version: Version) -> Files:
    return packing.from_bytes(ctx.db.all(select(Version.archive).filter_by(id=version.id))[0])


def pinned_files(ctx: Context, version: Version) -> Files:
    """The folder's files, if they are still the ones that were approved."""
    place = folder(ctx, version.name)
    if not place.exists():
        _unpack(ctx, version)
    files = packing.from_folder(place)
    if packing.digest(files) != version.digest:
        raise Problem(
            tr("The files of {name} have changed since the owner approved them.", name=version.name)
            + for_model(
                "skills.approve asks again, and skills.rollback puts the approved ones back."
            )
        )
    return files


def add_draft(ctx: Context, name: str, files: Files, declared: Manifest, origin: str) -> Version:
    archive = packing.to_zip(files)
    with ctx.db.transaction():
        latest = ctx.db.first(select(func.max(Version.number)).filter_by(name=name)) or 0
        draft = Version(name=name, number=latest + 1, manifest=asdict(declared), origin=origin)
        draft.digest, draft.archive = packing.digest(files), archive
        return ctx.db.add(draft)


def switch(ctx: Context, name: str, version: Version | None, state: State = "enabled") -> None:
    """Make this the current version, or with None have none. Other files go to the trash."""
    place = folder(ctx, name)
    if place.exists() and not (version and version.digest == digest_on_disk(ctx, name)):
        ctx.trash.discard(place)
    with ctx.db.transaction():
        approved = update(Version).where(Version.name == name, Version.state != "draft")
        ctx.db.run(approved.values(state="earlier"))
        if version:
            ctx.db.change(version, state=state)
    if version:
        pinned_files(ctx, version)
    else:
        access.kept_keys(ctx, name).forget()


def digest_on_disk(ctx: Context, name: str) -> str:
    return packing.digest(packing.from_folder(folder(ctx, name)))


def _unpack(ctx: Context, version: Version) -> None:
    place = folder(ctx, version.name)
    partial = place.with_name(f".{secrets.token_hex(6)}")
    packing.write(stored_files(ctx, version), partial)
    partial.rename(place)
