"""Recorded responses as evidence: one study for each question that they answer."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
from pydantic import JsonValue

from crowdpilot import host, sdk
from crowdpilot.findings.answers import Finding
from crowdpilot.loop.board import encode_value
from crowdpilot.offline import sources

#: True labels by item, as text, and question.
Truth: TypeAlias = Mapping[tuple[str, str], str]

#: With this many questions, and about one for each item, the column holds their wording.
_MANY_QUESTIONS = 10


@dataclass(frozen=True)
class Study:
    question: str
    kind: sdk.QuestionKind
    items: Sequence[Any]
    evidence: sdk.Evidence

    def answers_from(self, truth: Truth, source: str) -> dict[int, JsonValue]:
        """By row, the true answers in their standard form."""
        found = {}
        for row, item in enumerate(self.items) if truth else ():
            if (label := truth.get((sources.as_text(item), self.question))) is not None:
                try:
                    found[row] = self.kind.parse_answer(label, self._cells(row))
                except sdk.InvalidResponseError as error:
                    raise sdk.InputError(f"{source}, item {item!r}: {error}") from None
        return found

    def with_gold(self, answers: Mapping[int, JsonValue]) -> "Study":
        classes = _Classes(self.evidence.classes)
        gold = np.full(len(self.items), -1)
        gold[list(answers)] = [classes.label_of(each) for each in answers.values()]
        evidence = replace(self.evidence, gold=gold if answers else None, classes=classes.values)
        return replace(self, evidence=evidence)

    def find(self, aggregator: sdk.Aggregator) -> Finding:
        evidence = self.evidence
        model = aggregator.model(aggregator.fit(evidence, None, np.random.default_rng(0)))
        beliefs = model.infer(evidence).among_offered(evidence).with_gold(evidence)
        return Finding(
            self.question, evidence, model, beliefs, self.items, [self.question] * len(self.items)
        )

    def _cells(self, row: int) -> sdk.Cells:
        return self.evidence.cells[row] if self.kind.show else {}


class Survey:
    """A recording, with the kind of question that it answers and the items' own columns."""

    def __init__(
        self,
        plugins: host.Host,
        responses: sources.Source,
        kind: str,
        *,
        options: Mapping[str, Any],
        answer: str | None = None,
        items: sources.Source | None = None,
    ) -> None:
        self.recording, self.label_values = sources.read_responses(responses, answer)
        self.kind_class = plugins.find(host.QUESTION, kind, "kind")
        self._options, self._responses, self._items = options, responses, items
        # Typed answers keep their own spelling: "Polish" on one item is not "polish" on another.
        if self.kind_class.is_categorical:
            self.recording = self.recording.with_usual_spellings()
        questions = len(self.recording.templates.names)
        if questions >= max(_MANY_QUESTIONS, 0.8 * len(self.recording.items.names)) and all(
            len(each) == 1 for each in self._questions_of.values()
        ):
            raise sdk.InputError(
                f"{self.recording.source}: the column 'question' has {questions:,} values, and "
                "each would get a model of its own. If it holds the items' text, rename it."
            )

    def read_truth(self, source: sources.Source, what: str) -> Truth:
        """With each label under the question that it answers."""
        truth = sources.read_truth(source, what, keep_empty=self.kind_class.empty_is_response)
        asked, named = self.recording.templates.names, {name for _, name in truth}
        # Unless the responses name questions too, such a column is only the items' text.
        is_unnamed = named == {sdk.DEFAULT_TEMPLATE} or asked == [sdk.DEFAULT_TEMPLATE]
        if not is_unnamed or named.intersection(asked):
            return truth
        found: dict[tuple[str, str], str] = {}
        for (item, _), label in truth.items():
            for name in asked if len(asked) == 1 else self._questions_of.get(item, ()):
                is_shared = len(asked) > 1 and len(self._questions_of[item]) > 1
                if is_shared or found.setdefault((item, name), label) != label:
                    raise sdk.InputError(
                        f"{sources.name_of(source, what)}: item {item!r} has several questions. "
                        "Name them in a 'question' column, both here and in the responses."
                    )
        return found

    def studies(self, columns: Sequence[str], truth: Truth) -> list[Study]:
        """`columns` are those that aggregators read. `truth` may name options that nobody chose."""
        recording = self.recording
        rows = recording.first_responses(keep_empty=self.kind_class.empty_is_response)
        templates = recording.templates
        found = []
        for code, name in enumerate(templates.names):
            is_single = len(templates.names) == 1
            own = rows if is_single else rows[templates.codes[rows] == code]
            mentioned = recording.items.codes[slice(None) if is_single else templates.codes == code]
            true_labels = {it for (_, of), it in truth.items() if of == name}
            found.append(self._study(name, own, mentioned, columns, true_labels))
        return found

    @cached_property
    def _questions_of(self) -> dict[str, list[str]]:
        items, templates = self.recording.items, self.recording.templates
        found: dict[str, list[str]] = {}
        for pair in np.unique(items.codes * len(templates.names) + templates.codes).tolist():
            item, template = divmod(pair, len(templates.names))
            found.setdefault(sources.as_text(items.names[item]), []).append(
                templates.names[template]
            )
        return found

    def _study(
        self,
        name: str,
        rows: sdk.IntArray,
        mentioned: sdk.IntArray,
        columns: Sequence[str],
        true_labels: set[str],
    ) -> Study:
        recording, labels = self.recording, self.recording.labels.codes[rows]
        used = np.flatnonzero(np.bincount(labels, minlength=1))
        said = [recording.labels.names[at] for at in used.tolist()]
        kind = self._kind(name, said, true_labels)
        is_asked = np.bincount(mentioned, minlength=len(recording.items.names)) > 0
        items = list(compress(recording.items.names, is_asked.tolist()))
        cells = self._cells_of(items, [*dict.fromkeys([*kind.show, *columns])])
        classes, item_rows = (
            _Classes(kind.classes),
            (np.cumsum(is_asked) - 1)[recording.items.codes[rows]],
        )

        # Most labels mean the same for any item, and are parsed once.
        standard = np.full(len(recording.labels.names), -1)
        for at, label in zip(used.tolist(), said, strict=True) if not kind.form_columns else ():
            with suppress(sdk.InvalidResponseError):
                standard[at] = classes.label_of(kind.parse(label, dict.fromkeys(kind.show, "")))
        parsed = standard[labels]
        for at in np.flatnonzero(parsed < 0).tolist():
            try:
                label = recording.labels.names[labels[at]]
                parsed[at] = classes.label_of(
                    kind.parse(label, cells[item_rows[at]] if cells else {})
                )
            except sdk.InvalidResponseError as error:
                place = "line" if sources.is_file(self._responses) else "row"
                line = recording.lines[int(rows[at])]
                raise sdk.InputError(f"{recording.source}, {place} {line}: {error}") from None
        evidence = sdk.Evidence(
            questions=np.arange(len(items)),
            rows=item_rows,
            workers=recording.workers.codes[rows],
            labels=parsed,
            classes=classes.values,
            worker_count=len(recording.workers.names),
            kind=kind,
            read_cells=(lambda: cells) if cells else None,
        )
        return Study(name, kind, items, evidence)

    def _kind(self, name: str, said: list[str], true_labels: set[str]) -> sdk.QuestionKind:
        known = set(map(sdk.fold_label, said)) if true_labels else set()
        truths = {sdk.fold_label(it): it for it in sorted(true_labels)}
        unsaid = [label for folded, label in truths.items() if folded not in known]
        place, is_listed = self.recording.source, "options" in self._options
        if self.kind_class.scale == "ordinal":
            # A truth between two points, such as a mean of experts, must not become a point.
            unsaid = [it for it in unsaid if sdk.fold_label(it).lstrip("-").isdecimal()]
        inferred: Mapping[str, JsonValue] = {}
        try:
            inferred = self.kind_class.options_for(said + unsaid)
        except sdk.InputError as error:
            if not is_listed:
                raise sdk.InputError(f"{place}: {error}") from None
        is_apart = len(unsaid) == len(truths) > 1 and len(said) > 1
        if is_apart and self.kind_class.is_categorical and "options" in inferred and not is_listed:
            raise sdk.InputError(
                f"{place}: no label here, such as {said[0]!r:.80}, is among the true answers, "
                f"such as {unsaid[0]!r:.80}. Spell them the same in both."
            )
        options = {"prompt": name, "show": [], **inferred, **self._options}
        return host.validate(self.kind_class, options, place)

    def _cells_of(self, items: list[Any], columns: Sequence[str]) -> list[sdk.Cells]:
        """Items that nobody was asked about are added to `items`."""
        if not columns and self._items is None:
            return []
        if self._items is None and isinstance(self._responses, tuple | np.ndarray):
            raise sdk.InputError(f"Give the items too, with the column {columns[0]!r}.")
        given = (
            sources.read_cells(self._responses, columns, "responses")
            if self._items is None
            else sources.read_cells(self._items, columns, "items")
        )
        by_text, asked = {sources.as_text(it): it for it in given}, set(map(sources.as_text, items))
        for missing in sorted(asked - by_text.keys())[:1]:
            raise sdk.InputError(
                f"Item {missing!r} has responses, but no row among the items. Add it."
            )
        items += [item for text, item in by_text.items() if text not in asked]
        return [given[by_text[sources.as_text(item)]] for item in items]


class _Classes:
    def __init__(self, known: Sequence[JsonValue]) -> None:
        self.values = list(known)

    @cached_property
    def _labels(self) -> dict[str, int]:
        return {encode_value(value): label for label, value in enumerate(self.values)}

    def label_of(self, value: JsonValue) -> int:
        label = self._labels.setdefault(encode_value(value), len(self.values))
        if label == len(self.values):
            self.values.append(value)
        return label
