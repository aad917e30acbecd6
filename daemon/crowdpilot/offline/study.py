"""Recorded responses as evidence: one study for each question that they answer."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from pydantic import JsonValue

from crowdpilot import host, sdk
from crowdpilot.loop.board import encode_value
from crowdpilot.offline import sources
from crowdpilot.reports.findings import Finding


@dataclass(frozen=True)
class Study:
    question: str
    kind: sdk.QuestionKind
    items: Sequence[Any]
    evidence: sdk.Evidence

    def answers_from(
        self, truth: Mapping[tuple[str, str], str], source: str
    ) -> dict[int, JsonValue]:
        """By row, the true answers in their standard form."""
        only = {name for _, name in truth} == {sdk.DEFAULT_TEMPLATE}
        name, found = sdk.DEFAULT_TEMPLATE if only else self.question, {}
        for row, item in enumerate(self.items) if truth else ():
            if (label := truth.get((sources.as_text(item), name))) is not None:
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
        beliefs = model.infer(evidence).with_gold(evidence)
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

    def studies(self, columns: Sequence[str], truth: Mapping[tuple[str, str], str]) -> list[Study]:
        """`columns` are those that aggregators read. `truth` may name options that nobody chose."""
        recording = self.recording
        rows = recording.first_responses(keep_empty=self.kind_class.empty_is_response)
        templates = recording.templates
        found = []
        for code, name in enumerate(templates.names):
            is_single = len(templates.names) == 1
            own = rows if is_single else rows[templates.codes[rows] == code]
            mentioned = recording.items.codes[slice(None) if is_single else templates.codes == code]
            true_labels = {
                it for (_, of), it in truth.items() if of in (name, sdk.DEFAULT_TEMPLATE)
            }
            found.append(self._study(name, own, mentioned, columns, true_labels))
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
        unsaid = {sdk.fold_label(it): it for it in sorted(true_labels)}
        labels = said + [label for folded, label in unsaid.items() if folded not in known]
        place = self.recording.source
        try:
            inferred = self.kind_class.options_for(labels)
        except sdk.InputError as error:
            raise sdk.InputError(f"{place}: {error}") from None
        options = {"prompt": name, "show": [], **inferred, **self._options}
        return host.validate(self.kind_class, options, place)

    def _cells_of(self, items: list[Any], columns: Sequence[str]) -> list[sdk.Cells]:
        """Items that nobody was asked about are added to `items`."""
        if not columns and self._items is None:
            return []
        source = self._responses if self._items is None else self._items
        given = sources.read_cells(source, columns)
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
