"""/memory: one message in which the owner sees, corrects and forgets. It calls no model."""

import re
import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select

from localgem.kit.formatting import shorten
from localgem.kit.language import english, number, tr, tr_later
from localgem.markup import escape
from localgem.skill import Button, Context, Problem, Skill

from . import beliefs, exporting, forgetting, index, searching
from .exporting import HEADINGS
from .forgetting import Several
from .sentences import translated
from .tables import BELIEFS, CORRECTED, Memory, Sort

PAGE = 8
MOST_PREVIEWED, MOST_PICKS = 25, 20
NONE_YET = {
    Sort.FACT: tr_later("I have no facts yet."),
    Sort.LESSON: tr_later("I have no lessons yet."),
    Sort.NOTE: tr_later("I have no notes yet."),
    Sort.EPISODE: tr_later("I have no episodes yet."),
}


def install(skill: Skill) -> None:
    skill.command("memory", "See, correct or forget what I remember; add words to search")(command)
    skill.view("memory", "Memory", f"{__package__}.view:page", search="Search what I remember")
    skill.records(lambda ctx: {exporting.file_name(): exporting.markdown(ctx)})
    for function in (browse, inspect, correct, offer, choose, wipe, download):
        skill.button(function)


async def command(ctx: Context, words: str) -> None:
    first, _, wording = words.partition(" ")
    if not words:
        browse(ctx, Sort.FACT, 0)
    elif re.fullmatch(r"#\d+", first):
        inspect(ctx, _reword(ctx, first, wording) if wording.strip() else first)
    else:
        rows = [hit.row for hit in await searching.find(ctx, words, PAGE) if hit.matches]
        buttons = [Button(tr("Forget these words…"), "memory.offer", (words,))] if rows else []
        _list(
            ctx, tr("**Found**") if rows else tr("I found nothing with those words."), rows, buttons
        )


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
        Button(f"{tr(heading)} ({number(totals[other])})", "memory.browse", (other, 0))
        for other, heading in HEADINGS.items()
        if other is not shown and other in totals
    ]
    if totals:
        buttons.append(Button(tr("Export"), "memory.download"))
    heading = f"**{tr(HEADINGS[shown])}** ({number(total)})" if rows else tr(NONE_YET[shown])
    footer = (
        tr("Tell me what to remember.") if not rows else tr("Tap a number to correct or forget it.")
    )
    footer += " " + tr("Add words to /memory to search everything.")
    _list(ctx, heading, rows, buttons, footer)


def inspect(ctx: Context, memory_id: str) -> None:
    memory = index.by_id(ctx, memory_id)
    title = escape(memory.details.get("title") or memory.sort.label)
    about = "\n".join(exporting.provenance(ctx, memory))
    buttons = [
        Button(tr("Forget…"), "memory.offer", (f"#{memory.id}",), style="danger"),
        _home(tr("Back")),
    ]
    if memory.sort in BELIEFS and memory.replaced_by is None:
        buttons.insert(0, Button(tr("Correct"), "memory.correct", (memory_id,)))
    body = "\n".join(map(escape, memory.shown[:3000].splitlines()))
    more = "…" if memory.text[3000:] else ""
    _show(ctx, f"**{title}**\n{body}{more}\n\n{about}", buttons, tainted=memory.tainted)


def correct(ctx: Context, belief_id: str) -> None:
    # A command, not a question that waits: it survives a restart and cannot swallow a message.
    belief = index.by_id(ctx, belief_id)
    start = f"`/memory #{belief.id} `"
    how = tr("Tap to copy {command} and send it with the right wording after it.", command=start)
    back = Button(tr("Back"), "memory.inspect", (belief_id,))
    _show(ctx, f"{escape(belief.shown)}\n\n{how}", [back], tainted=belief.tainted)


