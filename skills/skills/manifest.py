"""SKILL.md, and what a skill declares in it.

A skill that LocalGem wrote is an ordinary Agent Skill with two scripts. What it may reach is in
the front matter's `metadata`, so the hash that pins its code pins that too.
"""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from localgem.kit.confined import packages_named_in
from localgem.kit.language import for_model, tr
from localgem.kit.text import decode
from localgem.skill import Problem

from .files import Files
from .parameters import parameters_of

CODE, TEST = "scripts/skill.py", "scripts/test.py"
ANY_GIVEN = "*"
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
# Many published descriptions hold a bare colon, which other agents accept and YAML does not.
BARE_DESCRIPTION = re.compile(
    r"""^description:[ \t]+(?![|>"'])(.*: .*)$(?!\n[ \t])""", re.MULTILINE
)
HOST = re.compile(r"\*|(\*\.(?=.*\.))?[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?")
VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]{1,63}")
KEY_NAME = re.compile(r"(?=[A-Z][A-Z0-9_]{1,63}$)(\w*(KEY|TOKEN|SECRET|PASS|PASSWORD)|\w+_PAT)")
# What a skill says that it needs is told to the owner and the model, so it may be only names.
PLAIN_NAME = re.compile(r"\w[\w.+-]{0,63}", re.ASCII)
PACKAGE = re.compile(r"[\w@][\w@./+-]{0,99}", re.ASCII)
PYTHON_PACKAGE = re.compile(r"[\w.,<>=~!*\[\]-]{1,64}", re.ASCII)
MOST_NEEDS = 12
INSTALLERS = {
    "apt": "apt install",
    "brew": "brew install",
    "go": "go install",
    "node": "npm install -g",
    "uv": "pip install",
}
SYSTEM_NAMES = {"macos": "darwin", "windows": "win32"}
USE = re.compile(r"[\w-]+(\.[\w.-]+)?")
# Either would let a skill reach everything that it did not declare.
NEVER_USED = ("code", "skills")
LONGEST_NAME, LONGEST_DESCRIPTION = 64, 1024
BODY = f"""\
Call `run` in [{CODE}]({CODE}); [{TEST}]({TEST}) shows how.

Outside LocalGem, define these first if the code uses them:

- `fetch(url, headers=None, method="GET", body=None)` makes a request, with a body of text or JSON.
  It returns `url`, `status`, `headers` and `text` in a dict, and raises `RuntimeError` if there is
  no answer or the status is 400 or more.
- Each name in `localgem-keys` is a variable that holds that key.
- `call(skill, action, **params)` runs another LocalGem skill.
"""


@dataclass(frozen=True)
class Manifest:
    name: str
    description: str
    # The JSON schema of `run`, for a skill that is code and not instructions.
    parameters: dict[str, Any] | None = None
    hosts: list[str] = field(default_factory=list)
    uses: list[str] = field(default_factory=list)
    workspace: bool = False
    # Each key's name, and the one host that gets it.
    keys: dict[str, str] = field(default_factory=dict)
    # Settings that are no secret, for its programs' environment.
    variables: dict[str, str] = field(default_factory=dict)
    # Names by kind: systems, programs, any_program, packages, variables, settings, installers.
    needs: dict[str, list[str]] = field(default_factory=dict)
    # The first release's cards let a skill read from its hosts whatever it had seen.
    brokered: bool = False

    @property
    def runs_programs(self) -> bool:
        """A program's own hosts are written nowhere, so whether it needs any cannot be told."""
        return bool(self.needs.keys() & {"programs", "any_program"})


