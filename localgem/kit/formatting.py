"""Times, sizes and counts as the owner reads them."""

from localgem.formatting import (
    DAY,
    HOUR,
    MINUTE,
    action_title,
    clock,
    count,
    dated,
    dollars,
    duration,
    listed,
    loosely,
    moment,
    parameter_title,
    shorten,
    size,
    spelt,
)

__all__ = [
    "DAY",
    "HOUR",
    "MINUTE",
    "action_title",
    "clock",
    "count",
    "dated",
    "dollars",
    "duration",
    "listed",
    "loosely",
    "moment",
    "parameter_title",
    "shorten",
    "size",
    "spelt",
]
