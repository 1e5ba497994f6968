"""The rows of lists and logs: finding them, and their totals."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

from sqlalchemy import Boolean, Column, ColumnElement, Index, Integer, String, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from localgem.kit.amounts import CURRENCIES
from localgem.kit.formatting import clock, dated, loosely, shorten
from localgem.kit.language import current, in_any_language, joined, number, tr, tr_later, trn
from localgem.kit.lexicon import as_called
from localgem.skill import Context, Json, Problem, Schema

if TYPE_CHECKING:
    from alembic.operations import Operations

SIGNS = {"EUR": "€", "GBP": "£", "USD": "US$", "$": "$"}
# Of the scripts that put spaces between words. Thai and the later ones of Unicode mostly do not.
LETTER = r"[^\W\u0e00-\U0010ffff]"
# Translators: what people call a list of things to do. `|` parts synonyms.
TO_DO = tr_later("to-do|to do|todo|task")
# The ids of shared rows lie above this, so that an id in a button or an Undo says where its row is.
SHARED_IDS = 10_000_000


class Table(DeclarativeBase):
    pass


class Row(Table):
    """An item to tick off or, with an amount, an entry in a log."""

    __tablename__ = "list_rows"
    __table_args__ = (
        Index("list_rows_open", "list", "done"),
        Index("list_rows_coming", "done", "comes"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    list: Mapped[str]
    text: Mapped[str]
    # Decimal digits, because floats do not add money up exactly. "" for words alone.
    amount: Mapped[str | None]
    unit: Mapped[str] = mapped_column(default="")
    day: Mapped[str]
    done: Mapped[bool] = mapped_column(default=False)
    tainted: Mapped[bool]
    detail: Mapped[str] = mapped_column(default="")
    # HH:MM, for an entry made on its own day.
    time: Mapped[str] = mapped_column(default="")
    # Whether the log's amounts in this unit can be summed. None if this entry does not say.
    adds_up: Mapped[bool | None]
    # For an item: its ISO day or time, when it next comes back, and in which chat.
    due: Mapped[str] = mapped_column(default="")
    comes: Mapped[str] = mapped_column(default="")
    conversation: Mapped[str] = mapped_column(default="")
    # On a shared list: who added it, and who last changed or ticked it.
    added_by: Mapped[str] = mapped_column(default="")
    changed_by: Mapped[str] = mapped_column(default="")
    # The person to whom a shared item comes back. With 0, it is the agent that holds it.
    comes_to: Mapped[int] = mapped_column(default=0)
    # The row that it was before its list was shared or taken back.
    moved_from: Mapped[str] = mapped_column(default="")

    def as_json(self) -> Json:
        return {column.name: getattr(self, column.name) for column in self.__table__.columns}

    @property
    def target(self) -> str:
        return f"list item:{self.id}"

    @property
    def value(self) -> Decimal:
        return Decimal(self.amount or 0)

    @property
    def label(self) -> str:
        if self.amount is None:
            due = self.due and tr("due {when}", when=spell_due(self.due))
            return f"{self.text} (" + due + ")" if due else self.text
        amount = self.amount and quantity(Decimal(self.amount), self.unit)
        what = joined(" ", filter(None, [amount, self.text, self.detail and f"({self.detail})"]))
        return spell_due(f"{self.day}T{self.time}") + " · " + what

    @property
    def people(self) -> str:
        """Who did what to it, on a list that is or was shared."""
        said = [self.added_by]
        if self.changed_by and self.done:
            said.append(tr("ticked by {name}", name=self.changed_by))
        elif self.changed_by not in ("", self.added_by):
            said.append(tr("changed by {name}", name=self.changed_by))
        return joined(", ", filter(None, said))

    def signed(self, text: str) -> str:
        return joined(" · ", filter(None, [text, self.people]))


class SharedList(Table):
    """In the shared agent's database only. A shared list stays shared while it is empty."""

    __tablename__ = "shared_lists"

    name: Mapped[str] = mapped_column(primary_key=True)
    shared_by: Mapped[int]


