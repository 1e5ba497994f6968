"""Makes a checkout's `skills/` importable as `localgem.bundled`, the name it has in a wheel."""

from pathlib import Path

__path__ = [str(Path(__file__).parents[1] / "skills")]
