"""Third-party recordings and specifications, which are kept outside the project."""

import os
from pathlib import Path

import pytest


def evidence_folder() -> Path | None:
    folder = os.environ.get("LOCALGEM_TEST_DATA")
    return Path(folder) if folder else None


def outside(relative_path: str) -> Path:
    """The path of a piece of outside evidence; skips the test when none was provided."""
    folder = evidence_folder()
    if folder is None:
        pytest.skip("LOCALGEM_TEST_DATA is not set")
    return folder / relative_path
