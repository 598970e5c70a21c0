"""The report's charts, as SVG."""

import io
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polygon_hf.evaluation.caveats import standing
from polygon_hf.evaluation.edges import EdgeHistory
from polygon_hf.record import DirectionScores, Record, direction

# By a score's standing against its baselines: the colour of a line, and of a background.
STRONG = {"above": "#2a8a4a", "level": "#d9a400", "below": "#c8352b", "unknown": "#8a94a0"}
PALE = {"above": "#c9ebd2", "level": "#fdf0bf", "below": "#f8cdc9", "unknown": "#e6eaf0"}
LABELLED = 6  # most languages whose polygon has room for numbers
NAMED_EDGES = 10


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": "polygon", "svg.fonttype": "none"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def polygon(languages: Sequence[str], scores: DirectionScores) -> bytes:
    """Each half of an edge shows the BLEU of the direction that ends there."""
    figure = Figure((4, 4 if len(languages) > 2 else 1.4))
    axes = figure.add_axes((0, 0, 1, 1))
    turn = np.pi if len(languages) == 2 else np.pi / 2 + np.pi / 4 * (len(languages) == 4)
    angles = turn - 2 * np.pi * np.arange(len(languages)) / len(languages)
    corners = dict(zip(languages, np.stack([np.cos(angles), np.sin(angles)], 1), strict=True))
    for pair in combinations(languages, 2):
        for a, b in (pair, pair[::-1]):
            bleu = scores.get(direction(a, b), {}).get("bleu")
            start, span = corners[a], corners[b] - corners[a]
            colour = "#ccc" if bleu is None else STRONG[standing(scores[direction(a, b)])]
            arrow = {"arrowstyle": "-|>", "color": colour, "lw": 3, "shrinkA": 0, "shrinkB": 19}
            axes.annotate("", tuple(start + span), tuple(start + span / 2), arrowprops=arrow)
            if bleu is not None and len(languages) <= LABELLED:
                box = {"fc": "white", "ec": "none", "pad": 1.5}
                x, y = start + 0.68 * span
                axes.text(x, y, f"{bleu:.1f}", ha="center", va="center", size=10, bbox=box, zorder=5)
    for code, (x, y) in corners.items():
        axes.scatter(x, y, 1100, "#1d3557", zorder=4)
        axes.text(x, y, code, color="white", ha="center", va="center", weight="bold", zorder=6, parse_math=False)
    low, high = np.min(list(corners.values()), 0) - 0.2, np.max(list(corners.values()), 0) + 0.2
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    axes.set_axis_off()
    return _svg(figure)


def curve(records: Sequence[Record], key: str, colours: Mapping[int, str]) -> bytes | None:
    """One line for each run that logged `key`."""
    figure = Figure((3.7, 2.4))
    axes = figure.add_axes((0.15, 0.19, 0.81, 0.77))
    for i, record in enumerate(records):
        if points := [(entry["minutes"], entry[key]) for entry in record.history if key in entry]:
            axes.plot(*zip(*points, strict=True), color=colours[i], marker="." if len(points) < 20 else "")
    if key.endswith("_rate"):
        axes.set_ylim(0, max(0.1, axes.get_ylim()[1]))
    return _by_minute(figure, axes)


def strengths(edges: Sequence[EdgeHistory]) -> bytes | None:
    """One line for each edge, with dots while a route taught it. The first few are named."""
    figure = Figure((5, 2.4))
    axes = figure.add_axes((0.11, 0.19, 0.62, 0.77))
    for i, edge in enumerate(edges):
        colour, label = (f"C{i}", edge.name) if i < NAMED_EDGES else ("#ccc", "")
        axes.plot(*zip(*edge.strengths.items(), strict=True), color=colour, label=label, zorder=-i)
        minutes = [minute for own in edge.taught.values() for minute in own if minute in edge.strengths]
        axes.scatter(minutes, [edge.strengths[minute] for minute in minutes], 14, colour)
    if edges:
        axes.set_ylim(bottom=0)
        figure.legend(loc="center right", frameon=False)
    return _by_minute(figure, axes)


def _by_minute(figure: Figure, axes: Axes) -> bytes | None:
    if not axes.lines:
        return None
    axes.set_xlabel("minutes")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return _svg(figure)
