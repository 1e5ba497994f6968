"""/memory: one message in which the owner sees, corrects and forgets. It calls no model."""

import re
import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select

from localgem.kit.formatting import shorten
from localgem.kit.language import tr
from localgem.markup import escape
from localgem.skill import Button, Context, Problem, Skill

from . import beliefs, exporting, forgetting, index, searching
from .exporting import HEADINGS
from .forgetting import Several
from .tables import BELIEFS, CORRECTED, Memory, Sort

PAGE = 8
MOST_PREVIEWED, MOST_PICKS = 25, 20
HOME = Button("Back", "memory.browse", (Sort.FACT, 0))
KEEP = Button("Keep", HOME.handler, HOME.args)


def install(skill: Skill) -> None:
    skill.command("memory", "See, correct or forget what I remember; add words to search")(command)
    skill.view("memory", "Memory", f"{__package__}.view:page", search="Search what I remember")
    for function in (browse, inspect, correct, offer, choose, wipe, download):
        skill.button(function)


async def command(ctx: Context, words: str) -> None:
    number, _, wording = words.partition(" ")
    if not words:
        browse(ctx, Sort.FACT, 0)
    elif re.fullmatch(r"#\d+", number):
        inspect(ctx, _reword(ctx, number, wording) if wording.strip() else number)
    else:
        rows = [hit.row for hit in await searching.find(ctx, words, PAGE) if hit.matches]
        buttons = [Button(tr("Forget these words…"), "memory.offer", (words,))] if rows else []
        _list(ctx, "**Found**" if rows else "I found nothing with those words.", rows, buttons)


def browse(ctx: Context, sort: str, start: int) -> None:
    current = Memory.replaced_by.is_(None), Memory.sort.in_(HEADINGS)
    counted = select(Memory.sort, func.count().label("total")).where(*current).group_by(Memory.sort)
    totals, shown = {row.sort: row.total for row in ctx.db.rows(counted)}, Sort(sort)
    newest = select(Memory).where(*current).filter_by(sort=shown).order_by(Memory.at.desc())
    rows = ctx.db.all(newest.offset(start).limit(PAGE))
    total = totals.get(shown, 0)
    buttons = [Button(tr("‹ Newer"), "memory.browse", (sort, start - PAGE))] if start else []
    if start + PAGE < total:
        buttons.append(Button(tr("Older ›"), "memory.browse", (sort, start + PAGE)))
    buttons += [
        Button(f"{heading} ({totals[other]:,})", "memory.browse", (other, 0))
        for other, heading in HEADINGS.items()
        if other is not shown and other in totals
    ]
    if totals:
        buttons.append(Button(tr("Export"), "memory.download"))
    heading = f"**{HEADINGS[shown]}** ({total:,})" if rows else f"I have no {shown}s yet."
    footer = "Tell me what to remember." if not rows else "Tap a number to correct or forget it."
    _list(ctx, heading, rows, buttons, f"{footer} Add words to /memory to search everything.")


def inspect(ctx: Context, memory_id: str) -> None:
    memory = index.by_id(ctx, memory_id)
    title = escape(memory.details.get("title") or memory.sort.noun.title())
    about = "\n".join(exporting.provenance(ctx, memory))
    buttons = [Button(tr("Forget…"), "memory.offer", (f"#{memory.id}",), style="danger"), HOME]
    if memory.sort in BELIEFS and memory.replaced_by is None:
        buttons.insert(0, Button(tr("Correct"), "memory.correct", (memory_id,)))
    body = "\n".join(map(escape, memory.text[:3000].splitlines()))
    more = "…" if memory.text[3000:] else ""
    _show(ctx, f"**{title}**\n{body}{more}\n\n{about}", buttons, tainted=memory.tainted)


def correct(ctx: Context, belief_id: str) -> None:
    # A command, not a question that waits: it survives a restart and cannot swallow a message.
    belief = index.by_id(ctx, belief_id)
    how = f"Tap to copy `/memory #{belief.id} ` and send it with the right wording after it."
    back = Button(tr("Back"), "memory.inspect", (belief_id,))
    _show(ctx, f"{escape(belief.text)}\n\n{how}", [back], tainted=belief.tainted)


