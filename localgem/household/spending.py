"""One daily cap for the whole household. Only sums pass from one agent to another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy.exc import DBAPIError

from localgem.errors import Problem
from localgem.gemini.budget import Budget, chosen_or, start_of_day
from localgem.household.roster import Roster
from localgem.language import tr
from localgem.settings import Settings, find_zone
from localgem.store import backups
from localgem.store.database import CORE, Database
from localgem.store.preferences import Preferences
from localgem.store.tables import Charge


@dataclass(frozen=True)
class Terms:
    """The owner's, which hold for all."""

    cap: float
    midnight: datetime


class Pool:
    """An agent that is closed or damaged counts with what the ledger beside its backups says."""

    def __init__(
        self, owners: Settings, roster: Roster, budget_at: Callable[[Path], Budget | None]
    ) -> None:
        self._owners, self._roster, self._budget_at = owners, roster, budget_at

    @property
    def terms(self) -> Terms:
        if budget := self._budget_at(self._owners.home):
            with suppress(DBAPIError):
                return Terms(budget.cap, budget.midnight)
        chosen = backups.read_ledger(self._owners.home).get("limits", {}).get(f"{CORE}:budget", {})
        zone = (
            find_zone(self._roster.record.zone) if self._roster.record.zone else self._owners.zone
        )
        return Terms(chosen_or(self._owners.daily_budget, chosen), start_of_day(zone))

    def share_of(self, member_id: int | None) -> float:
        """Unless the owner has set it, an equal part. So has the shared agent."""
        cap, members = self.terms.cap, self._roster.members
        chosen = next((member.share for member in members if member.id == member_id), None)
        return cap / (len(members) + 1) if chosen is None else min(chosen, cap)

    def spent_at(self, home: Path, since: datetime) -> float:
        if budget := self._budget_at(home):
            with suppress(DBAPIError):
                return budget.spent_since(since)
        return _total(backups.read_ledger(home).get("spent", []), since)

    def spent_besides(self, home: Path, since: datetime) -> float:
        departed = _total(self._roster.record.spent, since)
        return departed + sum(self.spent_at(other, since) for other in self._besides(home))

    def promised_besides(self, home: Path) -> float:
        return sum(b.promised for b in map(self._budget_at, self._besides(home)) if b)

    def searches_besides(self, home: Path, since: datetime) -> int:
        searches = 0
        for budget in filter(None, map(self._budget_at, self._besides(home))):
            with suppress(DBAPIError):
                searches += budget.searches_since(since)
        return searches

    def _besides(self, home: Path) -> list[Path]:
        return [other for other in (self._owners.home, *self._roster.homes) if other != home]


class Share(Budget):
    """The budget of a member, or of the shared agent. Its day is the owner's, in any time zone."""

    pays_for_others = False

    def __init__(
        self, db: Database, preferences: Preferences, settings: Settings, pool: Pool
    ) -> None:
        super().__init__(db, preferences, settings, lambda: pool)
        self._pool, self._member_id = pool, settings.owner_id
        # Everyone's calls ask for this, and no other process changes it.
        self._spent: dict[datetime, float] = {}

    @property
    def daily(self) -> float:
        return self._pool.share_of(self._member_id)

    @property
    def cap(self) -> float:
        return self.daily

    @property
    def midnight(self) -> datetime:
        return self._pool.terms.midnight

    def spent_since(self, start: datetime) -> float:
        # Held first, so that a thread's sum is dropped if a charge comes meanwhile.
        known = self._spent
        if start not in known:
            known[start] = super().spent_since(start)
        return known[start]

    @contextmanager
    def charging(self, purpose: str, model: str, **amounts: Any) -> Iterator[Charge]:
        with super().charging(purpose, model, **amounts) as charge:
            self._spent = {}
            yield charge

    def settle(self, charge: Charge, dollars: float, searches: int = 0) -> None:
        super().settle(charge, dollars, searches)
        self._spent = {}

    def left(self) -> float:
        terms = self._pool.terms
        used = self.spent_since(terms.midnight) + self.promised
        return min(self.daily, terms.cap - self._used_by_others(terms.midnight)) - used

    def choose(self, dollars: float) -> None:
        raise Problem(tr("Only the owner can change your share of the budget."))

    def extend(self, cap: float) -> None:
        self.choose(cap)


def _total(charges: list[list[float]], since: datetime) -> float:
    return sum(dollars for at, dollars in charges if at >= since.timestamp())
