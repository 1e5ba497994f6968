"""Reading a skill's parameters and its test from the source, without running any of it."""

import ast
from typing import Any

from localgem.kit.language import tr, tr_later
from localgem.skill import Problem

TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


def parameters_of(code: str) -> dict[str, Any]:
    """The JSON schema of the code's `run`."""
    tree = _parse(code, tr_later("The code is not valid Python: {error}."))
    runs = [function for function in _functions(tree) if function.name == "run"]
    if not runs or runs[-1].args.vararg or runs[-1].args.kwarg or runs[-1].args.posonlyargs:
        raise Problem(
            tr("The code needs a plain function like `def run(url: str, tries: int = 1)`.")
        )
    given = runs[-1].args
    required = given.args[: len(given.args) - len(given.defaults)]
    required += [a for a, d in zip(given.kwonlyargs, given.kw_defaults, strict=True) if d is None]
    return {
        "type": "object",
        "properties": {a.arg: _schema(a.arg, a.annotation) for a in given.args + given.kwonlyargs},
        "required": [argument.arg for argument in required],
        "additionalProperties": False,
    }


def runnable(test: str) -> str:
    """The test, with a call to each `test_` function that it only defines."""
    tree = _parse(test, tr_later("The test is not valid Python: {error}."))
    if not any(isinstance(node, ast.Assert) for node in ast.walk(tree)):
        raise Problem(tr("The test must call run(...) and assert something of its result."))
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = [f.name for f in _functions(tree) if f.name.startswith("test") and f.name not in used]
    return "\n".join([test, *(f"{name}()" for name in names)])


def _parse(source: str, invalid: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise Problem(tr(invalid, error=error)) from error


def _functions(tree: ast.Module) -> list[ast.FunctionDef]:
    return [node for node in tree.body if isinstance(node, ast.FunctionDef)]


def _schema(name: str, annotation: ast.expr | None) -> dict[str, Any]:
    match annotation:
        case ast.Name(id=kind) if kind.lower() in TYPES:
            return {"type": TYPES[kind.lower()]}
        case ast.Subscript(value=ast.Name(id="list" | "List"), slice=inner):
            return {"type": "array", "items": _schema(name, inner)}
        case ast.Subscript(value=ast.Name(id="dict" | "Dict")):
            return {"type": "object"}
        case ast.Subscript(value=ast.Name(id="Literal"), slice=ast.Tuple(elts=options)):
            values = (option.value for option in options if isinstance(option, ast.Constant))
            return {"enum": [value for value in values if isinstance(value, str | int)]}
        case (
            ast.Subscript(value=ast.Name(id="Optional"), slice=inner)
            | ast.BinOp(left=inner, right=ast.Constant(value=None))
        ):
            return _schema(name, inner)
        case ast.BinOp(left=left, right=right):
            return {"anyOf": [_schema(name, left), _schema(name, right)]}
    raise Problem(
        tr(
            "Give run's parameter {name} a type: {types} or Literal.",
            name=name,
            types=", ".join(TYPES),
        )
    )
