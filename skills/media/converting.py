"""Resizing, cropping and converting on this computer. Everything here blocks."""

import re
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from localgem.kit.formatting import duration
from localgem.kit.language import tr
from localgem.kit.media import MOST_PIXELS, as_seen, on_white, open_picture
from localgem.skill import Problem

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE_FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".png": "PNG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    ".gif": "GIF",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
    ".pdf": "PDF",
}
SOUND_FORMATS = {".mp3": "MP3", ".wav": "WAV", ".flac": "FLAC", ".ogg": "OGG"}
OPAQUE = ("JPEG", "BMP", "PDF")
ANIMATED = ("GIF", "WEBP")
PAGED = ("TIFF", "PDF")
NUMBER = r"\s*(\d+(?:\.\d+)?)\s*%?\s*"
RATIO = re.compile(f"{NUMBER}:{NUMBER}")
BOX = re.compile(",".join([NUMBER] * 4))
FRAMES_A_BLOCK = 65_536


@dataclass(frozen=True)
class Changes:
    """Applied in this order, to the picture as it is seen."""

    crop: str = ""
    rotate: int = 0
    width: int = 0
    height: int = 0

    def apply(self, picture: "Image") -> "Image":
        from PIL.Image import Resampling

        if self.crop:
            picture = picture.crop(_box(self.crop, *picture.size))
        if self.rotate:
            picture = picture.rotate(-self.rotate, Resampling.BICUBIC, True, fillcolor="white")
        wanted = zip((self.width, self.height), picture.size, strict=True)
        scale = min((goal / side for goal, side in wanted if goal), default=1)
        width, height = (max(1, round(side * scale)) for side in picture.size)
        if width * height > MOST_PIXELS:
            raise Problem(
                tr(
                    "{width}×{height} is too large. Choose a smaller size.",
                    width=width,
                    height=height,
                )
            )
        return picture if scale == 1 else picture.resize((width, height), Resampling.LANCZOS)


def convert_picture(changes: Changes, path: Path, suffix: str) -> tuple[bytes, str]:
    """The new file, without the camera's tags such as its place, and a few words on it."""
    from PIL import ImageSequence

    kind, frames, pauses = PICTURE_FORMATS[suffix], list["Image"](), []
    with open_picture(path) as picture:
        if (side := 2 * max(changes.width, changes.height)) and not changes.crop:
            # A JPEG can be decoded at a fraction of its size, and of the memory.
            picture.draft(None, (side, side))
        # A phone's extra frames are previews and depth maps.
        several = getattr(picture, "is_animated", False) and picture.format != "MPO"
        keeps_all = several and kind in (*ANIMATED, *PAGED)
        options: dict[str, Any] = {"quality": 90} if kind in ("JPEG", "WEBP", "PDF") else {}
        options["icc_profile"] = picture.info.get("icc_profile") if "RGB" in picture.mode else None
        for frame in ImageSequence.Iterator(picture) if keeps_all else [picture]:
            changed = changes.apply(as_seen(frame))
            changed.info = {}
            frames.append(on_white(changed) if kind in OPAQUE else changed)
            pauses.append(frame.info.get("duration", 100))
            if len(frames) * changed.width * changed.height > MOST_PIXELS:
                raise Problem(tr("It has too many frames at this size. Give a smaller width."))
        if keeps_all:
            options |= {"save_all": True, "append_images": frames[1:], "duration": pauses}
            options |= {"disposal": 2, "loop": picture.info.get("loop", 0)}
    buffer, about = BytesIO(), f"{frames[0].width}×{frames[0].height}"
    try:
        frames[0].save(buffer, kind, **options)
    except (OSError, ValueError) as error:
        raise Problem(
            tr("{kind} cannot hold a picture of {size}. Use PNG.", kind=kind, size=about)
        ) from error
    return buffer.getvalue(), about + (
        tr(", first frame only") if several and not keeps_all else ""
    )


def convert_sound(path: Path, suffix: str) -> tuple[bytes, str]:
    from soundfile import LibsndfileError, SoundFile

    buffer, kind = BytesIO(), SOUND_FORMATS[suffix]
    try:
        with (
            SoundFile(path) as sound,
            SoundFile(buffer, "w", sound.samplerate, sound.channels, format=kind) as copy,
        ):
            for block in sound.blocks(FRAMES_A_BLOCK, dtype="float32"):
                copy.write(block)
            length = duration(sound.frames / sound.samplerate)
    except LibsndfileError as error:
        raise Problem(
            tr(
                "This cannot be made into {kind} here. I convert sound between MP3, WAV, FLAC and "
                "Ogg; M4A, video and unusual sample rates need a program such as ffmpeg.",
                kind=kind,
            )
        ) from error
    return buffer.getvalue(), length


def _box(crop: str, width: int, height: int) -> tuple[int, int, int, int]:
    left = top = right = bottom = 0.0
    if (ratio := RATIO.fullmatch(crop)) and float(ratio[1]) and float(ratio[2]):
        shape = float(ratio[1]) / float(ratio[2])
        across, down = round(min(width, height * shape)), round(min(height, width / shape))
        left, top = (width - across) // 2, (height - down) // 2
        right, bottom = left + across, top + down
    elif box := BOX.fullmatch(crop):
        sides = zip(box.groups(), (width, height) * 2, strict=True)
        left, top, right, bottom = (float(percent) * side / 100 for percent, side in sides)
    if not (round(left) < round(right) <= width and round(top) < round(bottom) <= height):
        raise Problem(
            tr(
                'crop is a shape such as "1:1", or "left,top,right,bottom" in percent from '
                'the top left corner, such as "0,0,50,100" for the left half.'
            )
        )
    return round(left), round(top), round(right), round(bottom)
