"""How much the skill takes on. docs/documents.md lists these."""

import re
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from localgem.kit.language import tr_later

LARGEST_FILE = 500_000_000
LARGEST_UNPACKED = 1_000_000_000
# Word and PowerPoint XML is held in memory as a tree, at many times its size.
LARGEST_TREE = 100_000_000
LARGEST_UNZIPPED, MOST_UNZIPPED = 200_000_000, 500
MOST_ROWS = 1_048_576
LONGEST_MARKDOWN = 1_000_000
LONGEST_JOB = 300
LONGEST_FOLDER_SEARCH, MOST_IN_FOLDER = 60, 2000
LONGEST_QUERY = 20
MOST_MEMORY = 3_000_000_000
LONGEST_CELL = 32_767
# XML, and so every Office format, has no way to hold these.
UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

# One read stays under what the model is shown of a result, and says where to go on.
MOST_CHARACTERS = 12_000
MOST_ATTACHED = 20

TOO_HEAVY = tr_later(
    "The file is damaged, or takes over 3 GB of memory to open. Save it again, or split it."
)


class Reach(NamedTuple):
    """How much of the computer is open to the person whom a job is for."""

    has_computer: bool = True
    private: Sequence[Path] = ()


reach: ContextVar[Reach] = ContextVar("reach")
