"""Questions about places, answered from Google Maps.

Google's terms want the answer shown unchanged, with its sources straight after it, and kept for
six months at most. So code sends it, and the log's one copy is dropped in time.
"""

import re

from localgem.kit.formatting import DAY, moment
from localgem.kit.gemini import GeminiFailure, Request, Trouble, grounded, steps
from localgem.kit.language import english
from localgem.markup import escape, without_receipt_signs
from localgem.skill import Context, Json, Result, now

GUIDE = (
    "Answer from Google Maps, briefly and in the question's language, for someone reading on a "
    "phone. Give the addresses, hours or travel times that bear on it. It is {time}. {where}"
)
# Short of six months by the time that a backup may outlast it.
KEPT_FOR = 150 * DAY
# About a hundred metres, which is enough to find what is near.
DECIMALS = 3
POINT = re.compile(r"(?<![\d.])(-?\d{1,2}\.\d{2,})\s*,\s*(-?\d{1,3}\.\d{2,})")


async def answer(ctx: Context, question: str) -> Result | None:
    """None if this key cannot use Maps, here or for now."""
    near, town = _near(ctx, question), ctx.preferences.place
    where = f"They are in {town}." if town else "If it matters where they are, ask for their town."
    request = Request(
        "maps",
        [steps.user_input(question)],
        "lookup",
        GUIDE.format(time=english(moment(now(), ctx.zone)), where="" if near else where).strip(),
        max_output_tokens=4096,
        turn_id=ctx.turn_id,
    )
    try:
        found = await grounded(ctx.gemini, request, tool={"type": "google_maps", **near})
    except GeminiFailure as failure:
        # Maps is not offered in every country, nor with every model.
        if failure.trouble not in (Trouble.REJECTED, Trouble.DENIED):
            raise
        return None
    if found is None:
        return None
    text = without_receipt_signs(found.reply.text)
    sources = [f"[{escape(hit.title)}](<{hit.url}>) · Google\u00a0Maps" for hit in found.sources]
    # An open code block would swallow the sources.
    closing = "\n```" * (text.count("```") % 2)
    ctx.say(
        "\n".join([text + closing, "", *sources]).strip(),
        links=[hit.url for hit in found.sources],
        slot=f"maps:{ctx.call.id}" if ctx.call else "",
        tainted=True,
    )
    said = f"[The owner has been sent this, with its sources. Do not reword it.]\n{text}"
    return Result(said, shown=True, source=False)


def drop_old_answers(ctx: Context) -> None:
    ctx.drop_results("places", now() - KEPT_FOR)


def _near(ctx: Context, question: str) -> Json:
    """A pin that the question gives, or else the live location."""
    if (pin := POINT.search(question)) and abs(float(pin[1])) <= 90 and abs(float(pin[2])) <= 180:
        return {"latitude": float(pin[1]), "longitude": float(pin[2])}
    if (at := ctx.position) is None:
        return {}
    return {"latitude": round(at.latitude, DECIMALS), "longitude": round(at.longitude, DECIMALS)}
