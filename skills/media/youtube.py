"""Questions about a YouTube video, which Google plays to Gemini itself.

Nothing says how long it is beforehand, so a stretch is asked for whose worst case fits the budget.
"""

import re
from functools import partial
from urllib.parse import parse_qs, urlsplit

from localgem.kit.addresses import with_scheme
from localgem.kit.formatting import MINUTE, dollars
from localgem.kit.gemini import GeminiFailure, Request, Trouble, price, steps
from localgem.kit.language import joined, tr, tr_later
from localgem.markup import without_receipt_signs
from localgem.skill import Context, Effect, Json, Plan, Problem, Result

from .recordings import ANSWER

HOST = re.compile(r"(?:[\w-]+\.)?(?:youtube(?:-nocookie)?\.com|youtu\.be)")
ID_IN_PATH = re.compile(r"/(?:(?:shorts|live|embed|v)/)?([\w-]{11})/?", re.ASCII)
SPAN = re.compile(r"(\d{1,4}(?:\.\d+)?)\s*(?:[-–]\s*(\d{1,4}(?:\.\d+)?)?)?")
# At low resolution a second is about 100 tokens, and without sound about 66.
MOST_TOKENS_A_SECOND, FEWEST_TOKENS_A_SECOND = 110, 60
# The longest is what the model can take at once.
USUAL, LONGEST = 60 * MINUTE, 150 * MINUTE
LONGEST_ANSWER = 4096
# From these prices on, the owner is told afterwards, and asked beforehand.
WORTH_SAYING, WORTH_ASKING = 0.05, 0.25
UNPLAYABLE = (Trouble.REJECTED, Trouble.DENIED, Trouble.RETIRED)


def address_of(link: str) -> str:
    """The video's plain address, so that nothing else in the link goes out; or none."""
    try:
        parts = urlsplit(with_scheme(link))
    except ValueError:
        return ""
    if not HOST.fullmatch(parts.hostname or ""):
        return ""
    path = "/" + parse_qs(parts.query)["v"][0] if "v" in parse_qs(parts.query) else parts.path
    if not (found := ID_IN_PATH.fullmatch(path)):
        raise Problem(tr("That link is not to one video. Send the link of the video itself."))
    return f"https://www.youtube.com/watch?v={found[1]}"


def plan(ctx: Context, address: str, question: str, minutes: str) -> Plan:
    usual = min(USUAL, _affordable(ctx, WORTH_ASKING))
    start, end = _span(minutes, usual)
    end = min(end, start + LONGEST)
    most, details = _cost(ctx, end - start), {tr("video"): address, tr("question"): question}
    run = partial(_watch, ctx, address, question, start, end)
    if most <= WORTH_ASKING:
        return Plan(tr("Watch a YouTube video"), details=details, run=run)
    title = tr(
        "Watch {start} to {end} of a video for up to {amount}",
        start=_clock(start),
        end=_clock(end),
        amount=dollars(most),
    )
    return Plan(title, Effect.ACT, details=details, run=run)


async def _watch(ctx: Context, address: str, question: str, start: int, wanted: int) -> Result:
    # Half of what is left, so that one video cannot end the day's chat.
    if not (affordable := _affordable(ctx, ctx.gemini.payer.left() / 2)):
        raise Problem(tr("Too little of today's budget is left to watch a video. See /usage."))
    end = min(wanted, start + affordable)
    clip = {"type": "static", "start_offset": f"{start}s", "end_offset": f"{end}s"}
    video: Json = {"type": "video", "uri": address, "resolution": "low", "processing": clip}
    request = Request(
        "recordings",
        [steps.user_input(video, question)],
        "lite",
        f"{ANSWER} Answer in the question's language. It is played from {_clock(start)}.",
        max_output_tokens=LONGEST_ANSWER,
        uploaded_tokens=(end - start) * MOST_TOKENS_A_SECOND,
        retry=False,
        deadline=10 * MINUTE,
        turn_id=ctx.turn_id,
    )
    ctx.to_background()
    try:
        reply = await ctx.gemini.generate(request)
    except GeminiFailure as failure:
        if failure.trouble not in UNPLAYABLE:
            raise
        advice = tr("Gemini couldn't play that video. Check that it is public.")
        if start:
            advice = tr(
                "Gemini couldn't play that video. Check that it is public, and goes on past "
                "{start}.",
                start=_clock(start),
            )
        raise Problem(advice + " " + failure.detail) from failure
    read, notes = reply.usage.get("total_input_tokens") or 0, []
    may_go_on = not read or read >= (end - start) * FEWEST_TOKENS_A_SECOND
    if may_go_on:
        watched = tr_later("I watched from {start} to {end}.")
        if end < wanted:
            watched = tr_later(
                "I watched from {start} to {end}, which is what today's budget allows."
            )
        notes.append(tr(watched, start=_clock(start), end=_clock(end)))
        notes.append(tr("If it is longer, you can ask me to go on."))
    elif start:
        notes.append(tr("I watched from {start} on.", start=_clock(start)))
    if reply.dollars >= WORTH_SAYING:
        notes.append(tr("That cost {amount}.", amount=dollars(reply.dollars)))
    # The note first, where no Markdown of the model's can swallow it.
    text = joined("\n\n", filter(None, [joined(" ", notes), without_receipt_signs(reply.text)]))
    onward = f'\n[To go on: minutes="{end / MINUTE:g}-"]' if may_go_on else ""
    return Result(text + onward, confirmed=True, view=text, tainted=True, source=False)


def _span(minutes: str, usual: int) -> tuple[int, int]:
    if match := SPAN.fullmatch(minutes.strip() or "0"):
        start = round(float(match[1]) * MINUTE)
        end = round(float(match[2]) * MINUTE) if match[2] else start + usual
        if end > start:
            return start, end
    raise Problem(tr('Give minutes as "10-25", or as "60-" to go on from there.'))


def _cost(ctx: Context, seconds: int) -> float:
    return price(ctx.gemini.model("lite")).dollars(seconds * MOST_TOKENS_A_SECOND, LONGEST_ANSWER)


def _affordable(ctx: Context, most: float) -> int:
    """In seconds, and whole minutes."""
    answer = _cost(ctx, 0)
    return max(0, int((most - answer) / (_cost(ctx, MINUTE) - answer))) * MINUTE


def _clock(seconds: int) -> str:
    hours, minutes = divmod(seconds // MINUTE, 60)
    return f"{hours}:{minutes:02}:{seconds % MINUTE:02}".removeprefix("0:")
