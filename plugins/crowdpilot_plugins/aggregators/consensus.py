"""Transcripts and translations: the most central text, mended word by word by the others.

Workers' texts are aligned to the weighted medoid and vote on each of its words and gaps, as in
ROVER (Fiscus, 1997). Texts that differ too much are different sentences and not copies of one,
so there the medoid stands as it was written.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from pydantic import Field, JsonValue
from rapidfuzz.distance import Levenshtein

from crowdpilot.sdk import Beliefs, Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.one_kind import (
    TIE_TOLERANCE,
    TemperedAggregator,
    beliefs_of,
    by_worker,
    draw,
    in_order,
    sums,
)
from crowdpilot_plugins.aggregators.voting import vote_weight
from crowdpilot_plugins.questions.text import END_PUNCTUATION, UNSPACED, WORD, Transcript, words_of

Words = tuple[str, ...]

#: Only this many distinct texts of a question are compared, as the cost grows with the square.
_PANEL = 24
#: Mistakes cluster: a wrong word is as if drawn from this few.
_RIVALS = 3
_FIRST_ERROR_RATE = 0.12
#: A worker starts as if they had given this many texts like the crowd's.
_SMOOTHING = 3
_ENDS_UNSPACED = re.compile(f"[{UNSPACED}。、]$")


@dataclass
class _Version:
    """The responses to a question that have the same words."""

    words: Words
    responses: list[int] = field(default_factory=list)
    weight: float = 0.0
    spellings: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def text(self) -> str:
        return max(sorted(self.spellings), key=self.spellings.__getitem__)

    def pieces(self) -> list[str]:
        """Each word as it was written, with the punctuation and space around it."""
        text, cuts, end = self.text, [0], 0
        for word in WORD.finditer(text):
            if end:
                # What follows the last space, such as a quotation mark, opens the next word.
                space = max(text.rfind(it, end, word.start()) for it in " \n")
                cuts.append(space + 1 if space >= 0 else word.start())
            end = word.end()
        return [text[start:stop] for start, stop in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def _panels(evidence: Evidence, weights: FloatArray) -> Iterator[tuple[int, list[_Version]]]:
    """Each answered question's weightiest versions. The evidence must be in order."""
    labels, each_weight, end = evidence.labels.tolist(), weights.tolist(), 0
    for row, count in enumerate(evidence.response_counts.tolist()):
        versions: dict[Words, _Version] = {}
        by_text: dict[str, _Version] = {}
        start, end = end, end + count
        for at in range(start, end):
            if (text := str(evidence.classes[labels[at]])) not in by_text:
                words = words_of(text)
                by_text[text] = versions.setdefault(words, _Version(words))
            version = by_text[text]
            version.responses.append(at)
            version.weight += each_weight[at]
            version.spellings[text] += each_weight[at]
        if versions:
            yield row, sorted(versions.values(), key=lambda it: -it.weight)[:_PANEL]


def _distances(panel: list[_Version]) -> FloatArray:
    distances = np.zeros((len(panel), len(panel)))
    for at, version in enumerate(panel):
        distances[at, :at] = [Levenshtein.distance(version.words, it.words) for it in panel[:at]]
    return distances + distances.T


def _error_rates(panel: list[_Version]) -> FloatArray:
    """A text's distance from the others is its own error plus theirs, which they show alone."""
    counts = np.array([len(it.responses) for it in panel])
    lengths = np.array([max(len(it.words), 1) for it in panel])
    distances, others = _distances(panel) / np.maximum(lengths, lengths[:, None]), counts.sum() - 1
    own = distances @ counts
    if others == 1:
        return np.asarray(own / 2)
    among_others = (counts @ own - 2 * own) / (others * (others - 1))
    return np.asarray((own / others - among_others / 2).clip(0, 1))


