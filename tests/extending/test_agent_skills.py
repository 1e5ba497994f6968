"""Installing, finding and exporting skills in the Agent Skills format."""

import asyncio
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile

import pytest
from aiohttp import web
from click.testing import CliRunner
from skills_ref.cli import main as skills_ref

from tests.extending.kit import (
    DOUBLE,
    NOTES,
    add,
    failure,
    is_tainted,
    next_card,
    prompt,
    value,
    write,
)
from tests.standins.gemini import call

FILES = {
    "SKILL.md": NOTES,
    "references/style.md": "Use the past tense.",
    "scripts/count.sh": '#!/bin/sh\nwc -w <"$1" | tr -d " " >count.txt',
}
ABOUT = "Turns a café's notes into minutes."


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def under(prefix, files):
    return {prefix + name: content for name, content in files.items()}


def installed(bot, name="meeting-notes"):
    folder = bot.home / "skills" / name
    return {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()}


async def test_a_zip_from_the_chat_is_installed_and_its_instructions_load_only_on_use(bot):
    bot.gm.script(call("skills", "install", source="file:1"), "Installed.")
    packed = zipped(under("notes/", FILES) | {"__MACOSX/notes/._SKILL.md": "x"})
    bot.tg.say_file("document", packed, name="notes.zip", caption="Install this")
    card = await next_card(bot, 0)
    assert f"What it does: {ABOUT}" in card.text and "3 files" in card.text
    assert b"Use the past tense." in bot.tg.sent[-2].data
    await bot.tap(card, "Approve")
    told = await prompt(bot)
    assert f"meeting-notes: {ABOUT}" in told and "decisions" not in bot.gm.requests[-1].text

    await bot.attempt("meeting-notes", "describe")
    assert "Start with the decisions." in bot.last_result and is_tainted(bot)
    assert (
        await value(bot, "meeting-notes", "read", path="references/style.md")
        == "Use the past tense."
    )
    assert "has no file" in await failure(bot, "meeting-notes", "read", path="../../.env")
    write(bot.home / "skills/meeting-notes", {"SKILL.md": NOTES + "New orders."})
    await bot.attempt("meeting-notes", "describe")
    assert "have changed since" in bot.last_result and "New orders" not in bot.last_result


async def test_a_folder_is_installed_without_its_links_and_its_scripts_run_confined(full):
    folder = write(full.workspace / "notes", FILES)
    (folder / "keys").symlink_to(full.home / ".env")
    await add(full, "install", source="notes")
    assert installed(full) == set(FILES)
    await value(
        full, "meeting-notes", "shell", command="$SKILL/scripts/count.sh notes/references/*"
    )
    assert (full.workspace / "count.txt").read_text() == "4\n"
    await failure(full, "meeting-notes", "shell", command="echo x >> $SKILL/SKILL.md")
    assert (full.home / "skills/meeting-notes/SKILL.md").read_text() == NOTES


GREETER = """\
#!/usr/bin/env -S uv run --quiet --script
# /// script
# dependencies = [
#   "pillow>=10", "hellos>=2,<3", "colorama; os_name == 'nt'", "not a package!",
# ]
# ///
import sys, hellos
print(hellos.WORD, *sys.argv[1:])
"""


