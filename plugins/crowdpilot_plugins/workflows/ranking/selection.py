"""Sun's tournament selection: some people answer, and others pick between their answers.

Recognising a right answer is easier than producing one, so it can win from a minority.
Sun, Roy and Little, "Beyond independent agreement", HCOMP 2011; Sun and Dance, 2012.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random
from typing import Literal, cast

from pydantic import BaseModel, Field, JsonValue

from crowdpilot.sdk import Conclusion, Item, Report, Ruling, Table, Task, Workbench, digest
from crowdpilot_plugins.questions.sides import side_cells
from crowdpilot_plugins.questions.text import Text
from crowdpilot_plugins.workflows.ranking.base import Ranking, counted, listed
from crowdpilot_plugins.workflows.ranking.pools import Contest, Elimination, Generations, Pair
from crowdpilot_plugins.workflows.ranking.purse import per_item
from crowdpilot_plugins.workflows.wording import Wording, subject_of

BALLOT = "ballot"
_SIDE = "answer"
#: When money is short, this many ballots are set aside for each free answer.
_BALLOTS_PER_ANSWER = 1.5


class Record(BaseModel):
    """An item's state. It is kept so that late or discarded votes cannot redraw a round."""

    #: The different answers, the commonest first, and how many people gave each.
    texts: list[str]
    authors: list[int]
    #: Before the first round, and after each.
    standings: list[list[int]]

    @property
    def leaders(self) -> list[int]:
        """From the best down. Earlier rounds break ties."""
        histories = list(zip(*reversed(self.standings), strict=True))
        return sorted(range(len(self.texts)), key=histories.__getitem__, reverse=True)


