"""Check digits, which tell a card or an identity number from any other number."""

import re

_DOUBLED = str.maketrans("0123456789", "0246813579")
_VERHOEFF_STEP = (1, 5, 7, 6, 2, 8, 3, 0, 9, 4)


def luhn(number: str) -> bool:
    digits = number[::-2] + number[-2::-2].translate(_DOUBLED)
    return (sum(digits.encode()) - ord("0") * len(digits)) % 10 == 0


def verhoeff(number: str) -> bool:
    total = 0
    for place, digit in enumerate(map(int, reversed(number))):
        for _ in range(place % 8):
            digit = _VERHOEFF_STEP[digit]
        # Multiplication among the symmetries of a pentagon: 0-4 rotate and 5-9 reflect.
        turn = (total + digit if total < 5 else total - digit) % 5
        total = turn + 5 * ((total < 5) != (digit < 5))
    return total == 0


def chinese_id(number: str) -> bool:
    # The weights are powers of 2 modulo 11, and so are the powers of 13.
    return int(re.sub("[Xx]", "A", number), 13) % 11 == 1


def spanish_id(number: str) -> bool:
    digits = number[:-1].translate(str.maketrans("XYZ", "012"))
    return "TRWAGMYFPDXBNJZSQVHLCKE"[int(digits) % 23] == number[-1]


def cpf(number: str) -> bool:
    def check_digit(length: int) -> int:
        total = sum(int(number[place]) * (length + 1 - place) for place in range(length))
        return total * 10 % 11 % 10

    return number[9:] == f"{check_digit(9)}{check_digit(10)}"
