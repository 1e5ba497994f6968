from io import BytesIO

from PIL import Image
from pypdf import PdfReader

from tests import samples
from tests.documents.makers import form, page_texts

ABC = samples.pdf("A", "B", "C")


async def test_merging_takes_pdfs_and_photos_in_order(desk):
    paths = [desk.put("z.pdf", samples.pdf("Z")), desk.put("p.jpg", samples.picture())]
    await desk.do("merge", paths=[*paths, desk.put("a.pdf", ABC)], to="all.pdf")
    assert page_texts((desk.folder / "all.pdf").read_bytes()) == ["Z", "", "A", "B", "C"]
    said = await desk.refusal("merge", paths=["a.pdf", desk.put("n.txt", "Hi")], to="b.pdf")
    assert said == "n.txt is not a PDF."


async def test_pages_are_extracted_in_the_order_given_and_turned(desk):
    await desk.do("extract", path=desk.put("a.pdf", ABC), pages="3,1-2", to="b.pdf")
    await desk.do("rotate", path="b.pdf", degrees=-90, pages="2", to="b.pdf")
    assert page_texts((desk.folder / "b.pdf").read_bytes()) == ["C", "A", "B"]
    assert [page.rotation for page in PdfReader(desk.folder / "b.pdf").pages] == [0, 270, 0]
    assert "90, 180 or 270" in await desk.refusal("rotate", path="a.pdf", degrees=45, to="c.pdf")


async def test_a_split_has_one_receipt_and_one_undo(desk):
    receipt, _ = await desk.bot.attempt("documents", "split", path=desk.put("a.pdf", ABC), every=2)
    parts = sorted((desk.folder / "a pages").iterdir())
    assert [page_texts(part.read_bytes()) for part in parts] == [["A", "B"], ["C"]]
    await desk.bot.tap(receipt, "Undo")
    assert not any(part.exists() for part in parts)


async def test_a_page_is_sent_as_a_picture(desk):
    path = desk.put("a.pdf", samples.pdf("A", None))
    sent = await desk.bot.attempt("documents", "render", path=path, page=2, send=True)
    [picture] = [Image.open(BytesIO(message.data)) for message in sent if message.data]
    assert picture.convert("L").getpixel((50, 50)) == 128


async def test_a_form_is_listed_filled_and_checked(desk):
    path = desk.put("form.pdf", form())
    assert "agree =  (one of: /Ja, /Off)" in await desk.do("read", path=path)
    await desk.do("fill", path=path, fields={"name": "Zoë Ада", "agree": True}, to="done.pdf")
    fields = PdfReader(desk.folder / "done.pdf").get_fields()
    assert {name: field["/V"] for name, field in fields.items()} == {
        "name": "Zoë Ада",
        "agree": "/Ja",
    }
    said = await desk.refusal("fill", path=path, fields={"nmae": "Ada"}, to="x.pdf")
    assert "There is no field nmae" in said
    said = await desk.refusal("fill", path=path, fields={"agree": "maybe"}, to="x.pdf")
    assert said == "agree takes one of: /Ja, /Off."
