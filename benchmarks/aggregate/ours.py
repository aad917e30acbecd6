"""One measurement of one of our methods. It prints null if the method declines the crowd."""

import json
import sys
import time
from dataclasses import replace

import numpy as np

import crowdpilot
from benchmarks.aggregate.crowd import Crowd, Run, peak_mebibytes
from crowdpilot import host, sdk


def measure(method: str, crowd: Crowd) -> Run:
    columns, truth = crowd.simulate()
    # Plugins are imported on first use, and imports are timed for neither side.
    crowdpilot.aggregate(Crowd(100, 20, 2).simulate()[0], method=method)
    started = time.perf_counter()
    results = crowdpilot.aggregate(columns, method=method)
    seconds, mebibytes = time.perf_counter() - started, peak_mebibytes()
    right = sum(int(str(each.answer)) == truth[int(each.item)] for each in results.answers)

    # A copy, which has none of the counts that the first fit cached.
    evidence = replace(results.findings["answer"].evidence)
    del results
    aggregator = host.Host().build(host.AGGREGATOR, method, {}, "method")
    started = time.perf_counter()
    aggregator.model(aggregator.fit(evidence, None, np.random.default_rng(0))).infer(evidence)
    return Run(seconds, time.perf_counter() - started, 100 * right / len(truth), mebibytes)


if __name__ == "__main__":
    try:
        print(json.dumps(measure(sys.argv[1], Crowd(*map(int, sys.argv[2:])))))
    except sdk.InputError as refusal:
        print(f"  {refusal}", file=sys.stderr)
        print(json.dumps(None))
