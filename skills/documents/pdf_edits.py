"""Merging, cutting, turning and filling PDFs. Each result is opened again before it is returned."""

from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from localgem.kit.errors import Problem
from localgem.kit.language import for_model, tr
from localgem.kit.media import LONGEST_SIDE, as_seen, on_white, open_picture

from .cache import Source
from .content import Locked, page_numbers, ranges
from .formats import kind_of, parsing

if TYPE_CHECKING:
    from pypdf import PdfReader, PdfWriter

MOST_PARTS = 200
A4_INCHES = 11.69
# About 150 dots to the inch on a whole page.
SMALL_SIDE, SMALL_QUALITY = 1750, 60
YES, NO = ("true", "yes", "on", "x", "1"), ("false", "no", "off", "", "0")


def merge(*sources: Source) -> bytes:
    from pypdf import PdfWriter

    writer, total = PdfWriter(), 0
    for number, source in enumerate(sources):
        with parsing(source.path):
            reader = _photo(source.path) if kind_of(source.path) == "picture" else reader_of(source)
            if number and reader.get_fields():
                # Fields of the same name would otherwise share one value.
                reader.add_form_topname(f"file{number + 1}")
            writer.append(reader)
            total += len(reader.pages)
    return _finish(writer, total, next((s.password for s in sources if s.password), ""))


def extract(source: Source, pages: str) -> bytes:
    with parsing(source.path):
        reader = reader_of(source)
        return _cut(reader, page_numbers(pages, len(reader.pages)), source.password)


def split(source: Source, every: int) -> dict[str, bytes]:
    """The parts, by the pages that each holds."""
    with parsing(source.path):
        reader = reader_of(source)
        numbers = page_numbers("", len(reader.pages))
        if every < 1 or len(numbers) / every > MOST_PARTS:
            raise Problem(
                tr(
                    "Those {number} pages can make 1 to {most_parts} files.",
                    number=len(numbers),
                    most_parts=MOST_PARTS,
                )
                + for_model("Choose `every` to fit.")
            )
        groups = (numbers[start : start + every] for start in range(0, len(numbers), every))
        return {ranges(group): _cut(reader, group, source.password) for group in groups}


def rotate(source: Source, degrees: int, pages: str) -> bytes:
    from pypdf import PdfWriter

    with parsing(source.path):
        writer = PdfWriter(clone_from=reader_of(source))
        for number in page_numbers(pages, len(writer.pages)):
            writer.pages[number - 1].rotate(degrees)
        return _finish(writer, len(writer.pages), source.password)


def shrink(source: Source) -> bytes:
    """Pictures are what makes a PDF large. Text, links and form fields stay as they are."""
    from pypdf import PdfWriter

    with parsing(source.path):
        writer, seen = PdfWriter(clone_from=reader_of(source)), set()
        for page in writer.pages:
            page.compress_content_streams()
            for picture in page.images:
                if (link := picture.indirect_reference) and link.idnum not in seen:
                    seen.add(link.idnum)
                    _shrink_picture(picture, link.get_object())
        writer.compress_identical_objects()
        content = _finish(writer, len(writer.pages), source.password)
    if len(content) > 0.97 * source.path.stat().st_size:
        raise Problem(
            tr("{name} is as small as I can make it. Split it instead.", name=source.path.name)
        )
    return content


def _shrink_picture(picture: Any, stored: Any) -> None:
    """One that is see-through, or pure black and white, would only be spoilt."""
    if picture.image.mode in ("RGB", "L") and not {"/SMask", "/Mask"} & set(stored):
        image, before, after = picture.image.copy(), BytesIO(), BytesIO()
        image.thumbnail((SMALL_SIDE, SMALL_SIDE))
        image.save(after, "JPEG", quality=SMALL_QUALITY)
        stored.write_to_stream(before)
        if after.tell() < 0.8 * before.tell():
            picture.replace(image, quality=SMALL_QUALITY)


