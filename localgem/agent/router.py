"""Chooses, without a model call, between one grounded lookup and the full agent.

A lookup sees no history, files or memory. So a message is one only if it asks something, gives no
order, leans on nothing said before, and is about a public subject. Any doubt goes to the agent.
"""

import re
from collections.abc import Iterator
from typing import Literal

from localgem.kit import lexicon

# Checked first, which also bounds the work of every pattern below.
MAX_LENGTH = 300
# A search query is a few words; a longer text without a question word is a remark.
MAX_QUERY_WORDS = 9

# A link, path, mail address, file name, command or piece of code.
_REFERENCE = re.compile(
    r"://|[\\@{<]|`\S+`|(?<![\w/])[~.]{0,2}/\w|[a-z]/\w+/\w|\w\w\.[a-z][a-z0-9]{1,4}\b(?!\.)"
)
_QUOTATION = re.compile(r"""(?<!\w)(?:"[^"]{1,60}"|'\w[^"]{1,60}?')(?!\w)""")
# A capital inside a sentence marks a name or a title, as in "Who sang My Way?".
_PROPER_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: (?:[A-Z][a-z]+|I\b(?! [a-z]+ing)))*")
_TOKEN = re.compile(r"'s\b|\w+|[.?!,;:](?= )")
_STOPS = frozenset(".?!,;:")
_NAME = "_name"

# One wording for each idea, so that the word classes need list only that one.
_REWORDINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\b(what|who|where|when|how|why|that|there|it|he|she)'?s\b", r"\1 is"),
        (r"\b(?:can'?t|cannot|won't)\b", "can not"),
        (r"\b(do|does|did|is|are|was|has|have|would|could|should)n'?t\b", r"\1 not"),
        (r"\bi'?m\b", "i am"),
        (r"\bi'?ve\b", "i have"),
        (r"'(?:re|ll|d|ve)\b", ""),
        (r"\be-mail", "email"),
        (r"\b(?:living|dining) room\b|\bin here\b", "indoors"),
        (r"\b(?:(?:is happening|is going on) (?:in|with)|the latest on)\b", "news about"),
        (r"^(?:current |local )?time in\b", "timezone in"),
        (r"\bu\.s\b\.?(?:a\b\.?)?", "usa"),
        (r"\bcarry[ -]on", "carryon"),
        (r"^(how (?:do|does|did) .+) work\b", r"\1 happen"),
        (r"\bo'clock\b", "oclock"),
        (r"\bto-do|\bto do(?= list)", "todo"),
        (r"\btop(?:ped|ping)?[ -]ups?\b", "topup"),
        (r"\b(?:share price|shares? of|share value)", "stock price"),
        (r"\b(tell|give|show|get|find|let|for|with|to) us\b(?! (?:dollar|president))", r"\1 me"),
        (r"\b(?:in|at|near|around) (?:me|my (?:current )?(?:area|city|town|location))\b", "here"),
    ]
]

