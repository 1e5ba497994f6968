"""Adding and removing MCP servers from the chat."""

import asyncio
import os
import re
import shlex
from contextlib import suppress
from functools import partial
from importlib import import_module
from urllib.parse import urlsplit

from localgem.kit.addresses import with_scheme
from localgem.kit.formatting import count
from localgem.kit.language import tr, tr_later
from localgem.markup import escape
from localgem.skill import Context, Json, Plan, Problem, Question, Result

from . import servers
from .connection import FROM_CHAT, Connection, NeedsSignIn
from .manifest import slug

# Each address is the one in its maker's documentation.
WELL_KNOWN = {
    "notion": "https://mcp.notion.com/mcp",
    "todoist": "https://ai.todoist.net/mcp",
    "linear": "https://mcp.linear.app/mcp",
    "sentry": "https://mcp.sentry.dev/mcp",
    "github": "https://api.githubcopilot.com/mcp/",
}
# Where the owner makes a key, for those whose sign-in is only for programs that they know.
KEY_PAGES = {WELL_KNOWN["github"]: "https://github.com/settings/personal-access-tokens/new"}
REMOTE = tr_later(
    "It will get what I send to its tools. I ask you before I use one, unless you allow it."
)
LOCAL = tr_later(
    "This program will run on your computer whenever it is needed, outside the sandbox. "
    "It can read and change all that you can, so approve only a program that you trust."
)


def plan_connection(ctx: Context, name: str, url: str, command: str, keys: list[str]) -> Plan:
    known = servers.entries(ctx)
    name = name if name in known else slug(name)
    old = known.get(name)
    if not (old and not old.get("disabled")) and name in ctx.skills():
        raise Problem(tr("There is already a skill called {name}. Choose another name.", name=name))
    if url and command:
        raise Problem(tr("Give a url or a command, not both."))
    if command:
        entry = _program(ctx, name, command, keys)
    elif url or (not old and name in WELL_KNOWN):
        entry = _remote(url or WELL_KNOWN[name])
    elif not (entry := old or {}):
        raise Problem(
            tr(
                "I know no address for {name}, only for {well_known}. Give the url of its MCP "
                "server, which its maker's documentation names.",
                name=name,
                well_known=", ".join(WELL_KNOWN),
            )
        )
    same = old is not None and servers.identity(old) == servers.identity(entry)
    if old and same:
        entry = {key: value for key, value in old.items() if key != "disabled"}
        entry |= {"keys": keys} if command and keys else {}

    details, warning = shown(entry), tr(LOCAL if "command" in entry else REMOTE)
    if (address := servers.address(entry)) in KEY_PAGES:
        warning += " " + tr("Next I ask you for an access key, and say where to make one.")
    elif address in WELL_KNOWN.values():
        warning += " " + tr("Next I send you a link to sign in.")
    elif "command" not in entry:
        warning += " " + tr("If it needs a sign-in or a key, I ask for that next.")
    if name in WELL_KNOWN and address != WELL_KNOWN[name]:
        warning += " " + tr(
            "Take care: the address that I know for {name} is {address}",
            name=name,
            address=WELL_KNOWN[name],
        )
    if old and not same:
        details[tr("Replaces")] = "; ".join(shown(old).values())
    return Plan(
        tr("Connect {name} again", name=name) if same else tr("Connect {name}", name=name),
        details=details,
        warning=warning,
        targets={f"server:{name}": name},
        run=partial(_join, ctx, name, entry, old, same=same),
    )


def plan_removal(ctx: Context, name: str) -> Plan | None:
    known = {}
    with suppress(Problem):
        known = servers.configured(ctx)
    name = name if name in known else slug(name)
    if (entry := known.get(name)) is None:
        return None

    async def run() -> Result:
        # What the owner wrote by hand is theirs to delete.
        servers.save(ctx, name, None if entry.get(FROM_CHAT) else entry | {"disabled": True})
        ctx.revoke_grants(name)
        await _drop(ctx, name, entry)
        gone = name not in servers.configured(ctx)
        return Result(receipt=tr("Disconnected {name}", name=name), confirmed=gone, tainted=False)

    return Plan(
        tr("Disconnect {name}", name=name),
        details={},
        warning=tr(
            "I will forget its sign-in and what you allowed it. Jobs that use it will fail."
        ),
        targets={f"server:{name}": name},
        run=run,
    )


