import random
from io import BytesIO

import pytest
from PIL import Image

from tests.media import samples

RED, BLUE = (255, 0, 0), (0, 0, 255)


async def convert(bot, content, to="out.png", **changes):
    (bot.workspace / "in").write_bytes(content)
    done, _ = await bot.run("media", "convert", path="in", to=to, **changes)
    assert done.state == "confirmed", done.result
    return (bot.workspace / to).read_bytes()


async def converted(bot, content, to="out.png", **changes):
    return Image.open(BytesIO(await convert(bot, content, to, **changes)))


def saved(picture, kind, **options):
    picture.save(buffer := BytesIO(), kind, **options)
    return buffer.getvalue()


async def test_a_resized_picture_arrives_as_a_file_and_can_be_undone(bot):
    (bot.workspace / "a.png").write_bytes(samples.halves())
    file, _ = await bot.attempt("media", "convert", path="a.png", to="a.png", width=50)
    assert (file.method, Image.open(BytesIO(file.data)).size) == ("sendDocument", (50, 25))
    assert "50×25" in file.text
    assert len(bot.gm.requests) == 2
    await bot.tap(file, "Undo")
    assert (bot.workspace / "a.png").read_bytes() == samples.halves()


async def test_after_outside_text_a_conversion_asks_before_it_replaces_an_unnamed_file(bot):
    for name in ("a.png", "portrait.png"):
        (bot.workspace / name).write_bytes(samples.halves())
    await bot.taint()
    await bot.attempt("media", "convert", path="a.png", to="new.png", width=50)
    assert bot.cards == []
    [card] = await bot.attempt("media", "convert", path="a.png", to="portrait.png", width=50)
    assert "Replace portrait.png\nMade from: a.png\nPixels across: 50" in card.text
    (bot.workspace / "portrait.png").write_bytes(b"edited")
    await bot.tap(card, "Approve")
    assert (bot.workspace / "portrait.png").read_bytes() == b"edited"


async def test_crop_rotate_and_size_apply_in_that_order(bot):
    right = await converted(bot, samples.halves(), crop="50,0,100,100")
    assert right.getcolors() == [(100 * 100, BLUE)]
    turned = await converted(bot, samples.halves(), crop="3:2", rotate=90, width=50, height=999)
    assert (turned.size, turned.getpixel((0, 0)), turned.getpixel((0, 74))) == ((50, 75), RED, BLUE)
    await bot.run("media", "convert", path="last", to="again.png", height=15)
    assert Image.open(bot.workspace / "again.png").size == (10, 15)


async def test_a_square_crop_gives_exactly_the_size_asked_for(bot):
    dice = random.Random(1)
    for _ in range(15):
        size, side = (dice.randint(2, 300), dice.randint(2, 300)), dice.randint(1, 200)
        square = await converted(bot, samples.halves(size=size), crop="1:1", width=side)
        assert square.size == (side, side), size


async def test_a_phone_photo_comes_out_upright_and_without_its_place(bot):
    for to in ("out.jpg", "out.png", "out.webp", "out.avif", "out.tiff"):
        photo = await converted(bot, samples.sideways(), to)
        assert photo.size == (100, 200)
        assert photo.getpixel((50, 10))[0] > 200
        assert not {0x0112, 0x8825} & photo.getexif().keys()


async def test_pictures_in_unusual_forms_keep_their_colours(bot):
    for content, colour in (
        (samples.HEIC, RED),
        (saved(Image.new("RGBA", (8, 8)), "PNG"), (255, 255, 255)),
        (saved(Image.new("P", (8, 8)), "GIF", transparency=0), (255, 255, 255)),
        (saved(Image.new("I;16", (8, 8), 32896), "PNG"), (128, 128, 128)),
        (saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG"), RED),
    ):
        pixel = (await converted(bot, content, "out.JPG")).getpixel((4, 4))
        assert max(abs(got - wanted) for got, wanted in zip(pixel, colour, strict=True)) < 5
    for to in ("out.pdf", "out.bmp", "out.gif"):
        assert await convert(bot, samples.halves(), to)


async def test_an_animation_keeps_its_frames_or_says_that_it_did_not(bot):
    first, *rest = (Image.new("RGB", (40, 40), colour) for colour in ("red", "green", "blue"))
    gif = saved(first, "GIF", save_all=True, append_images=rest, duration=[50, 60, 70])
    for to in ("out.gif", "out.webp", "out.tiff"):
        small = await converted(bot, gif, to, width=10)
        assert (small.n_frames, small.size) == (3, (10, 10))
    done, _ = await bot.run("media", "convert", path="in", to="out.jpg")
    assert "first frame only" in done.receipt


async def test_a_voice_note_converts_to_other_sound_formats(bot):
    note = samples.tone("OGG", 1, 48_000, "OPUS")
    for to in ("out.mp3", "out.wav", "out.flac", "out.ogg"):
        assert samples.hear(await convert(bot, note, to)) == (1, 440)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
async def test_bad_input_is_explained_and_writes_nothing(bot):
    whole = samples.halves("JPEG")
    vast = saved(Image.new("1", (12_000, 11_000)), "PNG")
    for content, params, why in (
        (whole[:-200], {}, "damaged"),
        (b"", {}, "not a picture"),
        (vast, {}, "120 megapixels"),
        (whole, {"to": "out.exe"}, "end in one of"),
        (whole, {"to": "../out.png"}, "LocalGem's own files"),
        (whole, {"crop": "0,0,200,100"}, "in percent"),
        (whole, {"crop": "0:1"}, "in percent"),
        (whole, {"width": -1}, "negative"),
        (whole, {"width": 10**6}, "too large"),
        (samples.MP4, {"to": "out.mp3"}, "ffmpeg"),
    ):
        (bot.workspace / "in").write_bytes(content)
        done, _ = await bot.run("media", "convert", path="in", **{"to": "out.png"} | params)
        assert (done.state, why in done.result) == ("failed", True), done.result
    assert [path.name for path in bot.workspace.iterdir()] == ["in"]
