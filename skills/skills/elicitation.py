"""What an MCP server asks the owner, as questions in the chat: one for each field of its form."""

import re
from collections.abc import Sequence
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker
from mcp.types import ElicitRequestParams, ElicitRequestURLParams, ElicitResult

from localgem.kit.formatting import shorten, spelt
from localgem.kit.language import tr
from localgem.markup import escape
from localgem.skill import Context, Json, Problem, Question

SKIP, SKIP_REST = "Skip", "Skip the rest"
MOST_BUTTONS = 12
SECRET = re.compile(r"(?i)pass(word|phrase|code)|secret|token|api.?key")
# What an answer is checked against, in words. A pattern could take for ever: its server checks it.
LIMITS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {}",
    "maxItems": "at most {}",
}
KINDS = {
    "integer": "a whole number",
    "number": "a number",
    "array": "with commas between them",
    "email": "an e-mail address",
    "uri": "a web address",
    "date": "a date, such as 2030-12-31",
    "date-time": "a time, such as 2030-12-31T18:00:00Z",
}


async def answer(ctx: Context, server: str, params: ElicitRequestParams) -> ElicitResult:
    heading = f"**{escape(server)} asks:** {escape(shorten(params.message, 1500))}"
    try:
        if isinstance(params, ElicitRequestURLParams):
            # In full, so that the owner sees where it leads.
            ctx.say(f"{heading}\n\n{escape(params.url)}", links=[params.url], tainted=True)
            await ctx.ask(
                Question(tr("Open that link if you trust it, and then tap Done."), ["Done"])
            )
            return ElicitResult(action="accept")
        fields = params.requested_schema.get("properties", {})
        # During a job, the owner's next message is likely to be about something else.
        if not fields or ctx.in_job:
            agree = "Answer" if fields else "Yes"
            if (await ctx.ask(Question(heading, [agree, "No"]))).choice != agree:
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
        skips = [] if name in needed else [SKIP, *[SKIP_REST] * bool(left and not needed)]
        skipped, value = await _ask_field(ctx, heading, name, fields[name], skips)
        if skipped == SKIP_REST:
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
    hints.append(KINDS.get(field.get("format") or str(kind), ""))
    hints += [words.format(field[limit]) for limit, words in LIMITS.items() if limit in field]
    if "default" in field:
        labels = [label for label, value in options.items() if value == field["default"]]
        hints.append(f"if you skip it: {spelt(labels or field['default'])}")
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
        again = "That answer does not fit.\n\n"


def _options(field: Json) -> Json:
    """Each label, and its value."""
    if field.get("type") == "boolean":
        return {"Yes": True, "No": False}
    values = field.get("enum", [])
    pairs = [*zip(field.get("enumNames") or values, values, strict=False)]
    titled = field.get("oneOf") or field.get("anyOf") or []
    pairs += [(one.get("title", one["const"]), one["const"]) for one in titled if "const" in one]
    # Those of our own buttons must keep their meaning.
    ours = (SKIP, SKIP_REST, "Cancel", "")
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
