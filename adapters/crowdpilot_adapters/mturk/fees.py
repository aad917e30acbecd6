"""MTurk's fees. It reports no charges, so these are what the ledger books."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

#: From ten assignments the fee doubles, and a HIT made with fewer can never reach ten.
MOST_ASSIGNMENTS = 9

#: In production and in AWS's sandbox.
_MASTERS = {"2F1QJWKUDD8XADTFD2Q0G6UTO95ALH", "2ARFPLSP75KLA8M8DH1HTEQVJT3SY6"}


def assignment_cost(
    reward_cents: int, assignments: int, requirements: Iterable[Mapping[str, Any]]
) -> int:
    masters = any(
        each["QualificationTypeId"] in _MASTERS and each["Comparator"] != "DoesNotExist"
        for each in requirements
    )
    return _with_fee(reward_cents, 20 + 20 * (assignments > MOST_ASSIGNMENTS) + 5 * masters)


def bonus_cost(cents: int) -> int:
    return _with_fee(cents, 20)


def cents_of(dollars: str) -> int:
    return int(Decimal(dollars) * 100)


def _with_fee(cents: int, percent: int) -> int:
    return cents + max((cents * percent + 50) // 100, 1)