def _add_detail_and_time(op: "Operations") -> None:
    for name in ("detail", "time"):
        op.add_column("list_rows", Column(name, String, nullable=False, server_default=""))
    op.add_column("list_rows", Column("adds_up", Boolean))


def _add_due_dates(op: "Operations") -> None:
    for name in ("due", "comes", "conversation"):
        op.add_column("list_rows", Column(name, String, nullable=False, server_default=""))
    op.create_index("list_rows_coming", "list_rows", ["done", "comes"])


def _add_sharing(op: "Operations") -> None:
    for name in ("added_by", "changed_by", "moved_from"):
        op.add_column("list_rows", Column(name, String, nullable=False, server_default=""))
    op.add_column("list_rows", Column("comes_to", Integer, nullable=False, server_default="0"))
    op.create_table(
        "shared_lists",
        Column("name", String, primary_key=True),
        Column("shared_by", Integer, nullable=False),
    )


SCHEMA = Schema("lists", Table.metadata, [_add_detail_and_time, _add_due_dates, _add_sharing])


def spell_due(stamp: str) -> str:
    """An ISO day with or without a time, as `Tue 2 Mar 15:00`."""
    day = date.fromisoformat(stamp[:10])
    parts = "MMMEd" if day.year == datetime.now(UTC).year else "yMMMEd"
    return dated(day, parts) + (stamp[11:] and " " + clock(datetime.fromisoformat(stamp)))


def quantity(amount: Decimal, unit: str) -> str:
    if not is_money(unit):
        return number(amount, "f") + f" {unit}".rstrip()
    cents = f"{amount.normalize():f}".partition(".")[2]
    # Many currencies have no cents.
    places = max(len(cents), 2) if cents or unit in SIGNS else 0
    sign, digits = "-" * (amount < 0), number(abs(amount), f",.{places}f")
    if unit in SIGNS:
        return sign + tr("{currency_sign}{amount}", currency_sign=SIGNS[unit], amount=digits)
    return sign + digits + f" {unit}"


def is_money(unit: str) -> bool:
    return unit in SIGNS or re.fullmatch(rf"[A-Z]{{1,2}}\$|{CURRENCIES}", unit) is not None


def summable(rows: Sequence[Row]) -> dict[str, bool]:
    """For each unit that is known to add up or not to. The latest entry that says so decides."""
    said = sorted((row for row in rows if row.adds_up is not None), key=lambda row: row.id)
    return dict.fromkeys(SIGNS, True) | {row.unit: bool(row.adds_up) for row in said}


def adding(entries: Sequence[Row], units: dict[str, bool]) -> list[Row]:
    return [row for row in entries if row.amount and units.get(row.unit)]


def name_of(ctx: Context, given: str) -> str:
    """“Shopping list” and “shopping” are one list, as are “to-do” and “todos”."""
    name = shorten(given.casefold(), 60).removeprefix("my ").removesuffix(" list")
    if not name:
        raise Problem(tr("Give the list's name."))

    if ctx.db.first(select(Row.id).filter_by(list=name)):
        return name

    def key(text: str) -> str:
        return loosely(text).replace("-", "").replace(" ", "").removesuffix("s")

    return next((known for known in list_names(ctx) if key(known) == key(name)), name)


def list_names(ctx: Context, *conditions: ColumnElement[bool]) -> list[str]:
    if ctx.is_shared and not conditions:
        return ctx.db.all(select(SharedList.name).order_by(SharedList.name))
    return ctx.db.all(select(Row.list).where(*conditions).distinct().order_by(Row.list))


def rows_of(ctx: Context, name: str, *conditions: ColumnElement[bool]) -> list[Row]:
    return ctx.db.all(select(Row).filter_by(list=name).where(*conditions).order_by(Row.day, Row.id))


