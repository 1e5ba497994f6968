"""Reading chat history from elsewhere: JSON Lines, or a Telegram Desktop export."""

import json
from collections.abc import Iterator
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

from sqlalchemy import select

from localgem.kit.formatting import size
from localgem.kit.language import tr
from localgem.kit.text import decode
from localgem.skill import Context, Json, Problem

from . import index
from .tables import Memory, Sort

LARGEST = 500_000_000
# Numbers past this are milliseconds: as seconds they would be in the year 5138.
MILLISECONDS = 1e11
FORMS = "Give JSON Lines of {id, conversation, speaker, time, text}, or Telegram's result.json."


def import_file(ctx: Context, path: Path) -> tuple[int, int]:
    """Returns how many messages were added and how many were there already. Blocks."""
    # The whole file is checked first, so that a bad line leaves nothing half imported.
    rows = _read(path, ctx.zone)
    known: set[tuple[str, str]] = set()
    for name in {row["conversation"] for row in rows}:
        known.update((name, r) for r in ctx.db.all(select(Memory.ref).filter_by(conversation=name)))
    new = {(row["conversation"], row["ref"]): row for row in rows}
    if len({(row["conversation"], row["ref"], row["text"]) for row in rows}) > len(new):
        raise Problem(
            tr("{name} has different messages with one id and time. Fix their ids.", name=path.name)
        )
    waiting = sorted((row for key, row in new.items() if key not in known), key=lambda r: r["at"])
    spots = index.Spots(ctx, {})
    for start in range(0, len(waiting), index.BATCH):
        with ctx.db.transaction():
            pieces = [
                row | {"text": piece, "spot": spots.after(row["conversation"], row["at"])}
                for row in waiting[start : start + index.BATCH]
                for _, piece in index.passages(ctx.settings.redact(row["text"]))
            ]
            index.write(ctx, pieces)
    return len(waiting), len(rows) - len(waiting)


def _read(path: Path, zone: tzinfo) -> list[Json]:
    path = path / "result.json" if path.is_dir() else path
    if path.stat().st_size > LARGEST:
        raise Problem(
            tr(
                "{name} is over {size}. Export one chat or year at a time.",
                name=path.name,
                size=size(LARGEST),
            )
        )
    rows, undated = [], path.stat().st_mtime
    for where, message in _messages(decode(path.read_bytes(), path.name).lstrip("\ufeff")):
        try:
            # A null is a message with no words, such as a photo.
            if not isinstance(message, dict) or not isinstance(message.get("text", 0), str | None):
                raise ValueError("it has no text")
            given = message.get("time")
            at = undated if given in (None, "") else _timestamp(given, zone)
        except (ValueError, OverflowError, OSError) as error:
            raise Problem(
                tr(
                    "Nothing was imported. {where}: {error}. {forms}",
                    where=where,
                    error=error,
                    forms=FORMS,
                )
            ) from error
        own_id = message.get("id", where)
        if (message["text"] or "").strip():
            row = {
                "sort": Sort.MESSAGE,
                "text": _storable(message["text"]),
                # Even the owner's side of an export may be something that they pasted.
                "tainted": True,
                "at": at,
                "speaker": _storable(message.get("speaker") or ""),
                "conversation": _storable(message.get("conversation", path.stem)),
                "ref": f"import:{own_id!a}:{at if given else ''}",
                "details": {"id": own_id},
            }
            rows.append(row)
    if not rows:
        raise Problem(tr("{name} holds no messages. {forms}", name=path.name, forms=FORMS))
    return rows


def _messages(content: str) -> Iterator[tuple[str, Any]]:
    """Each message, and where it is in the file."""
    try:
        whole = json.loads(content)
    except ValueError:
        # Not `splitlines`, which also cuts at separators that JSON allows inside a string.
        for number, line in enumerate(
            content.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        ):
            try:
                yield from [(f"Line {number + 1}", json.loads(line))] if line.strip() else []
            except ValueError as error:
                raise Problem(
                    tr(
                        "Nothing was imported. Line {number} is not JSON. {forms}",
                        number=number + 1,
                        forms=FORMS,
                    )
                ) from error
        return
    match whole:
        case {"chats": {"list": list(chats)}}:
            for chat in chats + whole.get("left_chats", {}).get("list", []):
                yield from _from_telegram(chat)
        case {"messages": list()}:
            yield from _from_telegram(whole)
        case _:
            for number, message in enumerate(whole if isinstance(whole, list) else [whole], 1):
                yield f"Message {number}", message


def _from_telegram(chat: Json) -> Iterator[tuple[str, Json]]:
    name = f"{chat.get('name') or chat.get('type')} ({chat.get('id')})"
    for message in chat.get("messages", []):
        # Formatted text is a list of plain strings and entities.
        parts = message.get("text", "")
        words = "".join(part if isinstance(part, str) else part["text"] for part in parts)
        yield (
            f"Message {message.get('id')} of {name}",
            {
                "id": message.get("id"),
                "conversation": name,
                "speaker": message.get("forwarded_from") or message.get("from"),
                "time": message.get("date_unixtime") or message.get("date"),
                "text": words,
            },
        )


def _timestamp(given: Any, zone: tzinfo) -> float:
    written = str(given).strip()
    if written.replace(".", "", 1).isdecimal() and len(written) > 8:
        number = float(written)
        moment = datetime.fromtimestamp(number / 1000 if number > MILLISECONDS else number, zone)
        return moment.timestamp()
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        from dateutil.parser import parse

        moment = parse(written)
        if moment != parse(written, dayfirst=not written[:4].isdecimal()):
            raise ValueError(f"the time {written} can be read two ways; write YYYY-MM-DD") from None
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def _storable(value: Any) -> str:
    """JSON can hold half of an emoji, which SQLite cannot."""
    return str(value).encode(errors="replace").decode()
