"""Whole jobs, from the owner's message to what comes back."""

import asyncio
import json
import os
import sys
from datetime import date
from io import BytesIO

import docx
import psutil
import pytest
from PIL import Image
from pypdf import PdfReader

from tests import samples
from tests.documents.makers import page_texts, saved, workbook
from tests.standins.gemini import call
from tests.standins.server import until

SECRET = "The account holds 4,200 euros, which is more than it held last year."
LIBRARIES = {"pypdf", "pypdfium2", "docx", "pptx", "xlsxwriter", "python_calamine", "chardet"}


async def test_a_spreadsheet_becomes_a_total_and_a_chart_with_no_tap(bot):
    rows = [[date(2026, 1 + n % 3, 1 + n % 28), ["Food", "Rent"][n % 2], 0.1] for n in range(300)]
    sql = "SELECT category, sum(amount) AS spent FROM t GROUP BY 1"
    chart = call("documents", "query", path="file:1", sql=sql, chart="bar", title="Spending")
    bot.gm.script(chart, "You spent 30.")
    content = workbook(Spending=[["Date", "Category", "Amount"], *rows])
    bot.tg.say_file("document", content, name="2026.xlsx", caption="What did I spend? Chart it")
    await bot.idle()
    first, _ = bot.gm.requests
    assert "300 rows" in first.text
    assert "category (text: Food / Rent)" in first.text
    assert "| Food | 15 |\n| Rent | 15 |" in bot.last_result
    picture, answer = bot.tg.sent
    assert answer.text == "You spent 30."
    colours = Image.open(BytesIO(picture.data)).convert("RGB").getcolors(100_000)
    assert {colour: pixels for pixels, colour in colours}[0x2F, 0x6D, 0xB5] > 50_000


async def test_making_and_sending_a_pdf_is_one_call_and_can_be_undone(bot):
    file, _ = await bot.attempt(
        "documents", "create", path="note.pdf", markdown="# Note\n\nHello.", send=True
    )
    assert file.file_name == "note.pdf"
    assert "Hello." in page_texts(file.data)[0]
    assert "confirmed" in bot.last_result
    assert "1 page" in bot.last_result
    await bot.tap(file, "Undo")
    assert not (bot.workspace / "note.pdf").exists()


async def test_a_short_word_file_is_answered_in_one_call(bot):
    document = docx.Document()
    document.add_paragraph(SECRET)
    bot.tg.say_file("document", saved(document), name="letter.docx")
    await bot.idle()
    [request] = bot.gm.requests
    assert SECRET in request.text


async def test_scanned_pages_reach_the_model_as_pages(bot):
    bot.tg.say_file("document", samples.pdf(SECRET, None, None), name="bill.pdf", caption="Total?")
    await bot.idle()
    [request] = bot.gm.requests
    [(mime_type, attached)] = request.media
    assert mime_type == "application/pdf"
    assert [len(page.images) for page in PdfReader(BytesIO(attached)).pages] == [1, 1]
    assert SECRET in request.text
    assert "holds pages 2-3" in request.text


async def test_a_locked_pdf_asks_for_its_password_which_goes_nowhere(bot):
    bot.gm.script("It is a statement.")
    bot.tg.say_file("document", samples.pdf(SECRET, password="pear-77"), name="bank.pdf")
    await bot.tg.wait_for("bank.pdf is locked")
    bot.tg.say("plum-11")
    await bot.tg.wait_for("didn't open")
    bot.tg.say("pear-77")
    await bot.tg.wait_for("It is a statement.")
    assert SECRET in bot.gm.requests[0].text

    await bot.attempt("documents", "search", path="file:1", query="euros")
    assert SECRET in bot.last_result
    await bot.attempt("documents", "extract", path="file:1", pages="1", to="copy.pdf")
    copy = (bot.workspace / "copy.pdf").read_bytes()
    assert not PdfReader(BytesIO(copy)).decrypt("")
    assert page_texts(copy, "pear-77") == [SECRET]

    assert not list(bot.home.glob("documents/*"))
    everything = json.dumps([request.steps for request in bot.gm.requests]).encode()
    everything += b"".join(path.read_bytes() for path in bot.home.rglob("*") if path.is_file())
    assert b"pear-77" not in everything
    assert b"plum-11" not in everything


async def test_declining_to_unlock_keeps_the_file_and_tells_the_model(bot):
    bot.tg.say_file("document", samples.pdf(SECRET, password="pear-77"), name="bank.pdf")
    await bot.tap(await bot.tg.wait_for("is locked"), "Cancel")
    assert "was not opened" in bot.gm.requests[0].text
    assert (bot.workspace / "inbox" / "bank.pdf").exists()


