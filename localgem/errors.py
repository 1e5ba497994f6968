"""The one error that is meant to be read, and plain words for all the others."""

import errno
import logging
import sqlite3

from localgem.language import localised, tr, tr_later

logger = logging.getLogger(__name__)

# For work that is kept. What has failed is not tried again by itself, so `explain` promises less.
DISK_FULL = tr_later(
    "This computer's disk is full or can't be written. Free some space, and I'll carry on."
)
# The system words its own errors, so the usual ones are named here for the catalogue.
SYSTEM_ERRORS = (
    tr_later("No such file or directory"),
    tr_later("Permission denied"),
    tr_later("File name too long"),
    tr_later("Is a directory"),
    tr_later("Not a directory"),
    tr_later("File exists"),
)


class Problem(Exception):
    """Something that the owner or the model can put right: it names the cause and the next step."""


class Damaged(Problem):
    def __init__(self) -> None:
        super().__init__(
            tr(
                "My records on the computer are damaged. To go back to my last backup, use the "
                "button "
                "that I offer in Telegram, or stop me and run `localgem restore`."
            )
        )


def explain(error: BaseException) -> str:
    """Words for the owner or the model. The traceback of a surprise goes to the log."""
    if isinstance(error, Problem):
        return str(error)
    if is_damage(error):
        return str(Damaged())
    if is_storage_failure(error):
        return tr(
            "This computer's disk is full or can't be written. Free some space, then try again."
        )
    if isinstance(error, ModuleNotFoundError):
        return tr(
            "This needs the library {name}, which is missing. Install LocalGem again; on Windows "
            "on ARM, do so with Python for x86-64, which has every library.",
            name=error.name,
        )
    if isinstance(error, OSError) and error.strerror:
        return _systems_words(error) + (f": {error.filename}" if error.filename else "")
    logger.error("Unexpected %s; see localgem.log.", type(error).__name__, exc_info=error)
    return tr(
        "LocalGem hit an unexpected {error}. The details are in localgem.log.",
        error=type(error).__name__,
    )


def _systems_words(error: OSError) -> str:
    words, code = str(error.strerror), errno.errorcode.get(error.errno or 0, error.errno)
    if words in SYSTEM_ERRORS:
        return tr(words)
    return localised(words, lambda _: tr("The system gave the error {code}", code=str(code)))


def is_damage(error: BaseException) -> bool:
    code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, Damaged) or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_storage_failure(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    if isinstance(cause, sqlite3.OperationalError):
        return cause.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
    return isinstance(cause, OSError) and cause.errno == errno.ENOSPC
