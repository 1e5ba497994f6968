"""Steps, the units of an Interactions request and reply, kept as plain JSON."""

import base64
import json
from dataclasses import dataclass, field

from localgem.store.tables import Json


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def media_block(mime_type: str, content: bytes) -> Json:
    family = mime_type.partition("/")[0]
    kind = family if family in ("image", "audio", "video") else "document"
    return {"type": kind, "mime_type": mime_type, "data": base64.b64encode(content).decode()}


def user_input(*content: str | Json) -> Json:
    blocks = [text_block(part) if isinstance(part, str) else part for part in content]
    return {"type": "user_input", "content": blocks}


def model_output(text: str) -> Json:
    return {"type": "model_output", "content": [text_block(text)]}


def function_result(call: Json, content: list[Json], *, is_error: bool = False) -> Json:
    step = {"type": "function_result", "call_id": call["id"], "name": call["name"]}
    return step | {"result": content} | ({"is_error": True} if is_error else {})


@dataclass
class Reply:
    """What the model produced, built up from the events of its stream."""

    steps: list[Json] = field(default_factory=list)
    status: str = ""
    usage: Json = field(default_factory=dict)
    error: Json | None = None
    _open: dict[int, Json] = field(default_factory=dict)
    _arguments: dict[int, str] = field(default_factory=dict)

    @property
    def blocks(self) -> list[Json]:
        """The visible output. Thoughts are not part of it."""
        outputs = (step for step in self.steps if step["type"] == "model_output")
        return [block for step in outputs for block in step.get("content", [])]

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")

    @property
    def calls(self) -> list[Json]:
        return [step for step in self.steps if step["type"] == "function_call"]

    @property
    def searches(self) -> list[str]:
        asked = (step for step in self.steps if step["type"] == "google_search_call")
        return [query for step in asked for query in step.get("arguments", {}).get("queries", [])]

    def take(self, event: Json) -> None:
        match event.get("event_type"):
            case "step.start":
                self._open[event["index"]] = event["step"]
                self.steps.append(event["step"])
            case "step.delta":
                self._extend(event["index"], event["delta"])
            case "interaction.completed":
                self._complete(event["interaction"])
            case "error":
                self.error = event.get("error") or {}

    def _extend(self, index: int, delta: Json) -> None:
        step = self._open[index]
        match delta.get("type"):
            case "text":
                _last_text(step)["text"] += delta.get("text", "")
            case "text_annotation_delta":
                _last_text(step).setdefault("annotations", []).extend(delta.get("annotations", []))
            case "arguments_delta":
                self._arguments[index] = self._arguments.get(index, "") + delta.get("arguments", "")
            case "thought_summary":
                step.setdefault("summary", []).append(delta.get("content", {}))
            case "image" | "audio" | "video" | "document":
                step.setdefault("content", []).append(delta)
            case _:
                step.update({key: value for key, value in delta.items() if key != "type"})

    def _complete(self, interaction: Json) -> None:
        self.status = interaction.get("status") or "completed"
        self.usage = interaction.get("usage") or {}
        for index, arguments in self._arguments.items():
            try:
                self._open[index]["arguments"] = json.loads(arguments or "{}")
            except ValueError:
                self.error = {"code": "malformed_function_call"}
        # Gemini refuses empty text in a request, even text that it sent itself.
        for step in self.steps:
            for key in {"content", "summary"} & step.keys():
                step[key] = [b for b in step[key] or [] if b and b.get("text", "x").strip()]
                if not step[key]:
                    del step[key]
        self.steps = [s for s in self.steps if s["type"] != "model_output" or "content" in s]


def _last_text(step: Json) -> Json:
    content: list[Json] = step.setdefault("content", [])
    if not content or content[-1]["type"] != "text":
        content.append(text_block(""))
    return content[-1]
