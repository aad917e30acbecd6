"""The files that `[site]` names. They are stored with the campaign, like the file itself."""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TypedDict

from crowdpilot import sdk
from crowdpilot.campaign import media
from crowdpilot.campaign.layout import Layout
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.sdk.formats import read_text
from crowdpilot.sdk.tables import as_name, read_table

MAX_QUIZ_ROWS = 100

_SCRIPT_OR_COMMENT = re.compile(
    r"<script\b.*?(</script|\Z)|<!--.*?(-->|\Z)", re.DOTALL | re.IGNORECASE
)


class Attachments(TypedDict, total=False):
    template: str
    #: Each row has the shown columns, and right answers under the questions' names.
    quiz: list[dict[str, str]]


def read_attachments(lineup: Lineup, columns: Collection[str]) -> Attachments:
    """`columns` are those of the items."""
    site, found = lineup.spec.site, Attachments()
    for key in "template", "quiz":
        if getattr(site, key) and any(kind.needs_workflow for kind in lineup.kinds.values()):
            raise sdk.InputError(
                f"{lineup.source}: a {key} shows one item at a time, and this question compares "
                f"several. Remove {key!r} from [site]."
            )
    if site.template:
        found["template"] = read_text(site.template)
        try:
            _check_template(lineup, found["template"], columns)
        except sdk.InputError as error:
            raise sdk.InputError(f"{site.template}: {error}") from None
    if site.quiz:
        found["quiz"] = _read_quiz(lineup, site.quiz.file)
    return found


def field_names(layout: Layout, questions: Collection[str]) -> dict[str, str]:
    """By question, the template's field that answers it: its namesake, or the only one."""
    if len(questions) == len(layout.fields) == 1:
        return dict(zip(questions, layout.fields, strict=True))
    return {name: name for name in questions}


def _check_template(lineup: Lineup, source: str, columns: Collection[str]) -> None:
    layout = Layout(source)
    for name in sorted(layout.placeholders.difference(lineup.shown)):
        if name in columns:
            raise sdk.InputError(f"it uses ${{{name}}}, so add {name!r} to 'show'.")
        # In a script, it may be JavaScript's own.
        if f"${{{name}}}" in _SCRIPT_OR_COMMENT.sub("", source):
            raise sdk.InputError(
                f"it uses ${{{name}}}, which is no column. {sdk.suggest(name, columns)}"
            )
    for question, field in field_names(layout, lineup.kinds).items():
        if field not in layout.fields:
            raise sdk.InputError(
                f"it has no field called {field!r}. Give each question the 'name' of its field. "
                + (sdk.suggest(field, layout.fields) if layout.fields else "")
            )
        values = layout.fields[field] or ()
        _check_answers(lineup.kinds[question].parse, values, {}, f"field {field!r}")


def _read_quiz(lineup: Lineup, path: Path) -> list[dict[str, str]]:
    if clash := set(lineup.shown).intersection(lineup.kinds):
        raise sdk.InputError(
            f"{path}: column {min(clash)!r} would hold the right answers, but it is shown. "
            "Give the question another name."
        )
    wanted = [*lineup.shown, *lineup.kinds]
    table, rows = read_table(path, wanted), dict[str, dict[str, str]]()
    for line, row in table.rows:
        every_cell = dict(zip(table.columns, row, strict=True))
        cells = {column: every_cell[column] for column in wanted}
        cells |= {name: as_name(cells[name]) for name in lineup.kinds}
        if not any(cells[name] for name in lineup.kinds):
            raise sdk.InputError(f"{path}, line {line}: there is no right answer. Add it.")
        for name, kind in lineup.kinds.items():
            _check_answers(kind.parse_answer, [cells[name]], cells, f"{path}, line {line}")
        if len(rows) == MAX_QUIZ_ROWS:
            raise sdk.InputError(f"{path}: over {MAX_QUIZ_ROWS} rows. Keep the quiz short.")
        rows[f"line {line}"] = cells
    media.check(rows, lineup.media, lineup.media_folder, str(path))
    return list(rows.values())


def _check_answers(
    parse: Callable[[str, sdk.Cells], object], answers: Iterable[str], cells: sdk.Cells, place: str
) -> None:
    for answer in filter(None, answers):
        try:
            parse(answer, cells)
        except sdk.InvalidResponseError as error:
            raise sdk.InputError(f"{place}: {error}") from None
