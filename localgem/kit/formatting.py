"""Times, sizes and counts as the owner reads them."""

from localgem.formatting import (
    DAY,
    HOUR,
    MINUTE,
    clock,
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
    "clock",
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
