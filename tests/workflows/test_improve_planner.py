"""TurKontrol's mathematics, against slower and plainer ways to the same numbers."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
import typer
from scipy import integrate, stats
from typer.testing import CliRunner

from crowdpilot.sdk import Task, Vote
from crowdpilot_plugins.workflows.improve.beliefs import Beliefs, Chains
from crowdpilot_plugins.workflows.improve.command import elicit
from crowdpilot_plugins.workflows.improve.elicitation import Interview
from crowdpilot_plugins.workflows.improve.history import NEW, OLD, History, Round, Version
from crowdpilot_plugins.workflows.improve.learning import fit
from crowdpilot_plugins.workflows.improve.model import QUALITIES, Model, beta_on_grid, chance_of_new
from crowdpilot_plugins.workflows.improve.planner import Lattice, Planner, Problem
from crowdpilot_plugins.workflows.improve.pricing import lowest_rung
from crowdpilot_plugins.workflows.improve.turkontrol import TurKontrol
from crowdpilot_plugins.workflows.improve.utility import share_of_worth

DAI = Model(slips=0, vandal=0)


def history_of(*rounds):
    """Each round is its author, its (voter, side) pairs and the side that went on."""
    draft = old = Version(0, "0", "drafter")
    played = []
    for number, (author, votes, kept) in enumerate(rounds, 1):
        ballot = Task(0, "ballot", votes=tuple(Vote(*it) for it in votes))
        played.append(Round(old, Version(number, str(number), author), ballot, kept))
        old = played[-1].side(kept)
    return History(0, draft, played, None, len(rounds) + 1)


def test_the_belief_after_a_ballot_matches_quadrature():
    model = DAI.but(first_draft=0.4, errors={"sharp": 0.5})
    history = history_of(("w", [("sharp", OLD), ("a", OLD), ("b", NEW)], None))
    pair = Beliefs(Chains.of([history]), model).pairs[-1]
    fine = np.linspace(0.001, 0.999, 500)
    old, new = np.meshgrid(fine, fine, indexing="ij")
    skill = (1 + (1 - old)) / 2
    mean = old + ((1 - old) * (skill - 0.5) + old * (skill - 1)) / 2
    density = stats.beta.pdf(old, 4, 6) * stats.beta.pdf(new, 10 * mean, 10 * (1 - mean))
    for error, side in (0.5, OLD), (1, OLD), (1, NEW):
        accuracy = (1 + (np.abs(new - old) ** 0.5) ** error) / 2
        density *= np.where((new > old) == side, accuracy, 1 - accuracy)
    mass, *moments = (integrate.simpson(integrate.simpson(density * it)) for it in (1, old, new))
    means = pair.sum(1) @ QUALITIES, pair.sum(0) @ QUALITIES
    assert means == pytest.approx(np.array(moments) / mass, abs=0.004)


def test_hindsight_matches_the_joint_distribution():
    history = history_of(("w", [("a", NEW)], OLD), ("w", [("a", OLD)], None))
    draft, moves, for_new = DAI.moves()[0, 0], DAI.moves()[1], chance_of_new(1)
    joint = np.einsum("a,ab,ac->abc", draft, moves * for_new, moves * (1 - for_new))
    pairs = Beliefs(Chains.of([history]), DAI).in_hindsight()
    assert pairs[1] == pytest.approx(joint.sum(2) / joint.sum())


@pytest.mark.parametrize(("mean", "rounds_left"), [(0.2, 0), (0.5, 0), (0.2, 1), (0.6, 1)])
def test_two_ballots_and_two_rounds_deep_the_planner_matches_enumeration(mean, rounds_left):
    utilities, moves, for_new = share_of_worth(QUALITIES, 1), DAI.moves()[1], chance_of_new(1)

    def value(pair, ballots, rounds):
        texts = pair.sum(0), pair.sum(1)
        options = [it @ utilities for it in texts]
        if rounds:
            revised = (value(it[:, None] * moves, 2, rounds - 1) for it in texts)
            options += [it - 0.02 * pair.sum() for it in revised]
        if ballots:
            voted = (value(pair * it, ballots - 1, rounds) for it in (for_new, 1 - for_new))
            options.append(sum(voted) - 0.004 * pair.sum())
        return max(options)

    problem = Problem(utilities, moves, 1, Lattice(for_new, 2), 1)
    pair = beta_on_grid(mean, 10)[:, None] * moves
    choices = Planner(problem, 0.02, 0.004).choose(
        problem.lattice.margins(pair[None]), np.array([2]), np.array([rounds_left])
    )
    planned = choices.outlooks[0] @ [1, -0.02, -0.004]
    assert planned == pytest.approx(value(pair, 2, rounds_left), abs=1e-3 if rounds_left else 1e-9)


def test_it_learns_the_plateau_the_voters_and_the_vandals():
    rng, histories = np.random.default_rng(0), []
    errors = {"sharp": 0.2, "a": 1, "b": 1, "guesser": 50}
    for _ in range(120):
        old, rounds = rng.beta(1, 9), []
        for author in rng.choice(["vandal", *"stuvwxyz"], 5).tolist():
            mean = 0.04 if author == "vandal" else old + 0.3 * (0.9 - old)
            new = rng.beta(10 * mean, 10 * (1 - mean))
            chances = {it: chance_of_new(error, new - old) for it, error in errors.items()}
            votes = [(it, int(rng.random() < chance)) for it, chance in chances.items()]
            rounds.append((author, votes, int(sum(side for _, side in votes) > 1)))
            old = new if rounds[-1][2] else old
        histories.append(history_of(*rounds))
    model = fit(histories, Model(), Model())
    assert model.plateau > 0.7
    assert model.errors["sharp"] < 0.6 < model.errors["a"] < 3 < model.errors["guesser"]
    assert [it for it, chance in model.vandals.items() if chance > 0.5] == ["vandal"]
    unjudged = [replace(it, rounds=[]) for it in histories]
    assert fit(unjudged, Model(), Model()) == Model()


@pytest.mark.parametrize("start", [-5, 0, 100, 999])
def test_the_lowest_rung_is_found_from_anywhere(start):
    for wanted in 0, 1, 99, 100, 349:
        assert lowest_rung(wanted.__le__, start) == wanted


@pytest.mark.parametrize(("worth", "curve"), [(1000, 1), (80, 0), (25_000, -2)])
def test_ten_comparisons_find_a_utility(worth, curve):
    interview = Interview()
    for _ in range(10):
        it = interview.next_comparison()
        gain = worth * (share_of_worth(it.better, curve) - share_of_worth(it.worse, curve))
        interview.hear(it, would_pay=gain > it.extra_cents)
    assert interview.utility() == (pytest.approx(worth, rel=0.25), pytest.approx(curve, abs=0.8))


def test_the_interview_prints_a_table_that_can_be_pasted():
    app = typer.Typer()
    app.command()(elicit)
    result = CliRunner().invoke(app, ["--comparisons", "3"], input="b\nwhat?\nA\nb\n")
    table = tomllib.loads(result.stdout[result.stdout.index("[controller]") :])["controller"]
    assert table.pop("name") == "turkontrol"
    assert TurKontrol(**table).worth > 0
    assert "Type a or b." in result.stderr
