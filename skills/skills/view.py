"""Added skills and MCP servers in the console. Looking starts no server."""

from localgem.kit.formatting import moment
from localgem.kit.language import tr
from localgem.kit.views import Control, Field, Looking, Page, Row, Section
from localgem.skill import Context, Json, Problem

from . import access, approval, connecting, library, servers
from .manifest import Manifest
from .tables import Version


def page(ctx: Context, _: Looking) -> Page:
    try:
        apps = [_server(ctx, *entry) for entry in servers.entries(ctx).items()]
    except Problem as problem:
        apps = [Row("mcp.json", "mcp.json", warning=str(problem))]
    installed = sorted(library.installed(ctx), key=lambda version: version.name)
    added = [_added(ctx, version) for version in installed]
    sections = [Section(tr("Added skills"), added), Section(tr("Apps (MCP servers)"), apps)]
    install = Control(
        tr("Install a skill"),
        "skills.install",
        fields=[
            Field("source", tr("Its web address, folder or zip"), required=True),
            Field("name", tr("Its name, if several are there")),
        ],
    )
    connect = Control(
        tr("Connect an app"),
        "skills.connect",
        fields=[
            Field(
                "name",
                tr("Name, such as {names}", names=", ".join(connecting.WELL_KNOWN)),
                required=True,
            ),
            Field("url", tr("For any other: the address of its MCP server")),
            Field("command", tr("Or: the command of a program on this computer")),
            Field("keys", tr("The names of that program's keys, one to a line"), kind="lines"),
        ],
    )
    return Page(sections, [install, connect])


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
    controls += [
        Control(tr("Approve edits, or give new keys"), "skills.approve", this),
        Control(tr("Go back to a version"), "skills.rollback", this, [which]),
    ]
    declared = Manifest(**version.manifest)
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
