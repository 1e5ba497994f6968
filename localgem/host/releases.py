"""Finding and fetching a newer LocalGem, and asking `updater` to install it."""

import json
import os
import re
import secrets
import shutil
import sys
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

from filelock import FileLock, Timeout

from localgem.errors import Problem
from localgem.formatting import shorten
from localgem.host import process, updater
from localgem.language import tr, tr_later
from localgem.settings import CHECKOUT, Settings
from localgem.store.database import DATABASE
from localgem.store.tables import Json

UP_TO_DATE = tr_later("LocalGem is up to date.")
NOT_MINE = tr_later(
    "I can't replace my own files here. With Docker, run `git pull` and then "
    "`docker compose up --build --detach`. Otherwise, install me again as you first did."
)
NO_SOURCE = tr_later(
    "I wasn't installed from git, so I don't know where to look. On the computer, run "
    "`localgem update` with the address of LocalGem's repository."
)
# What the updater writes. It may import nothing of LocalGem's, and so cannot translate.
OUTCOMES = (
    tr_later("LocalGem is updated."),
    tr_later("The update failed."),
    tr_later("It was cut short."),
    tr_later("The new version did not start"),
    tr_later("It could not be installed"),
    tr_later("git could not change the files"),
    tr_later("LocalGem is open on the computer too. Close that and try again."),
    tr_later("Nor could I put all of it back."),
    tr_later("I'm back on the earlier version, with all my data."),
)
FETCH_SECONDS = 300
MOST_NEWS = 10


@dataclass(frozen=True)
class Release:
    source: str
    repository: Path
    # Commits.
    old: str
    new: str
    news: str
    # For an install that is no checkout: its `direct_url.json` from now on.
    origin: Json | None


async def newest(settings: Settings, url: str = "") -> Release | None:
    """Fetch from `url`, or from where this install came from. None means that it is up to date."""
    if not os.access(CHECKOUT or sys.prefix, os.W_OK) or not (
        CHECKOUT or sys.prefix != sys.base_prefix
    ):
        raise Problem(tr(NOT_MINE))
    repository, origin = CHECKOUT or settings.home / updater.FOLDER / "source", None
    url = str(Path(url).resolve()) if url and Path(url).exists() else url.removeprefix("git+")

    async def git(*words: str, may_fail: bool = False) -> str:
        done = await process.run(
            ["git", "-C", str(repository), *words],
            timeout=FETCH_SECONDS,
            hide=settings.secrets,
            variables={"GIT_TERMINAL_PROMPT": "0"},
        )
        if done.exit_code != 0 and not may_fail:
            why = shorten(_without_login(done.output), 300) or tr("it took too long")
            raise Problem(
                tr("I couldn't get the update, and nothing was changed. git says: {why}", why=why)
            )
        return done.output.strip() if done.exit_code == 0 else ""

    if CHECKOUT:
        if not (CHECKOUT / ".git").exists():
            raise Problem(
                tr("This folder is not a git clone. Clone LocalGem, and move your data there.")
            )
        await git("fetch", "--quiet", *(["--", url] if url else []))
        old = await git("rev-parse", "HEAD")
        new = await git("rev-parse", "FETCH_HEAD" if url else "@{upstream}")
        shared = await git("merge-base", old, new, may_fail=True)
        if shared not in (old, new):
            raise Problem(
                tr("This clone has commits of its own. Merge the update with `git pull`.")
            )
        if shared == new:
            return None
        url = url or await git("ls-remote", "--get-url")
    else:
        noted = json.loads(distribution("localgem").read_text("direct_url.json") or "{}")
        known = noted.get("vcs_info", {})
        if not (url or known):
            raise Problem(tr(NO_SOURCE))
        followed = {"vcs": "git"} if url else known
        url, old = url or noted["url"], known.get("commit_id", "")
        repository.mkdir(parents=True, exist_ok=True)
        await git("init", "--quiet")
        await git("fetch", "--quiet", "--", url, followed.get("requested_revision", "HEAD"))
        if (new := await git("rev-parse", "FETCH_HEAD^{commit}")) == old:
            return None
        address = Path(url).as_uri() if Path(url).is_absolute() else url
        origin = {"url": address, "vcs_info": followed | {"commit_id": new}}
    log = ("log", "--no-merges", "--format=%s")
    lines = (await git(*log, f"{old}..{new}", may_fail=True) or await git(*log, new)).splitlines()
    more = [tr("and {n:,} more", n=len(lines) - MOST_NEWS)] if lines[MOST_NEWS:] else []
    news = "\n".join([*(shorten(line, 100) for line in lines[:MOST_NEWS]), *more])
    return Release(_without_login(url), repository, old, new, news, origin)


def require_a_bot_alone(settings: Settings) -> None:
    """Only the bot can restart itself."""
    require_no_other(settings)
    if not is_held(settings.home / "bot.lock"):
        raise Problem(tr("There is an update. Run `localgem update` to install it."))


def require_no_other(settings: Settings) -> None:
    for role in ("terminal", "console"):
        if is_held(settings.home / f"{role}.lock"):
            raise Problem(
                tr(
                    "There is an update, but LocalGem's {role} is open on the computer. Close it, "
                    "and then send /update or run `localgem update`.",
                    role=role,
                )
            )


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0.2):
            return False
    except Timeout:
        return True


def ask_for(settings: Settings, release: Release) -> None:
    """Leave the updater and its orders in the data folder, where a running bot looks for them."""
    folder = settings.home / updater.FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    for name in (updater.ENDED, updater.TOLD):
        (folder / name).unlink(missing_ok=True)
    shutil.copyfile(updater.__file__, folder / updater.SCRIPT)
    paths = filter(None, (str(CHECKOUT or ""), os.environ.get("PYTHONPATH")))
    orders = {
        "id": secrets.token_hex(6),
        "repository": str(release.repository),
        "old": release.old,
        "new": release.new,
        "origin": release.origin,
        "database": str(settings.home / DATABASE),
        "trial": [
            sys.executable,
            "-Pm",
            "localgem",
            "--home",
            str(settings.home),
            "run",
            "--trial",
        ],
        "variables": {"PYTHONPATH": os.pathsep.join(paths)},
    }
    updater.write(folder / updater.ASKED, orders)


def translated(news: str) -> str:
    for words in OUTCOMES:
        news = news.replace(words, tr(words))
    return news


def _without_login(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
