"""Erasing a conversation that is over for good."""

from sqlalchemy import delete, select, union, update

from localgem.store.database import CORE, Database
from localgem.store.tables import Call, Card, Conversation, Delivery, Outgoing, Received, Turn

TABLES = (Received, Outgoing, Card, Call, Turn)


def conversations(db: Database) -> list[str]:
    names = union(*(select(table.conversation) for table in (Received, Outgoing, Turn)))
    return [name for (name,) in db.rows(names)]


def erase(db: Database, name: str, instead: str | None) -> None:
    """Skills' notices that it never got, such as reminders, go to the one given `instead`."""
    with db.transaction():
        if instead:
            unsent = update(Outgoing).filter_by(conversation=name, parts=[])
            unsent = unsent.where(Outgoing.state.in_((Delivery.QUEUED, Delivery.HELD)))
            notices = unsent.where(Outgoing.skill.not_in(("", CORE)))
            db.run(notices.values(conversation=instead, turn_id=None))
        for table in TABLES:
            db.run(delete(table).filter_by(conversation=name))
        db.run(delete(Conversation).filter_by(name=name))
