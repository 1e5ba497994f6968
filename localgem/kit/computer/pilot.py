"""Makes one move at a time, for the model or for a routine, and asks the owner where it must."""

import asyncio
from dataclasses import replace

from localgem.host.masking import PLACEHOLDER
from localgem.kit.computer.moves import Move
from localgem.kit.computer.owner import Owner
from localgem.kit.computer.surface import Halt, Surface, Unsure, View
from localgem.language import tr
from localgem.skill import Context, Listener, Problem
from localgem.tasks import until_one_ends

CORRECTED = "Not done, because the owner has just written. Their words are under the task."


class Pilot:
    def __init__(self, ctx: Context, surface: Surface, owner: Owner, listener: Listener) -> None:
        self.surface, self.owner, self._listener = surface, owner, listener
        self.made: list[Move] = []
        self.view: View | None = None
        # What the owner has said to the task since it began.
        self.corrections: list[str] = []
        self._vault, self._given = ctx.gemini.vault, dict[str, str]()
        self._accept_secrets(listener.task)

    async def look(self, *, listing: bool = True) -> View:
        self.view = await self.surface.look(listing=listing)
        return self.view

    async def heed(self) -> bool:
        """Wait until the owner's messages have been read. Says whether any was for this task."""
        try:
            heard = await self._listener.heard()
        except Problem as problem:
            raise Halt(problem) from problem
        for words in heard:
            self._accept_secrets(words)
            self.surface.heed(words)
        self.corrections += heard
        return bool(heard)

    async def make(self, wanted: Move) -> str:
        """Returns what the model should be told."""
        if await self.heed():
            raise Problem(CORRECTED)
        move = await self.surface.aim(wanted)
        if move.cautions:
            move = await self._clear(wanted, move)
        told = ""
        match move.kind:
            case "wait":
                await asyncio.sleep(move.count)
            case "ask_secret":
                await self.owner.give_secret(self.surface, move)
                told = "The owner has dealt with the field."
            case "hand_over":
                await self.owner.take_over(self.surface, move.text)
                told = "The owner took over, and has handed back."
            case _:
                values = [self._reveal(value) for value in move.values]
                real = replace(move, text=self._reveal(move.text), values=values)
                try:
                    told = await self.surface.perform(real)
                except Unsure as fault:
                    # What came after may rest on it, so a routine must have it too.
                    target = (move.target or {}) | {"fault": fault.code}
                    self.made.append(replace(move, target=target))
                    raise
        self.made.append(move)
        return told

    async def _clear(self, wanted: Move, move: Move) -> Move:
        view, doing = await self.look(listing=False), str(move)
        what = tr("{step} on {site}", step=doing[0].upper() + doing[1:], site=view.place)
        # A correction takes the card back, since it was about the task as it stood.
        agreed = await until_one_ends(
            self.owner.agrees(what, move.cautions, view), self._listener.corrected.wait()
        )
        if await self.heed():
            raise Problem(CORRECTED)
        if not agreed:
            raise Halt(
                tr("The owner said no to this step, so it was not taken: {step}.", step=doing)
            )
        # The answer can take minutes, and was about what the page showed then.
        again = await self.surface.aim(wanted)
        if (again.target, again.cautions) != (move.target, move.cautions):
            raise Problem(tr("The page changed while the owner was deciding, so nothing was done."))
        return again

    def _accept_secrets(self, words: str) -> None:
        """The model sees a card number in them as a placeholder. Only those can be typed."""
        for name in PLACEHOLDER.findall(self._vault.hide(words)):
            if (value := self._vault.restore_in(name)) in words:
                self._given[name] = value
                self.surface.secrets.known.append(value)

    def _reveal(self, text: str) -> str:
        if set(PLACEHOLDER.findall(text)) - self._given.keys():
            raise Problem(tr("That value is hidden. Have the owner enter it, with ask_secret."))
        return PLACEHOLDER.sub(lambda match: self._given[match[0]], text)
