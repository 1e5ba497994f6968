"""Text as search terms, in any script.

SQLite's own tokenizers miss words inside Chinese, Japanese and Thai and stem only English, so the
index is given terms that are ready made.
"""

import re
import unicodedata
from functools import lru_cache

from localgem.kit import grammar
from localgem.kit.formatting import loosely
from localgem.kit.inflections import is_english, script, stem

HAN = "\u3400-\u9fff\U00020000-\U0003134f"
# Thai, Lao, Burmese, Khmer, kana and Han use no spaces, and Korean joins its particles on.
UNSPACED = f"\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\uac00-\ud7a3{HAN}"
# Python does not count the vowel signs of Indian scripts as letters.
WORD = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
IDEOGRAPH = re.compile(f"[{HAN}]")
# Accents, and the optional vowel points of Hebrew and Arabic. The breve of й is no accent.
MARKS = re.compile("(?<!и)[\u0300-\u036f]|[\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f\u0640\xad]")
PLAIN_LETTERS = str.maketrans("đłøı’", "dloi'")
CONTRACTION = re.compile(r"(?<=\w)'(?:s|m|d|ll|re|ve)\b|\b\w+n't\b")
# Elsewhere these say something: "blood type", or the German "Kind".
KIND_OF = re.compile(r"\b(?:kind|type) of\b")
SENTENCE_END = re.compile(r"((?<=[.!?…])(?<!\b[DFHMNS]r\.)(?<!\bMrs\.)\s+|(?<=[。！？।])|\s*\n\s*)")
NAME = re.compile(r"(?<=[^.!?] )[^\W\d_]+|\w*\d\w*")
# Words that a fact or a request to forget is wrapped in, as terms.
FILLER = frozenset(["owner", "user", "rememb", "forget", "pleas", "everyth"])
# Common words that make a sentence mean another person, or the opposite.
TELLING = frozenset(["he", "she", "his", "her", "him", "not"])
# Lists of common words hold longer ones that mean something, such as "trabajo".
LONGEST_GRAMMAR = 4
STEMMERS = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}

_COMMON = """
a about after again all also am an and any are as at be been before being both but by can could
did do does doing done during each for from had has have having he her here hers him his how i if
in into is it its just likely many me might more most much my no not of off on once only or
other our out over own she should so some such than that the their them then there these they this
those through to too up us very was we were what when where which while who whom why will
with would you your
"""
_IRREGULAR = """
become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought
catch:caught child:children,kid,kids choose:chose,chosen come:came draw:drew,drawn
drink:drank drive:drove,driven eat:ate,eaten fall:fell,fallen father:dad feel:felt find:found
fly:flew,flown forget:forgot,forgotten get:got,gotten give:gave,given go:went,gone,goes
grow:grew,grown hear:heard hold:held keep:kept know:knew,known learn:learnt leave:left lend:lent
lose:lost make:made meet:met mother:mom,mum pay:paid photo:picture,pictures,pic,pics ride:rode
run:ran say:said see:saw,seen sell:sold send:sent sing:sang,sung sleep:slept speak:spoke,spoken
spend:spent swim:swam take:took,taken teach:taught tell:told think:thought throw:threw
wear:wore win:won write:wrote,written favorite:favourite,fav,fave color:colour,colours
"""
COMMON = frozenset(_COMMON.split())
# Forms that no stemmer joins.
BASE_FORMS = {
    form: base
    for base, forms in (entry.split(":") for entry in _IRREGULAR.split())
    for form in forms.split(",")
}


def fold(text: str) -> str:
    """Without case, accents or differences of width."""
    if text.isascii():
        return text.lower()
    bare = MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(PLAIN_LETTERS)


def terms(text: str, *, common: bool = False) -> list[str]:
    """The terms of `text` in order; with `common`, even words like "the"."""
    found: list[str] = []
    plain = CONTRACTION.sub("", fold(text))
    for run, word in WORD.findall(plain if common else KIND_OF.sub("", plain)):
        if run:
            found += [run[start : start + 2] for start in range(len(run) - 1)] or [run]
            found += IDEOGRAPH.findall(run) if len(run) > 1 else []
        elif common or word not in COMMON:
            found.append(_stem(word))
    return found


def key_terms(text: str) -> frozenset[str]:
    """The terms that carry a sentence's meaning."""
    telling = TELLING.intersection(re.findall(r"\w+", re.sub("n['’]t", " not", text.lower())))
    return telling.union(terms(text)) - FILLER


def grammar_terms(text: str) -> frozenset[str]:
    """Its key terms that are only grammar, as "los" is. `terms` drops those of English."""
    words = {loosely(word): word for word in re.findall(r"\w+", text)}
    found = () if is_english(words) else grammar.foreign_among({*words})
    slight = " ".join(words[word] for word in found if len(word) <= LONGEST_GRAMMAR)
    return key_terms(slight) - key_terms(" ".join(names_in(text)))


def names_in(text: str) -> list[str]:
    """Numbers, and words with a capital that do not begin a sentence."""
    found = NAME.findall(text)
    return [w for w in found if len(w) > 2 and (w[0].isupper() or not w.isalpha()) and terms(w)]


def wording(text: str) -> list[str]:
    return fold(text).rstrip(".!。 ").split()


def sentences(text: str) -> list[str]:
    return [sentence for sentence in SENTENCE_END.split(text)[::2] if sentence]


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    if word in COMMON:
        return word
    return stem(BASE_FORMS.get(word, word), STEMMERS.get(script(word), "english"))
