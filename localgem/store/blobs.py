"""Pictures and pages that the model was shown, kept beside the database."""

import hashlib
from pathlib import Path

from localgem.store.tables import Json


class Blobs:
    """Every method blocks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keep(self, mime_type: str, content: bytes) -> Json:
        """Returns the entry for a log item's `media`."""
        self.folder.mkdir(exist_ok=True)
        name = hashlib.sha256(content).hexdigest()[:32]
        (self.folder / name).write_bytes(content)
        return {"name": name, "mime_type": mime_type, "size": len(content)}

    def read(self, entry: Json) -> bytes | None:
        path: Path = self.folder / entry["name"]
        return path.read_bytes() if path.exists() else None
