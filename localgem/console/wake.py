"""Spotting the wake phrase on this computer. Every method blocks."""

from localgem import extras
from localgem.errors import Problem
from localgem.settings import Settings

PHRASE = "hey local gem"
# How much less likely than any other sounds the phrase may be, for each of its phonemes.
LENIENCE = 1.5


class Spotter:
    def __init__(self, settings: Settings) -> None:
        try:
            from pocketsphinx import Decoder
        except ImportError as error:
            raise extras.missing("wake") from error
        self.phrase = " ".join(settings.get("LOCALGEM_WAKE_PHRASE", PHRASE).lower().split())
        self._decoder = Decoder(lm=None, loglevel="FATAL")
        phonemes = 0
        for word in self.phrase.split():
            if not (sounds := self._decoder.lookup_word(word)):
                raise Problem(
                    f"I don't know how “{word}” sounds. "
                    "Set LOCALGEM_WAKE_PHRASE to common English words, with no punctuation."
                )
            phonemes += len(sounds.split())
        self._decoder.config["kws_threshold"] = 10 ** (-LENIENCE * phonemes)
        self._decoder.add_keyphrase("wake", self.phrase)
        self._decoder.activate_search("wake")
        self._decoder.start_utt()

    def hears(self, pcm: bytes) -> bool:
        """Take the next piece of 16 kHz audio, and say whether the phrase has just ended."""
        self._decoder.process_raw(pcm)
        if self._decoder.hyp() is None:
            return False
        self._decoder.end_utt()
        self._decoder.start_utt()
        return True
