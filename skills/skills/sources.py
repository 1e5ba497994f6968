"""Getting a skill's files from a folder, an archive, a git repository or an index."""

import asyncio
import hashlib
import json
import os
import re
import shutil
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urljoin, urlsplit

from localgem.kit import process
from localgem.kit.addresses import with_scheme
from localgem.kit.formatting import shorten, size
from localgem.kit.language import for_model, joined, tr
from localgem.kit.web import Refused
from localgem.skill import Context, Problem

from . import files as packing
from .files import LARGEST_SOURCE, Files

INDEXED = "index:"
WELL_KNOWN = "/.well-known/agent-skills/index.json"
LARGEST_SKILL = 20_000_000
DOWNLOADS = (".zip", ".skill", ".tar.gz", ".tgz", ".md")
# The address of a folder or a SKILL.md, as copied from a browser on GitHub or GitLab.
BROWSED = re.compile(r"(https?://[^/]+/[^/]+/.+?)(?:/-)?/(?:tree|blob)/([^/]+)(.*?)(?:/SKILL\.md)?")
SKILL_FILE = re.compile(rb"PK|\x1f\x8b|\xff\xfe|(\xef\xbb\xbf)?\s*---")
CLONE_SECONDS = 180


@dataclass(frozen=True)
class Listed:
    """An entry of an Agent Skills discovery index."""

    name: str
    description: str
    url: str
    digest: str


def is_address(source: str) -> bool:
    return source.lower().startswith(("https://", "http://"))


def in_words(ctx: Context, source: str) -> str:
    if is_address(source) or source.startswith(INDEXED):
        return shorten(source.replace(INDEXED, "your index's ", 1), 200)
    return ctx.folders.original_name(ctx.folders.resolve(source))


async def obtain(ctx: Context, source: str, name: str) -> Files:
    """The files of one skill. `name` chooses, where the source has several."""
    if source.startswith(INDEXED):
        found = await _from_index(ctx, source.removeprefix(INDEXED))
    elif not is_address(source):
        found = await asyncio.to_thread(_from_disk, ctx, source)
    elif content := await _download(ctx, source):
        found = await asyncio.to_thread(packing.from_bytes, content)
    else:
        found = await _from_git(ctx, source)
    return await asyncio.to_thread(_choose, found, name)


def indexes(ctx: Context) -> list[str]:
    sites = map(with_scheme, ctx.settings.get_list("LOCALGEM_SKILL_INDEXES"))
    return [site if site.endswith(".json") else site.rstrip("/") + WELL_KNOWN for site in sites]


async def read_indexes(ctx: Context) -> tuple[list[Listed], list[str]]:
    """What they list, and why any could not be read. Nothing of a query is sent to them."""
    listed, faults = [], []

    async def read(url: str) -> None:
        try:
            page = await ctx.network.get(url, timeout=15)
            for entry in json.loads(page.body)["skills"]:
                name, about, digest = (str(entry[k]) for k in ("name", "description", "digest"))
                listed.append(Listed(name, about, urljoin(page.url, entry["url"]), digest))
        except Problem as problem:
            faults.append(str(problem))
        except (ValueError, KeyError, TypeError):
            faults.append(tr("{address} is not an Agent Skills index of version 0.2.", address=url))

    await asyncio.gather(*map(read, indexes(ctx)))
    return listed, faults


def _from_disk(ctx: Context, source: str) -> Files:
    path = ctx.folders.resolve(source)
    if path.is_dir():
        return packing.from_folder(path, ctx.folders.is_private)
    if ctx.folders.existing_file(source).stat().st_size > LARGEST_SOURCE:
        raise Problem(
            tr(
                "{source} is over {size}. Give the skill's own folder.",
                source=source,
                size=size(LARGEST_SOURCE),
            )
        )
    return packing.from_bytes(path.read_bytes())


async def _download(ctx: Context, source: str) -> bytes:
    """Nothing, for what may be a repository. With no suffix, the first bytes tell."""
    path = urlsplit(source).path.lower()
    if BROWSED.fullmatch(source) or path.endswith(".git"):
        return b""
    # No repository's address has a query.
    is_file = path.endswith(DOWNLOADS) or urlsplit(source).query
    with nullcontext() if is_file else suppress(Refused):
        page = await ctx.network.get(source, max_bytes=LARGEST_SOURCE, timeout=120)
        if is_file or SKILL_FILE.match(page.body):
            return page.body
    return b""