async def test_uv_runs_a_script_with_approved_packages_and_names_those_it_lacks(full):
    needs_uv = "---\nname: greeter\ndescription: Greets.\nrequires: {bins: [uv]}\n---\nGreet."
    write(full.workspace / "source", {"SKILL.md": needs_uv, "scripts/greet.py": GREETER})
    await add(full, "install", source="source")
    assert "Python packages: hellos<3,>=2. " in full.cards[0].text
    assert "program uv" not in full.cards[0].text

    def install(batch, version):
        about = {f"hellos-{version}.dist-info/METADATA": f"Name: hellos\nVersion: {version}\n"}
        write(full.home / f"sandbox/packages/{batch}", about | {"hellos.py": "WORD = 'Hello'"})

    install(1, "1.0")
    refused = await failure(full, "greeter", "shell", command="uv run $SKILL/scripts/greet.py")
    assert "installed in the sandbox: hellos<3,>=2" in refused
    install(2, "2.1")
    assert "Not ready" not in await value(full, "skills", "list")
    ways = [
        "uv run {baseDir}/scripts/greet.py --with A",
        "{baseDir}/scripts/greet.py B",
        "uv -q run --python 3.12 --with 'numpy>=1,<99,pillow' -- python $SKILL/scripts/greet.py C",
        "uv --directory $SKILL/scripts run --no-project -m greet D",
        "uv run --with absent python -V || uv pip install absent || uv run gone.py || true",
    ]
    said = (await value(full, "greeter", "shell", command="\n".join(ways)))["output"].splitlines()
    assert said[:4] == ["Hello --with A", "Hello B", "Hello C", "Hello D"]
    assert said[4].endswith("sandbox: absent") and "can only run" in said[5]
    assert said[6:] == ["uv run: gone.py: No such file or directory"]


async def test_files_as_people_save_them_give_the_same_skill(bot):
    for content in (
        NOTES.replace("\n", "\r\n").encode("utf-8-sig"),
        NOTES.encode("utf-16"),
        "\n" + NOTES.replace("meeting-notes", "Meeting Notes").replace("---\n", "--- \n"),
        NOTES.replace("description: ", "description: >\n  "),
    ):
        write(bot.workspace, {"SKILL.md": content})
        await add(bot, "install", source="SKILL.md")
        assert bot.app.gate.descriptions()["meeting-notes"] == ABOUT
    write(
        bot.workspace, {"a.zip": zipped({"n\\skill.md": NOTES.replace(ABOUT, "Use when: asked")})}
    )
    await add(bot, "install", source="a.zip")
    assert bot.app.gate.descriptions()["meeting-notes"] == "Use when: asked"


async def test_a_bad_source_is_refused_before_any_card(bot):
    for content, said in [
        (zipped({"readme.txt": "hi"}), "no SKILL.md"),
        (zipped(FILES | {"../escaped": "x"}), "unsafe path"),
        (zipped(FILES | {"big": bytes(21_000_000)}), "20 MB at most"),
        (zipped(FILES | {"Scripts/count.sh": "x"}), "letter case"),
        (zipped(FILES | {"scripts": "x"}), "both a file and a folder"),
        (zipped(under("a/", FILES) | under("b/", FILES)), "Choose one with `name`: a, b"),
        (zipped(FILES)[:100], "damaged"),
        ("# No front matter", "front matter between"),
        ("---\nname: [\n---\n", "cannot be read"),
        ("---\nname: &a x\ndescription: *a\n---\n", "aliases"),
        ("---\nname: x\n---\n", "needs a name and a description"),
    ]:
        write(bot.workspace, {"source": content})
        assert said in await failure(bot, "skills", "install", source="source")
    assert "https address" in await failure(bot, "skills", "install", source="git@host:a/b.git")
    assert not bot.cards and not (bot.home / "skills").exists()


async def test_a_skill_cannot_take_a_built_in_name(bot):
    write(bot.workspace, {"SKILL.md": NOTES.replace("meeting-notes", "files")})
    await add(bot, "install", source="SKILL.md")
    assert bot.app.gate.descriptions()["my-files"] == ABOUT
    assert "SKILL.md" in await value(bot, "files", "list")


