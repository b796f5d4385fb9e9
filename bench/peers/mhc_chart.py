#!/usr/bin/env python3
"""Draws time against batch size at H = 4096, from what `mhc.py --json` wrote."""

import argparse
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PANELS = {"pre": "mhc_pre", "post": "mhc_post", "post_pre": "mhc_post_pre"}
WIDTH, HEIGHT, LEFT, TOP, GAP = 280, 300, 56, 52, 28
MOST_TOKENS, MOST_US = 16384, 10000
TOKENS = [1, 16, 64, 256, 1024, 4096, 16384]

# Peers that are not on PyPI, as timed earlier on an H100 80GB HBM3 by the same method.
EARLIER_PRE = {
    "DeepGEMM tf32 + FlashInfer": [17.4, 19.0, 19.9, 19.8, 34.1, 118, 425],
    "SGLang's batch-invariant Triton": [14.5, 15.3, 17.4, 38.1, 127, 496, 1902],
}
COLOURS = ["#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a3fb0", "#000000"]


@dataclass
class Series:
    label: str
    style: str
    times: dict[str, dict[int, float]]  # By operator and tokens.


def stroke(colour: str, width: float = 1.5, dashes: str = "none") -> str:
    return f'fill="none" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'


def text(x: float, y: float, words: object, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def all_series(report: dict[str, Any]) -> list[Series]:
    times: dict[str, dict[str, dict[int, float]]] = {}
    floor: dict[str, dict[int, float]] = {}
    for row in report["results"]:
        if (row["hidden"], row["form"]) == (4096, "plain"):
            times.setdefault(row["who"], {}).setdefault(row["op"], {})[row["tokens"]] = row["us"]
            floor.setdefault(row["op"], {})[row["tokens"]] = row["bytes"] / report["bytes_per_us"]
    series = [
        Series("isobit, on the grid", stroke("#0050a0", 3), times.pop("isobit grid")),
        Series("isobit, default", stroke("#0050a0"), times.pop("isobit")),
    ]
    post = times.get("FlashInfer", {}).get("post", {})
    for label, earlier in EARLIER_PRE.items():
        times[label] = {"pre": dict(zip(TOKENS, earlier, strict=True))}
    for (label, peer), colour in zip(times.items(), COLOURS, strict=False):
        second = post if "FlashInfer" in label else peer.get("post", {})
        in_turn = {t: us + second[t] for t, us in peer.get("pre", {}).items() if t in second}
        peer.setdefault("post_pre", in_turn)
        if label in EARLIER_PRE:
            series.append(Series(f"{label} (pre: another run)", stroke(colour, dashes="6 3"), peer))
        else:
            series.append(Series(label, stroke(colour), peer))
    return [*series, Series("floor: bytes at the copy ceiling", stroke("#555", 1.5, "2 3"), floor)]


def panel(left: int, op: str, series: list[Series]) -> list[str]:
    def x(tokens: int) -> float:
        return left + WIDTH * math.log(tokens, MOST_TOKENS)

    def y(us: float) -> float:
        return TOP + HEIGHT * (1 - math.log(us, MOST_US))

    parts = [text(left + WIDTH / 2, TOP - 8, PANELS[op])]
    parts.append(text(left + WIDTH / 2, TOP + HEIGHT + 32, "tokens"))
    for tokens in [1, 4, 16, 64, 256, 1024, 4096, 16384]:
        parts.append(f'<path d="M{x(tokens):.1f} {TOP}v{HEIGHT}" stroke="#ddd"/>')
        label = f"{tokens // 1024}K" if tokens >= 1024 else tokens
        parts.append(text(x(tokens), TOP + HEIGHT + 15, label))
    for us in [1, 10, 100, 1000, 10000]:
        parts.append(f'<path d="M{left} {y(us):.1f}h{WIDTH}" stroke="#ddd"/>')
        if left == LEFT:
            parts.append(text(left - 6, y(us) + 4, us, "end"))
    for line in reversed(series):
        shown = [(t, us) for t, us in sorted(line.times.get(op, {}).items()) if us >= 1]
        points = " ".join(f"{x(t):.1f},{y(us):.1f}" for t, us in shown)
        if shown:
            parts.append(f'<polyline points="{points}" {line.style}/>')
    return parts


def chart(report: dict[str, Any]) -> str:
    series = all_series(report)
    width, height = LEFT + 3 * (WIDTH + GAP), TOP + HEIGHT + 120
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(LEFT, 20, f"Time in µs on an {report['device']}: 4 streams, H = 4096, bf16", "start"),
    ]
    for index, op in enumerate(PANELS):
        parts += panel(LEFT + index * (WIDTH + GAP), op, series)
    for index, line in enumerate(series):
        left, top = LEFT + index // 4 * (WIDTH + GAP), TOP + HEIGHT + 54 + index % 4 * 17
        parts.append(f'<path d="M{left} {top}h28" {line.style}/>')
        parts.append(text(left + 34, top + 4, line.label, "start"))
    return "\n".join([*parts, "</svg>", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    args = parser.parse_args()
    args.chart.write_text(chart(json.loads(args.times.read_text())), encoding="utf-8")


if __name__ == "__main__":
    main()
