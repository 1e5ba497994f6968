import random
from collections import Counter
from itertools import combinations

import pytest
from markdown_it.common.utils import unescapeAll

from localgem.channels.richtext.render import Entity, Rich, render
from localgem.channels.telegram.split import split
from localgem.markup import escape, fence, find_urls

SOURCE = "https://example.com/a_(b)?x=1&y=2"
PIECES = [
    *"*_~`[]()<>#|\\!&-+=:./ \n\t\"'",
    *["**", "__", "~~", "```", "\n\n", "\n- ", "\n1. ", "\n> ", "\n    ", "&amp;", "<br>", "2"],
    *["word", "C:", "é", "完成", "😀", "👩‍👩‍👧", "\n|a|b|\n|-|-|\n|", "https://", "a.evil.test/x"],
    *[SOURCE, f"]({SOURCE})", "](https://evil.test/x)", "\r", "\u00a0"],
]


def samples(count=1500):
    generator = random.Random(7)
    return ["".join(generator.choices(PIECES, k=generator.randint(1, 30))) for _ in range(count)]


def covered(rich, entity):
    units = rich.text.encode("utf-16-le")
    return units[2 * entity.offset : 2 * (entity.offset + entity.length)].decode("utf-16-le")


def formatted(rich):
    return [(entity.type, covered(rich, entity)) for entity in rich.entities]


def assert_acceptable(rich):
    for entity in rich.entities:
        assert len(covered(rich, entity).encode("utf-16-le")) == 2 * entity.length > 0
        assert entity.url in (None, SOURCE)
    for outer, inner in combinations(rich.entities, 2):
        if (
            inner.offset < outer.offset + outer.length
            and outer.offset < inner.offset + inner.length
        ):
            types = {outer.type, inner.type}
            assert len(types) == 2
            assert "blockquote" in types or not types & {"code", "pre"}


@pytest.mark.parametrize(
    "text",
    [
        "Open my_notes.txt, 2*3 <b> **unclosed",
        "List<int> and vector<std::string>",
        "2*3*4 and x**2 + y**2 and (a+b)*(c+d)*e",
        "__init__ and __main__.py",
        "src/*.py and lib/*.js and a/**/*.css",
        "handlers[0](event)",
        r"C:\Users\me\_private\.config\*.txt",
        r"C:\Program Files (x86)\_old\#1",
        r"\\server\share\_old and ..\..\.venv\Scripts and src\__init__.py",
        "[note]: remember\nand [note] again",
        "one\ntwo\n\nthree",
        "archive.tar.gz, report.final.pdf, Node.js/React, e.g. 1.2.3 or example.com.",
        "Write to first.m.last@mail.example.co.uk.",
        "#",
        "2027.",
        ">" * 200 + " deep",
    ],
)
def test_text_that_only_looks_like_markup_is_kept(text):
    assert render(text) == Rich(text)


def test_offsets_count_utf16_units():
    assert render("😀 **b** *i* ~~s~~ `c`").entities == (
        Entity("bold", 3, 1),
        Entity("italic", 5, 1),
        Entity("strikethrough", 7, 1),
        Entity("code", 9, 1),
    )


def test_blocks():
    rich = render("# Plan\n1. one\n   - a\n     b\n1. two\n   ```py\n   x\n   ```\n\n> q\n>> r")
    assert rich.text == "Plan\n\n1. one\n    ◦ a\n        b\n2. two\nx\n\nq\n\nr"
    assert formatted(rich) == [("bold", "Plan"), ("pre", "x"), ("blockquote", "q\n\nr")]
    assert rich.entities[1].language == "py"


def test_emphasis_steps_around_code():
    assert formatted(render("**a `b` c**")) == [("bold", "a "), ("code", "b"), ("bold", " c")]


def test_emphasis_may_nest_without_end():
    assert render("*" * 4000 + "a" + "*" * 4000).text == "a"


def test_narrow_table_is_aligned():
    rich = render("| Item | Cost |\n|-|-:|\n| 茶 | 3 |\n| Coffee | 12 |")
    assert formatted(rich) == [("pre", "Item    Cost\n──────  ────\n茶         3\nCoffee    12")]


def test_wide_table_keeps_links_breaks_and_surplus_cells():
    rich = render(f"|Name|Notes|\n|-|-|\n|[A]({SOURCE})|x<br>y|\n|B|one|two|", [SOURCE])
    assert rich.text == "Name: A\nNotes: x\ny\n\nName: B\nNotes: one|two"
    assert ("text_link", "A") in formatted(rich)


