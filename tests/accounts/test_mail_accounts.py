"""Two accounts on two servers, the second of which takes only Microsoft's tokens."""

import asyncio
from dataclasses import replace
from importlib import import_module
from zipfile import ZipFile

import pytest
from dotenv import dotenv_values

from localgem.store.archive import pack
from tests.standins.gemini import call

from . import servers
from .conftest import look, with_reply
from .fake_microsoft import CLIENT_ID, FakeMicrosoft
from .servers import PASSWORD, mail

WORK, ALIAS = "ada@work.example", "team@work.example"
TOKEN = "LOCALGEM_MAIL2_TOKEN"


@pytest.fixture
async def work(world, box, smtp, monkeypatch):
    """Its mailbox, with its `smtp` and its `microsoft`."""
    (pem := world.folder / "microsoft.pem").write_bytes(servers.certificate("localhost"))
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    async with FakeMicrosoft(WORK, pem) as microsoft:
        with servers.dovecot(tokens=microsoft.checking) as server:
            mailbox = servers.Mailbox(server, WORK)
            mailbox.microsoft, mailbox.smtp = microsoft, servers.Postman(WORK, microsoft.access)
            port = await mailbox.smtp.listen(asyncio.get_running_loop())
            mailbox.urls = f"imap://127.0.0.1:{server.port}", f"smtp://127.0.0.1:{port}"
            names = "MAIL2_ADDRESS", "MAIL2_ALIASES", "MAIL2_TOKEN", "IMAP2_URL", "SMTP2_URL"
            values = zip(names, (WORK, ALIAS, microsoft.grant(), *mailbox.urls), strict=True)
            (world.home / ".env").write_text("".join(f"LOCALGEM_{n}={v}\n" for n, v in values))
            world.env |= {
                "LOCALGEM_MICROSOFT_URL": microsoft.url,
                "LOCALGEM_MICROSOFT_CLIENT_ID": CLIENT_ID,
            }
            yield mailbox
            await world.stop()
            mailbox.imap.logout()
            mailbox.smtp.close()
        assert microsoft.violations == []
        seen = [world.log, *world.tg.texts, *(request.text for request in world.gm.requests)]
        if (world.home / "localgem.db").exists():
            pack(world.home, backup := world.folder / "backup.zip", iter, ())
            with ZipFile(backup) as files:
                seen += [files.read(name).decode("latin-1") for name in files.namelist()]
        assert not [s for s in (PASSWORD, *microsoft.issued) if any(s in text for text in seen)]


async def test_accounts_are_one_and_a_reply_leaves_from_the_address_written_to(
    box, smtp, work, bot, do, undo
):
    box.add(mail("Home", To=box.address), at=1_700_000_001)
    work.add(mail("Work", To=WORK, Cc=f"{box.address}, kim@example.com"), at=1_700_000_002)
    work.add(mail("Team", To=ALIAS), at=1_700_000_003)
    box.add(mail("Passed on", To=WORK, Delivered_To=box.address), at=1_700_000_004)
    listed = (await do("mail", "search"))["mails"]
    assert [(m["subject"], m["account"]) for m in listed] == [
        ("Passed on", box.address),
        ("Team", WORK),
        ("Work", WORK),
        ("Home", box.address),
    ]
    assert len((await do("mail", "search", account="work"))["mails"]) == 2
    for found in listed:
        await do("mail", "reply", id=found["id"], body="Yes.", all=True)
    await do("mail", "send", to=["kim@example.com"], subject="New", body="Hi", account=WORK)
    assert [(m["subject"], m["from"], m["cc"]) for m in work.smtp.mails] == [
        ("Re: Passed on", WORK, None),
        ("Re: Team", ALIAS, None),
        ("Re: Work", WORK, "kim@example.com"),
        ("New", WORK, None),
    ]
    assert [envelope.mail_from for envelope in smtp.envelopes] == [box.address]
    assert (len(work.mails("Sent Messages")), box.subjects("Sent Messages")) == (4, ["Re: Home"])
    assert [entry["subject"] for entry in (await do("mail", "waiting"))["on_them"]] == ["New"]

    box.imap.create('"All Mail"')
    await do("mail", "archive", ids=[found["id"] for found in listed])
    assert (box.subjects("All Mail"), work.subjects("Archive")) == (
        ["Home", "Passed on"],
        ["Team", "Work"],
    )
    await undo()
    assert (box.subjects(), work.subjects()) == (["Home", "Passed on"], ["Team", "Work"])
    assert "method=XOAUTH2" in (work.server.root / "log").read_text()
    assert bot.context("mail").settings.unknown == []


