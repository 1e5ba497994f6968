"""Telling others in a household what was done, and a limit on how much of that anyone gets."""

from typing import Any

from localgem.formatting import DAY
from localgem.language import tr, tr_later
from localgem.skill import Context, now

MOST_IN_A_DAY = 20
NOT_TOLD = tr_later(
    "👥 The others have had {n} notices like this from you in a day, so for now I'm not telling "
    "them. They can still see what you change."
)


def has_room(ctx: Context, kind: str, notice: str) -> bool:
    """Whether one more of this kind may be sent today. The first that may not gets the `notice`."""
    key = f"sent {kind}"
    with ctx.db.transaction():
        sent = [at for at in ctx.state.get(key, []) if abs(now() - at) < DAY]
        if len(sent) <= MOST_IN_A_DAY:
            ctx.state.set(key, [*sent, now()])
        if len(sent) == MOST_IN_A_DAY:
            ctx.say(tr(notice, n=MOST_IN_A_DAY))
    return len(sent) < MOST_IN_A_DAY


def tell_others(ctx: Context, receiver: str, about: str, /, **arguments: Any) -> None:
    """Run a receiver for all but the speaker. It also gets a `key`, the same if the call reruns."""
    key, speaker = f"{ctx.call.at if ctx.call else ctx.sent_at} {about}", ctx.household.speaker
    others = [person for person in ctx.household.people if person != speaker]
    if speaker and others and has_room(ctx, f"by {speaker.id}", NOT_TOLD):
        for person in others:
            ctx.household.hand(person, receiver, key, key=key, **arguments)
