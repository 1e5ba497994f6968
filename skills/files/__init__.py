"""Files in the workspace and in the folders that the owner granted."""

from pathlib import Path

from localgem.kit.files import KEPT_DAYS, fingerprint, inventory, unused, version
from localgem.kit.formatting import count, size
from localgem.kit.language import tr, tr_later
from localgem.kit.saving import (
    as_targets,
    batch_result,
    effect_of_writing,
    folder_to_name,
    name_in_title,
    plan_write,
    save,
    take_back,
    unwrite,
)
from localgem.kit.text import extended, read_decoded
from localgem.markup import fence
from localgem.skill import Claim, Context, Effect, Plan, Problem, Result, Skill, Undo

from . import browse
from .moving import destination, movable, move_many

LONGEST_SHOWN = 3000
DONE_TO_A_FILE = r"(\bI(?:['’]ve| have)? |^)({})\b[^.\n]{{0,40}}\w\.[a-z]{{2,4}}\b"

skill = Skill(
    "files",
    "List, find, read, write, move, delete and send files.",
    claim=[
        Claim(
            DONE_TO_A_FILE.format("saved|created"),
            "No file was saved in this turn.",
            actions=[
                *("files.write", "files.move", "code", "documents", "media", "memory.export"),
                *("drive", "web.fetch", "mail.attachment", "browser", "calendar", "system"),
            ],
        ),
        Claim(
            DONE_TO_A_FILE.format("moved|renamed"),
            "No file was moved in this turn.",
            actions=["files.move", "files.move_many", "code", "drive", "system"],
        ),
        Claim(
            DONE_TO_A_FILE.format("deleted"),
            "No file was deleted in this turn.",
            actions=["files.delete", "drive", "system"],
        ),
    ],
    shared=True,
)
skill.view("files", "Files", f"{__name__}.view:page", search="Search names")


@skill.prompt
def granted_folders(ctx: Context) -> str:
    granted = ", ".join(map(str, ctx.folders.granted))
    return f"Folders granted besides the workspace: {granted}" if granted else ""


@skill.action(Effect.READ, name="list")
def list_folder(ctx: Context, path: str = ".") -> Result:
    """List a folder, newest first. Files that the owner sent are in inbox."""
    return browse.listing(ctx, _folder(ctx, path))


@skill.action(Effect.READ)
def find(ctx: Context, name: str = "", text: str = "", path: str = "") -> Result:
    """Find files by part of their `name` (or `*.pdf`) and by `text` inside, in all folders."""
    roots = [_folder(ctx, path)] if path else [ctx.folders.workspace, *ctx.folders.granted]
    return browse.search(ctx, roots, name, text)


@skill.action(Effect.READ)
def read(ctx: Context, path: str) -> Plan:
    """Read a text file. For a PDF or a picture, use documents.read."""

    def run() -> Result:
        real = ctx.folders.existing_file(path)
        text, caution = read_decoded(real, ctx.zone)
        return Result(
            f"[{caution}]\n{text}" if caution else text,
            view=fence(text) if text.strip() and len(text) <= LONGEST_SHOWN and not caution else "",
            source=ctx.folders.is_original(real),
        )

    file = ctx.folders.resolve(path)
    title = tr("Read {name}", name=name_in_title(ctx, path, file))
    return Plan(title, run=run, details={}, targets=as_targets(ctx, file))


@skill.action(Effect.WORK, trusted=True, repeatable=True)
def write(ctx: Context, path: str, text: str, append: bool = False) -> Plan:
    """Write a text file, or add to its end. The version that it replaces is kept."""
    real = ctx.folders.resolve(path)
    if path.endswith("/"):
        raise Problem(tr("{path} is not a plain file. Give the name of a file.", path=path))

    def run() -> Result:
        content = extended(real, text, ctx.zone) if append and real.exists() else text.encode()
        return save(ctx, real, content, "Added to" if append else "")

    wording = tr_later("Replace {name}") if real.exists() else tr_later("Write {name}")
    title = _title(ctx, tr_later("Add to {name}") if append else wording, name=real)
    return plan_write(ctx, real, title, run, details={tr("Text"): text})


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def move(ctx: Context, path: str, to: str, copy: bool = False) -> Plan:
    """Move or rename a file or folder, or copy a file. It never replaces anything."""
    folders = ctx.folders
    source = folders.existing_file(path) if copy else movable(folders, path)
    target = destination(ctx, source, to)

    def run() -> Result:
        # An earlier line of its card may have taken it away.
        movable(folders, str(source))
        with ctx.trash.batch() as batch:
            if copy:
                batch.write(target, source, "")
            else:
                batch.move(source, target)
            done = (
                tr_later("Copied {name} to {place}")
                if copy
                else tr_later("Moved {name} to {place}")
            )
            receipt = tr(done, name=folders.label(source), place=folders.label(target))
            said = "Done." if target.name == Path(to).name else f"It is in {to}."
            return batch_result(ctx, batch, receipt, said)

    changed = [target] if copy else [source, target]
    wording = tr_later("Copy {name} to {place}") if copy else tr_later("Move {name} to {place}")
    return Plan(
        _title(ctx, wording, name=source, place=target),
        effect_of_writing(ctx, *changed),
        details={},
        run=run,
        targets=as_targets(ctx, changed[0]),
        state=version(source),
        words=folder_to_name(ctx, target),
        additions=0,
    )