@pytest.mark.parametrize(
    ("markdown", "label"),
    [
        (f"[the `page`]({SOURCE})", "the page"),
        (f"![a cat]({SOURCE})", "a cat"),
        (f"[www.example.com]({SOURCE})", "www.example.com"),
        (f"[]({SOURCE})", SOURCE),
        (f"<{SOURCE}>", SOURCE),
        (f"(see {SOURCE}).", SOURCE),
    ],
)
def test_known_link_is_clickable(markdown, label):
    rich = render(markdown, [SOURCE])
    assert formatted(rich) == [("text_link", label)]
    assert rich.entities[0].url == SOURCE


@pytest.mark.parametrize("url", ["https://evil.test/?q=1", "tg://user?id=1", "http://localhost/a"])
def test_other_target_follows_its_label(url):
    rich = render(f"[here]({url})", ["tg://user?id=1", "http://localhost/a"])
    assert rich.text == f"here ({url})"
    assert formatted(rich) == [("code", url)]


@pytest.mark.parametrize(
    ("markdown", "address"),
    [
        ("See https://evil.test/_a_/b.", "https://evil.test/_a_/b"),
        (f"{SOURCE}&secret=1", f"{SOURCE}&secret=1"),
        ("evil.com/secret, then", "evil.com/secret"),
        ("evil.com?secret", "evil.com?secret"),
        ("(secret.evil.com)", "secret.evil.com"),
        ("секрет.пример.рф", "секрет.пример.рф"),
        ("**evil**.com/x", "evil.com/x"),
        ("evil&#46;com/x", "evil.com/x"),
        ("evil\u202c.com\u202c/x", "evil\u202c.com\u202c/x"),
        ("notes.txt/evil.com/x", "evil.com/x"),
        ("me@evil.com/secret", "evil.com/secret"),
        ("203.0.113.9:81/x", "203.0.113.9:81/x"),
        ("tg://resolve?domain=x", "tg://resolve?domain=x"),
    ],
)
def test_other_address_is_code(markdown, address):
    assert formatted(render(markdown, [SOURCE])) == [("code", address)]


def test_find_urls():
    text = (
        f'({SOURCE}), **http://a.test/b**. [x](https://c.test/?d[]=1) "https://e.test\\n" http://'
    )
    assert find_urls(text) == [SOURCE, "http://a.test/b", "https://c.test/?d[]=1", "https://e.test"]


def test_escaped_text_renders_as_itself():
    for text in [
        *samples(),
        "1. a",
        "1)",
        "1.\nb",
        "- a",
        "---",
        "C:*",
        r"\a*",
        "a.*.b c",
        "*.a b",
    ]:
        assert render(escape(text)).text == unescapeAll(escape(text)) == text
        assert render(f"- **Name:** {escape(text)} end").text == f"• Name: {text} end"


def test_nothing_breaks_out_of_a_fence():
    for text in samples():
        text = text.replace("\r", "") + "."
        rich = render(fence(text, "py`\n") + "\nafter")
        assert (rich.text, formatted(rich)) == (f"{text}\n\nafter", [("pre", text)])


def test_any_markdown_renders_acceptably_and_keeps_its_words():
    for markdown in samples():
        rich = render(markdown, [SOURCE])
        assert_acceptable(rich)
        hidden = "".join(entity.language or "" for entity in rich.entities)
        assert (rich.text + hidden).count("完成") >= markdown.count("完成")
        guarded = "\n".join(covered(rich, e) for e in rich.entities if e.type in ("code", "pre"))
        if not any(entity.url for entity in rich.entities):
            assert guarded.count("evil.test/x") == rich.text.count("evil.test/x")


def test_split_loses_neither_text_nor_formatting():
    def tally(parts):
        return Counter(
            (kind, character)
            for part in parts
            for kind, text in formatted(part)
            for character in "".join(text.split())
        )

    for number, markdown in enumerate(samples()):
        rich, limit = render(markdown, [SOURCE]), 8 + number % 40
        parts = split(rich, limit)
        assert "".join("".join(part.text for part in parts).split()) == "".join(rich.text.split())
        assert tally(parts) == tally([rich])
        for part in parts:
            assert part.text.strip()
            assert len(part.text) <= limit
            assert_acceptable(part)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("one two\n\nsix\nten more", ["one two", "six\nten more"]),
        ("one two\n  six ten", ["one two", "  six ten"]),
        ("one two three four", ["one two three", "four"]),
        (" \n\u200b ", []),
    ],
)
def test_split_prefers_larger_boundaries(text, parts):
    assert [part.text for part in split(Rich(text), 14)] == parts


@pytest.mark.parametrize("emoji", ["👩‍👩‍👧", "👍🏽", "🇩🇪", "1️⃣", "e\u0301"])
def test_split_keeps_an_emoji_whole(emoji):
    assert all(not part.text.replace(emoji, "") for part in split(Rich(emoji * 30), 13))


def test_split_limits_entities():
    parts = split(render("**a** " * 250))
    assert [len(part.entities) for part in parts] == [100, 100, 50]
