"""Loading a library without the optional parts that LocalGem never uses.

Libraries pull in whatever happens to be installed beside them, which costs start-up time and
about a tenth of the bot's memory.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Hider(threading.local):
    """Hides modules from one thread alone, since another may really need them meanwhile."""

    names: tuple[str, ...] = ()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self.names:
            raise ModuleNotFoundError(name=name)


_hider = _Hider()
sys.meta_path.insert(0, _hider)


@contextmanager
def without(*modules: str) -> Iterator[None]:
    _hider.names = modules
    try:
        yield
    finally:
        _hider.names = ()
