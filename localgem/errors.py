"""The one error that is meant to be read, and plain words for all the others."""

import errno
import logging
import sqlite3

logger = logging.getLogger(__name__)

DISK_FULL = "This computer's disk is full or can't be written. Free some space, and I'll carry on."


class Problem(Exception):
    """Something that the owner or the model can put right: it names the cause and the next step."""


def explain(error: BaseException) -> str:
    """Words for the owner or the model. The traceback of a surprise goes to the log."""
    if isinstance(error, Problem):
        return str(error)
    if is_storage_failure(error):
        return DISK_FULL
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    logger.error("Unexpected %s; see localgem.log.", type(error).__name__, exc_info=error)
    return f"LocalGem hit an unexpected {type(error).__name__}. The details are in localgem.log."


def is_storage_failure(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    if isinstance(cause, sqlite3.OperationalError):
        return cause.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
    return isinstance(cause, OSError) and cause.errno == errno.ENOSPC
