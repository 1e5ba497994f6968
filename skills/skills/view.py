"""Added skills and MCP servers in the console. Looking starts no server."""

from localgem.kit.formatting import moment
from localgem.kit.language import tr
from localgem.kit.views import Control, Field, Looking, Page, Row, Section
from localgem.skill import Context, Json, Problem

from . import access, approval, connecting, library, servers
from .manifest import Manifest
from .tables import Version, installed


def page(ctx: Context, _: Looking) -> Page:
    try:
        apps = [_server(ctx, *entry) for entry in servers.entries(ctx).items()]
    except Problem as problem:
        apps = [Row("mcp.json", "mcp.json", warning=str(problem))]
    by_name = sorted(installed(ctx), key=lambda version: version.name)
    added = [_added(ctx, version) for version in by_name]
    sections = [Section(tr("Added skills"), added), Section(tr("Connected apps"), apps)]
    return Page(sections, _ways_to_add())


def _ways_to_add() -> list[Control]:
    wish = Field("wish", tr("What it should do"), kind="long", required=True)
    elsewhere = tr("Or its web address, or its name in Files")
    source = Field("source", tr("Its zip or SKILL.md"), kind="file", otherwise=elsewhere)
    which = Field("name", tr("Its name, if several are there"), rare=True)
    known = ", ".join(connecting.WELL_KNOWN)
    app = [
        Field("name", tr("Name, such as {apps}", apps=known), required=True),
        Field("url", tr("For any other app: the address that it gives for assistants (MCP)")),
        Field("command", tr("Or the command of a program on this computer"), rare=True),
        Field("keys", tr("The names of its keys, one to a line"), kind="lines", rare=True),
    ]
    request = tr("Find or write a skill for this:")
    return [
        Control(tr("Ask for a skill"), fields=[wish], style="primary", request=request),
        Control(tr("Install a skill"), "skills.install", fields=[source, which]),
        Control(tr("Connect an app"), "skills.connect", fields=app),
    ]


def _added(ctx: Context, version: Version) -> Row:
    this, is_on = {"name": version.name}, version.state == "enabled"
    label, action = (tr("Disable"), "disable") if is_on else (tr("Enable"), "enable")
    controls = [
        Control(label, f"skills.{action}", this),
        Control(tr("Export"), "skills.export", this),
        Control(tr("Remove"), "skills.remove", this, style="danger"),
    ]
    history = [each for each in library.history(ctx, version.name) if each.state != "draft"]
    told = {
        str(v.number): f"{v.number}: {moment(v.at, ctx.zone)}, {approval.origin_of(v.origin)}"
        for v in history
    }
    which = Field("version", tr("Version"), str(history[-1].number), choices=told, required=True)
    wish = Field("wish", tr("What should be different"), kind="long", required=True)
    request = tr("Change the skill {name} like this:", name=version.name)
    declared = Manifest(**version.manifest)
    controls += [
        Control(tr("Ask for a change"), fields=[wish], request=request),
        Control(
            tr("Change what it may reach"), "skills.approve", this, _reach(declared), shape=_all
        ),
        Control(tr("Approve edits, or give new keys"), "skills.approve", this),
        Control(tr("Go back to a version"), "skills.rollback", this, [which]),
    ]
    reach = approval.reach(declared).items()
    return Row(
        version.name,
        version.name,
        [tr("Version {number}", number=version.number)],
        controls,
        tag="" if is_on else tr("Disabled"),
        warning=" ".join(access.lacks(ctx, version.name, declared)),
        folded={tr("What it may reach"): [f"{what}: {which}" for what, which in reach]},
    )


def _reach(declared: Manifest) -> list[Field]:
    def lines(pairs: dict[str, str]) -> str:
        return "\n".join(map("=".join, pairs.items()))

    keys = tr("Keys and the one site of each, such as NOTES_TOKEN=api.notes.com")
    return [
        Field("hosts", tr("Sites, one to a line"), "\n".join(declared.hosts), "lines"),
        Field("keys", keys, lines(declared.keys), "lines"),
        Field(
            "variables", tr("Settings, such as UNITS=metric"), lines(declared.variables), "lines"
        ),
    ]


def _all(params: Json) -> Json:
    """A list that was emptied is passed too."""
    variables = dict(line.partition("=")[::2] for line in params.get("variables", ()))
    return {"hosts": [], "keys": []} | params | {"variables": variables}


def _server(ctx: Context, name: str, entry: Json) -> Row:
    this = {"name": name}
    where = [ctx.settings.redact(next(iter(connecting.shown(entry).values())))]
    if entry.get("disabled"):
        connect = Control(tr("Connect"), "skills.connect", this)
        return Row(f"server:{name}", name, where, [connect], tag=tr("Disconnected"))
    controls = [
        Control(tr("Reconnect"), "skills.connect", this),
        Control(tr("Disconnect"), "skills.remove", this, style="danger"),
    ]
    running = ctx.shared(servers.Connections).get(name)
    refused = tr("It wants you to sign in again.") if running and running.refusal else ""
    tag = tr("Running") if running and running.client else ""
    return Row(name, name, where, controls, tag, refused)
