"""An action's typed parameters, as a signature for the model and as validation."""

import inspect
import json
import re
from datetime import date, datetime
from functools import cache
from itertools import islice
from types import NoneType, SimpleNamespace, UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

from localgem.errors import Problem
from localgem.language import tr
from localgem.skill import Action, Plan
from localgem.skill.values import Function
from localgem.store.tables import Json

if TYPE_CHECKING:
    from pydantic import BaseModel

TYPE_NAMES = {datetime: "datetime", date: "date", float: "number", Any: "any"}
PLAIN = (str, int, bool, NoneType)
SCHEMA_TYPE_NAMES = {"string": "str", "integer": "int", "boolean": "bool"}


def parameters(function: Function) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())[1:]


def returns_plan(function: Function) -> bool:
    return inspect.signature(function).return_annotation in (Plan, Plan.__name__)


def accepts(function: Function, /, *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def check(action: Action) -> None:
    """Raise unless its signature can be written, and its other functions can be called."""
    first = next(iter(inspect.signature(action.function).parameters.values()), None)
    if first is None or first.annotation in (str, int, float, bool):
        raise Problem(tr("Its first parameter must be the context."))
    signature(action)
    given = {"params"} if action.parameters is not None else _types(action.function).keys()
    for function in filter(None, [action.planner, action.checker]):
        if unknown := {parameter.name for parameter in parameters(function)} - given:
            raise Problem(
                tr(
                    "{name} takes {unknown}, which the action does not.",
                    name=function.__name__,
                    unknown=min(unknown),
                )
            )


def signature(action: Action) -> str:
    """For example `remind(text,at:datetime,late?:bool)`. Text needs no type."""
    if action.parameters is not None:
        return f"{action.name}({_schema_fields(action.parameters)})"
    return _signature(action.name, action.function)


def validate(action: Action, params: Any) -> dict[str, Any]:
    """The typed arguments, or a `Problem` that gives the right signature."""
    usage = f"Use {action.skill.name}.{signature(action)}: {action.description}"
    if not isinstance(params, dict):
        raise Problem(tr("params must be a JSON object. {usage}", usage=usage))
    # Models often send null for a parameter that they mean to leave out.
    given = {name: value for name, value in params.items() if value is not None}
    if action.parameters is not None:
        if wrong := _schema_faults(action.parameters, given):
            raise Problem(tr("Bad parameters ({wrong}). {usage}", wrong=wrong, usage=usage))
        return {"params": given}
    if (typed := _already_typed(action.function, given)) is not None:
        return typed
    from pydantic import ValidationError

    try:
        model = _model(action.function).model_validate(given)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        raise Problem(
            tr("Bad parameters ({faults}). {usage}", faults="; ".join(faults), usage=usage)
        ) from error
    return {name.removesuffix("_field"): value for name, value in model}


def schema(action: Action) -> Json:
    return action.parameters or _model(action.function).model_json_schema()


def parse(params: Any) -> Any:
    """Models sometimes send the parameters as a JSON string."""
    try:
        return json.loads(params or "{}") if isinstance(params, str) else params or {}
    except ValueError:
        return params


@cache
def _types(function: Function) -> dict[str, Any]:
    """Each parameter's type, even if written as a string. The context's need not be importable."""
    written = {
        p.name: Any if p.annotation is p.empty else p.annotation for p in parameters(function)
    }
    names = getattr(inspect.unwrap(function), "__globals__", {})
    return get_type_hints(SimpleNamespace(__annotations__=written), names, include_extras=True)


def _already_typed(function: Function, given: Json) -> Json | None:
    """Plain values of the very types declared, which spare a command the loading of pydantic."""
    types, defaults = _types(function), {p.name: p.default for p in parameters(function)}
    exact = all(type(v) is types.get(name) and type(v) in PLAIN for name, v in given.items())
    left_out = (default for name, default in defaults.items() if name not in given)
    return defaults | given if exact and all(type(d) in PLAIN for d in left_out) else None


@cache
def _signature(name: str, function: Function) -> str:
    described = (
        _describe(p.name + ("" if p.default is p.empty else "?"), _types(function)[p.name])
        for p in parameters(function)
    )
    return f"{name}({','.join(described)})"


def _describe(name: str, annotation: Any) -> str:
    kind = _type_name(annotation)
    return name if kind == "str" else f"{name}:{kind}"


def _type_name(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return "|".join(map(str, inner))
    if origin in (Union, UnionType):
        return "|".join(_type_name(option) for option in inner if option is not NoneType)
    if origin is list:
        return f"[{_type_name(inner[0])}]"
    if origin is dict:
        return "object"
    if is_typeddict(annotation):
        fields = (
            _describe(name + "?" * (name in annotation.__optional_keys__), kind)
            for name, kind in get_type_hints(annotation).items()
        )
        return "{" + ",".join(fields) + "}"
    return TYPE_NAMES.get(annotation) or str(annotation.__name__)


def _schema_fields(schema: Json) -> str:
    required = schema.get("required", [])
    described = (
        f"{name}{'' if name in required else '?'}:{_schema_type(inner)}".removesuffix(":str")
        for name, inner in schema.get("properties", {}).items()
    )
    return ",".join(described)


def _schema_type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    kind = schema.get("type", "any")
    if "enum" in schema:
        return "|".join(map(str, schema["enum"]))
    if isinstance(kind, list):
        schema = {"anyOf": [schema | {"type": one} for one in kind]}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return "|".join(name for name in map(_schema_type, options) if name != "null")
    if kind == "array":
        return f"[{_schema_type(schema.get('items'))}]"
    if "properties" in schema:
        return "{" + _schema_fields(schema) + "}"
    return SCHEMA_TYPE_NAMES.get(kind, str(kind))


def _schema_faults(schema: Json, given: Json) -> str:
    from jsonschema.exceptions import UnknownType
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # A slow pattern stops every thread of the process. Its author's own check still applies.
    if re.search(r'"pattern": "|"patternProperties": ', json.dumps(schema)):
        return ""
    # With the default registry, a `$ref` would be fetched from wherever it points.
    validator = validator_for(schema)(schema, registry=Registry())
    try:
        errors = list(islice(validator.iter_errors(given), 5))
    except (Unresolvable, UnknownType):
        return ""
    return "; ".join(
        f"{error.json_path[2:] or 'params'}: {error.message[:200]}" for error in errors
    )


@cache
def _model(function: Function) -> "type[BaseModel]":
    from pydantic import ConfigDict, Field, create_model

    # The suffix lets a parameter be called `copy`, `json` or `schema`, as BaseModel's methods are.
    fields: dict[str, Any] = {
        f"{p.name}_field": (
            _types(function)[p.name],
            Field(... if p.default is p.empty else p.default, alias=p.name),
        )
        for p in parameters(function)
    }
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    return create_model(function.__name__, __config__=config, **fields)