def offer(ctx: Context, query: str, every: bool = False) -> None:
    try:
        found = forgetting.prepare(ctx, query, every)
    except Several as several:
        return let_pick(ctx, query, several)
    listed = [f"- {escape(line)}" for line in found.lines()[:MOST_PREVIEWED]]
    if more := len(found.whole) + len(found.parts) - len(listed):
        listed.append("- " + tr("…and {more:,} more. More exact words would take less.", more=more))
    # In English, since the language may change before the tap.
    bound = query, english(found.tally), every, found.digest
    sure = Button(tr("Forget for good"), "memory.wipe", bound, style="danger")
    question = tr("**Forget {things}?**", things=found.tally)
    text = "\n".join([question, *listed, "", escape(found.warning())])
    return _show(ctx, text, [sure, _home(tr("Keep"))], tainted=True)


def let_pick(ctx: Context, query: str, several: Several, picked: Sequence[int] = ()) -> None:
    shown = dict(enumerate(several.found[:MOST_PICKS], 1))
    lines, buttons = [tr("**Which should I forget?** Tap its number, or several.")], []
    for n, memory in shown.items():
        tick = "☑️ " if memory.id in picked else ""
        lines.append(f"{n}. {tick}{escape(shorten(forgetting.label(memory), 160))}")
        toggled = sorted({*picked} ^ {memory.id})
        buttons.append(Button(f"{tick}{n}", "memory.choose", (query, toggled)))
    if more := len(several.found) - len(shown):
        lines.append("\n" + tr("…and {more:,} more. More exact words would find fewer.", more=more))
    if picked:
        ids = " ".join(f"#{memory_id}" for memory_id in picked)
        buttons.append(Button(tr("Forget these…"), "memory.offer", (ids,), style="danger"))
    if several.mentions:
        lines.append(
            "\n" + tr("Other messages or notes mention “{words}” too.", words=escape(query))
        )
    everything = tr("All, with every mention…") if several.mentions else tr("All of them…")
    buttons += [Button(everything, "memory.offer", (query, True)), _home(tr("Keep"))]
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
        return tr("That is already forgotten.")
    if found is None or english(found.tally) != tally or digest not in ("", found.digest):
        offer(ctx, query, every)
        return tr("This has changed since. Please look again.")
    # First, so that the list of what goes is itself gone before the file is rewritten.
    _show(ctx, tr("Forgetting…"), [], tainted=False)
    done = "✅ " + tr("Forgot {things}", things=found.tally) + "."
    later = "" if ctx.forget(found) else " " + tr("The file is busy; I'll rewrite it shortly.")
    _show(ctx, done + later, [_home(tr("Back"))], tainted=False)
    return tr("Forgotten.")


def download(ctx: Context) -> None:
    file = ctx.enclose(exporting.markdown(ctx).encode(), exporting.file_name())
    ctx.say("", file=file, tainted=True)


def _home(label: str) -> Button:
    return Button(label, "memory.browse", (Sort.FACT, 0))


def _reword(ctx: Context, belief_id: str, wording: str) -> str:
    old = beliefs.current(ctx, belief_id)
    new, *_ = beliefs.believe(ctx, old.sort, beliefs.checked(wording), CORRECTED, replaces=[old])
    return str(new.id)


def _list(
    ctx: Context, heading: str, rows: Sequence[Any], buttons: list[Button], footer: str = ""
) -> None:
    lines = [
        f"{n}. {escape(shorten(row.details.get('title') or translated(row.text), 160))} "
        f"_({escape(shorten(exporting.speaker(row), 30) or tr(row.sort.noun))}, "
        f"{searching.shown_day(ctx, row.at)})_"
        for n, row in enumerate(rows, 1)
    ]
    numbers = [Button(str(n), "memory.inspect", (str(row.id),)) for n, row in enumerate(rows, 1)]
    text = "\n\n".join(filter(None, [heading, "\n".join(lines), footer]))
    _show(ctx, text, numbers + buttons, tainted=any(row.tainted for row in rows))


def _show(ctx: Context, markdown: str, buttons: Sequence[Button], *, tainted: bool) -> None:
    slot = ctx.tapped.slot if ctx.tapped else f"memory:{secrets.token_hex(6)}"
    ctx.say(markdown, buttons=buttons, slot=slot, tainted=tainted)
