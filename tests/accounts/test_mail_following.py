"""Owed answers, chases, rules, and hearing of mail as it comes."""

import imaplib
import time

import pytest

from localgem.formatting import moment
from tests.standins.gemini import call, calls
from tests.standins.server import until

from .conftest import look, with_reply
from .servers import in_days, mail

DAY = 86_400
QUOTE = {"to": ["Sam <sam@example.com>"], "subject": "Quote", "body": "What would it cost?"}


def told(bot, words):
    return [message for message in bot.tg.sent if words in message.text]


async def test_who_is_waiting_is_told_from_threads_and_flags(box, bot, do, undo):
    def sent(subject, body="Hello.", to="sam@example.com", days=5, flags="", **headers):
        letter = mail(subject, body, box.address, To=to, **headers)
        box.add(letter, "Sent Messages", flags, time.time() - days * DAY)

    def came(subject, body="Hello.", folder="INBOX", days=3, flags="", **headers):
        box.add(mail(subject, body, **headers), folder, flags, time.time() - days * DAY)

    sent("Unanswered", Message_ID="<1@x>")
    sent("Re: Unanswered", "Any news?", days=4, References="<1@x>")
    came("Re: Unanswered", "Away.", References="<1@x>", Auto_Submitted="auto-replied")
    sent("Answer filed", Message_ID="<2@x>")
    came("Other", "Done.", "Clients", sender="colleague@example.org", In_Reply_To="<2@x>")
    sent("No headers")
    came("RE: No headers", "Fine. See https://example.com/?a=1\n\n> Hello?")
    sent("Too old", days=40)
    sent("Old but starred", days=50, flags="\\Flagged")
    sent("Note to self", to=box.address)
    came("Replied", "Lunch?", days=6, Message_ID="<3@x>")
    sent(
        "Re: Replied",
        "Yes.\n\nFrom: Sam <sam@example.com>\nSent: Monday\n\nLunch?",
        References="<3@x>",
    )
    came("Forwarded", days=6, Message_ID="<4@x>")
    sent("Fwd: Forwarded", "See below.", "kim@example.com", References="<4@x>")
    sent("Asked back", Message_ID="<5@x>")
    came("Re: Asked back", "¿Qué día", References="<5@x>")
    came("Flagged as answered", flags="\\Answered")
    came("Archived", folder="Archive")
    came("Newsletter", "Want more?", List_Id="<news.example.com>")
    came("Receipt", sender="no-reply@shop.example")
    came("Only copied", Cc=box.address)

    found = await do("mail", "waiting")
    assert {side: [entry["subject"] for entry in its] for side, its in found.items()} == {
        "on_them": ["Re: Unanswered", "Old but starred"],
        "on_me": ["Re: Asked back", "Forwarded"],
    }
    first = found["on_them"][0]
    assert list(first) == ["id", "who", "subject", "since", "followed_up"]
    assert (first["who"], first["since"][:10]) == ("sam@example.com", in_days(-5))
    listed = (await do("mail", "search"))["mails"]
    assert {m["subject"] for m in listed if m.get("answered")} == {"Replied", "Flagged as answered"}

    await do("mail", "settle", ids=[first["id"], found["on_me"][1]["id"]])
    assert [len(side) for side in (await do("mail", "waiting")).values()] == [1, 1]
    await undo()
    *_, shown = await bot.exchange("What's open for me", with_reply("", "mail", "waiting"))
    assert "You are waiting for\n• sam@example.com: Re: Unanswered, since" in shown.text
    assert "Waiting for you\n• Sam <sam@example.com>: Re: Asked back" in shown.text
    view = (await bot.run("mail", "waiting", on="me"))[0].view
    assert "Asked back" in view and "You are waiting" not in view


