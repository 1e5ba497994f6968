"""Times, sizes and counts as the owner reads them."""

from localgem.formatting import (
    DAY,
    HOUR,
    MINUTE,
    count,
    dated,
    dollars,
    duration,
    listed,
    moment,
    shorten,
    size,
    spelt,
)

__all__ = [
    "DAY",
    "HOUR",
    "MINUTE",
    "count",
    "dated",
    "dollars",
    "duration",
    "listed",
    "moment",
    "shorten",
    "size",
    "spelt",
]
