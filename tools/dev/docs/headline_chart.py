#!/usr/bin/env python3
"""Draws docs/speed.svg from the README's table of speeds."""

import re
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CHART = ROOT / "docs" / "speed.svg"
ROW = re.compile(r"^\| \[(.+?)\]\(.*?\| (.+?) \| (.+?) ([\d.]+) \| ([\d.]+) \|$", re.MULTILINE)
WIDTH, LEFT, TOP, LINE, LONGEST = 900, 400, 44, 24, 300


@dataclass
class Result:
    label: str
    peer: str
    speed_up: float


def read_results(readme: str) -> list[Result]:
    results = [
        Result(f"{name}: {example}", peer, float(theirs) / float(ours))
        for name, example, peer, theirs, ours in ROW.findall(readme.replace("`", ""))
    ]
    if not results:
        raise ValueError("the README has no table of speeds")
    return results


def draw(results: list[Result]) -> str:
    scale = LONGEST / max(result.speed_up for result in results)
    bottom = TOP + LINE * len(results)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 12}" '
        'font-family="sans-serif" font-size="13">',
        f'<rect width="{WIDTH}" height="{bottom + 12}" fill="white"/>',
        f'<text x="{LEFT}" y="24" font-weight="bold">Speed on an H100, against the peer</text>',
    ]
    for index, result in enumerate(results):
        top, length = TOP + LINE * index, scale * result.speed_up
        colour = "#0050a0" if result.speed_up >= 1 else "#d55e00"
        parts += [
            f'<text x="{LEFT - 8}" y="{top + 13}" text-anchor="end">{escape(result.label)}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length:.0f}" height="17" fill="{colour}"/>',
            f'<text x="{LEFT + max(length, scale) + 6:.0f}" y="{top + 13}">'
            f"{result.speed_up:.2f}× {escape(result.peer)}</text>",
        ]
    parts.append(f'<path d="M{LEFT + scale:.0f} {TOP - 8}V{bottom}" stroke="#888"/>')
    return "\n".join([*parts, "</svg>", ""])


def current_chart() -> str:
    return draw(read_results((ROOT / "README.md").read_text(encoding="utf-8")))


if __name__ == "__main__":
    try:
        CHART.write_text(current_chart(), encoding="utf-8")
    except (OSError, ValueError) as error:
        sys.exit(str(error))