def fill(source: Source, entries: dict[str, Any]) -> bytes:
    from pypdf import PdfReader, PdfWriter

    with parsing(source.path):
        reader = reader_of(source)
        fields = _fields(reader)
        if unknown := entries.keys() - fields.keys():
            missing = tr("There is no field {names}.", names=", ".join(sorted(unknown)))
            raise Problem(missing + for_model(describe_fields(source)))
        values = {name: _value(name, fields[name], entry) for name, entry in entries.items()}
        writer = PdfWriter(clone_from=reader)
        # The viewer redraws the fields, as the form's own font may lack the letters.
        writer.update_page_form_field_values(None, values, auto_regenerate=True)
        # Where a form has an XFA twin, Acrobat shows that, with the old values.
        writer.root_object["/AcroForm"].pop("/XFA", None)  # type: ignore[attr-defined]
        content = _finish(writer, len(reader.pages), source.password)
    kept = _fields(PdfReader(BytesIO(content), password=source.password or None))
    if lost := [name for name, value in values.items() if kept[name].get("/V", "") != value]:
        raise Problem(tr("The form did not take {lost}. Nothing was saved.", lost=", ".join(lost)))
    return content


def describe_fields(source: Source) -> str:
    lines = []
    for name, field in _fields(reader_of(source)).items():
        choices = f" (one of: {', '.join(_choices(field))})" if _choices(field) else ""
        label = f" [{field['/TU']}]" if field.get("/TU") else ""
        lines.append(f"{name}{label} = {field.get('/V', '')}{choices}")
    if not lines:
        return "This PDF has no form fields that can be filled."
    return "\n".join(
        ["Form fields, for documents.fill(path,fields:{name:value},to,send?):", *lines]
    )


def render(source: Source, page: int) -> bytes:
    from .reading.pdf import picture

    _require_pdf(source.path)
    with parsing(source.path):
        return picture(source, page)


def _require_pdf(path: Path) -> None:
    if kind_of(path) != "pdf":
        raise Problem(tr("{name} is not a PDF.", name=path.name))


def reader_of(source: Source) -> "PdfReader":
    from pypdf import PdfReader

    _require_pdf(source.path)
    reader = PdfReader(source.path)
    if reader.is_encrypted and not reader.decrypt(source.password):
        raise Locked(source.path)
    return reader


def _photo(path: Path) -> "PdfReader":
    from pypdf import PdfReader

    with open_picture(path) as photo:
        sheet, buffer = on_white(as_seen(photo)), BytesIO()
    sheet.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    sheet.save(buffer, "PDF", resolution=max(sheet.size) / A4_INCHES, quality=88)
    return PdfReader(buffer)


def _cut(reader: "PdfReader", numbers: list[int], password: str) -> bytes:
    from pypdf import PdfWriter

    writer = PdfWriter()
    writer.append(reader, pages=[number - 1 for number in numbers])
    return _finish(writer, len(numbers), password)


def _finish(writer: "PdfWriter", pages: int, password: str) -> bytes:
    """What came from a locked file stays locked, with the same password."""
    from .reading.pdf import opened

    if password:
        writer.encrypt(password, algorithm="AES-256")
    buffer = BytesIO()
    writer.write(buffer)
    if len(opened(buffer.getvalue(), password)) != pages:
        raise Problem(
            tr("The new PDF lost pages, so it was not saved. Print the original to PDF first.")
        )
    return buffer.getvalue()


def _fields(reader: "PdfReader") -> dict[str, Any]:
    fields = reader.get_fields() or {}
    return {name: f for name, f in fields.items() if f.get("/FT") in ("/Tx", "/Btn", "/Ch")}


def _choices(field: Any) -> list[str]:
    states = field.get("/_States_", [])
    return [str(state[0] if isinstance(state, list) else state) for state in states]


def _value(name: str, field: Any, entry: str | bool) -> str:
    choices, said = _choices(field), str(entry).lower().removeprefix("/")
    if not choices:
        return str(entry)
    for choice in choices:
        if choice.lower().removeprefix("/") == said:
            return choice
    ticked = [choice for choice in choices if choice != "/Off"]
    if field["/FT"] == "/Btn" and len(ticked) == 1 and said in YES + NO:
        return ticked[0] if said in YES else "/Off"
    raise Problem(tr("{name} takes one of: {choices}.", name=name, choices=", ".join(choices)))
