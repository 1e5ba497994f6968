"""The owner's side of a task: its progress, the cards, and taking over from the chat."""

import asyncio
import re
import secrets
import time
from collections.abc import Sequence
from functools import partial

from localgem.formatting import shorten
from localgem.kit.computer.moves import CENTRE, Move
from localgem.kit.computer.pictures import CELLS, Grid, numbered
from localgem.kit.computer.surface import Halt, Mark, Surface, View
from localgem.language import tr, tr_file, tr_later
from localgem.markup import escape
from localgem.skill import Answer, Button, Context, Enclosure, Problem, Question

APPROVE, DENY, CONTINUE = tr_later("Approve"), tr_later("Deny"), tr_later("Continue")
SHOW_GRID, SHOW_PAGE = tr_later("Show a grid"), tr_later("Show the page")
NOT_NOW = tr_later("Not now")
# Telegram takes about one edit a second, and other messages need their share.
SECONDS_BETWEEN_PHOTOS = 3
GRID_HELP = tr_later(
    "Reply with numbers to tap the dots of those squares (`37` or `37 38 53`), `zoom 37` to look "
    "closer, `type` and your text, `enter`, `tab`, `up` or `down`. I delete your replies."
)
MARKS_HELP = tr_later(
    "Reply with a number to tap that (`3`), a field's number and your text to fill it in "
    "(`3 some text`), `enter`, `tab`, `up` or `down`. One reply can hold several, a line each. "
    "I delete your replies."
)
_WORDS = {
    "enter": Move("press", values=["Enter"]),
    "tab": Move("press", values=["Tab"]),
    "up": Move("scroll", CENTRE, (0, -500)),
    "down": Move("scroll", CENTRE, (0, 500)),
}


