"""Checks a request body against the SDK's own types, which the SDK itself does not enforce."""

import types
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from google.genai import interactions
from typing_extensions import get_type_hints, is_typeddict

# The SDK's types omit the first, and list fewer models than the service has.
OVERRIDES = {
    interactions.FunctionCallStepParam: {"signature": NotRequired[str]},
    interactions.CreateModelInteractionParam: {"model": str},
}


class Invalid(Exception):
    """A request that earns a 400."""

    def __init__(self, message: str, code: str = "invalid_request") -> None:
        super().__init__(message)
        self.code = code


def require(condition: object, message: str, code: str = "invalid_request") -> None:
    if not condition:
        raise Invalid(message, code)


def check_shape(body: Any) -> None:
    _check(body, interactions.CreateModelInteractionParam, "request")


def _check(value: Any, hint: Any, path: str) -> None:
    options = _options(hint)
    if Any in options:
        return
    candidates = [option for option in options if _may_be(value, option)]
    if not candidates:
        shown = f"type {value.get('type')!r}" if isinstance(value, dict) else repr(value)[:80]
        raise Invalid(f"Unsupported value at {path}: {shown}")
    # A union may end in a catch-all object, which must not excuse a typed one's mistakes.
    tagged = [option for option in candidates if _tag(option)]
    errors = []
    for option in tagged or candidates:
        try:
            _check_inside(value, option, path)
            return
        except Invalid as error:
            errors.append(error)
    # The option that got furthest in is the one that was meant.
    raise max(errors, key=lambda error: (error.code == "parameter_unknown", str(error).count(".")))


def _check_inside(value: Any, option: Any, path: str) -> None:
    if get_origin(option) is list:
        for index, item in enumerate(value):
            _check(item, get_args(option)[0], f"{path}[{index}]")
    elif is_typeddict(option) and (fields := _fields(option)):
        for name in value:
            require(name in fields, f"Unknown parameter {path}.{name}", "parameter_unknown")
        for name, hint in fields.items():
            if value.get(name) is not None:
                _check(value[name], hint, f"{path}.{name}")
            else:
                require(get_origin(hint) is NotRequired, f"Missing parameter {path}.{name}")


def _may_be(value: Any, option: Any) -> bool:
    if get_origin(option) is Literal:
        return value in get_args(option)
    if is_typeddict(option):
        tag = _tag(option)
        return isinstance(value, dict) and (not tag or value.get("type") in tag)
    expected = get_origin(option) or option
    return type(value) is expected or (expected is float and type(value) is int)


@cache
def _tag(option: Any) -> tuple[str, ...]:
    hint = _fields(option).get("type") if is_typeddict(option) else None
    return get_args(hint) if get_origin(hint) is Literal else ()


@cache
def _fields(typed_dict: Any) -> dict[str, Any]:
    hints = get_type_hints(typed_dict, include_extras=True)
    # `schema_` and its like are Python's spellings of the wire's names.
    return {name.rstrip("_"): hint for name, hint in hints.items()} | OVERRIDES.get(typed_dict, {})


def _options(hint: Any) -> list[Any]:
    """The members of a union, without wrappers, and with open enums closed."""
    if "UnrecognizedStr" in (getattr(hint, "__name__", None), hint):
        return []
    if hasattr(hint, "__value__"):
        return _options(hint.__value__)
    if get_origin(hint) in (NotRequired, Required, Annotated):
        return _options(get_args(hint)[0])
    if get_origin(hint) in (Union, types.UnionType):
        return [option for member in get_args(hint) for option in _options(member)]
    return [hint]
