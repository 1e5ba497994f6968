"""A caution means the same whatever language it is shown in."""

from datetime import date

from localgem.kit.computer.moves import Move
from localgem.language import phrase
from skills.browser import steps
from skills.browser.deletions import Deletions


def test_translated_cautions_are_recognised_and_stored_in_english():
    deletes = phrase("Esto borra “Notas”.", "This deletes “Notas”.")
    posts = phrase("Esto envía un formulario.", steps.POSTING)
    pays = phrase("Parece un pago.", "This looks like a payment or an order.")
    move, deletions = Move("click", cautions=[deletes, posts, pays]), Deletions()
    deletions.note(move, None, done=False)
    assert deletions.agreed
    [step] = steps.stored([move], date(2027, 1, 2))
    assert step["cautions"] == ["This looks like a payment or an order."]
