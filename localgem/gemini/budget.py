"""The daily cap that every model call passes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import Protocol

from sqlalchemy import bindparam, func, select

from localgem.gemini.failures import GeminiFailure, Trouble
from localgem.gemini.models import FREE_SEARCHES_A_MONTH, SEARCH_PRICE
from localgem.language import tr_later
from localgem.settings import Settings
from localgem.store.database import Database
from localgem.store.preferences import Preferences
from localgem.store.tables import Charge, Json, now

CRUMB = 1e-9
SPENT_SINCE = select(func.total(Charge.dollars)).where(Charge.at >= bindparam("since"))

# What is charged for, besides a skill, as `titled` looks it up.
PURPOSES = (
    tr_later("Jobs"),
    tr_later("Voice"),
    tr_later("Lookup"),
    tr_later("Summaries"),
    tr_later("Search"),
    tr_later("Maps"),
    tr_later("Images"),
    tr_later("Video"),
    tr_later("Speech"),
    tr_later("Recordings"),
    tr_later("Live"),
    tr_later("Groups"),
    tr_later("Embeddings"),
    tr_later("Before the restore"),
)


class Others(Protocol):
    """The agents of a household besides the one in a folder. They spend from the same cap."""

    def spent_besides(self, home: Path, since: datetime) -> float: ...

    def promised_besides(self, home: Path) -> float: ...

    def searches_besides(self, home: Path, since: datetime) -> int: ...


class Budget:
    pays_for_others = True

    def __init__(
        self,
        db: Database,
        preferences: Preferences,
        settings: Settings,
        others: Callable[[], Others | None],
    ) -> None:
        self._db, self._preferences, self._others = db, preferences, others
        self._configured, self._home = settings.daily_budget, settings.home
        # What calls under way may still come to spend.
        self.promised = 0.0

    @property
    def daily(self) -> float:
        return chosen_or(self._configured, self._preferences.get("budget", {}))

    def choose(self, dollars: float) -> None:
        with self._db.transaction():
            self._preferences.set("budget", {"dollars": dollars, "over": self._configured})
            self._preferences.set("cap", None)

    @property
    def midnight(self) -> datetime:
        return start_of_day(self._preferences.zone)

    @property
    def month_start(self) -> datetime:
        return self.midnight.replace(day=1)

    @property
    def cap(self) -> float:
        return self._cap(self.midnight)

    def spent_since(self, start: datetime) -> float:
        return float(self._db.rows(SPENT_SINCE, {"since": start.timestamp()})[0][0])

    def spent_by_others(self, start: datetime) -> float:
        return others.spent_besides(self._home, start) if (others := self._others()) else 0

    def searches_since(self, start: datetime) -> int:
        searches = select(func.total(Charge.searches)).where(Charge.at >= start.timestamp())
        return int(self._db.rows(searches)[0][0])

    def left(self) -> float:
        """What is neither spent nor promised to calls under way."""
        midnight = self.midnight
        used = self.spent_since(midnight) + self.promised + self._used_by_others(midnight)
        return self._cap(midnight) - used

    def extend(self, cap: float) -> None:
        """Raise the cap for today alone."""
        self._preferences.set("cap", {"day": str(self.midnight.date()), "dollars": cap})

    def exhausted(self) -> GeminiFailure:
        # Calls under way seldom spend all that was promised to them.
        if self.promised + self._promised_to_others() > CRUMB:
            return GeminiFailure(Trouble.BUDGET)
        tomorrow = (self.midnight + timedelta(days=1)).timestamp()
        return GeminiFailure(Trouble.BUDGET, wait=tomorrow - now())

    @contextmanager
    def charging(
        self, purpose: str, model: str, *, least: float, most: float, turn_id: int | None = None
    ) -> Iterator[Charge]:
        """Admit a call only if its worst case fits; then `settle` its charge.

        `least` is written first, so a call that is cancelled or killed is still counted.
        """
        with self._db.transaction():
            if most > self.left() + CRUMB:
                raise self.exhausted()
            charge = Charge(purpose=purpose, model=model, dollars=least, turn_id=turn_id)
            self._db.add(charge)
        self.promised += most - least
        try:
            yield charge
        finally:
            self.promised -= most - least

    def settle(self, charge: Charge, dollars: float, searches: int = 0) -> None:
        self._db.change(charge, dollars=dollars + self.search_cost(searches), searches=searches)

    def search_cost(self, searches: int) -> float:
        if not searches:
            return 0
        start, others = self.month_start, self._others()
        made = self.searches_since(start) + (
            others.searches_besides(self._home, start) if others else 0
        )
        free = max(0, FREE_SEARCHES_A_MONTH - made)
        return max(0, searches - free) * SEARCH_PRICE

    def by_purpose(self, start: datetime) -> list[tuple[str, int, float]]:
        """Calls and dollars for each kind of work, dearest first."""
        total = func.total(Charge.dollars)
        query = select(Charge.purpose, func.count(), total).where(Charge.at >= start.timestamp())
        rows = self._db.rows(query.group_by(Charge.purpose).order_by(total.desc()))
        return [tuple(row) for row in rows]

    def _used_by_others(self, midnight: datetime) -> float:
        return self.spent_by_others(midnight) + self._promised_to_others()

    def _promised_to_others(self) -> float:
        return others.promised_besides(self._home) if (others := self._others()) else 0

    def _cap(self, midnight: datetime) -> float:
        extended = self._preferences.get("cap")
        today = extended and extended["day"] == str(midnight.date())
        return max(self.daily, float(extended["dollars"])) if today else self.daily


def chosen_or(configured: float, chosen: Json) -> float:
    """The cap that was chosen in the chat, until the configured one is changed."""
    return float(chosen["dollars"] if chosen.get("over") == configured else configured)


def start_of_day(zone: tzinfo) -> datetime:
    return datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0)
