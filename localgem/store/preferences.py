"""Small named values that the owner changes from the chat, or that must outlive a restart."""

from collections.abc import Iterable
from datetime import tzinfo
from typing import Any, Literal
from zoneinfo import ZoneInfo

from sqlalchemy import bindparam, delete, insert, select

from localgem.errors import Problem
from localgem.language import ENGLISH, code_of, tr
from localgem.settings import Settings
from localgem.store.database import CORE, Database
from localgem.store.tables import Json, Preference, now

Level = Literal["default", "ask", "off"]

WRITE = insert(Preference).prefix_with("OR REPLACE")
READ = select(Preference.value).where(Preference.name == bindparam("name"))
# A shared preference: a `zone` and a `town` for each stretch `from` one time `until` another.
TRIPS = "trips"
# Shared preferences: the language that was asked for, by name, and that of the person's Telegram.
LANGUAGE, APP_LANGUAGE = "language", "app_language"
# A shared preference: 12 or 24.
CLOCK = "clock"
ZONES = select(Preference.name, Preference.value).where(
    (Preference.name == "zone") | (Preference.name == TRIPS)
)


class Preferences:
    """The values of one `owner`, the core or a skill; with none, those that all share."""

    def __init__(self, db: Database, settings: Settings, owner: str = "") -> None:
        self._db, self._settings, self._prefix = db, settings, owner and f"{owner}:"

    def get(self, name: str, default: Any = None) -> Any:
        return self._read(self._key(name), default)

    def set(self, name: str, value: Any) -> None:
        """Store a JSON value; None removes it."""
        key = self._key(name)
        if key == "zone" and (trip := _trip_at(trips := self._read(TRIPS, ()), now())):
            # To name the trip's zone is not to move there for good. To name another ends the trip.
            if trip["zone"] == value:
                return
            self.set(TRIPS, [other for other in trips if other != trip])
        if value is None:
            self._db.run(delete(Preference).where(Preference.name == key))
        else:
            self._db.run(WRITE, {"name": key, "value": value})

    @property
    def shared(self) -> "Preferences":
        return Preferences(self._db, self._settings)

    @property
    def zone(self) -> tzinfo:
        return self.zone_at(now())

    @property
    def place(self) -> str:
        """The town of a trip that is under way, or else the owner's own."""
        trip = _trip_at(self._read(TRIPS, ()), now())
        return str(trip.get("town") or self._read("place", ""))

    @property
    def language(self) -> str:
        """The code of the first that has a catalogue."""
        configured = self._settings.get("LOCALGEM_LANGUAGE")
        names = (self._read(LANGUAGE, ""), configured, self._read(APP_LANGUAGE, ""))
        return next(filter(None, map(code_of, names)), ENGLISH)

    @property
    def twelve_hours(self) -> bool:
        return bool(self._read(CLOCK, 24) == 12)

    def zone_at(self, time: float) -> tzinfo:
        """That of a trip, or the one that the owner last gave in the chat, or the configured."""
        stored = {row.name: row.value for row in self._db.rows(ZONES)}
        name = _trip_at(stored.get(TRIPS, ()), time).get("zone") or stored.get("zone")
        return ZoneInfo(name) if name else self._settings.zone

    def _key(self, name: str) -> str:
        if not self._prefix and name.startswith(f"{CORE}:"):
            raise Problem(
                tr("{name} is LocalGem's own. Keep a skill's values in ctx.state.", name=name)
            )
        return self._prefix + name

    def _read(self, key: str, default: Any) -> Any:
        rows = self._db.rows(READ, {"name": key})
        return rows[0].value if rows else default


def _trip_at(trips: Iterable[Json], time: float) -> Json:
    return next((trip for trip in trips if trip["from"] <= time < trip["until"]), {})


class Permissions:
    """The skills that the owner has set to `ask` or `off`, and what they trust."""

    def __init__(self, preferences: Preferences) -> None:
        self._preferences = preferences

    @property
    def limited(self) -> dict[str, Level]:
        return dict(self._preferences.get("permissions", {}))

    def level(self, skill: str) -> Level:
        return self.limited.get(skill, "default")

    def set(self, skill: str, level: Level) -> None:
        limited = self.limited
        if level != "default":
            limited[skill] = level
        elif limited.pop(skill, None):
            self._preferences.set(f"lifted:{skill}", now())
        self._preferences.set("permissions", limited)

    @property
    def trusted(self) -> dict[str, float | None]:
        """Each scope, and when the trust in it ends. None is never."""
        kept = self._preferences.get("trusted", {})
        return {scope: until for scope, until in kept.items() if until is None or until > now()}

    def trust(self, scopes: Iterable[str], until: float | None = None) -> None:
        trusted = self.trusted
        new = {scope: until for scope in scopes if trusted.get(scope, 0) is not None}
        self._preferences.set("trusted", trusted | new)

    def distrust(self, scope: str) -> None:
        self._preferences.set("trusted", {s: t for s, t in self.trusted.items() if s != scope})

    def lifted_at(self, skill: str) -> float:
        return float(self._preferences.get(f"lifted:{skill}", 0))
