"""Draws docs/images/peers.svg from the first two tables of docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
COLOURS = ["#2f6fca", "#e09a2b", "#8a93a3"]
LABEL_WIDTH, PANEL_WIDTH, ROW_HEIGHT, TOP = 140, 360, 40, 60

Table = list[list[str]]


def tables(page: str) -> list[Table]:
    return [
        [
            [cell.strip() for cell in line.strip("|").split("|")]
            for line in block.splitlines()
            if "---" not in line and "**" not in line
        ]
        for block in re.findall(r"(?:^\|.*\n)+", page, re.M)
    ]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def panel(table: Table, columns: int, title: str, left: int) -> list[str]:
    header, *rows = (row[1 : 1 + columns] for row in table)
    scale = (PANEL_WIDTH - 60) / max(float(cell) for row in rows for cell in row)
    parts = [text(left, 20, title, 'font-weight="bold"')]
    for column, name in enumerate(header):
        fill = f'fill="{COLOURS[column]}"'
        parts.append(text(left + 80 * column, 42, name, fill))
        for index, row in enumerate(rows):
            y, width = (
                TOP + index * ROW_HEIGHT + 11 * column,
                float(row[column]) * scale,
            )
            parts += [
                f'<rect x="{left}" y="{y}" width="{width:.0f}" height="9" {fill}/>',
                text(left + width + 4, y + 8, row[column], 'font-size="10"'),
            ]
    return parts


def main() -> None:
    speed, waste, *_ = tables((DOCS / "performance.md").read_text())
    names = [row[0] for row in speed[1:]]
    waste = waste[: len(speed)]  # Only the traces that were also timed.
    width, height = LABEL_WIDTH + 2 * PANEL_WIDTH, TOP + len(names) * ROW_HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        *(text(8, TOP + i * ROW_HEIGHT + 16, name) for i, name in enumerate(names)),
        *panel(speed, 3, "Warm time per call, ns", LABEL_WIDTH),
        *panel(waste, 2, "Memory above peak live, %", LABEL_WIDTH + PANEL_WIDTH),
        "</svg>\n",
    ]
    (DOCS / "images/peers.svg").write_text("\n".join(parts))


if __name__ == "__main__":
    main()
