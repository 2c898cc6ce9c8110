"""Draw the first table of docs/performance.md as docs/speed.svg.

python -m benchmarks.chart
"""

from html import escape
from itertools import takewhile
from pathlib import Path

_DOCS = Path(__file__).parents[1] / "docs"
_LEFT, _WIDTH, _ROW = 120, 440, 22
_STYLE = "text{font:13px sans-serif;fill:#222}.title{font-weight:bold}"


def main() -> None:
    text = (_DOCS / "performance.md").read_text()
    lines = takewhile(bool, text[text.index("| Model and set |") :].splitlines()[2:])
    rows = [[cell.strip(" *") for cell in line.split("|")[1:4]] for line in lines]
    scale, y = _WIDTH / max(float(speed) for _, _, speed in rows), 24
    shapes = ['<text x="12" y="24">Hours of audio transcribed in an hour, on two cores</text>']
    for title, system, speed in rows:
        if title:
            y += _ROW + 10
            shapes.append(
                f'<text class="title" x="12" y="{y}">{escape(title.replace("`", ""))}</text>'
            )
        y, width = y + _ROW, round(float(speed) * scale)
        fill = "#2563eb" if system == "speechmill" else "#9ca3af"
        shapes += [
            f'<text x="12" y="{y}">{escape(system)}</text>',
            f'<rect x="{_LEFT}" y="{y - 13}" width="{width}" height="16" fill="{fill}"/>',
            f'<text x="{_LEFT + width + 6}" y="{y}">{speed}</text>',
        ]
    size = f'width="{_LEFT + _WIDTH + 56}" height="{y + 16}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><style>{_STYLE}</style>'
    paper = f'<rect {size} rx="8" fill="#fff"/>'
    (_DOCS / "speed.svg").write_text("\n".join([head, paper, *shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
