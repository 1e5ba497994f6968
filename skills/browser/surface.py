"""A browser as the loop sees it."""

import asyncio
import base64
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urljoin

from playwright.async_api import Error, Frame

from localgem.kit.addresses import place_of, site_of, web_address
from localgem.kit.computer.moves import Move
from localgem.kit.computer.surface import Halt, Mark, Secrets, Unsure, View, echo_of
from localgem.kit.formatting import shorten
from localgem.kit.language import english, phrase, tr
from localgem.skill import Json, Problem

from . import dates, elements, functions, gestures, harvest, logins, payments, shortcuts
from .elements import Element, Survey, to_pixel, to_position
from .fence import not_allowed
from .files import Files
from .forms import Forms, require_field
from .sending import Sending, Submission
from .steps import POSTING
from .tabs import Tabs

PAGE_OF_TEXT = 12_000
POINTED = ("click", "focus", "hover", "mouse_down", "mouse_up", "drag", "ask_secret")
KEYED = ("type", "press", "key_down")
FILLED = ("fill", "upload")
ANSWERS = ("accept_dialog", "dismiss_dialog")
# These leave a form as it is.
LOOKING = ("fill", "check", "upload", "read_page", "scroll", "hover", "type")


class Browser:
    environment = "browser"
    advice = functions.ADVICE
    functions: Sequence[Json] = functions.FUNCTIONS

    def __init__(self, tabs: Tabs, files: Files, secrets: Secrets, visible: bool) -> None:
        self.tabs, self.files, self.secrets, self.visible = tabs, files, secrets, visible
        # The model's refs count from 1 into this.
        self.listed: list[Element] = []
        self.forms, self.sending = Forms(tabs), Sending()
        # The sites whose logins code leaves to the model.
        self.declined: set[str] = set()
        self.notices_logins = True
        # Whether the owner has approved this task's acting in their name.
        self.may_post = False
        self.shows_captcha = self.has_signed_in = False
        # The pages that it has shown, and those that their menus link to.
        self.addresses: dict[str, None] = {}
        # What a click by words could have meant, for the next list of elements.
        self._candidates: list[Element] = []
        self._seen: View | None = None
        self._aimed: Element | None = None
        self._for_prompt = ""

    @property
    def address(self) -> str:
        page = (self.tabs.dialog and self.tabs.dialog.page) or (self.tabs.pages and self.tabs.page)
        return self.secrets.scrub(page.url)[:1000] if page else "about:blank"

    @property
    def frames(self) -> list[Frame]:
        page = self.tabs.page
        inner = [frame for frame in self.tabs.frames_in_view if frame.parent_frame]
        return [page.main_frame, *(f for f in inner if f.page is page and not f.is_detached())]

    @property
    def signed_in(self) -> bool:
        return self.tabs.fence.holds_logins

    def sent(self) -> list[str]:
        return [self.secrets.scrub(str(submission)) for submission in self.sending.all]

    def heed(self, words: str) -> None:
        self.tabs.fence.heed(words)

    def parse(self, name: str, args: Json) -> list[Move] | None:
        return functions.parse(name, args)

    def refer_to(self, element: Element) -> int:
        self.listed.append(element)
        return len(self.listed)

    async def aclose(self) -> None:
        await self.tabs.aclose()

    async def look(self, *, listing: bool = True) -> View:
        failure = ""
        self.tabs.news += await self.files.collect()
        # A page can be replaced, or crash, in the middle of a look.
        for _ in range(3):
            try:
                if not self.tabs.dialog:
                    self._seen = await self.tabs.attempt(self._look(listing)) or self._seen
            except Halt:
                raise
            except Problem as problem:
                self.tabs.news.append(failure := str(problem))
            else:
                break
        else:
            raise Halt(failure)
        assert self._seen
        view = self._seen
        if dialog := self.tabs.dialog:
            message = shorten(self.secrets.scrub(dialog.message), 500)
            # The picture may be of the page before, because a dialog blocks any new one.
            facts = {"url": self.address, "dialog": f"{dialog.type}: {message}"}
            view = View(view.picture, facts, site_of(self.address) or view.place)
        if listing and not view.login and (news := self._news()):
            view = replace(view, facts=view.facts | {"news": news})
        return view

    async def aim(self, move: Move) -> Move:
        move, dialog, self._aimed = shortcuts.translate(move, self.tabs), self.tabs.dialog, None
        if dialog and (move.kind == "check" or (dialog.type == "prompt" and move.kind == "type")):
            return move
        if dialog and move.kind in ANSWERS:
            pays = move.kind == "accept_dialog" and payments.dialog_pays(dialog.message)
            asked = {"name": self.secrets.scrub(dialog.message)}
            move = replace(move, target=asked)
            return _cautioned(move, tr(payments.CAUTION) if pays else self._deleting(move, None))
        aimed = None if dialog else await self.tabs.attempt(self._aim(move))
        if self.tabs.dialog or not aimed:
            raise Problem(tr("A dialog is open. Answer it with answer_dialog, Enter or Escape."))
        return aimed

    async def perform(self, move: Move) -> str:
        tabs, refused, aimed = self.tabs, set(self.tabs.fence.refused), self._aimed
        self._aimed = None
        if move.kind == "check":
            return "" if tabs.dialog else await tabs.attempt(self.forms.check()) or ""
        if move.kind == "sign_in" and tabs.fence.owner:
            told = await logins.sign_in(self, tabs.fence.owner)
            self.has_signed_in |= self.signed_in and not self.declined
            return told
        if move.kind == "fill" and aimed:
            require_field(aimed)
        await self._clear(move)
        if move.kind not in LOOKING:
            tabs.deletions.note(move, aimed.facts if aimed else None, done=self.sending.was_taken)
        tabs.traffic.mark()
        self.may_post |= POSTING in english(move.cautions)
        submission = self.sending.begin(
            move, aimed.facts if aimed else None, self.address, tabs.traffic.posts
        )
        if move.kind not in LOOKING:
            self.forms.entered, self.forms.left = [], None
        if move.kind == "download":
            return await self._download(move)
        if move.kind == "save_table":
            return await harvest.save_table(tabs, self.frames, self.files, self.secrets, move)
        if tabs.dialog and move.kind == "type":
            self._for_prompt += move.text
            return "It is in the dialog. Enter confirms it."
        if move.kind in ANSWERS:
            dialog, typed, self._for_prompt = tabs.take_dialog(), self._for_prompt, ""
            text = move.text or typed or dialog.default_value
            accepted = move.kind == "accept_dialog"
            await tabs.attempt(dialog.accept(text) if accepted else dialog.dismiss())
        try:
            told = await tabs.attempt(self._perform(move, aimed)) or ""
        except Problem as problem:
            if isinstance(problem, Halt) or not aimed or move.kind == "upload":
                raise
            raise Unsure(str(problem)) from problem
        for site in tabs.fence.refused - refused:
            raise not_allowed(site)
        if tabs.traffic.failure and move.kind == "navigate":
            raise Problem(tabs.traffic.failure)
        tabs.news.append(tabs.traffic.failure)
        if submission and (submission.requests or submission.facts["hasSocket"]):
            await self._follow_up(submission, aimed)
        return self.secrets.scrub(told)

    async def owner_takes_over(self) -> None:
        fence = self.tabs.fence
        if not fence.confines:
            fence.approve(page.url for page in self.tabs.pages)
        fence.confines = fence.holds_logins = True

    async def text(self, **how: bool) -> str:
        if self.tabs.dialog:
            return ""
        frames = self.tabs.page.frames[: elements.MOST_FRAMES * 4]
        texts = await self.tabs.attempt(elements.ask_each(frames, "text", how))
        return self.secrets.scrub("\n\n".join(filter(None, texts or [])))

    async def _follow_up(self, submission: Submission, aimed: Element | None) -> None:
        """See what the page made of it. A form that was refused ends the batch."""
        if self.tabs.dialog or not self.tabs.pages:
            return
        frame = (
            aimed.frame if aimed and not aimed.frame.is_detached() else self.tabs.page.main_frame
        )
        sent, before = bool(submission.requests), submission.facts["socketSends"]
        submission.after = await self.tabs.attempt(_aftermath(frame, sent, before)) or {}
        if submission.happened and submission.state == "refused":
            raise Problem(str(submission))

    async def _aim(self, move: Move) -> Move:
        if move.kind in KEYED and (left := self.forms.left):
            self.forms.left = None
            with suppress(Problem):
                await (await left.handle()).focus()
        element = await self._element(move)
        if element and self.forms.entered and _may_send(move, element.facts):
            # Enter in a combobox picks what was typed.
            await (
                self.forms.check() if element.facts["kind"] else self.forms.check_before_sending()
            )
        if element and move.kind in POINTED and not move.at:
            pixel = await element.reach((move.target or {}).get("spot"))
            text = "" if move.kind == "click" else move.text
            move, element = (
                replace(move, at=to_position(pixel), text=text),
                await element.examined(),
            )
        if element is None:
            return _cautioned(move, self._deleting(move, None))
        self._aimed, facts = element, element.facts
        if facts["captcha"]:
            return Move("hand_over", text=tr("There is a CAPTCHA."), cautions=move.cautions)
        if move.kind == "ask_secret" and not facts["editable"]:
            raise Problem(tr("That is not a text field. Give the position of the field itself."))
        target = element.target | {key: self.secrets.scrub(facts[key]) for key in ("name", "row")}
        if move.at:
            target["spot"] = element.spot(to_pixel(move.at))
        if facts["date"]:
            target["date"] = facts["date"]
        expected = (move.target or {}).get("form", [])
        if expected or _may_send_fields(move, facts):
            held, scrub = await self.forms.held(element, expected), self.secrets.scrub
            target["form"] = [field for field in held if scrub(field["value"]) == field["value"]]
        if move.kind == "click" and facts["dropdown"]:
            # Its popup is drawn outside the page, where the mouse cannot reach.
            move = replace(move, kind="focus")
        move = _cautioned(replace(move, target=target), await self._caution(move, element))
        return _cautioned(move, self._deleting(move, facts) * payments.presses(move, facts))

    async def _caution(self, move: Move, element: Element) -> str:
        facts = element.facts
        if await payments.would_pay(move, element, signed_in=self.signed_in):
            return tr(payments.CAUTION)
        if self.visible and facts["editable"] and _pastes(move):
            return tr("This pastes your clipboard into the page.")
        posts = facts["method"] == "post" or (facts["method"] != "get" and facts["entered"])
        unapproved = self.signed_in and not self.may_post and not facts["signsIn"]
        return tr(POSTING) if unapproved and posts and _may_send(move, facts) else ""

    def _deleting(self, move: Move, facts: Json | None) -> str:
        caution = self.tabs.deletions.caution(move, facts, done=self.sending.was_taken)
        return phrase(self.secrets.scrub(caution), self.secrets.scrub(english(caution)))

    async def _clear(self, move: Move) -> None:
        """Have the fence judge what the model's own words are about to reach."""
        tabs, fence = self.tabs, self.tabs.fence
        if move.kind in ("navigate", "download") and move.text:
            url = web_address(move.text)
            # No page has had a say in the first address.
            blank = {page.url for page in tabs.pages} == {"about:blank"}
            if blank and not (fence.sites or fence.confines):
                fence.approve([url])
            await fence.clear_address(url)
        elif (typed := _typed(move)) and tabs.pages:
            page = (tabs.dialog and tabs.dialog.page) or tabs.page
            host = (move.target or {}).get("host")
            await fence.clear_typing(typed, f"https://{host}" if host else page.url, page.url)

    async def _look(self, listing: bool) -> View:
        page = self.tabs.page
        survey, picture = await asyncio.gather(elements.survey(page.main_frame), self._picture())
        self.tabs.frames_in_view, self.shows_captcha = survey.frames, survey.captcha
        self.addresses |= dict.fromkeys([page.url, *_menu_links(survey, page.url)])
        if listing:
            survey.elements += self._candidates
            self.listed, self._candidates = list(survey.elements), []
        scrub, (scrolled, room) = self.secrets.scrub, survey.scrolled
        names = Counter(element.facts["name"] for element in survey.elements)
        lines = [
            element.line(ref, self.secrets, has_twin=names[element.facts["name"]] > 1)
            for ref, element in enumerate(survey.elements, 1)
        ]
        facts: Json = {"url": self.address, "title": scrub(survey.title)}
        if room > 0:
            facts["scrolled"] = f"{scrolled} of {room} pixels"
        if survey.messages:
            facts["messages"] = list(map(scrub, survey.messages))
        if len(self.tabs.pages) > 1:
            facts["tabs"] = [
                f"{number} {scrub(tab.url)[:100]}" for number, tab in enumerate(self.tabs.pages, 1)
            ]
        # A site that the owner never named must not get to ask them for a password.
        expected = self.tabs.fence.covers(page.url) and place_of(page.url) not in self.declined
        login = bool(
            survey.login and survey.login["what"] != "code" and expected and self.notices_logins
        )
        place = site_of(page.url) or tr("a blank page")
        return View(picture, facts | {"elements": lines}, place, _marks(survey), login)

    async def _picture(self) -> bytes:
        if not self.secrets.known:
            session = await self.tabs.session()
            shot = await session.send("Page.captureScreenshot", {"optimizeForSpeed": True})
            return base64.b64decode(shot["data"])
        # Slower, but it covers a secret that the page shows back, without telling the page of it.
        page = self.tabs.page
        echoes = [
            frame.get_by_text(echo_of(secret)).or_(
                frame.locator(f"input[value*={json.dumps(secret, ensure_ascii=False)}]")
            )
            for frame in {page.main_frame, *self.tabs.frames_in_view}
            for secret in self.secrets.known
            if frame.page is page and not frame.is_detached()
        ]
        return await page.screenshot(mask=echoes, mask_color="gray", timeout=0)

    async def _element(self, move: Move) -> Element | None:
        if move.kind in (*FILLED, *POINTED) and move.ref is not None and not move.at:
            if not 1 <= move.ref <= len(self.listed):
                raise Problem(
                    tr("There is no element {ref}. Use a ref from the latest list.", ref=move.ref)
                )
            return await self.listed[move.ref - 1].examined()
        if move.kind == "click" and not move.at:
            found = await elements.matching(self.frames, "named", move.text)
            if not found:
                raise Problem(tr("Nothing says exactly that."))
            if len(found) > 1:
                more = {"point": None, "unseen": "(a match)"}
                self._candidates = [
                    replace(each, facts=each.facts | more | {"beside": each.facts["row"][:50]})
                    for each in found
                ]
                raise Problem(
                    tr("Several things say that. Click one of the last elements by its ref.")
                )
            return found[0]
        if move.kind in (*POINTED, *KEYED, "secret", "pick_date"):
            return await elements.under(self.tabs.page.main_frame, move.at and to_pixel(move.at))
        return None

    async def _perform(self, move: Move, aimed: Element | None) -> str:
        tabs, page = self.tabs, self.tabs.page
        match move.kind:
            case "read_page":
                return await self._read(int(move.count))
            case "navigate" | "go_back" | "go_forward" | "reload":
                # The request's own failure says more, and a download is not a failure.
                with suppress(Error):
                    if move.kind == "navigate":
                        await page.goto(web_address(move.text), wait_until="commit")
                    else:
                        await getattr(page, move.kind)(wait_until="commit")
            case "switch_tab":
                if not 1 <= (move.ref or 0) <= len(tabs.pages):
                    raise Problem(
                        tr(
                            "There is no tab {ref}. There are {number}.",
                            ref=move.ref,
                            number=len(tabs.pages),
                        )
                    )
                await tabs.switch(tabs.pages[(move.ref or 0) - 1])
            case "close_tab":
                if len(tabs.pages) == 1:
                    raise Problem(tr("This is the only tab. Navigate instead."))
                await page.close()
            case "fill" if aimed:
                return await self.forms.fill(aimed, move.values)
            case "upload":
                await self._upload(move, aimed)
            case "pick_date":
                day = dates.from_iso(move.text)
                if not (aimed and day and await self.forms.pick_date(aimed, day)):
                    raise Problem(tr("No calendar with {text} is open.", text=move.text))
            case "focus":
                if element := await self._element(move):
                    await (await element.handle()).focus()
                    options = shorten(", ".join(element.facts["options"] or []), 3000)
                    return f"Choose with select_option, or type a label. This list has: {options}"
            case "secret":
                await self._type_secret(move)
            case _:
                try:
                    await gestures.make(page, move)
                except Error:
                    # A popup may close itself before the click is acknowledged.
                    if not page.is_closed():
                        raise
        await tabs.settle()
        if move.kind == "type" and aimed:
            with suppress(Error):
                await self.forms.typed(aimed, move.text)
        return ""

    async def _read(self, offset: int) -> str:
        text, end = await self.text(), offset + PAGE_OF_TEXT
        more = f"\n[{len(text):,} characters in all. Go on with offset={end}.]"
        return (text[offset:end] or "There is no text.") + (more if len(text) > end else "")

    async def _upload(self, move: Move, element: Element | None) -> None:
        if element and element.facts["role"] == "file":
            await (await element.handle()).set_input_files(self.files.to_upload(move.values))
        elif self.tabs.chooser:
            await self.tabs.chooser.set_files(self.files.to_upload(move.values))
            self.tabs.chooser = None
        else:
            raise Problem(tr("Give the ref of the field, or click the page's upload button first."))

    async def _type_secret(self, move: Move) -> None:
        field, page = await self._element(move), self.tabs.page
        asked = move.target or {}
        same = field and all(
            field.facts[key] == asked[key] for key in asked.keys() & {"host", "id"}
        )
        if not (field and same and field.facts["editable"]):
            raise Problem(tr("The text field is not there any more, so nothing was typed."))
        await elements.ask(field.frame, "conceal", True)
        if move.at:
            await gestures.make(page, Move("click", move.at, count=3))
        await gestures.make(page, replace(move, at=None))
        # The last digit of a code often submits it, and the frame is then gone.
        with suppress(Error):
            await elements.ask(field.frame, "conceal", False)

    async def _download(self, move: Move) -> str:
        url = web_address(move.text or self.tabs.page.url)
        cookies = await self.tabs.attempt(self.tabs.context.cookies(url))
        login = self.tabs.fence.http_logins.get("/".join(url.split("/")[:3]))
        return await self.files.fetch(url, cookies or [], login)

    def _news(self) -> list[str]:
        news = [self.secrets.scrub(item) for item in dict.fromkeys(self.tabs.news) if item]
        self.tabs.news.clear()
        return news[-10:]


