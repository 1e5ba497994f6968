"""Holding requests and answers against Google's published discovery documents."""

import json
import re
from datetime import date, datetime
from functools import cache
from importlib.metadata import distribution
from urllib.parse import unquote

TYPES = {"string": str, "boolean": bool, "integer": int, "array": list, "object": dict}


@cache
def document(name):
    path = f"googleapiclient/discovery_cache/documents/{name}.json"
    return json.loads(distribution("google-api-python-client").locate_file(path).read_bytes())


def find(verb, path):
    """The document, the method and the values in its path."""
    for api in map(document, ("calendar.v3", "drive.v3")):
        for resource in api["resources"].values():
            for method in resource.get("methods", {}).values():
                upload = method.get("mediaUpload", {}).get("protocols", {}).get("simple", {})
                for template in (f"/{api['servicePath']}{method['path']}", upload.get("path", "")):
                    match = re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", template), path)
                    if match and method["httpMethod"] == verb:
                        return api, method, {k: unquote(v) for k, v in match.groupdict().items()}
    raise AssertionError(f"Google has no {verb} {path}")


def check_query(api, method, query):
    known = api["parameters"] | method.get("parameters", {})
    for name, text in query.items():
        assert name in known, f"{method['id']} has no parameter {name}"
        rule = known[name]
        assert not rule.get("deprecated"), f"{name} is deprecated"
        check(api, rule, text if rule["type"] == "string" else json.loads(text), name)


def check(api, rule, value, where):
    rule = api["schemas"][rule["$ref"]] if "$ref" in rule else rule
    if value is None:
        return
    assert isinstance(value, TYPES[rule["type"]]), f"{where} is not {rule['type']}"
    assert value in rule.get("enum", [value]), f"{where} cannot be {value}"
    if rule["type"] == "integer":
        assert int(rule.get("minimum", value)) <= value <= int(rule.get("maximum", value)), where
    if rule.get("format") == "date":
        date.fromisoformat(value)
    if rule.get("format") == "date-time":
        assert datetime.fromisoformat(value).tzinfo, f"{where} needs an offset"
    for item in value if rule["type"] == "array" else ():
        check(api, rule["items"], item, where)
    for name, inner in value.items() if rule["type"] == "object" else ():
        assert name in rule["properties"], f"{where} has no field {name}"
        check(api, rule["properties"][name], inner, f"{where}.{name}")
