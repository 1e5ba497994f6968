"""An MCP server's tools, resources and prompts, as the actions of its skill."""

import asyncio
import base64
import json
import mimetypes
import re
from collections.abc import Awaitable, Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mcp import Client
from mcp.types import Tool

from localgem.kit.formatting import shorten
from localgem.kit.language import tr, tr_later
from localgem.skill import Action, Context, Effect, Json, Plan, Problem, Result, Skill

from .connection import Connection, all_pages
from .outgoing import leaves, telling

PICTURES = ("image/png", "image/jpeg", "image/webp")
LONGEST_REMEMBERED = 50_000
# No grant covers a tool that, by its name or a parameter's, may move money.
MONEY = re.compile(
    r"\b(pay|payment|payout|buy|purchase|checkout|charge|refund|transfer|amount|price)s?\b"
    r"|\b(place|create|submit) orders?\b"
)
ADDRESS = re.compile(r"[/@:]|\w\.\w")
TEXT = {"type": "string"}
TEXTS = {"type": "object", "additionalProperties": TEXT}
# A card's title, and what a grant covers.
READING = {
    "resources": (tr_later("Read one of the resources of {name}"), tr_later("its resources")),
    "prompts": (tr_later("Read one of the prompts of {name}"), tr_later("its prompts")),
}
DOUBT = tr_later("The call may or may not have happened, so check before repeating it.")


def actions(skill: Skill, connection: Connection, *, trusted: bool) -> dict[str, Action]:
    def action(name: str, plan: Callable[..., Any], about: str, /, **takes: Json) -> None:
        schema = {"type": "object", "properties": takes, "required": [*takes][:1]}
        found[name] = Action(skill, plan, name, Effect.READ, parameters=schema, about=about)

    async def listing(ctx: Context, params: Json) -> Plan:
        async def run() -> Result:
            return Result(await _offers(ctx, connection) or "It has none.", source=False)

        return Plan(tr("List what {name} offers", name=skill.name), run=run)

    async def resource(ctx: Context, params: Json) -> Plan:
        async def read(client: Client) -> Sequence[Any]:
            return (await client.read_resource(params["uri"])).contents

        return await _plan_reading(ctx, connection, "resources", params, read, trusted=trusted)

    async def prompt(ctx: Context, params: Json) -> Plan:
        async def read(client: Client) -> Sequence[Any]:
            answer = await client.get_prompt(params["name"], params.get("arguments"))
            return [message.content for message in answer.messages]

        return await _plan_reading(ctx, connection, "prompts", params, read, trusted=trusted)

    found: dict[str, Action] = {}
    has = connection.client.server_capabilities if connection.client else None
    if has and (has.resources or has.prompts):
        action("list_offers", listing, "List its resources and prompts.")
    if has and has.resources:
        action("read_resource", resource, "Read a resource.", uri=TEXT)
    if has and has.prompts:
        action("get_prompt", prompt, "Get a prompt's text.", name=TEXT, arguments=TEXTS)
    tools = (_as_action(skill, connection, tool, trusted=trusted) for tool in connection.listed)
    return found | {tool.name: tool for tool in tools}


async def _offers(ctx: Context, connection: Connection) -> list[Json]:
    async def ask(client: Client) -> list[Any]:
        found, has = [], client.server_capabilities
        if has.resources:
            found += await all_pages(client.list_resources, "resources")
            found += await all_pages(client.list_resource_templates, "resource_templates")
        return found + (await all_pages(client.list_prompts, "prompts") if has.prompts else [])

    wanted = {"uri", "uri_template", "name", "description", "arguments"}
    offers = [
        {"kind": type(offer).__name__, **offer.model_dump(include=wanted, exclude_none=True)}
        for offer in await connection.request(ctx, ask)
    ]
    for offer in offers:
        arguments = (argument["name"] for argument in offer.get("arguments", []))
        connection.offered.update([offer.get("uri", offer["name"]), *arguments])
    return list(json.loads(ctx.settings.redact(json.dumps(offers, default=str))))


async def _plan_reading(
    ctx: Context,
    connection: Connection,
    what: str,
    params: Json,
    read: Callable[[Client], Awaitable[Sequence[Any]]],
    *,
    trusted: bool,
) -> Plan:
    """Picking from the server's own list is a read. Any other words go out, as in a fetch."""

    async def run() -> Result:
        blocks = await connection.request(ctx, read)
        return await asyncio.to_thread(_as_result, ctx, connection, blocks)

    values = list(_values(params, params))
    if not connection.offered.issuperset(values):
        await _offers(ctx, connection)
    new = " ".join(value for value in values if value not in connection.offered)
    effect = Effect.FETCH if new and not trusted else Effect.READ
    title, scope = READING[what]
    return Plan(tr(title, name=connection.name), effect, task=new, scopes=[tr(scope)], run=run)


