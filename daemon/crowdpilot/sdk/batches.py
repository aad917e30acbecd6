"""Answers as Mechanical Turk gives them: form fields, and the Requester site's batch results."""

import json
from collections.abc import Iterable, Iterator, Mapping

from crowdpilot.sdk.errors import InputError, suggest
from crowdpilot.sdk.questions import SEPARATOR
from crowdpilot.sdk.tables import Table, as_name

BATCH_COLUMNS = ("HITId", "WorkerId", "AssignmentStatus")


def join_fields(controls: Iterable[tuple[str, str]]) -> dict[str, str]:
    """One text for each field, from the names and values that a page's controls sent.

    A question's boxes are named `KEY`, and the one with no value skips it. A control that is typed
    in is sent even when untouched, so it is named `KEY-typed`, and a blank one leaves `KEY` out.
    """
    ticked: dict[str, list[str]] = {}
    typed: dict[str, list[str]] = {}
    for name, value in controls:
        key = name.removesuffix("-typed")
        # Browsers send a line break as two characters, but count it as one.
        (ticked if key == name else typed).setdefault(key, []).append(value.replace("\r\n", "\n"))
    fields = {key: SEPARATOR.join(each) if all(each) else "" for key, each in ticked.items()}
    for key, texts in typed.items():
        if fields.get(key) == "":
            continue
        if all(map(str.strip, texts)):
            fields[key] = SEPARATOR.join([*ticked.get(key, ()), *texts])
        else:
            fields.pop(key, None)
    return fields


def form_answers(fields: Mapping[str, str]) -> dict[str, str]:
    """The fields of a submitted form, with crowd-form's one JSON field unpacked into its own."""
    try:
        (packed,) = json.loads(fields["taskAnswers"])
        return dict(_unpack(packed, ""))
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError):
        return dict(fields)


def _unpack(group: Mapping[str, object], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in group.items():
        if not isinstance(value, dict):
            yield (
                prefix + name,
                value if isinstance(value, str) else "" if value is None else json.dumps(value),
            )
        elif all(isinstance(each, bool) for each in value.values()):
            # Radio buttons and checkboxes come as a flag for each option.
            yield prefix + name, SEPARATOR.join(it for it, ticked in value.items() if ticked)
        else:
            yield from _unpack(value, f"{prefix}{name}.")


def _fold_flags(fields: Mapping[str, str]) -> dict[str, str]:
    """Join true and false columns such as `mood.glad` and `mood.sad` into one field, `mood`."""
    groups: dict[str, dict[str, bool]] = {}
    for name, text in fields.items():
        if "." in name and text.casefold() in ("true", "false"):
            group, _, option = name.partition(".")
            groups.setdefault(group, {})[option] = text.casefold() == "true"
    groups = {name: options for name, options in groups.items() if len(options) > 1}
    others = {name: text for name, text in fields.items() if name.partition(".")[0] not in groups}
    return others | dict(_unpack(groups, ""))


def batch_rows(table: Table, answer: str | None) -> list[tuple[int, list[str]]]:
    """Each assignment's item, question, worker and label. Rejected work counts as a skip."""
    item_column = next((name for name in table.columns if name.casefold() == "input.id"), "HITId")
    prefixed = (name for name in table.columns if name.casefold().startswith("answer."))
    answer_columns = {name: name.partition(".")[2] for name in prefixed}
    assignments = []
    for line, row in table.rows:
        cells = dict(zip(table.columns, row, strict=True))
        fields = {field: cells[column] for column, field in answer_columns.items()}
        kept = cells["AssignmentStatus"].strip().casefold() != "rejected"
        assignments.append(
            (
                line,
                cells[item_column],
                cells["WorkerId"],
                _fold_flags(form_answers(fields)) if kept else {},
            )
        )
    names = list(dict.fromkeys(name for *_, fields in assignments for name in fields))
    if not names:
        raise InputError(
            f"{table.path}: there is no 'Answer.' column with unrejected work. Export the batch "
            "again."
        )
    field = answer.removeprefix("Answer.") if answer else names[0]
    if field not in names or (answer is None and len(names) > 1):
        problem = (
            f"no answer field is called {field!r}" if answer else "there are several answer fields"
        )
        raise InputError(
            f"{table.path}: {problem}. Name one with --answer. {suggest(answer or '', names)}"
        )
    return [
        (line, [as_name(item), "", as_name(worker), fields.get(field, "").strip()])
        for line, item, worker, fields in assignments
    ]
