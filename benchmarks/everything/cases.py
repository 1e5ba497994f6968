"""One line for each action (`skill.action`), slash command and `localgem` subcommand.

A value may be a function, which runs before the clock starts: of the stage `s`, or of `s` and the
size `n`, in which case the line runs at n = 1 and n = 10. `given` is run and not passed on, `more`
holds further parameters, and `model` scripts the model. Commands take `words` and `stdin`.
Words after a comma tell apart the cases of one action. A line may rely on earlier ones of its group.
"""

# ruff: noqa: E501 - a table reads best with one case to a line

import shlex
import sys

from tests import samples
from tests.documents.makers import form
from tests.documents.test_what_people_send import outlook_mail
from tests.extending import notes_server
from tests.extending.kit import DOUBLE
from tests.samples import OGG
from tests.standins.gemini import mapped

from . import letters, office
from .inputs import COMMON, chat_export, csv, markdown, pdf, photo, prose, vcards, xlsx
from .model import RESEARCH
from .stage import day

UNTIMED = {
    "browser.install": "downloads Chromium from the internet",
    "brief._compose": "is called only by /brief, which is timed",
    "chat.disconnect": "would take away an account that later cases use",
    "chat.connect": "is a dialogue, which waits on typing; /connect is timed up to its menu",
    "chat.update": "fetches from this checkout's origin, and replaces the code that is being timed",
    "/update": "is chat.update",
    "localgem update": "is as chat.update, and tries the start that localgem run times",
    "chat.stop": "needs another task to be running; /stop takes the same way",
    "lists.share": "needs a household, and is timed by benchmarks.household",
    "scheduler.tell": "needs a household, and is timed by benchmarks.household",
    "localgem doctor --live": "waits on Gemini, which here is a stand-in",
    "localgem setup": "is a dialogue, which waits on typing; doctor makes the same checks",
}


def case(name, /, **values):
    return name, values


def newest(table):
    return lambda s: s.newest(table)


def named(pattern):
    return lambda s, n: pattern.format(n)


def text(sentences):
    return lambda s, n: prose(sentences * n)


def file(name, make, usual):
    return lambda s, n: s.file(f"{n}-{name}", make(usual * n))


def files(name, suffix, make, usual):
    def fill(s, n):
        for number in range(usual * n):
            s.file(f"{name}{n}/{number}.{suffix}", make())
        return f"{name}{n}"

    return fill


def hermes_home(s, n):
    facts = (f"Locker {n}-{number} holds spare keys." for number in range(20 * n))
    s.file(f"hermes{n}/memories/MEMORY.md", "\n§\n".join(facts).encode())
    return f"home/workspace/hermes{n} --yes"


def items(s, n):
    return [f"item {number:03}" for number in range(5 * n)]


def mails(s, n):
    return s.mails(5 * n)


def one_mail(s, n):
    return s.mail(n)


SAM, SOON = "sam@example.com", f"{day(2)}T09:00"
PDF, PHOTO = file("a.pdf", pdf, 10), file("a.jpg", photo, 2)
DOCX, PPTX = file("a.docx", office.docx, 30), file("a.pptx", office.pptx, 15)
LEDGER, CSV = file("l.xlsx", office.ledger, 200), file("a.csv", csv, 2000)
LEASES = files("leases", "pdf", lambda: pdf(5), 10)
TEXT = file("a.txt", prose, 200)
RECORDING = file("a.ogg", lambda size: OGG + bytes(size), 2_000_000)
TOTALS = "SELECT Shop, sum(Amount) FROM t GROUP BY Shop"