@pytest.mark.parametrize("busy", [False, True])
async def test_many_unanswered_mails_take_a_search_each_only_in_a_busy_folder(
    box, bot, do, monkeypatch, busy
):
    for n in range(45):
        asked = mail(f"Ask {n}", "Well?", box.address, To=f"{n}@example.org", Message_ID=f"<{n}@a>")
        box.add(asked, "Sent Messages", at=time.time() - DAY)
    box.add(mail("Other", "Yes.", "boss@example.org", In_Reply_To="<3@a>"), "Clients")
    box.add(mail("Re: Ask 44", "No.", "Jo <44@Example.org>"), "Clients")
    box.fill(1600 if busy else 5, folder="Clients")
    sent, send = [], imaplib.IMAP4.uid
    monkeypatch.setattr(imaplib.IMAP4, "uid", lambda imap, *a: sent.append(a) or send(imap, *a))
    waiting = {entry["subject"] for entry in (await do("mail", "waiting"))["on_them"]}
    assert waiting == {f"Ask {n}" for n in range(45) if n not in (3, 44)}
    assert sum("HEADER In-Reply-To" in command[1] for command in sent) == (3 if busy else 0)


async def test_a_reply_quotes_the_original_and_marks_it_answered(box, smtp, bot, do):
    box.add(mail("Dinner?", "Friday?\n\n> Earlier\n" + "More. " * 100), at=(at := time.time()))
    await do("mail", "search")
    [card] = await bot.attempt("mail", "reply", id=1, body="Yes.")
    assert "Friday?" in card.text and "and the rest of that mail" in card.text
    await bot.tap(card, "Approve")
    lines = smtp.mails[0].get_content().splitlines()
    assert lines[:7] == [
        "Yes.",
        "",
        f"> Sam <sam@example.com>, {moment(at, bot.app.services.zone)}:",
        ">",
        "> Friday?",
        ">",
        "> > Earlier",
    ]
    assert box.subjects(criteria="ANSWERED UNSEEN") == ["Dinner?"]
    assert await do("mail", "waiting") == {"on_them": [], "on_me": []}


async def test_a_chase_comes_back_once_and_offers_a_follow_up(box, smtp, bot, clock, do):
    await bot.exchange("/quiet off")
    await bot.taint()
    both = calls(call("mail", "send", **QUOTE), with_reply("", "mail", "chase", by=in_days(3)))
    [card] = await bot.exchange("Mail Sam, and chase him in three days", both)
    await bot.tap(card, "Approve")
    assert len(bot.cards) == 1 and told(
        bot, "17:00 for an answer from Sam <sam@example.com> to “Quote”"
    )
    requests, thread = len(bot.gm.requests), smtp.mails[0]["message-id"]
    box.add(mail("Re: Quote", "I am away.", References=thread, Auto_Submitted="auto-replied"))
    box.add(mail("Something else"))
    await look(bot, clock, 2 * DAY)
    assert not told(bot, "No answer yet")
    await bot.restart()
    for _ in range(2):
        await look(bot, clock, 2 * DAY)
    [notice] = told(bot, "No answer yet")
    await bot.tap(notice, "Wait 3 days")
    await look(bot, clock, 3 * DAY + 1)
    _, again = told(bot, "No answer yet")
    assert len(bot.gm.requests) == requests

    await bot.tap(again, "Follow up", "Sam, any news?")
    card = bot.cards[-1]
    assert "Sam, any news?" in card.text and len(smtp.mails) == 1
    await bot.restart()
    await bot.tap(card, "Approve")
    assert (smtp.mails[1]["to"], smtp.mails[1]["in-reply-to"]) == (QUOTE["to"][0], thread)
    assert smtp.mails[1].get_content().startswith("Sam, any news?") and not box.mails("Drafts")
    assert len(bot.gm.requests) == requests + 1 and told(bot, "Sent “Re: Quote”")
    assert (await bot.tap(again, "Follow up")).startswith("Waiting until")
    await do("mail", "settle", ids=["quote"])
    assert not bot.sql("SELECT 1 FROM mail_chases WHERE active")


async def test_an_answer_needs_no_headers_and_no_true_date(box, smtp, bot, clock, do):
    await bot.exchange("/quiet off")
    clock.shift(DAY)
    answers = {"Roof": "Roof", "Fence: price": "[External] RE: Fence - price!", "Gate": "Re: Gate"}
    for subject in (*answers, "Shed"):
        await do("mail", "send", **QUOTE | {"subject": subject})
    await do("mail", "chase", id="gate", by=in_days(4))
    box.add(mail(answers.pop("Gate")), at=time.time() - 9 * DAY)
    for subject in answers.values():
        box.add(mail(subject, Date="Mon, 1 Jan 2001 00:00:00 +0000"))
    box.add(mail("Re: Shed", sender="kim@example.org"))
    await look(bot, clock)
    assert [e["subject"] for e in (await do("mail", "waiting"))["on_them"]] == ["Shed"]
    assert len(told(bot, "waiting for has come")) == 1


