"""The card on which the owner approves a skill."""

import json
from collections.abc import Callable

from localgem.kit.formatting import count, size
from localgem.kit.language import english, joined, tr, tr_later, trc
from localgem.skill import Context, Plan

from . import access, library
from . import files as packing
from .files import Files
from .manifest import ANY_GIVEN, Manifest

# Origins that are stored in English. Any other is an address or a file's name.
EDITED = tr_later("files edited on this computer")
DRAFTED = tr_later("my own draft, which passed its test")


def card(
    ctx: Context,
    title: str,
    name: str,
    files: Files,
    declared: Manifest,
    origin: str,
    run: Callable[[], object],
) -> Plan:
    """It shows every word of the skill that will enter a prompt, and all that it may reach."""
    held = joined(", ", [count(len(files), "file"), size(sum(map(len, files.values())))])
    details = {
        tr("What it does"): declared.description,
        **reach(declared),
        trc("source", "From"): origin_of(origin),
    }
    details[tr("Source")] = tr("attached above ({files})", files=held)
    if lacking := access.lacks(ctx, name, declared, keys=False):
        details[tr("Not ready")] = joined(" ", lacking)
    warning = tr("It always runs in the sandbox.")
    if declared.parameters is None:
        warning = tr(
            "I will follow its instructions when I use it. Its scripts run in the sandbox."
        )
    elif set(declared.hosts) - {ANY_GIVEN} and (declared.uses or declared.workspace):
        if declared.brokered:
            warning += " " + tr("It can send what it reads to its hosts after asking you.")
        else:
            warning += " " + tr("It can send what it reads to its hosts without asking.")
    if declared.brokered and set(declared.hosts) - {ANY_GIVEN}:
        warning += " " + tr(
            "It can read from its hosts, and asks before it changes anything there."
        )
    digest, current = packing.digest(files), library.current(ctx, name)
    return Plan(
        released_title(ctx, title, files) or title,
        warning=warning,
        details=details,
        attachment=(f"{declared.name}.txt", packing.as_text(files).encode()),
        targets=library.as_target(name),
        state=[digest, current and current.id],
        run=run,
    )


def released_title(ctx: Context, title: str, files: Files) -> str:
    """A card from an earlier release is bound by a hash in its title. Empty for any other."""
    released = f"{english(title)} ({packing.digest(files)[:12]})"
    return released if ctx.call and ctx.call.title == released else ""


def origin_of(stored: str) -> str:
    return tr(stored) if stored in (EDITED, DRAFTED) else stored


def reach(declared: Manifest) -> dict[str, str]:
    keys = [tr("{key} (only for {host})", key=k, host=host) for k, host in declared.keys.items()]
    given = {
        tr("Keys"): joined(", ", keys),
        tr("Settings"): ", ".join(f"{name}={value}" for name, value in declared.variables.items()),
    }
    given = {label: text for label, text in given.items() if text}
    if declared.parameters is None:
        files = tr("the workspace")
        if declared.hosts:
            files = tr("the workspace; online, only the files that a command names")
        return {tr("Hosts"): ", ".join(declared.hosts) or tr("none"), **given, tr("Files"): files}
    takes = [_parameter(*pair) for pair in declared.parameters["properties"].items()]
    hosts = [tr("any address that it is given") if h == ANY_GIVEN else h for h in declared.hosts]
    return {
        tr("Takes"): ", ".join(takes) or tr("nothing"),
        tr("Hosts"): joined(", ", hosts) or tr("none"),
        **given,
        tr("Skills"): ", ".join(declared.uses) or tr("none"),
        tr("Files"): tr("the workspace") if declared.workspace else tr("only its own"),
    }


def _parameter(name: str, schema: dict[str, object]) -> str:
    # Choices are the author's words too, and go into the prompt.
    text = json.dumps(schema.get("enum", schema), ensure_ascii=False)
    return f"{name} {text}" if "enum" in json.dumps(schema) else name
