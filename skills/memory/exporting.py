"""All that LocalGem believes, as Markdown."""

from sqlalchemy import select

from localgem.kit.language import tr, tr_file, tr_later
from localgem.markup import escape
from localgem.skill import Context

from . import beliefs
from .searching import shown_day
from .tables import ASKED, CORRECTED, NOTICED, OUTSIDER, OWNER, Memory, Sort

# Forgetting knows an export by it.
TITLE = tr_later("# LocalGem's memory")
HEADINGS = {
    Sort.FACT: tr_later("Facts"),
    Sort.LESSON: tr_later("Preferences"),
    Sort.NOTE: tr_later("Notes"),
    Sort.EPISODE: tr_later("Chats"),
}
HOW = {
    ASKED: tr_later("saved on request"),
    NOTICED: tr_later("noticed in a chat"),
    CORRECTED: tr_later("written by you"),
}


def speaker(row: Memory) -> str:
    return tr(row.speaker) if row.speaker in (OWNER, OUTSIDER) else row.speaker


def provenance(ctx: Context, memory: Memory) -> list[str]:
    return list(map(escape, origin(ctx, memory)))


def origin(ctx: Context, memory: Memory, when: str = "") -> list[str]:
    """Lines that say when, how and from what it was stored."""
    details = memory.details
    how = tr(HOW.get(details.get("how", ""), ""))
    how = how or (memory.speaker and tr("from {sender}", sender=speaker(memory)))
    outside = tr("may hold outside text, so it stays out of my prompt") if memory.tainted else ""
    lines = [", ".join(filter(None, [when or shown_day(ctx, memory.at), how, outside]))]
    if details.get("quote"):
        lines.append(tr("You said: “{words}”", words=details["quote"]))
    labels = {"summary": tr("Summary"), "source": tr("Source"), "url": "URL", "tags": tr("Tags")}
    lines += [f"{label}: {details[name]}" for name, label in labels.items() if details.get(name)]
    lines += [
        tr("Earlier, {day}: {text}", day=shown_day(ctx, old.at), text=old.shown)
        for old in beliefs.history(ctx, memory)
    ]
    return lines


def file_name() -> str:
    return tr_file("memory.md")


def markdown(ctx: Context) -> str:
    blocks = [tr(TITLE)]
    for sort, heading in HEADINGS.items():
        current = select(Memory).filter_by(sort=sort, replaced_by=None).order_by(Memory.at.desc())
        memories = ctx.db.all(current)
        blocks += [f"## {tr(heading)}"] if memories else []
        for memory in memories:
            about = provenance(ctx, memory)
            if sort is Sort.NOTE:
                # A note's content is Markdown; quoted, it cannot swallow what follows.
                content = "\n".join(f"> {line}" for line in memory.text.splitlines())
                blocks += [f"### {escape(memory.details['title'])}", _list(about, ""), content]
            else:
                blocks.append(f"- {escape(memory.shown)}\n{_list(about, '  ')}")
    return "\n\n".join(blocks) + "\n"


def _list(lines: list[str], indent: str) -> str:
    return "\n".join(f"{indent}- {line}" for line in lines)
