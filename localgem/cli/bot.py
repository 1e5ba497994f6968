"""`localgem run`."""

from argparse import Namespace

from filelock import FileLock, Timeout

from localgem.cli.process import configured, run_until_stopped
from localgem.errors import Problem
from localgem.lean import without
from localgem.settings import Settings


def run(arguments: Namespace) -> None:
    settings = configured("TELEGRAM_BOT_TOKEN", "GEMINI_API_KEY")
    try:
        with FileLock(settings.home / "bot.lock", blocking=False):
            run_until_stopped(_serve(settings))
    except Timeout as error:
        raise Problem(f"LocalGem is already running on {settings.home}. Stop it first.") from error


async def _serve(settings: Settings) -> None:
    # That is httpx's own command line.
    with without("httpx._main"):
        from localgem.telegram.serve import Server

    await Server(settings).run()
