"""The peers' times as an SVG chart: a row for each job, and a dot for each side."""

from html import escape
from math import log10

_COLOURS = {"exprser": "#1a7f64", "DuckDB": "#d9a441", "PySpark": "#b5443c"}
_TICKS = (0.03, 0.1, 0.3, 1, 3, 10)
_LEFT, _TOP, _ROW, _DECADE = 200, 40, 20, 160


def _x(seconds):
    return round(_LEFT + _DECADE * log10(seconds / _TICKS[0]))


def _dot(side, x, y):
    return f'<circle cx="{x}" cy="{y}" r="5" fill="{_COLOURS.get(side, "#9aa4ae")}"/>'


def _text(text, x, y, anchor):
    return f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}">{escape(text)}</text>'


def dots(times):
    """`times` has the seconds of each side, by job. The scale is logarithmic."""
    bottom, parts = _TOP + _ROW * len(times), []
    for tick in _TICKS:
        parts.append(f'<path d="M{_x(tick)} {_TOP - 10}V{bottom - 10}" stroke="#ddd"/>')
        parts.append(_text(f"{tick} s", _x(tick), bottom, "middle"))
    for at, side in enumerate(next(iter(times.values()))):
        x = _LEFT + 110 * at
        parts += _dot(side, x, 14), _text(side, x + 10, 14, "start")
    for at, (job, sides) in enumerate(times.items()):
        y = _TOP + _ROW * at
        parts.append(_text(job, _LEFT - 14, y, "end"))
        parts += [_dot(side, _x(seconds), y) for side, seconds in sides.items()]
    frame = f'width="680" height="{bottom + 16}" font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
