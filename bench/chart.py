"""Bar charts side by side, as SVG."""

from html import escape

LABELS, PANEL, LINE = 215, 215, 34


def bars(title: str, names: list[str], panels: dict[str, list[float]]) -> str:
    """Each panel has a value for each name."""
    width, height = LABELS + PANEL * len(panels), 72 + LINE * len(names)
    parts = [f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
             f'<text x="12" y="24" font-weight="bold">{escape(title)}</text>']
    parts += [f'<text x="12" y="{82 + LINE * row}">{escape(name)}</text>' for row, name in enumerate(names)]
    for column, (heading, values) in enumerate(panels.items()):
        left = LABELS + PANEL * column
        parts.append(f'<text x="{left}" y="54" fill="#57606a">{escape(heading)}</text>')
        for row, value in enumerate(values):
            length = max(1, round((PANEL - 75) * value / max(values)))
            colour = "#0969da" if names[row].startswith("keysieve") else "#afb8c1"
            figure = f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
            parts.append(f'<rect x="{left}" y="{66 + LINE * row}" width="{length}" height="22" fill="{colour}"/>'
                         f'<text x="{left + length + 6}" y="{82 + LINE * row}">{figure}</text>')
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
            ' font-family="sans-serif" font-size="13" fill="#1f2328">\n' + "\n".join(parts) + "\n</svg>\n")
