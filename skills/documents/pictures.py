"""Pictures on their way into a document."""

from io import BytesIO

from localgem.errors import Problem

from .outline import Picture

LONGEST_SIDE = 2000


def prepared(picture: Picture) -> tuple[bytes, int, int]:
    """Upright, of a size for print, and without the place where a photo was taken."""
    from PIL import Image, ImageOps

    try:
        with Image.open(picture.path) as original:
            kind = "JPEG" if original.format in ("JPEG", "MPO") else "PNG"
            image = ImageOps.exif_transpose(original).convert("RGB" if kind == "JPEG" else "RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise Problem(
            f"{picture.source} is not a picture that I can use. Try PNG or JPEG."
        ) from error
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    buffer = BytesIO()
    image.save(buffer, kind, quality=88)
    return buffer.getvalue(), image.width, image.height
