"""What the oldest Python that LocalGem allows gets wrong in silence."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5 that keeps a half-matched repeat. Write `(?>(...)*)` instead."""
    files = [path for folder in ("localgem", "skills") for path in (ROOT / folder).rglob("*.py")]
    assert files
    assert [path for path in files if POSSESSIVE_GROUP.search(path.read_text("utf-8"))] == []
