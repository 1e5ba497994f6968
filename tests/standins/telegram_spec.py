"""Checks names and types against the published Bot API specification, when it is at hand."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from .evidence import evidence_folder
from .telegram_rules import Json
from .telegram_wire import Upload

# Added to the Bot API after the specification's version.
NEWER_FIELDS = {"sendMessageDraft": [{"name": "can_stop", "types": ["Boolean"], "required": False}]}
PRIMITIVES = {
    "String": (str,),
    "Integer": (int,),
    "Float": (int, float),
    "Boolean": (bool,),
    "InputFile": (Upload,),
}


class Spec:
    """Each check returns its problems, so an empty list means that the value fits."""

    def __init__(self, path: Path) -> None:
        document = json.loads(path.read_bytes())
        self._methods, self._types = document["methods"], document["types"]

    def check_request(self, method: str, params: Json) -> list[str]:
        fields = self._methods[method].get("fields", []) + NEWER_FIELDS.get(method, [])
        return self._check_fields(params, fields, method)

    def check(self, value: Any, type_name: str, path: str = "") -> list[str]:
        path = path or type_name
        mismatch = [f"{path} must be {type_name}"]
        if type_name in PRIMITIVES:
            return [] if type(value) in PRIMITIVES[type_name] else mismatch
        if type_name.startswith("Array of "):
            if not isinstance(value, list):
                return mismatch
            inner = type_name.removeprefix("Array of ")
            return [problem for item in value for problem in self.check(item, inner, f"{path}[]")]
        definition = self._types[type_name]
        if "subtypes" in definition:
            return self._check_any(value, definition["subtypes"], path)
        if not isinstance(value, dict):
            return mismatch
        return self._check_fields(value, definition.get("fields", []), path)

    def _check_any(self, value: Any, type_names: list[str], path: str) -> list[str]:
        return min((self.check(value, name, path) for name in type_names), key=len)

    def _check_fields(self, value: Json, fields: list[Json], path: str) -> list[str]:
        known = {field["name"]: field for field in fields}
        problems = [f"{path}.{name} is unknown" for name in value if name not in known]
        for name, field in known.items():
            if name in value:
                problems += self._check_any(value[name], field["types"], f"{path}.{name}")
            elif field["required"]:
                problems.append(f"{path}.{name} is required")
        return problems


def available_spec() -> Spec | None:
    folder = evidence_folder()
    return _load(folder / "telegram-spec" / "api.min.json") if folder else None


_load = cache(Spec)