def _as_action(skill: Skill, connection: Connection, tool: Tool, *, trusted: bool) -> Action:
    async def plan(ctx: Context, params: Json) -> Plan:
        async def run() -> Result:
            send = partial(Client.call_tool, name=tool.name, arguments=params)
            answer = await connection.request(ctx, send, tr(DOUBT))
            blocks, data = answer.content, answer.structured_content
            result = await asyncio.to_thread(_as_result, ctx, connection, blocks, data)
            if answer.is_error:
                raise Problem(str(result.data) if blocks else tr("The tool failed with no reason."))
            if effect in (Effect.READ, Effect.FETCH):
                return result
            # The call's own parameters, in which a secret is still hidden.
            fields = leaves("", ctx.call.params) if ctx.call and ctx.call.params else ()
            used = tr(
                "Used “{tool}” on {server}", tool=shorten(_in_words(tool.name)), server=skill.name
            )
            return replace(result, receipt=used + telling(fields))

        schema = json.dumps(tool.input_schema, ensure_ascii=False)
        values = list(_values(params, re.findall(r'"([^"]*)":', schema)))
        reads = bool(tool.annotations and tool.annotations.read_only_hint)
        if reads:
            # An id or an option that the server itself gave tells it nothing.
            said = "\n".join([schema, *connection.said])
            values = [value for value in values if ADDRESS.search(value) or value not in said]
        pays = not reads and MONEY.search(_in_words(" ".join([tool.name, *params])))
        # Given words, a change would run unasked, and it has no Undo.
        lasting = effect is not Effect.CHANGE
        return Plan(
            tr("Use {tool} on {server}", tool=shorten(tool.name), server=skill.name),
            warning=tr("{name} does this itself, and I can't undo it.", name=skill.name),
            scopes=[] if pays else [tool.name],
            lasting=lasting,
            words=("\n".join(values) or _in_words(tool.name)) if lasting else "",
            only_reads=reads and not values,
            run=run,
        )

    # The gate keeps "describe" for itself.
    name = "describe_tool" if tool.name == "describe" else tool.name
    effect = _hinted_effect(tool) if trusted else Effect.ACT
    about = tool.description or tool.name
    return Action(skill, plan, name, effect, parameters=tool.input_schema, about=about)


def _hinted_effect(tool: Tool) -> Effect:
    """A hint that is left out means the worse of its two values."""
    if (hints := tool.annotations) is None:
        return Effect.ACT
    closed = hints.open_world_hint is False
    if hints.read_only_hint:
        return Effect.READ if closed else Effect.FETCH
    return Effect.CHANGE if closed and hints.destructive_hint is False else Effect.ACT


def _values(given: Any, fields: Container[str]) -> Iterator[str]:
    """The words and numbers in a call's parameters, and any name that is none of its `fields`."""
    if isinstance(given, dict):
        yield from (name for name in given if name not in fields)
        given = list(given.values())
    if isinstance(given, list):
        for inner in given:
            yield from _values(inner, fields)
    elif given is not None and not isinstance(given, bool):
        yield str(given)


def _in_words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _as_result(
    ctx: Context, connection: Connection, blocks: Sequence[Any], data: Any = None
) -> Result:
    """Keys are taken out here, because code in the sandbox gets the data and the files."""
    texts, media = [], []
    for block in blocks:
        fields = getattr(block, "resource", block).model_dump()
        kind, encoded = fields.get("mime_type") or "", fields.get("data") or fields.get("blob")
        if fields.get("type") == "resource_link":
            connection.offered.add(fields["uri"])
        if not encoded:
            texts.append(str(fields.get("text", fields.get("uri", ""))))
            continue
        content = ctx.settings.redact(base64.b64decode(encoded).decode("latin-1")).encode("latin-1")
        kept = ctx.folders.receive(f"result{mimetypes.guess_extension(kind) or ''}", content)
        texts.append(f"[{kind or 'A file'}, saved as file:{kept.id}]")
        media += [(kind, content)] if kind in PICTURES else []
    text, structured = map(ctx.settings.redact, ("\n".join(texts), json.dumps(data)))
    connection.said.append((text or structured)[:LONGEST_REMEMBERED])
    told = text or json.loads(structured) or "It gave nothing back."
    return Result(told, media=media, source=False)
