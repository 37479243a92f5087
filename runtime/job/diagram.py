"""A job's graph as SVG, for a notebook. Records flow from top to bottom."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from html import escape

from exprser.tree import Step

from .operators import option

_WIDTH, _HEIGHT, _GAP = 190, 26, 18


def step_label(steps: Sequence[Step], position: int) -> str:
    step = steps[position]
    return f"{position + 1} {step.op}" + ("" if step.inputs else f" {option(step, 'name')!r}")


def svg(steps: Sequence[Step]) -> str:
    rows: list[int] = []
    corners: list[tuple[int, int]] = []
    filled: Counter[int] = Counter()
    for step in steps:
        row = max((rows[earlier] + 1 for earlier in step.inputs), default=0)
        column = max(filled[row], corners[step.inputs[0]][0] // (_WIDTH + _GAP) if row else 0)
        filled[row] = column + 1
        rows.append(row)
        corners.append((1 + column * (_WIDTH + _GAP), 1 + row * (_HEIGHT + _GAP)))
    edges, boxes = [], []
    for position, (step, (x, y)) in enumerate(zip(steps, corners, strict=True)):
        for from_x, from_y in (corners[earlier] for earlier in step.inputs):
            start, end = f"{from_x + _WIDTH // 2} {from_y + _HEIGHT}", f"{x + _WIDTH // 2} {y}"
            edges.append(f'<path d="M {start} L {end}" stroke="gray"/>')
        size = f'width="{_WIDTH}" height="{_HEIGHT}" rx="5"'
        boxes.append(f'<rect x="{x}" y="{y}" {size} fill="#eef4fa" stroke="gray"/>')
        boxes.append(f'<text x="{x + 8}" y="{y + 17}">{escape(step_label(steps, position))}</text>')
    right, bottom = (max(along) for along in zip(*corners, strict=True))
    frame = f'width="{right + _WIDTH + 1}" height="{bottom + _HEIGHT + 1}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} style="font: 12px monospace">'
    return "".join([head, *edges, *boxes, "</svg>"])
