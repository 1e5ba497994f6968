"""Turns a Bot API request, in any of its encodings, into typed parameters."""

import json
from dataclasses import dataclass, field

from aiohttp import web

from .telegram_rules import Json, bad_request

# A form carries no types. These stay text even when they look like JSON, as "42" does.
TEXT_PARAMETERS = {
    "text",
    "caption",
    "callback_query_id",
    "file_id",
    "inline_message_id",
    "message_effect_id",
    "business_connection_id",
}


@dataclass
class Upload:
    name: str
    data: bytes = field(repr=False)


async def read_params(request: web.Request) -> Json:
    if request.content_type == "application/json":
        try:
            return await request.json()
        except ValueError:
            raise bad_request("can't parse JSON") from None
    params: Json = {}
    for name, value in {**request.query, **await request.post()}.items():
        if isinstance(value, web.FileField):
            with value.file as file:
                params[name] = Upload(value.filename, file.read())
        else:
            params[name] = value if name in TEXT_PARAMETERS else _decode(value)
    return params


def take_attachments(params: Json) -> dict[str, Upload]:
    """Remove the parts that `attach://` references name: they are files, not parameters."""
    media = params.get("media")
    holders = [params, media] if isinstance(media, dict) else [params]
    references = [
        value
        for holder in holders
        for name, value in holder.items()
        if name not in TEXT_PARAMETERS and isinstance(value, str) and value.startswith("attach://")
    ]
    names = {reference: reference.removeprefix("attach://") for reference in references}
    return {reference: params.pop(name) for reference, name in names.items() if name in params}


def _decode(value: str) -> object:
    try:
        return json.loads(value)
    except ValueError:
        return value