def _remote(url: str) -> Json:
    url = with_scheme(url)
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    # A name before an @, or in another alphabet, could make the card show another site.
    plain = re.fullmatch(r"[\w.:\[\]-]+", parts.netloc, re.ASCII) and not re.search(r"\s", url)
    if parts.scheme not in ("http", "https") or not plain:
        raise Problem(tr("Give the server's web address, such as https://example.com/mcp."))
    older = parts.path.rstrip("/").endswith("/sse")
    return {"url": url, FROM_CHAT: True} | ({"type": "sse"} if older else {})


def _program(ctx: Context, name: str, command: str, keys: list[str]) -> Json:
    ctx.household.require_computer()
    if ctx.level_of("system") == "off":
        raise Problem(
            tr("Running programs is turned off. The owner can turn system on: /permissions.")
        )
    if not all(re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) for key in keys):
        raise Problem(tr("`keys` takes only names, such as API_KEY. The owner is asked for each."))
    try:
        program, *args = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise Problem(tr("The command cannot be read: {error}.", error=error)) from error
    entry = {"command": program, "args": args, FROM_CHAT: True} | ({"keys": keys} if keys else {})
    servers.refuse_workspace(ctx, name, entry)
    return entry


def shown(entry: Json) -> dict[str, str]:
    if "command" not in entry:
        url = str(servers.address(entry))
        # The rest of an address that the owner wrote may hold a key.
        site = re.sub(r"^\w+://([^/]*@)?|[/?].*", "", url)
        return {tr("Address"): url if entry.get(FROM_CHAT) else site}
    words = map(str, [entry["command"], *(entry.get("args") or [])])
    keys = (
        {tr("Keys that I will ask you for"): ", ".join(entry["keys"])} if entry.get("keys") else {}
    )
    return {tr("command"): shlex.join(words), **keys}


async def _join(ctx: Context, name: str, entry: Json, old: Json | None, *, same: bool) -> Result:
    """Nothing is kept, and nothing replaced, unless the server answers."""
    await asyncio.to_thread(import_module, ".remote", __package__)
    try:
        for key in entry.get("keys", []):
            wanted = tr("Paste the key {key} for {name}.", key=escape(key), name=escape(name))
            secret = await _ask_for_key(ctx, wanted)
            servers.keys_of(ctx, name, entry).set(key, secret)
        # Not shared yet, since a call to the server that it replaces would close it.
        connection = servers.new_connection(ctx, name, entry)
        if same and (running := ctx.shared(servers.Connections).get(name)):
            connection.refusal = running.refusal
        tools = await _try(ctx, connection)
        servers.save(ctx, name, entry)
    except BaseException:
        if not same:
            servers.keys_of(ctx, name, entry).forget()
        raise
    if not same:
        ctx.revoke_grants(name)
    await _drop(ctx, name, old if old and not same else None)
    return Result(
        f"It is now the skill {name}. Its action describe lists its tools.",
        receipt=tr("Connected {name}, with {tools}", name=name, tools=count(tools, "tool")),
        confirmed=True,
        tainted=False,
    )


async def _try(ctx: Context, connection: Connection) -> int:
    """Sign in if the server wants that, and count its tools."""
    from . import remote

    name, url = connection.name, connection.config.get("url", "")
    try:
        with suppress(NeedsSignIn):
            tools = await connection.tools()
            if not connection.refusal:
                return len(tools)
        await connection.close()
        if page := KEY_PAGES.get(url):
            ctx.say(
                tr("Make a key for **{name}** here:\n\n{page}", name=escape(name), page=page),
                links=[page],
            )
        if page or not await remote.sign_in(ctx, connection):
            wanted = tr("Paste an access key for {name}.", name=escape(name))
            connection.keys.set(remote.KEY, await _ask_for_key(ctx, wanted))
        return len(await connection.tools())
    except NeedsSignIn as error:
        raise Problem(
            tr("{name} did not accept that. Ask me to connect it to try again.", name=name)
        ) from error
    finally:
        await connection.close()


async def _ask_for_key(ctx: Context, request: str) -> str:
    text = request + " " + tr("I delete it from the chat, and the model never sees it.")
    return (await ctx.ask(Question(text, typed="secret"))).typed


async def _drop(ctx: Context, name: str, entry: Json | None) -> None:
    """Close a server's connection, and given its entry, forget its keys."""
    if running := ctx.shared(servers.Connections).pop(name, None):
        await running.close()
    if entry is None:
        return
    keys = servers.keys_of(ctx, name, entry)
    try:
        with suppress(Problem):
            remote = await asyncio.to_thread(import_module, ".remote", __package__)
            await remote.sign_out(ctx, servers.new_connection(ctx, name, entry))
    finally:
        keys.forget()
