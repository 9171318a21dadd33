"""Charts side by side, as SVG."""

import math
from html import escape

LABELS, PANEL, LINE, PLOT = 215, 215, 34, 350
OURS = "#0969da"


def bars(title: str, names: list[str], panels: dict[str, list[float]]) -> str:
    """Each panel has a value for each name."""
    width, height = LABELS + PANEL * len(panels), 72 + LINE * len(names)
    parts = [f'<text x="12" y="{82 + LINE * row}">{escape(name)}</text>' for row, name in enumerate(names)]
    for column, (heading, values) in enumerate(panels.items()):
        left = LABELS + PANEL * column
        parts.append(f'<text x="{left}" y="54" fill="#57606a">{escape(heading)}</text>')
        for row, value in enumerate(values):
            length = max(1, round((PANEL - 75) * value / max(values)))
            colour = OURS if names[row].startswith("keysieve") else "#afb8c1"
            figure = f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
            parts.append(f'<rect x="{left}" y="{66 + LINE * row}" width="{length}" height="22" fill="{colour}"/>'
                         f'<text x="{left + length + 6}" y="{82 + LINE * row}">{figure}</text>')
    return svg(title, width, height, parts)


def lines(title: str, axis: str, xs: list[int], panels: dict[str, dict[str, list[float | None]]]) -> str:
    """Both axes are logarithmic. Each panel has the same lines, with a value or None for each of `xs`."""
    parts = []
    for column, (heading, series) in enumerate(panels.items()):
        left, bottom = 60 + (PLOT + 80) * column, 66 + PLOT * 2 // 3
        powers = [math.log10(max(value, 0.1)) for row in series.values() for value in row if value is not None]
        low, high = math.floor(min(powers)), math.ceil(max(powers))

        def x_of(x: float) -> int:
            return round(left + PLOT * math.log(x / xs[0]) / math.log(xs[-1] / xs[0]))

        def y_of(y: float) -> int:
            return round(bottom - (bottom - 66) * (math.log10(max(y, 0.1)) - low) / (high - low))

        parts.append(f'<text x="{left}" y="54" fill="#57606a">{escape(heading)}</text>'
                     f'<text x="{left}" y="{bottom + 38}" fill="#57606a">{escape(axis)}</text>')
        parts += [f'<path d="M{left} {y_of(y)}h{PLOT}" stroke="#d8dee4"/>'
                  f'<text x="{left - 6}" y="{y_of(y) + 4}" text-anchor="end">{y:,g}</text>'
                  for y in (10.0 ** power for power in range(low, high + 1))]
        parts += [f'<text x="{x_of(10 ** power)}" y="{bottom + 18}" text-anchor="middle">{10 ** power:,}</text>'
                  for power in range(math.ceil(math.log10(xs[0])), int(math.log10(xs[-1])) + 1)]
        for number, (name, row) in enumerate(series.items()):
            colour = OURS if name.startswith("keysieve") else "#cf222e" if number == 0 else "#6e7781"
            style = f'fill="none" stroke="{colour}" stroke-width="2"' + ' stroke-dasharray="5 4"' * ("cold" in name)
            points = " ".join(f"{x_of(x)},{y_of(y)}" for x, y in zip(xs, row) if y is not None)
            parts.append(f'<polyline points="{points}" {style}/>')
            if column == 0:
                place = 12 + sum(50 + 7 * len(earlier) for earlier in list(series)[:number])
                parts.append(f'<path d="M{place} {bottom + 62}h24" {style}/>'
                             f'<text x="{place + 30}" y="{bottom + 66}">{escape(name)}</text>')
    return svg(title, (PLOT + 80) * len(panels), 146 + PLOT * 2 // 3, parts)


def svg(title: str, width: int, height: int, parts: list[str]) -> str:
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
        f'<text x="12" y="24" font-weight="bold">{escape(title)}</text>', *parts, "</svg>\n"])
