"""A real browser, driven by Gemini Computer Use, and routines that replay without it."""

import asyncio
import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from itertools import product
from typing import Any
from urllib.parse import urljoin

from sqlalchemy import delete, select

from localgem.kit import chromium, process
from localgem.kit.addresses import place_of, site_of, web_address
from localgem.kit.browsers import Browsers
from localgem.kit.files import version
from localgem.kit.formatting import MINUTE, count, shorten
from localgem.kit.language import english, for_model, tr, tr_later, trc
from localgem.markup import escape, find_urls
from localgem.skill import Context, Effect, Finding, Json, Plan, Problem, Result, Skill, Undo

from . import deletions, steps, visits
from .tables import SCHEMA, BrowserTask

skill = Skill(
    "browser",
    "Work web sites in a real browser, and save such tasks as routines.",
    hint="(for clicks or logins; task: owner's whole message if apt; no url: same tab)",
    schema=SCHEMA,
    caches=["browser"],
)
skill.view("reminders", "", f"{__name__}.view:page")

LONGEST_TASK = 20_000
LONGEST_NAME = 60
FOLLOW_UPS = tr_later(
    " For half an hour after, what you ask for there in your own words needs no tap, unless it "
    "deletes something."
)
DELETES = tr_later(" Approving lets it delete what this task says, without asking again.")
ROUTINES = select(BrowserTask).where(BrowserTask.name.is_not(None)).order_by(BrowserTask.name)


@skill.action(Effect.FETCH)
def run(
    ctx: Context,
    task: str,
    url: str = "",
    signed_in: bool = False,
    visible: bool = False,
    files: list[str] | None = None,
) -> Plan:
    """Do a task in a browser, starting at `url`. It sees nothing of this chat but `task`.

    `signed_in` uses the profile that keeps the owner's logins, `visible` shows the window on the
    computer, and `files` are those that it may upload. It asks the owner for passwords itself,
    and can save a table as a file. Without `url`, a follow-up goes on in the last task's tab.
    """
    if not task.strip() or len(task) > LONGEST_TASK:
        raise Problem(
            tr(
                "Say what to do in task, in up to {longest_task:,} characters.",
                longest_task=LONGEST_TASK,
            )
        )
    if visible:
        ctx.household.require_computer()
    plan = _browsing(ctx, task, url, signed_in, visible, files)
    if not (plan.lasting and plan.scopes):
        return plan
    # Where a grant does not cover the model's choice, it may cover the owner's own.
    said = [each.text for each in ctx.history.said_in(ctx.turn_id) if each.by_owner]
    said = [text for text in said if ctx.gemini.vault.hide(text) == text]
    part = task.strip().casefold()
    whole = [text for text in said if part in text.casefold() and len(text) <= 2 * len(part)]
    starts = [url, *(urljoin(address, "/") for address in plan.urls)]
    others = list(dict.fromkeys(product([task, *whole[-1:]], starts)))[1:]
    return replace(plan, instead=[_browsing(ctx, *o, signed_in, visible, files) for o in others])


