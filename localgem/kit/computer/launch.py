"""Starting programs on the owner's screen, and leaving them running."""

import asyncio
import platform
from collections.abc import Sequence

from localgem.errors import Problem
from localgem.host.process import set_going
from localgem.kit.chromium import screen_environment
from localgem.language import tr
from localgem.settings import Settings

# A launcher that fails does so at once. A program that works may never exit.
_SECONDS_TO_FAIL = 1.5


def require_screen(settings: Settings) -> None:
    if platform.system() == "Linux" and not any(map(settings.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        raise Problem(
            tr(
                "LocalGem has no display to use. Start it from a desktop session, or name that "
                "session's display in .env, as in DISPLAY=:0."
            )
        )


async def launch(settings: Settings, command: Sequence[str], **variables: str) -> None:
    require_screen(settings)
    env = screen_environment(settings) | variables
    try:
        code = await asyncio.to_thread(set_going, command, env=env, seconds=_SECONDS_TO_FAIL)
    except FileNotFoundError as error:
        raise Problem(
            tr("This needs {command}, which is not installed. Install it.", command=command[0])
        ) from error
    if code:
        raise Problem(
            tr("{command} could not do that. Try it at the computer.", command=command[0])
        )