async def test_a_wait_is_ended_by_the_other_partys_name(box, smtp, bot, do):
    await do("mail", "send", **QUOTE | {"to": ["Clínica Sol <citas@sol.example>"]})
    await do("mail", "chase", id="quote", by=in_days(2))
    await bot.taint()
    settle = with_reply("", "mail", "settle", ids=["clinica"])
    *_, done = await bot.exchange("ya no esperes lo de la clinica", settle)
    assert not bot.cards and "won't remind you. To Clínica Sol <citas@sol.example>: Q" in done.text


async def test_words_name_a_mail_unless_several_conversations_fit(box, smtp, bot, do, refusal):
    lease = mail("Lease", "Long. " * 9000)
    lease.add_attachment("Rent is 900.", filename="lease.txt")
    for letter in (lease, mail("Re: Lease", "Signed yet?"), mail("Lunch")):
        box.add(letter)
    assert (await do("mail", "read", id="sam lease"))["text"] == "Signed yet?"
    assert "Rent is 900" in str(await do("mail", "attachment", id="sam"))
    why = await refusal("mail", "reply", id="sam", body="Yes.")
    assert "Re: Lease" in why and "Lunch" in why and not smtp.mails
    assert "No mail" in await refusal("mail", "read", id="zebra")
    await do("mail", "reply", id="lunch", body="Yes.")
    await do("mail", "forward", id="lunch", to=["kim@example.com"])
    assert [sent["subject"] for sent in smtp.mails] == ["Re: Lunch", "Fwd: Lunch"]
    shown, found = await bot.run("mail", "search", limit=20)
    assert [m["subject"] for m in found["mails"] if "attachments" in m] == ["Lease"]
    assert shown.view.startswith("Mail in your inbox")
    await bot.taint()
    [card] = await bot.attempt("mail", "trash", ids=[m["id"] for m in found["mails"]])
    assert "\n• Sam <sam@example.com>: Lunch · Re: Lease · Lease" in card.text


async def test_a_chase_closes_itself_wherever_the_answer_goes(box, smtp, bot, clock, do):
    await bot.exchange("/quiet off")
    for subject in ("Roof", "Fence", "Gate"):
        await do("mail", "send", **QUOTE | {"subject": subject})
    roof, fence, gate = (sent["message-id"] for sent in smtp.mails)
    box.add(mail("Re: Gate", References=gate))
    for words in ("sam roof", "fence", "gate"):
        chased = await do("mail", "chase", id=words, by=in_days(2))
    assert chased["answered"]
    await do("mail", "watch", sender="sam")
    # A look that began before the watch would leave it the answer to tell of again.
    await until(lambda: not bot.app.periodic.busy)
    box.add(mail("Re: Roof", "About 400.", References=roof))
    box.add(mail("Re: Fence", References=fence), "Bin")
    await look(bot, clock, 4 * DAY)
    [answer] = told(bot, "📬")
    assert "waiting for has come" in answer.text and "About 400." in answer.text
    assert not told(bot, "No answer yet") and not bot.sql("SELECT 1 FROM mail_chases WHERE active")


async def test_a_chase_never_takes_another_mail_for_the_one_meant(box, smtp, bot, do, refusal):
    box.add(mail())
    await do("mail", "search")
    assert "sent nothing in that thread" in await refusal("mail", "chase", id=1, by=in_days(1))
    await do("mail", "reply", id=1, body="Well?")
    assert "still to come" in await refusal("mail", "chase", by=in_days(-1))
    both = calls(call("mail", "send", **QUOTE), call("mail", "chase", by=in_days(3)))
    await bot.tap((await bot.exchange("Mail Sam and chase him", both))[-1], "Deny")
    assert "No mail has just been sent" in bot.last_result
    await do("mail", "chase", id=1, by=in_days(1))
    assert [e["subject"] for e in (await do("mail", "waiting"))["on_them"]] == ["Re: Hello"]