def _browsing(
    ctx: Context, task: str, url: str, signed_in: bool, visible: bool, files: list[str] | None
) -> Plan:
    wanted = BrowserTask(conversation=ctx.conversation, task=task, signed_in=signed_in)
    wanted.url, wanted.files = web_address(url) if url else "", files or []
    named = [*[wanted.url] * bool(url), *find_urls(task)]
    places = list(dict.fromkeys(map(place_of, named)))
    earlier = None if files or visible else visits.followed_up(ctx, places, signed_in)
    if earlier and not named:
        named, places = [earlier.url], [place_of(earlier.url)]
    logged_in = signed_in or bool(earlier and earlier.holds_logins)
    scopes = [] if files else [_scope(place, signed_in) for place in places]
    # Outside text cannot have put an order, or a secret, in an address like these.
    familiar = (earlier and wanted.url == earlier.url) or (
        logged_in and (visits.is_known(ctx, wanted.url) or _is_front_page(wanted.url))
    )

    async def browse() -> Any:
        tasks = await _tasks(ctx)
        if url and logged_in:
            visits.note_start(ctx, wanted.url)
        result = await tasks.run(ctx, _browsers(ctx), wanted, visible, earlier)
        if (
            ctx.call
            and ctx.gemini.vault.hide(task) != ctx.call.params["task"]
            and not ctx.call.approved
        ):
            result.data["it was given the owner's whole message"] = True
        # The card said so. Giving a password says as much, for the tab that it was given in.
        if (
            ctx.turn
            and not ctx.in_job
            and (signed_in or ctx.shared(visits.Visits)[ctx.conversation].holds_logins)
        ):
            ctx.allow_follow_ups(english(scopes), visits.FOLLOW_UP)
        return result

    sites = ", ".join(dict.fromkeys(map(site_of, named))) or tr("the web")
    return Plan(
        tr("Browse {sites} with your logins", sites=sites)
        if logged_in
        else tr("Browse {sites}", sites=sites),
        Effect.ACT if logged_in or files else None,
        urls=[wanted.url] if url and not familiar else [],
        task=task,
        scopes=scopes,
        lasting=logged_in,
        warning=(
            _warning(wanted)
            + tr(DELETES) * deletions.is_asked_for(task)
            + tr(FOLLOW_UPS) * bool(signed_in and scopes and not ctx.in_job)
        ).strip(),
        details=_details(ctx, wanted)
        | ({tr("Window"): tr("shown on the computer")} if visible else {}),
        state=_uploads(ctx, wanted),
        run=browse,
    )


@skill.action(Effect.ACT, trusted=True)
def save_routine(ctx: Context, name: str) -> Plan:
    """Save the last finished browser task, so that it can be replayed or scheduled."""
    if not 0 < len(name := _tidy(name)) <= LONGEST_NAME:
        raise Problem(
            tr(
                "Give the routine a name of up to {longest_name} characters.",
                longest_name=LONGEST_NAME,
            )
        )
    _require_free(ctx, name)
    task = ctx.db.first(select(BrowserTask).filter_by(conversation=ctx.conversation, name=None))
    if task is None:
        raise Problem(
            tr("No finished browser task is left to save.")
            + for_model("Run it first, with browser.run.")
        )

    def save() -> Result:
        _require_free(ctx, name)
        if not ctx.db.first(select(BrowserTask).filter_by(id=task.id, name=None)):
            raise Problem(tr("That task is no longer the last one, or has been saved already."))
        ctx.db.change(task, name=name)
        kept = _routine(ctx, name).steps or []
        length = count(sum(step["kind"] != "answer" for step in kept), "step")
        undo = Undo(unsave, {"errand": task.id, "steps": _digest(kept)})
        values = steps.usual_values(kept, task.task)
        data = {"saved": name, "values that replay can change": values} if values else "Saved."
        receipt, made = (
            tr("Saved the routine “{name}” ({steps})", name=name, steps=length),
            [f"routine:{name}"],
        )
        # The values are named in the page's words.
        return Result(data, receipt, True, undo, tainted=bool(values), made=made)

    # A card from an earlier release is bound by its title.
    title, released = (
        tr("Save the routine “{name}”", name=name),
        f"Save browser task {task.id} as “{name}”",
    )
    return Plan(
        released if ctx.call and ctx.call.title == released else title,
        details=_details(ctx, task) | ({tr("Uses"): tr("your logins")} if task.signed_in else {}),
        targets={f"routine:{name}": name},
        state=task.id,
        run=save,
    )


@skill.undo
def unsave(ctx: Context, errand: int, steps: str = "") -> None:
    """Stored buttons give the task's id as `errand`."""
    if steps and (task := ctx.db.get(BrowserTask, errand)) and _digest(task.steps) != steps:
        raise Problem(tr("The routine has been updated since. Ask me to delete it instead."))
    ctx.db.run(delete(BrowserTask).filter_by(id=errand))


