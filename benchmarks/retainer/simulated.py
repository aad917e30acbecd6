"""Pools on the simulated crowd, through the real loop, with items arriving at random."""

import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import factorial
from pathlib import Path
from random import Random
from tempfile import mkdtemp
from typing import Any

import numpy as np
import sqlalchemy as sa

from benchmarks.report import Figure
from benchmarks.retainer.world import World
from crowdpilot import Campaign, Workspace
from crowdpilot.settings import sqlite_url
from crowdpilot.store import tables

QUESTION = {"prompt": "Is this review positive?", "show": ["text"], "options": ["yes", "no"]}
#: Prolific's fee, and a wage above its minimum.
MARKET = {
    "adapter": "mock",
    "mode": "timed",
    "reward": "0.15",
    "page_size": 1,
    "fee_percent": 42.8,
    "seconds_per_question": 3,
}
RETAINER = {"wage": "9.00", "shift": "30m", "heartbeat": "5m"}
BUDGET = {"budget": "100000.00"}
ONE_VOTE = {"question": QUESTION, "controller": {"name": "fixed", "votes": 1}, "limits": BUDGET}
#: Misses come in runs, so their standard error is taken over blocks.
BLOCKS = 20


@dataclass(frozen=True)
class Outcome:
    missed: list[bool]
    #: Until each item's first response. Infinite if none came.
    seconds: list[float]
    cents_per_item: float


@contextmanager
def _world(folder: Path) -> Iterator[World]:
    own = Path(mkdtemp(dir=folder))
    with Workspace(sqlite_url(own / "world.db")) as workspace:
        yield World(workspace, own)


def _feed(
    world: World,
    asked: Sequence[Campaign],
    items: int,
    gap_seconds: float,
    within: float,
    seed: int,
) -> Outcome:
    rng, arrivals = Random(seed), {}
    world.wait(5 * gap_seconds)
    for number in range(items):
        world.wait(rng.expovariate(1 / gap_seconds))
        arrivals[str(number)] = world.now
        rng.choice(asked).inquire({"id": str(number), "text": "Superb."}, within)
    world.wait(within if any(it.status().pool is None for it in asked) else min(within, 60))
    campaigns = world.workspace.campaigns()
    for each in campaigns:
        each.cancel()
    world.wait(7200)
    for each in campaigns:
        if problems := each.audit().problems:
            raise SystemExit(problems[0])
    with world.workspace.engine.database.read() as connection:
        missed = connection.scalars(sa.select(tables.requests.c.missed).order_by("id")).all()
        answered: dict[str, float] = dict(connection.execute(_FIRST_RESPONSES).all())
    return Outcome(
        list(missed),
        [answered.get(key, np.inf) - at for key, at in arrivals.items()],
        sum(each.status().spent_cents for each in campaigns) / items,
    )


_FIRST_RESPONSES = sa.text("""
    SELECT i.key, min(s.submitted_at) FROM response r
    JOIN submission s ON s.key = r.submission
    JOIN question q ON q.stage_id = r.stage_id AND q.number = r.question
    JOIN item i ON i.stage_id = q.stage_id AND i.number = q.item
    GROUP BY i.key
""").columns(sa.column("key", sa.String), sa.column("at", sa.Float))


def _fixed_pool(folder: Path, case: tuple[int, float, float, float]) -> Outcome:
    size, load, refill_seconds, within = case
    timing = {"recruit_time": f"{refill_seconds}s", "missed_alerts": 0}
    document = ONE_VOTE | {
        "name": "fixed",
        "market": MARKET
        | {"timing": timing, "drop_outs": 0, "stragglers": 0, "time_allowed": "1m"},
        "retainer": RETAINER | {"shift": "24h", "heartbeat": "1h"},
        "policy": {"size": size},
        "trust": {"screen": False},
    }
    with _world(folder) as world:
        return _feed(world, [world.start(document)], 800, refill_seconds / load, within, size)


