"""`localgem`, with the search engine whose address comes first. Only code can change it."""

import os
import sys

from ddgs.engines import ENGINES
from ddgs.engines.duckduckgo import Duckduckgo

from localgem.cli.main import main

ENGINES["text"] = {"duckduckgo": Duckduckgo}
Duckduckgo.search_url = sys.argv.pop(1)
# The one engine left is on loopback, so the dead-end proxy has nothing more to stop.
del os.environ["DDGS_PROXY"]
sys.exit(main())
