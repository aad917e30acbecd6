"""Cascade (Chilton, Little, Edge, Weld and Landay, CHI 2013): a taxonomy from small tasks.

Workers suggest categories for a sample of the items, choose the best, and say which items fit
which. The tree follows from how the categories overlap. Then the same is done for what is left.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel, Field, JsonValue

from crowdpilot import sdk
from crowdpilot_plugins.questions.text import Text
from crowdpilot_plugins.workflows.taxonomy import tree
from crowdpilot_plugins.workflows.taxonomy.labeller import FIT, NO, YES, Labeller, affordable
from crowdpilot_plugins.workflows.taxonomy.learning import Fit
from crowdpilot_plugins.workflows.taxonomy.names import fold
from crowdpilot_plugins.workflows.taxonomy.pairs import EAGER, Pairs, least_value
from crowdpilot_plugins.workflows.taxonomy.rounds import (
    BALLOT,
    SIDE,
    Round,
    contests,
    leaders,
    proposers,
)
from crowdpilot_plugins.workflows.taxonomy.tree import OTHER, as_path
from crowdpilot_plugins.workflows.wording import Wording, subject_of

_CHECKS = 3
#: A round's suggestions, ballots and checks may have this share of what the limits leave.
_MOST_FOR_A_SAMPLE = 1 / 3
_REFIT_GROWTH = 1.2
#: In bits. Each round waits for its hardest item, so hopeless ones are given up early.
_LEAST_GAIN = 0.02
_WAITING = "Nobody is left to answer."


class State(BaseModel):
    rounds: list[Round] = []
    fit: Fit = Fit()
    #: For this tick alone.
    least_value: float = Field(default=0.0, exclude=True)


class Cascade(Labeller):
    spans_items = True
    column = "proposed category"

    sample: int = Field(default=32, ge=1, le=10_000)
    suggestions: int = Field(default=3, ge=1, le=20)
    ballots: int = Field(default=3, ge=1, le=100)
    rounds: int = Field(default=5, ge=1, le=100)
    confidence: float = Field(default=0.9, gt=0, lt=1)
    overlap: float = Field(default=0.75, ge=0.5, lt=1)
    least_items: int = Field(default=2, ge=1)
    leaf_size: int = Field(default=25, ge=1)
    ballot: Wording = Wording()

    def objection(self, setting: sdk.Setting) -> str | None:
        if not all(isinstance(it, Text) for it in setting.kinds.values()):
            return 'its question asks for a category, so give it kind = "text"'
        if setting.goal != sdk.Goal():
            return "no taxonomy is the right one, so remove [goal] and set its 'confidence'"
        return super().objection(setting)

    def templates(self, given: Mapping[str, sdk.Table]) -> Mapping[str, sdk.Table]:
        (question,) = given.values()
        ballot: sdk.Table = {
            **subject_of(question),
            "kind": "ballot",
            "prompt": "Which category suits this best?",
            "compare": [SIDE],
            "aggregator": "majority",
        }
        fit = self.fit_table(question, "Does this belong in the proposed category?")
        return {BALLOT: self.ballot.over(ballot), FIT: self.fit.over(fit)}

    def right_response(
        self, template: str, cells: sdk.Cells, truths: Mapping[str, str]
    ) -> str | None:
        if template != FIT:
            return None
        (truth,) = truths.values()
        return YES if fold(cells[self.column]) in map(fold, truth.split(sdk.SEPARATOR)) else NO

    def advance(self, bench: sdk.Workbench) -> sdk.Ruling:
        state, note = State.model_validate(bench.review.state or {}), None
        while note is None:
            note = self._step(bench, state)
        # A pair may have been made before somebody proposed it.
        barred = {
            task.number: workers
            for (item, name), workers in proposers(bench, _chosen_names(state)).items()
            if (task := bench.task(item, FIT, name)).number is not None and not task.is_closed
            if any(item in it.sample for it in state.rounds[-1:])
        }
        return sdk.Ruling(
            state=state.model_dump(mode="json"),
            closing_note=note,
            barred=barred,
            least_ask_value=state.least_value,
        )

    def _step(self, bench: sdk.Workbench, state: State) -> str | None:
        """Begin a round and return None, or else say why the campaign would end here."""
        if not state.rounds:
            return self._begin_round(bench, state)
        last, review = state.rounds[-1], bench.review
        if last.chosen is None:
            among = contests(bench, state.rounds, self.suggestions)
            if sum(it.ask(self.ballots) for it in among.values()):
                return _WAITING
            last.chosen = leaders(among, state.rounds, self.ballots)
        if last.categories is None:
            pairs, tasks = self._checks(bench, last.chosen)
            checks, reason = self._check_votes, "the chosen category is to be checked"
            if sum(pairs.ask(it, checks, reason, 1.0) for it in tasks):
                return _WAITING
            last.categories = _passed(tasks)
            if (votes := affordable(review, {FIT: 1})) < math.inf and not self.votes:
                last.until = review.progress.responses + votes / 2
        pairs = self._pairs(bench, state)
        if review.is_whole or len(pairs.votes.rows) > _REFIT_GROWTH * state.fit.votes:
            state.fit = pairs.refit()
        is_due = last.until is not None and review.progress.responses >= last.until
        if is_due and self._begin_round(bench, state, pairs) is None:
            return None
        if self._categorise(pairs, state):
            return _WAITING
        return self._begin_round(bench, state, pairs)

    @property
    def _check_votes(self) -> int:
        return min(self.votes or self.max_votes, _CHECKS)

    def _checks(
        self, bench: sdk.Workbench, chosen: Mapping[int, str]
    ) -> tuple[Pairs, list[sdk.Task]]:
        """Each winner against its own item. That is cheap, and a bad category is dear."""
        names, items = list(dict.fromkeys(chosen.values())), set(bench.items)
        pairs = Pairs(self, bench, bench.items, names, Fit(), proposers(bench, names))
        return pairs, [pairs.task(item, name) for item, name in chosen.items() if item in items]

    def _categorise(self, pairs: Pairs, state: State) -> bool:
        """Return whether any votes are still to come."""
        if not pairs.labels:
            return False
        if self.votes:
            return pairs.ask_all(self.votes)
        is_wanted = (pairs.beliefs.confidence < self.confidence) | ~pairs.is_heard
        values = pairs.values(pairs.pioneer_share(), _LEAST_GAIN) * is_wanted[:, None]
        pairs.ask_best(values, int(values.any(1).sum()))
        state.least_value = least_value(pairs.bench.review, (values > EAGER).any(1).sum())
        return bool(values.any())

    def _begin_round(
        self, bench: sdk.Workbench, state: State, pairs: Pairs | None = None
    ) -> str | None:
        """Return why not, if it does not."""
        rounds, found = state.rounds, self._taxonomy(pairs or self._pairs(bench, state), state)
        if not (left := found.left(self.least_items, self.leaf_size)):
            return "Every item has its place in the taxonomy."
        if rounds and max(left) <= rounds[-1].newest_item:
            if len(found.nodes) <= rounds[-1].tree_size:
                return "The last round added nothing to the taxonomy."
            if len(rounds) >= self.rounds:
                return "It has had all its rounds."
        needs = {bench.question: self.suggestions, BALLOT: self.ballots, FIT: self._check_votes}
        size = int(min(self.sample, _MOST_FOR_A_SAMPLE * affordable(bench.review, needs)))
        if rounds and size < min(self.least_items, self.sample):
            return "The limits leave too little for another round."
        times = Counter(item for it in rounds for item in it.sample)
        sample = sorted(
            (item for item in left if not bench.task(item).is_closed),
            key=lambda item: (times[item], left[item], sdk.digest(str(item))),
        )[: max(size, 1)]
        if not sample:
            return "The items that are left can have no more suggestions."
        starts = {item: len(bench.task(item).votes) if times[item] else 0 for item in sample}
        rounds.append(Round(newest_item=bench.items[-1], tree_size=len(found.nodes), sample=starts))
        return None

    def _pairs(self, bench: sdk.Workbench, state: State) -> Pairs:
        names = [name for it in state.rounds for name in it.categories or ()]
        return Pairs(self, bench, bench.items, names, state.fit, proposers(bench, names))

    def _taxonomy(self, pairs: Pairs, state: State) -> tree.Taxonomy:
        items = np.array(pairs.items, np.int64)
        members = {
            name: set(items[pairs.fits[:, at]].tolist()) for at, name in enumerate(pairs.labels)
        }
        in_play = set(pairs.items)
        for item, name in (each for it in state.rounds for each in (it.chosen or {}).items()):
            # If nobody else has judged it, the proposers' word stands.
            if name in members and item in in_play and not pairs.task(item, name).votes:
                members[name].add(item)
        return tree.infer(in_play, members, self.overlap, min(self.least_items, len(in_play) or 1))

    def _so_far(self, bench: sdk.Workbench) -> tuple[State, Pairs, tree.Taxonomy]:
        """As if the round under way had ended now."""
        state = State.model_validate(bench.review.state or {})
        for last in state.rounds[-1:]:
            if last.chosen is None:
                among = contests(bench, state.rounds, self.suggestions)
                last.chosen = leaders(among, state.rounds, self.ballots)
            if last.categories is None:
                last.categories = _passed(self._checks(bench, last.chosen)[1])
        pairs = self._pairs(bench, state)
        return state, pairs, self._taxonomy(pairs, state)

    def conclude(self, bench: sdk.Workbench) -> sdk.Report:
        state, pairs, found = self._so_far(bench)
        keys = {it.number: it.key for it in bench.review.read_items(bench.items)}
        paths = found.paths()
        answers = {
            item: sdk.Conclusion([*map(as_path, paths.get(item, [[OTHER]]))])
            for item, is_heard in zip(pairs.items, pairs.is_heard, strict=True)
            if is_heard or item in paths
        }
        return sdk.Report(
            answers=answers,
            headline=f"Categories: {len(found.nodes):,}, holding {len(paths):,} of {len(keys):,} "
            f"items. Rounds: {len(state.rounds)}.",
            tables={
                "categories": _categories(state, found),
                "fits": pairs.table(list(keys.values()), "category"),
            },
            tree=found.as_branch(keys),
        )

    def narrate(self, bench: sdk.Workbench, item: int) -> Sequence[str]:
        state, pairs, found = self._so_far(bench)
        lines = []
        for number, each in enumerate(state.rounds, 1):
            if contest := contests(bench, state.rounds[:number], self.suggestions).get(item):
                lines += [f"It was in the sample of round {number}.", *contest.story(self.ballots)]
                if (name := (each.chosen or {}).get(item)) and name in (each.categories or ()):
                    lines.append(f'"{name}" was put forward as a category.')
                elif name:
                    lines.append(f'"{name}" was put forward, but others said that it did not fit.')
        places = " and in ".join(map(as_path, found.paths().get(item, [])))
        return [*lines, *pairs.story(item), f"It is in {places or 'no category'}."]


def _chosen_names(state: State) -> list[str]:
    return [name for it in state.rounds for name in (it.chosen or {}).values()]


def _passed(checks: Sequence[sdk.Task]) -> list[str]:
    said = [(it.key, Counter(vote.label for vote in it.votes)) for it in checks]
    return list(dict.fromkeys(name for name, votes in said if votes[YES] >= votes[NO]))


def _categories(state: State, found: tree.Taxonomy) -> list[dict[str, JsonValue]]:
    """What became of every category that was put forward, those of the tree first."""
    rounds = {
        name: number
        for number, it in enumerate(state.rounds, 1)
        for name in (it.chosen or {}).values()
    }
    passed = {name for it in state.rounds for name in it.categories or ()}
    kept = {
        node.name: ("kept", as_path(path), len(node.members)) for path, node in found.root.walk()
    }
    merged = {name: (f"merged into {other}", "", None) for name, other in found.merged.items()}
    dropped = {
        name: ("too few items" if name in passed else "did not fit its item", "", None)
        for name in rounds
        if name not in kept and name not in merged
    }
    return [
        {"category": name, "fate": fate, "path": path, "items": items, "round": rounds[name]}
        for name, (fate, path, items) in {**kept, **merged, **dropped}.items()
    ]
