"""The aggregators' speed against crowd-kit 1.4.2, and their memory on large crowds.

Each measurement is a fresh process with one thread. Both sides start from the same integer
columns and end with labels. Speed is judged on our `fit` and `infer` against crowd-kit's `fit`,
which also infers. Peak memory is the whole process's, the columns included.
"""

import json
import math
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.aggregate.crowd import Crowd, Run
from benchmarks.peers import ROOT, install
from crowdpilot import host

Figure = tuple[str, float, str, bool]

MILLION = Crowd(1_000_000, 2_000, 3)
TEN_MILLION = Crowd(10_000_000, 20_000, 3)
WIDE = Crowd(250_000, 50_000, 200)
#: For GLAD and MACE, what crowd-kit finishes in about a minute.
RACES = {"dawid-skene": MILLION, "glad": Crowd(50_000, 200, 3), "mace": Crowd(400_000, 1_000, 3)}
TIME_LIMIT_SECONDS = 900
#: Meets no target, since every comparison with it is false.
FAILED = Run(math.nan, math.nan, math.nan, math.nan)


def install_crowd_kit() -> Path:
    # The same numpy draws the same crowd. Naming the dependencies leaves out torch.
    needs = ["pandas", "scikit-learn", "scipy", "attrs", "tqdm", "nltk", "transformers"]
    return install(
        "crowd-kit", [f"numpy=={version('numpy')}", *needs], ["--no-deps", "crowd-kit==1.4.2"]
    )


def measure(folder: Path, method: str, crowd: Crowd, peer: Path | None = None) -> Run | None:
    """By the `peer` interpreter, or else ours. None if the method declines the crowd."""
    module, side = ("crowd_kit_peer", "crowd-kit") if peer else ("ours", "ours")
    command = [str(peer or sys.executable), "-m", f"benchmarks.aggregate.{module}", method]
    settings = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}
    try:
        output = subprocess.check_output(
            [*command, *map(str, crowd)],
            cwd=folder,
            env=os.environ | settings,
            timeout=TIME_LIMIT_SECONDS,
        )
    except subprocess.SubprocessError as error:
        print(f"  {method}, {side}: {error}", flush=True)
        return FAILED
    if (fields := json.loads(output)) is None:
        return None
    run = Run(*fields)
    print(
        f"  {f'{method}, {side}':<26}{run.seconds:>8.2f} s in all{run.fit_seconds:>9.3f} s to fit"
        f"{run.percent_right:>8.2f}% right{run.mebibytes:>7,.0f} MiB",
        flush=True,
    )
    return run


def race(folder: Path, method: str, peer: Path) -> list[Figure]:
    crowd = RACES[method]
    print(crowd, flush=True)
    theirs = measure(folder, method, crowd, peer) or FAILED
    ours = measure(folder, method, crowd) or FAILED
    ratio, gain = theirs.fit_seconds / ours.fit_seconds, ours.percent_right - theirs.percent_right
    found = [
        (f"{method}, times faster", ratio, "at least 20", ratio >= 20),
        (f"{method}, points gained", gain, "at least -0.3", gain >= -0.3),
    ]
    if method == "dawid-skene":
        share = (measure(folder, "auto", crowd) or FAILED).fit_seconds / theirs.fit_seconds
        found.append(("auto / crowd-kit's Dawid-Skene time", share, "under 0.5", share < 0.5))
    return found


def memory(name: str, run: Run) -> Figure:
    return f"{name}, MiB", run.mebibytes, "under 2,048", run.mebibytes < 2048


def choice_methods() -> list[str]:
    plugins = host.Host()
    names = [it["name"] for it in plugins.catalogue() if it["kind"] == "aggregator"]
    return [it for it in names if plugins.find(host.AGGREGATOR, it, "").usual_kind == "choice"]


def figures(folder: Path) -> list[Figure]:
    """Each figure's name, value and target, and whether it is met. Processes run in `folder`."""
    peer = install_crowd_kit()
    found = [figure for method in RACES for figure in race(folder, method, peer)]
    print(TEN_MILLION, flush=True)
    for method in ("auto", "dawid-skene"):
        run = measure(folder, method, TEN_MILLION) or FAILED
        found.append(memory(f"{method}, ten million", run))
    print(WIDE, flush=True)
    for method in choice_methods():
        if accepted := measure(folder, method, WIDE):
            found.append(memory(f"{method}, 200 classes", accepted))
    return found
