"""Words in the language of whoever is being served."""

from localgem.language import (
    Language,
    current,
    current_name,
    either_way,
    english,
    in_any_language,
    joined,
    number,
    phrase,
    tr,
    tr_later,
    trn,
)

__all__ = [
    "Language",
    "current",
    "current_name",
    "either_way",
    "english",
    "in_any_language",
    "joined",
    "number",
    "phrase",
    "tr",
    "tr_later",
    "trn",
]