@skill.action(Effect.FETCH)
def replay(ctx: Context, name: str, values: dict[str, Any] | None = None) -> Plan:
    """Run a saved routine. The model is called only if the page has changed.

    `values` replace what it enters or picks, by a field's label or by the usual value, as in
    {"Hours": 2, "Apollo": "Orbit"}. Its dates follow the day of the run; one may be "yesterday".
    """
    routine, given = (
        _routine(ctx, name),
        {
            key: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            for key, value in (values or {}).items()
        },
    )

    async def browse() -> Any:
        return await (await _tasks(ctx)).replay(ctx, _browsers(ctx), routine, given)

    # The owner approved its steps, and then the job. Outside text may not add to either.
    approved = ctx.in_job and not (ctx.tainted and (given or routine.signed_in))
    effect = Effect.WORK if approved else Effect.ACT if routine.signed_in else Effect.FETCH
    lasting = routine.signed_in and bool(routine.url) and not routine.files
    return Plan(
        tr("Run the routine “{name}”", name=routine.name),
        Effect.ACT if routine.files else effect,
        scopes=[_scope(place_of(routine.url), signed_in=True)] * lasting,
        lasting=lasting,
        words=" ".join([str(routine.name), *given.values()]),
        warning=_warning(routine),
        details=_details(ctx, routine, given),
        state=[_digest(routine.steps), _uploads(ctx, routine)],
        additions=0,
        run=browse,
    )


@skill.action(Effect.READ, everyday=False)
def routines(ctx: Context) -> Result:
    """List the saved routines."""
    saved, none = ctx.db.all(ROUTINES), tr("No routines are saved.")
    listed = [
        {"name": r.name, "task": shorten(r.task, 200), "url": r.url}
        | {"values": steps.usual_values(r.steps or [], r.task)}
        for r in saved
    ]
    lines = [f"• **{escape(r.name or '')}**: {escape(shorten(r.task, 100))}" for r in saved]
    return Result(listed or none, view="\n".join(lines) or none, source=False)


@skill.action(Effect.ACT, everyday=False, trusted=True)
def delete_routine(ctx: Context, name: str) -> Plan:
    """Delete a saved routine."""
    routine, name = _routine(ctx, name), _tidy(name)

    def remove() -> Result:
        latest = _routine(ctx, name)
        unsave(ctx, latest.id)
        fields = {column.key: getattr(latest, column.key) for column in latest.__table__.columns}
        gone, undo = ctx.db.get(BrowserTask, latest.id) is None, Undo(restore, {"fields": fields})
        return Result(
            "Deleted.", tr("Deleted the routine “{name}”", name=name), confirmed=gone, undo=undo
        )

    title, targets = tr("Delete the routine “{name}”", name=name), {f"routine:{name}": name}
    return Plan(title, details={}, targets=targets, state=routine.id, run=remove)


@skill.undo
def restore(ctx: Context, fields: dict[str, Any]) -> None:
    if ctx.db.first(ROUTINES.filter_by(name=fields["name"])):
        raise Problem(tr("Another routine has that name now."))
    ctx.db.add(BrowserTask(**fields))


@skill.action(Effect.ACT, everyday=False, repeatable=True, computer=True)
def install(ctx: Context) -> Plan:
    """Download Chromium, for a computer that has no Chrome, Edge or Chromium."""
    if chromium.find_browser(ctx.settings) or ctx.settings.get("LOCALGEM_BROWSER_PATH"):
        raise Problem(
            tr(
                "There is a browser already: {name}.",
                name=chromium.require_browser(ctx.settings).name,
            )
        )

    async def download() -> Result:
        done = await process.run(chromium.INSTALL, timeout=20 * MINUTE, hide=ctx.settings.secrets)
        if not chromium.find_browser(ctx.settings):
            raise Problem(
                tr(
                    "The download failed: {output}\n{no_browser}",
                    output=done.output[-300:],
                    no_browser=chromium.no_browser(),
                )
            )
        return Result("Installed.", tr("Installed Chromium"), confirmed=True)

    why = tr("This computer has no Chrome, Edge or Chromium.")
    return Plan(
        tr("Download Chromium"),
        details={tr("Why"): why, tr("How"): tr("with {command}", command="playwright install")},
        run=download,
    )


