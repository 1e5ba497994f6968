"""Reading documents."""

from pathlib import Path

from localgem.host.media import picture_for_model, sniff
from localgem.host.text import read_text
from localgem.skill import Context, Effect, Plan, Result, Skill

skill = Skill("documents", "Read PDFs, scans, pictures and text files.")


@skill.action(Effect.READ)
def read(ctx: Context, path: str, pages: str = "") -> Result:
    """Read a PDF (scans too), a picture or a text file. `pages` is like "3" or "1-5,9"."""
    return _open(ctx.folders.existing_file(path), pages)


@read.plan
async def _plan_read(ctx: Context, path: str) -> Plan:
    return Plan(f"Read {path}")


@skill.preview
def preview(ctx: Context, path: Path) -> Result | None:
    readable = sniff(path) in ("", "application/pdf")
    return _open(path, "") if readable else None


def _open(path: Path, pages: str) -> Result:
    mime_type = sniff(path)
    if mime_type == "application/pdf":
        from .pdf import read_pdf

        return read_pdf(path, pages)
    if mime_type.startswith("image/"):
        return Result("The picture follows.", media=[picture_for_model(path)])
    return Result(read_text(path))
