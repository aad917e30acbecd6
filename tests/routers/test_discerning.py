"""The default router, on recordings of a simulated crowd of able and weak workers."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

import crowdpilot
from crowdpilot import sdk
from crowdpilot_plugins.routers.discerning import Discerning, Standards
from tests.support import read_csv, write_csv

HALF_WEAK = [0.92] * 10 + [0.68] * 10


def replayed(folder, skills, able=lambda item, worker: True, **tables):
    rng, items = Random(1), range(600)
    rows = [
        [item, f"w{worker}", (item + (rng.random() > skill)) % 2]
        for item in items
        for worker, skill in enumerate(skills)
        if able(item, worker)
    ]
    summary = crowdpilot.replay(
        write_csv(folder / "responses.csv", [["item", "worker", "label"], *rows]),
        truth=write_csv(folder / "truth.csv", [["item", "label"], *([it, it % 2] for it in items)]),
        votes_per_item=2,
        market="hosted",
        tables=tables,
        out=folder / "out",
    )
    return summary, read_csv(folder / "out/responses.csv")


def test_a_scarce_cap_goes_to_the_able_unless_nobody_may_be_turned_away(tmp_path):
    (choosy, picked), (open_to_all, taken) = (
        replayed(tmp_path, HALF_WEAK, router={"turn_away": it}) for it in (True, False)
    )
    able = [sum(int(it["worker"][1:]) < 10 for it in rows) for rows in (picked, taken)]
    assert able[0] > able[1] + 100
    assert choosy.true_accuracy > open_to_all.true_accuracy
    assert choosy.crowd_facts["Turned away"] > 10 > open_to_all.crowd_facts["Turned away"]
    assert choosy.status.responses == open_to_all.status.responses == 1200


def test_questions_that_only_weak_workers_can_answer_still_get_answers(tmp_path):
    summary, _ = replayed(tmp_path, HALF_WEAK, lambda item, worker: worker >= 10 or item % 3 > 0)
    assert summary.answered == 600


@pytest.mark.parametrize(("others_take_them", "served"), [(False, [0, 1]), (True, [])])
def test_a_weak_worker_gets_the_questions_that_nobody_else_is_taking(others_take_them, served):
    router, weak = Discerning(), sdk.Visitor(0, "weak", 50, 0.55, 2)
    standards = Standards(chance=0.5, upper=0.4, is_paid=False, unanswered=400)
    asks = replace(asks_of([0] * 20, going_rate=0.1), notes=standards.stored())
    refusal = router.assign(asks, [weak])
    assert refusal.pages == {"weak": []}
    # Meanwhile a quarter of all the unanswered questions are answered.
    notes = standards.model_copy(update={"unanswered": 300}).stored()
    asks = replace(asks, notes=notes, state=refusal.state)
    if others_take_them:
        asks = replace(asks, state=router.assign(asks, [sdk.Visitor(1, "able", 50, 0.9, 8)]).state)
    assert router.assign(asks, [weak]).pages == {"weak": served}


def test_a_paid_page_is_not_left_short(local):
    local.items(600)
    market = {"mode": "hosted", "page_size": 10, "drop_outs": 0, "stragglers": 0}
    assert local.run(market=market, limits={"budget": "28.80"}).status().responses >= 1190


def asks_of(responses, going_rate=0.0):
    return sdk.OpenAsks(
        questions=np.arange(len(responses)),
        values=np.linspace(0.3, 0.2, len(responses)),
        responses=np.array(responses),
        pending=np.zeros(len(responses), int),
        going_rate=going_rate,
        room=1000,
        read_sheets=list,
        notes=Standards(chance=0.5, upper=0.4, newcomer=0.3, is_paid=False).stored(),
        state=None,
        now=0,
        rng=np.random.default_rng(0),
    )


def test_split_questions_are_saved_for_the_able_and_the_weak_still_get_work():
    visitors = [sdk.Visitor(0, "weak", 50, 0.6, 2), sdk.Visitor(1, "able", 50, 0.9, 2)]
    pages = Discerning().assign(asks_of([4, 2, 1, 1]), visitors).pages
    assert pages == {"weak": [2, 3], "able": [0, 1]}


def test_when_only_weak_workers_come_they_end_up_with_steady_work():
    asks, served = asks_of([2, 2], going_rate=0.1), []
    for _ in range(60):
        assignment = Discerning().assign(asks, [sdk.Visitor(0, "weak", 50, 0.7, 2)])
        served.append(bool(assignment.pages["weak"]))
        asks = replace(asks, state=assignment.state)
    assert served == sorted(served)
    assert (served[0], served[30]) == (False, True)