def read(files: Files) -> Manifest:
    front, _ = split(files)
    name, description = front.get("name"), front.get("description")
    if not isinstance(name, str) or not isinstance(description, str) or not description.strip():
        raise Problem(tr("A skill needs a name and a description, in SKILL.md's front matter."))
    name, description = slug(name), " ".join(description.split())[:LONGEST_DESCRIPTION]
    metadata = _table(front.get("metadata"))
    hosts, uses, pairs = (_words(metadata.get(f"localgem-{k}")) for k in ("hosts", "uses", "keys"))
    keys = keys_in(pairs)
    declared = Manifest(name, description, needs=_needs(front, keys, files), brokered=True)
    if metadata.get("localgem-code") != CODE or CODE not in files:
        return reaching(declared, hosts, keys, {})
    if wrong := [u for u in uses if not USE.fullmatch(u) or u.partition(".")[0] in NEVER_USED]:
        raise Problem(
            tr("A skill cannot use {wrong!r}.", wrong=wrong[0])
            + for_model("Name a skill or action, like files.read.")
        )
    workspace = metadata.get("localgem-workspace") == "true"
    code = replace(declared, parameters=parameters_of(code_in(files)), uses=uses)
    return reaching(replace(code, workspace=workspace), hosts, keys, {})


def reaching(
    declared: Manifest, hosts: list[str], keys: dict[str, str], variables: dict[str, str]
) -> Manifest:
    """With these in place of its own, if they are sound. A key's host is one of the hosts."""
    keys = {name: bare_host(host) for name, host in keys.items()}
    hosts = list(dict.fromkeys([*map(bare_host, hosts), *keys.values()]))
    is_code = declared.parameters is not None
    if wrong := [h for h in hosts if not HOST.fullmatch(h) or (h == ANY_GIVEN and not is_code)]:
        raise Problem(
            tr("{wrong!r} is not a host. Use example.com or *.example.com.", wrong=wrong[0])
        )
    if wrong := [name for name in keys | variables if not VARIABLE_NAME.fullmatch(name)]:
        raise Problem(tr("{wrong!r} is not a variable's name, like NOTES_TOKEN.", wrong=wrong[0]))
    if wrong := [name for name, host in keys.items() if "*" in host]:
        raise Problem(tr("{wrong} needs one host, named in full.", wrong=wrong[0]))
    if wrong := [name for name in variables if name in keys or KEY_NAME.fullmatch(name)]:
        raise Problem(
            tr("{wrong} is a key. Name its host in `keys`, and the owner is asked.", wrong=wrong[0])
        )
    return replace(declared, hosts=hosts, keys=keys, variables=variables)


def keys_in(pairs: list[str]) -> dict[str, str]:
    if not all(re.fullmatch(r"\w+=\S+", pair) for pair in pairs):
        raise Problem(tr("Name each key with its host, like NOTES_TOKEN=api.notes.com."))
    return dict(pair.split("=", 1) for pair in pairs)


def bare_host(address: str) -> str:
    return re.sub(r"^\w+://|/.*", "", address.strip().lower())


def covers(hosts: Collection[str], host: str, port: int) -> bool:
    for declared in hosts:
        name, _, only_port = declared.partition(":")
        below = name.startswith("*.") and f".{host}".endswith(name[1:])
        if (below or host in (name, f"www.{name}")) and only_port in ("", str(port)):
            return True
    return False


def split(files: Files) -> tuple[dict[str, Any], str]:
    """SKILL.md's front matter and body."""
    import yaml

    text = decode(files.get("SKILL.md", b""), "SKILL.md").replace("\r\n", "\n").replace("\r", "\n")
    if not (match := FRONT_MATTER.fullmatch(text)):
        raise Problem(
            tr("A skill needs a SKILL.md that starts with front matter between --- lines.")
        )
    source = BARE_DESCRIPTION.sub(lambda bare: f"description: >-\n  {bare[1]}", match[1])
    try:
        # Aliases can make a few lines stand for gigabytes.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(source)):
            raise yaml.YAMLError("it has aliases")
        # Every value stays text, so that a skill can be called "no" or "2048".
        front = yaml.load(source, yaml.BaseLoader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())
        raise Problem(
            tr("SKILL.md's front matter cannot be read ({cause}). Fix it.", cause=cause)
        ) from error
    return front if isinstance(front, dict) else {}, match[2].strip()


