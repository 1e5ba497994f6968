"""Finds what Telegram would make clickable by itself, since a tap on a link can leak data."""

import re
from collections.abc import Collection, Iterator

from localgem.markup import URL

# Telegram deletes these before it looks for links, so they cannot be trusted to break one up.
_DELETED = frozenset("\r\u030a\u0333\u033f\u2028\u2029\u202a\u202b\u202c\u202d\u202e")
# In a host name Telegram accepts nearly anything beyond ASCII, emoji included.
_LETTER = r"[\w~\-\u00c0-\u1fff\u200c\u200d\u2010-\u2015\u2070-\u2fff\u3001-\U0010ffff]"
_REST = r"""[^\s<>"]*[^\s<>".,;:!?')\]]"""
_CANDIDATE = re.compile(
    rf"""
      (?P<url> {URL.pattern} )
    | (?P<scheme> (?<![A-Za-z]) [A-Za-z]++ :// {_REST} )
    | (?<![^\s(<\["'“‘«]) (?a: (?:[\w-]{{1,26}}[.+]){{0,10}} [\w-]{{1,35}}
      @ (?:[\w-]{{1,30}}\.){{1,6}} [A-Za-z]{{2,8}} ) (?=[.,;:!?)>\]"'”’»]*+(?:\s|\Z))  # e-mail
    | (?<!{_LETTER}) (?P<host> {_LETTER}++ (?>(?:\.{_LETTER}++)+) )
    """,
    re.VERBOSE,
)
_PATH = re.compile(rf"\.?(?::\d+)?[/?#]{_REST}|:\d+")
_IPV4 = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
# None of these is a top-level domain, unlike md, py, sh and zip.
_FILE_SUFFIX = re.compile(
    "bak|bz2|cfg|conf|cpp|css|csv|db|docx?|exe|gif|gz|heic|html?|ics|ini|jpe?g|jsonl?|jsx?|lock|log"
    "|mp[34]|od[pst]|ogg|pdf|php|png|pptx?|rtf|sql|svg|tar|tmp|toml|tsv|tsx?|txt|wav|web[mp]|xlsx?"
    "|xml|xz|ya?ml",
    re.IGNORECASE,
)
# Telegram refuses a whole message over a link to a host without a dot, such as localhost.
_LINKABLE = re.compile(r"(?i:https?)://[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]\S*)?")


def may_link(url: str, links: Collection[str]) -> bool:
    return url in links and _LINKABLE.fullmatch(url) is not None


def find_addresses(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and URL of each web address in `text` that could carry data."""
    kept = [index for index, character in enumerate(text) if character not in _DELETED]
    seen = "".join(text[index] for index in kept)
    position = 0
    while match := _CANDIDATE.search(seen, position):
        start, position = match.span()
        if match["url"] or match["scheme"]:
            yield kept[start], kept[position - 1] + 1, match[0]
        elif match["host"] and _is_host(match["host"]):
            path = _PATH.match(seen, position)
            if path or match["host"].count(".") > 1:
                position = path.end() if path else position
                yield kept[start], kept[position - 1] + 1, "https://" + seen[start:position]


def _is_host(name: str) -> bool:
    last = name.rpartition(".")[2]
    if len(last) > 1 and last[:2].isalpha():
        return _FILE_SUFFIX.fullmatch(last) is None
    return _IPV4.fullmatch(name) is not None
