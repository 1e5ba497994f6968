"""Running a program on the host, away from the workspace and without our keys."""

from localgem.host.process import (
    SEARCH_PATHS,
    Finished,
    clean_environment,
    run,
    started,
)
from localgem.host.sandbox.isolation import walled_in

__all__ = ["SEARCH_PATHS", "Finished", "clean_environment", "run", "started", "walled_in"]
