"""What the loop needs from the thing that it drives."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from localgem.errors import Problem
from localgem.kit.computer.moves import Move, Point
from localgem.language import english
from localgem.skill import Json

PICTURE_TYPE = "image/png"
SHORTEST_REGROUPED = 5
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


class Halt(Problem):
    """Ends the task. Any other `Problem` goes to the model, which may try another way."""


class Unsure(Problem):
    """The input was made, and may have changed the page, but not as it was meant to."""

    @property
    def code(self) -> str:
        """Tells this fault from another, without keeping what it quotes."""
        return hashlib.sha256(english(str(self)).encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True)
class Mark:
    """Something in the picture that the owner can pick by its number."""

    at: Point
    corner: Point
    takes_text: bool
    # A user name is not one: hiding "admin" everywhere would hide half of the site.
    secret: bool


@dataclass(frozen=True)
class View:
    picture: bytes
    # What the model is told beside the picture, with at least a `url`.
    facts: Json
    # The site, as the owner is told it.
    place: str
    marks: Sequence[Mark] = ()
    # Whether a login stands in the way that the owner has yet to be asked about.
    login: bool = False


class Secrets:
    """What was typed for the owner, to be kept out of everything that is read back."""

    def __init__(self) -> None:
        self.known: list[str] = []

    def scrub(self, text: str) -> str:
        for secret in sorted(self.known, key=len, reverse=True):
            text = re.sub("".join(map(_spellings, secret)), "[hidden]", text)
            text = echo_of(secret).sub("[hidden]", text)
        return text


def echo_of(secret: str) -> re.Pattern[str]:
    """A page may show a code in capitals, or in groups. A short one would match by chance."""
    letters = [re.escape(letter) for letter in secret if letter not in " -"]
    if len(letters) < SHORTEST_REGROUPED:
        return re.compile(re.escape(secret))
    return re.compile(r"[\s.·–-]{0,3}".join(letters), re.IGNORECASE)


def _spellings(letter: str) -> str:
    """Forms, scripts and servers each escape other letters in an address, and some do it twice."""
    plain = "[ +]|%2B" if letter == " " else re.escape(letter)
    escaped = "".join(f"%(?:25)*{byte:02x}" for byte in letter.encode(errors="replace"))
    return f"(?:(?i:{escaped})|{plain})"


class Surface(Protocol):
    # Gemini's name for it.
    environment: str
    advice: str
    functions: Sequence[Json]
    # Whether the owner could work it at the computer.
    visible: bool
    secrets: Secrets

    @property
    def address(self) -> str:
        """Where it is now, without a look."""

    def sent(self) -> list[str]:
        """What it has sent so far, and where, in words for the owner."""

    def heed(self, words: str) -> None:
        """Take the owner's correction as a part of the task."""

    def parse(self, name: str, args: Json) -> list[Move] | None:
        """The moves of one of `functions`."""

    async def look(self, *, listing: bool = True) -> View:
        """Without `listing`, the model's refs keep their meaning."""

    async def aim(self, move: Move) -> Move:
        """The move with its target and cautions, or a hand-over if it is the owner's to make."""

    async def perform(self, move: Move) -> str:
        """Do it and wait for things to settle. Returns what the model should be told."""

    async def owner_takes_over(self) -> None:
        """Called before each hand-over, after which the owner may be signed in."""


def function(
    name: str, description: str, /, *, optional: Sequence[str] = (), **fields: Json
) -> Json:
    required = [field for field in fields if field not in optional]
    parameters = {"type": "object", "properties": fields, "required": required}
    return {"type": "function", "name": name, "description": description, "parameters": parameters}
