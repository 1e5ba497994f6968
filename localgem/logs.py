"""Diagnostic logs: a bounded file with the detail, and one plain line on the terminal."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from logging.handlers import RotatingFileHandler

from localgem.errors import Problem
from localgem.language import tr
from localgem.settings import ROSTER, Settings

LOG_BYTES = 2_000_000

_wordless = ContextVar("wordless", default=False)


@contextmanager
def wordless(on: bool) -> Iterator[None]:
    """The log is the owner's, so of another person's work it tells only where in the code."""
    before = _wordless.set(on)
    try:
        yield
    finally:
        _wordless.reset(before)


class Redacting(logging.Formatter):
    """Removes our credentials after formatting, so that tracebacks are covered too."""

    def __init__(self, settings: Settings, *, detailed: bool) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._redact, self._detailed = settings.redact, detailed
        self._roster = settings.home / ROSTER

    def format(self, record: logging.LogRecord) -> str:
        # A library may report a task's failure long after, and amid anyone's work.
        anyones = not record.name.startswith("localgem") and self._roster.exists()
        record = _without_words(record) if anyones or _wordless.get() else record
        return self._redact(super().format(record) if self._detailed else record.getMessage())


def _without_words(record: logging.LogRecord) -> logging.LogRecord:
    said = f"Something was noted at {record.module}:{record.lineno}. Its words may be a member's."
    kind, _, frames = record.exc_info or (None, None, None)
    trace = kind and "".join([*traceback.format_tb(frames), kind.__name__])
    changes = {"msg": said, "args": (), "exc_info": None, "exc_text": trace}
    return logging.makeLogRecord(vars(record) | changes)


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
