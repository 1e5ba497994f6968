"""`localgem run`."""

from argparse import Namespace

from localgem.cli.process import alone, configured, run_until_stopped
from localgem.lean import without
from localgem.settings import Settings


def run(arguments: Namespace) -> None:
    settings = configured("TELEGRAM_BOT_TOKEN", "GEMINI_API_KEY")
    with alone(settings, "bot"):
        run_until_stopped(_serve(settings))


async def _serve(settings: Settings) -> None:
    # That is httpx's own command line.
    with without("httpx._main"):
        from localgem.telegram.serve import Server

    await Server(settings).run()
