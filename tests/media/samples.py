"""Sound, video and pictures that are slow or awkward to make in each test."""

import base64
from io import BytesIO

import numpy
import soundfile
from PIL import Image

MP4 = b"\x00\x00\x00\x18ftypmp42\x00\x00\x00\x00mp42isom" + bytes(200)
# Plain red, 64 by 48. The library that reads HEIC cannot write it.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAX1tZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAACJpbG9jAAAAAERAAAEAAQAAAAABoQABAAAAAAAAABsAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABo"
    "dmMxAAAAAA5waXRtAAAAAAABAAAA/WlwcnAAAADdaXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEA"
    "GEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAqQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAA"
    "AwAhYgABAAZEAcFzwIkAAAATY29scm5jbHgAAQANAAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xhcAAAAEAAAAAB"
    "AAAAMAAAAAEAAAAAAAAAAv////AAAAACAAAAEHBpeGkAAAAAAwgICAAAABhpcG1hAAAAAAAAAAEAAQWBAgMFhAAAACNt"
    "ZGF0AAAAFygBrxmA70mlv//ihh/5rWv+v61pj5uA"
)


def tone(kind="RAW", seconds=0.5, rate=24_000, subtype="PCM_16"):
    """The note A, at 440 Hz."""
    wave = 0.4 * numpy.sin(2 * numpy.pi * 440 * numpy.arange(int(seconds * rate)) / rate)
    soundfile.write(buffer := BytesIO(), wave, rate, subtype, format=kind)
    return buffer.getvalue()


def hear(content):
    """The length in seconds and the pitch in hertz."""
    wave, rate = soundfile.read(BytesIO(content))
    seconds = len(wave) / rate
    return round(seconds, 1), round(numpy.abs(numpy.fft.rfft(wave)).argmax() / seconds, -1)


def halves(kind="PNG", size=(200, 100), **options):
    """Red on the left and blue on the right."""
    picture = Image.new("RGB", size, "red")
    picture.paste("blue", (size[0] // 2, 0, *size))
    picture.save(buffer := BytesIO(), kind, **options)
    return buffer.getvalue()


def sideways():
    """As a phone held upright saves it, with its place: seen with red on top."""
    exif = Image.Exif()
    exif[0x0112], exif[0x8825] = 6, {1: "N"}
    return halves("JPEG", exif=exif)