async def test_a_dead_account_is_named_and_the_other_still_answers(
    box, work, bot, clock, do, dead_imap
):
    await bot.exchange("/quiet off")
    box.add(mail("Home"))
    work.add(mail("Work"))
    ids = [found["id"] for found in (await do("mail", "search"))["mails"]]
    await do("mail", "watch")
    await bot.restart(LOCALGEM_IMAP_URL=dead_imap)
    said = await bot.exchange("Any mail?", with_reply("", "mail", "search"))
    assert f"mail may be missing. {box.address}: Could not reach" in said[-2].text
    assert "Work" in said[-1].text and len(bot.gm.requests) == 1
    assert box.address in (await do("mail", "waiting"))["unreachable"]
    archived, _ = await bot.run("mail", "archive", ids=ids)
    assert "Archived 1 mail. 1 not done: Could not reach" in archived.receipt
    [finding] = await bot.hook("mail", "doctor")
    assert finding.state == "failed" and f"{WORK} can send and read" in finding.detail
    box.add(mail("While it was down"))
    work.add(mail("Heard"))
    await bot.tg.wait_for("Heard", 60)
    await bot.idle()
    await bot.restart(**box.env)
    await look(bot, clock, 601)
    await bot.tg.wait_for("While it was down")


async def test_tokens_are_renewed_kept_and_hidden(work, bot, clock, do):
    microsoft, [first] = work.microsoft, work.microsoft.refresh
    await do("mail", "search")
    saved = dotenv_values(bot.home / ".env")[TOKEN]
    assert saved != first and bot.context("mail").settings.redact(saved) == "[redacted]"
    microsoft.refresh.intersection_update([saved])
    await bot.restart()
    await do("mail", "search")
    microsoft.access.clear()
    await do("mail", "send", to=["kim@example.com"], subject="Hi", body="Hi", account=WORK)

    clock.shift(3600)
    microsoft.is_down = True
    assert "sign-in is not working" in (await do("mail", "search"))["unreachable"]
    microsoft.is_down = False
    microsoft.refresh.clear()
    await bot.exchange("Any mail?", call("mail", "search"), "None.")
    assert f"{WORK}: Microsoft no longer accepts the sign-in" in bot.last_result


async def test_a_microsoft_account_is_added_by_device_code(box, work, world, setup, monkeypatch):
    account = import_module("localgem.bundled.mail.account")
    provider = replace(account.PROVIDERS["Microsoft 365"], imap=work.urls[0], smtp=work.urls[1])
    monkeypatch.setitem(account.PROVIDERS, "Microsoft 365", provider)
    (world.home / ".env").write_text("")
    work.microsoft.waits = [
        "authorization_pending",
        "authorization_declined",
        "authorization_pending",
    ]
    tries = [(WORK, "microsoft 365", client) for client in ("another", CLIENT_ID, CLIENT_ID)]
    env = box.env | {"LOCALGEM_MICROSOFT_URL": work.microsoft.url}
    saved, said = await setup("mail", *(answer for each in tries for answer in each), **env)
    assert "Application was not found" in said and "authorization_declined" in said
    assert "devicelogin, enter F7KQ2ZL9" in said and f"✓ {WORK} can send and read." in said
    assert (
        saved.get("LOCALGEM_MAIL2_ADDRESS") == WORK and saved.get(TOKEN) in work.microsoft.refresh
    )
    assert "Trace ID" not in said and not any(token in said for token in work.microsoft.issued)


async def test_what_microsofts_server_does_differently_is_allowed_for(box, provider, smtp, bot, do):
    async def file_under_another_id(_):
        theirs = b"Message-ID: <new@outlook.example>\r\nX-Microsoft-Original-Message-ID:"
        box.add(smtp.envelopes[0].content.replace(b"Message-ID:", theirs), "Sent Messages")

    provider.refuses, smtp.after = ["CHARSET"], file_under_another_id
    for name in ("Marisa Gómez", "Marisa Gamez"):
        box.add(mail(name, sender=f"{name} <m@example.com>"))
    assert [m["subject"] for m in (await do("mail", "search", sender="gómez"))["mails"]] == [
        "Marisa Gómez"
    ]
    await do("mail", "send", to=["sam@example.com"], subject="Quote", body="Well?")
    box.add(mail("Price", References="<new@outlook.example>", In_Reply_To="<new@outlook.example>"))
    chased = await do("mail", "chase", by=servers.in_days(2))
    assert chased["answered"] and len(box.mails("Sent Messages")) == 1