class Owner:
    def __init__(self, ctx: Context, task: str, *, receipt_says_all: bool = False) -> None:
        self._ctx, self._receipt_says_all = ctx, receipt_says_all
        self._title = f"**{escape(shorten(ctx.gemini.vault.hide(task), 120))}**"
        self._slot = f"computer:{secrets.token_hex(6)}"
        self._shown_at: float | None = None

    async def show(self, view: View, doing: str) -> None:
        """Edit the one progress photo. A scheduled job shows only its last."""
        now = time.monotonic()
        if self._ctx.in_job or (self._shown_at and now - self._shown_at < SECONDS_BETWEEN_PHOTOS):
            return
        self._shown_at = now
        self._say(f"⏳ {doing}", await self._photo(view.picture), self._ctx.stop_buttons)

    async def show_end(self, view: View | None, ending: str) -> None:
        if view or self._shown_at:
            self._say(ending, await self._photo(view.picture) if view else None)

    async def show_done(self, view: View | None, ending: str) -> None:
        if view and self._receipt_says_all:
            # The receipt becomes the caption of a file that has none.
            self._ctx.say("", file=await self._photo(view.picture), tainted=True)
        else:
            await self.show_end(view, ending)

    async def agrees(self, what: str, reasons: Sequence[str], view: View | None) -> bool:
        why = "\n".join(escape(shorten(reason, 400)) for reason in reasons)
        text = f"🔐 **{escape(what)}**\n{why}\n\n" + tr("For: {task}", task=self._title)
        answer = await self._ask(text, (APPROVE, DENY), view.picture if view else None)
        return answer.choice == APPROVE

    async def reply_to(
        self, place: str, what: str, view: View | None, choices: Sequence[str], more: str = ""
    ) -> Answer:
        """Ask for something that a site wants typed."""
        text = tr(
            "🔑 **{site}** asks for: {what}\nReply with it. It goes straight into the field, I "
            "delete your message, and the model never sees it.{more}",
            site=escape(place),
            what=escape(shorten(what)),
            more=more,
        )
        return await self._ask(text, choices, view.picture if view else None, secret=True)

    async def give_secret(self, surface: Surface, field: Move) -> None:
        """Have the owner type into the field that `field` is aimed at."""
        await surface.owner_takes_over()
        view = await surface.look(listing=False)
        place = (field.target or {}).get("host") or view.place
        choices = (CONTINUE, *[SHOW_PAGE] * bool(view.marks), SHOW_GRID)
        answer = await self.reply_to(place, field.text, view, choices, or_in_person(surface))
        if answer.choice in (SHOW_PAGE, SHOW_GRID):
            await self.take_over(surface, field.text, by_grid=answer.choice == SHOW_GRID)
        elif answer.typed:
            surface.secrets.known.append(answer.typed)
            await surface.perform(Move("secret", field.at, text=answer.typed, target=field.target))

    async def take_over(self, surface: Surface, reason: str, *, by_grid: bool = False) -> None:
        """Pass on the owner's taps and typing until they press Continue."""
        await surface.owner_takes_over()
        grid, news = Grid(), ""
        while True:
            view = await surface.look(listing=False)
            marks = () if by_grid else view.marks
            text = tr(
                "✋ **{site}** needs you: {reason}\n{help} Press Continue when it's done.",
                site=escape(view.place),
                reason=escape(shorten(reason, 200)),
                help=news + tr(MARKS_HELP if marks else GRID_HELP),
            ) + or_in_person(surface)
            draw = partial(numbered, marks=marks) if marks else grid.draw
            picture = await asyncio.to_thread(draw, view.picture)
            choices = (CONTINUE, *[SHOW_GRID] * bool(marks))
            answer = await self._ask(text, choices, picture, secret=True)
            if answer.choice == CONTINUE:
                return
            by_grid, news = by_grid or answer.choice == SHOW_GRID, ""
            try:
                for line in filter(None, map(str.strip, answer.typed.splitlines())):
                    grid = await _obey(surface, grid, marks, line)
            except Halt:
                raise
            except Problem as problem:
                news = f"❌ {escape(str(problem))}\n"

    async def _ask(
        self, text: str, choices: Sequence[str], picture: bytes | None, *, secret: bool = False
    ) -> Answer:
        photo = await self._photo(picture) if picture else None
        question = Question(text, choices, "secret" if secret else "", photo)
        try:
            return await self._ctx.ask(question)
        except Problem as problem:
            raise Halt(problem) from problem

    async def _photo(self, picture: bytes) -> Enclosure:
        return await asyncio.to_thread(self._ctx.enclose, picture, tr_file("screen.png"), "photo")

    def _say(self, status: str, photo: Enclosure | None, buttons: Sequence[Button] = ()) -> None:
        text = f"{self._title}\n{escape(shorten(status, 800))}"
        self._ctx.say(text, file=photo, buttons=buttons, slot=self._slot, tainted=True)


async def _obey(surface: Surface, grid: Grid, marks: Sequence[Mark], reply: str) -> Grid:
    """Do what a line of the reply says, and return the grid to show next."""
    word, _, rest = reply.partition(" ")
    word, most = word.lower(), len(marks) or CELLS
    if word == "type" and rest:
        surface.secrets.known.append(rest)
        await surface.perform(Move("secret", text=rest))
    elif word in _WORDS and not rest:
        await surface.perform(_WORDS[word])
    elif word == "zoom" and not marks:
        return grid.around(_numbers(rest, most)[0])
    elif marks and rest and (field := marks[_numbers(word, most)[0] - 1]).takes_text:
        surface.secrets.known += [rest] * field.secret
        await surface.perform(Move("secret", field.at, text=rest))
    else:
        for number in _numbers(reply, most):
            at = marks[number - 1].at if marks else grid.centre(number)
            await surface.perform(Move("click", at))
    return Grid()


def _numbers(reply: str, most: int) -> list[int]:
    words = re.split(r"[\s,]+", reply.strip(" ,.:"))
    if not all(word.isdecimal() and len(word) <= 3 and 1 <= int(word) <= most for word in words):
        raise Problem(tr("I didn't follow that. The numbers run from 1 to {most}.", most=most))
    return [int(word) for word in words]


def or_in_person(surface: Surface) -> str:
    return " " + tr("Or finish at the computer and press Continue.") if surface.visible else ""