_COURTESY = re.compile(
    r"^(?:(?:hey|hi|hello|yo|ok|okay|just|please|pls|alexa|siri|google|olly|gemini|gem|localgem"
    r"|assistant|quick question|(?:can|could|would|will) you)(?: [,.!:])? )+"
    r"|(?: ,)? (?:please|thanks|thank you|(?<!ing )for me)$"
)
# These ask for knowledge, so a bare subject may follow: "tell me about black holes".
_ENQUIRY = re.compile(
    r"(?:(?:what (?:can|do) you )?(?:tell me|know)(?: more)? about|define|explain|describe"
    r"|convert(?= \d)|name(?= (?:the|an?|some) )"
    r"|i (?:want|need|like|would like) to (?:know|learn) about) "
)
# These fetch the owner's things as readily as facts, so what follows has to decide.
_REQUEST = re.compile(
    r"(?:(?:tell|give|show|get|find|read) me|let me know|do you know|look up|look for|search for"
    r"|i (?:want|need|like|would like) to (?:know|find out)|i (?:was wondering|wonder)"
    r"|i (?:want|need)(?= the )|tell(?= (?:the|wh\w+|how|if) )"
    r"|find out|find|show|get|check|search|list)(?: if| whether)? "
)
# Wanted again and again, or at a later moment: "the news every morning", "tell me when it rains".
_STANDING = re.compile(
    r"\b(?:every|each) (?:\d|hour|morning|evening|\w*day\b|week)|^(?:daily|hourly|weekly)\b"
    r"|^(?:tell me|let me know) (?:when|once) (?!.*\b(?:is|are|was|were|did|does|will)\b)"
)
_REMARK = re.compile(r"what an? |how \w+$|it is ")
_FOLLOW_UP = re.compile(r"(?:and|but|so|or|also|then|now|no|yes|same|(?:what|how) about|why not)\b")
_DO_AS_ORDER = re.compile(r"do (?:not|an?|it|that)\b")
_SECOND_ORDER = re.compile(r"\b(?:and|then) (\w+) (?:an?|the|it|them|that|to)\b")
_ASKS_TO = re.compile(r"^is (?:it )?(?:possible|there an? (?:way|option)) to (\w+)")

# "You" and "I" that mean anyone: "where would you find", "how long should I boil".
_ANYONE = re.compile(
    r"(?<= )(?:do|would|can|could|might|will) you (?:find|see|call|say|spell|pronounce|cook"
    r"|make|put|get|calculate|convert|measure|associate|play|use|be in)\b"
)
_RIDDLE = re.compile(r"if you .+ (?:what|which|where)\b")
_PEOPLE = re.compile(r"(?<= )(?:do|did) they(?= \w+ (?:in|at) )|(?<=^wh.. )did they(?= \w+ \w+ing)")
_ADVICE = re.compile(r"\b(?:(?:can|should|must) i|(?:do|will|would) i(?= need)|(?<=how )do i)\b")
_SUPPOSING = re.compile(r"\b(?:if|when|before) i(?: am)?\b")
# "Light" in "speed of light" and "bank" in "bank of england" are not the owner's.
_OF_PHRASE = re.compile(r"\b\w+ of (?!(?:the|an?) )\w+")
# What follows is a title, whatever its pronouns: "who sang i will always love you".
_CREDIT = re.compile(r"(who (?:\w+ly )?(?:sang|sings|sung|wrote the song)) (?!the \w+ i\b)(.+)")
# So are a role and its film, and a word that is only asked about: "what does atm stand for".
_MENTION = re.compile(
    r"(?:(?<=^who plays )|(?<=^who played )).+ (?:in|on) .+"
    r"|\w+(?= stands? for$)|(?:(?<=meaning of )|(?<=definition of ))(?:the (?:name|word) )?\w+$"
)
# "It" that stands for nothing: "how long does it take to", "what time is it in Lima".
_DUMMY_IT = re.compile(r"\bit (?=(?:\w+ ){0,2}(?:to|when|that|for)\b)|(?<=time is )it (?=in\b)")
_YEAR = re.compile(r"1\d{3}s?|20[01]\d")

_NOT_A_SUBJECT = (
    lexicon.GRAMMAR | lexicon.VAGUE | lexicon.DOMESTIC | lexicon.ATTRIBUTES | lexicon.BULLETINS
) | _STOPS
_QUERY_WORDS = lexicon.BULLETINS | lexicon.ATTRIBUTES | lexicon.CURRENCIES
# A statement that ends on one of these is a blank to fill: "the capital of peru is".
_LEFT_OPEN = lexicon.QUESTION_WORDS | {"is", "are", "was", "were", "called", "as", "by", "of"}
_ADVICE_TOPICS = lexicon.ADVICE | lexicon.WEATHER | lexicon.CURRENCIES
_PUBLIC = _QUERY_WORDS | lexicon.ADVICE | lexicon.WORLDLY
# Kept when a name is masked. Alone, a capitalised word may also be "Sam" or "Friday".
_TELLING = _PUBLIC | lexicon.PRIVATE
_TELLING_ALONE = _TELLING | lexicon.FIRST_NAMES | _NOT_A_SUBJECT


