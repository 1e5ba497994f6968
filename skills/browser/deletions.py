"""Recognising a step that deletes something, so that no grant covers it unseen."""

import re
from urllib.parse import urlsplit

from localgem.kit.computer.moves import Move
from localgem.kit.formatting import shorten
from localgem.kit.language import english, tr, tr_later
from localgem.skill import Json

CAUTION = tr_later("This deletes {what}.")
# How the page's script puts a DELETE request to us, as a dialog that holds it back.
REQUEST = "localgem:delete "
_WORDS = (
    r"delete|erase|destroy|purge|löschen|supprimer|eliminar?|borrar|excluir|apagar|verwijderen"
    r"|usuń|удалить|删除|削除|삭제"
)
_DELETES = re.compile(rf"(?<![a-z])(?:{_WORDS})(?![a-z])", re.IGNORECASE)
# These also clear a filter or name a folder, so they count only where something is sent.
_MAY_DELETE = re.compile(
    rf"{_DELETES.pattern}|\b(?:remove|trash|wipe|drop)\b|be (?:deleted|removed)", re.IGNORECASE
)
_NEGATION = re.compile(r"\b(?:no|not|never|without|dont|nothing)\b|n['\u2019]t\b", re.IGNORECASE)
_BACKING_OUT = re.compile(r"\W*(?:cancel|no|keep|back|close)\b", re.IGNORECASE)
_LONGEST_LABEL = 60


def is_asked_for(task: str) -> bool:
    clauses = re.split(r"[.!?;]\s|\n", task)
    return any(_MAY_DELETE.search(c) and not _NEGATION.search(c) for c in clauses)


def is_caution(caution: str) -> bool:
    return bool(english(caution).startswith(CAUTION.partition("{")[0]))


def is_address_of_one(url: str) -> bool:
    return any(map(_DELETES.fullmatch, re.split(r"[/?&=]", url)))


class Deletions:
    """One tap covers a deletion and the site's own "Are you sure?", and nothing after."""

    def __init__(self, *, allowed: bool = False) -> None:
        # Whether a card that the owner approved has said that this task deletes.
        self.allowed = allowed
        # Whether the last input was a deletion that they agreed to, or its confirmation.
        self.agreed = False
        self._may_confirm = False
        self._last: Json = {}

    def caution(self, move: Move, facts: Json | None, *, done: bool) -> str:
        """`facts` are of what it presses. `done` is whether the site took the last input."""
        if self.allowed or not _deletes(move, facts) or self._confirms(move, facts, done):
            return ""
        asked = (move.target or {}).get("name", "") if move.kind == "accept_dialog" else ""
        what = self._named(facts or self._last if asked else facts or {}) or tr(
            "at {address}", address=move.text
        )
        question = tr(" The site asks: “{question}”", question=shorten(asked, 120))
        return tr(CAUTION, what=what) + question * bool(asked)

    def note(self, move: Move, facts: Json | None, *, done: bool) -> None:
        """Before each input."""
        approved = any(map(is_caution, move.cautions))
        self.agreed = approved or self._confirms(move, facts, done)
        self._may_confirm, self._last = approved, facts or self._last

    def of_request(self, url: str) -> str:
        """The caution for a DELETE request that the page is about to make."""
        if self.allowed or self.agreed:
            return ""
        what = self._named(self._last) or tr("something")
        return tr(CAUTION, what=what + f" ({shorten(urlsplit(url).path, 80)})")

    def _confirms(self, move: Move, facts: Json | None, done: bool) -> bool:
        if not self._may_confirm or facts is None:
            return self._may_confirm and move.kind == "accept_dialog"
        is_new = any(facts[key] != self._last.get(key) for key in ("name", "path", "question"))
        return is_new and not done and facts["rows"] in ([], self._last.get("rows"))

    @staticmethod
    def _named(facts: Json) -> str:
        names = facts.get("rows") or [facts.get("question") or facts.get("subject")]
        shown = ", ".join(f"“{shorten(name, 60)}”" for name in names[:5] if name)
        return tr("{names} and {n} more", names=shown, n=len(names) - 5) if names[5:] else shown


def _deletes(move: Move, facts: Json | None) -> bool:
    if move.kind == "accept_dialog":
        return bool(_MAY_DELETE.search((move.target or {}).get("name", "")))
    if facts is None:
        return move.kind == "navigate" and is_address_of_one(move.text)
    label = facts["submit"] if facts["kind"] else facts["name"]
    if _BACKING_OUT.match(label):
        return False
    if facts["href"]:
        return is_address_of_one(facts["href"]) or bool(_DELETES.fullmatch(label))
    posts, is_button = facts["method"] == "post", facts["role"] == "button"
    signs = _MAY_DELETE if posts or (is_button and facts["rows"]) else _DELETES
    if len(label) <= _LONGEST_LABEL and signs.search(label):
        return True
    if posts and (
        is_address_of_one(facts["action"] or facts["path"])
        or any(map(_DELETES.match, facts["orders"]))
    ):
        return True
    return is_button and bool(_DELETES.search(facts["question"]))
