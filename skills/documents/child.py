"""The other end of `worker.apart`: reads a language, a reach and one call, and runs that."""

import gc
import os
import pickle
import sys
from importlib import import_module

from localgem.kit.errors import Problem
from localgem.kit.language import Language, tr

from .limits import LONGEST_JOB, MOST_MEMORY, TOO_HEAVY, reach


def outcome() -> object:
    try:
        return pickle.load(sys.stdin.buffer)()
    except (Problem, OSError) as error:
        return error
    except MemoryError:
        return Problem(tr(TOO_HEAVY))


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
        # In case the bot is killed, and so is not there to stop it.
        resource.setrlimit(resource.RLIMIT_CPU, (LONGEST_JOB, LONGEST_JOB))
    # A job keeps most of what it makes, such as a table's rows, until it ends.
    gc.set_threshold(200_000)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    for module in sys.argv[1:]:
        import_module(module)
    language, allowed = pickle.load(sys.stdin.buffer)
    reach.set(allowed)
    with Language(language).spoken():
        pickle.dump(outcome(), replies)
    replies.flush()
    # Freeing it all first would keep the caller waiting.
    os._exit(0)
