# mypy: disable-error-code="import-not-found, import-untyped"
"""One measurement of crowd-kit with its defaults, run by the peer's own interpreter."""

import json
import sys
import time

import pandas as pd
from crowdkit.aggregation import GLAD, MACE, DawidSkene

from benchmarks.aggregate.crowd import Crowd, Run, peak_mebibytes

METHODS = {"dawid-skene": DawidSkene, "glad": GLAD, "mace": MACE}


def measure(method: str, crowd: Crowd) -> Run:
    (items, workers, labels), truth = crowd.simulate()
    started = time.perf_counter()
    table = pd.DataFrame({"task": items, "worker": workers, "label": labels})
    fit_started = time.perf_counter()
    answers = METHODS[method]().fit(table).labels_
    ended = time.perf_counter()
    right = answers.to_numpy() == truth[answers.index.to_numpy()]
    return Run(ended - started, ended - fit_started, 100 * right.mean(), peak_mebibytes())


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Crowd(*map(int, sys.argv[2:])))))
