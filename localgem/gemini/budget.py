"""The daily cap that every model call passes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from sqlalchemy import bindparam, func, select

from localgem.gemini.failures import GeminiFailure, Trouble
from localgem.gemini.models import FREE_SEARCHES_A_MONTH, SEARCH_PRICE
from localgem.language import tr_later
from localgem.settings import Settings
from localgem.store.database import Database
from localgem.store.preferences import Preferences
from localgem.store.tables import Charge, now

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
    tr_later("Embeddings"),
    tr_later("Before the restore"),
)


class Budget:
    def __init__(self, db: Database, preferences: Preferences, settings: Settings) -> None:
        self._db, self._preferences = db, preferences
        self._configured = settings.daily_budget
        self._promised = 0.0

    @property
    def daily(self) -> float:
        """The one chosen in the chat, until the configured one is changed."""
        chosen = self._preferences.get("budget", {})
        return float(
            chosen["dollars"] if chosen.get("over") == self._configured else self._configured
        )

    def choose(self, dollars: float) -> None:
        with self._db.transaction():
            self._preferences.set("budget", {"dollars": dollars, "over": self._configured})
            self._preferences.set("cap", None)

    @property
    def midnight(self) -> datetime:
        local = datetime.now(self._preferences.zone)
        return local.replace(hour=0, minute=0, second=0, microsecond=0)

    @property
    def month_start(self) -> datetime:
        return self.midnight.replace(day=1)

    @property
    def cap(self) -> float:
        return self._cap(self.midnight)

    def spent_since(self, start: datetime) -> float:
        return float(self._db.rows(SPENT_SINCE, {"since": start.timestamp()})[0][0])

    def left(self) -> float:
        """What is neither spent nor promised to calls under way."""
        midnight = self.midnight
        return self._cap(midnight) - self.spent_since(midnight) - self._promised

    def extend(self, cap: float) -> None:
        """Raise the cap for today alone."""
        self._preferences.set("cap", {"day": str(self.midnight.date()), "dollars": cap})

    def exhausted(self) -> GeminiFailure:
        # Calls under way seldom spend all that was promised to them.
        if self._promised > CRUMB:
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
        self._promised += most - least
        try:
            yield charge
        finally:
            self._promised -= most - least

    def settle(self, charge: Charge, dollars: float, searches: int = 0) -> None:
        self._db.change(charge, dollars=dollars + self.search_cost(searches), searches=searches)

    def search_cost(self, searches: int) -> float:
        if not searches:
            return 0
        month = select(func.total(Charge.searches)).where(Charge.at >= self.month_start.timestamp())
        free = max(0, FREE_SEARCHES_A_MONTH - int(self._db.rows(month)[0][0]))
        return max(0, searches - free) * SEARCH_PRICE

    def by_purpose(self, start: datetime) -> list[tuple[str, int, float]]:
        """Calls and dollars for each kind of work, dearest first."""
        total = func.total(Charge.dollars)
        query = select(Charge.purpose, func.count(), total).where(Charge.at >= start.timestamp())
        rows = self._db.rows(query.group_by(Charge.purpose).order_by(total.desc()))
        return [tuple(row) for row in rows]

    def _cap(self, midnight: datetime) -> float:
        extended = self._preferences.get("cap")
        today = extended and extended["day"] == str(midnight.date())
        return max(self.daily, float(extended["dollars"])) if today else self.daily
