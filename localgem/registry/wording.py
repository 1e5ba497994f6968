"""Comparing a name or a text with what the owner said, in any language."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from enum import Enum, auto
from functools import cache, cached_property

from localgem.kit import grammar, inflections, lexicon
from localgem.language import tr, tr_later

# Scripts that put no spaces between words are compared by pairs of characters.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUN = rf"[^\W_{UNSPACED}]+"
# A number is whole whatever separates its digits, and an address whatever joins its parts.
# It is compiled on first use, since those ranges would slow every start.
WORD = (
    rf"(?P<pairs>[{UNSPACED}]+)|\d+(?:[ ().-]{{1,2}}\d+)+(?![\w@])"
    rf"|{_RUN}(?:[_.@/+-]*[.@/][_.@/+-]*{_RUN}|[_+-]{_RUN}(?=\S*@))*"
)
ADDRESS = re.compile(r"@|\d{5}|[^\W\d]\.\w")
YEAR = re.compile(r"20\d\d")
# What a model adds to turn "I'm vegetarian" into a sentence about someone.
GLUE = frozenset(["the", "owner", "s", "a", "an", "is", "are", "has", "have", "their", "and", "of"])
FRAMING = frozenset(["that", "please", "am", "m"])
# The "t" is that of "isn't".
DENIALS = frozenset(["not", "no", "never", "t"])
AGREEMENT = re.compile(
    "ye|yes|yeah|yep|yup|ok|okay|sure|si|vale|dale|claro|ja|oui|sim|tak|evet|да|はい|是|好"
)
# With no accent and no pause after it, this begins a condition: "si llueve, avísame".
IF = re.compile(r"\bsi (?=\w)", re.I)
# A yes comes within this many words.
OPENING = 3
CLAUSE_END = re.compile(r"[,;:.!?](?:\s|$)|[\n，。；！？]| (?:and|but) ")
SHORTEST_NAME = 4
# Translators: what people type for short in this language, each with the word that it stands for.
# Only what has one meaning: a model may put the word into a message that then needs no tap.
SHORT_FORMS = tr_later("u=you|ur=your|r=are|pls=please|tmrw=tomorrow")
# How like the owner's word a model's spelling of it must be, as "milk" is like "mlik".
LIKENESS = 0.7
# Stricter where one word picks a thing: "paint" does not name the plant.
NAME_LIKENESS = 0.82
# Symbols, and characters that do not show. They are in no word, but a model can read them.
SIGNS = ("So", "Cf", "Co", "Cn")
FIRST_TAG = "\U000e0000"


class Exposure(Enum):
    """How near a turn is to outside text that could be giving it orders."""

    EARLIER = auto()  # it is only in view from earlier turns
    LISTED = auto()  # the skill that is to act has just read some, as in a list of events
    FRESH = auto()  # the turn brought some, or fetched some from elsewhere


class Message:
    def __init__(self, text: str) -> None:
        self.text = text
        self.length = len(words_of(text))

    def says(self, word: str) -> bool:
        return word in self._words or (word.isalpha() and any(_alike(word, w) for w in self._words))

    def has_phrase(self, phrase: str) -> bool:
        return f" {' '.join(words_of(phrase))} " in f" {' '.join(words_of(self.text))} "

    def has_cue(self, cue: str) -> bool:
        """One of the words or phrases that `|` parts. A name may be in any of its cases."""
        return any(
            self.has_phrase(one) or (one[0].isupper() and self._declines(_plain(one)))
            for one in filter(words_of, cue.split("|"))
        )

    @property
    def agrees(self) -> bool:
        text = IF.sub("", self.text) if self.length > OPENING else self.text
        opening = words_of(text)[:OPENING]
        drawn_out = (re.sub(r"(.)\1+$", r"\1", word) for word in opening)
        return any(map(AGREEMENT.fullmatch, drawn_out)) and DENIALS.isdisjoint(opening)

    def names(self, name: str, exposure: Exposure) -> bool:
        """People say "the dentist one". The nearer outside text is, the more they must say."""
        whole = words_of(re.sub(r"\.[^\W\d]\w{0,4}$", "", name).replace("/", " "))
        # Any message has such words, and "call the school" is not about "Call Sam".
        orders = whole[:1] if whole and whole[0] in lexicon.COMMANDS else []
        words = [word for word in whole[len(orders) :] if word not in lexicon.GRAMMAR] or whole
        typos = exposure is Exposure.EARLIER
        said = [w for w in words if self.says(w) or (typos and self._misspells(w, NAME_LIKENESS))]
        # One word is too easily said in passing, as "summary" is in "a summary of this".
        if exposure is Exposure.FRESH and len(said) < 2:
            return "." in name and set(words_of(name.rpartition("/")[2])) <= self._words
        if said == words:
            return bool(words)
        proper = words_of(" ".join(word for word in name.split()[1:] if word[0].isupper()))
        slight = lexicon.GRAMMAR | grammar.foreign_among({*self._words, *whole})
        meant = [word for word in said if word in proper or word not in slight]
        if exposure is Exposure.EARLIER and any(
            len(w) > 2 and not YEAR.fullmatch(w) for w in meant
        ):
            return True
        telling = [w for w in meant if len(w) >= SHORTEST_NAME or re.match(f"[{UNSPACED}]", w)]
        longest = max(map(len, telling), default=0) == max(map(len, words))
        return longest or 3 * len("".join(telling)) >= len("".join(words))

    def holds(
        self, text: str, kept: Collection[str] = (), earlier: "Message | None" = None
    ) -> bool:
        """Whether all of `text` is the owner's wording.

        Words may be `kept` from what it corrects. Up to half may come from `earlier` messages,
        such as a name in place of "dad", but never an address, or grammar such as "not".
        """
        wanted = [word for word in words_of(text) if word not in GLUE]
        others = [word for word in wanted if not self.says(word)]
        if len(others) == len(wanted) or self._lacks_signs(text):
            return False
        borrowed = [word for word in others if word not in kept and not YEAR.fullmatch(word)]
        return 2 * len(borrowed) <= len(wanted) and all(
            earlier and not ADDRESS.search(word) and not _is_grammar(word) and earlier.says(word)
            for word in borrowed
        )

    def holds_roughly(self, text: str) -> bool:
        """As `holds`, but a model may have mended the spelling, or turned "her" into "your"."""
        slight = GLUE | FRAMING | lexicon.SPEAKERS | lexicon.THIRD_PERSONS
        wanted = [word for word in words_of(self._as_typed(text)) if word not in slight]
        if not wanted or self._lacks_signs(text):
            return self.holds(text)
        return self.holds(text) or all(self.says(w) or self._misspells(w) for w in wanted)

    def is_gist(self, text: str, kept: "Message") -> bool:
        """Whether at least half of `text` is the owner's or `kept`, with no stranger's address."""
        wanted = [word for word in words_of(text.replace("/", " ")) if word not in GLUE]
        others = [word for word in wanted if not self.says(word) and not kept.says(word)]
        planted = self._lacks_signs(text) or any(map(ADDRESS.search, others))
        return 2 * len(others) <= len(wanted) and not planted

    def keeps_sense(self, text: str, exposure: Exposure) -> bool:
        """Whether `text` leaves out nothing that could turn the owner's meaning round."""
        wanted = [word for word in words_of(text) if word not in GLUE]
        if all(map(ADDRESS.search, wanted)):
            return True
        kept = Message(text)
        left_out = {word for word in words_of(self._source(text)) if not kept.says(word)}
        if exposure is Exposure.FRESH:
            return left_out <= GLUE | lexicon.SPEAKERS | lexicon.COMMANDS | FRAMING
        return not left_out & DENIALS

    def asks(self, text: str) -> bool:
        """“Is Leo allergic to nuts?” holds every word of a fact that nobody has stated."""
        return bool(re.search(rf"{re.escape(self._source(text))}\s*[?？]", self.text))

    def _declines(self, name: str) -> bool:
        if inflections.script(name) != "CYRILLIC":
            return f"{name}s" in self._words
        forms = {name, inflections.stem(name, "russian")}
        return any(inflections.stem(word, "russian") in forms for word in self._words)

    def _as_typed(self, text: str) -> str:
        """Without the apostrophes that the owner left out."""

        def typed(word: re.Match[str]) -> str:
            return bare if (bare := _plain(word[1] + word[2])) in self._words else word[0]

        return re.sub(r"(\w+)['’](\w+)", typed, text)

    def _misspells(self, word: str, likeness: float = LIKENESS) -> bool:
        near = [w for w in self._words if w[0] == word[0] and len(w) >= SHORTEST_NAME]
        near = [w for w in near if w.isalpha() and w not in lexicon.GRAMMAR]
        return word.isalpha() and bool(get_close_matches(word, near, 1, likeness))

    def _lacks_signs(self, text: str) -> bool:
        signs = {c for c in text if unicodedata.category(c) in SIGNS or c >= FIRST_TAG}
        return not signs <= set(self.text)

    def _source(self, text: str) -> str:
        """The clause that has most of its words."""
        wanted = [word for word in words_of(text) if word not in GLUE]
        return max(CLAUSE_END.split(self.text), key=lambda c: sum(map(Message(c).says, wanted)))

    @cached_property
    def _words(self) -> set[str]:
        # "report.docx" also says "report".
        words = {*words_of(self.text), *words_of(re.sub(r"[^\w\s]", "\n", self.text))}
        # Not the s of "it's", nor the d of "d'eau".
        typed = set(re.findall(r"[\w'’]+", _plain(self.text)))
        return words | {full for short, full in _short_forms(tr(SHORT_FORMS)) if short in typed}


