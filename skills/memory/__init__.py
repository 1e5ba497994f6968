"""What the owner has asked LocalGem to remember."""

import re
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from localgem.settings import find_zone
from localgem.skill import Claim, Context, Effect, Plan, Problem, Result, Schema, Skill, Undo
from localgem.store.tables import now
from localgem.words import shorten


class Table(DeclarativeBase):
    pass


class Fact(Table):
    __tablename__ = "facts"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str]
    at: Mapped[float] = mapped_column(default=now)


skill = Skill(
    "memory",
    "Remember, search and forget facts about you.",
    schema=Schema("memory", Table.metadata),
    claim=Claim(r"\bI(?:['’]ll| will) remember\b", "Nothing was saved to memory in this turn."),
)

SUMMARY_BUDGET = 1200
NEWEST = select(Fact).order_by(Fact.id.desc())


@skill.prompt
def summary(ctx: Context) -> str:
    place = ctx.preferences.get("place")
    lines, room = [f"- They live in {place}."] if place else [], SUMMARY_BUDGET
    for fact in ctx.db.all(NEWEST.limit(40)):
        lines.append(f"- {shorten(fact.text, 200)}")
        if (room := room - len(lines[-1])) < 0:
            break
    return (
        "\n".join(["About the owner, newest first (memory.search has more):", *lines])
        if lines
        else ""
    )


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def remember(ctx: Context, text: str) -> Result:
    """Save one lasting fact or preference, as a sentence that stands alone."""
    if not text.strip():
        raise Problem("Say what to remember.")
    fact = ctx.db.first(NEWEST.filter_by(text=text)) or ctx.db.add(Fact(text=text))
    undo = Undo(unremember, {"id": fact.id})
    return Result("Saved.", f"Remembered: {fact.text}", confirmed=True, undo=undo)


@remember.plan
async def _plan_remember(ctx: Context) -> Plan:
    return Plan("Remember this")


@skill.action(Effect.READ, trusted=True)
def search(ctx: Context, query: str) -> list[dict[str, str]]:
    """Find saved facts."""
    ranked = sorted(ctx.db.all(NEWEST), key=lambda fact: -_overlap(query, fact.text))
    found = [fact for fact in ranked[:10] if _overlap(query, fact.text)]
    return [
        {"text": f.text, "saved": str(datetime.fromtimestamp(f.at, ctx.zone).date())} for f in found
    ]


@skill.action(Effect.CHANGE, trusted=True)
def forget(ctx: Context, query: str) -> Result:
    """Forget the facts that hold every word of `query`."""
    facts = _matching(ctx, query)
    ctx.db.run(delete(Fact).where(Fact.id.in_([fact.id for fact in facts])))
    texts = [fact.text for fact in facts]
    undo = Undo(unforget, {"texts": texts})
    return Result("Forgotten.", f"Forgot: {'; '.join(texts)}", confirmed=True, undo=undo)


@forget.plan
def _plan_forget(ctx: Context, query: str) -> Plan:
    return Plan(f"Forget: {'; '.join(fact.text for fact in _matching(ctx, query))}", details={})


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def set_place(ctx: Context, town: str, timezone: str) -> Result:
    """Say where the owner is, for weather and the like, and their IANA time zone."""
    before = {name: ctx.preferences.get(name) for name in ("place", "zone")}
    set_preferences(ctx, zone=find_zone(timezone).key, place=shorten(town))
    receipt = f"You're in {ctx.preferences.get('place')}, on {ctx.zone} time"
    return Result("Saved.", receipt, confirmed=True, undo=Undo(set_preferences, before))


@skill.undo
def set_preferences(ctx: Context, **values: str | None) -> None:
    for name, value in values.items():
        ctx.preferences.set(name, value)


@skill.undo
def unremember(ctx: Context, id: int) -> None:
    ctx.db.run(delete(Fact).filter_by(id=id))


@skill.undo
def unforget(ctx: Context, texts: list[str]) -> None:
    for text in texts:
        ctx.db.add(Fact(text=text))


def _matching(ctx: Context, query: str) -> list[Fact]:
    facts = [fact for fact in ctx.db.all(NEWEST) if _overlap(query, fact.text) == 1]
    if not facts:
        raise Problem("No saved fact has all of those words. Search first, and use its wording.")
    return facts


def _overlap(query: str, text: str) -> float:
    words = re.findall(r"\w+", query.casefold())
    return sum(word in text.casefold() for word in words) / max(len(words), 1)
