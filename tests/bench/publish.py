"""Puts a benchmark run into the manual: `publish.py bench.json` rewrites its tables and chart."""

import json
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[2] / "docs"
TIMES = ("us", "ms", "s")

# For the chart: a label, and a pattern that finds one measure.
CHARTED = [
    ("rotate 90, 4 processes / plain two-way copies", r"4 processes, 1 a job"),
    ("rotate 90 into device memory / plain uploads", r"into device memory"),
    ("rotate kernel / device copy", r"rotate 90 kernel, u8, against"),
    ("one frame, rotate 90 / in-process", r"one 2336x1200:u8, rotate 90"),
    ("one frame, flip / in-process", r"one 2336x1200:u8, flip h"),
    ("one frame, rotate 10 / in-process", r"one 2336x1200:u8, rotate 10"),
    ("one 128x128 job / in-process", r"one 128x128"),
    ("128x128 jobs from 8 processes / in-process", r"8 processes, 4 unfinished"),
    ("8 pausing processes, p99 / CuPy", r"pausing processes, p99"),
    ("affine, linear / NPP", r"affine, linear, \d\d x u8,"),
    ("demosaic / NPP", r"u8 demosaic RGGB method=bilinear against"),
    ("beamform / mach-beamform", r"beamform, 32 IQ"),
    ("4326 to UTM / one thread of libproj", r"UTM, served / libproj"),
    ("rotate 90 on the CPU / OpenCV", r"CPU back end, rotate 90, u8,"),
]


def number(value):
    return f"{float(f'{value:.4g}'):,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def table(rows):
    lines = ["| measure | unit | gpuimg | baseline | ratio | target |", "|---|---|--:|--:|--:|---|"]
    for row in rows:
        ours, baseline, target = row["ours"], row["baseline"], ""
        if row["met"] is not None:
            target = f"≥ {row['at_least']:g}" if row["at_least"] else f"≤ {row['at_most']:g}"
            target += "" if row["met"] else ", **missed**"
        against = (number(baseline), f"{ours / baseline:,.2f}") if baseline else ("", "")
        cells = (row["measure"], row["unit"], number(ours), *against, target)
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def draw(rows, device, path):
    gains = []
    for _, pattern in CHARTED:
        (row,) = (row for row in rows if re.search(pattern, row["measure"]))
        ratio = row["ours"] / row["baseline"]
        gains.append(1 / ratio if row["unit"] in TIMES else ratio)
    figure, axes = plt.subplots(figsize=(9, 5), layout="constrained")
    labels = [label for label, _ in CHARTED]
    colours = ["#2a7ab0" if gain >= 1 else "#c0562f" for gain in gains]
    axes.barh(labels, [gain - 1 for gain in gains], left=1, color=colours)
    for line, gain in enumerate(gains):
        axes.text(max(gain, 1) * 1.06, line, number(gain), va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.8, 2 * max(gains)), title=device)
    axes.set_xlabel("times the speed of the baseline, in the same run")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100, metadata={"Software": None})


def main(results):
    run = json.loads(Path(results).read_text())
    page = DOCS / "performance.md"
    text = page.read_text()
    for family in dict.fromkeys(row["family"] for row in run["rows"]):
        marked = re.search(rf"<!-- {family} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if not marked:
            sys.exit(f"{page} has no place for the table of {family}")
        rows = [row for row in run["rows"] if row["family"] == family]
        text = f"{text[: marked.start(1)]}\n{table(rows)}\n\n{text[marked.end(1) :]}"
    draw(run["rows"], run["device"], DOCS / "images/performance.png")
    page.write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
