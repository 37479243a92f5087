"""The peers' times as an SVG bar chart."""

from html import escape

_COLOURS = {"exprser": "#1a7f64", "DuckDB": "#d9a441"}


def bars(times):
    """`times` has the seconds of each side, by job."""
    scale = 430 / max(seconds for sides in times.values() for seconds in sides.values())
    parts, y = [], 8
    for job, sides in times.items():
        y += 22
        parts.append(f'<text x="10" y="{y - 4}" font-weight="bold">{escape(job)}</text>')
        for side, seconds in sides.items():
            width, colour = seconds * scale, _COLOURS.get(side, "#9aa4ae")
            parts.append(f'<text x="140" y="{y + 12}" text-anchor="end">{escape(side)}</text>')
            parts.append(
                f'<rect x="148" y="{y + 2}" width="{width:.0f}" height="12" fill="{colour}"/>'
            )
            parts.append(f'<text x="{154 + width:.0f}" y="{y + 12}">{seconds:.2f} s</text>')
            y += 16
    frame = f'width="640" height="{y + 12}" font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
