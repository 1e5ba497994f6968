"""Replaces keys, card numbers and national ids with placeholders that can be swapped back."""

import hmac
import re
from collections.abc import Callable

from localgem.host import checksums

PLACEHOLDER = re.compile(r"\[secret-(?:key|card|id)-[0-9a-f]{8}\]")


def _word_starting(start: str) -> str:
    """Match `start` where a word begins, which in JSON or a URL may be right after an escape.

    The looking back comes second, so that the regex engine can skip ahead to `start`.
    """
    after = (r"\\[nrt]", r"\\u[0-9a-fA-F]{4}", "%[0-9A-F]{2}")
    escaped = "|".join(f"(?<={escape}{start})" for escape in after)
    return rf"{start}(?:(?<![\w-]{start})(?<!\\(?=[nrt]){start})|{escaped})"


# Each key's first characters, and the shape of the rest.
_KEY_SHAPES = {
    "AIza": r"[\w-]{35,}",  # Google
    r"AQ\.": r"[\w-]{40,}",
    "GOCSPX-": r"[\w-]{24,}",
    r"ya29\.": r"[\w.-]{30,}[\w-]",
    "sk-": r"(?=[a-z-]{0,40}[A-Z\d])(?:(?:proj|ant|or|svcacct|admin)-[\w-]{20,}|\w{20,})",
    "sk_": r"(?:live|test)_\w{16,}",  # Stripe
    "rk_": r"(?:live|test)_\w{16,}",
    "whsec_": r"\w{24,}",
    "gh[pousr]_": r"\w{30,}",  # GitHub
    "github_pat_": r"\w{30,}",
    "glpat-": r"[\w-]{20,}",  # GitLab
    "xox[abeprs]-": r"\d[\w-]{15,}",  # Slack
    "xapp-": r"\d[\w-]{15,}",
    "A[KS]IA": r"[A-Z\d]{16}\b",  # AWS
    r"SG\.": r"[\w-]{22}\.[\w-]{43}",  # SendGrid
    "hf_": r"[A-Za-z\d]{30,}",
    "gsk_": r"[A-Za-z\d]{40,}",
    "xai-": r"[A-Za-z\d]{40,}",
    "npm_": r"[A-Za-z\d]{36,}",
    "pypi-": r"AgE[\w-]{40,}",
    "dop_v1_": r"[\da-f]{64}",
    "eyJ": r"[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]+",  # JSON Web Token
}
_KEY = re.compile(
    "|".join(_word_starting(start) + rest for start, rest in _KEY_SHAPES.items()), re.ASCII
)
_PRIVATE_KEY = re.compile(
    r"""
    -----BEGIN[A-Z\d ]{1,20}PRIVATE[ ]KEY(?:[ ]BLOCK)?-----
    (?: (?>(?:[^-"\\]|\\.|-(?!----))*) -----END[A-Z\d ]{1,40}-----
      | (?:(?>(?:\s|\\+[nr])+)[A-Za-z\d+/=]{16,})+  # cut off before its end
    )
    """,
    re.VERBOSE,
)
_BOT_TOKEN = re.compile(r"\d(?<!\d\d)\d{7,11}+(?::|%3A)AA[\w-]{32,}", re.ASCII)