def offer(ctx: Context, query: str, every: bool = False) -> None:
    try:
        found = forgetting.prepare(ctx, query, every)
    except Several as several:
        return let_pick(ctx, query, several)
    listed = [f"- {escape(line)}" for line in found.lines()[:MOST_PREVIEWED]]
    if more := len(found.whole) + len(found.parts) - len(listed):
        listed.append(f"- …and {more:,} more. More exact words would take less.")
    bound = query, found.tally, every, found.digest
    sure = Button(tr("Forget for good"), "memory.wipe", bound, style="danger")
    text = "\n".join([f"**Forget {found.tally}?**", *listed, "", escape(found.warning())])
    return _show(ctx, text, [sure, KEEP], tainted=True)


def let_pick(ctx: Context, query: str, several: Several, picked: Sequence[int] = ()) -> None:
    shown = dict(enumerate(several.found[:MOST_PICKS], 1))
    lines, buttons = ["**Which should I forget?** Tap its number, or several."], []
    for number, memory in shown.items():
        tick = "☑️ " if memory.id in picked else ""
        lines.append(f"{number}. {tick}{escape(shorten(forgetting.label(memory), 160))}")
        toggled = sorted({*picked} ^ {memory.id})
        buttons.append(Button(f"{tick}{number}", "memory.choose", (query, toggled)))
    if more := len(several.found) - len(shown):
        lines.append(f"\n…and {more:,} more. More exact words would find fewer.")
    if picked:
        ids = " ".join(f"#{memory_id}" for memory_id in picked)
        buttons.append(Button(tr("Forget these…"), "memory.offer", (ids,), style="danger"))
    if several.mentions:
        lines.append(f"\nOther messages or notes mention “{escape(query)}” too.")
    everything = "All, with every mention…" if several.mentions else "All of them…"
    buttons += [Button(everything, "memory.offer", (query, True)), KEEP]
    _show(ctx, "\n".join(lines), buttons, tainted=True)


def choose(ctx: Context, query: str, picked: list[int]) -> None:
    try:
        forgetting.prepare(ctx, query)
    except Several as several:
        return let_pick(ctx, query, several, picked)
    return offer(ctx, query)


def wipe(ctx: Context, query: str, tally: str, every: bool = False, digest: str = "") -> str:
    try:
        found = forgetting.prepare(ctx, query, every)
    except Several:
        found = None
    except Problem:
        return "That is already forgotten."
    if found is None or found.tally != tally or digest not in ("", found.digest):
        offer(ctx, query, every)
        return "This has changed since. Please look again."
    # First, so that the list of what goes is itself gone before the file is rewritten.
    _show(ctx, "Forgetting…", [], tainted=False)
    later = "" if ctx.forget(found) else " The file is busy; I'll rewrite it shortly."
    _show(ctx, f"✅ Forgot {tally}.{later}", [HOME], tainted=False)
    return "Forgotten."


def download(ctx: Context) -> None:
    file = ctx.enclose(exporting.markdown(ctx).encode(), "memory.md")
    ctx.say("", file=file, tainted=True)


def _reword(ctx: Context, belief_id: str, wording: str) -> str:
    old = beliefs.current(ctx, belief_id)
    new, *_ = beliefs.believe(ctx, old.sort, beliefs.checked(wording), CORRECTED, replaces=[old])
    return str(new.id)


def _list(
    ctx: Context, heading: str, rows: Sequence[Any], buttons: list[Button], footer: str = ""
) -> None:
    lines = [
        f"{number}. {escape(shorten(row.details.get('title') or row.text, 160))} "
        f"_({escape(shorten(row.speaker, 30) or row.sort.noun)}, {searching.day(ctx, row.at)})_"
        for number, row in enumerate(rows, 1)
    ]
    numbers = [Button(str(n), "memory.inspect", (str(row.id),)) for n, row in enumerate(rows, 1)]
    text = "\n\n".join(filter(None, [heading, "\n".join(lines), footer]))
    _show(ctx, text, numbers + buttons, tainted=any(row.tainted for row in rows))


def _show(ctx: Context, markdown: str, buttons: Sequence[Button], *, tainted: bool) -> None:
    slot = ctx.tapped.slot if ctx.tapped else f"memory:{secrets.token_hex(6)}"
    ctx.say(markdown, buttons=buttons, slot=slot, tainted=tainted)
