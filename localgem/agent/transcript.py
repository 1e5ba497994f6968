"""Every chat as plain text, for a person to keep."""

from sqlalchemy import select

from localgem.formatting import moment
from localgem.language import tr, tr_file
from localgem.services import Services
from localgem.store.tables import SUCCEEDED, Call, Item, Kind


def records(services: Services) -> dict[str, str]:
    speakers = {Kind.TYPED: tr("You"), Kind.SPOKEN: tr("You said"), Kind.MODEL: "LocalGem"}
    said = select(Item.at, Item.kind, Item.text).where(Item.kind.in_(speakers), Item.text != "")
    done = select(Call.at, Call.receipt).where(Call.state.in_(SUCCEEDED), Call.receipt != "")
    lines = [(row.at, f"{speakers[row.kind]}: {row.text}") for row in services.db.rows(said)]
    lines += [(row.at, f"✅ {row.receipt}") for row in services.db.rows(done)]
    zone, in_order = services.zone, sorted(lines, key=lambda line: line[0])
    return {tr_file("chats.txt"): "".join(f"{moment(at, zone)}\n{s}\n\n" for at, s in in_order)}