def words_of(text: str) -> list[str]:
    words = []
    for match in re.finditer(WORD, _plain(text)):
        if run := match["pairs"]:
            words += [run[n : n + 2] for n in range(max(len(run) - 1, 1))]
        elif match[0][0].isdigit() and not re.search(r"[^\d ().-]", match[0]):
            words.append(re.sub(r"[ ()-]", "", match[0]))
        else:
            words.append(match[0])
    return words


def significant(words: Iterable[str]) -> list[str]:
    return [word for word in words if not _is_grammar(word)]


def is_english(text: str) -> bool:
    """Whether no other language's commonest words fit it better."""
    words = words_of(text)
    fits = {
        name: sum(w in common for w in words) for name, common in grammar.common_words().items()
    }
    accented = sum(not word.isascii() for word in re.findall(r"\w+", text))
    return fits.pop("english") >= max(*fits.values(), accented)


@cache
def _short_forms(listed: str) -> list[list[str]]:
    return [form.split("=") for form in _plain(listed).split("|")]


def _plain(text: str) -> str:
    """People leave out capitals and accents. An address keeps its accents, or it is another."""

    def bare(match: re.Match[str]) -> str:
        marked = ADDRESS.search(match[0])
        return match[0] if marked else re.sub("[\u0300-\u036f]", "", match[0])

    apart = re.sub(r"\S+", bare, unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", apart).casefold()


def _alike(one: str, other: str) -> bool:
    """Whether they differ only by an ending, as "live" and "lives" do."""
    stem = max(SHORTEST_NAME, len(one) - 2, len(other) - 2)
    return other.isalpha() and one[:stem] == other[:stem]


def _is_grammar(word: str) -> bool:
    return word in lexicon.GRAMMAR or word in grammar.all_foreign()
