"""Starting an application by the name that the owner knows it by."""

import asyncio
import configparser
import platform
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from localgem.kit.computer.launch import launch
from localgem.kit.language import tr
from localgem.skill import Problem, Settings

# The name travels in a variable, so that PowerShell never reads it as code.
_START_MENU = (
    "$app = Get-StartApps | Where-Object Name -eq $env:APP | Select-Object -First 1; "
    'Start-Process $(if ($app) { "shell:AppsFolder\\$($app.AppID)" } else { $env:APP })'
)


async def open_app(settings: Settings, name: str) -> None:
    match platform.system():
        case "Darwin":
            await launch(settings, ["open", "-a", name])
        case "Windows":
            await launch(settings, ["powershell", "-NoProfile", "-Command", _START_MENU], APP=name)
        case _:
            await launch(settings, await asyncio.to_thread(_linux_command, settings, name))


def _linux_command(settings: Settings, name: str) -> list[str]:
    own = settings.get("XDG_DATA_HOME", "~/.local/share")
    shared = settings.get("XDG_DATA_DIRS", "/usr/local/share:/usr/share").split(":")
    menu: dict[str, list[str]] = {}
    for folder in (own, *shared):
        for path in sorted(Path(folder).expanduser().glob("applications/*.desktop")):
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            with suppress(configparser.Error, KeyError, ValueError):
                parser.read(path, encoding="utf-8")
                entry = parser["Desktop Entry"]
                # Codes such as %U stand for the files to open, and there are none.
                words = [word for word in shlex.split(entry["Exec"]) if not word.startswith("%")]
                menu.setdefault(entry["Name"].casefold(), words)
    wanted = name.strip().casefold()
    if wanted in menu:
        return menu[wanted]
    if "/" not in wanted and shutil.which(wanted):
        return [wanted]
    near = [known for known in menu if wanted in known]
    if len(near) == 1:
        return menu[near[0]]
    choices = ", ".join(sorted(near or menu)[:60]) or tr("none")
    raise Problem(
        tr(
            "No single application is called {name!r}. Choose among: {choices}.",
            name=name,
            choices=choices,
        )
    )