# fmt: off
GROUPS = [
    [case("localgem run")],
    [case("localgem --help")],
    [case("localgem --version")],
    [case("localgem completion", words="bash")],
    [case("localgem skills")],
    [case("localgem skills, new", words="new hello")],
    [case("localgem skill", words="files list")],
    [case("localgem route", stdin=lambda s, n: prose(100 * n, "\n"))],
    [case("localgem ask", words="hi")],
    [case("localgem chat", stdin=lambda s, n: "hi\n" * n)],
    [case("localgem console", words="--no-open")],
    [case("localgem doctor")],
    [case(f"localgem service, {verb}", words=verb) for verb in ("install", "logs", "remove")],
    [
        case("localgem backup", words=named("{}.zip"), given=lambda s, n: s.folder("kept", 100 * n)),
        case("localgem restore", words=named("{}.zip")),
    ],
    *([case(f"/{name}")] for name in ["start", "help", "new", "skills", "status", "stop", "tasks", "usage", "model"]),
    *([case(f"/{name}")] for name in ("permissions", "voice", "quiet", "log", "connect", "settings")),
    [case("/invite"), case("/members")],
    [case("chat.set_language", name="English")],
    [case("chat.set_clock", hours=12), case("chat.set_clock, back", hours=24)],
    [case("/settings, change", words="budget 50")],
    [case("localgem import", words=hermes_home)],
    [
        case("files.write", path=named("new{}.txt"), text=text(50)),
        case("/undo"),
    ],
    [case("files.list", path=lambda s, n: s.folder(f"many{n}", 100 * n))],
    [case("files.find", text="absent", path=lambda s, n: s.folder(f"many{n}", 100 * n))],
    [case("files.read", path=TEXT)],
    [case("files.move", path=lambda s, n: s.folder(f"old{n}", 20 * n), to=named("moved{}"))],
    [case("files.move_many", moves=lambda s, n: {s.folder(f"loose{n}", 20 * n) + "/*.txt": f"sorted{n}/"})],
    [case("files.delete", path=lambda s, n: s.folder(f"old{n}", 20 * n))],
    [case("files.send", path=PHOTO)],
    [case("files.write, to undo", path="undone.txt", text="Oops"), case("chat.undo")],
    [case("chat.log")],
    [case("chat.usage")],
    [case("chat.plan", steps=["Look", "Write"])],
    [case("chat.recall", given=lambda s: s.do("files.list"), handle=lambda s: f"call:{s.newest('calls')}")],
    [
        case("lists.add", list=named("shop{}"), items=items),
        case("lists.show", list=named("shop{}")),
        case("/lists", words=named("shop{}")),
        case("lists.done", list=named("shop{}"), items=items),
        case("lists.remove", list=named("shop{}")),
        case("lists.log", list="spending", amount=12.5, unit="EUR"),
    ],
    [
        case("lists.show, a log", list=lambda s, n: s.fill_log(n)),
        case("lists.show, a chart", list=named("log{}"), chart=True),
    ],
    [
        case("lists.add, due", list=named("house{}"), items=items, due=f"{day(3)}"),
        case("lists.set_due", list=named("house{}"), items=items, due=f"{day(4)}"),
        case("lists.due", given=lambda s, n: s.do("lists.add", list="to-do", items=items(s, n), due=f"{day(3)}")),
    ],
    [
        case("localgem memory, import", words=lambda s, n: "import home/workspace/" + s.file("chat.jsonl", chat_export(1000 * n))),
        case("localgem memory, search", words=f"search {COMMON}"),
        case("localgem memory, export", words="export"),
    ],
    [
        case("memory.remember", text=named("My locker {} is the blue one"), given=lambda s, n: s.facts(30 * n)),
        case("memory.lesson", text="Give distances in kilometres"),
        case("memory.note", title=named("Recipe {}"), content=text(30)),
        case("memory.read", id=lambda s: str(s.world.sql("SELECT max(id) FROM memories WHERE sort = 'NOTE'")[0][0])),
        case("memory.search", query=COMMON),
        case("/memory"),
        case("memory.export"),
        case("memory.forget", query="kilometres"),
        case("memory.set_style", owner_name="Ada"),
        case("memory.set_place", town="Singapore", timezone="UTC"),
    ],
    [
        case("people.import_vcard", path=file("a.vcf", vcards, 200)),
        case("people.save", name="Sam Lee", phone="+442079460000", birthday="03-14"),
        case("people.find", name="Sam"),
        case("people.upcoming"),
        case("/people"),
        case("people.set_photo", name="Sam Lee", path=PHOTO),
        case("people.photos"),
        case("people.rename", name="Sam Lee", nickname="Sammy"),
        case("people.remove", name="Sam Lee"),
    ],
    [
        case("scheduler.remind", text="Stretch", at=SOON, repeat="FREQ=DAILY"),
        case("scheduler.change", id=newest("schedules"), text="Walk"),
        case("scheduler.change, once", id=newest("schedules"), skip=lambda s, n: f"{day(30 * n)}"),
        case("scheduler.mark_done", id=newest("schedules"), snooze_until=f"{day(3)}T09:00"),
        case("scheduler.cancel", id=newest("schedules")),
        case("scheduler.job", name="News", repeat="FREQ=WEEKLY", at=SOON, prompt="Tell me the news"),
        case("scheduler.watch", url=lambda s, n: s.page(n)),
        case("scheduler.quiet", hours="off"),
        case("scheduler.trip", town=named("Town {}"), timezone="Asia/Tokyo", start=lambda s, n: f"{day(30 * n)}", end=lambda s, n: f"{day(31 * n)}"),
        case("scheduler.remind_at_place", text=named("Milk {}"), place="Shop", point="51.5,-0.1", given=lambda s, n: s.reminders(10 * n)),
        case("/remind", words="20h stretch"),
        case("scheduler.list", given=lambda s, n: s.reminders(10 * n)),
        case("/reminders"),
    ],
    [case("calendar.create", title="Dentist", start=SOON)],
    [case("calendar.change", id=lambda s: s.event(), title="Lunch")],
    [case("calendar.export", id=lambda s: s.event())],
    [case("calendar.delete", id=lambda s: s.event())],
    [case("calendar.list", more=lambda s, n: s.week(n))],
    [case("calendar.free", more=lambda s, n: s.week(n))],
    [case("calendar.calendars")],
    [case("calendar.alerts", minutes=0)],
    [case("mail.search", query="Mail", given=lambda s, n: s.inbox(500 * n))],
    [case("mail.read", id=one_mail)],
    [case("mail.attachment", id=one_mail)],
    [case("mail.folders")],
    [case("mail.send", to=[SAM], subject="Notes", body=text(20))],
    [case("mail.draft", to=[SAM], subject="Notes", body=text(20))],
    [case("mail.reply", id=one_mail, body="Thank you.")],
    [case("mail.forward", id=one_mail, to=[SAM])],
    [case("mail.mark", ids=mails, state="read")],
    [case("mail.label", ids=mails, name="Bills")],
    [case("mail.move", ids=mails, folder="Trips")],
    [case("mail.archive", ids=mails)],
    [case("mail.trash", ids=mails)],
    [case("mail.watch", sender=SAM), case("mail.watches"), case("mail.unwatch", id=newest("mail_watches"))],
    [case("mail.rule", sender=named("shop{}"), folder="archive", given=lambda s, n: s.inbox(500 * n))],
    [case("mail.waiting", given=letters.threads)],
    [case("mail.chase", id=letters.threads, by=SOON)],
    [case("mail.settle", ids=mails)],
    [case("mail.send_draft", id=letters.draft)],
    [case("mail.unsubscribe", id=letters.newsletters)],
    [case("mail.answer_invitation", id=letters.meeting, answer="accept")],
    [case("sms.send", to="+442079460000", text="Running late")],
    [
        case("drive.upload", path=PHOTO),
        case("drive.share", id=lambda s: list(s.accounts.google.files)[-1], to=SAM),
        case("drive.list"),
    ],
    [case("weather.forecast", place="Singapore")],
    [case("rates.convert", base="USD", to="EUR", amount=250)],
    [case("crypto.price", coin="bitcoin")],
    [case("wikipedia.search", query="Mercury")],
    [case("wikipedia.read", title="Mercury (planet)")],
    [case("hackernews.stories")],
    [case("hackernews.comments", id=2)],
    [
        case("feeds.read", url=lambda s, n: s.feed(n)),
        case("feeds.subscribe", url=lambda s, n: s.feed(n)),
        case("feeds.latest", feed=named("Feed {}x")),
        case("feeds.list"),
        case("feeds.unsubscribe", feed="Feed 1x"),
    ],
    [case("brief.gather")],
    [case("brief.write")],
    [case("brief.write, week", form="week", given=lambda s, n: s.week(n))],
    [case("brief.change", wish=text(1))],
    [case("/brief")],
    [case("documents.read", path=PDF)],
    *(
        [case(f"documents.read, {kind}", path=file(f"r.{kind}", getattr(office, kind), 30))]
        for kind in ("docx", "pptx", "html", "odt", "rtf", "epub", "eml", "ics", "doc")
    ),
    [case("documents.read, msg", path=lambda s: s.file("a.msg", outlook_mail()))],
    [case("documents.read, zip", path=file("a.zip", office.archive, 20))],
    [case("documents.read, a folder", path=LEASES)],
    [case("documents.unpack", path=file("a.zip", office.archive, 20))],
    [case("documents.search", path=PDF, query=COMMON)],
    [case("documents.search, a folder", path=LEASES, query=COMMON)],
    [case("documents.edit, docx", path=DOCX, find="30 days", replace="14 days", tracked=True)],
    [case("documents.edit, pptx", path=PPTX, find="30 days", replace="14 days")],
    [case("documents.set_cells", path=LEDGER, cells={"C5": 4})],
    [case("documents.set_cells, add rows", path=LEDGER, add_rows=[["2026-12-01", "Tea", 4, None]])],
    [case("documents.set_cells, csv", path=file("b.csv", csv, 2000), cells={"C5": 4}, add_rows=[["2026-12-01", "Tea", 4]])],
    [case("documents.convert, docx to pdf", path=DOCX, to="pdf")],
    [case("documents.convert, pptx to pdf", path=PPTX, to="pdf")],
    [case("documents.convert, xlsx to pdf", path=LEDGER, to="pdf")],
    [case("documents.convert, html to pdf", path=file("a.html", office.html, 30), to="pdf")],
    [case("documents.convert, photos", path=files("photos", "jpg", lambda: photo(2), 3), to="pdf")],
    [case("documents.convert, pdf to xlsx", path=file("t.pdf", office.statement, 3), to="xlsx")],
    [case("documents.convert, smaller", path=file("s.pdf", office.scan, 2), to="pdf")],
    [case("documents.look", path=PPTX)],
    [case("documents.fill, a template", path=DOCX, fields={"name": "Ada"}, to=named("filled{}.docx"))],
    [case("documents.create, a letterhead", path=named("letter{}.docx"), markdown=lambda s, n: markdown(8 * n), template=lambda s: s.file("head.docx", office.docx(0)))],
    [case("documents.create, a PDF letterhead", path=named("letter{}.pdf"), markdown=lambda s, n: markdown(8 * n), template=lambda s: s.file("head.pdf", samples.pdf("Acme Ltd")))],
    [case("documents.create, a theme", path=named("themed{}.pptx"), markdown=lambda s, n: markdown(8 * n), template=lambda s: PPTX(s, 1))],
    [case("documents.query, csv", path=CSV, sql=TOTALS)],
    [case("documents.query, xlsx", path=file("a.xlsx", xlsx, 2000), sql=TOTALS, chart="bar")],
    *(
        [case(f"documents.create, {kind}", path=named(f"made{{}}.{kind}"), markdown=lambda s, n: markdown(8 * n))]
        for kind in ("pdf", "docx", "pptx")
    ),
    [case("documents.merge", paths=lambda s, n: [PDF(s, n), PDF(s, 1)], to=named("merged{}.pdf"))],
    [case("documents.extract", path=PDF, pages="2-4", to=named("part{}.pdf"))],
    [case("documents.rotate", path=PDF, degrees=90, to=named("turned{}.pdf"))],
    [case("documents.split", path=PDF, every=5)],
    [case("documents.render", path=PDF, page=2)],
    [case("documents.fill", path=lambda s: s.file("form.pdf", form()), fields={"name": "Ada"}, to="filled.pdf")],
    [case("media.image", prompt="Make it green", paths=lambda s, n: [PHOTO(s, n)])],
    [case("media.video", prompt="A kite")],
    [case("media.speak", text=text(3))],
    [case("media.transcribe", path=RECORDING)],
    [case("media.ask", path=RECORDING, question="Who speaks?")],
    [case("media.ask, YouTube", path="https://youtu.be/jNQXAC9IVRw", question="What?", minutes=lambda s, n: f"0-{10 * n}")],
    [case("media.convert", path=PHOTO, to=named("small{}.png"), width=800)],
    [case("code.run", code=lambda s, n: f"sum(range({100_000 * n}))")],
    [case("code.shell", command=lambda s, n: f"seq {1000 * n}")],
    [case("code.install", packages=["tiny"])],
    [
        case("skills.create", **DOUBLE),
        case("skills.create, a change", **DOUBLE | {"description": "Twice a number."}),
        case("skills.rollback", name="double"),
        case("skills.approve", name="double", version=2),
        *(case(f"skills.{verb}", name="double") for verb in ("show", "disable", "enable", "export")),
        case("skills.approve, with hosts", name="double", hosts=["example.com"]),
        case("skills.list"),
        case("skills.search", query="number"),
        case("skills.remove", name="double"),
    ],
    [
        case("skills.connect", name="notes", command=shlex.join([sys.executable, notes_server.__file__])),
        case("skills.remove, an MCP server", name="notes"),
    ],
    [case("skills.install", source=lambda s, n: s.skill_folder(n))],
    [case("system.shell", command=lambda s, n: f"seq {1000 * n}")],
    [case("system.status")],
    [case("system.open", target=lambda s: TEXT(s, 1))],
    [case("system.notify", text="Tea is ready")],
    *([case(f"desktop.{name}")] for name in ("check", "windows", "screenshot")),
    [case("desktop.focus", title="Notes"), case("desktop.type", text=text(1))],
    [case("desktop.press", keys="ctrl+s")],
    [case("desktop.click", x=100, y=200)],
    [case("desktop.scroll", direction="down")],
    [case("desktop.copy", text=text(10)), case("desktop.clipboard")],
    [case("desktop.open", app="Pad")],
    [case("desktop.run", task="Click the window")],
    [
        case("browser.run", task="Send the form", url=lambda s, n: s.form(n)),
        case("browser.save_routine", name="form"),
        case("browser.replay", name="form"),
        case("browser.routines"),
        case("browser.delete_routine", name="form"),
    ],
    [case("web.search", query="rents")],
    [case("web.places", question="A pharmacy?", model=lambda s, n: [mapped(prose(3 * n), [f"Shop {i}" for i in range(3 * n)])])],
    [case("web.fetch", url=lambda s, n: s.page(n))],
    [case("web.research", question="Do heat pumps work?", given=lambda s, n: s.search_locally(n), model=RESEARCH)],
]
# fmt: on
