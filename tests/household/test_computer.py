"""The programs that run for a member have the computer's rights, and must not pass them on."""

import os

import pytest
from aiohttp import web
from PIL import Image
from pypdf import PdfReader

from localgem.kit.chromium import scratch_page
from tests.world import TOM

from .helpers import does, home_of
from .test_privacy import OWNERS_ONLY, nas  # noqa: F401 - a fixture

SECRET = "zebrawood"


async def test_a_signed_in_watch_opens_no_file(bot):
    await bot.join(TOM)
    (diary := bot.workspace / "diary.txt").write_text(f"Hidden {SECRET}")

    for url in (diary.as_uri(), f"view-source:{diary.as_uri()}", "chrome://version"):
        done = await does(bot, TOM, "scheduler", "watch", url=url, near="Hidden", signed_in=True)
        assert SECRET not in done.result and "not a web address" in done.result


async def test_a_members_password_takes_nothing_from_everyones_environment(bot, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "localhost")
    await bot.join(TOM)
    settings = bot.app_of(TOM).services.settings
    settings.adopt({"LOCALGEM_MAIL_PASSWORD": "localhost"})

    async with scratch_page(settings, None, javascript=False):
        assert os.environ.get("NO_PROXY") == "localhost"


@pytest.mark.parametrize("way", ["netrc", "header", "rewrite", "askpass"])
async def test_git_has_none_of_the_owners_logins(bot, monkeypatch, way):
    logins = []

    async def private_repository(request):
        logins.append(request.headers.get("Authorization"))
        return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})

    await (runner := web.ServerRunner(web.Server(private_repository))).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    host = "{}:{}".format(*runner.addresses[0])
    monkeypatch.setattr("localgem.host.network.is_public", "127.0.0.1".__eq__)
    monkeypatch.setenv("HOME", str(bot.folder))
    name, text = {
        "netrc": (".netrc", f"machine 127.0.0.1 login alex password {SECRET}"),
        "header": (".gitconfig", f'[http "http://{host}"]\nextraHeader=Authorization: {SECRET}'),
        "rewrite": (".gitconfig", f'[url "http://a:{SECRET}@{host}"]\ninsteadOf=http://{host}'),
        "askpass": ("askpass", f"#!/bin/sh\necho {SECRET}"),
    }[way]
    (bot.folder / name).write_text(text + "\n")
    (bot.folder / name).chmod(0o700)
    if way == "askpass":
        monkeypatch.setenv("GIT_ASKPASS", str(bot.folder / name))
    await bot.join(TOM)

    done = await does(bot, TOM, "skills", "install", source=f"http://{host}/alex/private.git")
    await runner.cleanup()
    assert "git could not get it" in done.result and set(logins) == {None}


async def test_libreoffice_follows_no_link_to_a_file_or_a_private_host(bot, nas):  # noqa: F811
    await bot.join(TOM)
    (host, asked), workspace = nas, home_of(bot, TOM) / "workspace"
    Image.new("RGB", (80, 80), "red").save(photo := bot.workspace / "photo.png")
    links = (
        r'{\field{\*\fldinst INCLUDEPICTURE "' + address + r'" \\d}{\fldrslt}}'
        for address in (photo.as_uri(), f"http://{host}/camera.png")
    )
    (workspace / "letter.rtf").write_text(r"{\rtf1 Dear client " + "".join(links) + "}")

    await does(bot, TOM, "documents", "convert", path="letter.rtf", to="letter.pdf")
    [page] = PdfReader(workspace / "letter.pdf").pages
    assert "Dear client" in page.extract_text() and asked == []
    assert (80, 80) not in [picture.image.size for picture in page.images]


async def test_a_member_has_no_libreoffice_where_it_cannot_be_walled_in(bot, monkeypatch):
    await bot.join(TOM)
    (bot.folder / "bwrap").write_text("#!/bin/sh\nexit 1\n")
    (bot.folder / "bwrap").chmod(0o700)
    monkeypatch.setenv("PATH", str(bot.folder), prepend=os.pathsep)
    (home_of(bot, TOM) / "workspace/letter.rtf").write_text(r"{\rtf1 Dear client}")

    assert OWNERS_ONLY in (await does(bot, TOM, "documents", "look", path="letter.rtf")).result
