#!/usr/bin/env python3
"""Turn the output of `race.py --json` into the tables and the chart of docs/performance.md.

chart.py docs/speed.svg < RACE.jsonl
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

Race = dict[str, Any]
ENGINES = {
    "candidate": ("Tenon", "#c2571a"),
    "openvino": ("OpenVINO", "#4a7fb5"),
    "onnx": ("ONNX Runtime", "#6aa37a"),
    "reference": ("TensorFlow", "#8c8c8c"),
}
PEERS = ["reference", "openvino", "onnx"]
LEFT, TOP, BAR, GAP, LONGEST = 120, 56, 13, 12, 460


def ratio(race: Race, engine: str, figure: str) -> str:
    return f"{race[engine][figure] / race['candidate'][figure]:.2f}" if engine in race else ""


def print_table(races: list[Race]) -> None:
    peers = " | ".join(ENGINES[peer][0] for peer in PEERS)
    print(f"| Workload | Run, ms | {peers} | Set-up, ms | Ratio | Memory, MB | Ratio |")
    print("|---|" + "--:|" * (5 + len(PEERS)))
    for race in races:
        own = race["candidate"]
        cells = [race["name"], f"{own['run_ms']:.3g}", *(ratio(race, p, "run_ms") for p in PEERS)]
        cells += [f"{own['setup_ms']:.3g}", ratio(race, "reference", "setup_ms")]
        cells += [f"{own['rss_mb']:.0f}", ratio(race, "reference", "rss_mb")]
        print(f"| {' | '.join(cells)} |")
    print()


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{words}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 2}" fill="{colour}"/>'


def draw(races: list[Race]) -> str:
    """Each model's bars are scaled to its slowest engine."""
    parts = [text(LEFT, 18, "Milliseconds a run, on one thread; shorter is better")]
    for index, (label, colour) in enumerate(ENGINES.values()):
        parts += [
            box(LEFT + 120 * index, 30, BAR, colour),
            text(LEFT + 120 * index + 18, 40, label),
        ]
    y = TOP
    for race in races:
        times = {engine: race[engine]["run_ms"] for engine in ENGINES if engine in race}
        parts.append(
            text(LEFT - 8, y + BAR * len(times) / 2 + 3, race["name"], ' text-anchor="end"')
        )
        for engine, milliseconds in times.items():
            length = LONGEST * milliseconds / max(times.values())
            parts.append(box(LEFT, y, length, ENGINES[engine][1]))
            parts.append(text(LEFT + length + 4, y + BAR - 3, f"{milliseconds:.3g}"))
            y += BAR
        y += GAP
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + LONGEST + 60}" height="{y}" '
        'font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    races = [json.loads(line) for line in sys.stdin]
    for threads in sorted({race["threads"] for race in races}):
        print(f"Threads: {threads}\n")
        print_table([race for race in races if race["threads"] == threads])
    models = [race for race in races if race["threads"] == 1 and not race["name"].endswith("_add")]
    Path(sys.argv[1]).write_text(draw(models))


if __name__ == "__main__":
    main()
