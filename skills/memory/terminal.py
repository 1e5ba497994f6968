"""`localgem memory import`, `search` and `export`. None needs a key."""

import argparse
import asyncio
import json
import sys
from pathlib import Path

from localgem.kit.formatting import count, shorten
from localgem.kit.language import tr
from localgem.skill import Context, Problem

from . import exporting, importing, searching


async def run(ctx: Context, words: list[str]) -> int:
    try:
        given = _parser().parse_args(words)
    except SystemExit as leaving:
        return int(leaving.code or 0)
    if given.command == "import":
        for path in given.files:
            added, known = importing.import_file(ctx, path)
            already = f" {known:,} were there already." if known else ""
            print(f"Imported {count(added, 'message')} from {path.name}.{already}")
    elif given.command == "export":
        if given.file and given.file.exists():
            raise Problem(
                tr("{file} exists. Give a new name, or remove it first.", file=given.file)
            )
        if given.file:
            given.file.write_text(exporting.markdown(ctx), encoding="utf-8")
        else:
            print(exporting.markdown(ctx), end="")
    elif given.limit < 1:
        raise Problem(tr("--limit must be 1 or more."))
    elif given.query:
        await _search(ctx, " ".join(given.query), given.limit, as_json=given.json)
    else:
        while line := await asyncio.to_thread(sys.stdin.readline):
            await _search(ctx, line, given.limit, as_json=given.json)
    return 0


async def _search(ctx: Context, query: str, limit: int, *, as_json: bool) -> None:
    hits = [searching.as_json(ctx, hit.row) for hit in await searching.find(ctx, query, limit)]
    lines = [f"{h['date']}  {h.get('from', h['kind'])}: {shorten(h['text'], 200)}" for h in hits]
    # Others wrote some of this, and a terminal obeys control characters.
    plain = "".join(c for c in "\n".join(lines) if c.isprintable() or c == "\n")
    print(json.dumps(hits) if as_json else plain or "Nothing found.", flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("localgem memory")
    commands = parser.add_subparsers(dest="command", required=True)
    adding = commands.add_parser("import", help="add JSON Lines or a Telegram Desktop export")
    adding.add_argument("files", nargs="+", type=Path, metavar="FILE")
    search = commands.add_parser("search", help="search for QUERY, or for each line of input")
    search.add_argument("query", nargs="*", metavar="QUERY")
    search.add_argument("--json", action="store_true", help="one list of hits a line")
    search.add_argument("--limit", type=int, default=10, metavar="N")
    export = commands.add_parser("export", help="write facts, preferences and notes as Markdown")
    export.add_argument("file", nargs="?", type=Path, metavar="FILE")
    return parser
