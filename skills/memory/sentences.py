"""The facts that code words: stored in English, for the model, and translated when shown."""

from localgem.kit.language import tr, tr_later

# Translators: say these four to the person, as in "You live or stay in {value}."
TOWN = tr_later("The owner lives or stays in {value}.")
CALLED = tr_later("The owner is called {value}.")
# Translators: "your" is the assistant, so these read "My name is" and "My tone".
OWN_NAME = tr_later("Your name is {value}.")
TONE = tr_later("Your tone: {value}")


def value_in(text: str, sentence: str) -> str:
    start, _, end = sentence.partition("{value}")
    fits = text.startswith(start) and text.endswith(end)
    return text.removeprefix(start).removesuffix(end) if fits else ""


def translated(text: str) -> str:
    for sentence in (TOWN, CALLED, OWN_NAME, TONE):
        if value := value_in(text, sentence):
            return tr(sentence, value=value)
    return text
