"""Converting a file with LibreOffice, if this computer has it. Blocks: call it in a job's child."""

import asyncio
import os
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from localgem.kit.errors import Problem
from localgem.kit.formatting import duration
from localgem.kit.language import tr
from localgem.kit.process import Finished, run, walled_in

from .limits import Reach, reach

LONGEST_RUN = 120
INSTALL = "Install LibreOffice, which is free at libreoffice.org"
SETTINGS = {
    "Office.Common/Security/Scripting": {
        "DisableMacrosExecution": "true",
        "MacroSecurityLevel": "3",
        # A linked picture could be any file on this computer, or a call to its sender.
        "BlockUntrustedRefererLinks": "true",
    },
    # Each has its own number for "never".
    "Office.Writer/Content/Update": {"Link": "0"},
    "Office.Calc/Content/Update": {"Link": "1"},
    # Always, so that no total is stale.
    "Office.Calc/Formula/Load": {"OOXMLRecalcMode": "0"},
}
# What it needs besides the system's programs.
READS = (
    *("/etc/libreoffice", "/etc/localtime", "/etc/papersize", "/var/cache/fontconfig"),
    *("~/.fonts", "~/.local/share/fonts", "~/.config/fontconfig", "~/.cache/fontconfig"),
)


def find() -> str | None:
    # Its installers for macOS and Windows leave it off the search path.
    folders = [os.environ.get("PATH", ""), "/Applications/LibreOffice.app/Contents/MacOS"]
    if programs := os.environ.get("PROGRAMFILES"):
        folders.append(str(Path(programs, "LibreOffice", "program")))
    found = (
        shutil.which(name, path=os.pathsep.join(folders)) for name in ("soffice", "libreoffice")
    )
    return next(filter(None, found), None)


def can_be_walled_in() -> bool:
    return bool(shutil.which("bwrap"))


def convert(content: bytes, name: str, to: str) -> bytes:
    """The file called `name` as `to`, such as "pdf" or "docx". No macro or link is run.

    It works on a copy, in a profile of its own, so it neither meets nor disturbs an open window.
    """
    if not (program := find()):
        raise Problem(
            tr(
                "{name} takes LibreOffice to open. Install LibreOffice, which is free at "
                "libreoffice.org, or save it as PDF.",
                name=name,
            )
        )
    with TemporaryDirectory(prefix="localgem-office-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve()
        source, made = folder / f"file{Path(name).suffix}", folder / "made" / f"file.{to}"
        source.write_bytes(content)
        words = [f"-env:UserInstallation={_new_profile(folder).as_uri()}", "--headless"]
        words += ["--norestore", "--convert-to", to, "--outdir", str(made.parent), str(source)]
        if asyncio.run(_run(program, words, folder)).timed_out:
            raise Problem(
                tr(
                    "LibreOffice had not opened {name} after {duration}.",
                    name=name,
                    duration=duration(LONGEST_RUN),
                )
            )
        if not made.exists():
            raise Problem(
                tr(
                    "LibreOffice could not open {name}. It is damaged, or has a password.",
                    name=name,
                )
            )
        return made.read_bytes()


async def _run(program: str, words: list[str], folder: Path) -> Finished:
    """Whatever its settings, it follows some of a file's links, so it is walled in if it can be."""
    real, allowed = Path(program).resolve(), reach.get(Reach())
    temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))
    start = partial(run, timeout=LONGEST_RUN, variables=temporary)
    if can_be_walled_in():
        readable = [Path(place).expanduser() for place in READS]
        readable += [real.parents[1]] if real.parent.name == "program" else []
        confined = [*walled_in(folder, readable, allowed.private), str(real)]
        finished = await start([*confined, *words])
        # Only a wall that fails with no file is given up, so that no file can bring that about.
        if not finished.exit_code or (await start([*confined, "--version"])).exit_code == 0:
            return finished
    if not allowed.has_computer:
        raise Problem(
            tr("That needs the computer that I run on, so only its owner can ask me for it.")
        )
    return await start([program, *words])


def _new_profile(folder: Path) -> Path:
    items = "".join(
        f'<item oor:path="/org.openoffice.{path}"><prop oor:name="{name}">'
        f"<value>{value}</value></prop></item>"
        for path, values in SETTINGS.items()
        for name, value in values.items()
    )
    (user := folder / "profile" / "user").mkdir(parents=True)
    (user / "registrymodifications.xcu").write_text(
        f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>', "utf-8"
    )
    return user.parent