def compose(declared: Manifest, code: str, test: str) -> Files:
    metadata = {
        "localgem-code": CODE,
        "localgem-hosts": " ".join(declared.hosts),
        "localgem-keys": " ".join(f"{n}={bare_host(h)}" for n, h in declared.keys.items()),
        "localgem-uses": " ".join(declared.uses),
        "localgem-workspace": "true" if declared.workspace else "",
    }
    front = {"name": declared.name, "description": declared.description}
    front_with_reach = front | {"metadata": {key: text for key, text in metadata.items() if text}}
    return {"SKILL.md": _join(front_with_reach, BODY), CODE: code.encode(), TEST: test.encode()}


def standard(files: Files, name: str) -> Files:
    """The same skill, with a front matter that keeps strictly to the specification."""
    front, body = split(files)
    # The reference parser ends the front matter at the first three hyphens anywhere.
    kept: dict[str, Any] = {
        "name": name,
        "description": read(files).description.replace("---", "—"),
    }
    for key, longest in (("license", None), ("compatibility", 500), ("allowed-tools", None)):
        if value := front.pop(key, None):
            kept[key] = " ".join(_words(value))[:longest]
    declared = front.pop("metadata", None)
    others = {key: value for key, value in front.items() if key not in kept}
    if metadata := others | (declared if isinstance(declared, dict) else {}):
        kept["metadata"] = {
            k: v if isinstance(v, str) else json.dumps(v) for k, v in metadata.items()
        }
    return files | {"SKILL.md": _join(kept, body)}


def code_in(files: Files) -> str:
    return files[CODE].decode("utf-8-sig", errors="replace")


def slug(name: str) -> str:
    words = re.findall(r"[^\W_]+", name.lower())
    if not words:
        raise Problem(tr("A skill's name needs letters or digits, as in is-it-up."))
    return "-".join(words)[:LONGEST_NAME].rstrip("-")


def _needs(front: dict[str, Any], keys: Collection[str], files: Files) -> dict[str, list[str]]:
    """As OpenClaw, under any of its names, and Hermes have a skill declare them."""
    metadata = _table(front.get("metadata"))
    own = front | metadata
    for product in ("clawdis", "clawdbot", "moltbot", "openclaw"):
        own |= _table(metadata.get(product))
    requires = _table(own.get("prerequisites")) | _table(own.get("requires"))

    def names(*values: Any) -> list[str]:
        found = (_table(v).get("name", v) for value in values for v in _items(value))
        return list(dict.fromkeys(filter(PLAIN_NAME.fullmatch, map(str, found))))[:MOST_NEEDS]

    installers = [
        f"{INSTALLERS[str(way['kind'])]} {way[key]}"
        for way in map(_table, _items(own.get("install")))
        for key in ("package", "formula", "module")
        if str(way.get("kind")) in INSTALLERS and PACKAGE.fullmatch(str(way.get(key, "")))
    ]
    variables = [requires.get("env"), requires.get("env_vars"), own.get("primaryEnv"), list(keys)]
    needs = {
        "systems": [SYSTEM_NAMES.get(s, s) for s in names(own.get("os"), own.get("platforms"))],
        "programs": names(requires.get("bins"), requires.get("commands")),
        "any_program": names(requires.get("anyBins")),
        "packages": list(filter(PYTHON_PACKAGE.fullmatch, packages_named_in(files)))[:MOST_NEEDS],
        "variables": names(*variables, own.get("required_environment_variables")),
        "settings": names(requires.get("config")),
        "installers": installers[:3],
    }
    return {kind: found for kind, found in needs.items() if found}


def _table(value: Any) -> dict[str, Any]:
    """An exported skill has it as JSON, since the specification allows only text."""
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else str(value or "").replace(",", " ").split()


def _words(value: Any) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else str(value or "").split()


def _join(front: dict[str, Any], body: str) -> bytes:
    import yaml

    text = yaml.safe_dump(front, sort_keys=False, allow_unicode=True, width=10_000)
    return f"---\n{text}---\n\n{body.strip()}\n".encode()