def against_erlang(folder: Path) -> list[Figure]:
    """The formula takes a missed item to be lost. In the last case it waits, and takes a worker."""
    cases = [(2, 1, 1200, 15), (5, 3, 1800, 15), (8, 5, 2400, 15), (5, 3, 120, 60)]
    figures: list[Figure] = []
    with ProcessPoolExecutor(2) as pool:
        outcomes = list(pool.map(partial(_fixed_pool, folder), cases))
    for (size, load, refill, within), outcome in zip(cases, outcomes, strict=True):
        formula = (
            load**size / factorial(size) / sum(load**k / factorial(k) for k in range(size + 1))
        )
        blocks = np.mean(np.array(outcome.missed).reshape(BLOCKS, -1), axis=1)
        measured, margin = float(blocks.mean()), 2.1 * float(blocks.std(ddof=1)) / BLOCKS**0.5
        name = f"Miss rate: {size} workers, load {load}, refill {refill} s, deadline {within} s"
        if within * size < refill / 10:
            figures.append(
                (name, measured, f"{formula:.3f} ± {margin:.3f}", abs(measured - formula) <= margin)
            )
        else:
            figures.append(
                (name, measured, f"none; ± {margin:.3f}, the formula gives {formula:.3f}", True)
            )
    return figures


def _toml(table: Mapping[str, Any]) -> str:
    parts = (
        f"{key} = {{ {_toml(it).replace(chr(10), ', ')} }}"
        if isinstance(it, dict)
        else f"{key} = {json.dumps(it)}"
        for key, it in table.items()
    )
    return "\n".join(parts)


def _four_campaigns(folder: Path, is_shared: bool) -> Outcome:
    """Each gets an item every four minutes."""
    market = MARKET | {"timing": {"recruit_time": "2m"}}
    with _world(folder) as world:
        if is_shared:
            pool = {
                "name": "pool",
                "market": market,
                "retainer": RETAINER | {"items_per_hour": 60},
                "limits": BUDGET,
            }
            (world.folder / "pool.toml").write_text(_toml(pool))
            world.start(pool)
            terms: dict[str, Any] = {"retainer": {"pool": "pool.toml"}}
        else:
            terms = {"market": market, "retainer": RETAINER | {"items_per_hour": 15}}
        asked = [world.start(ONE_VOTE | terms | {"name": f"c{n}", "seed": n}) for n in range(4)]
        return _feed(world, asked, 500, 60, 60, seed=1)


def sharing(folder: Path) -> list[Figure]:
    with ProcessPoolExecutor(2) as pool:
        apart, shared = pool.map(partial(_four_campaigns, folder), [False, True])
    is_cheaper = shared.cents_per_item < apart.cents_per_item
    return [
        ("Four pools: cents an item", apart.cents_per_item, "none", True),
        ("One shared pool: cents an item", shared.cents_per_item, "less", is_cheaper),
        ("Four pools: miss rate", float(np.mean(apart.missed)), "none; sized for 0.05", True),
        ("One shared pool: miss rate", float(np.mean(shared.missed)), "none; sized for 0.05", True),
    ]


WAYS: dict[str, dict[str, Any]] = {
    "Plain posting": {"items": "items.csv"},
    "Pool": {"retainer": RETAINER | {"items_per_hour": 360}},
    "Precruiting": {"retainer": RETAINER | {"items_per_hour": 360}, "policy": {"precruit": 1}},
}


def _one_way(folder: Path, way: str) -> Outcome:
    """An item every ten seconds, and a place taken in two minutes on average."""
    document = ONE_VOTE | {"name": "ways", "market": MARKET | {"timing": {"recruit_time": "2m"}}}
    with _world(folder) as world:
        (world.folder / "items.csv").write_text("id,text\nfirst,Fine.\n")
        # Plain posting opens a place for each item at once.
        usual = {"policy": {"least_pages": 1000}}
        return _feed(world, [world.start(document | usual | WAYS[way])], 500, 10, 900, seed=2)


def against_posting(folder: Path) -> list[Figure]:
    with ProcessPoolExecutor(2) as pool:
        outcomes = dict(zip(WAYS, pool.map(partial(_one_way, folder), WAYS), strict=True))
    figures: list[Figure] = []
    for way, outcome in outcomes.items():
        figures += [
            (
                f"{way}: seconds to an answer, median",
                float(np.median(outcome.seconds)),
                "none",
                True,
            ),
            (
                f"{way}: seconds to an answer, p90",
                float(np.percentile(outcome.seconds, 90, method="higher")),
                "none",
                True,
            ),
            (f"{way}: cents an item", outcome.cents_per_item, "none", True),
        ]
    gain = float(np.median(outcomes["Plain posting"].seconds) / np.median(outcomes["Pool"].seconds))
    return [*figures, ("Times sooner with a pool, at the median", gain, "10 or more", gain >= 10)]
