"""Scores the router on CLINC150: `LOCALGEM_TEST_DATA=<folder> python -m benchmarks.router`."""

import csv
import os
import sys
import time
from collections import Counter
from pathlib import Path

from localgem.agent.router import route

MEASURES = {
    "lookup": "lookup recall",
    "agent": "personal rows sent to lookup",
    "chat": "chat rows sent to lookup",
}


def main() -> None:
    folder = os.environ.get("LOCALGEM_TEST_DATA")
    if not folder:
        sys.exit("Set LOCALGEM_TEST_DATA to the folder that holds clinc150/routes.tsv.")
    with Path(folder, "clinc150", "routes.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))

    start = time.perf_counter()
    lookups = Counter(row["route"] for row in rows if route(row["text"]) == "lookup")
    elapsed = time.perf_counter() - start

    totals = Counter(row["route"] for row in rows)
    for label, measure in MEASURES.items():
        share = lookups[label] / totals[label]
        print(f"{measure:<30}{share:7.2%}  ({lookups[label]} of {totals[label]})")
    print(f"{'time per message':<30}{elapsed / len(rows) * 1000:7.3f}  ms")


if __name__ == "__main__":
    main()
