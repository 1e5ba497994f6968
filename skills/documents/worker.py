"""Running a job in a short-lived child process, which has none of LocalGem's keys.

The chat keeps its speed, a file that hangs or crashes a parser takes only the child with it, and
the memory of the document libraries is given back. Modules that run there import nothing heavy
at the top if the bot imports them too, and never `localgem.skill`.
"""

import asyncio
import pickle
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from localgem.kit.formatting import MINUTE, duration
from localgem.kit.language import current, for_model, tr, tr_later
from localgem.markup import escape
from localgem.skill import Context, Problem, Question

from .cache import Source
from .content import Locked
from .early import new_child
from .limits import LONGEST_JOB, TOO_HEAVY, Reach

P = ParamSpec("P")
T = TypeVar("T")

AT_ONCE = 4
PASSWORD_TRIES = 3
REMEMBERED = 30 * MINUTE


class StillLocked(Problem):
    pass


class Workers:
    def __init__(self) -> None:
        self.places = asyncio.Semaphore(AT_ONCE)
        # By file and time of change. They are kept nowhere else, and only for a while.
        self.passwords: dict[tuple[Path, int], str] = {}


def extracts(ctx: Context) -> Path:
    return ctx.settings.home / "documents"


async def apart(ctx: Context, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a function in a child. Arguments go by pipe, so a password is never on disk."""
    terms = current(), Reach(ctx.household.has_computer, ctx.settings.private_paths)
    async with ctx.shared(Workers).places, new_child() as child:
        try:
            async with asyncio.timeout(LONGEST_JOB):
                job = pickle.dumps(terms) + pickle.dumps(partial(function, *args, **kwargs))
                reply, errors = await child.communicate(job)
        except TimeoutError as error:
            raise Problem(
                tr("I stopped after {duration}. Split the file.", duration=duration(LONGEST_JOB))
            ) from error
    if child.returncode == 1:
        raise RuntimeError(errors.decode(errors="backslashreplace")[-4000:])
    if child.returncode:
        raise Problem(tr(TOO_HEAVY))
    outcome: T | Problem | OSError = pickle.loads(reply)
    if isinstance(outcome, Problem | OSError):
        raise outcome
    return outcome


async def on_files(ctx: Context, paths: list[Path], job: Callable[..., T], *args: Any) -> T:
    """Call `job(*sources, *args)` in a child, asking for any password that it needs."""
    known, tries = ctx.shared(Workers).passwords, Counter[Path]()
    keys = {path: (path, path.stat().st_mtime_ns) for path in paths}
    passwords = {path: known.get(key, "") for path, key in keys.items()}
    while True:
        sources = [Source(path, extracts(ctx), passwords[path], str(ctx.zone)) for path in paths]
        try:
            outcome = await apart(ctx, job, *sources, *args)
            break
        except Locked as locked:
            path = locked.args[0] if locked.args[0] in keys else paths[0]
            passwords[path] = await _ask_password(ctx, path, tries[path])
            tries[path] += 1
    for path in tries:
        known[keys[path]] = passwords[path]
        asyncio.get_running_loop().call_later(REMEMBERED, known.pop, keys[path], None)
    return outcome


async def _ask_password(ctx: Context, path: Path, failures: int) -> str:
    advice = for_model(
        "Never ask for the password in chat: using the file again asks for it privately."
    )
    if failures == PASSWORD_TRIES:
        raise StillLocked(
            tr("The PDF is locked, and {tries} passwords were wrong.", tries=PASSWORD_TRIES)
            + advice
        )
    name = escape(ctx.folders.original_name(path))
    wrong, locked = tr_later("That password didn't open {name}."), tr_later("{name} is locked.")
    request = tr("Send its password as your next message. It isn't stored or sent to Gemini.")
    text = f"🔑 {tr(wrong if failures else locked, name=name)} {request}"
    try:
        answer = await ctx.ask(Question(text, typed="secret"))
    except Problem as error:
        raise StillLocked(
            tr("The PDF is locked, and was not opened. {error}", error=str(error)) + advice
        ) from error
    return unicodedata.normalize("NFC", answer.typed)
