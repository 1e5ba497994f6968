"""Which hosts and keys a skill needs, and what it still lacks on this computer.

Few skills declare their hosts, so those are read from the commands that they give. That is only a
proposal: the owner approves it on the card, and a skill reaches nothing else.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace

from localgem.kit import confined
from localgem.kit.formatting import listed
from localgem.kit.keys import Keys
from localgem.kit.language import tr, trn
from localgem.markup import escape, find_urls
from localgem.skill import Context, Problem, Question

from . import manifest
from .files import Files
from .manifest import HOST, KEY_NAME, Manifest

# For programs and libraries that have their service's address built in.
KNOWN_KEYS = {
    "ANTHROPIC_API_KEY": "api.anthropic.com",
    "ELEVENLABS_API_KEY": "api.elevenlabs.io",
    "GEMINI_API_KEY": "generativelanguage.googleapis.com",
    "GH_TOKEN": "api.github.com",
    "GITHUB_TOKEN": "api.github.com",
    "GOOGLE_PLACES_API_KEY": "places.googleapis.com",
    "OPENAI_API_KEY": "api.openai.com",
}
PROGRAM_KEYS = {"gh": "GH_TOKEN"}
CLIENT = re.compile(r"\b(curl|wget|urlopen|httpx|axios|aiohttp)\b|\brequests\.\w+\(|fetch\(")
CODE_SPAN = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
COMMENT = re.compile(r"^\s*(#|//|\*).*", re.MULTILINE)
ADDRESS = re.compile(r"https?://((?:[\w-]+\.)+[a-z]{2,}|localhost|[\d.]{7,})(:\d+)?(?![\w$-]|\.\w)")
# curl takes an address with no scheme too.
BEFORE_BARE_ADDRESS = re.compile(r"""(\bcurl(?: -[sSLf]+)* ["']?)(?=[\w.-]+\.[a-z]{2,}/)""")
# Examples, and the names of XML formats.
NO_SERVICE = re.compile(r"(^|\.)(example(\.\w+)?|w3\.org|purl\.org)$|^schemas\.|^your")
LOCAL = re.compile(r"(localhost|[\d.]+)(:\d+)?")
VARIABLE = re.compile(r"""(?:\$\{?|env\.|environ(?:\.get\(|\[)["']|getenv\(["'])([A-Z]\w+)""")
FILLED = re.compile(r'\b([A-Z]\w+)="?\$(?:\(|\{?([A-Z]\w+))')
ABOUT_A_KEY = re.compile(r"(?<![a-z])(key|token)s?\b", re.IGNORECASE)
SYSTEMS = {"darwin": "macOS", "linux": "Linux", "win32": "Windows"}
SHORTEST_KEY = 8
MOST_HOSTS = 20


class PutOff(Problem):
    """The owner did not give a key this time."""


def declared_in(ctx: Context, files: Files) -> Manifest:
    """The manifest, with hosts and keys filled in where the skill does not name them. Blocks."""
    declared = manifest.read(files)
    if declared.parameters is not None or declared.hosts:
        return declared
    pieces = list(_code_that_goes_online(files))
    allowed = ctx.settings.get_list("LOCALGEM_ALLOW_HOSTS")
    # Any other local address is a server that the skill starts in its own sandbox.
    hosts = [h for p in pieces for h in _hosts_in(p) if h in allowed or not LOCAL.fullmatch(h)]
    sites = set(map(_site, hosts))
    for name in filter(lambda name: name.endswith(".json"), files):
        hosts += [h for h in _hosts_in(files[name].decode(errors="ignore")) if _site(h) in sites]
    needs = declared.needs
    own = [PROGRAM_KEYS[p] for p in needs.get("programs", ()) if p in PROGRAM_KEYS]
    required = list(dict.fromkeys([*needs.get("variables", ()), *own]))
    code = "\n".join(pieces)
    # One that is filled from a command or another variable is not the owner's to give.
    filled = {name for name, source in FILLED.findall(code) if source != name}
    used = [name for name in VARIABLE.findall(code) if name not in filled]
    keys = {
        name: host
        for name in filter(KEY_NAME.fullmatch, [*required, *used])
        if (host := _host_of(name, hosts, pieces))
    }
    hosts = list(dict.fromkeys([*keys.values(), *hosts]))[:MOST_HOSTS]
    keys = {name: host for name, host in keys.items() if host in hosts}
    needs = needs | ({"variables": required} if required else {})
    return replace(declared, hosts=hosts, keys=keys, needs=needs)


def lacks(ctx: Context, name: str, declared: Manifest, *, keys: bool = True) -> list[str]:
    """What keeps it from working, each with its remedy. Blocks."""
    needs, found = declared.needs, list[str]()
    if (systems := needs.get("systems")) and sys.platform not in systems:
        return [
            tr("It works only on {system}.", system=_one_of(SYSTEMS.get(s, s) for s in systems))
        ]
    if declared.parameters is None and (
        declared.runs_programs or declared.hosts or "packages" in needs
    ):
        if confined.expects_monty(ctx):
            return [tr("It needs a full sandbox. `localgem doctor` says why there is none here.")]
        found += _not_installed(ctx, needs)
    for variable in needs.get("variables", ()):
        if variable in declared.keys | declared.variables:
            continue
        if KEY_NAME.fullmatch(variable):
            found.append(tr("It needs {key}. Tell me which site it is for.", key=variable))
        else:
            found.append(tr("It needs {variable}. Tell me its value.", variable=variable))
    if settings := ", ".join(needs.get("settings", ())):
        found.append(tr("It needs a part of OpenClaw that I do not have ({part}).", part=settings))
    allowed = ctx.settings.get_list("LOCALGEM_ALLOW_HOSTS")
    for host in filter(LOCAL.fullmatch, declared.hosts):
        if not any(host in (each, each.partition(":")[0]) for each in allowed):
            found.append(tr("It needs {host} to be listed in LOCALGEM_ALLOW_HOSTS.", host=host))
    if keys and (unset := [k for k in required_keys(declared) if not key(ctx, name, declared, k)]):
        found.append(
            tr("It needs your {keys}. I will ask for that when it is used.", keys=listed(unset))
        )
    return found


def _not_installed(ctx: Context, needs: dict[str, list[str]]) -> Iterator[str]:
    absent = [p for p in needs.get("programs", ()) if not confined.has_program(ctx, p)]
    either = needs.get("any_program")
    if either and not any(confined.has_program(ctx, p) for p in either):
        absent.append(_one_of(either))
    if absent:
        yield trn(
            "It needs the program {names}. Install that on this computer for all users, as in "
            "/usr/local/bin.",
            "It needs the programs {names}. Install those on this computer for all users, as in "
            "/usr/local/bin.",
            len(absent),
            names=listed(absent),
        )
        if ways := [f"`{line}`" for line in needs.get("installers", ())]:
            yield tr("Its author suggests {command}.", command=_one_of(ways))
    if "packages" in needs and (absent := confined.missing_packages(ctx, needs["packages"])):
        yield tr(
            "It needs these Python packages: {names}. Ask me to install them.",
            names=" ".join(absent),
        )


def _one_of(names: Iterable[str]) -> str:
    *others, last = names
    return tr("{others} or {last}", others=", ".join(others), last=last) if others else last


def required_keys(declared: Manifest) -> list[str]:
    """Any other is asked for when a request first uses it."""
    return [name for name in declared.keys if name in declared.needs.get("variables", ())]


def key(ctx: Context, skill: str, declared: Manifest, name: str) -> str:
    """Kept by host, so that a version with another host does not inherit it. Blocks."""
    return kept_keys(ctx, skill).get(f"{name} {declared.keys[name]}")


def kept_keys(ctx: Context, skill: str) -> Keys:
    return Keys(ctx.settings, f"skill {skill}")


async def ask_for_key(ctx: Context, skill: str, declared: Manifest, name: str, files: Files) -> str:
    host, again = declared.keys[name], ""
    if ctx.in_job:
        raise Problem(
            tr(
                "{skill} needs your {name}. Use it once in the chat, and I will ask for it.",
                skill=skill,
                name=name,
            )
        )
    text = tr(
        "The skill **{skill}** needs your {key} for **{host}**. "
        "Reply with it. I delete your message, keep it on this computer and send it only there. "
        "Neither the model nor the skill sees it.",
        skill=escape(skill),
        key=escape(name),
        host=escape(host),
    )
    if page := key_page(files, declared):
        text += "\n\n" + tr("Its instructions say to get one at {page}", page=escape(page))
    while True:
        answer = await ctx.ask(Question(f"🔑 {again}{text}", [tr("Not now")], "secret"))
        if answer.choice:
            raise PutOff(tr("The owner has not given {name}.", name=name))
        if re.fullmatch(f"[!-~]{{{SHORTEST_KEY},}}", secret := answer.typed.strip()):
            kept_keys(ctx, skill).set(f"{name} {host}", secret)
            return secret
        again = (
            tr(
                "That was not a key, which has {least} or more characters and no spaces.",
                least=SHORTEST_KEY,
            )
            + " "
        )


def key_page(files: Files, declared: Manifest) -> str:
    """The first link that its instructions give in a sentence about a key."""
    prose = CODE_SPAN.sub("", manifest.split(files)[1])
    lines = (line for line in prose.splitlines() if ABOUT_A_KEY.search(line))
    pages = (url for line in lines for url in find_urls(line) if url.startswith("https://"))
    return next((url for url in pages if manifest.bare_host(url) not in declared.hosts), "")


def _code_that_goes_online(files: Files) -> Iterator[str]:
    for name, content in sorted(files.items()):
        if b"\0" not in content and not name.endswith((".html", ".json", ".txt", ".xml", ".xsd")):
            text = content.decode(errors="ignore")
            pieces = CODE_SPAN.findall(text) if name.lower().endswith(".md") else [text]
            yield from filter(CLIENT.search, (COMMENT.sub("", piece) for piece in pieces))


def _hosts_in(text: str) -> list[str]:
    text = BEFORE_BARE_ADDRESS.sub(r"\1http://", text)
    found = (host + port for host, port in ADDRESS.findall(text) if not NO_SERVICE.search(host))
    return [host for host in dict.fromkeys(found) if HOST.fullmatch(host)]


def _site(host: str) -> str:
    return ".".join(host.split(".")[-2:])


def _host_of(name: str, hosts: list[str], pieces: list[str]) -> str:
    """Nothing, unless one host stands out."""
    named = {host for host in hosts if set(name.lower().split("_")[:1]) & set(host.split("."))}
    beside = {host for piece in pieces if name in piece for host in _hosts_in(piece)} & set(hosts)
    known = {KNOWN_KEYS[name]} if name in KNOWN_KEYS else set()
    api = {host for host in named or beside if host.startswith("api.")}
    choices = (known & beside, named & beside, beside, known, api, named, set(hosts))
    return next((choice.pop() for choice in choices if len(choice) == 1), "")
