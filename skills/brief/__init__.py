"""The brief: gathered by code, and written in one model call."""

import asyncio
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from difflib import get_close_matches
from functools import partial

from localgem.kit.formatting import action_title, shorten, spelt, titled
from localgem.kit.language import for_model, joined, localised, tr, tr_later
from localgem.markup import find_urls
from localgem.skill import Button, Context, Effect, Json, Plan, Problem, Result, Skill, Undo

from . import sources, writing
from .sources import SOURCES, WISHES, Form, Read, called

skill = Skill(
    "brief",
    "Your day, tomorrow or week at a glance: calendar, mail, weather and every loose end.",
    hint="wish: wording only. Regular: job calls write",
    welcome="Send /brief for your day at a glance, or ask to get it every morning.",
)
skill.view("reminders", "", f"{__name__}.view:page")

OFFER = tr_later("To get this by itself, say “send me the brief every day at 7:30”.")
NO_TOWN = tr_later("For the weather, tell me where you live.")
# Understood in English and in the owner's language.
FORM_WORDS: dict[str, Form] = {
    tr_later("evening"): "evening",
    tr_later("tomorrow"): "evening",
    tr_later("week"): "week",
    "weekly": "week",
}
OTHER_NAMES = {"news": "feeds", "events": "calendar", "tasks": "to-dos", "approvals": "cards"}
READS = "reads"
MOST_WISHES, LONGEST_WISH, MOST_READS = 20, 300, 8
DATE = re.compile(r"\d{4}-\d\d-\d\d")


@skill.action(Effect.READ, everyday=False)
async def gather(ctx: Context, form: Form = "today") -> Result:
    """The facts for a brief, for you to write up."""
    gathered = await sources.gather(ctx, form, _liking(ctx))
    if gathered.unread:
        ctx.say(writing.warnings(gathered), tainted=True)
    unread = {name: "COULD NOT BE READ" for name in gathered.unread if not gathered.facts.get(name)}
    # Each source's own call says whether its links are a source.
    return Result(writing.for_model(gathered.facts) | unread, source=False)


@skill.action(Effect.READ)
async def write(ctx: Context, form: Form = "today", wishes: str = "") -> Result:
    """Send the brief for today, for tomorrow (`evening`) or for the `week`.

    `wishes` are on language, length or topics, for this one alone.
    """
    brief = await _written(ctx, form, wishes)
    if not (ctx.call and (ctx.call.by_model or ctx.in_job)):
        return Result(brief.text, view=brief.text)
    with ctx.db.transaction():
        # In a slot, so that a run which a crash cut short sends no second one.
        ctx.say(brief.text, **_sending(ctx, brief), slot=f"brief:{ctx.call.id}", tainted=True)
    return Result(f"[The owner has been sent this.]\n{brief.text}", shown=True)


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
async def change(
    ctx: Context, wish: str = "", drop: str = "", add: str = "", read: Read | None = None
) -> Plan:
    """Change every brief from now on. `wish`, in the owner's words, changes only its wording.

    `drop` and `add` name parts, with commas: calendar, mail, weather, reminders, birthdays, feeds,
    to-dos, cards, replies. To drop "wishes" ends them all. For a new part, give its name in `add`
    and in `read` a call that only reads, such as web.search or lists.show.
    """
    reads = await _new_part(ctx, add, read) if read else {}
    wish, dropped = shorten(wish, LONGEST_WISH), _parts(ctx, drop)
    added = {} if read else _parts(ctx, add)
    if not (wish or dropped or added or reads):
        raise Problem(tr("Say what should change in the brief."))
    changing = partial(_changing, ctx, dropped, added, reads)
    plan = changing(wish)
    said = " ".join(each.text for each in ctx.history.said_in(ctx.turn_id) if each.by_owner)
    if wish and 0 < len(said) <= LONGEST_WISH:
        return replace(plan, verbatim=changing(shorten(said, LONGEST_WISH)))
    return plan


async def _new_part(ctx: Context, add: str, read: Read) -> dict[str, Read]:
    name = shorten(add.casefold(), 40)
    if not name or "," in name or name in (*SOURCES, *OTHER_NAMES, WISHES):
        raise Problem(
            tr("The new part needs one name of its own, such as “gold price”.")
            + for_model("Give it in `add`.")
        )
    if len({*_liking(ctx).get(READS, ()), name}) > MOST_READS:
        raise Problem(
            tr("The brief takes {most_reads} added parts. Drop one first.", most_reads=MOST_READS)
        )
    if DATE.search(str(read)):
        raise Problem(tr("Leave dates out, or every later brief would tell of those same days."))
    await sources.check_read(ctx, read)
    return {name: read}


def _as_said(part: str, word: str) -> str:
    """How the owner would name a part that the model calls `word`."""
    return localised(f"{word} brief", lambda _: f"{called(part)} {titled('brief')}")


