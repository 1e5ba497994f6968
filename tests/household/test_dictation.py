"""What counts as the owner's own choice of words and readers, after outside text."""

import pytest

from localgem.language import Language
from localgem.registry.wording import Message


@pytest.mark.parametrize(
    ("said", "cue", "is_cued"),
    [
        ("put it on Tom's phone", "Tom", True),
        ("schick das an toms Handy", "Tom", True),
        ("напомни Маше про хлеб", "Маша", True),
        ("скажи Ивану", "Иван", True),
        ("поговори с Олей", "Оля", True),
        ("dis à tout le monde", "nous|tout le monde", True),
        ("add tomatoes", "Tom", False),
        ("add it", "Ada", False),
        ("купи машину", "Маша", False),
        ("le tour du monde", "nous|tout le monde", False),
        ("my shares", "share", False),
        ("", "", False),
    ],
)
def test_a_cue_is_a_whole_phrase_or_a_name_in_any_case(said, cue, is_cued):
    assert Message(said).has_cue(cue) is is_cued


@pytest.mark.parametrize(
    ("said", "written", "is_theirs"),
    [
        ("add mlik", "milk", True),
        ("tell Tom dont wait", "Don't wait", True),
        ("remind Mia to pack her bag", "pack your bag", True),
        ("tell Tom to wait", "Don't wait", False),
        ("add milk", "milk and walrus", False),
        ("add milk", "milk 🦭", False),
        ("add milk", "you", False),
        ("tell Tom 4172", "4173", False),
        ("tell Tom ann@example.com", "anne@example.com", False),
        ("tell Tom it is possible", "impossible", False),
    ],
)
def test_only_spelling_and_pronouns_may_differ_from_what_was_said(said, written, is_theirs):
    assert Message(said).holds_roughly(written) is is_theirs


@pytest.mark.parametrize(
    ("code", "said", "written", "is_theirs"),
    [
        ("es", "pon en la compra 1,5 kg d tomates", "1,5 kg de tomates", True),
        ("es", "vale pero no hay na en la nevera", "Vale, pero no hay nada en la nevera", True),
        ("en", "tell Tom r u coming tmrw", "Are you coming tomorrow", True),
        ("es", "dile que si azucar y nada mas", "sin azúcar ya", False),
        ("pt", "diz que tem bolo na geladeira", "tem nada", False),
        ("fr", "dis à Tom le café avec sucre s'il te plaît", "le café sans sucre", False),
        ("de", "sag Tom ich bring n Kuchen mit", "ich bring nie Kuchen mit", False),
        ("ru", "скажи Tom что я в школе с Машей", "я в школе сегодня восемь", False),
    ],
)
def test_a_short_form_stands_for_one_word_in_its_own_language(code, said, written, is_theirs):
    with Language(code).spoken():
        assert Message(said).holds_roughly(written) is is_theirs
