"""Telling Gemini's failures apart, because each needs a different response."""

import json
import re
from enum import StrEnum

from localgem.errors import Problem
from localgem.formatting import shorten
from localgem.gemini.steps import well_formed
from localgem.language import tr, tr_later


class Trouble(StrEnum):
    """Each value is what the owner is told."""

    OFFLINE = tr_later("I can't reach Gemini. Check this computer's connection.")
    SILENT = tr_later("Gemini is taking too long to answer.")
    CUT = tr_later("Gemini's answer broke off before its end.")
    OVERLOADED = tr_later("Gemini is overloaded: {model} isn't answering.")
    RATE_LIMIT = tr_later("Your key has hit the per-minute limit of {model}.")
    LIMITED = tr_later("Google is limiting your key's use of {model}.")
    SPENDING_CAP = tr_later(
        "Your Google project is out of credit or at its cap. See aistudio.google.com."
    )
    DENIED = tr_later("Google won't let your key use Gemini. See aistudio.google.com.")
    DAILY_QUOTA = tr_later("Your key has used up today's quota of {model}.")
    BILLING = tr_later("{model} needs billing on your key. Turn it on at aistudio.google.com.")
    BAD_KEY = tr_later(
        "Gemini refused your API key. Run `localgem setup` to enter a new one, then restart."
    )
    RETIRED = tr_later("Google doesn't offer {model} to your key; it may have been retired.")
    BUDGET = tr_later("Today's budget is used up.")
    TOO_LONG = tr_later("This is more than {model} can read at once. Send a smaller part.")
    REJECTED = tr_later("Gemini rejected this request.")
    SIGNATURE = tr_later("Gemini rejected its own earlier reasoning.")
    BLOCKED = tr_later(
        "Gemini's safety filter blocked this answer. Rewording the request may help."
    )
    RECITATION = tr_later(
        "Gemini stopped because its answer copied a source. Ask for a summary instead."
    )
    MALFORMED = tr_later("Gemini kept producing a broken tool call. Try asking in smaller steps.")
    EMPTY = tr_later("Gemini returned an empty answer. Try rewording the request.")
    TRUNCATED = tr_later(
        "Gemini reached its length limit before it answered. Ask for a smaller part."
    )
    UNKNOWN = tr_later("Gemini stopped for a reason that I don't know. Try again.")


QUOTA_TROUBLES = (Trouble.DAILY_QUOTA, Trouble.BILLING, Trouble.RATE_LIMIT, Trouble.LIMITED)
# These pass with time or a change of setting, so the request is worth keeping.
PASSING = {
    *QUOTA_TROUBLES,
    Trouble.OFFLINE,
    Trouble.SILENT,
    Trouble.CUT,
    Trouble.OVERLOADED,
    Trouble.SPENDING_CAP,
    Trouble.DENIED,
    Trouble.BAD_KEY,
    Trouble.RETIRED,
    Trouble.BUDGET,
}
# Only Google's own words say what lies behind these.
QUOTED = (Trouble.REJECTED, Trouble.UNKNOWN, Trouble.LIMITED, Trouble.DENIED, Trouble.SPENDING_CAP)
# Google's front end sends these as web pages too.
FRONT_END_STATUSES = (413, 500, 502, 503, 504)
GENERATION_CODES = {
    Trouble.RECITATION: "recitation",
    Trouble.BLOCKED: "safety|blocked|blocklist|prohibited|spii",
    Trouble.MALFORMED: "malformed|unexpected_tool_call",
    Trouble.TRUNCATED: "max_tokens",
    Trouble.EMPTY: "no_image",
}
DELAY = re.compile(
    r'(?:retrydelay": "|(?:retry|again|resets?) (?:in|after) )(?=\d+[\d.]*[hms])'
    r"(?:(\d+)h)?(?:(\d+)m(?!s))?(?:([\d.]+)s)?"
)


class GeminiFailure(Problem):
    def __init__(
        self, trouble: Trouble, model: str = "", *, wait: float | None = None, detail: str = ""
    ) -> None:
        said = (
            " " + tr("It said: {words}", words=shorten(well_formed(detail), 400)) if detail else ""
        )
        super().__init__(tr(trouble.value, model=model or "Gemini") + said)
        self.trouble, self.model, self.wait, self.detail = trouble, model, wait, detail


def read_refusal(model: str, status: int, text: str, retry_after: str) -> GeminiFailure:
    """An error in a shape that is not Google's comes from a proxy or a sign-in page on the way."""
    event = re.search(r"^data:(.*)", text, re.MULTILINE)
    try:
        body = json.loads(event[1] if event else text)
    except ValueError:
        body = None
    match body:
        case {"error": dict()} | [{"error": dict()}, *_]:
            return classify(model, status, body, retry_after)
    if status in FRONT_END_STATUSES:
        return classify(model, status, "", retry_after)
    return GeminiFailure(Trouble.OFFLINE, model)


def classify(model: str, status: int | None, body: object, retry_after: str = "") -> GeminiFailure:
    """Read an error reply or event, in the Interactions shape or the older one."""
    wrapped = body[0] if isinstance(body, list) and body else body
    inner = wrapped.get("error", wrapped) if isinstance(wrapped, dict) else wrapped
    error = inner if isinstance(inner, dict) else {"message": str(inner or "")}
    code = f"{error.get('code', '')} {error.get('status', '')}".lower()
    whole = json.dumps(error).lower()
    trouble, wait = _trouble(status, code, whole), _wait(whole, retry_after)
    if trouble is Trouble.LIMITED and (wait or "minute" in whole):
        trouble = Trouble.RATE_LIMIT
    quoted = trouble in (*QUOTED, Trouble.SIGNATURE)
    detail = str(error.get("message") or code) if quoted else ""
    return GeminiFailure(trouble, model, wait=wait, detail=detail)


def _trouble(status: int | None, code: str, whole: str) -> Trouble:
    for trouble, pattern in GENERATION_CODES.items():
        if re.search(pattern, code):
            return trouble
    if re.search(r"spend(ing)? (cap|limit)|credits are depleted", whole):
        return Trouble.SPENDING_CAP
    if status == 402 or re.search(r"limit: 0\b|enable billing", whole):
        return Trouble.BILLING
    if status == 429 or re.search("rate_limit|quota|too_many_requests|resource_exhausted", code):
        daily = "quota_exceeded" in code or re.search(r"per[ _]?day|daily", whole)
        return Trouble.DAILY_QUOTA if daily else Trouble.LIMITED
    if status == 403 or re.search("permission_denied|precondition", code) or "location is" in whole:
        return Trouble.DENIED
    if status == 401 or re.search(r"api[ _]key", whole):
        return Trouble.BAD_KEY
    if status == 404 or "not_found" in code:
        return Trouble.RETIRED
    busy = status in (408, 499) or (status or 0) >= 500
    if busy or re.search("unavailable|internal|api_error|deadline|overload", code):
        return Trouble.OVERLOADED
    if status == 413 or re.search(r"token.{0,60}exceed|exceed.{0,60}token", whole):
        return Trouble.TOO_LONG
    if re.search("signature|prefix", whole):
        return Trouble.SIGNATURE
    return Trouble.REJECTED if status or "invalid" in code else Trouble.UNKNOWN


def _wait(whole: str, retry_after: str) -> float | None:
    waits = [
        3600 * float(hours or 0) + 60 * float(minutes or 0) + float(seconds or 0)
        for hours, minutes, seconds in DELAY.findall(whole)
    ]
    if retry_after.isdecimal():
        waits.append(float(retry_after))
    return max(waits, default=None)
