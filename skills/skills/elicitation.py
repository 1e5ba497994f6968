"""What an MCP server asks the owner, as questions in the chat: one for each field of its form."""

import re
from collections.abc import Sequence
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker
from mcp.types import ElicitRequestParams, ElicitRequestURLParams, ElicitResult

from localgem.kit.formatting import shorten, spelt
from localgem.kit.language import tr, tr_later
from localgem.markup import escape
from localgem.skill import Context, Json, Problem, Question

SKIP, SKIP_REST = tr_later("Skip"), tr_later("Skip the rest")
MOST_BUTTONS = 12
SECRET = re.compile(r"(?i)pass(word|phrase|code)|secret|token|api.?key")
# What an answer is checked against, in words. A pattern could take for ever: its server checks it.
LIMITS = {
    "minimum": tr_later("at least {limit}"),
    "maximum": tr_later("at most {limit}"),
    "minLength": tr_later("at least {limit} characters"),
    "maxLength": tr_later("at most {limit} characters"),
    "minItems": tr_later("at least {limit}"),
    "maxItems": tr_later("at most {limit}"),
}
KINDS = {
    "integer": tr_later("a whole number"),
    "number": tr_later("a number"),
    "array": tr_later("with commas between them"),
    "email": tr_later("an e-mail address"),
    "uri": tr_later("a web address"),
    "date": tr_later("a date, such as 2030-12-31"),
    "date-time": tr_later("a time, such as 2030-12-31T18:00:00Z"),
}


async def answer(ctx: Context, server: str, params: ElicitRequestParams) -> ElicitResult:
    heading = tr(
        "**{server} asks:** {question}",
        server=escape(server),
        question=escape(shorten(params.message, 1500)),
    )
    try:
        if isinstance(params, ElicitRequestURLParams):
            # In full, so that the owner sees where it leads.
            ctx.say(f"{heading}\n\n{escape(params.url)}", links=[params.url], tainted=True)
            await ctx.ask(
                Question(tr("Open that link if you trust it, and then tap Done."), [tr("Done")])
            )
            return ElicitResult(action="accept")
        fields = params.requested_schema.get("properties", {})
        # During a job, the owner's next message is likely to be about something else.
        if not fields or ctx.in_job:
            agree = tr("Answer") if fields else tr("Yes")
            if (await ctx.ask(Question(heading, [agree, tr("No")]))).choice != agree:
                return ElicitResult(action="decline")
        required = params.requested_schema.get("required", [])
        return ElicitResult(action="accept", content=await _fill(ctx, heading, fields, required))
    except Problem:
        return ElicitResult(action="cancel")


async def _fill(ctx: Context, heading: str, fields: Json, required: Sequence[str]) -> Json:
    content = {name: field["default"] for name, field in fields.items() if "default" in field}
    left = list(fields)
    while left:
        name = left.pop(0)
        needed = set(required) - content.keys()
        skips = [] if name in needed else [tr(SKIP), *[tr(SKIP_REST)] * bool(left and not needed)]
        skipped, value = await _ask_field(ctx, heading, name, fields[name], skips)
        if skipped == tr(SKIP_REST):
            break
        if not skipped:
            content[name] = value
    return content


async def _ask_field(
    ctx: Context, heading: str, name: str, field: Json, skips: list[str]
) -> tuple[str, Any]:
    """The button by which it was skipped, or else its value."""
    options, kind = _options(field.get("items", field)), field.get("type")
    as_buttons = kind != "array" and len(options) <= MOST_BUTTONS
    hints = [] if as_buttons else [", ".join(options)]
    hints.append(tr(KINDS.get(field.get("format") or str(kind), "")))
    hints += [
        tr(words, limit=str(field[limit])) for limit, words in LIMITS.items() if limit in field
    ]
    if "default" in field:
        labels = [label for label, value in options.items() if value == field["default"]]
        hints.append(tr("if you skip it: {value}", value=spelt(labels or field["default"])))
    about = ": ".join(filter(None, [field.get("title") or name, field.get("description")]))
    hint = "; ".join(filter(None, hints))
    text = f"{heading}\n\n{escape(shorten(about, 500))}" + f" ({escape(hint)})" * bool(hint)
    secret = kind == "string" and not options and bool(SECRET.search(name))
    choices, again = [*(options if as_buttons else ()), *skips], ""
    schema = {key: field[key] for key in (*LIMITS, "format") if key in field}
    validator = Draft202012Validator(schema, format_checker=FormatChecker())
    while True:
        given = await ctx.ask(Question(again + text, choices, "secret" if secret else "text"))
        if given.choice in skips:
            return given.choice, None
        if secret:
            ctx.settings.hide(given.typed)
        try:
            if validator.is_valid(value := _read(given.choice or given.typed, kind, options)):
                return "", value
        except (ValueError, KeyError):
            pass
        again = tr("That answer does not fit.") + "\n\n"


def _options(field: Json) -> Json:
    """Each label, and its value."""
    if field.get("type") == "boolean":
        return {tr("Yes"): True, tr("No"): False}
    values = field.get("enum", [])
    pairs = [*zip(field.get("enumNames") or values, values, strict=False)]
    titled = field.get("oneOf") or field.get("anyOf") or []
    pairs += [(one.get("title", one["const"]), one["const"]) for one in titled if "const" in one]
    # Those of our own buttons must keep their meaning.
    ours = (tr(SKIP), tr(SKIP_REST), tr("Cancel"), "Cancel", "")
    return {f"“{label}”" if label in ours else str(label): value for label, value in pairs}


def _read(text: str, kind: str | None, options: Json) -> Any:
    text = text.strip()
    if kind == "array":
        return [_read(part, None, options) for part in text.split(",")]
    if options:
        folded = {label.casefold(): value for label, value in options.items()}
        return options[text] if text in options else folded[text.casefold()]
    if kind == "number" and re.fullmatch(r"-?\d*\.\d+", text):
        return float(text)
    return int(text) if kind in ("integer", "number") else text
