import json
import random

import pytest

from localgem.host.masking import PLACEHOLDER, mask

SALT = b"salt"
FILLER = "aB3dE6gH9" * 10
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
SECRETS = [
    ("key", "AI" + "za" + FILLER[:35]),
    ("key", "sk" + "-proj-" + FILLER),
    ("key", "sk" + "_live_" + FILLER[:24]),
    ("key", "gh" + "p_" + FILLER[:36]),
    ("key", "np" + "m_" + FILLER[:36]),
    ("key", "xo" + "xb-1234-" + FILLER[:24]),
    ("key", "AK" + "IA" + FILLER[:16].upper()),
    ("key", "ey" + "J" + FILLER + ".ey" + "J" + FILLER + "." + FILLER),
    ("key", "123456789:" + "AA" + FILLER[:33]),
    ("key", f"{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{FILLER}\nab==\n{END}"),
    ("key", f"{BEGIN}\n{FILLER}\n{FILLER}"),
    ("card", "4111111111111111"),
    ("card", "4111 1111 1111 1111"),
    ("card", "5555-5555-5555-4444"),
    ("card", "3782 822463 10005"),
    ("card", "6205 5000 0000 0000 004"),
    ("id", "078-05-1120"),
    ("id", "AB 12 34 56 C"),
    ("id", "AB123456C"),
    ("id", "9999 4105 7058"),
    ("id", "11010519491231002X"),
    ("id", "12345678Z"),
    ("id", "X1234567L"),
    ("id", "111.444.777-35"),
    ("id", "RSSMRA85T10A562S"),
]
ORDINARY = [
    "+1 415-555-0132, (415) 555-0132, +49 151 23456789, +91 9999 4105 7058",
    "Order #4111111111111111, tracking number: 9999 4105 7058, 112-1234567-1234567",
    "1798848000 1798848000123 20270102123456 2027-01-02T12:34:56.123456Z",
    "ISBN 978-3-16-148410-0 or 9783161484100",
    "4b33d42 4111111111111111abcdef0123456789abcdef01",
    "41111111-4111-1111-1111-111111111111",
    "0.4111111111111111 and 4111111111111111.5",
    "https://example.com/status/4111111111111111?id=4111111111111111",
    "4111 1111 1111 1112, 12345678A, 111.444.777-36, 9999 4105 7059, 000-12-3456, 123456789",
    "a task-" + FILLER + " and sk-learn-is-a-library-for-models",
]


@pytest.mark.parametrize(("kind", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_secret_is_replaced(kind, secret):
    masked, originals = mask(f"Use {secret}, please.", SALT)
    [placeholder] = originals
    assert PLACEHOLDER.fullmatch(placeholder)
    assert placeholder.startswith(f"[secret-{kind}-")
    assert (masked, originals[placeholder]) == (f"Use {placeholder}, please.", secret)


@pytest.mark.parametrize("before", ["line\n", "\t", "号码是", '"', "KEY="])
def test_json_stays_valid(before):
    for _, secret in SECRETS:
        masked, originals = mask(json.dumps(f"{before}{secret}\nnext"), SALT)
        [placeholder] = originals
        assert json.loads(masked) == f"{before}{placeholder}\nnext"


@pytest.mark.parametrize("text", ORDINARY, ids=range(len(ORDINARY)))
def test_ordinary_numbers_are_left(text):
    assert mask(text, SALT) == (text, {})


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("My SSN is 078051120.", "078051120"),
        ('{"aadhaar_number": "999941057058"}', "999941057058"),
        ("CPF: 11144477735", "11144477735"),
        ("4111 1111 1111 1111 123", "4111 1111 1111 1111"),
        ("4111 1111 1111 1111 12/28", "4111 1111 1111 1111"),
        ("2027-01-02 4111 1111 1111 1111", "4111 1111 1111 1111"),
        ("2027 4111 1111 1111 1111", "4111 1111 1111 1111"),
        ("7,4111111111111111,2028", "4111111111111111"),
    ],
)
def test_surroundings(text, secret):
    assert list(mask(text, SALT)[1].values()) == [secret]


def test_placeholder_depends_on_value_and_salt():
    first, second = "4111111111111111", "5555555555554444"
    assert mask(first, SALT) == mask(first, SALT)
    assert len({mask(first, SALT)[0], mask(second, SALT)[0], mask(first, b"other")[0]}) == 3


def test_masking_is_idempotent_and_reversible():
    generator = random.Random(7)
    pieces = [secret for _, secret in SECRETS] + ORDINARY + ["SSN", "order", "123456789"]
    for _ in range(500):
        text = generator.choice([", ", "\n", "\\n", " "]).join(generator.choices(pieces, k=6))
        masked, originals = mask(text, SALT)
        assert mask(masked, SALT) == (masked, {})
        for placeholder, secret in reversed(originals.items()):
            masked = masked.replace(placeholder, secret)
        assert masked == text