def _changing(
    ctx: Context, dropped: dict[str, str], added: dict[str, str], reads: dict[str, Read], wish: str
) -> Plan:
    if wish and WISHES not in dropped and len(_liking(ctx)[WISHES]) >= MOST_WISHES:
        raise Problem(
            tr(
                "The brief keeps {most_wishes} wishes. Drop the wishes, and start afresh.",
                most_wishes=MOST_WISHES,
            )
        )

    def run() -> Result:
        with ctx.db.transaction():
            before = _liking(ctx)
            kept = [] if WISHES in dropped else [old for old in before[WISHES] if old != wish]
            without = {*before["without"], *dropped}.intersection(SOURCES) - {*added}
            extra = {n: r for n, r in before.get(READS, {}).items() if n not in dropped} | reads
            after: Json = {WISHES: [*kept, wish] if wish else kept, "without": sorted(without)}
            after |= {READS: extra} if extra else {}
            ctx.state.set("liking", after)
        undo = Undo(restore, {"before": before, "after": after}) if after != before else None
        return Result(after, _in_words(after), _liking(ctx) == after, undo)

    details = {
        tr("wish"): wish,
        tr("without"): _named(dropped),
        tr("with"): _named([*added, *reads]),
    }
    words = [wish, *reads]
    for read in reads.values():
        given = [spelt(value) for value in read.get("params", {}).values()]
        details[tr("from")] = joined(", ", [action_title(read["skill"], read["action"]), *given])
        words += given
    return Plan(
        tr("Change your brief"),
        details={label: value for label, value in details.items() if value},
        targets={f"brief:{name}": _as_said(name, word) for name, word in (dropped | added).items()},
        words="\n".join(filter(None, words)),
        run=run,
    )


def _in_words(liking: Json) -> str:
    if liking["without"]:
        text = tr("Your brief from now on: without {parts}", parts=_named(liking["without"]))
    else:
        text = tr("Your brief from now on: with all its parts")
    if READS in liking:
        text += ", " + tr("plus {parts}", parts=_named(liking[READS]))
    if wishes := ", ".join(f"“{each}”" for each in reversed(liking[WISHES])):
        text += "; " + tr("wording: {wishes}", wishes=wishes)
    return text


def _named(parts: Iterable[str]) -> str:
    return joined(", ", map(called, parts))


@skill.undo
def restore(ctx: Context, before: Json, after: Json) -> None:
    if _liking(ctx) not in (before, after):
        raise Problem(tr("The brief has been changed since, so I've left it as it is."))
    ctx.state.set("liking", before)


@skill.forget
def _forget(ctx: Context, scrub: Callable[[str], str]) -> None:
    liking = _liking(ctx)
    reads = {n: r for n, r in liking.pop(READS, {}).items() if scrub(f"{n} {r}") == f"{n} {r}"}
    liking[WISHES] = [wish for wish in liking[WISHES] if scrub(wish) == wish]
    ctx.state.set("liking", liking | ({READS: reads} if reads else {}))


@skill.action(Effect.READ)
async def _compose(ctx: Context, form: Form, wishes: str) -> Result:
    """For the command, so that a source's failure is this call's to report."""
    return Result(asdict(await _written(ctx, form, wishes)), source=False)


def _tips(ctx: Context) -> str:
    """To go under the first brief. Blocks: use a thread."""
    has_scheduled = any(call.succeeded for call in ctx.history.done_by("scheduler", "job"))
    tips = [tr(OFFER)] * (not has_scheduled) + [tr(NO_TOWN)] * (not ctx.preferences.place)
    return "\n\n" + " ".join(tips) if tips else ""


@skill.command("brief", "Your day at a glance; also /brief evening and /brief week")
async def brief(ctx: Context, argument: str) -> None:
    slot, (first, _, rest) = f"brief:{ctx.source}", argument.partition(" ")
    forms = {tr(word).casefold(): form for word, form in FORM_WORDS.items()} | FORM_WORDS
    form = forms.get(first.rstrip(",").casefold())
    ctx.say(tr("Putting your brief together…"), slot=slot)
    params = {"form": form, "wishes": rest} if form else {"form": "today", "wishes": argument}
    made = writing.Brief(**await ctx.run("brief", "_compose", **params))
    offer = "" if ctx.state.get("offered") else await asyncio.to_thread(_tips, ctx)
    with ctx.db.transaction():
        ctx.state.set("offered", True)
        ctx.notify(made.text + offer, timed=True, note=made.text, slot=slot, **_sending(ctx, made))


async def _written(ctx: Context, form: Form, wishes: str) -> writing.Brief:
    liking = _liking(ctx)
    gathered = await sources.gather(ctx, form, liking)
    asked = "\n".join(filter(None, [*liking[WISHES], wishes]))
    return await writing.write(ctx, gathered, asked and f"Their wishes; later ones win:\n{asked}")


def _sending(ctx: Context, brief: writing.Brief) -> Json:
    """Note what it tells of, and give what its message needs besides the text."""
    ctx.note_told(brief.told)
    return {"links": find_urls(brief.text), "buttons": [Button(**each) for each in brief.buttons]}


def _liking(ctx: Context) -> Json:
    return dict(ctx.state.get("liking", {WISHES: [], "without": []}))


def _parts(ctx: Context, names: str) -> dict[str, str]:
    """Each with the word that it was called by."""
    parts = [*SOURCES, *_liking(ctx).get(READS, ())]
    known = {word: name for name in (*parts, WISHES) for word in (called(name).casefold(), name)}
    known, found = known | OTHER_NAMES, {}
    for word in filter(None, map(str.strip, names.casefold().split(","))):
        if not (close := get_close_matches(word, known, 1, cutoff=0.8)):
            raise Problem(
                tr(
                    "The brief has no part called “{word}”. Its parts are {parts}.",
                    word=shorten(word),
                    parts=_named(parts),
                )
                + for_model(
                    "A new one needs a `read`, such as web.search or lists.show: a wish changes "
                    "only the wording."
                )
            )
        found[known[close[0]]] = word
    return found
