"""Every chat as plain text, for a person to keep."""

from sqlalchemy import case, func, select

from localgem.agent.claims import ADDED
from localgem.formatting import moment
from localgem.language import tr, tr_file, tr_later
from localgem.services import Services
from localgem.store.tables import SUCCEEDED, Call, Delivery, Item, Kind, Outgoing

SPEAKERS = {
    Kind.TYPED: tr_later("You"),
    Kind.SPOKEN: tr_later("You said"),
    Kind.OUTSIDE: tr_later("From outside"),
}
# A turn's earlier words may be drafts that were never shown.
ANSWERS = select(func.max(Item.id)).filter_by(kind=Kind.MODEL).group_by(Item.turn_id)
# A file is named, and not written out: it is in the zip itself.
WORDS = case((Item.name != "", "📎 " + Item.name), else_=Item.text).label("text")
# As they were sent, since the log has them in words for the model.
NOTICES = select(Outgoing).where(Outgoing.skill != "", Outgoing.state == Delivery.SENT)


def speaker(kind: Kind) -> str:
    return tr(SPEAKERS.get(kind, "")) or "LocalGem"


def records(services: Services) -> dict[str, str]:
    from markdown_it.common.utils import unescapeAll

    shown = Item.kind.in_(SPEAKERS) | Item.id.in_(ANSWERS) | (Item.label == ADDED)
    said = select(Item.at, Item.kind, WORDS).where(shown, Item.text != "").order_by(Item.id)
    done = select(Call.at, Call.receipt).where(Call.state.in_(SUCCEEDED), Call.receipt != "")
    lines = [(r.at, f"{speaker(r.kind)}: {r.text}") for r in services.db.rows(said)]
    lines += [(row.at, f"✅ {row.receipt}") for row in services.db.rows(done)]
    lines += [(n.at, f"LocalGem: {unescapeAll(n.text)}") for n in services.db.all(NOTICES)]
    zone, in_order = services.zone, sorted(lines, key=lambda line: line[0])
    return {tr_file("chats.txt"): "".join(f"{moment(at, zone)}\n{s}\n\n" for at, s in in_order)}
