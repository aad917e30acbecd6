"""Small values that several contracts share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, JsonValue, ValidationInfo

IntArray: TypeAlias = NDArray[np.int64]
FloatArray: TypeAlias = NDArray[np.float64]
BoolArray: TypeAlias = NDArray[np.bool_]
Cells: TypeAlias = Mapping[str, str]
#: A table of a campaign file.
Table: TypeAlias = Mapping[str, JsonValue]

MAX_CENTS = 100_000_000_000
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_money(amount: object) -> int:
    """Turn an amount such as "0.20" into cents, refusing to round."""
    if not re.fullmatch(r"\d{1,12}(\.\d{1,20})?|\.\d{1,20}", text := str(amount).strip()):
        raise ValueError(f'{amount!r} is not an amount of money; write it like "1500.00"')
    cents = Decimal(text) * 100
    if cents % 1:
        raise ValueError(f"{amount!r} is not a whole number of cents")
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError(f"the dot in {amount!r} could mark thousands; write two decimals or none")
    if cents > MAX_CENTS:
        raise ValueError(f"{amount!r} is above the limit of {format_money(MAX_CENTS)}")
    return int(cents)


def format_money(cents: int) -> str:
    return f"{Decimal(cents) / 100:.2f}"


def parse_duration(duration: object) -> float:
    """Turn a duration such as "90m" into seconds."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd])", str(duration).strip())
    if not match or not float(match[1]):
        raise ValueError(f'{duration!r} is not a duration; write it like "90m", "2h" or "3d"')
    return float(match[1]) * _SECONDS_IN[match[2]]


def _beside_campaign_file(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "")) / path.expanduser()


#: Option types. Money is written "0.20" and held in cents; a duration "2h", held in seconds.
Money = Annotated[int, BeforeValidator(parse_money)]
Duration = Annotated[float, BeforeValidator(parse_duration)]
CampaignPath = Annotated[Path, AfterValidator(_beside_campaign_file)]


@dataclass(frozen=True, slots=True)
class Offer:
    """The terms on which one place is bought."""

    reward_cents: int
    page_size: int
    #: How long a posting stays open, and how long a worker may hold a page.
    lifetime_seconds: float
    work_seconds: float
    #: Its name under `[markets]`. Empty for `[market]`.
    market: str = ""
    #: How long a full page takes, as measured or else as stated. None if neither.
    expected_seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Bonus:
    """Extra pay. It is paid once per worker and purpose, however often it is requested."""

    worker: str
    cents: int
    purpose: str


@dataclass(frozen=True, slots=True)
class Exclusion:
    """A request to give a worker no more work. What they have done is still paid."""

    worker: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What any controller, router or policy may return beside its own result."""

    #: Handed back on the next call. None keeps the last state.
    state: JsonValue = None
    bonuses: Sequence[Bonus] = ()
    exclusions: Sequence[Exclusion] = ()
