"""Small named values that the owner changes from the chat, or that must outlive a restart."""

from datetime import tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import bindparam, delete, insert, select

from localgem.settings import Settings
from localgem.store.database import Database
from localgem.store.tables import Preference

READ = select(Preference.value).where(Preference.name == bindparam("name"))


class Preferences:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings

    def get(self, name: str, default: Any = None) -> Any:
        rows = self._db.rows(READ, {"name": name})
        return rows[0].value if rows else default

    def set(self, name: str, value: Any) -> None:
        """Store a JSON value; None removes it."""
        if value is None:
            self._db.run(delete(Preference).where(Preference.name == name))
        else:
            self._db.run(
                insert(Preference).prefix_with("OR REPLACE").values(name=name, value=value)
            )

    @property
    def zone(self) -> tzinfo:
        """The zone that the owner last gave in the chat, or else the configured one."""
        name = self.get("zone")
        return ZoneInfo(name) if name else self._settings.zone
