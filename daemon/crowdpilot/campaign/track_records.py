"""Workers' skill from an earlier campaign, read from its workers.csv."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from crowdpilot import sdk
from crowdpilot.sdk.recordings import check_key
from crowdpilot.sdk.tables import as_name, read_table

#: Another task is only a guide to this one, so no record outweighs this many new responses.
MOST_REMEMBERED = 30


def read_track_records(path: Path) -> dict[str, list[float]]:
    """By worker, how many responses to count as right and as wrong."""
    table, records = read_table(path, ["worker", "responses", "skill"]), {}
    for line, row in table.rows:
        worker, responses, skill = (
            as_name(row[table.columns.index(name)]) for name in ("worker", "responses", "skill")
        )
        check_key(worker, "worker", path, line)
        if not skill:
            continue
        try:
            weight, share = min(_count(responses), MOST_REMEMBERED), float(skill.replace(",", "."))
        except ValueError:
            weight, share = -1, 0.0
        if not (weight >= 0 and 0 <= share <= 1):
            raise sdk.InputError(
                f"{path}, line {line}: 'responses' must be a count and 'skill' from 0 to 1, "
                f"as in an exported workers.csv, but they are {responses!r:.40} and {skill!r:.40}."
            )
        records[worker] = [weight * share, weight * (1 - share)]
    return records


def _count(text: str) -> int:
    """A spreadsheet may have set the thousands apart, or added a point and zeros."""
    return int(re.sub(r"(?<=\d)[,.'\s](?=\d{3}\b)", "", re.sub(r"[.,]00?$", "", text)))


def track_record_of(
    records: Mapping[str, Sequence[float]], workers: Iterable[str]
) -> sdk.FloatArray | None:
    if not records:
        return None
    return np.array([records.get(each, (0, 0)) for each in workers], np.float64).reshape(-1, 2)
