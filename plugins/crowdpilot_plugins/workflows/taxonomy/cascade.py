"""Cascade (Chilton, Little, Edge, Weld and Landay, CHI 2013): a taxonomy from small tasks.

Workers suggest categories for a sample of the items, choose the best, and say which items fit
which. The tree follows from how the categories overlap. Then the same is done for what is left.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel, Field, JsonValue

from crowdpilot import sdk
from crowdpilot_plugins.questions.text import Text
from crowdpilot_plugins.workflows.taxonomy import tree
from crowdpilot_plugins.workflows.taxonomy.labelling import FIT, NO, YES, Labeller, Pairs
from crowdpilot_plugins.workflows.taxonomy.names import fold
from crowdpilot_plugins.workflows.taxonomy.rounds import (
    BALLOT,
    SIDE,
    Round,
    contests,
    leaders,
    proposers,
)
from crowdpilot_plugins.workflows.wording import Wording, subject_of

OTHER = "(other)"
_CHECKS = 3


class State(BaseModel):
    rounds: list[Round] = []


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
        state = State.model_validate(bench.review.state or {})
        note = None
        while note is None:
            note = self._step(bench, state)
        return sdk.Ruling(state=state.model_dump(mode="json"), closing_note=note)

    def _step(self, bench: sdk.Workbench, state: State) -> str | None:
        """Settle one thing and return None, or else say why nothing more can be settled."""
        rounds, waiting = state.rounds, "Nobody is left to answer."
        if rounds and rounds[-1].chosen is None:
            among = contests(bench, rounds, self.suggestions)
            if sum(it.ask(self.ballots) for it in among.values()):
                return waiting
            rounds[-1].chosen = leaders(among, rounds, self.ballots)
        if rounds and rounds[-1].categories is None:
            rounds[-1].categories = self._check(bench, rounds[-1].chosen or {})
            if rounds[-1].categories is None:
                return waiting
        pairs = self._pairs(bench, state)
        if pairs.labels and pairs.ask_next(self.confidence):
            return waiting
        return self._begin_round(bench, state, self._taxonomy(pairs, state))

    def _check(self, bench: sdk.Workbench, chosen: Mapping[int, str]) -> list[str] | None:
        """Those that fit an item that they were chosen for. None while votes are awaited."""
        names, items = list(dict.fromkeys(chosen.values())), set(bench.items)
        pairs = Pairs(self, bench, bench.items, names, proposers(bench, names))
        tasks = [pairs.task(item, name) for item, name in chosen.items() if item in items]
        checks = min(self.votes or self.max_votes, _CHECKS)
        if sum(pairs.ask(it, checks, "the chosen category is to be checked", 1.0) for it in tasks):
            return None
        said = [(it.key, Counter(vote.label for vote in pairs.votes_on(it))) for it in tasks]
        return list(dict.fromkeys(name for name, votes in said if votes[YES] >= votes[NO]))

    def _begin_round(self, bench: sdk.Workbench, state: State, found: tree.Taxonomy) -> str | None:
        rounds, nodes = state.rounds, [node for _, node in found.root.walk()]
        left = dict.fromkeys(found.root.loose, 0)
        for node in nodes:
            if len(node.loose) > (self.least_items - 1 if node.children else self.leaf_size):
                left = dict.fromkeys(node.loose, 1 if node.children else 2) | left
        if not left:
            return "Every item has its place in the taxonomy."
        if rounds and len(bench.items) <= rounds[-1].items:
            if {it.name for it in nodes}.isdisjoint(rounds[-1].categories or ()):
                return "The last round added nothing to the taxonomy."
            if len(rounds) >= self.rounds:
                return "It has had all its rounds."
        times = Counter(item for it in rounds for item in it.sample)
        sample = sorted(
            (item for item in left if not bench.task(item).is_closed),
            key=lambda item: (times[item], left[item], sdk.digest(str(item))),
        )[: self.sample]
        if not sample:
            return "The items that are left can have no more suggestions."
        starts = {item: len(bench.task(item).votes) if times[item] else 0 for item in sample}
        rounds.append(Round(items=len(bench.items), sample=starts))
        return None

    def _pairs(self, bench: sdk.Workbench, state: State) -> Pairs:
        names = [name for it in state.rounds for name in it.categories or ()]
        return Pairs(self, bench, bench.items, names, proposers(bench, names))

    def _taxonomy(self, pairs: Pairs, state: State) -> tree.Taxonomy:
        items = np.array(pairs.items, np.int64)
        members = {
            name: set(items[pairs.fits[:, at]].tolist()) for at, name in enumerate(pairs.labels)
        }
        return tree.infer(set(pairs.items), members, self.overlap, self.least_items)

    def conclude(self, bench: sdk.Workbench) -> sdk.Report:
        state = State.model_validate(bench.review.state or {})
        found = self._taxonomy(self._pairs(bench, state), state)
        keys = {it.number: it.key for it in bench.review.read_items(bench.items)}

        def branch(node: tree.Node) -> sdk.Branch:
            own = [keys[it] for it in sorted(node.loose)]
            return sdk.Branch(node.name, own, [branch(it) for it in node.children])

        top = branch(found.root)
        other = [sdk.Branch(OTHER, top.items)] if top.items else []
        answers = {
            item: sdk.Conclusion(list[JsonValue](" > ".join(it) for it in paths))
            for item, paths in found.paths().items()
        }
        count = sum(1 for _ in found.root.walk())
        return sdk.Report(
            answers=answers,
            headline=f"{count:,} categories hold {len(answers):,} of {len(keys):,} items.",
            tree=sdk.Branch("all", branches=[*top.branches, *other]),
        )

    def narrate(self, bench: sdk.Workbench, item: int) -> Sequence[str]:
        state = State.model_validate(bench.review.state or {})
        said = [f'{it.worker} suggested "{it.label}".' for it in bench.task(item).votes]
        return [*said, *self._pairs(bench, state).story(item)]