async def test_a_pdf_with_only_an_owner_password_just_opens(bot):
    bot.tg.say_file("document", samples.pdf(SECRET, owner_password="pear-77"), name="bank.pdf")
    await bot.idle()
    assert SECRET in bot.gm.requests[0].text
    assert bot.tg.texts == ["OK"]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "今天的会议改到下午三点举行。\n\n请大家带上季度报告，并提前十分钟到场。"),
        ("cp1251", "Встреча перенесена на три часа дня.\n\nВозьмите с собой квартальный отчёт."),
        ("utf-16", "The meeting moved to three.\n\nПринесите отчёт. 请准时。"),
        ("cp1252", "Le thé coûte 3,50 €, et le gâteau à la crème 4 €."),
    ],
)
async def test_text_in_an_old_encoding_arrives_intact(bot, encoding, text):
    bot.tg.say_file("document", text.encode(encoding), name="notes.txt")
    await bot.idle()
    assert text in bot.gm.requests[0].text
    assert ("encoding is uncertain" in bot.gm.requests[0].text) == (encoding != "utf-16")


async def endless_job(desk):
    """A query that never ends, and the child process that runs it."""
    sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    job = asyncio.create_task(desk.refusal("query", path=desk.put("a.csv", "a\n1"), sql=sql))

    def workers():
        children = psutil.Process().children()
        return [
            c for c in children if c.status() != "zombie" and "documents.child" in str(c.cmdline())
        ]

    await until(workers)
    return job, workers()[0]


async def test_the_chat_answers_during_a_job_which_has_no_keys_and_can_be_stopped(
    desk, monkeypatch
):
    monkeypatch.setenv("GEMINI_API_KEY", "a key")
    job, worker = await endless_job(desk)
    assert "GEMINI_API_KEY" not in worker.environ()
    assert [reply.text for reply in await desk.bot.exchange("hi", "Hello.")] == ["Hello."]
    assert not job.done()
    job.cancel()
    await until(lambda: not worker.is_running())


async def test_a_parser_that_dies_gives_a_message(desk):
    job, worker = await endless_job(desk)
    worker.kill()
    assert "damaged, or takes over 3 GB" in await job


async def test_the_bot_itself_never_loads_a_document_library(world):
    (world.workspace / "a.pdf").write_bytes(samples.pdf(SECRET))
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from localgem.cli.main import main; main()"
    )
    arguments = ["skill", "documents", "read", "--params", '{"path": "a.pdf"}']
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-c",
        script,
        *arguments,
        env=os.environ | world.env,
        stdout=pipe,
        stderr=pipe,
    )
    out, modules = await process.communicate()
    assert SECRET in out.decode()
    loaded = set(modules.decode().split())
    assert "localgem.bundled.documents.reading" in loaded
    assert not loaded & {*LIBRARIES, "lxml", "PIL", "playwright"}
    assert not loaded & {"localgem.bundled.mail", "httpx", "pydantic", "markdown_it"}


@pytest.mark.parametrize("name", ["a.csv", "missing.csv"])
async def test_a_command_starts_its_one_child_before_it_loads_the_application(world, name):
    (world.workspace / "a.csv").write_text("a\n1")
    script = (
        "import sys, psutil; from localgem.cli.main import main; started = [];"
        "sys.addaudithook(lambda event, _: event == 'subprocess.Popen'"
        " and started.append('sqlalchemy' in sys.modules));"
        "code = main(); print(code, started, psutil.Process().children())"
    )
    arguments = ["skill", "documents", "read", "--params", json.dumps({"path": name})]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, *arguments, env=os.environ | world.env, stdout=-1
    )
    last = (await process.communicate())[0].decode().splitlines()[-1]
    assert last == f"{int(name != 'a.csv')} [False] []"


async def test_the_prompt_line_keeps_to_its_budget(bot):
    await bot.exchange("hi", "Hello.")
    [line] = [x for x in bot.gm.requests[0].system.splitlines() if x.startswith("documents:")]
    assert "create(path,markdown,send?:bool,template?)" in line
    assert len(line.encode()) <= 730
    assert "FROM t" in line


async def test_a_jobs_process_does_not_load_the_application():
    modules = ", ".join(
        f"localgem.bundled.documents.{name}"
        for name in ("reading.paging", "reading.pdf", "pdf_edits", "writing.files", "writing.html")
    )
    code = f"import sys, {modules}; print('sqlalchemy' in sys.modules, 'asyncio' in sys.modules)"
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", code, stdout=-1)
    assert (await child.communicate())[0].split() == [b"False", b"False"]
