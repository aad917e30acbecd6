"""Simulated workers, who see only a HIT's HTML and fill in its form."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from random import Random

from .errors import RequestError
from .forms import Control, read_form
from .marketplace import Marketplace
from .records import Assignment

_SPAMMER_SHARE = 0.06
#: Beta parameters for everyone else. With the spammers, two-way accuracy averages about 0.82.
_ACCURACY_SHAPE = (16.8, 3.2)
_COUNTRY_WEIGHTS = {"US": 80, "IN": 10, "GB": 5, "CA": 5}
_REMEMBERED_FORMS = 4096


def true_value(field_name: str, values: Iterable[str]) -> str:
    """The option that the crowd takes to be right, in whatever order the options come."""
    options = sorted(set(values) - {""})
    digest = hashlib.sha256(field_name.encode()).digest()
    return options[int.from_bytes(digest[:8]) % len(options)]


@dataclass(frozen=True, slots=True)
class SimulatedWorker:
    id: str
    #: The chance of picking the true option. A spammer has none, and picks at random.
    accuracy: float | None


class Crowd:
    true_value = staticmethod(true_value)

    def __init__(self, marketplace: Marketplace, workers: int = 50, seed: int = 0) -> None:
        if workers < 1:
            raise ValueError("A crowd needs at least one worker.")
        #: The share of accepted work that is handed back.
        self.return_rate = 0.03
        self._marketplace = marketplace
        self._random = Random(f"crowd {seed}")
        self._read_form = lru_cache(_REMEMBERED_FORMS)(read_form)
        self._in_flight: list[tuple[SimulatedWorker, Assignment]] = []
        #: Busiest first: the worker of rank k comes 1/k times as often as the first.
        self.workers = [self._recruit(rank) for rank in range(1, workers + 1)]
        self._activity = list(accumulate(1 / rank for rank in range(1, workers + 1)))

    @property
    def in_flight(self) -> int:
        return len(self._in_flight)

    def step(self, arrivals: int = 1) -> int:
        """Hand in the last step's work, then let workers arrive. Returns how many found a HIT."""
        finishing, self._in_flight = self._in_flight, []
        for worker, assignment in finishing:
            # The clock may have passed the deadline, and then the work is lost.
            with suppress(RequestError):
                self._finish(worker, assignment)
        for worker in self._random.choices(self.workers, cum_weights=self._activity, k=arrivals):
            if accepted := self._marketplace.accept_any(worker.id, self._random):
                self._in_flight.append((worker, accepted))
        return self.in_flight

    def _recruit(self, rank: int) -> SimulatedWorker:
        random, worker_id = self._random, f"ASIMULATED{rank:04}"
        self._marketplace.add_worker(
            worker_id,
            country=random.choices(list(_COUNTRY_WEIGHTS), list(_COUNTRY_WEIGHTS.values()))[0],
            approval_rate=max(80, 100 - int(random.expovariate(0.5))),
            number_approved=int(random.lognormvariate(8, 1.2)),
            masters=random.random() < 0.2,
        )
        is_spammer = random.random() < _SPAMMER_SHARE
        accuracy = None if is_spammer else random.betavariate(*_ACCURACY_SHAPE)
        return SimulatedWorker(worker_id, accuracy)

    def _finish(self, worker: SimulatedWorker, assignment: Assignment) -> None:
        if self._random.random() < self.return_rate:
            self._marketplace.return_assignment(assignment.id)
            return
        form = self._read_form(assignment.hit.question.html)
        filled: dict[str, list[str]] = {}
        for control in form.controls:
            filled.setdefault(control.name, []).extend(fill(worker, control, self._random))
        filled["assignmentId"] = [assignment.id]
        self._marketplace.submit(assignment.id, form.encode(filled))


def fill(worker: SimulatedWorker, control: Control, random: Random) -> list[str]:
    if control.kind == "fixed":
        return control.values
    # An option with no value is a way to skip, and these workers never skip.
    options = [value for value in dict.fromkeys(control.values) if value]
    if control.kind == "checkbox":
        ticked = [
            value
            for value in options
            if _pick(worker, f"{control.name}={value}", ("on", "off"), random) == "on"
        ]
        return ticked if ticked or control.alone is None else [control.alone]
    if control.kind == "ranked":
        order = []
        while options:
            order.append(_pick(worker, control.name, options, random))
            options.remove(order[-1])
        return order
    if control.kind == "percentages" and control.inputs > 1:
        cuts = sorted(random.choices(range(101), k=control.inputs - 1))
        return [str(end - start) for start, end in pairwise([0, *cuts, 100])]
    return [_pick(worker, control.name, options, random)] if options else []


def _pick(worker: SimulatedWorker, name: str, options: Sequence[str], random: Random) -> str:
    if worker.accuracy is None or len(options) == 1:
        return random.choice(options)
    truth = true_value(name, options)
    if random.random() < worker.accuracy:
        return truth
    return random.choice([each for each in options if each != truth])
