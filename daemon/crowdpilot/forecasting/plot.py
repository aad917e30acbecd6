"""Curves with bands, in one style. It knows nothing of campaigns, so benchmarks can use it too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import StrMethodFormatter

#: Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
_INK, _FAINT, _GRID = "#1F2933", "#616E7C", "#E4E7EB"


@dataclass(frozen=True)
class Series:
    x: Sequence[float]
    y: Sequence[float]
    #: The edges of its band, if it has one.
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    #: Named series get a legend.
    name: str = ""


@dataclass(frozen=True)
class Panel:
    label: str
    series: Sequence[Series]
    is_share: bool = False
    #: Named heights to rule across it.
    levels: Mapping[str, float] = field(default_factory=dict)


def draw(
    path: Path,
    panels: Sequence[Panel],
    *,
    title: str,
    x_label: str,
    caption: str = "",
    marks: Mapping[str, float] | None = None,
) -> None:
    """Stack the panels, the first largest, over one axis. `marks` are named places along it."""
    heights = [3.6, *[2.0] * (len(panels) - 1)]
    # A figure of its own needs no display, and leaves the caller's pyplot alone.
    figure = Figure(
        figsize=(8, sum(heights) + 1.2),
        dpi=150,
        layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.15),
    )
    grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)
    for axes, panel in zip(grid[:, 0], panels, strict=True):
        _draw_panel(axes, panel)
        for place in (marks or {}).values():
            axes.axvline(place, color=_FAINT, linewidth=1, linestyle=(0, (4, 3)))
    top, bottom = grid[0, 0], grid[-1, 0]
    for name, place in (marks or {}).items():
        top.annotate(
            name,
            (place, 0),
            (-4, 6),
            xycoords=top.get_xaxis_transform(),
            textcoords="offset points",
            rotation=90,
            ha="right",
            color=_FAINT,
            fontsize=9,
        )
    bottom.set_xlabel(x_label, color=_INK)
    bottom.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    top.set_title(title, loc="left", pad=24, color=_INK, weight="bold", size=14, parse_math=False)
    top.annotate(
        caption, (0, 1), (0, 9), "axes fraction", "offset points", color=_FAINT, fontsize=9
    )
    figure.savefig(path)


def _draw_panel(axes: Axes, panel: Panel) -> None:
    for at, each in enumerate(panel.series):
        colour = _COLOURS[at % len(_COLOURS)]
        if each.low:
            axes.fill_between(each.x, each.low, each.high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(each.x, each.y, "o-", color=colour, linewidth=2, markersize=4, label=each.name)
    for name, height in panel.levels.items():
        axes.axhline(height, color=_INK, linewidth=1, linestyle=":")
        axes.annotate(
            name,
            (0, height),
            (4, 4),
            xycoords=axes.get_yaxis_transform(),
            textcoords="offset points",
            color=_INK,
            fontsize=9,
        )
    if panel.is_share:
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))
    else:
        axes.set_ylim(bottom=0)
    if any(each.name for each in panel.series):
        axes.legend(frameon=False, loc="lower right")
    axes.set_ylabel(panel.label, color=_INK)
    axes.grid(axis="y", color=_GRID)
    axes.set_axisbelow(True)
    axes.tick_params(colors=_FAINT, length=0, pad=6)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_FAINT)
