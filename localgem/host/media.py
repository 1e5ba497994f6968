"""What a file is, judged by its bytes: a sender's name and type for it prove nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from localgem.errors import Problem
from localgem.language import tr

if TYPE_CHECKING:
    from PIL.Image import Image

# From the names that `filetype` gives, to the ones that Gemini accepts.
SOUND_TYPES = {
    "audio/ogg": "audio/ogg",
    "audio/mpeg": "audio/mpeg",
    "audio/mp4": "audio/m4a",
    "audio/aac": "audio/aac",
    "audio/x-wav": "audio/wav",
    "audio/x-flac": "audio/flac",
    "audio/x-aiff": "audio/aiff",
    "video/mp4": "video/mp4",
    "video/x-m4v": "video/mp4",
    "video/webm": "video/webm",
    "video/quicktime": "video/mov",
    "video/mpeg": "video/mpeg",
    "video/3gpp": "video/3gpp",
    "video/x-msvideo": "video/avi",
    "video/x-ms-wmv": "video/wmv",
}
# A request may hold 20 MB, and base64 adds a third.
LARGEST_INLINE = 14_000_000
LARGEST_PICTURE = 2_000_000
LONGEST_SIDE = 2560
MOST_PIXELS = 120_000_000
ORIENTATION = 0x0112
TRACK_KIND = re.compile(rb"hdlr\x00{8}(soun|vide)")
MOST_BOXES = 20
LARGEST_INDEX = 50_000_000


def sniff(content: Path | bytes) -> str:
    import filetype

    mime_type = str(filetype.guess_mime(content) or "")
    # Recorders on Android save sound under the marks of a video, and Gemini then wants frames.
    if mime_type in ("video/mp4", "video/3gpp") and isinstance(content, Path):
        tracks = set(TRACK_KIND.findall(_mp4_index(content)))
        return "audio/mp4" if b"soun" in tracks and b"vide" not in tracks else mime_type
    return mime_type


def _mp4_index(path: Path) -> bytes:
    """The `moov` box, which lists the tracks and may come before or after their data."""
    with path.open("rb") as file:
        for _ in range(MOST_BOXES):
            start, head = file.tell(), file.read(16)
            length = int.from_bytes(head[:4])
            length = int.from_bytes(head[8:]) if length == 1 else length
            if head[4:8] == b"moov":
                return head + file.read(length - 8) if 8 <= length < LARGEST_INDEX else b""
            if not 8 <= length <= path.stat().st_size:
                break
            file.seek(start + length)
    return b""


@contextmanager
def open_picture(path: Path) -> Iterator["Image"]:
    """Pillow decodes lazily, so damage found anywhere inside the `with` is explained too."""
    from PIL import Image

    mime_type = sniff(path)
    if not mime_type.startswith("image/"):
        raise Problem(tr("It is not a picture that I can open. Send it as JPEG or PNG."))
    if mime_type == "image/heic":
        from pillow_heif import register_heif_opener

        register_heif_opener()
    too_large = Problem(
        tr(
            "The picture is over {most} megapixels. Send it smaller.",
            most=MOST_PIXELS // 10**6,
        )
    )
    try:
        with Image.open(path) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise too_large
            yield picture
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise Problem(tr("The picture is damaged. Send it again, as JPEG or PNG.")) from error


def as_seen(picture: "Image") -> "Image":
    """The picture the right way up, in RGB or RGBA."""
    from PIL import ImageOps

    upright = ImageOps.exif_transpose(picture)
    if upright.mode.startswith("I;16"):
        # Pillow would clip these to white instead of scaling them.
        upright = upright.convert("I").point(lambda level: level / 257)
    mode = "RGBA" if upright.has_transparency_data else "RGB"
    return upright if upright.mode == mode else upright.convert(mode)


def on_white(picture: "Image") -> "Image":
    """For formats that have no transparency."""
    from PIL import Image

    if picture.mode != "RGBA":
        return picture
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    return flat


def picture_for_model(path: Path) -> tuple[str, bytes]:
    """The picture as it is if Gemini takes it so, or else as a JPEG of a sensible size."""
    with open_picture(path) as picture:
        picture.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
        picture.load()
        usual = picture.format in ("JPEG", "PNG", "WEBP")
        turned = picture.getexif().get(ORIENTATION, 1) != 1
        if usual and not turned and path.stat().st_size <= LARGEST_PICTURE:
            return sniff(path), path.read_bytes()
    return "image/jpeg", as_jpeg(path)


def as_jpeg(path: Path, longest_side: int = LONGEST_SIDE) -> bytes:
    with open_picture(path) as picture:
        picture.draft("RGB", (longest_side, longest_side))
        upright, buffer = as_seen(picture), BytesIO()
    upright.thumbnail((longest_side, longest_side))
    on_white(upright).save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


def delivery_kind(path: Path) -> Literal["document", "photo", "video"]:
    """A chat shows JPEG, PNG and MP4 in place; a channel that refuses one sends it as a file."""
    mime_type = sniff(path)
    if mime_type in ("image/jpeg", "image/png"):
        return "photo"
    return "video" if mime_type == "video/mp4" else "document"
