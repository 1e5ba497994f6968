"""Spotting the wake phrase on this computer. Every method blocks."""

from collections import deque

from localgem.errors import Problem
from localgem.kit import extras
from localgem.language import tr
from localgem.settings import Settings

PHRASE = "hey local gem"
# By how many powers of ten, for each of its phonemes, other sounds may fit better than the phrase.
LENIENCE = 3
# The model has never heard the pure silence that a browser's noise suppression leaves, so noise
# is put back, at this share of the speech's loudness.
HISS = 0.07
# The page's pieces are 20 ms long. These count them.
WINDOW, SEARCH_EVERY, LAG = 125, 15, 30


class Spotter:
    def __init__(self, settings: Settings) -> None:
        import numpy

        try:
            from pocketsphinx import Decoder, Endpointer
        except ImportError as error:
            raise extras.missing("wake") from error
        self.phrase = " ".join(settings.get("LOCALGEM_WAKE_PHRASE", PHRASE).lower().split())
        self._decoder = Decoder(lm=None, loglevel="FATAL")
        phonemes = 0
        for word in self.phrase.split():
            if not (sounds := self._decoder.lookup_word(word)):
                unknown = tr(
                    "I don't know how “{word}” sounds. "
                    "Set LOCALGEM_WAKE_PHRASE to common English words, with no punctuation.",
                    word=word,
                )
                raise Problem(unknown)
            phonemes += len(sounds.split())
        self._decoder.config["kws_threshold"] = 10 ** (-LENIENCE * phonemes)
        self._decoder.add_keyphrase("wake", self.phrase)
        self._decoder.activate_search("wake")
        self._endpointer = Endpointer(frame_length=0.02)
        self._random = numpy.random.default_rng(0)
        self._speech: deque[bytes] = deque(maxlen=WINDOW)
        self._unsearched = 0
        # The phrase is found a moment after it ends, and by then the request may have begun.
        self.latest: deque[bytes] = deque(maxlen=LAG)

    def hears(self, piece: bytes) -> bool:
        """Take the next piece of 16 kHz audio, and say whether the phrase has just been said."""
        self.latest.append(piece)
        speech = self._endpointer.process(piece.ljust(self._endpointer.frame_bytes, b"\0"))
        if speech is None:
            return False
        self._speech.append(speech)
        self._unsearched += 1
        if self._endpointer.in_speech and self._unsearched < SEARCH_EVERY:
            return False
        found, self._unsearched = self._search(), 0
        if found or not self._endpointer.in_speech:
            self._speech.clear()
        return found

    def _search(self) -> bool:
        import numpy

        # Each stretch of speech is searched whole. Fed a stream, the decoder would adapt to the
        # long silences in between, and then miss most voices.
        samples = numpy.frombuffer(b"".join(self._speech) + bytes(3200), "<i2")
        hissing = samples + self._random.normal(0, HISS * samples.std(), len(samples))
        self._decoder.start_utt()
        self._decoder.process_raw(
            hissing.clip(-32768, 32767).astype("<i2").tobytes(), full_utt=True
        )
        self._decoder.end_utt()
        return self._decoder.hyp() is not None
