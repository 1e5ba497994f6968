"""Seeing a member out, once their agent has stopped. Every step is safe to repeat."""

import asyncio
import logging
import math
from contextlib import suppress
from functools import partial
from pathlib import Path

from telegram import Bot
from telegram.error import TelegramError

from localgem.app import Agents, App
from localgem.channels.telegram.bot import NO_PREVIEW
from localgem.errors import Damaged, explain, is_storage_failure
from localgem.formatting import DAY
from localgem.household import Person, handing
from localgem.household.roster import Member, Roster
from localgem.language import tr
from localgem.settings import Settings
from localgem.store import archive, backups, restoring
from localgem.store.database import DATABASE
from localgem.store.tables import now
from localgem.tasks import invoke

logger = logging.getLogger(__name__)

LONGEST_WAIT = 7 * DAY
LARGEST_PART = 49_000_000
# A file, so that a later try still says so.
WENT_BACK = "went-back"


async def see_out(bot: Bot, agents: Agents, roster: Roster, member: Member) -> bool:
    """Send their data if that was chosen, and then erase it. False means: try again later."""
    person = Person(member.id, member.name)
    exported = member.exported
    if member.parting == "export" and not exported:
        try:
            await _export(bot, agents, roster.settings_of(member.id), member.id)
        except Exception as error:  # noqa: BLE001 - nothing is erased while they may still get it
            why = error if isinstance(error, TelegramError) else explain(error)
            logger.info("A member's data could not be sent: %s", why)
            if now() - member.parted < LONGEST_WAIT:
                return False
        else:
            roster.change(member.id, exported=(exported := True))
    await asyncio.to_thread(roster.erase, member.id)
    handing.leave(
        roster.handed_to(roster.owner),
        person,
        "core.parted",
        str(member.joined),
        {"exported": exported},
    )
    roster.strike_off(member.id)
    with suppress(TelegramError):
        goodbye = tr("You are no longer in this household, and your data is erased. Goodbye!")
        await bot.send_message(member.id, goodbye, link_preview_options=NO_PREVIEW)
    return True


async def _export(bot: Bot, agents: Agents, settings: Settings, chat: int) -> None:
    # Packing is slow, and no use while they have blocked the bot.
    await bot.send_chat_action(chat, "upload_document")
    # In their own folder, which no other agent can read.
    packed = settings.home / "cache" / "localgem.zip"
    records, whole = await _records(agents, settings)
    await asyncio.to_thread(archive.pack_for_person, settings.home, packed, records)
    parts = math.ceil(packed.stat().st_size / LARGEST_PART)
    caption = tr(
        "Here is your data. The folder {folder} has your chats, memory, lists and the like to "
        "read. Your files are in the other folder. The rest is for another LocalGem to restore.",
        folder=archive.READABLE,
    )
    caption += " " + tr("Shared lists and the family calendar stay with the household.")
    if not whole:
        caption += " " + tr("⚠️ Your records were damaged, so some are missing or out of date.")
    if parts > 1:
        caption += " " + tr("Save all its parts together, and open the first with 7-Zip or Keka.")
    with packed.open("rb") as file:
        for number in range(1, parts + 1):
            name = f"{packed.name}.{number:03}" if parts > 1 else packed.name
            content = await asyncio.to_thread(partial(file.read, LARGEST_PART))
            await bot.send_document(chat, content, filename=name, caption=caption)


async def _records(agents: Agents, settings: Settings) -> tuple[dict[str, str], bool]:
    """And whether they are whole. Damage must not keep the rest from the member."""
    records: dict[str, str] = {}
    faults: list[Exception] = []
    try:
        await asyncio.to_thread(_mend, settings.home)
        app = App(settings, agents=agents)
        try:
            for skill in list(app.catalogue):
                for write in skill.hooks.records:
                    try:
                        records |= await invoke(write, app.gate.context(skill.name))
                    except Exception as error:  # noqa: BLE001 - the member is told
                        faults.append(error)
        finally:
            await app.close()
    except Exception as error:  # noqa: BLE001 - the member is told
        faults.append(error)
    for fault in faults:
        # The disk may have room at the next try.
        if is_storage_failure(fault):
            raise fault
        logger.info("Some of a member's records could not be written out: %s", explain(fault))
    whole = not faults and not (settings.home / WENT_BACK).exists()
    return {name: text for name, text in records.items() if text}, whole


def _mend(home: Path) -> None:
    """Go back to the last sound backup, if the database is damaged."""
    try:
        backups.refuse_if_emptied(home)
        backups.check(home / DATABASE)
    except Damaged:
        if backup := backups.newest_good(home):
            (home / WENT_BACK).touch()
            restoring.go_back(home, backup)