def route(text: str, *, answering: bool = False) -> Literal["lookup", "agent"]:
    """Return "lookup" for a self-contained question about the public world, else "agent".

    From someone who may be `answering`, a bare phrase such as "warmer" is no search query.
    """
    text = text.strip()
    if len(text) > MAX_LENGTH or "\n" in text or _REFERENCE.search(text):
        return "agent"

    message = _COURTESY.sub("", _normalise(text))
    if _FOLLOW_UP.match(message) or _REMARK.match(message) or _STANDING.search(message):
        return "agent"
    enquiry = _ENQUIRY.match(message)
    if opening := enquiry or _REQUEST.match(message):
        message = message[opening.end() :]

    words = _without_idle_pronouns(message).split()
    is_lookup = (
        (enquiry is not None or _asks(words, answering))
        and not _gives_order(words)
        and not _points_back(words)
        and not _is_personal(words)
        and _has_subject(words)
    )
    return "lookup" if is_lookup else "agent"


def _normalise(text: str) -> str:
    """Lower-case tokens with one space between them, titles masked and contractions spelt out."""
    text = text.translate(str.maketrans("‘’“”", "''\"\""))
    text = _QUOTATION.sub(_NAME, text.replace("``", '"').replace("''", '"'))
    if not text.istitle():  # Where every word has a capital, none marks a name.
        text = _PROPER_NAME.sub(_mask_name, text)
    text = text.lower()
    for pattern, replacement in _REWORDINGS:
        text = pattern.sub(replacement, text)
    return " ".join(_TOKEN.findall(text))


def _mask_name(match: re.Match[str]) -> str:
    """Hide the words of a name that would mislead, and keep those that tell something."""
    words = match[0].lower().split()
    telling = _TELLING_ALONE if len(words) == 1 else _TELLING
    return " ".join(word if word in telling else _NAME for word in words)


def _mask_mention(match: re.Match[str]) -> str:
    return " ".join(word if word in lexicon.GRAMMAR else _NAME for word in match[0].split())


def _without_idle_pronouns(message: str) -> str:
    """Drop the pronouns that refer to nobody in particular."""
    if credit := _CREDIT.match(message):
        title = (_NAME if word in lexicon.SPEAKERS else word for word in credit[2].split())
        message = " ".join([credit[1], *title])
    message = _MENTION.sub(_mask_mention, message)
    if _RIDDLE.match(message):
        message = re.sub(r"\byour?\b", "one", message)
    words = message.split()
    if not _ADVICE_TOPICS.isdisjoint(words):
        message = _SUPPOSING.sub("if one", _ADVICE.sub("can one", message))
    if not lexicon.WEATHER.isdisjoint(words):
        message = " ".join(word for word in message.split() if word != "it")
    message = _PEOPLE.sub("do people", _ANYONE.sub("can one", message))
    return _DUMMY_IT.sub("", message)


def _asks(words: list[str], answering: bool) -> bool:
    """Whether the message has the form of a question or of a search query."""
    is_phrase = len(words) <= MAX_QUERY_WORDS and lexicon.AUXILIARIES.isdisjoint(words)
    # "Too hot" and "good news" are remarks.
    is_remark = answering or (len(words) < 4 and not lexicon.JUDGEMENTS.isdisjoint(words))
    if is_phrase and not is_remark and not _QUERY_WORDS.isdisjoint(words):
        return True
    if words and words[0] in lexicon.AUXILIARIES:
        # Most short yes-or-no questions check on something of the owner's.
        # Before a number it is a report: "did 1800 words".
        reports = words[1:] and words[1][0].isdigit() and words[0] in ("did", "had", "have")
        return not reports and (_is_worldly(words) or len(_subjects(words)) >= 3)
    # Inside a sentence, "who", "when" and "where" mostly join clauses: "the man who called".
    return any(
        word in ("what", "which", "whom", "how")
        or (word in lexicon.QUESTION_WORDS and (before in _STOPS or before in lexicon.PREPOSITIONS))
        for before, word, _ in _in_context(words)
    ) or (len(words) > 4 and words[-1] in _LEFT_OPEN)


