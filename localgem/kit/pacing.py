"""A limit on the messages that others in a household can make someone get."""

from localgem.formatting import DAY
from localgem.skill import Context, now

MOST_IN_A_DAY = 20


def has_room(ctx: Context, kind: str) -> bool:
    """Whether one more of this kind may be sent today. If so, it is counted."""
    key = f"sent {kind}"
    with ctx.db.transaction():
        sent = [at for at in ctx.state.get(key, []) if abs(now() - at) < DAY]
        if room := len(sent) < MOST_IN_A_DAY:
            ctx.state.set(key, [*sent, now()])
    return room
