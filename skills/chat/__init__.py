"""The model's handles on its own conversation."""

from localgem.markup import escape
from localgem.skill import Context, Effect, Problem, Result, Skill
from localgem.store.tables import Call, Item, Turn

skill = Skill("chat", "Recall earlier parts of the chat, and show a long task's plan.")

# Leaves room under the history's page for the line that says how to go on.
PAGE = 15_000


@skill.action(Effect.READ)
def recall(ctx: Context, handle: str, start: int = 0) -> Result:
    """Read what a handle such as turn:12, item:5 or call:9 stands for, from character `start`."""
    text, tainted = _look_up(ctx, handle)
    end = max(start, 0) + PAGE
    more = f"\n[For more: start={end}, of {len(text):,} characters]" if end < len(text) else ""
    return Result((text[end - PAGE : end] or "[Nothing more]") + more, tainted=tainted)


@skill.action(Effect.WORK, trusted=True, repeatable=True)
async def plan(ctx: Context, steps: list[str], done: int = 0) -> Result:
    """Show a long task's steps, the first `done` ticked off, and free the chat meanwhile."""
    marks = ["☑️"] * max(done, 0) + ["▶️"] + ["▫️"] * len(steps)
    lines = [f"{mark} {escape(step)}" for mark, step in zip(marks, steps, strict=False)]
    footer = "" if done >= len(steps) else "\n\nYou can keep chatting; /stop ends this."
    ctx.say("\n".join(["**Plan**", *lines]) + footer, slot=f"plan:{ctx.turn_id}")
    ctx.to_background()
    return Result("Shown.", confirmed=True)


def _look_up(ctx: Context, handle: str) -> tuple[str, bool]:
    kind, _, digits = handle.strip().partition(":")
    number = int(digits) if digits.isdecimal() and len(digits) < 18 else 0
    if kind == "call" and (call := ctx.db.get(Call, number)):
        return call.result, call.result_tainted or call.tainted
    if kind == "item" and (item := ctx.db.get(Item, number)):
        return item.text, item.tainted
    if kind == "turn" and ctx.db.get(Turn, number):
        items = ctx.log.items(number)
        calls = ctx.log.calls(number)
        said = [f"{item.kind} [{item.label}]: {item.text}" for item in items]
        done = [f"call:{c.id} {c.skill}.{c.action} {c.state}: {c.result[:2000]}" for c in calls]
        tainted = any(item.tainted for item in items) or any(c.result_tainted for c in calls)
        return "\n".join([*said, *done]), tainted
    raise Problem(f"There is no {handle}. Read a file:N handle with documents.read.")
