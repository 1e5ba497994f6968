"""Keep the catalogues in localgem/locale in step with the source.

translations.py update [CODE...]   add new messages, drop old ones, and compile
translations.py check              list what is missing, mismatched or not compiled
translations.py unmarked PATH...   list the sentences there that are not translated
"""

import ast
import io
import re
import string
import sys
from collections.abc import Iterator
from pathlib import Path

from babel.messages.catalog import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from localgem.channels.web.wording import MARKS
from localgem.formatting import titled
from localgem.language import CATALOGUES, DOMAIN, ENGLISH, FILE_NAME, LANGUAGES

ROOT = Path(__file__).resolve().parent.parent
TRANSLATED = [code for code in LANGUAGES if code != ENGLISH]
# The positions and keywords of the arguments that are messages. The core translates those of
# a skill's declarations when it shows them.
MESSAGES: dict[str, tuple[int | str, ...]] = {
    "tr": (0,),
    "trc": (1,),
    "tr_file": (0,),
    "tr_later": (0,),
    "Skill": (1, "welcome"),
    "command": (1, "view", "search"),
    "view": (1, "search"),
    "every": (1, "purpose"),
    "Claim": (1, "correction"),
}
# What must never be given bare words, outside the terminal's commands.
SHOWN: dict[str, tuple[int | str, ...]] = {
    "Problem": (0,),
    "Fixable": (0,),
    "Plan": (0, "warning", "details", "attachment"),
    "enclose": (1,),
    "Result": (1, "receipt", "view"),
    "Button": (0,),
    "Question": (0,),
    "Control": (0, "request"),
    "Field": (1, "if_emptied", "otherwise"),
    "Section": (0,),
    "say": (0,),
    "amend": (0,),
    "notify": (0, "heading"),
}
TRANSLATORS = ("tr", "trc", "trn", "tr_file")
IN_ENGLISH = ("localgem/cli/", "localgem/settings.py")
SENTENCE = re.compile(r"[A-Za-z]{2,}[,.:]? [a-z{“]|\} [a-z]{2,}|^\W*[A-Z][a-z]+\W*$")
SKILLS = [folder.parent.name for folder in ROOT.glob("skills/*/__init__.py")]
ACTION = re.compile(rf"\b(?:chat|{'|'.join(SKILLS)})\.(?!txt)[a-z]")
PARAMETER = re.compile(r"`[a-z_]+`")
# Whoever reads these writes skills, or types those very words.
FOR_PROGRAMMERS = ("skills/skills/", "localgem/registry/", "localgem/kit/computer/")
Id = str | tuple[str, str]


def sources(*paths: Path) -> Iterator[tuple[str, ast.Module]]:
    for path in paths or (ROOT / "localgem", ROOT / "skills"):
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
            yield file.resolve().relative_to(ROOT).as_posix(), ast.parse(file.read_text("utf-8"))