async def _from_index(ctx: Context, name: str) -> Files:
    listed, faults = await read_indexes(ctx)
    entry = next((entry for entry in listed if entry.name == name), None)
    if entry is None:
        raise Problem(
            joined(
                " ",
                [
                    tr("No index lists {name!r}.", name=name) + for_model("Try skills.search."),
                    *faults,
                ],
            )
        )
    page = await ctx.network.get(entry.url, max_bytes=LARGEST_SOURCE, timeout=120)
    if entry.digest.lower() != f"sha256:{hashlib.sha256(page.body).hexdigest()}":
        raise Problem(
            tr("The download of {name} is not the file that its index lists. Try later.", name=name)
        )
    return await asyncio.to_thread(packing.from_bytes, page.body)


async def _from_git(ctx: Context, source: str) -> Files:
    if not shutil.which("git"):
        raise Problem(tr("git is not installed. Install it, or send the skill as a zip."))
    browsed = BROWSED.fullmatch(source)
    url, branch, inside = browsed.groups() if browsed else (source, "", "")
    parts = urlsplit(url)
    if not re.fullmatch(r"[\w.-]+(:\d{1,5})?", parts.netloc, re.ASCII):
        raise Problem(tr("Give a plain https address. Clone a private repository yourself first."))
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    addresses = [f"[{a}]" if ":" in a else a for a in await ctx.network.resolve(host, port)]
    # Git goes only to the addresses that were checked, and without the owner's logins.
    settings = [f"http.curloptResolve={host}:{port}:{','.join(addresses)}", "credential.helper="]
    settings += ["http.followRedirects=false", "http.extraHeader=", "http.cookieFile="]
    settings += ["protocol.allow=never", f"protocol.{parts.scheme}.allow=always"]
    options = [word for setting in settings for word in ("-c", setting)]
    clone = ["clone", "--quiet", "--bare", "--depth=1", *([f"--branch={branch}"] if branch else [])]
    with TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        await _git(ctx, scratch, *options, *clone, "--", url, "clone")
        # Filters such as LFS would run programs, and fetch from hosts that the repository names.
        packing.write({"info/attributes": b"* -filter -text\n"}, scratch / "clone")
        tree = f"HEAD:{unquote(inside).strip('/')}"
        await _git(ctx, scratch, "--git-dir=clone", "archive", "--output=tree.zip", tree)
        return await asyncio.to_thread(
            lambda: packing.from_bytes((scratch / "tree.zip").read_bytes())
        )


async def _git(ctx: Context, folder: Path, *words: str) -> None:
    # The owner's logins are in their home folder, and behind these variables.
    blank = dict.fromkeys(("HOME", "XDG_CONFIG_HOME"), str(folder))
    blank |= dict.fromkeys(("GIT_CONFIG_GLOBAL", "NETRC"), os.devnull)
    blank |= dict.fromkeys(("GIT_ASKPASS", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"), "")
    finished = await process.run(
        ["git", *words],
        cwd=folder,
        timeout=CLONE_SECONDS,
        hide=ctx.settings.owners_secrets,
        variables=blank,
    )
    if finished.exit_code != 0:
        why = shorten(finished.output, 300) or tr("it took too long")
        raise Problem(
            tr("git could not get it ({why}). Check the address, or send a zip.", why=why)
        )


def _choose(found: Files, name: str) -> Files:
    marks = [PurePosixPath(p) for p in found if PurePosixPath(p).name.lower() == "skill.md"]
    # A SKILL.md inside another skill is one of that skill's own files.
    folders = {mark.parent for mark in marks}
    outermost = [mark for mark in marks if not folders.intersection(mark.parent.parents)]
    if not marks:
        raise Problem(tr("It holds no SKILL.md, so it is not an Agent Skill."))
    if len(outermost) > 1 or name:
        named = [m for m in marks if m.parent.name.lower() == name.lower()]
        outermost = named[:1] if name and named else outermost
    if len(outermost) > 1:
        names = ", ".join(sorted({mark.parent.name for mark in outermost})[:200])
        raise Problem(tr("It holds several skills. Choose one with `name`: {names}.", names=names))
    [mark] = outermost
    paths = (PurePosixPath(path) for path in found)
    files = {
        "SKILL.md" if path == mark else str(path.relative_to(mark.parent)): found[str(path)]
        for path in paths
        if path.is_relative_to(mark.parent)
    }
    if sum(map(len, files.values())) > LARGEST_SKILL:
        raise Problem(
            tr(
                "A skill can hold {size} at most. Leave out its large files.",
                size=size(LARGEST_SKILL),
            )
        )
    if len({path.casefold() for path in files}) < len(files):
        raise Problem(tr("Two of its files differ only in letter case. Rename one."))
    if files.keys() & {str(parent) for path in files for parent in PurePosixPath(path).parents}:
        raise Problem(tr("One of its names is both a file and a folder. Rename one."))
    return files
