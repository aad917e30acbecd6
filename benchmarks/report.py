"""How every benchmark ends."""

import sys
from collections.abc import Sequence
from typing import NoReturn

#: A figure's name, its value, its target in words, and whether that is met.
Figure = tuple[str, float, str, bool]


def report(figures: Sequence[Figure]) -> NoReturn:
    """Print each figure beside its target, and exit 1 if any falls short."""
    width = max(len(name) for name, *_ in figures)
    print()
    for name, figure, target, met in figures:
        shown = f"{figure:,.3f}" if abs(figure) < 1 else f"{figure:,.2f}"
        print(f"{name:<{width}} {shown:>11}   {'ok   ' if met else 'SHORT'} (target: {target})")
    sys.exit(0 if all(met for *_, met in figures) else 1)
