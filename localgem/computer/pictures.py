"""Screenshots: whether two differ, and the numbered grid that lets the owner tap. These block."""

import io
from dataclasses import dataclass

from PIL import Image, ImageChops, ImageDraw, ImageFont

from localgem.computer.moves import SPAN, Point

COLUMNS, ROWS = 16, 10
CELLS = COLUMNS * ROWS
ZOOM = 4
# The most that a blinking caret covers, in pixels.
_CARET = (2, 40)


def look_alike(before: bytes, after: bytes) -> bool:
    if before == after:
        return True
    first, second = _open(before), _open(after)
    if first.size != second.size:
        return False
    left, top, right, bottom = ImageChops.difference(first, second).getbbox() or (0, 0, 0, 0)
    return right - left <= _CARET[0] and bottom - top <= _CARET[1]


@dataclass(frozen=True)
class Grid:
    """Numbered cells over the whole screen, or over an enlarged part of it."""

    left: float = 0
    top: float = 0
    span: float = SPAN

    def centre(self, number: int) -> Point:
        row, column = divmod(number - 1, COLUMNS)
        return (
            self.left + (column + 0.5) * self.span / COLUMNS,
            self.top + (row + 0.5) * self.span / ROWS,
        )

    def around(self, number: int) -> "Grid":
        span = SPAN / ZOOM
        left, top = (min(max(middle - span / 2, 0), SPAN - span) for middle in self.centre(number))
        return Grid(left, top, span)

    def draw(self, picture: bytes) -> bytes:
        whole = _open(picture)
        across, down = whole.width / SPAN, whole.height / SPAN
        right, bottom = self.left + self.span, self.top + self.span
        part = (self.left * across, self.top * down, right * across, bottom * down)
        image = whole.resize(whole.size, box=part)
        pen, font = ImageDraw.Draw(image, "RGBA"), ImageFont.load_default(image.width / 70)
        width, height = image.width / COLUMNS, image.height / ROWS
        for index in range(CELLS):
            x, y = index % COLUMNS * width, index // COLUMNS * height
            pen.rectangle((x, y, x + width, y + height), outline=(220, 0, 60, 110))
            pen.circle((x + width / 2, y + height / 2), 2, fill=(220, 0, 60))
            pen.text(
                (x + 3, y + 1), str(index + 1), "#c00030", font, stroke_width=2, stroke_fill="white"
            )
        image.save(drawn := io.BytesIO(), "PNG")
        return drawn.getvalue()


def _open(picture: bytes) -> Image.Image:
    return Image.open(io.BytesIO(picture)).convert("RGB")
