"""Dollar strings and Amazon's fees, in whole cents."""

from decimal import Decimal

#: From this many assignments on, a HIT pays the higher fee.
LARGE_HIT = 10

_BASE_PERCENT = 20
_LARGE_HIT_PERCENT = 20
_MASTERS_PERCENT = 5


def to_cents(dollars: str) -> int:
    return int(Decimal(dollars) * 100)


def to_dollars(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"


def with_fee_cents(amount_cents: int, *, large: bool = False, masters: bool = False) -> int:
    percent = _BASE_PERCENT + large * _LARGE_HIT_PERCENT + masters * _MASTERS_PERCENT
    return amount_cents + max(1, (amount_cents * percent + 50) // 100)
