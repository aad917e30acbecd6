"""Amounts, shares and durations as a reader would say them."""

from crowdpilot.forecasting.result import Interval

_UNITS = (("days", 86400, 2), ("h", 3600, 1.5), ("min", 60, 0))


def amount(spend: float, unit: str) -> str:
    return f"{spend / 100:,.2f}" if unit == "cents" else f"{spend:,.0f} responses"


def share_range(share: Interval) -> str:
    return f"{share.middle:.1%} ({share.low:.1%} to {share.high:.1%})"


def time_unit(seconds: float) -> tuple[str, int]:
    """The name and length of the unit that suits this duration."""
    return next((name, length) for name, length, least in _UNITS if seconds >= least * length)


def duration_range(seconds: Interval) -> str:
    name, length = time_unit(seconds.middle)
    low, middle, high = (figure(each / length) for each in seconds)
    return f"{middle} {name} ({low} to {high})"


def figure(value: float) -> str:
    """To two significant figures, or all of the whole ones."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.2g}"
