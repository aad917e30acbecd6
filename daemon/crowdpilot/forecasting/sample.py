"""Sampled items, and simulated responses to them from outside any campaign."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from crowdpilot import sdk
from crowdpilot.forecasting.plan import Plan, StandIn

#: By question name, the stand-in's options for how it is answered.
CrowdOptions = Mapping[str, Mapping[str, Any]]


def sample_items(plan: Plan, count: int, seed: int) -> list[str]:
    """Evenly spaced through the file, so that sorted ones keep their mix; few are repeated."""
    keys, rng = plan.open_items, np.random.default_rng(seed)
    places = ((np.arange(count) + rng.random(count)) * len(keys) / count).astype(int)
    return [keys[at] for at in rng.permutation(places).tolist()]


def market_options(plan: Plan, traits: CrowdOptions, workers: int) -> dict[str, Any]:
    """Simulated workers must know gold, or they would all fail it."""
    truth = plan.lineup.gold_columns | plan.draft.lineup.spec.market.options["truth"]
    return {"traits": traits, "workers": workers, "truth": truth}


def imagine(
    plan: Plan,
    traits: CrowdOptions,
    items: Mapping[str, sdk.Cells],
    asked: Sequence[tuple[str, str, int]],
    seed: int,
) -> list[str]:
    """A response for each item, question name and worker's number."""
    options = market_options(plan, traits, 1 + max(worker for _, _, worker in asked))
    market = type(plan.draft.lineup.adapter).model_validate(options)
    return cast(StandIn, market).imagine(plan.lineup.kinds, items, asked, seed)