def chosen_rows(
    ctx: Context, name: str, items: list[str] | None, *, only_open: bool = False, day: str = ""
) -> dict[Row, str]:
    """Each with the words that it was called by. With no `items`, all of them.

    Of several that fit, the one of that `day` is meant.
    """
    rows = rows_of(ctx, name)
    if not rows or items == []:
        raise Problem(tr("Give a list that exists, and at least one item on it."))
    chosen = {}
    for item in items or ():
        wanted = loosely(item)
        exact = [
            row for row in rows if item.strip().casefold() in (row.text.casefold(), f"#{row.id}")
        ]
        exact = exact or [row for row in rows if wanted == loosely(row.text)]
        exact = exact or [row for row in rows if wanted and wanted == loosely(row.detail)]
        words = _whole_words(wanted)
        partly = [row for row in rows if wanted and words.search(loosely(row.text))]
        groups = [[r for r in g if not r.done and r.amount is None] for g in (exact, partly)]
        found = next(filter(None, groups[:1] + ([] if only_open else [exact]) + groups[1:]), [])
        found = [row for row in found if row.day == day] or found
        if not found:
            raise Problem(
                tr("“{item}” matches nothing on that list. Look at it first.", item=shorten(item))
            )
        if len(found) > 1:
            raise Problem(
                trn(
                    "“{item}” matches {n:,} row on that list. Look at it first.",
                    "“{item}” matches {n:,} rows on that list. Look at it first.",
                    len(found),
                    item=shorten(item),
                )
            )
        text = f"{found[0].text} {found[0].detail}".strip()
        called = text if wanted.lstrip("#").isdecimal() else as_called(item, text)
        chosen[found[0]] = ", ".join(filter(None, [called, *as_typed(found[0])]))
    return chosen or {row: row.text for row in rows}


def as_typed(row: Row) -> list[str]:
    """The ways in which the owner may write an entry's amount, as 86.4 and 86.40."""
    value = abs(row.value)
    forms = ["f", ",f", *[".2f"] * (value.as_tuple().exponent == -1)]
    typed = (write(value, form) for write in (format, number) for form in forms)
    return [*dict.fromkeys(typed)] if row.amount else []


def matching(rows: Sequence[Row], words: str) -> list[Row]:
    """Those that have the words in their category or detail, in the singular or the plural."""
    wanted = loosely(words)
    forms = [_whole_words(form) for form in {wanted, re.sub(r"(?<=\w{3})s$", "", wanted)}]
    return [r for r in rows if any(f.search(loosely(f"{r.text}\n{r.detail}")) for f in forms)]


def is_to_do(name: str) -> bool:
    """Whether a list's name says so, whatever the language of who named it."""
    name, words = loosely(name), loosely(in_any_language(TO_DO)).split("|")
    # In Spanish and Portuguese it means "all", as in "todo para la fiesta".
    if current() in ("es", "pt"):
        name = name if name == "todo" else _whole_words("todo").sub("", name)
    return any(_whole_words(word).search(name) for word in words)


def _whole_words(wanted: str) -> re.Pattern[str]:
    """Or "ham" would tick off the shampoo."""
    return re.compile(rf"(?<!{LETTER}){re.escape(wanted)}(e?s)?(?!{LETTER})")


def total(entries: Sequence[Row]) -> str:
    """For example `€30.50 + 4 CHF`. Different units are never added together."""
    sums: dict[str, Decimal] = defaultdict(Decimal)
    for entry in entries:
        sums[entry.unit] += entry.value
    return joined(" + ", (quantity(amount, unit) for unit, amount in sums.items()))


def grouped(entries: Sequence[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


def totals_by(entries: Sequence[Row], key: Callable[[Row], str]) -> dict[str, str]:
    return {name: total(group) for name, group in grouped(entries, key).items()}


def streak(entries: Sequence[Row], today: date) -> int:
    """Days in a row with an entry. Today does not break it until it is over."""
    days = {entry.day for entry in entries}
    last, length = today if str(today) in days else today - timedelta(1), 0
    while str(last - timedelta(length)) in days:
        length += 1
    return length


def any_tainted(rows: Iterable[Row]) -> bool:
    return any(row.tainted for row in rows)


def today_of(ctx: Context) -> date:
    return datetime.now(ctx.zone).date()
