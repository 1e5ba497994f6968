"""Restoring the household's part of a zip. All of this blocks: use a thread."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from localgem.household import handing
from localgem.household.roster import Roster
from localgem.settings import HANDED, Settings
from localgem.store import archive, restoring
from localgem.store.database import DATABASE


def restore_others(settings: Settings, staged: Path, at: float, caches: Sequence[str]) -> list[str]:
    """Put each folder back by itself, and return the names of the members who are back.

    Whoever has left since stays erased, and whoever has joined since keeps what they have.
    """
    roster, saved = Roster(settings), Roster(replace(settings, home=staged))
    gone = roster.record.gone
    back = [member for member in saved.members if member.joined > gone.get(str(member.id), 0)]
    with roster.changing() as record:
        if not record.owner_name:
            vars(record).update(vars(replace(saved.record, members=[], invitations={})))
        present = {member.id for member in record.members}
        record.members += [member for member in back if member.id not in present]
    unlisted = [member_id for member_id in saved.unlisted if str(member_id) not in gone]
    for member_id in (*(member.id for member in back), *unlisted, None):
        home = roster.settings_of(member_id).home
        if not ((source := saved.folder / home.name) / DATABASE).exists():
            continue
        home.mkdir(mode=0o700, exist_ok=True)
        restored = restoring.put_in_place(home, source, archive.data_in(home, caches), at)
        if member_id:
            # What was under way is in their words, so they hear of it, and not the terminal.
            news = {"at": at, "unfinished": list(restored.unfinished)}
            handing.leave(home / HANDED, None, "members.restored", str(source), news)
    return [member.name for member in back]
