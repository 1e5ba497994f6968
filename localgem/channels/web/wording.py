"""A page's own words, which are translated as its files are served.

A script marks one as `tr("Save")`, and HTML as `{{Save}}`.
"""

import html
import json
import re
from pathlib import Path

from localgem.language import current, tr

IN_SCRIPT = re.compile(r'(?<=\btr\()\s*"([^"\\]+)"')
IN_HTML = re.compile(r"\{\{(.+?)\}\}")
MARKS = {".js": IN_SCRIPT, ".html": IN_HTML}


def translated(file: Path) -> str:
    """Blocks: use a thread."""
    text = file.read_text("utf-8")
    if file.suffix == ".html":
        text = text.replace('<html lang="en">', f'<html lang="{current()}">')
        return IN_HTML.sub(lambda found: html.escape(tr(found[1])), text)
    return IN_SCRIPT.sub(lambda found: json.dumps(tr(found[1])), text)
