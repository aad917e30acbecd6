"""Repeats, spend and API calls of the MTurk adapter, on the sandbox with a simulated crowd.

Pages of 10, the default controller, and 50 workers of Zipf(1) activity, of whom ten arrive
between one poll and the next. Time is virtual.
"""

import os
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from moto import mock_aws

from crowdpilot import sdk
from crowdpilot.api.replaying import scratch_workspace
from crowdpilot.campaign.draft import draft_from
from crowdpilot.store.keys import question_key
from crowdpilot_adapters.mturk.sandbox.crowd import Crowd
from crowdpilot_adapters.mturk.sandbox.moto import marketplace
from crowdpilot_plugins.controllers.adaptive.controller import Adaptive

PAGE = 10
OPTIONS = ["yes", "no"]
TARGET_ACCURACY = 0.93
#: What sampling alone moves a count by: a share of it, plus some calls per submission.
NOISE = 1.1, 0.05


class WholePages(Adaptive):
    """Extending only: the first pages stay as they are, and all of a page gets each new vote."""

    def decide(self, review: sdk.Review) -> sdk.Ruling:
        ruling = super().decide(replace(review, sheets=review.read_all()))
        (verdicts,) = ruling.verdicts
        page = verdicts.questions // PAGE
        values = (np.bincount(page, verdicts.values) / PAGE)[page]
        asks = (values > self.least_value).astype(np.int64)
        return replace(ruling, verdicts=[replace(verdicts, asks=asks, values=values)])


class Baselines:
    @sdk.hookimpl
    def register_controllers(self) -> list[sdk.Entry]:
        return [sdk.Entry("whole-pages", "Asks for whole pages again.", WholePages)]


@dataclass(frozen=True)
class Run:
    hits: int
    submissions: int
    repeat_share: float
    spent_cents: int
    accuracy: float
    calls: Counter[str]


def run(items: int, seed: int, market: Mapping[str, object], **tables: Any) -> Run:
    with mock_aws(), scratch_workspace([Baselines()]) as (workspace, folder):
        sandbox = marketplace()
        crowd, workspace.engine.wall = Crowd(sandbox, workers=50, seed=seed), sandbox.now
        (folder / "items.csv").write_text("text\n" + "".join(f"Text {n}\n" for n in range(items)))
        document = {
            "name": "benchmark",
            "items": "items.csv",
            "question": {"prompt": "Is it so?", "show": ["text"], "options": OPTIONS},
            "market": {"adapter": "mturk", "reward": "0.20", "page_size": PAGE, **market},
            "limits": {"budget": "5000.00"},
            **tables,
        }
        campaign = workspace.load(draft_from(workspace.plugins, document, folder, "benchmark"))
        campaign.start()
        while campaign.step().busy:
            sandbox.advance(60)
            crowd.step(10)
        calls, summary, audit = sandbox.calls.copy(), campaign.summary(), campaign.audit()
        if summary.status.state != "done" or not audit.ok:
            raise SystemExit(f"The campaign failed: {summary.status} {audit.problems}")
        right = [
            each.answer == crowd.true_value(question_key(each.item, each.question), OPTIONS)
            for each in campaign.results().answers
        ]
        paid_for = summary.status.responses + sum(summary.uncounted.values())
        repeats = summary.uncounted.get("repeat", 0) / paid_for
        hits = calls["CreateHITWithHITType"]
        return Run(
            hits, audit.payments, repeats, summary.status.spent_cents, float(np.mean(right)), calls
        )


def compare_follow_ups() -> bool:
    goal = {"accuracy": TARGET_ACCURACY}
    ways: dict[str, dict[str, Any]] = {
        "barring by qualification": {"market": {}},
        "extending only": {"market": {}, "controller": "whole-pages"},
        "no exclusion": {"market": {"bar_repeats": False, "extend_hits": False}},
    }
    print(f"1,000 items to an expected accuracy of {TARGET_ACCURACY:.0%}, mean of three crowds")
    print(f"{'':<26}{'repeats':>9}{'spent':>9}{'accuracy':>10}")
    repeats = {}
    for name, tables in ways.items():
        runs = [run(1000, seed, goal=goal, **tables) for seed in (1, 2, 3)]
        repeats[name], spent, accuracy = np.mean(
            [(r.repeat_share, r.spent_cents, r.accuracy) for r in runs], axis=0
        )
        print(f"{name:<26}{repeats[name]:>9.1%}{spent / 100:>9.2f}{accuracy:>10.1%}", flush=True)
    met = bool(repeats["barring by qualification"] <= 0.02)
    print(f"{'ok' if met else 'SHORT'} (target: at most 2% repeats when barring)\n")
    return met


def compare_calls() -> bool:
    small, large = (
        run(n, 1, {}, limits={"budget": sdk.format_money(n * 72 // 10)}) for n in (750, 7500)
    )
    print(f"{'Calls per submission':<38}{small.hits:>7,} HITs{large.hits:>7,} HITs")
    met = True
    for name in sorted(small.calls | large.calls):
        before, after = (each.calls[name] / each.submissions for each in (small, large))
        grew = after > before * NOISE[0] + NOISE[1]
        met &= not grew
        print(f"{name:<38}{before:>12.2f}{after:>12.2f}{'   GREW' * grew}")
    print(
        f"{'all':<38}"
        + "".join(f"{each.calls.total() / each.submissions:>12.2f}" for each in (small, large))
    )
    print(f"{'ok' if met else 'SHORT'} (target: no operation grows)")
    return met


def main() -> None:
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_MTURK", "AWS_PROFILE"):
        os.environ.pop(name, None)
    os.environ.update(
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_EC2_METADATA_DISABLED="true",
    )
    sys.exit(0 if all([compare_follow_ups(), compare_calls()]) else 1)


if __name__ == "__main__":
    main()
