"""This module draws the critical path's ledger and the roofline as SVG, for notebooks.

They are images without scripts, so they also show where a saved notebook is only viewed.
"""

from __future__ import annotations

import base64
import html
import math
from collections.abc import Callable, Iterable
from typing import Any

from ._table import Table

WIDTH = 820
COLOURS = ("#2a68c8", "#d98300", "#00896b", "#b8559b")
RULE_COLOUR = "#dde1e7"
MOST_DOTS = 200
MOST_NAMED_DOTS = 8
LONGEST_LABEL = 44
# The edges of the roofline's plot. Its legend is on the right.
LEFT, RIGHT, TOP, BOTTOM = 56, 470, 28, 300


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    # XML cannot hold control characters, which a name from a profile can.
    words = html.escape("".join(c if c.isprintable() else "?" for c in words))
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'


def line(points: Iterable[tuple[float, float]], colour: str) -> str:
    spelt = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{spelt}" fill="none" stroke="{colour}" stroke-width="1.5"/>'


def dot(x: float, y: float, radius: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{colour}" opacity="0.65"/>'


def image(title: str, height: int, shapes: list[str]) -> str:
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
        f"{text(8, 16, title)}{''.join(shapes)}</svg>"
    )
    source = base64.b64encode(svg.encode()).decode()
    return f'<img alt="{title}" src="data:image/svg+xml;base64,{source}">'


def ledger(table: Table) -> str:
    rows = [row for row in table if row["percent"]]
    most = max((row["percent"] for row in rows), default=0)
    shapes = []
    for place, row in enumerate(rows):
        top, length = 28 + 22 * place, max(1, 440 * row["percent"] / most)
        shapes += [
            text(112, top + 12, row["class"], "end"),
            f'<rect x="120" y="{top}" width="{length:.1f}" height="16" fill="{COLOURS[0]}"/>',
            text(126 + length, top + 12, f"{row['percent']:.1f}%"),
        ]
    return image("Shares of the critical path", 32 + 22 * len(rows), shapes) if rows else ""


def log_axis(
    values: list[float], start: float, end: float
) -> tuple[list[float], Callable[[float], float]]:
    """Returns the powers of ten that enclose the values, and the position of a value."""
    low, high = math.floor(math.log10(min(values) / 1.1)), math.ceil(math.log10(max(values) * 1.1))
    marks = [10.0**power for power in range(low, high + 1)]
    return marks, lambda value: start + (end - start) * (math.log10(value) - low) / (high - low)


def intensity(tflops: float, gb_per_s: float) -> float:
    return 1000 * tflops / gb_per_s


def label_of(row: dict[str, Any]) -> str:
    """The row's first column says what it is, and the shapes tell one operator's rows apart."""
    first, value = next(iter(row.items()))
    label = value if isinstance(value, str) else f"{first} {'-' if value is None else value}"
    label = f"{label} {row.get('short_shapes') or ''}".strip()
    return label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"


def roofline(table: Table) -> str:
    rows = [row for row in table[:MOST_DOTS] if row["tflops"] and row["gb_per_s"]]
    if not rows:
        return ""
    peaks = table.tables["peaks"]
    peak: dict[Any, Any] = peaks[0] if len(peaks) == 1 else {}  # different GPUs share no roof
    types = list(dict.fromkeys(row.get("precision") for row in rows))
    colours = {kind: COLOURS[place % len(COLOURS)] for place, kind in enumerate(types)}
    roofs = {kind: peak[kind] for kind in types if peak.get(kind) and peak["gb_per_s"]}
    ridges = {kind: intensity(roof, peak["gb_per_s"]) for kind, roof in roofs.items()}
    spots = [(intensity(row["tflops"], row["gb_per_s"]), row["tflops"]) for row in rows]
    across, x = log_axis([*(spot[0] for spot in spots), *ridges.values()], LEFT, RIGHT)
    up, y = log_axis([*(spot[1] for spot in spots), *roofs.values()], BOTTOM, TOP)

    shapes = [text((LEFT + RIGHT) / 2, BOTTOM + 34, "FLOPs per byte", "middle")]
    for mark in across:
        shapes += [line([(x(mark), TOP), (x(mark), BOTTOM)], RULE_COLOUR)]
        shapes += [text(x(mark), BOTTOM + 16, f"{mark:g}", "middle")]
    for mark in up:
        shapes += [line([(LEFT, y(mark)), (RIGHT, y(mark))], RULE_COLOUR)]
        shapes += [text(LEFT - 8, y(mark) + 4, f"{mark:g}", "end")]
    for kind, roof in roofs.items():
        start = max(across[0], intensity(up[0], peak["gb_per_s"]))
        foot = x(start), y(roof * start / ridges[kind])
        shapes += [line([foot, (x(ridges[kind]), y(roof)), (RIGHT, y(roof))], colours[kind])]
    longest = max(row["gpu_ns"] for row in rows)
    for row, (flops_per_byte, tflops) in zip(rows, spots):
        radius = 3 + 11 * math.sqrt(row["gpu_ns"] / longest)
        shapes += [dot(x(flops_per_byte), y(tflops), radius, colours[row.get("precision")])]
    for place, kind in enumerate(types):
        label = f"{kind}, peak {roofs[kind]:g}" if kind in roofs else kind or "other types"
        shapes += [dot(RIGHT + 24, TOP + 20 * place + 8, 5, colours[kind])]
        shapes += [text(RIGHT + 36, TOP + 20 * place + 12, label)]
    largest = sorted(zip(rows, spots), key=lambda pair: -pair[0]["gpu_ns"])[:MOST_NAMED_DOTS]
    top = TOP + 20 * len(types) + 12
    for number, (row, (flops_per_byte, tflops)) in enumerate(largest, 1):
        top += 20
        shapes += [text(x(flops_per_byte), y(tflops) + 4, str(number), "middle")]
        shapes += [text(RIGHT + 20, top, f"{number}: {label_of(row)}")]
    title = "TFLOP/s of operators; a larger dot took more time"
    return image(title, max(BOTTOM + 44, top + 8), shapes)


# For each analysis that has a picture: what draws it, and the columns that it needs.
PICTURES = {
    "path": (ledger, {"class", "percent"}),
    "efficiency": (roofline, {"tflops", "gb_per_s", "gpu_ns"}),
}


def image_of(table: Table) -> str:
    """Returns an <img> element, or nothing if the table has no picture."""
    draw, needed = PICTURES.get(table._answer.analysis, (None, set()))
    return draw(table) if draw and needed <= set(table.columns) else ""
