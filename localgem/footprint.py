"""Keeping a long-running process small."""

import ctypes
import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

M_ARENA_MAX = -8
PACE = (700, 5, 1)
# What each library loads only because it is installed. Each name here saves 2 to 9 MB.
EXTRAS = {
    # For httpx's own command line, and for Telegram Passport.
    "telegram": ("httpx._main", "cryptography"),
    "google.genai": ("aiohttp", "PIL"),
}


class _Hider:
    """Hides modules from one thread alone, since another may really need them meanwhile."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names, self._thread = names, threading.get_ident()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._names and threading.get_ident() == self._thread:
            raise ModuleNotFoundError(name=name)


@contextmanager
def without_extras(library: str) -> Iterator[None]:
    """Import `library` inside this, to leave out its `EXTRAS`."""
    hider = _Hider(EXTRAS[library])
    # New lists, because another thread may be walking the present one.
    sys.meta_path = [hider, *sys.meta_path]
    try:
        yield
    finally:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not hider]


def settle() -> None:
    """Once all is loaded, take it out of the collector's sight and return the spare memory.

    With the libraries in sight, full collections are rare, and each stalls the event loop.
    """
    gc.collect()
    gc.freeze()
    # The collector paces itself by what it saw last time.
    gc.collect()
    gc.set_threshold(*PACE)
    _glibc("malloc_trim", 0)


def settle_again() -> None:
    """After a large library has loaded late, in a process that had settled."""
    if gc.get_threshold()[:2] == PACE[:2]:
        settle()


def share_one_heap() -> None:
    """glibc gives each thread a heap of its own, which under the GIL only wastes memory."""
    _glibc("mallopt", M_ARENA_MAX, 1)


def _glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), function):
        getattr(libc, function)(*arguments)
