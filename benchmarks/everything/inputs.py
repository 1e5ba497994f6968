"""Seeded inputs, as long as asked for."""

import json
import random
from io import BytesIO
from itertools import accumulate, product

import numpy
from PIL import Image

from tests import samples
from tests.documents.makers import workbook

SYLLABLES = [consonant + vowel for consonant in "bdkmt" for vowel in "aeio"]
WORDS = ["".join(parts) for parts in product(SYLLABLES, repeat=3)]
# As in real text, a word's frequency falls with its rank.
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
COMMON = WORDS[20]
chance = random.Random(0)


def sentence(words=12):
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=words)).capitalize() + "."


def prose(sentences, between=" "):
    return between.join(sentence() for _ in range(sentences))


def markdown(sections):
    return "\n\n".join(
        f"# Part {n}\n\n{prose(4)}\n\n- {sentence(5)}\n- {sentence(5)}" for n in range(sections)
    )


def pdf(pages):
    return samples.pdf(*(prose(30, "\n") for _ in range(pages)))


def table(rows):
    body = [[f"2026-{n % 12 + 1:02}-15", WORDS[n % 9], n % 97 + 0.5] for n in range(rows)]
    return [["Date", "Shop", "Amount"], *body]


def csv(rows):
    return "\n".join(",".join(map(str, row)) for row in table(rows))


def xlsx(rows):
    return workbook(Spending=table(rows))


def photo(megapixels):
    """Smooth noise, which compresses about as a photograph does."""
    side = int((megapixels * 1e6) ** 0.5)
    noise = numpy.random.default_rng(0).integers(0, 256, (side // 16, side // 16, 3), "uint8")
    Image.fromarray(noise).resize((side, side)).save(buffer := BytesIO(), "JPEG")
    return buffer.getvalue()


def vcards(count):
    card = "BEGIN:VCARD\nVERSION:3.0\nFN:{0} {1}\nEMAIL:{0}{1}@example.com\nBDAY:{2}\nEND:VCARD\n"
    birthdays = (f"1990-{n % 12 + 1:02}-{n % 28 + 1:02}" for n in range(count))
    return "".join(card.format(WORDS[n], count, day) for n, day in enumerate(birthdays))


def chat_export(count):
    about = {"conversation": f"chat {count}", "speaker": "Sam"}
    messages = ({"id": n, "time": 1.7e9 + 600 * n, "text": prose(2)} for n in range(count))
    return "\n".join(json.dumps(about | message) for message in messages)


def event(key, day, hour):
    stamp = f"{day:%Y%m%d}T{hour:02}"
    return (
        f"BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:LocalGem\nBEGIN:VEVENT\nUID:{key}\n"
        f"DTSTAMP:{stamp}0000Z\nDTSTART:{stamp}0000Z\nDTEND:{stamp}3000Z\n"
        f"SUMMARY:{sentence(3)}\nEND:VEVENT\nEND:VCALENDAR\n"
    )