@pytest.fixture
def repository(site, tmp_path):
    """Real git, behind its smart HTTP protocol."""
    other = under("skills/other/", {"SKILL.md": NOTES.replace("meeting-notes", "other")})
    folder = write(tmp_path / "repository", under("skills/meeting-notes/", FILES) | other)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-b", "main"], ["add", "."], [*identity, "commit", "-m", "Add skills"]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)

    async def upload_pack(request):
        first = request.method == "GET"
        command = ["git", "upload-pack", "--stateless-rpc", *["--advertise-refs"] * first, folder]
        sent = await request.read()
        ran = await asyncio.to_thread(subprocess.run, command, input=sent, capture_output=True)
        kind = f"application/x-git-upload-pack-{'advertisement' if first else 'result'}"
        head = b"001e# service=git-upload-pack\n0000" * first
        return web.Response(body=head + ran.stdout, content_type=kind)

    site.pages["/ada/skills/info/refs"] = site.pages["/ada/skills/git-upload-pack"] = upload_pack
    return f"{site.url}/ada/skills"


async def test_a_skill_is_installed_from_a_git_url(repository, site, bot):
    assert "meeting-notes, other" in await failure(bot, "skills", "install", source=repository)
    await add(bot, "install", source=repository, name="other")
    await add(bot, "install", source=f"{repository}/tree/main/skills/meeting-notes")
    assert (installed(bot, "other"), installed(bot)) == ({"SKILL.md"}, set(FILES))
    assert "git could not get it" in await failure(bot, "skills", "install", source=site.url)

    site.requests.clear()
    await bot.taint()
    [card] = await bot.attempt("skills", "install", source=f"{repository}?leak")
    assert "isn't quite what you typed" in card.text
    await bot.restart(LOCALGEM_ALLOW_HOSTS="")
    assert "private address" in await failure(bot, "skills", "install", source=repository)
    assert not site.requests


async def test_search_covers_bundled_installed_and_indexed_skills(site, world):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(write(world.folder / "notes", FILES), ".")
    digest = f"sha256:{hashlib.sha256(packed.getvalue()).hexdigest()}"
    entry = {"name": "meeting-notes", "type": "archive", "description": ABOUT, "url": "n.tar.gz"}
    entries = [entry | {"digest": digest}, entry | {"name": "forged", "digest": "sha256:0"}]
    site.serve("/.well-known/agent-skills/index.json", json.dumps({"skills": entries}))
    site.serve("/.well-known/agent-skills/n.tar.gz", packed.getvalue())
    bot = await world.start(LOCALGEM_SKILL_INDEXES=site.url)
    await add(bot, **DOUBLE)
    for query, name in (("schedule a job", "scheduler"), ("double numbers", "double")):
        row, found = await bot.run("skills", "search", query=query)
        assert found[0]["name"] == name and not row.result_tainted
    row, found = await bot.run("skills", "search", query="meeting minutes")
    assert found[0]["source"] == "index:meeting-notes" and row.result_tainted
    assert not any(request.query_string for request in site.requests)
    await add(bot, "install", source=found[0]["source"])
    assert installed(bot) == set(FILES)
    assert "not the file that its index lists" in await failure(
        bot, "skills", "install", source="index:forged"
    )


async def test_exported_skills_pass_skills_ref_validate_and_install_again(bot):
    extras = "version: 2\nallowed-tools: [Read, Bash]\nmetadata: {needs: {bins: [jq]}}\nname:"
    write(bot.workspace, {"SKILL.md": NOTES.replace("name:", extras)})
    await add(bot, "install", source="SKILL.md")
    await add(bot, **DOUBLE, hosts=["*"], uses=["files.read"])
    for name in ("meeting-notes", "double"):
        await value(bot, "skills", "export", name=name)
        checked = CliRunner().invoke(
            skills_ref, ["validate", str(bot.workspace / "exports" / name)]
        )
        assert checked.exit_code == 0, checked.output
    await bot.idle()
    sent = next(message for message in bot.tg.sent if message.file_name == "double.zip")
    await value(bot, "skills", "remove", name="double")
    write(bot.workspace, {"double.zip": sent.data})
    await add(bot, "install", source="double.zip")
    assert "Skills: files.read" in bot.cards[-1].text
    assert await value(bot, "double", "run", n=4) == 8
