"""What becomes of schedules that are for, from or set by someone who has left the household."""

from localgem.kit.formatting import shorten
from localgem.kit.language import joined, tr
from localgem.skill import Context, Json

from . import store
from .tables import Schedule

BETWEEN_PEOPLE = store.KEPT.where(Schedule.task["token"].as_string().is_not(None))


def follow(ctx: Context) -> None:
    """Each agent sees to its own rows, so nothing depends on a message from who has left."""
    if not ctx.household.people:
        return
    kept = ctx.db.all(store.KEPT if ctx.is_shared else BETWEEN_PEOPLE)
    for chat in {each.conversation for each in kept if _changes(ctx, each)}:
        if here := ctx.in_chat(ctx.household.inherited(chat)):
            with ctx.db.transaction(), ctx.household.serving(here.conversation):
                _settle(here, ctx.db.all(store.KEPT.filter_by(conversation=chat)))


def _changes(ctx: Context, schedule: Schedule) -> Json:
    household, task = ctx.household, schedule.task
    # Each that ends is left so that whoever remains can have it again.
    if (heir := household.inherited(schedule.conversation)) != schedule.conversation:
        return {"state": "ended", "conversation": heir}
    if task.get("keeper") and not household.person(task["keeper"]) and not task["message"]:
        return {"state": "ended", "task": {"from": schedule.sender}}
    staying = {id: name for id, name in schedule.recipients.items() if household.person(int(id))}
    if staying == schedule.recipients:
        return {}
    if staying:
        return {"task": task | {"to": staying}}
    return {"task": {}} if task.get("also_me") else {"state": "ended"}


def _settle(ctx: Context, schedules: list[Schedule]) -> None:
    ended = []
    for schedule in schedules:
        if "state" in (changes := _changes(ctx, schedule)):
            store.update(ctx, schedule.id, "cancelled", **changes)
            ended.append(schedule)
        elif changes:
            ctx.db.change(schedule, **changes)
    if not ended:
        return
    lines = [tr("I've cancelled these, which were for or from someone who has left the household:")]
    for each in ended[: store.MOST_NAMED]:
        parts = [shorten(each.text), store.times(ctx, each), *store.between_whom(each)]
        lines.append("• " + joined(" · ", parts))
    if rest := len(ended[store.MOST_NAMED :]):
        lines.append(tr("…and {n:,} more.", n=rest))
    ctx.notify(store.as_markdown("\n".join(lines)), tainted=store.is_tainted(ended))