@skill.forget
def forget(ctx: Context, scrub: Callable[[str], str]) -> None:
    ctx.shared(visits.Visits).clear()
    for task in ctx.db.all(select(BrowserTask)):
        kept = [steps.scrubbed(step, scrub) for step in task.steps or []]
        ctx.db.change(task, task=scrub(task.task), steps=kept)


@skill.every(30, despite="off")
async def close_idle(ctx: Context) -> None:
    await _browsers(ctx).close_idle()


@skill.close
async def close(ctx: Context) -> None:
    await _browsers(ctx).close()


@skill.doctor
async def check(ctx: Context) -> list[Finding]:
    found = chromium.find_browser(ctx.settings)
    try:
        async with chromium.scratch_page(ctx.settings, None, javascript=False):
            return [Finding("Browser", "ok", str(found))]
    except Problem as problem:
        return [Finding("Browser", "failed" if found else "off", str(problem))]


async def _tasks(ctx: Context) -> Any:
    """The module that does the work, which loads Playwright. Offers a browser if there is none."""
    if not chromium.find_browser(ctx.settings):
        await ctx.run("browser", "install")
    return await asyncio.to_thread(import_module, ".tasks", __name__)


def _browsers(ctx: Context) -> Browsers:
    return ctx.shared(Browsers, ctx)


def _tidy(name: str) -> str:
    return " ".join(name.lower().split())


def _require_free(ctx: Context, name: str) -> None:
    if ctx.db.first(ROUTINES.filter_by(name=name)):
        raise Problem(
            tr("A routine has that name already. Choose another, or delete that one first.")
        )


def _routine(ctx: Context, name: str) -> BrowserTask:
    if routine := ctx.db.first(ROUTINES.filter_by(name=_tidy(name))):
        return routine
    names = ", ".join(str(routine.name) for routine in ctx.db.all(ROUTINES))
    raise Problem(
        tr("There is no such routine. Saved: {names}.", names=names or trc("routines", "none"))
    )


def _digest(steps: list[Json] | None) -> str:
    return hashlib.sha256(json.dumps(steps or [], sort_keys=True).encode()).hexdigest()


def _uploads(ctx: Context, task: BrowserTask) -> list[str]:
    return [version(ctx.folders.existing_file(path)) for path in task.files]


def _scope(place: str, signed_in: bool) -> str:
    if signed_in:
        return tr("{site} with your logins", site=place)
    return tr("{site} without your logins", site=place)


def _is_front_page(url: str) -> bool:
    return url.partition("://")[2].removeprefix("www.").rstrip("/") == place_of(url)


def _details(
    ctx: Context, task: BrowserTask, values: dict[str, str] | None = None
) -> dict[str, str]:
    details = {
        tr("Task"): steps.task_with(task.steps or [], task.task, values or {}),
        tr("Starts at"): task.url,
        tr("May upload"): ", ".join(ctx.folders.show(ctx.folders.resolve(f)) for f in task.files),
        tr("Steps"): steps.listed(steps.with_values(task.steps or [], task.task, values or {})),
    }
    return {name: value for name, value in details.items() if value}


def _warning(task: BrowserTask) -> str:
    if task.signed_in and task.files:
        powers = tr("The browser can act as you where you are signed in and upload these files.")
    elif task.signed_in:
        powers = tr("The browser can act as you where you are signed in.")
    elif task.files:
        powers = tr("The browser can upload these files.")
    else:
        return ""
    return powers + " " + tr("It asks again before it pays or goes to another site.")