_ISSUER = re.compile(
    r"4\d{15}(?:\d{3})?|(?:5[1-5]|2[2-7])\d{14}|220\d{16}|3[47]\d{13}|3[068]\d{12}"
    r"|(?:35|6[025]|64)\d{14}(?:\d{3})?"
)
# One number in ten passes a check digit by chance, so what stands before it has a say.
_OTHER_LABEL = re.compile(
    r"(?:(?:order|invoice|tracking|imei|isbn|phone)(?:[ _]?(?:number|no|id))?(?: is)?[ :#.=\"\\]*"
    r"|[?&](?!card|cc|ssn|cpf)\w+=|/|\+|\d\.)\Z",
    re.IGNORECASE,
)
_END = r"(?![A-Za-z\d_]|[.-]\d)"
# Each shape leaves out the first digit, which has been matched already.
_NUMBER = re.compile(
    _word_starting(r"\d")
    + rf"""(?=[\d .-]{{7}}) (?:
      (?:(?<=[3-6])|(?<=2)(?=[2-7])) (?P<card> \d{{13,18}} | \d{{3}} (?P<gap>[ -])
        (?: \d{{6}}(?P=gap)\d{{4,5}} | \d{{4}} (?:(?P=gap)\d{{4}}){{2}} (?:(?P=gap)\d{{3}})? ) )
    | (?P<chinese> \d{{16}}[\dXx] )
    | (?P<ssn> \d\d-(?!00)\d\d-(?!0000)\d{{4}} )
    | (?<=[2-9]) (?<!\d[ ]\d) (?P<aadhaar> \d{{3}}[ ]\d{{4}}[ ]\d{{4}} (?![ ]\d{{4}}) )
    | (?P<cpf> \d\d\.\d{{3}}\.\d{{3}}-\d\d )
    | (?P<spanish> (?:\d{{7}}|\d\.\d{{3}}\.\d{{3}})-?[A-Z] )
    ) {_END}""",
    re.ASCII | re.VERBOSE,
)
_LETTERED = re.compile(
    _word_starting("[A-Z]")
    + rf"""(?:
      (?<=[XYZ]) (?P<spanish> -?\d{{7}}-?[A-Z] )
    | (?<![DFIQUV]) (?P<british> [A-CEGHJ-NPR-TW-Z] (?:\d{{6}}|(?:[ ]\d\d){{3}}[ ]) [A-D] )
    | (?P<italian> [A-Z]{{5}}\d\d[A-EHLMPR-T][0-7]\d[A-Z]\d{{3}}[A-Z] )
    ) {_END}""",
    re.ASCII | re.VERBOSE,
)
# Any number of the right length is an id when its label says so.
_LABELLED = re.compile(
    rf"""
    (?: (?:\b|(?<=\\[nrt])|(?<=_))
        (?: SIN | TFN | (?i: ssn | social.(?:security|insurance) | national.id(?:entity)?
                           | aadh?aa?r | cpf | pesel | bsn | personnummer | steuer-?id ) )
        (?![A-Za-z]) | 身份证 | आधार )
    [^\d\[]{{0,24}} (?P<labelled> \d(?:[ .-]?\d){{8,12}} ) {_END}""",
    re.ASCII | re.VERBOSE,
)
_IS_ID: dict[str, Callable[[str], bool]] = {
    "ssn": lambda number: number[:3] not in ("000", "666") and number[0] != "9",
    "aadhaar": checksums.verhoeff,
    "cpf": checksums.cpf,
    "spanish": checksums.spanish_id,
    "british": lambda number: number[:2] not in ("BG", "GB", "KN", "NK", "NT", "TN", "ZZ"),
    "italian": lambda number: True,
}
_CHINESE_BIRTH = re.compile(r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dXx]")


def mask(text: str, salt: bytes) -> tuple[str, dict[str, str]]:
    """Return `text` with its secrets replaced, and the secret that each placeholder stands for."""
    originals: dict[str, str] = {}

    def hide(kind: str, secret: str) -> str:
        digest = hmac.digest(salt, secret.encode(errors="surrogatepass"), "sha256")
        placeholder = f"[secret-{kind}-{digest[:4].hex()}]"
        originals[placeholder] = secret
        return placeholder

    def hide_number(match: re.Match[str]) -> str:
        kind, secret = _classify(match)
        return hide(kind, secret) + match[0][len(secret) :] if kind else match[0]

    def hide_labelled(match: re.Match[str]) -> str:
        return match[0].removesuffix(match["labelled"]) + hide("id", match["labelled"])

    for pattern in (_PRIVATE_KEY, _KEY, _BOT_TOKEN):
        text = pattern.sub(lambda match: hide("key", match[0]), text)
    # Hiding one number can set apart another, which had looked like a part of it.
    before = None
    while text != before:
        before = text
        text = _LETTERED.sub(hide_number, _NUMBER.sub(hide_number, text))
        text = _LABELLED.sub(hide_labelled, text)
    return text, originals


def _classify(match: re.Match[str]) -> tuple[str | None, str]:
    """Return the kind of secret that a number is, if any, and the part of it that is one."""
    written, shape = match[0], match.lastgroup or ""
    number = written.replace(" ", "").replace("-", "").replace(".", "")
    if _CHINESE_BIRTH.fullmatch(number) and checksums.chinese_id(number):
        kind = "id"
    elif shape == "card" and _is_card(number):
        kind = "card"
    elif shape == "card" and match["gap"] and _is_card(number[:16]):
        kind, written = "card", written[:19]  # the last three digits were its security code
    elif shape in _IS_ID and _IS_ID[shape](number):
        kind = "id"
    else:
        return None, written
    before = match.string[max(0, match.start() - 32) : match.start()]
    return (None if _OTHER_LABEL.search(before) else kind), written


def _is_card(number: str) -> bool:
    return _ISSUER.fullmatch(number) is not None and checksums.luhn(number)
