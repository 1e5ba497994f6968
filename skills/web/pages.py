"""The readable part of a page."""

import re

from localgem.host.network import Page
from localgem.host.text import decode
from localgem.skill import Problem

TEXT_TYPES = re.compile(r"text/.*|.*[/+](json|xml|javascript)|")


def is_text(page: Page) -> bool:
    return bool(TEXT_TYPES.fullmatch(page.content_type))


def page_text(page: Page) -> dict[str, str]:
    source = decode(page.body, "The page", page.charset)
    if "html" not in page.content_type:
        return {"text": source}
    import trafilatura

    tree = trafilatura.load_html(source)
    title = (tree.findtext(".//title") or "").strip() if tree is not None else ""
    article = trafilatura.extract(
        source, url=page.url, output_format="markdown", include_links=True, favor_recall=True
    )
    if not (text := article or trafilatura.html2txt(source)):
        raise Problem("The page has no text without JavaScript. Try another source.")
    return {"title": title, "text": text}