skill.action(Effect.CHANGE, trusted=True)(move_many)


@skill.action(Effect.WORK, trusted=True)
def _create(ctx: Context, path: str, text: str) -> Plan:
    """Write a text file that is not there yet."""
    if (real := ctx.folders.resolve(path)).is_file():
        raise Problem(
            tr("{label} already exists. Choose another name.", label=ctx.folders.label(real))
        )
    plan: Plan = write.function(ctx, path, text)
    return plan


@skill.action(Effect.WORK, trusted=True)
def _upload(ctx: Context, path: str, folder: str) -> Plan:
    """Put a file that has just come to the inbox in a folder. Undo takes it away altogether."""
    folders = ctx.folders
    source, into = folders.existing_file(path), folders.resolve(folder)
    target = source if source.parent == into else unused(into / source.name)
    name = folders.label(target)

    def run() -> Result:
        args = {"path": folders.show(target), "ticket": None, "was": fingerprint(source)}
        with ctx.trash.batch() as batch:
            if target != source:
                batch.move(source, target)
            receipt = tr("Uploaded {name}", name=name)
            return batch_result(ctx, batch, receipt, "Saved.", Undo(unwrite, args))

    effect = effect_of_writing(ctx, target)
    return Plan(tr("Upload {name}", name=name), effect, details={}, run=run)


@skill.action(Effect.CHANGE, trusted=True)
def _rename(ctx: Context, path: str, name: str, folder: str = ".") -> Plan:
    """Give a file or folder another name or place. A file keeps its ending unless given one."""
    source, ending = movable(ctx.folders, path), Path(name).suffix[1:]
    if source.is_file() and name != source.name and (not ending.isalnum() or ending.isdecimal()):
        name += source.suffix
    to = str(Path(folder, name))
    plan: Plan = move.function(ctx, path, to)
    ctx.shared(browse.Renamed)[source] = destination(ctx, source, to)
    return plan


@skill.undo
def move_back(ctx: Context, path: str, to: str) -> None:
    """For the receipts of earlier versions, as is `undelete`."""
    take_back(ctx, {}, {path: to})


@skill.action(Effect.ACT, trusted=True, repeatable=True)
def delete(ctx: Context, path: str) -> Plan:
    """Move a file or folder to LocalGem's trash."""
    real = movable(ctx.folders, path)
    seen = inventory(real)

    def run() -> Result:
        # An earlier line of its card may have taken some of it away, or all.
        if not inventory(movable(ctx.folders, path)) <= seen:
            raise Problem(
                tr(
                    "{name} was changed meanwhile, so I left it as it is. Ask again.",
                    name=real.name,
                )
            )
        with ctx.trash.batch() as batch:
            batch.discard(real)
            receipt = tr("Moved {name} to the trash", name=ctx.folders.label(real))
            return batch_result(ctx, batch, receipt, "It is in the trash.")

    holds = count(len(seen), "file") + ", " + size(sum(length for _, length, _ in seen))
    whole_folder = tr_later("Delete the folder {name} and all in it")
    return Plan(
        _title(ctx, whole_folder if real.is_dir() else tr_later("Delete {name}"), name=real),
        warning=tr("You can undo it for {kept_days} days.", kept_days=KEPT_DAYS),
        details={tr("It holds"): holds} if real.is_dir() else {},
        run=run,
        targets=as_targets(ctx, real),
        state=version(real),
    )


@skill.undo
def undelete(ctx: Context, path: str, ticket: str) -> None:
    take_back(ctx, {path: ("", ticket)}, {})


@skill.action(Effect.WORK, trusted=True)
def send(ctx: Context, path: str, original: bool = False) -> Plan:
    """Send a file to the owner. A picture goes as a photo, unless `original`."""

    async def run() -> Result:
        await ctx.send_file(ctx.folders.existing_file(path), as_document=original)
        return Result("It is on its way to the owner.", confirmed=True)

    name = name_in_title(ctx, path, ctx.folders.resolve(path))
    return Plan(tr("Send you {name}", name=name), details={}, run=run, additions=0)


def _title(ctx: Context, wording: str, **paths: Path) -> str:
    # An earlier version's card is bound to its title, which had whole paths.
    whole = wording.format_map({place: ctx.folders.show(path) for place, path in paths.items()})
    if ctx.call and ctx.call.title == whole:
        return whole
    return tr(wording, **{place: ctx.folders.label(path) for place, path in paths.items()})


def _folder(ctx: Context, path: str) -> Path:
    real = ctx.folders.resolve(path)
    if not real.is_dir():
        raise Problem(
            tr("There is no folder {path}. List its parent, or find it by name.", path=path)
        )
    return real
