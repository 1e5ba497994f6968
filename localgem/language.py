"""Words in the language of whoever is being served, from the gettext catalogues in `locale/`.

A translated text remembers its English, since that is what the model is told.
"""

import gettext
import re
import string
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import tzinfo
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, SupportsIndex

ENGLISH = "en"
# Each language's name in each of them, in the same order.
LANGUAGES = {
    "en": ("English", "inglés", "Englisch", "anglais", "inglês", "английский"),
    "es": ("Spanish", "español", "Spanisch", "espagnol", "espanhol", "испанский"),
    "de": ("German", "alemán", "Deutsch", "allemand", "alemão", "немецкий"),
    "fr": ("French", "francés", "Französisch", "français", "francês", "французский"),
    "pt": ("Portuguese", "portugués", "Portugiesisch", "portugais", "português", "португальский"),
    "ru": ("Russian", "ruso", "Russisch", "russe", "russo", "русский"),
}
CATALOGUES, DOMAIN = Path(__file__).with_name("locale"), "localgem"
FILE_NAME = "file name"


class Language:
    """One person's. It may change while their work is under way."""

    twelve_hours = False

    def __init__(self, code: str = ENGLISH, *, twelve_hours: bool = False) -> None:
        self.code, self.twelve_hours = code, twelve_hours

    @contextmanager
    def spoken(self) -> Iterator[None]:
        """Translate into this, also in the tasks and threads that are started meanwhile."""
        before = _spoken.set(self)
        try:
            yield
        finally:
            _spoken.reset(before)


_spoken: ContextVar[Language | None] = ContextVar("language", default=None)


class Phrase(str):
    """A translation. `+`, `*`, `joined` and `tr` keep its English; other operations drop it."""

    english: str

    def __str__(self) -> str:
        return self

    def __add__(self, other: str) -> str:
        return joined("", [self, other])

    def __radd__(self, other: str) -> str:
        return joined("", [other, self])

    def __mul__(self, times: SupportsIndex) -> str:
        return joined("", [self] * times)


def current() -> str:
    """The code of the language that is being spoken."""
    language = _spoken.get()
    return language.code if language else ENGLISH


def in_twelve_hours() -> bool:
    language = _spoken.get()
    return bool(language and language.twelve_hours)


def current_name() -> str:
    """For asking the model to write in it."""
    return LANGUAGES[current()][0]


def in_itself(code: str) -> str:
    """Its name, as it writes that within a sentence."""
    return LANGUAGES[code][list(LANGUAGES).index(code)]


def own_name(code: str) -> str:
    return in_itself(code).capitalize()


def code_of(name: str) -> str:
    """For a name such as Spanish or espanol, or a tag such as pt-BR. Empty if there is none."""
    return _codes().get(_plain(re.split("[-_]", name.strip())[0]), "")


def tr(text: str, /, **values: Any) -> str:
    """Translate a whole sentence, and fill in its `{named}` places as `str.format` does."""
    if _is_models_own(code := current()) or not text:
        return text.format_map(values) if values else text
    original = text.format_map(english(values)) if values else text
    return phrase(_fill(catalogue(code).gettext(text), values), original)


def trn(one: str, many: str, n: int, /, **values: Any) -> str:
    """As `tr`, in the form that fits the number, which fills the place `{n}`."""
    code, values = current(), values | {"n": n}
    original = (one if n == 1 else many).format_map(english(values))
    if _is_models_own(code):
        return original
    return phrase(_fill(catalogue(code).ngettext(one, many, n), values), original)


def trc(sense: str, text: str, /, **values: Any) -> str:
    """As `tr`, for English that means something else elsewhere."""
    original = text.format_map(english(values))
    return localised(original, lambda code: _fill(catalogue(code).pgettext(sense, text), values))


def tr_file(name: str) -> str:
    """The name of a file or folder that is made for the person. The model is told it as it is."""
    return catalogue(current()).pgettext(FILE_NAME, name)


def for_model(advice: str) -> str:
    """Added to an error with `+`, it is told to the model and shown to nobody."""
    return phrase("", f" {advice}")


def tr_later(text: str) -> str:
    """Mark a constant for the catalogue. Pass it through `tr` where it is used."""
    return text


def is_typed(typed: str, word: str) -> bool:
    """Whether a message is only that marked word, in English or translated. `|` parts synonyms."""
    return typed.strip(" .!¡").casefold() in either_way(word).casefold().split("|")


def either_way(words: str) -> str:
    """Marked synonyms, parted by `|`, and those of their translation."""
    return f"{words}|{tr(words)}"


@cache
def in_any_language(words: str) -> str:
    """As `either_way`, for what someone else may have written. Blocks the first time."""
    found = [words]
    # Not through `catalogue`, which would keep them all in memory.
    for path in sorted(CATALOGUES.glob(f"*/LC_MESSAGES/{DOMAIN}.mo")):
        with path.open("rb") as file:
            found.append(gettext.GNUTranslations(file).gettext(words))
    return "|".join(found)


def phrase(translated: str, original: str) -> str:
    made = Phrase(translated)
    made.english = original
    return made


def localised(original: str, translate: Callable[[str], str]) -> str:
    """For what Babel words, such as a date. English never loads Babel."""
    return original if current() == ENGLISH else phrase(translate(current()), original)


def joined(separator: str, parts: Iterable[str]) -> str:
    parts = list(parts)
    text, original = separator.join(parts), separator.join(map(english, parts))
    return text if text == original else phrase(text, original)


def english(value: Any) -> Any:
    """A text or JSON value as the model is told it."""
    if isinstance(value, Phrase):
        return value.english
    if isinstance(value, Exception):
        return english(str(value))
    if isinstance(value, dict):
        return {english(name): english(each) for name, each in value.items()}
    return type(value)(map(english, value)) if type(value) in (list, tuple) else value


def number(value: float | Decimal, form: str = ",") -> str:
    """Formatted as by `format`, with the language's separators."""
    text = format(value, form)
    return localised(text, lambda code: text.translate(_separators(code)))


def zone_name(zone: tzinfo) -> str:
    """Its IANA name is English, so other languages name its city."""

    def city(code: str) -> str:
        from babel.dates import get_timezone_location

        return get_timezone_location(zone, code, return_city=True)

    name = str(zone)
    return localised(name, city) if re.match(r"(?!Etc/).*/", name) else name


@cache
def catalogue(code: str) -> gettext.NullTranslations:
    return gettext.translation(DOMAIN, CATALOGUES, [code], fallback=True)


def _is_models_own(code: str) -> bool:
    """Whether the person reads just what the model is told, where times have 24 hours."""
    return code == ENGLISH and not in_twelve_hours()


def _plain(name: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFD", name.casefold())))


@cache
def _codes() -> dict[str, str]:
    return {_plain(name): code for code, names in LANGUAGES.items() for name in (code, *names)}


@cache
def _separators(code: str) -> dict[int, str]:
    from babel.numbers import get_decimal_symbol, get_group_symbol

    return {ord(","): get_group_symbol(code), ord("."): get_decimal_symbol(code)}


class _Filler(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, tzinfo):
            return zone_name(value)
        is_number = isinstance(value, int | float)
        return number(value, format_spec) if is_number else format(value, format_spec)


def _fill(text: str, values: dict[str, Any]) -> str:
    for name, value in values.items():
        # The stop of an abbreviation, such as ends a Russian date, also ends the sentence.
        if isinstance(value, Phrase) and value.endswith("."):
            text = text.replace(f"{{{name}}}.", f"{{{name}}}")
    return _Filler().vformat(text, (), values) if values else text