def _gives_order(words: list[str]) -> bool:
    """Whether any clause starts with an imperative."""
    heads = [
        word
        for before, word, after in _in_context(words)
        if (before in _STOPS or before == "please") and after != "of"
    ]
    message = " ".join(words)
    heads += _SECOND_ORDER.findall(message) + _ASKS_TO.findall(message)
    return bool(_DO_AS_ORDER.match(message)) or not lexicon.COMMANDS.isdisjoint(heads)


def _points_back(words: list[str]) -> bool:
    """Whether a word refers to something outside the message."""
    named = False
    for before, word, after in _in_context(words):
        if word in lexicon.DEMONSTRATIVES:
            if after not in lexicon.NEAR_TIMES and after not in ("month", "year", "season"):
                return True
        elif word == "that":
            # It is harmless only between a noun and a clause: "the ship that sank".
            follows_verb = words[:2] == ["who", before]
            if before in lexicon.GRAMMAR or follows_verb or not _STOPS.isdisjoint([before, after]):
                return True
        elif word in lexicon.THIRD_PERSONS:
            if not named:
                return True
        elif before not in lexicon.QUESTION_WORDS and word not in _NOT_A_SUBJECT:
            # The word after "what" is the thing asked for, so it cannot be who "he" is.
            named = True
    return False


def _is_personal(words: list[str]) -> bool:
    """Whether the message concerns the owner, their things, their people or the assistant."""
    if not (lexicon.SPEAKERS.isdisjoint(words) and lexicon.PRIVATE.isdisjoint(words)):
        return True
    if not _is_worldly(words) and not lexicon.NEAR_TIMES.isdisjoint(words):
        return True
    if _names_acquaintance(words) and lexicon.WORLDLY.isdisjoint(words):
        return True
    # Each homely word has to be outweighed by specific ones; a worldly word counts twice.
    homely = sum(word in lexicon.DOMESTIC for word in _OF_PHRASE.sub("", " ".join(words)).split())
    specific = len(_subjects(words)) + sum(_is_worldly([word]) for word in words)
    return homely > 0 and specific < homely + 2


def _names_acquaintance(words: list[str]) -> bool:
    """Whether someone goes by a first name alone, or by Mrs, as public figures seldom do."""
    return not {"mr", "mrs", "ms"}.isdisjoint(words) or any(
        word in lexicon.FIRST_NAMES
        and before in _NOT_A_SUBJECT
        and (after in _NOT_A_SUBJECT or after in lexicon.COMMANDS)
        for before, word, after in _in_context(words)
    )


def _has_subject(words: list[str]) -> bool:
    """Whether the message says what it is about, unlike "what is the total?"."""
    if not lexicon.BULLETINS.isdisjoint(words):
        return True
    subjects = _subjects(words)
    if len(subjects) == 1 and subjects != [_NAME] and not _is_worldly(words):
        # "The restaurant", with nothing to say which, is one that both sides already know.
        return not any(
            (before, word) == ("the", subjects[0]) and after != "of" and not after.isdigit()
            for before, word, after in _in_context(words)
        )
    return bool(subjects)


def _in_context(words: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each word between its neighbours, with a full stop beyond either end."""
    return zip([".", *words], words, [*words[1:], "."], strict=False)


def _is_worldly(words: list[str]) -> bool:
    return any(word in _PUBLIC or _YEAR.fullmatch(word) for word in words)


def _subjects(words: list[str]) -> list[str]:
    return [word for word in words if word not in _NOT_A_SUBJECT and not word[0].isdigit()]
