"""What every installed aggregator must do, on the kind of question that it is for."""

import io
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import crowdpilot
from crowdpilot import host

pytestmark = pytest.mark.filterwarnings("error")

PLUGINS = host.Host()
#: By kind, two responses that flatly disagree.
OPPOSED = {
    "choice": ("cat", "dog"),
    "multi-label": ("cat", "dog"),
    "number": ("2", "90"),
    "rating": ("1", "2"),
    "pairwise": ("left", "right"),
    "text": ("cat", "dog"),
    "transcript": ("cats sleep", "dogs bark"),
    "forecast": ("cat|50|50", "dog|50|50"),
}
#: A mean of two numbers needs no draw between two responses.
NEVER_TIED = {"number"}
OPTIONS = {
    "multi-label": {"options": ["cat", "dog"]},
    "rating": {"options": ["1", "2"]},
    "forecast": {"options": ["cat", "dog"]},
}


class Method:
    def __init__(self, name):
        self.name, self.plugin = name, PLUGINS.find(host.AGGREGATOR, name, "")
        self.kind = self.plugin.usual_kind
        self.own = {"features": ["x"]} if "features" in self.plugin.model_fields else {}

    def run(self, votes, words=None, **more):
        """`votes` are (item, worker, side). An item's only feature is the same for all."""
        words, items = words or OPPOSED[self.kind], list({item for item, _, _ in votes})
        cells = {"left": [f"L{it}" for it in items], "right": [f"R{it}" for it in items]}
        return crowdpilot.aggregate(
            tuple(zip(*((item, worker, words[side]) for item, worker, side in votes), strict=True)),
            method=self.name,
            options=self.own | OPTIONS.get(self.kind, {}),
            items={"item": items, "x": [0] * len(items), **cells},
            **more,
        )

    def answer(self, results, side):
        kind = results.findings["answer"].evidence.kind
        return kind.answer_in(kind.parse(OPPOSED[self.kind][side], {}))

    def says(self, results, position, side):
        kind, given = results.findings["answer"].evidence.kind, results.answers[position].answer
        return kind.is_right(given, self.answer(results, side))


@pytest.fixture(params=[it["name"] for it in PLUGINS.catalogue() if it["kind"] == "aggregator"])
def method(request):
    return Method(request.param)


def noisy_votes():
    rng = Random(0)
    return [
        (item, worker, item % 2 ^ (rng.random() < 0.05 + 0.04 * worker))
        for item in range(40)
        for worker in rng.sample(range(8), 5)
    ]


def test_it_fits_no_responses_and_then_meets_new_workers_questions_and_values(method):
    evidence = method.run([(0, 0, 0), (0, 1, 0), (1, 2, 1)]).findings["answer"].evidence
    none = {name: np.empty(0, np.int64) for name in ("rows", "workers", "labels")}
    empty = replace(evidence, **none, classes=evidence.kind.classes, worker_count=0)
    aggregator, stored = method.plugin(**method.own), io.BytesIO()
    np.savez(stored, allow_pickle=False, **aggregator.fit(empty, None, np.random.default_rng(0)))
    model = aggregator.model(dict(np.load(io.BytesIO(stored.getvalue()))))
    for each in (empty, evidence):
        beliefs = model.infer(each)
        assert len(beliefs.answers) == len(beliefs.tied) == 2
        assert np.all((beliefs.confidence >= 0) & (beliefs.confidence < 1))
    assert np.all(np.abs(model.skill(np.array([0, 999])) - 0.5) <= 0.5)


def test_one_response_is_taken_at_its_word_but_not_as_certain(method):
    results = method.run([(0, 0, 1)])
    assert method.says(results, 0, 1)
    assert 0 < results.answers[0].confidence < 0.95


def test_an_even_split_between_strangers_is_reported_as_a_tie(method):
    results = method.run([(item, 2 * item + side, side) for item in range(30) for side in (0, 1)])
    assert all(each.confidence <= 0.51 for each in results.answers)
    assert method.kind in NEVER_TIED or all(each.tied for each in results.answers)


def test_unanimity_is_believed(method):
    results = method.run([(item, worker, item % 2) for item in range(20) for worker in range(7)])
    assert all(method.says(results, item, item % 2) for item in range(20))
    assert all(0.8 < each.confidence <= 1 and not each.tied for each in results.answers)


def test_huge_and_tiny_counts_side_by_side_stay_finite(method):
    crowded = [(0, worker, worker % 10 == 0) for worker in range(3000)]
    results = method.run(crowded + [(item, 1, item % 2) for item in range(1, 3000)])
    assert method.name == "mean" or method.says(results, 0, 0)
    assert all(0 <= each.confidence <= 1 for each in results.answers)
    assert all(0 <= each.skill <= 1 for each in results.workers)


def test_the_order_of_rows_changes_nothing(method):
    votes = noisy_votes()
    before, after = (
        sorted(method.run(each).answers, key=lambda it: it.item) for each in (votes, votes[::-1])
    )
    assert before == after


def test_renaming_classes_only_renames_the_answers(method):
    first, second = OPPOSED[method.kind]
    before, after = method.run(noisy_votes()), method.run(noisy_votes(), words=(second, first))
    for item, (one, other) in enumerate(zip(before.answers, after.answers, strict=True)):
        assert one.confidence == pytest.approx(other.confidence, abs=0.02)
        assert one.confidence < 0.6 or method.says(before, item, 0) == method.says(after, item, 1)


def test_a_question_is_inferred_alone_as_it_is_among_all(method):
    finding = method.run(noisy_votes()).findings["answer"]
    whole, own = finding.evidence, finding.evidence.rows == 7
    alone = replace(
        whole,
        questions=whole.questions[7:8],
        rows=whole.rows[own] - 7,
        workers=whole.workers[own],
        labels=whole.labels[own],
        read_cells=lambda: whole.cells[7:8],
    )
    confidence = finding.model.infer(alone).confidence[0]
    assert confidence == pytest.approx(finding.answers[7].confidence, abs=1e-3)


def test_gold_is_never_outvoted(method):
    gold = OPPOSED[method.kind][1].partition("|")[0]
    results = method.run([*noisy_votes(), (40, 0, 0), (40, 1, 0)], gold={40: gold})
    assert method.says(results, 40, 1)
    assert (results.answers[40].confidence, results.answers[40].gold) == (1, True)