class _Ballot:
    """The votes on each word of one version (odd slots), and on each gap (even slots)."""

    def __init__(self, pivot: _Version, panel: list[_Version]) -> None:
        self._pivot = pivot
        self._total = sum(it.weight for it in panel)
        #: Only the votes for a change. The rest of the weight is for the slot as it stands.
        self._changes: dict[int, defaultdict[Words, float]] = {}
        self._sources: dict[tuple[int, Words], tuple[_Version, list[int]]] = {}
        for version in panel:
            edits: dict[int, list[int]] = {}
            for edit in Levenshtein.editops(pivot.words, version.words):
                slot = edits.setdefault(2 * edit.src_pos + (edit.tag != "insert"), [])
                slot += [] if edit.tag == "delete" else [edit.dest_pos]
            for number, sources in edits.items():
                words = tuple(version.words[at] for at in sources)
                self._changes.setdefault(number, defaultdict(float))[words] += version.weight
                self._sources.setdefault((number, words), (version, sources))

    def winners(self) -> dict[int, Words]:
        """The changes that outweigh leaving their slot as it stands."""
        found = {}
        for slot, votes in self._changes.items():
            best = max(votes, key=votes.__getitem__)
            if votes[best] > self._standing(slot) + TIE_TOLERANCE:
                found[slot] = best
        return found

    def chance(self, changes: dict[int, Words], tempering: float) -> float:
        """That every slot is right, once these changes are made."""
        agreed = len(self._pivot.words) - sum(slot % 2 for slot in self._changes)
        log_chance = -max(agreed, not self._changes) * math.log1p(
            _RIVALS * math.exp(-self._total / tempering)
        )
        for slot, votes in self._changes.items():
            scores = np.array([self._standing(slot), *votes.values()]) / tempering
            chosen = votes[changes[slot]] / tempering if slot in changes else scores[0]
            log_chance += chosen - np.logaddexp.reduce(scores, initial=math.log(_RIVALS))
        return math.exp(log_chance)

    def text(self, changes: dict[int, Words]) -> str:
        if not changes:
            return self._pivot.text
        written = {id(self._pivot): self._pivot.pieces()}
        chosen: list[tuple[list[str], int]] = []
        for slot in range(2 * len(self._pivot.words) + 1):
            version, places = self._pivot, [slot // 2] * (slot % 2)
            if slot in changes:
                version, places = self._sources[slot, changes[slot]]
            if id(version) not in written:
                written[id(version)] = version.pieces()
            chosen += [(written[id(version)], at) for at in places]
        parts = []
        for number, (pieces, at) in enumerate(chosen, 1):
            # A word that ended its own text no longer ends this one.
            is_stranded = at == len(pieces) - 1 and number < len(chosen)
            piece = pieces[at].rstrip(END_PUNCTUATION) if is_stranded else pieces[at]
            is_spaced = piece[-1].isspace() or _ENDS_UNSPACED.search(piece)
            parts.append(
                piece + " " if not is_spaced and (is_stranded or piece[-1].isalnum()) else piece
            )
        return "".join(parts).strip() or self._pivot.text

    def _standing(self, slot: int) -> float:
        return self._total - sum(self._changes[slot].values())


class Consensus(TemperedAggregator):
    usual_kind = "transcript"
    serves = (Transcript,)

    #: Texts are merged only if, on average, they differ from the medoid in at most this share
    #: of its words. At 0 the answer is always some worker's own text.
    merge_within: float = Field(default=0.5, ge=0, le=1)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        evidence, size = in_order(evidence), evidence.worker_count + 1
        errors, lengths = np.full(len(evidence.rows), np.nan), []
        for row, panel in _panels(evidence, np.ones(len(evidence.rows))):
            lengths.append(len(panel[0].words))
            if evidence.gold is not None and evidence.gold[row] >= 0:
                truth = words_of(str(evidence.classes[evidence.gold[row]]))
                rates = [Levenshtein.normalized_distance(it.words, truth) for it in panel]
            elif evidence.response_counts[row] > 1:
                rates = _error_rates(panel).tolist()
            else:
                continue
            for version, rate in zip(panel, rates, strict=True):
                errors[version.responses] = rate
        judged = np.isfinite(errors)
        wrong = sums(evidence.workers[judged], errors[judged], size)
        counts = sums(evidence.workers, judged, size)
        usual = (wrong.sum() + _SMOOTHING * _FIRST_ERROR_RATE) / (counts.sum() + _SMOOTHING)
        # Short of where a vote would weigh nothing, so that a lone response still answers.
        rates = ((wrong + _SMOOTHING * usual) / (counts + _SMOOTHING)).clip(0.005, 0.7)
        return {"error_rates": rates, "length": np.array(max(np.median(lengths or [1]), 1))}

    def model(self, parameters: Parameters) -> Model:
        return _Merger(self, parameters)


class _Merger(Model):
    def __init__(self, settings: Consensus, parameters: Parameters) -> None:
        self._settings = settings
        self._error_rates, self._length = parameters["error_rates"], float(parameters["length"])

    def infer(self, evidence: Evidence) -> Beliefs:
        evidence, size, settings = in_order(evidence), len(evidence.questions), self._settings
        weights = vote_weight(1 - by_worker(self._error_rates, evidence.workers), _RIVALS + 1)
        answers: list[JsonValue] = [None] * size
        confidence, tied = np.zeros(size), np.zeros(size, bool)
        tempering = settings.tempering(evidence.response_counts)
        for row, panel in _panels(evidence, weights):
            shares = np.array([it.weight for it in panel])
            remoteness = _distances(panel) @ shares / shares.sum()
            central = np.flatnonzero(remoteness <= remoteness.min() + TIE_TOLERANCE)
            pivot = panel[central[draw(evidence.questions[row], len(central))]]
            ballot = _Ballot(pivot, panel)
            is_close = remoteness.min() <= settings.merge_within * len(pivot.words)
            changes = ballot.winners() if is_close else {}
            answers[row], tied[row] = ballot.text(changes), len(central) > 1 and not changes
            # The more mistakes workers make apart, the more they make together, unseen.
            unseen = settings.correlation * remoteness.min()
            confidence[row] = ballot.chance(changes, tempering[row]) * math.exp(-unseen)
        return beliefs_of(evidence, answers, confidence * (1 - settings.doubt), tied)

    def skill(self, workers: IntArray) -> FloatArray:
        """The chance of no wrong word in a text of the usual length."""
        return np.asarray((1 - by_worker(self._error_rates, workers)) ** self._length)