async def _aftermath(frame: Frame, sent: bool, socket_sends: int) -> Json:
    with suppress(Error):
        return dict(await elements.ask(frame, "aftermath", sent, socket_sends))
    return {}


def _marks(survey: Survey) -> list[Mark]:
    """A CAPTCHA's pictures are no elements, so it keeps the grid."""
    user = (survey.login or {}).get("user") or {}
    return [
        element.mark(at, secret=element.facts["box"] != user.get("box"))
        for element in survey.elements
        if (at := element.position) and not survey.captcha
    ]


def _may_send(move: Move, facts: Json) -> bool:
    return payments.presses(move, facts) and bool(facts["role"] == "button" or facts["kind"])


def _may_send_fields(move: Move, facts: Json) -> bool:
    near_fields = facts["method"] or facts["entered"] or facts["role"] == "button"
    return payments.presses(move, facts) and near_fields and not (facts["href"] or facts["signsIn"])


def _menu_links(survey: Survey, url: str) -> list[str]:
    """A link in a row, or with a query, may do something and not only show a page."""
    links = (e.facts["href"] for e in survey.elements if e.facts["row"] in ("", e.facts["name"]))
    return [urljoin(url, link) for link in links if link.startswith("/") and "?" not in link]


def _cautioned(move: Move, caution: str) -> Move:
    new = caution and english(caution) not in english(move.cautions)
    return replace(move, cautions=[*move.cautions, caution]) if new else move


def _typed(move: Move) -> str:
    if move.kind in ("press", "key_down"):
        return "".join(key for key in move.values if len(key) == 1)
    return " ".join([move.text, *move.values]).strip() * (move.kind in ("type", "fill", *ANSWERS))


def _pastes(move: Move) -> bool:
    keys = move.kind in ("press", "key_down") and {"v", "V", "Insert"} & set(move.values)
    return bool(keys) or move.button == "middle"
