"""`localgem route`."""

import sys
from argparse import Namespace

from localgem.agent import router


def route(arguments: Namespace) -> None:
    for line in sys.stdin:
        print(router.route(line.strip()), flush=True)
