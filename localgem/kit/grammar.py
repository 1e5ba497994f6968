"""The small words of other languages, which say nothing of what a sentence is about."""

from functools import cache

from localgem.formatting import loosely


def foreign_among(words: set[str]) -> set[str]:
    """Those that are grammar in the language that fits best: Latvian's "cita" is a Spanish noun."""
    found = [words & common for name, common in common_words().items() if name != "english"]
    best = max(map(len, found))
    return set().union(*(each for each in found if len(each) == best))


@cache
def all_foreign() -> frozenset[str]:
    # The English list holds nouns too, such as "bill".
    return frozenset().union(*(w for name, w in common_words().items() if name != "english"))


@cache
def common_words() -> dict[str, frozenset[str]]:
    """By language, without capitals or accents."""
    from stop_words import AVAILABLE_LANGUAGES, get_stop_words

    lists = {name: get_stop_words(name, cache=False) for name in AVAILABLE_LANGUAGES}
    return {
        name: frozenset(loosely(" ".join(word for word in each if " " not in word)).split())
        for name, each in lists.items()
    }