def calls(tree: ast.AST) -> Iterator[tuple[str, ast.Call]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            yield getattr(node.func, "id", getattr(node.func, "attr", "")), node


def arguments(call: ast.Call, wanted: tuple[int | str, ...]) -> list[ast.expr]:
    given = {**dict(enumerate(call.args)), **{word.arg: word.value for word in call.keywords}}
    return [given[place] for place in wanted if place in given]


def literal(node: ast.AST) -> str:
    """A string's text, with {} for each place of an f-string."""
    if isinstance(node, ast.JoinedStr):
        return "".join(literal(part) or "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def places(text: str) -> set[tuple[str, str, str]]:
    try:
        parts = list(string.Formatter().parse(text))
    except ValueError:
        return set()
    return {(name, form or "", how or "") for _, name, form, how in parts if name is not None}


def messages(name: str, call: ast.Call) -> list[Id]:
    if name == "trn" and all(forms := [literal(form) for form in call.args[:2]]):
        return [(forms[0], forms[1])]
    if name == "count" and call.args[1:] and (noun := literal(call.args[1])):
        return [(f"{{n:,}} {noun}", f"{{n:,}} {noun}s")]
    if name == "every" and not isinstance(call.func, ast.Attribute):
        return []
    found = list(map(literal, arguments(call, MESSAGES.get(name, ()))))
    if name == "view" and any(found):
        # Its name, in the console's menu.
        found.append(literal(call.args[0]).capitalize())
    return list(filter(None, found))


def names(tree: ast.AST) -> Iterator[str]:
    """Of skills and actions, as `titled` and `action_title` look them up, and of the parameters
    that a card lists."""
    actions = []
    for name, call in calls(tree):
        if name == "Skill" and call.args and (skill := literal(call.args[0])):
            yield titled(skill)
        elif isinstance(call.func, ast.Call) and getattr(call.func.func, "attr", "") == "action":
            actions.append((call.func, ast.unparse(call.args[0]).rpartition(".")[2]))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            marks = (found for mark in node.decorator_list for found in calls(mark))
            declared = [(call, node.name) for name, call in marks if name == "action"]
            parameters = node.args.args[1:] + node.args.kwonlyargs if declared else []
            yield from (parameter.arg.replace("_", " ") for parameter in parameters)
            actions += declared
    for call, function in actions:
        given = [*map(literal, arguments(call, ("name",))), function][0]
        yield from filter(None, [given.replace("_", " ")])


def extract() -> tuple[Catalog, list[str]]:
    """Every message, and the mistakes in how they are marked."""
    template, mistakes = Catalog(), []
    for file, tree in sources():
        for name, call in calls(tree):
            mistakes += [f"{file}:{call.lineno}: {why}" for why in misuses(file, name, call)]
            sense = literal(call.args[0]) if name == "trc" else {"tr_file": FILE_NAME}.get(name)
            for message in messages(name, call):
                template.add(message, locations=[(file, None)], context=sense)
        for name in names(tree):
            template.add(name, locations=[(file, None)])
        mistakes += [f"{file}:{call.lineno}: translated on import" for call in on_import(tree)]
    for suffix, mark in MARKS.items():
        for page in sorted((ROOT / "localgem" / "channels").rglob(f"*{suffix}")):
            for text in mark.findall(page.read_text("utf-8")):
                template.add(text, locations=[(page.relative_to(ROOT).as_posix(), None)])
    return template, mistakes


def misuses(file: str, name: str, call: ast.Call) -> Iterator[str]:
    if name in ("tr", "trc", "trn", "tr_later"):
        texts = arguments(call, MESSAGES.get(name, (0, 1)))
        if any(ACTION.search(literal(text)) for text in texts):
            yield "only the model can call an action: use for_model"
        if not file.startswith(FOR_PROGRAMMERS) and any(
            PARAMETER.search(literal(t)) for t in texts
        ):
            yield "only the model knows a parameter: use for_model"
        if any(isinstance(text, ast.JoinedStr) for text in texts):
            yield "an f-string cannot be translated"
        given = {word.arg for word in call.keywords} | ({"n"} if name == "trn" else set())
        needed = {place for text in texts for place, _, _ in places(literal(text))}
        if name != "tr_later" and None not in given and given and needed - given:
            yield f"nothing fills {needed - given}"
    elif not file.startswith(IN_ENGLISH):
        for text in map(literal, labels(arguments(call, SHOWN.get(name, ())))):
            # A file's suffix is the same in every language.
            if re.search(r"(?<![.\w])[A-Za-z]{2}", text):
                yield f"not translated: {text[:60]}"


def labels(nodes: list[ast.expr]) -> Iterator[ast.expr]:
    """Each of them, or the keys of a card's details, or the name of a file that goes with it."""
    for node in nodes:
        if isinstance(node, ast.IfExp):
            yield from labels([node.body, node.orelse])
        elif isinstance(node, ast.Dict):
            yield from filter(None, node.keys)
        else:
            yield node.elts[0] if isinstance(node, ast.Tuple) else node


def on_import(node: ast.AST) -> Iterator[ast.Call]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Call) and getattr(child.func, "id", "") in TRANSLATORS:
            yield child
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            yield from on_import(child)


def path_of(code: str) -> Path:
    return CATALOGUES / code / "LC_MESSAGES" / f"{DOMAIN}.po"


def load(code: str) -> Catalog:
    with path_of(code).open("rb") as file:
        return read_po(file, code)


def compiled(catalogue: Catalog) -> bytes:
    write_mo(binary := io.BytesIO(), catalogue)
    return binary.getvalue()


def save(code: str, catalogue: Catalog) -> None:
    for message in filter(lambda each: each.id, catalogue):
        message.flags.clear()
    with path_of(code).open("wb") as file:
        write_po(file, catalogue, width=0, ignore_obsolete=True, include_lineno=False)
    path_of(code).with_suffix(".mo").write_bytes(compiled(load(code)))


def update(code: str, template: Catalog) -> None:
    catalogue = load(code)
    catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
    save(code, catalogue)


def forms_of(text: str | tuple[str, ...] | list[str] | None) -> list[str]:
    return [text or ""] if text is None or isinstance(text, str) else list(text)


def marks(text: str) -> object:
    """What a translation must keep: Markdown, commands and the space at its ends."""
    commands = sorted(re.findall(r"(?<![\w/])/[a-z]{3,}\b|`[^`]+`", text))
    return text.count("**"), text.count("\n"), commands, text[0] == " ", text[-1] == " "


def faults(source: Message, translation: Message | None, plurals: int) -> str:
    forms, original = forms_of(translation and translation.string), forms_of(source.id)[-1]
    if not all(forms) or len(forms) != (plurals if source.pluralizable else 1):
        return "missing"
    # "One" may be spelt out, except where that form also stands for 0 or 21.
    spelt = places(forms_of(source.id)[0]) if forms[0] != forms[-1] and plurals == 2 else None
    if any(places(form) != places(original) for form in forms[spelt == places(forms[0]) :]):
        return "has other {places}"
    return "has other marks" if any(marks(form) != marks(original) for form in forms) else ""


def check() -> list[str]:
    template, found = extract()
    for code in TRANSLATED:
        catalogue = load(code)
        for source in filter(lambda each: each.id, template):
            translation = catalogue.get(source.id, source.context)
            if fault := faults(source, translation, catalogue.num_plurals):
                found.append(f"{code}: {fault}: {source.id!r}")
        unused = (m for m in catalogue if m.id and not template.get(m.id, m.context))
        found += [f"{code}: unused: {message.id!r}" for message in unused]
        binary = path_of(code).with_suffix(".mo")
        if not binary.exists() or binary.read_bytes() != compiled(catalogue):
            found.append(f"{code}: not compiled")
    return found


def unmarked(paths: list[Path]) -> Iterator[str]:
    for file, tree in sources(*paths):
        fine = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for name, call in calls(tree):
            fine |= set(map(id, arguments(call, MESSAGES.get(name, ()))))
            fine |= set(map(id, call.args)) if name in ("trn", "count", "compile") else set()
        for node in ast.walk(tree):
            fine |= set(map(id, node.values)) if isinstance(node, ast.JoinedStr) else set()
            if id(node) not in fine and SENTENCE.search(text := literal(node)):
                yield f"{file}:{getattr(node, 'lineno', 0)}: {text[:100]!r}"


def main() -> None:
    match sys.argv[1:]:
        case ["update", *codes]:
            template, _ = extract()
            for code in codes or TRANSLATED:
                update(code, template)
        case ["check"]:
            sys.exit("\n".join(check()) or 0)
        case ["unmarked", *paths]:
            print("\n".join(unmarked([Path(path) for path in paths])))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
