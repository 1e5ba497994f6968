"""When an action needs the owner's tap."""

import json
from dataclasses import dataclass

from sqlalchemy import select

from localgem.host.masking import PLACEHOLDER
from localgem.markup import find_urls
from localgem.registry.catalogue import permissions
from localgem.skill import Context, Effect, Plan
from localgem.store.tables import Call, CallState, Item, Kind, Origin, Turn

APPROVED = "your tap"
RECENT_TURNS = 50


@dataclass(frozen=True)
class Verdict:
    """Either on whose word the call runs, or why it must ask."""

    authority: str = ""
    reason: str = ""
    grantable: bool = False


def judge(ctx: Context, call: Call, plan: Plan, effect: Effect) -> Verdict:
    if reason := _always_asks(ctx, call, effect):
        return Verdict(reason=reason)
    if reason := _trust_reason(ctx, call, plan, effect):
        wanted = {f"{call.skill}: {scope}" for scope in plan.scopes}
        if wanted and ctx.turn and wanted <= set(ctx.log.turn(ctx.turn.id).grants):
            return Verdict("your grant for the task")
        return Verdict(reason=reason, grantable=bool(wanted and ctx.turn))
    return Verdict("a job that you approved" if ctx.in_job else "your message")


def _always_asks(ctx: Context, call: Call, effect: Effect) -> str:
    """Reasons that no grant overrides."""
    if permissions(ctx).get(call.skill) == "ask":
        return f"You set {call.skill} to ask first."
    if effect is Effect.READ:
        return ""
    if PLACEHOLDER.search(json.dumps(call.params)):
        return "It uses a secret that was hidden from the model, and will get the real value."
    unknown = select(Call.id).filter_by(
        state=CallState.UNKNOWN, turn_id=call.turn_id, skill=call.skill, action=call.action
    )
    if effect is not Effect.FETCH and call.turn_id and ctx.db.first(unknown):
        return "An earlier attempt was interrupted and may already have happened."
    return ""


def _trust_reason(ctx: Context, call: Call, plan: Plan, effect: Effect) -> str:
    if effect is Effect.READ:
        return ""
    if effect is Effect.FETCH:
        if not call.tainted or _is_owners_own(ctx, plan):
            return ""
        return "This goes out to the web after I read outside content, and isn't what you typed."
    if effect is Effect.ACT:
        return "Actions like this always need your approval."
    if ctx.turn and ctx.turn.late and not ctx.in_job:
        return "You asked for this over an hour ago, and it may no longer be wanted."
    if effect is Effect.CHANGE and ctx.in_job:
        return "A scheduled job can't change things by itself."
    if effect is Effect.CHANGE and call.tainted:
        return "I've read outside content in this chat, and it could have steered me."
    return ""


def _is_owners_own(ctx: Context, plan: Plan) -> bool:
    if plan.task:
        items = ctx.log.items(ctx.turn.id) if ctx.turn else []
        said = (item.text for item in items if item.kind is not Kind.MODEL and not item.tainted)
        if not any(plan.task.strip().casefold() in text.casefold() for text in said):
            return False
    return bool(plan.task or plan.urls) and all(_owner_gave(ctx, url) for url in plan.urls)


def _owner_gave(ctx: Context, url: str) -> bool:
    """Whether this exact address was typed or approved, so that it cannot carry a leak."""
    turns = select(Turn.id).filter_by(conversation=ctx.conversation, origin=Origin.OWNER)
    recent = [*ctx.db.all(turns.order_by(Turn.id.desc()).limit(RECENT_TURNS)), ctx.turn_id]
    words = select(Item.text).where(
        Item.turn_id.in_(recent), Item.kind != Kind.MODEL, ~Item.tainted
    )
    approved = select(Call.params).where(
        Call.turn_id.in_(recent), Call.authority == APPROVED, Call.effect == Effect.FETCH
    )
    texts = [*ctx.db.all(words), *(str(params.get("url", "")) for params in ctx.db.all(approved))]
    # People leave out the scheme, so each bare word counts as an address too.
    given = [url for text in texts for url in (*find_urls(text), *text.split())]
    known = {_bare(word.rstrip(".,;:!?")) for word in given if "." in word}
    # A fragment may be left out, but not added: a page's script can read it.
    return _bare(url) in known | {_bare(address.partition("#")[0]) for address in known}


def _bare(url: str) -> str:
    address = url.removeprefix("https://").removeprefix("http://")
    host, _, path = address.partition("/")
    return f"{host.lower().removeprefix('www.')}/{path}".removesuffix("/")
