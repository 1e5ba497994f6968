"""Memory: facts and lessons, a profile in every prompt, and search over all that was said."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from sqlalchemy import select, update

from localgem.kit.files import unused
from localgem.kit.formatting import count, listed, shorten
from localgem.kit.language import tr, tr_later
from localgem.kit.saving import plan_write, save
from localgem.skill import (
    Claim,
    Context,
    Denied,
    Effect,
    Home,
    Json,
    Offer,
    Plan,
    Problem,
    Result,
    Skill,
    Undo,
    find_zone,
    now,
)

from . import (
    beliefs,
    embeddings,
    exporting,
    forgetting,
    index,
    learning,
    panel,
    place,
    profile,
    recall,
    scope,
    searching,
    sentences,
)
from .tables import ASKED, OWNER_NAME, SCHEMA, Memory, Sort
from .terms import key_terms

skill = Skill(
    "memory",
    "Remember facts and notes, search every past message and document, and forget for good.",
    hint="Search before saying you don't know. Mend a mistake with replaces (a #id) or chat.undo; "
    "forget only when asked to erase.",
    schema=SCHEMA,
    claim=[
        Claim(
            r"\bI(?:['’]ll| will) remember\b",
            tr_later("Nothing was saved to memory in this turn."),
            actions=[
                *(f"memory.{a}" for a in ("remember", "lesson", "note", "set_place", "set_style")),
                *("people.save", "lists.add", "lists.log", "scheduler.remind"),
            ],
        ),
        Claim(
            r"\bI(?:['’]ve| have) (?:wiped|erased|removed|deleted) .{1,60} from my memory",
            tr_later("Nothing was forgotten in this turn."),
            actions=["memory.forget"],
        ),
    ],
)
skill.prompt(profile.for_prompt)
panel.install(skill)

HITS = 10
LONGEST_NOTE = 200_000
NOTE_LABELS = {
    "summary": tr_later("summary"),
    "source": tr_later("source"),
    "url": "url",
    "tags": tr_later("tags"),
}
# By their `always`: how each is kept, and what the owner knows it as.
STYLES = {
    OWNER_NAME: (Sort.FACT, sentences.CALLED, tr_later("your name")),
    "name": (Sort.LESSON, sentences.OWN_NAME, tr_later("my name")),
    "tone": (Sort.LESSON, sentences.TONE, tr_later("my tone")),
}
MOVED = "If the owner has moved, call set_place too, so that the town and time zone are right."


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def remember(ctx: Context, text: str, replaces: str = "", vital: bool = False) -> Plan:
    """Save one lasting fact or preference, as a short sentence that stands alone. `replaces` is
    the id of a fact that is no longer true. `vital` is for what always matters, like an allergy."""
    return _plan_belief(ctx, Sort.FACT, text, replaces, "yes" if vital else "")


@skill.action(Effect.CHANGE, everyday=False, trusted=True, repeatable=True)
def lesson(ctx: Context, text: str, replaces: str = "") -> Plan:
    """Save how to do better next time, after a correction or a failed attempt."""
    return _plan_belief(ctx, Sort.LESSON, text, replaces)


@skill.action(Effect.READ, trusted=True)
async def search(ctx: Context, query: str) -> Result:
    """Search facts, notes, past messages and documents that were read. Names and dates help.
    chat.recall opens an id such as item:5."""
    hits = await searching.find(ctx, query, HITS)
    tainted = any(hit.row.tainted for hit in hits if hit.matches)
    # Outside text that is only near a match is not worth the taps that it would cost.
    rows = [hit.row for hit in hits if tainted or not hit.row.tainted]
    return Result([searching.as_json(ctx, row) for row in rows], tainted=tainted)


@skill.action(Effect.ACT, trusted=True)
def forget(ctx: Context, query: str) -> Plan:
    """Wipe for good the fact or note that holds every word of `query` (or has that "#id"), where
    it was said, and its copies. The owner is shown the list first, and picks if several match."""
    try:
        # On the command line nobody can pick, and a name means every mention of it.
        found = forgetting.prepare(ctx, query, ctx.turn is None and scope.is_name(query))
    except forgetting.Several as several:
        if ctx.turn is None:
            raise
        picking = partial(_let_pick, ctx, query, several)
        return Plan(tr("Ask which to forget"), Effect.WORK, details={}, run=picking, additions=0)

    def run() -> Result:
        said = f"Forgotten, in this chat too. {forgetting.UNTOUCHED}"
        return Result(said, tr("Forgot {things}", things=found.tally), confirmed=ctx.forget(found))

    return Plan(
        tr("Forget {things}", things=found.tally),
        warning=found.warning(),
        details={tr("What goes"): "\n".join(found.lines())},
        # No names: they would be stored with the call.
        targets={f"memory:{memory.id}": "" for memory in found.whole},
        state=found.digest,
        run=run,
    )


@skill.action(Effect.WORK, trusted=True, repeatable=True)
def note(
    ctx: Context,
    title: str,
    content: str,
    summary: str = "",
    source: str = "",
    url: str = "",
    tags: list[str] | None = None,
) -> Plan:
    """Keep a longer text to find later, such as a recipe or an article. It takes the place of a
    note with the same title."""
    if not title.strip() or not content.strip():
        raise Problem(tr("A note needs a title and some content."))
    if len(content) > LONGEST_NOTE:
        raise Problem(
            tr(
                "A note can have {characters}. Save it as a file.",
                characters=count(LONGEST_NOTE, "character"),
            )
        )
    title = shorten(title, 200)
    labels = {"summary": summary, "source": source, "url": url, "tags": ", ".join(tags or [])}
    labels = {name: value for name, value in labels.items() if value}
    notes = select(Memory).filter_by(sort=Sort.NOTE, replaced_by=None)
    namesake = notes.where(Memory.details["title"].as_string() == title)
    shown = ctx.db.first(namesake)

    def run() -> Result:
        details = {"title": title} | labels
        with ctx.db.transaction():
            old = ctx.db.first(namesake)
            new = index.add(
                ctx, Sort.NOTE, content, tainted=ctx.tainted, details=details, turn_id=ctx.turn_id
            )
            if old:
                ctx.db.change(old, replaced_by=new.id)
        receipt = (
            tr("Replaced the note “{title}”", title=title)
            if old
            else tr("Saved the note “{title}”", title=title)
        )
        undo = Undo(retract, {"id": new.id, "restore": [old.id] if old else []})
        made = [] if old else [f"note:{title}"]
        return Result(f"Saved as #{new.id}.", receipt, new.text == content, undo, made=made)

    return Plan(
        tr("Replace the note “{title}”", title=shorten(title))
        if shown
        else tr("Save the note “{title}”", title=shorten(title)),
        Effect.CHANGE if shown else Effect.WORK,
        details={tr("text"): content}
        | {tr(NOTE_LABELS[name]): value for name, value in labels.items()},
        targets={f"note:{title}": title},
        state=shown and shown.id,
        run=run,
    )


@skill.action(Effect.READ, everyday=False, trusted=True)
def read(ctx: Context, id: str) -> Result:
    """Read a whole note."""
    memory = index.by_id(ctx, id)
    return Result(searching.as_json(ctx, memory) | {"text": memory.text}, tainted=memory.tainted)


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def set_place(ctx: Context, town: str, timezone: str) -> Plan:
    """Say where the owner is, for weather and the like, and their IANA time zone."""
    if not town.strip():
        raise Problem(tr("Give the town as well as its time zone."))
    town, zone = shorten(town), find_zone(timezone)

    def run() -> Result:
        with ctx.db.transaction():
            before = place.snapshot(ctx)
            old = ctx.db.all(beliefs.CURRENT.filter_by(id=ctx.state.get(place.FACT, 0)))
            saved = _believe(ctx, Sort.FACT, sentences.TOWN.format(value=town), old)
            ctx.state.set(place.FACT, int(saved.data["id"][1:]))
            place.restore(ctx, {"place": town, "zone": zone.key})
            profile.changed(ctx, ())
        args = saved.undo.args if saved.undo else {"id": None, "restore": []}
        return Result(
            "Saved.",
            tr("You're in {town}, on {zone} time", town=town, zone=zone),
            True,
            _retracting({**args, "preferences": before, "after": place.snapshot(ctx)}),
        )

    return Plan(
        tr("Set your place to {town}, on {zone} time", town=town, zone=zone),
        details={},
        words=town,
        run=run,
    )


@skill.action(Effect.CHANGE, trusted=True, repeatable=True)
def set_style(ctx: Context, owner_name: str = "", assistant_name: str = "", tone: str = "") -> Plan:
    """Set what to call the owner, what they call you, or the tone that you write in."""
    given = {
        OWNER_NAME: shorten(owner_name, 40),
        "name": shorten(assistant_name, 40),
        "tone": shorten(tone, 160),
    }
    if not (given := {kind: value for kind, value in given.items() if value}):
        raise Problem(tr("Give a name or a tone."))
    shown = {tr(STYLES[kind][2]): value for kind, value in given.items()}

    def run() -> Result:
        args: Json = {"id": None, "also": [], "restore": [], "marks": []}
        with ctx.db.transaction():
            for kind, value in given.items():
                same = beliefs.CURRENT.where(Memory.details["always"].as_string() == kind)
                sort, wording, _ = STYLES[kind]
                saved = _believe(ctx, sort, wording.format(value=value), ctx.db.all(same), kind)
                if undo := saved.undo:
                    args["also"].append(undo.args["id"])
                    args["restore"] += undo.args["restore"]
                    args["marks"] += undo.args.get("marks", [])
            profile.rebuild(ctx)
        each = (tr("{setting} as “{value}”", setting=k, value=v) for k, v in shown.items())
        receipt = tr("Saved {settings}", settings=listed(each))
        return Result("Saved.", receipt, True, _retracting(args))

    title = tr("Set {settings}", settings=listed(shown))
    return Plan(title, details=shown, words=" ".join(given.values()), run=run)


@skill.action(Effect.WORK, everyday=False, trusted=True)
def export(ctx: Context) -> Plan:
    """Write facts, preferences, notes and chat summaries to a Markdown file in the workspace."""
    path = unused(ctx.folders.workspace / exporting.file_name())

    def run() -> Result:
        return replace(
            save(ctx, path, exporting.markdown(ctx).encode()), data=f"Wrote {path.name}."
        )

    title = tr("Write what I remember to {file}", file=path.name)
    return plan_write(ctx, path, title, run, details={})


@skill.undo
def retract(
    ctx: Context,
    id: int | None,
    restore: list[int],
    preferences: Json | None = None,
    after: Json | None = None,
    also: list[int | None] | None = None,
    marks: list[tuple[int, str]] | None = None,
) -> None:
    with ctx.db.transaction():
        added = ctx.db.all(select(Memory).where(Memory.id.in_([id, *(also or [])])))
        if any(memory.replaced_by for memory in added) or (after and after != place.snapshot(ctx)):
            raise Problem(tr("It has been replaced since. Correct or forget it in /memory."))
        for memory in added:
            index.remove(ctx, memory.id)
        ctx.db.run(update(Memory).where(Memory.id.in_(restore)).values(replaced_by=None))
        for marked, always in marks or []:
            if known := ctx.db.get(Memory, marked):
                ctx.db.change(known, details=known.details | {"always": always})
        place.restore(ctx, preferences or {})
        profile.rebuild(ctx)


@skill.recall
def bearing_on(ctx: Context, message: str) -> str:
    return recall.recalled(ctx, message, profile.ids_in(profile.about_owner(ctx)))


@skill.every(0, "keep my memory searchable", despite="off")
def keep_up(ctx: Context) -> None:
    if ctx.turned_off:
        profile.withdraw(ctx)
        return
    index.catch_up(ctx)
    # Here, so that the first message need not wait for them to be read.
    recall.known_facts(ctx)
    profile.refresh_if_paused(ctx)


skill.every(0, "learn from our chats")(learning.learn)


@skill.every(0, "prepare search by meaning")
async def embed(ctx: Context) -> float | None:
    return now() + 1 if embeddings.is_on(ctx) and await embeddings.embed_some(ctx) else None


@skill.imports
def _offers(ctx: Context, home: Home) -> Iterable[Offer]:
    from .moving import offers

    return offers(ctx, home)


@skill.terminal
async def terminal_command(ctx: Context, arguments: list[str]) -> int:
    """import, search or export what LocalGem remembers"""
    from .terminal import run

    return await run(ctx, arguments)


def _plan_belief(ctx: Context, sort: Sort, text: str, replaces: str, always: str = "") -> Plan:
    text, old = beliefs.checked(text), [beliefs.current(ctx, replaces)] if replaces else []
    plan = Plan(
        tr("Remember this"),
        details={tr("text"): text} | ({tr("in place of"): old[0].shown} if old else {}),
        targets={f"memory:{each.id}": each.text.removeprefix("The owner") for each in old},
        words=text,
        run=partial(_believe, ctx, sort, text, old, always),
    )
    said = "".join(beliefs.closest(text, beliefs.owners_sentences(ctx, ctx.turn_id))).strip()
    # A correction seldom stands alone, so it follows what it corrects.
    own = " → ".join([*(each.text for each in old), said])
    if not said or len(own) > beliefs.LONGEST:
        return plan
    keep = partial(_believe, ctx, sort, own, old, always)
    verbatim = replace(plan, words=said, run=keep, extends=True)
    # Two facts may come from one sentence, which needs keeping and a receipt only once.
    if not (old or always) and (kept := beliefs.twin(ctx, own)) and kept.turn_id == ctx.turn_id:
        verbatim = replace(verbatim, effect=Effect.WORK, run=lambda: {"id": f"#{kept.id}"})
    return replace(plan, verbatim=verbatim)


def _believe(ctx: Context, sort: Sort, text: str, old: list[Memory], always: str = "") -> Result:
    quote = "".join(beliefs.closest(text, beliefs.owners_sentences(ctx, ctx.turn_id)))
    before, known = place.snapshot(ctx), beliefs.twin(ctx, text)
    mattered = known.details.get("always", "") if known else ""
    belief, new, replaced = beliefs.believe(
        ctx,
        sort,
        text,
        ASKED,
        replaces=old,
        quote=shorten(quote, 300),
        always=always,
        turn_id=ctx.turn_id,
    )
    args: Json = {"id": belief.id if new else None, "restore": replaced}
    if (after := place.snapshot(ctx)) != before:
        args |= {"preferences": before, "after": after}
    if not new and belief.details.get("always", "") != mattered:
        args["marks"] = [[belief.id, mattered]]
    undo = _retracting(args)
    town = key_terms(before["place"] or "")
    left = any(town <= key_terms(each.text) for each in old) and not town <= key_terms(text)
    outdated = (each.shown for each in old if each.text not in belief.text)
    instead = "".join(tr(" (in place of: {text})", text=text) for text in outdated)
    return Result(
        {"id": f"#{belief.id}"},
        tr("Remembered: {text}", text=belief.text) + instead
        if undo
        else tr("Already remembered: {text}", text=belief.text),
        True,
        undo,
        warning=MOVED if left else "",
        made=[f"memory:{belief.id}"] if new else [],
    )


def _retracting(args: Json) -> Undo | None:
    """None if there is nothing to take back."""
    changed = any(args.get(part) for part in ("id", "also", "restore", "marks"))
    return Undo(retract, args) if changed or args.get("preferences") != args.get("after") else None


def _let_pick(ctx: Context, query: str, several: forgetting.Several) -> None:
    panel.let_pick(ctx, query, several)
    raise Denied(
        tr("Nothing is forgotten yet. Several match, and the owner has a list to pick from.")
    )
