import math
from dataclasses import replace
from itertools import count

import pytest

from crowdpilot.loop import admit
from crowdpilot.store import ledger, outbox
from crowdpilot.store.database import Database
from crowdpilot_adapters.prolific.bonuses import Bonuses
from crowdpilot_adapters.simulation.market import BookedMarket
from tests.faults import prolific
from tests.faults.campaigns import DRAFT, stage
from tests.faults.simulation import Simulation, run_schedule
from tests.faults.witness import ViolationError
from tests.support import PERFECT_CROWD

GROUP = 10
#: A schedule on Prolific's fake goes over HTTP, so there are fewer.
PROLIFIC_ONE_IN = 40


def pytest_generate_tests(metafunc):
    first = metafunc.config.getoption("--first-schedule")
    for name, one_in in ("seeds", 1), ("prolific_seeds", PROLIFIC_ONE_IN):
        if name in metafunc.fixturenames:
            last = first + math.ceil(metafunc.config.getoption("--schedules") / one_in)
            groups = [range(start, min(start + GROUP, last)) for start in range(first, last, GROUP)]
            metafunc.parametrize(name, groups, ids=lambda group: f"from-{group[0]}")


@pytest.fixture
def database(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/faults.db")
    yield database
    database.close()


def test_random_schedules_keep_every_promise(database, tmp_path, seeds):
    endings = [run_schedule(database, tmp_path, seed).requester.status().state for seed in seeds]
    assert set(endings) <= {"done", "cancelled"}


def test_random_schedules_keep_every_promise_on_prolific(database, tmp_path, prolific_seeds):
    endings = {prolific.run_schedule(database, tmp_path, seed).ending for seed in prolific_seeds}
    assert endings <= {"done", "cancelled"}


def test_random_schedules_keep_every_promise_on_postgresql(postgres_url, tmp_path):
    database = Database(postgres_url)
    simulations = [run_schedule(database, tmp_path, seed) for seed in range(8)]
    database.close()
    assert all(any(each.suffered[fate] for each in simulations) for fate in ("crash", "freeze"))


@pytest.mark.parametrize("fate", ["crash", "freeze"])
@pytest.mark.parametrize(("mode", "deduplicates"), [("posted", False), ("hosted", True)])
def test_a_runner_is_hurt_at_every_boundary_of_a_campaign(
    database, tmp_path, fate, mode, deduplicates
):
    market = {
        "mode": mode,
        "deduplicates": deduplicates,
        "activity": 1,
        "drop_outs": 0,
        "stragglers": 0,
    }
    changes = {
        "controller": {"name": "fixed", "votes": 1},
        "market": {**market, "page_size": 8, "workers": 2, "seconds_per_question": 1},
        "limits": {"budget": "0.24", "responses_per_item": 1, "responses_per_worker": 8},
    }
    for target in count(1):
        simulation = Simulation(
            database, tmp_path, f"at-{target}", changes, {target: fate}.get, target
        )
        status = simulation.run()
        assert (status.state, status.responses, status.spent_cents) == ("done", 8, 24), target
        if simulation.boundaries < target:
            break
    assert target > 50


@pytest.mark.parametrize("fate", ["crash", "freeze"])
def test_a_workflow_in_a_later_stage_survives_being_hurt_throughout(database, tmp_path, fate):
    second = stage("second", {"name": "turkit", "rounds": 1}, DRAFT, share=4)
    changes = {
        "question": None,
        "stages": [stage("first", {"name": "fixed", "votes": 1}), second],
        "market": {**PERFECT_CROWD, "activity": 1, "page_size": 8, "seconds_per_question": 1},
        "limits": {"budget": "20.00", "responses_per_item": 3, "responses_per_worker": 99},
    }
    for offset in range(0, 29, 10):
        misfortunes = dict.fromkeys(range(offset, 2000, 29), fate)
        simulation = Simulation(database, tmp_path, f"at-{offset}", changes, misfortunes.get)
        assert [it.items for it in simulation.run().stages] == [8, 8]
        assert None not in [it.answer for it in simulation.requester.results().answers]
        assert simulation.suffered[fate] > 2


def run_until_caught(database, folder, run=run_schedule):
    for seed in range(40):
        run(database, folder, seed)


def test_the_simulation_catches_a_gate_that_forgets_reservations(database, tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "free_cents", lambda it: it.budget_cents - it.spent_cents)
    monkeypatch.setattr(ledger, "_MOVE_WITHIN_BUDGET", ledger._MOVE)
    with pytest.raises(ViolationError, match="over budget"):
        run_until_caught(database, tmp_path)


def test_the_gate_alone_stops_a_planner_that_forgets_reservations(database, tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "free_cents", lambda it: it.budget_cents - it.spent_cents)
    with pytest.raises(admit.LimitError, match="budget"):
        run_until_caught(database, tmp_path)


def test_the_simulation_catches_a_payment_key_that_changes_between_attempts(
    database, tmp_path, monkeypatch
):
    decode, attempts = outbox.decode, count()

    def decode_under_a_fresh_key(row):
        intent = decode(row)
        return (
            replace(intent, key=f"attempt-{next(attempts)}")
            if row.doubted and row.kind == "pay"
            else intent
        )

    monkeypatch.setattr(outbox, "decode", decode_under_a_fresh_key)
    with pytest.raises(ViolationError, match="paid twice"):
        run_until_caught(database, tmp_path)


def test_the_simulation_catches_resending_what_is_not_safe_to_repeat(
    database, tmp_path, monkeypatch
):
    monkeypatch.setattr(BookedMarket, "repeat_is_harmless", lambda *_: True)
    with pytest.raises(ViolationError, match=r"twice|over budget|offered past"):
        run_until_caught(database, tmp_path)


def test_the_simulation_catches_a_prolific_bonus_that_is_sent_again(
    database, tmp_path, monkeypatch
):
    monkeypatch.setattr(Bonuses, "find", lambda *_: None)
    monkeypatch.setattr(Bonuses, "_claim", lambda *_: None)
    # The audit would notice first, that the adapter's books are empty.
    monkeypatch.setattr(prolific.ProlificWitness, "check_the_end", lambda _: None)
    with pytest.raises(ViolationError, match="paid twice"):
        run_until_caught(database, tmp_path, prolific.run_schedule)
