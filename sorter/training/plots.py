"""Line plots, as SVG or PNG. The only module that imports matplotlib."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

_PANEL_INCHES = (5.2, 4.0)
_MOST_DOTS = 30


@dataclass(frozen=True, slots=True)
class Series:
    """A `y` of NaN leaves a gap."""

    label: str
    x: Sequence[float]
    y: Sequence[float]


@dataclass(frozen=True, slots=True)
class Mark:
    """A point to notice, such as the one recommended."""

    label: str
    x: float
    y: float


@dataclass(frozen=True, slots=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    lines: Sequence[Series]
    marks: Sequence[Mark] = ()
    x_is_share: bool = False
    y_is_share: bool = False
    """A share runs from 0 to 1, and is shown as a percentage."""


def write_plots(path: Path, *plots: Plot) -> None:
    """Side by side in one picture. `path` ends in .svg or .png."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(render(plots, path.suffix[1:]))


def render(plots: Sequence[Plot], format: str = "svg") -> bytes:
    picture = io.BytesIO()
    # Labels hold users' names: a dollar sign starts no formula, and the viewer's fonts draw what matplotlib's lack.
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(_PANEL_INCHES[0] * len(plots), _PANEL_INCHES[1]), layout="constrained")
        for number, plot in enumerate(plots, 1):
            _draw(figure.add_subplot(1, len(plots), number), plot)
        figure.savefig(picture, format=format, dpi=120)
    return picture.getvalue()


def _draw(axes: Axes, plot: Plot) -> None:
    for line in plot.lines:
        axes.plot(line.x, line.y, marker="." if len(line.x) <= _MOST_DOTS else "")
    for number, mark in enumerate(plot.marks):
        axes.plot(mark.x, mark.y, "osD^"[number % 4], color="black", fillstyle="none", markersize=9)
    labels = [line.label for line in plot.lines] + [mark.label for mark in plot.marks]
    if len(labels) > 1:
        below = (0.5, -0.2)  # Inside the axes, it may hide the very point that it names.
        axes.legend(list(axes.lines), labels, loc="upper center", bbox_to_anchor=below, ncols=3, fontsize="small")
    axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label)
    axes.grid(alpha=0.3)
    for axis, is_share in ((axes.xaxis, plot.x_is_share), (axes.yaxis, plot.y_is_share)):
        if is_share:
            axis.set_major_formatter(PercentFormatter(1))
