from collections import Counter

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from crowdpilot_plugins.aggregators.kos import Kos
from crowdpilot_plugins.routers.regular_graph import NO_QUESTION, regular_graph
from tests.routers.visiting import Hall
from tests.support import evidence_of


@pytest.mark.parametrize(
    ("questions", "votes", "load"),
    [(1000, 5, 5), (100, 3, 20), (10, 7, 10), (11, 9, 10), (7, 3, 4), (3, 4, 10), (1, 1, 1)],
)
def test_degrees_are_exact_and_no_slot_repeats_a_question(questions, votes, load):
    for seed in range(5):
        slots = [
            [each for each in row if each != NO_QUESTION]
            for row in regular_graph(questions, votes, load, seed).tolist()
        ]
        uses = Counter(each for slot in slots for each in set(slot))
        assert uses == dict.fromkeys(range(questions), votes)
        assert {len(slot) for slot in slots[:-1]} <= {min(load, questions)}


@pytest.mark.parametrize(
    ("degree", "by_messages", "by_majority"), [(10, 0.053, 0.17), (15, 0.011, 0.12)]
)
def test_the_graph_gives_the_known_errors_among_spammers(degree, by_messages, by_majority):
    errors = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        rows = regular_graph(1000, degree, degree, seed).ravel()
        workers, truth = np.arange(len(rows)) // degree, rng.integers(2, size=1000)
        knows = (rng.permutation(1000) < 300)[workers]
        labels = np.where(knows, truth[rows], rng.integers(2, size=len(rows)))
        evidence, kos = evidence_of(np.column_stack([rows, workers, labels])), Kos(smoothing=0)
        answers = kos.model(kos.fit(evidence, None, rng)).infer(evidence).answers
        right = np.bincount(rows, labels == truth[rows]) / degree
        errors.append([np.mean(answers != truth), np.mean((right < 0.5) + (right == 0.5) / 2)])
    assert np.mean(errors, axis=0) == pytest.approx([by_messages, by_majority], rel=0.35)


def test_arriving_workers_fill_a_connected_regular_graph(local):
    router = {"name": "regular", "load": 15}
    hall = Hall(local, router, 100, limits={"responses_per_worker": 15})
    loads = hall.rounds({str(worker): 1 for worker in range(20)}, 2)
    assert set(loads.values()) == {15}
    assert Counter(item for _, item in hall.given) == dict.fromkeys(range(100), 3)
    ends = np.array(hall.given, int).T + np.array([[100], [0]])
    assert connected_components(coo_array((np.ones(300), tuple(ends)), (120, 120)))[0] == 1


def test_a_slot_is_kept_for_its_worker_until_patience_runs_out(local):
    hall = Hall(local, {"name": "regular", "votes": 1, "load": 20}, 20, votes=1)
    first = hall.work("leaves")
    hall.campaign.step()
    assert hall.work("waits") == []
    hall.now += 1800
    assert sorted(first + hall.work("waits")) == list(range(20))


def test_a_dropped_page_is_handed_out_after_the_last_slot(local):
    hall = Hall(local, {"name": "regular", "votes": 1}, 30, votes=1)
    dropped = hall.look("leaves")
    hall.now += 601
    assert [hall.work("stays") for _ in range(3)][-1] == dropped


def test_a_worker_who_has_met_the_slots_on_offer_still_gets_the_rest(local):
    hall = Hall(local, {"name": "regular", "votes": 2}, 300, votes=2)
    hall.rounds({"alone": 1}, 60)
    assert sorted(item for _, item in hall.given) == list(range(300))


def test_added_items_get_a_graph_of_their_own(local):
    hall = Hall(local, {"name": "regular", "votes": 1}, 10, votes=1)
    hall.rounds({"a": 1}, 3)
    hall.campaign.add_items([{"id": n, "text": "More"} for n in range(10, 60)])
    assert hall.rounds({"a": 1, "b": 1}, 4).total() == 50
