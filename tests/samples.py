"""Small files as users send them."""

from io import BytesIO

from PIL import Image
from pypdf import PdfReader, PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

OGG = b"OggS\x00\x02" + bytes(22) + b"OpusHead" + bytes(64)


def picture(colour="red", size=(200, 120), kind="JPEG"):
    buffer = BytesIO()
    Image.new("RGB", size, colour).save(buffer, kind)
    return buffer.getvalue()


def pdf(*pages, password=None, owner_password=None):
    """One page for each text; None makes a scanned page."""
    writer, buffer = PdfWriter(), BytesIO()
    font = _dictionary(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for text in pages:
        if text is None:
            writer.add_page(PdfReader(BytesIO(picture("grey", kind="PDF"))).pages[0])
            continue
        page = writer.add_blank_page(595, 842)
        page[NameObject("/Resources")] = _dictionary(Font=_dictionary(F1=font))
        content = ContentStream(None, writer)
        lines = " ".join(f"({line}) Tj T*" for line in text.splitlines())
        content.set_data(f"BT /F1 11 Tf 14 TL 50 800 Td {lines} ET".encode())
        page.replace_contents(content)
    if password or owner_password:
        writer.encrypt(password or "", owner_password, algorithm="AES-256")
    writer.write(buffer)
    return buffer.getvalue()


def _dictionary(**entries):
    return DictionaryObject(
        {
            NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v
            for k, v in entries.items()
        }
    )
