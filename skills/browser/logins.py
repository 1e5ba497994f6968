"""Signing in: the owner gives a name and a password, and code does the rest."""

from typing import TYPE_CHECKING

from localgem.kit.addresses import place_of
from localgem.kit.computer.moves import Move
from localgem.kit.computer.owner import CONTINUE, NOT_NOW, SHOW_PAGE, Owner, or_in_person
from localgem.kit.computer.surface import Halt
from localgem.kit.language import tr, tr_later
from localgem.markup import escape
from localgem.skill import Json, Problem

from .elements import Element, matching

if TYPE_CHECKING:
    from .surface import Browser

USER = tr_later("your user name or email")
AGAIN = tr_later("\n❌ That did not work.")
# A name, a password and a code may each have a page, and each may be mistyped.
SECRETS = {"password": tr_later("password"), "code": tr_later("code")}
MOST_PAGES = 6


async def ask_for_login(owner: Owner, place: str, *, again: bool) -> tuple[str, str] | None:
    """For the browser's own box."""
    user = (await owner.reply_to(place, tr(USER), None, [NOT_NOW], tr(AGAIN) * again)).typed
    password = user and (await owner.reply_to(place, tr("password"), None, [NOT_NOW])).typed
    return (user.strip(), password) if password else None


async def form_of(browser: "Browser") -> Element | None:
    found = await browser.tabs.attempt(matching(browser.frames, "login"))
    return found[0] if found else None


async def sign_in(browser: "Browser", owner: Owner) -> str:
    tried: set[str] = set()
    for _ in range(MOST_PAGES):
        form = await form_of(browser)
        if not form and not tried:
            raise Problem(tr("No login form is shown. Open it, or use ask_secret or hand_over."))
        if not form:
            browser.tabs.news.append("The owner has signed in.")
            return ""
        what, again = form.facts["what"], form.facts["what"] in tried
        tried.add(what)
        if instead := await _fill_in(browser, owner, form, again):
            browser.declined.add(place_of(browser.tabs.page.url))
            browser.tabs.news.append(instead)
            return ""
    raise Halt(tr("The site did not accept the login."))


async def _fill_in(browser: "Browser", owner: Owner, form: Element, again: bool) -> str:
    """One page of a login. Returns what the owner did instead, if anything."""
    view, facts = await browser.look(listing=False), form.facts
    wanted = (
        {"user": tr(USER)} if facts.get("user") and (again or not facts["user"]["value"]) else {}
    )
    wanted |= {"secret": tr(SECRETS.get(facts["what"], ""))} if facts.get("secret") else {}
    why = f"{tr(AGAIN)} {escape(' '.join(view.facts.get('messages', [])))}" * again
    choices = (*[CONTINUE] * browser.visible, SHOW_PAGE, NOT_NOW)
    given: dict[str, str] = {}
    for part, what in wanted.items():
        place, more = place_of(form.frame.url), or_in_person(browser) + why * (not given)
        answer = await owner.reply_to(place, what, None if given else view, choices, more)
        if answer.choice == NOT_NOW:
            return "The owner chose not to sign in."
        await browser.owner_takes_over()
        if answer.choice == SHOW_PAGE:
            await owner.take_over(browser, tr("Sign in."))
        if answer.choice:
            return "The owner took over to sign in, and has handed back."
        given[part] = answer.typed.strip() if part == "user" else answer.typed
        browser.secrets.known += [answer.typed] * (part == "secret")
    for part, text in given.items():
        field = await _aim(browser, form, facts[part], "ask_secret")
        await browser.perform(Move("secret", field.at, text=text, target=field.target))
    # The last digit of a code often sends it.
    if not (now := await form_of(browser)) or now.facts["what"] != facts["what"]:
        return ""
    if browser.shows_captcha:
        await owner.take_over(browser, tr("There is a CAPTCHA. Solve it, and sign in."))
    elif submit := now.facts["submit"]:
        press = await _aim(browser, now, submit, "click")
        if press.cautions:
            raise Problem(tr("This form does more than sign in. Go on with it yourself."))
        await browser.perform(press)
    else:
        await browser.perform(Move("press", values=["Enter"]))
    return ""


async def _aim(browser: "Browser", form: Element, facts: Json, kind: str) -> Move:
    return await browser.aim(Move(kind, ref=browser.refer_to(Element(form.frame, facts))))
