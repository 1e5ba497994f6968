"""Diagnostic logs: a bounded file with the detail, and one plain line on the terminal."""

import logging
from logging.handlers import RotatingFileHandler

from localgem.errors import Problem
from localgem.language import tr
from localgem.settings import Settings

LOG_BYTES = 2_000_000


class Redacting(logging.Formatter):
    """Removes our credentials after formatting, so that tracebacks are covered too."""

    def __init__(self, settings: Settings, *, detailed: bool) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._redact, self._detailed = settings.redact, detailed

    def format(self, record: logging.LogRecord) -> str:
        return self._redact(super().format(record) if self._detailed else record.getMessage())


def start_logging(settings: Settings) -> None:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = RotatingFileHandler(
            settings.home / "localgem.log", maxBytes=LOG_BYTES, backupCount=2, encoding="utf-8"
        )
    except OSError as error:
        raise Problem(
            tr(
                "Cannot write in {home}: {strerror}. Set LOCALGEM_HOME to a folder of yours.",
                home=settings.home,
                strerror=error.strerror,
            )
        ) from error
    file.setFormatter(Redacting(settings, detailed=True))
    terminal = logging.StreamHandler()
    terminal.setFormatter(Redacting(settings, detailed=False))
    terminal.setLevel(logging.WARNING)
    terminal.addFilter(logging.Filter("localgem"))
    logging.basicConfig(level=logging.WARNING, handlers=[file, terminal], force=True)
    logging.captureWarnings(True)
    # On a full disk, logging would print its own unredacted traceback.
    logging.raiseExceptions = False
    # Calls and results are for `chat --debug` to show, not for a file to keep.
    logging.getLogger("localgem.trace").propagate = False
    # Libraries stay at WARNING: at DEBUG they log whole messages, passwords included.
    debugging = settings.get("LOCALGEM_LOG_LEVEL").upper() == "DEBUG"
    logging.getLogger("localgem").setLevel(logging.DEBUG if debugging else logging.INFO)
