"""A campaign as written, with every file read and checked and nothing yet stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crowdpilot import sdk
from crowdpilot.campaign import media, vetting
from crowdpilot.campaign.attachments import Attachments, read_attachments
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.campaign.retainer import with_shared_pool
from crowdpilot.campaign.spec import read_document
from crowdpilot.campaign.track_records import read_track_records
from crowdpilot.campaign.trust import GENERATED
from crowdpilot.host import Host
from crowdpilot.sdk.recordings import check_key
from crowdpilot.sdk.tables import as_name, read_table

MAX_ITEMS = 5_000_000


@dataclass(frozen=True)
class Draft:
    lineup: Lineup
    #: Cells by item id, in the file's order.
    items: Mapping[str, sdk.Cells]
    earlier_responses: Sequence[sdk.RecordedResponse]
    attachments: Attachments
    track_records: Mapping[str, Sequence[float]]


def read_draft(plugins: Host, path: Path) -> Draft:
    return draft_from(plugins, read_document(path), path.resolve().parent, str(path))


def draft_from(plugins: Host, document: Mapping[str, Any], folder: Path, source: str) -> Draft:
    document = with_shared_pool(document, folder, source, read_document)
    lineup = Lineup(plugins, document, folder, source)
    vetting.check(lineup)
    for column in lineup.secret_columns.intersection(
        it for stage in lineup.chain for it in stage.shown
    ):
        raise sdk.InputError(
            f"{source}: column {column!r} holds right answers. Take it out of 'show'."
        )
    for column in lineup.secret_columns.intersection(
        it for stage in lineup.chain for it in stage.read_by_plugins
    ):
        raise sdk.InputError(
            f"{source}: column {column!r} holds right answers, so no plugin may read it."
        )
    path = lineup.spec.items
    if path is None:
        items = {}
    elif path.is_dir():
        items = _read_folder(lineup, path)
    else:
        items = read_items(path, [*lineup.columns, *sorted(lineup.secret_columns)])
    vetting.check_items(lineup, items, str(path))
    for stage in lineup.chain:
        known = sum(1 for _ in stage.gold_in(items, str(path)))
        if items and stage.gold_columns and known in (0, len(items) * len(stage.kinds)):
            problem = "has an answer for every item" if known else "is empty"
            raise sdk.InputError(
                f"{path}: the gold column {problem}. Fill it in for some items only."
            )
    earlier, records = lineup.spec.earlier_responses, lineup.spec.trust.earlier_workers
    return Draft(
        lineup,
        items,
        _read_earlier(earlier, lineup, items) if earlier else [],
        read_attachments(lineup, next(iter(items.values()), lineup.columns)),
        read_track_records(records) if records else {},
    )


def _read_folder(lineup: Lineup, path: Path) -> dict[str, sdk.Cells]:
    column = media.FILE_COLUMN
    if set(lineup.columns) != {column} or not all(kind.media for kind in lineup.kinds.values()):
        raise sdk.InputError(
            f"{lineup.source}: 'items' is a folder, so each question needs show = [\"{column}\"] "
            f'and media = {{ {column} = "image" }}, or "audio" or "video".'
        )
    return media.folder_items(path)


def read_items(path: Path, columns: Sequence[str]) -> dict[str, sdk.Cells]:
    """Rows by id. Without an `id` column, rows are numbered from 1."""
    table = read_table(path, required=columns, optional=["id"])
    id_column = next((name for name in table.columns if name.casefold() == "id"), None)
    items: dict[str, sdk.Cells] = {}
    lines: dict[str, int] = {}
    for line, row in table.rows:
        cells = dict(zip(table.columns, row, strict=True))
        key = as_name(cells[id_column]) if id_column else str(len(items) + 1)
        check_key(key, "id", path, line)
        if lines.setdefault(key, line) != line:
            raise sdk.InputError(
                f"{path}, line {line}: id {key!r} is already used on line {lines[key]}. "
                "Give each row its own id."
            )
        if len(items) == MAX_ITEMS:
            raise sdk.InputError(f"{path}: over {MAX_ITEMS:,} items. Split it into campaigns.")
        items[key] = cells
    return items


def _read_earlier(
    path: Path, lineup: Lineup, items: Mapping[str, sdk.Cells]
) -> list[sdk.RecordedResponse]:
    kinds = lineup.kinds
    items_file = lineup.spec.items.name if lineup.spec.items else "an items file"
    may_be_empty = {name for name, kind in kinds.items() if kind.empty_is_response}
    responses = [
        each if each.label else each._replace(label=sdk.NONE_OF_THESE)
        for each in sdk.read_responses(
            path, next(iter(kinds)) if len(kinds) == 1 else "", keep_skips=True
        )
        if (each.label or each.template in may_be_empty)
        and (each.item in items or not each.item.endswith(GENERATED))
    ]
    for response in responses:
        place = f"{path}, line {response.line}"
        if response.item not in items:
            raise sdk.InputError(
                f"{place}: item {response.item!r} is not in {items_file}. "
                "Add it there, or remove its responses."
            )
        if response.template not in kinds:
            raise sdk.InputError(
                f"{place}: a 'question' column must name one of the campaign's questions. "
                f"{sdk.suggest(response.template, kinds)}"
            )
        try:
            kinds[response.template].parse(response.label, items[response.item])
        except sdk.InvalidResponseError as error:
            raise sdk.InputError(f"{place}: {error}") from None
    return responses
