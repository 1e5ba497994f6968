"""Telling that two words are forms of one, without knowing which language they are in.

People mix languages, and a query is too short to show its own. So a word has a root for each
language that it may be in, and words that share a root count as forms of one.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

LANGUAGES = {"LATIN": ("spanish", "german", "french", "portuguese"), "CYRILLIC": ("russian",)}
# Regular forms that the stemmers leave apart, or that they join only with their accents on.
CHANGES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("z$", "c"),  # luz, luces
        (r"^(?:ge)?(.{3,}?)(?:e?t(?:e|en)?|st)$", r"\1"),  # kauft, gekauft, kaufen
        (r"^ge(.{3,})en$", r"\1"),  # gefahren, fahren
        ("inn(?:en)?$", "in"),  # Ärztinnen, Ärztin
        (r"(?<=.{4})(?:ons?|ent)$", ""),  # achetons, achètent, acheter
        ("ux$", "u"),  # neveux, neveu
        ("[ao]es?$", "ao"),  # cães and limões, cão and limão
        ("ao$", "ae"),  # and back, also to what the English stemmer leaves of them
        ("ao$", "o"),
        ("ns?$", "m"),  # viagens, viagem
        ("[ое]([кц])$", r"\1"),  # подарок, подарка
    )
]
SHORTEST_ROOT, SHORTEST_AMID_ENGLISH = 3, 4
# Words that show a text to be in English, since the other languages lack them.
ENGLISH = ("the", "and", "is", "are", "of", "to", "i", "my", "you", "it", "that", "with", "have")


def stem(word: str, language: str) -> str:
    try:
        from Stemmer import Stemmer  # type: ignore[import-not-found]
    except ImportError:
        from snowballstemmer import stemmer as Stemmer  # type: ignore[import-not-found]

    # A stemmer must not be shared between threads, and costs next to nothing to make.
    return str(Stemmer(language).stemWord(word)) or word


def script(word: str) -> str:
    return unicodedata.name(word[0], "").partition(" ")[0]


def is_english(words: Iterable[str]) -> bool:
    return not set(words).isdisjoint(ENGLISH)


@lru_cache(maxsize=16384)
def roots(word: str, amid_english: bool = False) -> frozenset[str]:
    """Of a word in lower case and without accents, which may have lost an English ending.

    Amid English it has only the surest, or else "wine" would be a form of "win".
    """
    if not word.isalpha() or not (languages := LANGUAGES.get(script(word))):
        return frozenset()
    found = {word, *(stem(word, language) for language in languages)}
    if not (amid_english and word.isascii()):
        # The English stemmer takes the s off "animais" and "compramos".
        if word.endswith(("i", "mo")):
            found.update(stem(word + "s", language) for language in languages)
        found.update(pattern.sub(replacement, word) for pattern, replacement in CHANGES)
    shortest = SHORTEST_AMID_ENGLISH if amid_english else SHORTEST_ROOT
    return frozenset(root for root in found if len(root) >= shortest)
