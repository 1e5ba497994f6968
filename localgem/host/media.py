"""What a file is, judged by its bytes: a sender's name and type for it prove nothing."""

from io import BytesIO
from pathlib import Path
from typing import Literal

from localgem.errors import Problem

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
}
# A request may hold 20 MB, and base64 adds a third.
LARGEST_INLINE = 14_000_000
LARGEST_PICTURE = 2_000_000
LONGEST_SIDE = 2560


def sniff(content: Path | bytes) -> str:
    import filetype

    return str(filetype.guess_mime(content) or "")


def picture_for_model(path: Path) -> tuple[str, bytes]:
    """The picture as it is if Gemini takes it so, or else as a JPEG of a sensible size."""
    from PIL import Image, ImageOps

    mime_type = sniff(path)
    if mime_type == "image/heic" and path.stat().st_size <= LARGEST_INLINE:
        return mime_type, path.read_bytes()
    try:
        with Image.open(path) as picture:
            picture.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
            picture.load()
            if picture.format in ("JPEG", "PNG", "WEBP") and path.stat().st_size <= LARGEST_PICTURE:
                return mime_type, path.read_bytes()
            upright = ImageOps.exif_transpose(picture).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise Problem("The picture is damaged or too large. Send it as JPEG or PNG.") from error
    upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    flat, buffer = Image.new("RGB", upright.size, "white"), BytesIO()
    flat.paste(upright, mask=upright)
    flat.save(buffer, "JPEG", quality=88)
    return "image/jpeg", buffer.getvalue()


def delivery_kind(path: Path) -> Literal["document", "photo", "video"]:
    """A chat shows JPEG, PNG and MP4 in place; a channel that refuses one sends it as a file."""
    mime_type = sniff(path)
    if mime_type in ("image/jpeg", "image/png"):
        return "photo"
    return "video" if mime_type == "video/mp4" else "document"
