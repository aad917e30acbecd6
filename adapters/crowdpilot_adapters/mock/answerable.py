"""Whether a simulated crowd can answer a campaign."""

from collections.abc import Mapping

from crowdpilot import sdk
from crowdpilot_adapters.mock.crowd import CrowdOptions
from crowdpilot_adapters.mock.widgets import WIDGETS


def check_answerable(
    crowd: CrowdOptions, templates: Mapping[str, sdk.QuestionKind], items: Mapping[str, sdk.Cells]
) -> None:
    for name in () if isinstance(crowd.truth, str) else crowd.truth.keys() - templates.keys():
        raise sdk.InputError(
            f"[market] truth: no question is called {name!r}. {sdk.suggest(name, templates)}"
        )
    for name, kind in templates.items():
        if (widget := kind.form(next(iter(items.values()), {})).widget) not in ("choice", *WIDGETS):
            raise sdk.InputError(
                f"The mock crowd cannot fill in a {widget!r} widget, which {name!r} has."
            )
        column = crowd.truth_column(name)
        for key, cells in items.items() if column else ():
            try:
                if text := cells[column].strip():
                    kind.parse_answer(text, cells)
            except sdk.InvalidResponseError as error:
                raise sdk.InputError(f"Item {key!r}, column {column!r}: {error}") from None
    for key, cells in items.items() if (column := crowd.comparing.merit) else ():
        try:
            crowd.comparing.given_merit(cells)
        except ValueError:
            raise sdk.InputError(
                f"Item {key!r}, column {column!r}: {cells[column]!r:.80} is not a merit. Give a "
                "number from 0 to 1, or name another column under [market.comparing]."
            ) from None
