"""Fitting the model to the ballots. Nobody ever says how good a text is, only which is better."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.workflows.improve.beliefs import GAIN_AT, GAIN_VALUES, Beliefs, Chains
from crowdpilot_plugins.workflows.improve.history import History
from crowdpilot_plugins.workflows.improve.model import WRECKED, Model

#: The top of each parameter's range. Below, its prior's spread in log odds.
_RANGES = {"first_draft": 1, "plateau": 1, "pull": 1, "concentration": 200, "slips": 1}
#: Concentration is held tightest: too high a guess makes ballots look useless, and so lasts.
_SPREADS = np.array([0.6, 0.6, 0.5, 0.25, 1.2])
_TOPS = np.array(list(_RANGES.values()))
_NUDGE = 1e-4
#: Five parameters need no more items than this.
_MOST_ITEMS = 300
_PASSES = 2

#: Sorts of voter, the last of whom guesses, and how common each is taken to be.
_ERRORS = np.array([0.2, 0.45, 1, 2, 20])
_VOTER_SHARES = np.array([0.1, 0.25, 0.35, 0.2, 0.1])
#: A voter's sorts are summed up in the one error that is as accurate at this gain.
_USUAL_GAIN = 0.15
#: The prior shares of the sorts count as this many workers.
_PRIOR_WORKERS = 10


def fit(histories: Sequence[History], prior: Model, last: Model) -> Model:
    """The most probable model, sought from the last fit."""
    chains = Chains.of(histories)
    rounds = sum(len(it.rounds) for it in histories)
    unchanged = rounds - sum(len(it.changes) for it in histories)
    model = last.but(unchanged=unchanged / (rounds + _PRIOR_WORKERS))
    if not chains.voters:
        return model
    judged = [it for it in histories if any(each.ballot.votes for each in it.rounds)]
    sample = Chains.of(judged[:_MOST_ITEMS])
    for _ in range(_PASSES):
        model = _fit_improvement(Beliefs(sample, model), prior, model)
        model = _fit_workers(Beliefs(chains, model), prior, model)
    return model


def _point(model: Model) -> FloatArray:
    return np.asarray(logit(np.array([getattr(model, it) for it in _RANGES]) / _TOPS))


def _fit_improvement(beliefs: Beliefs, prior: Model, start: Model) -> Model:
    centre, is_draft = _point(prior), beliefs.chains.depths == 0
    shares = np.stack([is_draft, ~is_draft]) * (1 - beliefs.vandals)

    def at(point: FloatArray) -> Model:
        return start.but(**dict(zip(_RANGES, (expit(point) * _TOPS).tolist(), strict=True)))

    def loss(point: FloatArray) -> tuple[float, FloatArray]:
        model, strain = at(point), (point - centre) / _SPREADS
        log_likelihood = beliefs.filter(model)
        # Fisher's identity gives the slope for each move's chance from a single pass.
        slopes = np.tensordot(shares, beliefs.in_hindsight() / beliefs.moves, 1)
        nudged = np.stack([at(it).moves() for it in point + _NUDGE * np.eye(len(point))])
        gradient = np.tensordot((nudged - model.moves()) / _NUDGE, slopes, 3)
        return float(strain @ strain / 2 - log_likelihood), strain / _SPREADS - gradient

    bounds = list(zip(centre - 4 * _SPREADS, centre + 4 * _SPREADS, strict=True))
    found = minimize(
        loss, _point(start), jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 8}
    )
    return at(found.x)


def _fit_workers(beliefs: Beliefs, prior: Model, model: Model) -> Model:
    """Each response is weighed against what all the others say, so that it cannot back itself."""
    chains, pairs = beliefs.chains, beliefs.in_hindsight()
    gains = np.tensordot(pairs, GAIN_AT[..., None] == np.arange(len(GAIN_VALUES)), 2)
    but_for_vote = gains[chains.steps] / beliefs.vote_chances
    by_sort = [
        (but_for_vote * chains.vote_chances(np.array([error]))).sum(1) for error in _ERRORS.tolist()
    ]
    voters, sorts = _sort_workers(chains.voters, np.stack(by_sort, 1), _VOTER_SHARES)
    errors = 2 * np.log(sorts @ _USUAL_GAIN ** (_ERRORS / 2)) / np.log(_USUAL_GAIN)

    but_for_author = pairs / beliefs.moves
    ordinary = (but_for_author * model.moves()[np.minimum(chains.depths, 1)]).sum((1, 2))
    by_habit = np.stack([ordinary, but_for_author.sum(1) @ WRECKED], 1)
    shares = np.array([1 - prior.vandal, prior.vandal])
    authors, habits = _sort_workers(chains.authors, by_habit, shares)
    return model.but(
        error=float(errors[-1]),
        vandal=float(habits[-1, 1]),
        errors=dict(zip(voters, errors[:-1].round(3).tolist(), strict=True)),
        vandals=dict(zip(authors, habits[:-1, 1].round(3).tolist(), strict=True)),
    )


def _sort_workers(
    workers: Sequence[str], likelihoods: FloatArray, prior: FloatArray
) -> tuple[list[str], FloatArray]:
    """From each response's likelihood by sort, each worker's chances; and last, a stranger's."""
    names, rows = np.unique(workers, return_inverse=True)
    evidence, shares = np.zeros((len(names), len(prior))), prior
    np.add.at(evidence, rows, np.log(likelihoods))
    for _ in range(20):
        chances = softmax(evidence + np.log(shares), axis=1)
        shares = (chances.sum(0) + _PRIOR_WORKERS * prior) / (len(names) + _PRIOR_WORKERS)
    return names.tolist(), np.vstack([chances, shares])
