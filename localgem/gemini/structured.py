"""A single model call whose answer has a declared type."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar, cast

from localgem.gemini import steps
from localgem.gemini.client import Gemini, Request
from localgem.gemini.failures import GeminiFailure, Trouble
from localgem.gemini.models import Role
from localgem.language import tr
from localgem.store.tables import Json

T = TypeVar("T")

LONGEST_ANSWER = 8192


async def ask_model(
    gemini: Gemini,
    purpose: str,
    instructions: str,
    content: Sequence[str | Json],
    answer: type[T],
    role: Role = "lite",
    turn_id: int | None = None,
) -> T:
    asked = [steps.user_input(*content)]
    request = Request(
        purpose, asked, role, instructions, max_output_tokens=LONGEST_ANSWER, turn_id=turn_id
    )
    if answer is str:
        return cast(T, (await gemini.generate(request)).text)
    from pydantic import TypeAdapter, ValidationError

    shape = TypeAdapter(answer)
    wanted = {"type": "text", "mime_type": "application/json", "schema": shape.json_schema()}
    reply = await gemini.generate(replace(request, response_format=wanted))
    try:
        return shape.validate_json(reply.text)
    except ValidationError as error:
        raise GeminiFailure(Trouble.UNKNOWN, detail=tr("an answer in the wrong form")) from error