class Selection(Ranking):
    needs = Text, 'kind = "text"'

    #: Free answers for each item.
    answers: int = Field(default=8, ge=1, le=100)
    method: Literal["tournament", "elimination"] = "tournament"
    #: For a tournament: the pairs in a round, the most rounds, and the share that ends it early.
    pairs: int = Field(default=12, ge=1, le=1000)
    rounds: int = Field(default=5, ge=0, le=100)
    majority: float = Field(default=0.8, gt=0.5, le=1)
    #: For elimination.
    losses: int = Field(default=3, ge=1, le=100)
    ballot: Wording = Wording()

    @property
    def _contest(self) -> Contest:
        if self.method == "elimination":
            return Elimination(self.losses)
        return Generations(self.pairs, self.rounds, self.majority)

    def templates(self, given: Mapping[str, Table]) -> Mapping[str, Table]:
        (question,) = given.values()
        prompt = f"{question['prompt']} Pick the better of these answers."
        table: Table = {"kind": "ballot", "prompt": prompt, "compare": [_SIDE]}
        return {BALLOT: self.ballot.over({**table, **subject_of(question)})}

    def advance(self, bench: Workbench) -> Ruling:
        review = bench.review
        wanted = cast(int | None, review.state)
        if review.is_whole or wanted is None:
            bundle = {bench.question: 1, BALLOT: _BALLOTS_PER_ANSWER}
            wanted = per_item(bench, bundle, self.answers)
        states: dict[int, JsonValue] = {}
        for item in review.read_items([it for it in bench.items if bench.task(it).gold is None]):
            own = bench.task(item.number)
            if (record := self._stored(bench, item)) is None:
                value = 1 if own.votes else 2
                if bench.ask(own, wanted, "answers are gathered first", value=value):
                    continue
                record = self._opened(bench, own)
            while record.texts and self._play_round(bench, item, record):
                pass
            if record.texts and (state := record.model_dump()) != item.state:
                states[item.number] = state
        return Ruling(state=wanted, item_states=states, closing_note="Every contest is over.")

    def _stored(self, bench: Workbench, item: Item) -> Record | None:
        """A contest starts again if all its answers have since been discarded."""
        record = Record.model_validate(item.state) if item.state else None
        return record if record and _still_given(bench, item.number, record) else None

    def _opened(self, bench: Workbench, own: Task) -> Record:
        spellings: dict[str, Counter[str]] = {}
        for text in (str(it.label) for it in own.votes):
            spellings.setdefault(_key(bench, text), Counter())[text] += 1
        ranked = sorted(spellings.values(), key=Counter.total, reverse=True)
        authors = [it.total() for it in ranked]
        texts = [it.most_common(1)[0][0] for it in ranked]
        return Record(texts=texts, authors=authors, standings=[self._contest.opening(authors)])

    def _play_round(self, bench: Workbench, item: Item, record: Record) -> bool:
        """Ask for the current round. If that is complete, add it to the record and say so."""
        number, standing = len(record.standings), record.standings[-1]
        drawn = self._contest.draw(standing, number - 1, Random(f"{item.key} {number}"))
        picks: dict[Pair, list[int]] = {}
        is_waiting = False
        for pair, times in drawn.items():
            if pair[0] == pair[1]:
                continue
            texts = [record.texts[it] for it in pair]
            task = bench.task(item.number, BALLOT, f"{number}:{digest(*texts)}")
            is_waiting |= bench.ask(
                task,
                times,
                "the better answer goes on",
                # Every item has its early rounds, which gain most, before any has its late ones.
                value=1 / (1 + number),
                cells=side_cells([{_SIDE: it} for it in texts], [_SIDE]),
                barred=() if task.exists else _authors_of(bench, item.number, texts),
            )
            picks[pair] = [pair[cast(int, it.label)] for it in task.votes[:times]]
        if is_waiting or not drawn:
            return False
        record.standings.append(self._contest.after(standing, drawn, picks))
        return True

    def _record(self, bench: Workbench, item: Item) -> Record:
        return self._stored(bench, item) or self._opened(bench, bench.task(item.number))

    def conclude(self, bench: Workbench) -> Report:
        answers, upsets, rows = {}, 0, list[dict[str, JsonValue]]()
        for item in bench.review.read_items(bench.items):
            record = self._record(bench, item)
            if not (leaders := _still_given(bench, item.number, record)):
                continue
            answers[item.number] = Conclusion(record.texts[leaders[0]])
            upsets += record.authors[leaders[0]] < record.authors[0]
            rows += (
                {
                    "item": item.key,
                    "place": place,
                    "answer": record.texts[it],
                    "authors": record.authors[it],
                    "standing": record.standings[-1][it],
                }
                for place, it in enumerate(leaders, 1)
            )
        headline = (
            f"Chose an answer for {counted(len(answers), 'item')}. "
            f"For {upsets:,}, it was not the one that most people gave."
        )
        return Report(answers=answers, headline=headline, tables={"candidates": rows})

    def narrate(self, bench: Workbench, item: int) -> Sequence[str]:
        record = self._record(bench, *bench.review.read_items([item]))
        if not (leaders := _still_given(bench, item, record)):
            return []

        def told(counts: Sequence[int]) -> str:
            ranked = sorted(zip(counts, record.texts, strict=True), key=lambda it: -it[0])
            return listed([f'"{text}" ({count})' for count, text in ranked if count])

        left = "the lives left are" if self.method == "elimination" else "the pool holds"
        return [
            f"Workers gave {told(record.authors)}.",
            *(
                f"After round {number}, {left} {told(standing)}."
                for number, standing in enumerate(record.standings[1:], 1)
            ),
            f'The answer is "{record.texts[leaders[0]]}".',
        ]


def _key(bench: Workbench, text: JsonValue) -> str:
    return cast(Text, bench.kind).key(str(text))


def _authors_of(bench: Workbench, item: int, texts: Sequence[str]) -> list[str]:
    keys = {_key(bench, it) for it in texts}
    return [it.worker for it in bench.task(item).votes if _key(bench, it.label) in keys]


def _still_given(bench: Workbench, item: int, record: Record) -> list[int]:
    """The leaders, without any answer whose authors' responses have all been discarded."""
    given = {_key(bench, it.label) for it in bench.task(item).votes}
    return [it for it in record.leaders if _key(bench, record.texts[it]) in given]
