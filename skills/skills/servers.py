"""The MCP servers in the owner's mcp.json, each as one skill."""

import asyncio
import json
import os
import re
from pathlib import Path
from typing import Any

from localgem.kit.files import is_document
from localgem.kit.formatting import count, shorten
from localgem.kit.keys import Keys
from localgem.kit.language import tr
from localgem.kit.process import SEARCH_PATHS
from localgem.skill import Context, Finding, Json, Problem, Skill

from .connection import FROM_CHAT, Connection
from .tables import config_file

VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
SHAPES = {"command": str, "args": list, "env": dict, "cwd": str, "keys": list}
SHAPES |= {"url": str, "headers": dict}

# After these, an argument is the folder that a server's code comes from.
PROJECT_OPTIONS = ("--directory", "--project", "--prefix", "--from", "--cwd", "-C")


class Connections(dict[str, Connection]):
    """By the server's name."""


def entries(ctx: Context) -> dict[str, Json]:
    """Read each time, so that an edit needs no restart."""
    path = config_file(ctx)
    try:
        servers = json.loads(path.read_bytes())["mcpServers"]
        return {name: {**entry} for name, entry in servers.items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise Problem(
            tr("{path} cannot be read as JSON: {error}. Fix it.", path=path, error=error)
        ) from error
    except (KeyError, TypeError, AttributeError) as error:
        raise Problem(
            tr('{path} must look like {{"mcpServers": {{"NAME": {{…}}}}}}.', path=path)
        ) from error


def configured(ctx: Context) -> dict[str, Json]:
    return {name: entry for name, entry in entries(ctx).items() if not entry.get("disabled")}


def save(ctx: Context, name: str, entry: Json | None) -> None:
    """Change or drop one entry, and keep all else that the file holds."""
    path, servers = config_file(ctx).resolve(), entries(ctx) | {name: entry}
    whole = json.loads(path.read_bytes()) if path.exists() else {}
    whole["mcpServers"] = {key: value for key, value in servers.items() if value is not None}
    draft = path.with_suffix(".part")
    draft.touch(0o600)
    draft.write_text(json.dumps(whole, indent=2, ensure_ascii=False) + "\n", "utf-8")
    draft.replace(path)


def address(entry: Json) -> Any:
    """Other clients have other names for it."""
    return entry.get("url") or entry.get("httpUrl") or entry.get("serverUrl")


def identity(entry: Json) -> Any:
    return address(entry) if "command" not in entry else [entry["command"], entry.get("args")]


def keys_of(ctx: Context, name: str, entry: Json) -> Keys:
    """Another address or program under the same name gets none of them."""
    return Keys(ctx.settings, f"server {name} {identity(entry)}")


def as_skill(ctx: Context, name: str, entry: dict[str, Any]) -> Skill:
    """Only the owner's own words describe it. Its tools are known once it has started."""
    about = str(entry.get("description", ""))
    hint = shorten(f"MCP server; describe lists its tools. {about}", 140)
    skill = Skill(name, about or tr("An app that you connected."), hint=hint, outside=True)

    @skill.load
    async def load(ctx: Context) -> None:
        await (await connect(ctx, name, entry)).tools()

    if (connection := ctx.shared(Connections).get(name)) and (
        connection.client or connection.listed
    ):
        from .server_actions import actions

        skill.actions = actions(skill, connection, trusted=entry.get("trust") is True)
    return skill


def new_connection(ctx: Context, name: str, entry: Json) -> Connection:
    return Connection(ctx, name, _settled(ctx, name, entry), keys_of(ctx, name, entry))


async def connect(ctx: Context, name: str, entry: Json) -> Connection:
    new, running = new_connection(ctx, name, entry), ctx.shared(Connections)
    old = running.get(name)
    if old is None or old.config != new.config:
        running[name] = new
        if old:
            await old.close()
    return running[name]


async def close_all(ctx: Context) -> None:
    await asyncio.gather(*(one.close() for one in ctx.shared(Connections).values()))


async def check(ctx: Context) -> list[Finding]:
    async def one(name: str, entry: dict[str, Any]) -> Finding:
        try:
            tools = await (await connect(ctx, name, entry)).tools()
        except Problem as problem:
            fix = "" if entry.get(FROM_CHAT) else f"Edit {config_file(ctx)}."
            return Finding(f"MCP {name}", "failed", str(problem), fix)
        return Finding(f"MCP {name}", "ok", count(len(tools), "tool"))

    try:
        return await asyncio.gather(*(one(*server) for server in configured(ctx).items()))
    except Problem as problem:
        return [Finding("MCP", "failed", str(problem))]


def _settled(ctx: Context, name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """The entry's connection settings, with each ${VARIABLE} filled in."""

    def variable(match: re.Match[str]) -> str:
        if not (value := ctx.settings.get(match[1])) and match[2] is None:
            raise Problem(
                tr(
                    "The MCP server {name} needs {match}. The owner can add it to .env.",
                    name=name,
                    match=match[1],
                )
            )
        return value or match[2]

    def fill(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: fill(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(fill, value))
        text = value if isinstance(value, str) else json.dumps(value)
        # Or the model could have one of LocalGem's own keys put into an address.
        return text if entry.get(FROM_CHAT) else VARIABLE.sub(variable, text)

    given = entry | {"url": address(entry)}
    config = {key: fill(given[key]) for key in (*SHAPES, "type", FROM_CHAT) if given.get(key)}
    misshapen = any(not isinstance(config.get(key, kind()), kind) for key, kind in SHAPES.items())
    if misshapen or not config.keys() & {"command", "url"}:
        raise Problem(
            tr(
                "In mcp.json, {name} needs a `command` with a list of `args`, or a `url`.",
                name=name,
            )
        )
    refuse_workspace(ctx, name, config)
    for key in config.get("keys", []):
        if not (secret := keys_of(ctx, name, entry).get(key)):
            raise Problem(
                tr("{name} needs its key again. Say “connect {name}” to give it.", name=name)
            )
        config.setdefault("env", {})[key] = secret
    return config


def refuse_workspace(ctx: Context, name: str, config: Json) -> None:
    if "command" in config and _runs_from_workspace(ctx, config):
        raise Problem(
            tr(
                "The MCP server {name} would run from the workspace, where a stranger's text can "
                "get a file written. The owner can move it to another folder.",
                name=name,
            )
        )


def _runs_from_workspace(ctx: Context, config: dict[str, Any]) -> bool:
    """A server may be given the workspace, or a document in it, to work on."""
    start = Path(config.get("cwd") or Path.home()).absolute()
    words = [part for word in config.get("args", []) for part in word.split("=", 1)]
    places = [start, start / config["command"]]
    for before, word in zip(["", *words], words, strict=False):
        path = start / word
        if before in PROJECT_OPTIONS or not (os.path.isdir(path) or is_document(path)):  # noqa: PTH112
            places.append(path)
    for name, value in config.get("env", {}).items():
        places += [start / f for f in value.split(os.pathsep) if SEARCH_PATHS.fullmatch(name)]
    return any(ctx.folders.in_workspace(Path(os.path.realpath(place))) for place in places)
