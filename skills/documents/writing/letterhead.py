"""A letterhead that is a PDF: where it leaves room, and putting it under new pages."""

from io import BytesIO
from typing import Any

from localgem.kit.errors import Problem
from localgem.kit.language import tr

from ..cache import Source
from ..formats import parsing
from ..pdf_edits import reader_of

# In points: the side of the squares in which ink is looked for, the gap kept from any, and the
# least margin.
SQUARE, GAP, MARGIN = 6, 26, 57
SIDES = range(36, 110)
# A watermark is closer than this to the paper's shade, out of 255.
INK = 45
LEAST_ROOM = 0.3


def page_style(source: Source) -> str:
    """CSS that keeps text clear of the first page's print, and later pages' of the second's."""
    from ..reading.pdf import opened

    with parsing(source.path):
        document = opened(source.path, source.password)
        first, later = (_margins(document[n], source) for n in (0, min(1, len(document) - 1)))
        across, down = document[0].get_size()
    return (
        f"@page {{ size: {across}pt {down}pt; margin: {later};"
        "  @bottom-center { vertical-align: top; padding-top: 8pt } }"
        f"@page :first {{ margin: {first} }}"
    )


def put_under(source: Source, content: bytes) -> bytes:
    from pypdf import PdfWriter, Transformation

    with parsing(source.path):
        sheets = PdfWriter(clone_from=reader_of(source)).pages[:2]
        writer = PdfWriter(clone_from=BytesIO(content))
        for sheet in sheets:
            sheet.transfer_rotation_to_content()
        for number, page in enumerate(writer.pages):
            sheet = sheets[min(number, len(sheets) - 1)]
            # A printer's copy has a bleed around what is seen.
            left, top = sheet.cropbox.left, sheet.cropbox.top
            placed = Transformation().translate(-left, page.mediabox.top - top)
            page.merge_transformed_page(sheet, placed, over=False)
            page.compress_content_streams()
        writer.write(buffer := BytesIO())
    return buffer.getvalue()


def _margins(page: Any, source: Source) -> str:
    """Around the largest rectangle that has no ink."""
    from PIL import ImageStat

    picture = page.render(grayscale=True).to_pil().convert("L")
    [paper] = ImageStat.Stat(picture).median
    printed = picture.point(lambda shade: 255 * (abs(shade - paper) > INK))
    ink = printed.reduce(SQUARE)
    rows = [ink.tobytes()[row * ink.width : (row + 1) * ink.width] for row in range(ink.height)]
    area, top, right, bottom, left = max(_clear_rectangles(rows), default=(0,) * 5)
    if area < LEAST_ROOM * ink.width * ink.height:
        raise Problem(
            tr("{name} leaves no room to write on. Send a blank letterhead.", name=source.path.name)
        )
    taken = top, ink.width - right, ink.height - bottom, left
    # Text lines up with the print, where that has a usual margin.
    start = (printed.getbbox() or (0,))[0]
    side = start if start in SIDES else MARGIN
    margins = zip(taken, (MARGIN, side, MARGIN, side), strict=True)
    return " ".join(f"{max(squares * SQUARE + GAP, least)}pt" for squares, least in margins)


def _clear_rectangles(rows: list[bytes]) -> list[tuple[int, ...]]:
    """Each as its area, top, right, bottom and left."""
    found: list[tuple[int, ...]] = []
    clear_above = [0] * len(rows[0])
    for bottom, row in enumerate(rows, 1):
        clear_above = [0 if ink else run + 1 for ink, run in zip(row, clear_above, strict=True)]
        rising: list[tuple[int, int]] = []
        for right, height in enumerate([*clear_above, 0]):
            left = right
            while rising and rising[-1][1] >= height:
                left, tall = rising.pop()
                found.append((tall * (right - left), bottom - tall, right, bottom, left))
            rising.append((left, height))
    return found
