"""Gold questions, mixed unseen among the others to test workers."""

from collections.abc import Collection, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
import sqlalchemy as sa

from crowdpilot.loop import asks
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import bulk
from crowdpilot.store.tables import IS_PROBE, questions
from crowdpilot.store.view import THIS_STAGE, Change

_LEAST_USED = (
    sa.select(*questions.c["number", "key", "item"])
    .where(questions.c.stage_id == THIS_STAGE, IS_PROBE, questions.c.closed.is_(None))
    .where(bulk.among(questions.c.template))
    .order_by(questions.c.counted + questions.c.pending, questions.c.number)
    .limit(sa.bindparam("most"))
)
_UNSEEN = _LEAST_USED.where(*asks.NEW_TO_WORKER)


def mix_for_worker(
    change: Change,
    runtime: Runtime,
    page: list[Any],
    worker: int,
    seen: int,
    in_hand: Collection[str],
) -> list[Any]:
    """Swap some of a hosted page's asks for gold that is new to its worker."""
    if not change.stage.has_probes:
        return page
    rng = runtime.rng("gold", worker, seen)
    wanted = rng.binomial(len(page), runtime.lineup.spec.trust.gold_share)
    templates = runtime.lineup.pay_group(page[0].template).templates if wanted else ()
    found = change.rows_among(_UNSEEN, templates, worker=worker, most=int(wanted) + len(in_hand))
    return _swap(page, [each for each in found if each.key not in in_hand][:wanted], rng)


def mix_for_anyone(change: Change, runtime: Runtime, pages: Sequence[list[Any]]) -> list[list[Any]]:
    """The same for one pay group's posted pages. Barring who has met the gold would bar all."""
    if not change.stage.has_probes:
        return list(pages)
    rng = runtime.rng("gold", change.stage.responses, change.campaign.pending)
    wanted = rng.binomial(list(map(len, pages)), runtime.lineup.spec.trust.gold_share).tolist()
    templates = runtime.lineup.pay_group(pages[0][0].template).templates
    found = change.rows_among(_LEAST_USED, templates, most=sum(wanted))
    in_turn = cycle(found)
    return [
        _swap(page, list(islice(in_turn, min(count, len(found)))), rng)
        for page, count in zip(pages, wanted, strict=True)
    ]


def _swap(page: list[Any], probes: list[Any], rng: np.random.Generator) -> list[Any]:
    """Items come in random order, since gold is often at the top or the end of a file."""
    mixed = sorted(page, key=lambda ask: -ask.value)[: len(page) - len(probes)] + probes
    places = {each.item: rng.random() for each in mixed}
    return sorted(mixed, key=lambda each: (places[each.item], each.number))
