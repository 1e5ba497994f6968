"""Keys that skills keep for other services. They live in `.env` with LocalGem's own, and so are
out of reach of files and the sandbox, in no backup, and removed from all that is shown or logged.
"""

import re
from hashlib import sha256

from dotenv import dotenv_values, unset_key

from localgem.errors import Problem
from localgem.language import tr
from localgem.settings import KEPT, Settings


class Keys:
    """One holder's keys, such as `Keys(settings, "server notion")`.

    Keep each secret by itself: what is removed from text is a whole value, not a part of one.
    """

    def __init__(self, settings: Settings, holder: str) -> None:
        self._settings, self._prefix = settings, f"{KEPT}{_spelt(holder)}_"

    def get(self, name: str) -> str:
        """Empty if there is none. It is read afresh, since another process may have renewed it."""
        secret = self._saved().get(self._setting(name), "")
        self._settings.hide(secret)
        return secret

    def set(self, name: str, secret: str) -> None:
        self._settings.hide(secret := secret.strip())
        try:
            self._settings.saving({self._setting(name): secret})
        except OSError as error:
            raise Problem(
                tr("I could not save the key: {reason}.", reason=tr(error.strerror or ""))
            ) from error

    def forget(self, name: str = "") -> None:
        """One key, or with no name all of this holder's."""
        for setting in self._saved():
            if not name or setting == self._setting(name):
                unset_key(self._settings.env_file, setting)

    def _saved(self) -> dict[str, str]:
        saved = dotenv_values(self._settings.env_file, interpolate=False)
        return {name: value or "" for name, value in saved.items() if name.startswith(self._prefix)}

    def _setting(self, name: str) -> str:
        return f"{self._prefix}{_spelt(name)}_KEY"


def _spelt(name: str) -> str:
    """Readable in `.env`, and different for names that differ only in what is left out."""
    letters = re.sub(r"[^A-Z0-9]+", "_", name.upper())[:40]
    return f"{letters}_{sha256(name.encode()).hexdigest()[:12].upper()}"