async def test_a_watch_hears_by_idle_what_came_while_its_card_waited(box, bot):
    await bot.exchange("/quiet off")
    await bot.taint()
    box.add(mail("Before"))
    [card] = await bot.attempt("mail", "watch", sender="sam")
    box.add(mail("Meanwhile"))
    await bot.restart()
    await bot.tap(card, "Approve")
    assert "Before" not in (await bot.tg.wait_for("Meanwhile")).text
    # No clock is moved, and the next poll is two minutes off.
    for subject in ("Live", "Still live"):
        await until(lambda: not bot.app.periodic.busy)
        box.add(mail(subject))
        await bot.tg.wait_for(subject, 60)


async def test_the_answer_to_what_was_just_sent_is_watched_for_with_no_tap(box, smtp, bot):
    await bot.taint()
    for watched, cards in (
        ({"sender": "sam@example.com", "query": "quote"}, 0),
        ({"sender": "bank"}, 1),
    ):
        await bot.tap((await bot.attempt("mail", "send", **QUOTE))[0], "Approve")
        before = len(bot.cards)
        await bot.exchange("avísame cuando contesten", with_reply("", "mail", "watch", **watched))
        assert len(bot.cards) - before == cards


async def test_rules_are_approved_once_and_run_with_no_model_call(box, bot, clock, do):
    await bot.exchange("/quiet off")
    news = {"sender": "news@shop.example", "List_Id": "<shop.example>"}
    box.add(mail("Old news", **news))
    rules = calls(
        call("mail", "rule", bulk=True, folder="archive", mark="read"),
        call("mail", "rule", query="invoice", folder="Bills"),
        with_reply("", "mail", "watch", query="invoice"),
    )
    [card] = await bot.exchange("Archive newsletters, file invoices and tell me of those", rules)
    assert "From now on, archive every new newsletter, marked as read" in card.text
    await bot.tap(card, "Approve")
    requests = len(bot.gm.requests)
    for letter in (mail("Sale", **news), mail("Invoice 7"), mail("Invoice offer", **news), mail()):
        box.add(letter)
    await look(bot, clock)
    assert box.subjects("Archive", "SEEN") == ["Invoice offer", "Sale"]
    assert (box.subjects("Bills", "UNSEEN"), box.subjects()) == (
        ["Invoice 7"],
        ["Hello", "Old news"],
    )
    assert len(told(bot, "Invoice 7")) == 1 and not told(bot, "Sale")
    # The owner fetches one back in their own mail program.
    box.imap.select("Bills")
    box.imap.xatom("MOVE", "1", "INBOX")
    await look(bot, clock)
    assert "Invoice 7" in box.subjects() and len(told(bot, "Invoice 7")) == 1
    assert "(2 mails so far)" in (await bot.run("mail", "watches"))[0].view
    await do("mail", "unwatch", id=1)
    box.add(mail("Later", **news))
    await look(bot, clock)
    assert "Later" in box.subjects() and len(bot.gm.requests) == requests


async def test_a_draft_goes_as_it_was_saved_and_leaves_drafts(box, smtp, bot, do, refusal):
    draft = mail("Plan", "See it.", box.address, To="kim@example.com", Bcc="jo@example.com")
    draft.add_alternative("<p>See <b>it</b>.", subtype="html")
    draft.add_attachment(b"\0\xff", "application", "pdf", filename="plan.pdf")
    box.add(draft, "Drafts")
    box.add(mail(), "Drafts")
    theirs, mine = (m["id"] for m in (await do("mail", "search", folder="drafts"))["mails"])
    assert "not one of your drafts" in await refusal("mail", "send_draft", id=theirs)
    *_, card = await bot.attempt("mail", "send_draft", id=mine)
    assert all(part in card.text for part in ("kim@", "jo@", "See it.", "plan.pdf"))
    await bot.tap(card, "Approve")
    [sent] = smtp.mails
    assert smtp.envelopes[0].rcpt_tos == ["kim@example.com", "jo@example.com"] and "bcc" not in sent
    assert "<b>it</b>" in sent.get_body(["html"]).get_content()
    assert [part.get_content() for part in sent.iter_attachments()] == [b"\0\xff"]
    assert "not one of your drafts" in await refusal("mail", "send_draft", id=mine)
    for action in ("draft", "send"):
        await do("mail", action, **QUOTE)
    assert box.subjects("Drafts") == ["Hello"]
