"""Telegram's HTML parse mode: a few tags, no forgiveness."""

import html
import re

from .telegram_rules import Json, require, utf16_length

ENTITY_OF_TAG = {
    **dict.fromkeys(["b", "strong"], "bold"),
    **dict.fromkeys(["i", "em"], "italic"),
    **dict.fromkeys(["u", "ins"], "underline"),
    **dict.fromkeys(["s", "strike", "del"], "strikethrough"),
    **dict.fromkeys(["tg-spoiler", "span"], "spoiler"),
    "a": "text_link",
    "code": "code",
    "pre": "pre",
    "blockquote": "blockquote",
    "tg-emoji": "custom_emoji",
    "tg-time": "date_time",
}
TOKEN = re.compile(r"<(?P<slash>/?)(?P<tag>[^\s>]*)(?P<attributes>[^>]*)(?P<end>>?)|[^<]+")
ESCAPE = re.compile(r"&(lt|gt|amp|quot|#\d+|#x[0-9a-fA-F]+);")
HREF = re.compile(r"""href=(["'])(.*?)\1""")


def parse_html(source: str) -> tuple[str, list[Json]]:
    text, entities, open_tags = "", [], []
    for token in TOKEN.finditer(source):
        if token["tag"] is None:
            text += _unescape(token[0])
            continue
        tag = token["tag"].lower()
        where = f"at byte offset {len(source[: token.start()].encode())}"
        _expect(token["end"], f"Unclosed start tag {where}")
        if not token["slash"]:
            _expect(tag in ENTITY_OF_TAG, f'Unsupported start tag "{tag}" {where}')
            _expect(
                tag != "span" or "tg-spoiler" in token["attributes"],
                f'Tag "span" must have class "tg-spoiler" {where}',
            )
            entity = {"type": ENTITY_OF_TAG[tag], "offset": utf16_length(text)}
            if href := HREF.search(token["attributes"]):
                entity["url"] = _unescape(href[2])
            open_tags.append((tag, entity))
            continue
        _expect(open_tags, f"Unexpected end tag {where}")
        opened, entity = open_tags.pop()
        _expect(
            tag == opened, f'Unmatched end tag {where}, expected "</{opened}>", found "</{tag}>"'
        )
        if length := utf16_length(text) - entity["offset"]:
            entities.append({**entity, "length": length})
    if open_tags:
        _expect(False, f'Can\'t find end tag corresponding to start tag "{open_tags[-1][0]}"')
    return text, sorted(entities, key=lambda entity: entity["offset"])


def _expect(condition: object, problem: str) -> None:
    require(condition, f"can't parse entities: {problem}")


def _unescape(text: str) -> str:
    return ESCAPE.sub(lambda escape: html.unescape(escape[0]), text)
