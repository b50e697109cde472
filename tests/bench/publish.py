"""Puts benchmark results into the README and the performance page: `publish.py bench.json...`

Each table goes between `<!-- NAME -->` and `<!-- end -->`. Of several files, such as a whole run
and then a repeat of one family, the last that has a row counts.
"""

import json
import re
import sys
from pathlib import Path

from page_lines import CEILINGS, KERNELS, PEERS, SERVICE

ROOT = Path(__file__).resolve().parents[2]
TIMES = ("us", "ms", "s")
LEVEL = 0.97  # of a peer's speed; runs differ by about this much, so it is not listed as a loss


def number(value):
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 99.5 else f"{value:.3g}"


def multiple(value):
    return f"{value:.2f}" if value < 10 else number(value)


def span(values, written):
    """The least and the greatest of the values, or one of them if they read the same."""
    return " to ".join(dict.fromkeys(written(pick(values)) for pick in (min, max)))


def ratio(row):
    return row["ours"] / row["baseline"]


def speed(row):
    """How many times as quick as its baseline the row is."""
    return 1 / ratio(row) if row["unit"] in TIMES else ratio(row)


def figure(rows):
    return f"{span([row['ours'] for row in rows], number)} {rows[0]['unit']}"


def target(rows):
    bounds = [
        f"{sign} {span(values, '{:g}'.format)}"
        for sign, key in (("≥", "at_least"), ("≤", "at_most"))
        if (values := [row[key] for row in rows if row[key] is not None])
    ]
    if missed := sum(row["met"] is False for row in rows):
        bounds.append("**missed**" if len(rows) == 1 else f"**{missed} of {len(rows)} missed**")
    return ", ".join(bounds)


def ratios(rows):
    return span([ratio(row) for row in rows], multiple) if rows[0]["baseline"] else ""


def table(headings, lines):
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in [headings, ["---"] * len(headings), *lines]
    )


def summary(heading, lines, rows):
    def cells(line):
        if found := line.rows_of(rows):
            return [line.label, figure(found), line.against, ratios(found), target(found)]
        print(f"not measured: {line.label}, in the family {line.family}", file=sys.stderr)
        return [line.label, "not measured", line.against, "", ""]

    return table([heading, "gpuimg", "against", "ratio", "target"], map(cells, lines))


def losses(rows):
    """Every row that missed its target, or that a peer wins."""
    behind = [row for line in PEERS for row in line.rows_of(rows) if speed(row) < LEVEL]
    lines = [
        [row["measure"], figure([row]), ratios([row]), target([row])]
        for row in rows
        if row["met"] is False or row in behind
    ]
    if not lines:
        return "In this run, every target was met and no peer was ahead."
    return table(["behind a peer or a target in this run", "gpuimg", "ratio", "target"], lines)


def headlines(heading, rows):
    lines = [
        [line.label, figure(found), line.against, span([speed(row) for row in found], multiple)]
        for line in CEILINGS + PEERS
        if line.in_readme and (found := line.rows_of(rows))
    ]
    return table([heading, "gpuimg", "against", "times its speed"], lines)


def filled(path, tables):
    text = path.read_text()
    for name, content in tables.items():
        marked = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if not marked:
            sys.exit(f"{path} has no <!-- {name} --> and <!-- end --> to put a table between")
        text = f"{text[: marked.start(1)]}\n{content}\n\n{text[marked.end(1) :]}"
    return text


def write_tables(rows, device, root):
    heading = f"served by an {device}"
    page = {
        "peers": summary(heading, PEERS, rows),
        "ceilings": summary("served", CEILINGS, rows),
        "service": summary("served", SERVICE, rows),
        "losses": losses(rows),
        "kernels": summary("kernels", KERNELS, rows),
    }
    files = {"docs/performance.md": page, "README.md": {"speed": headlines(heading, rows)}}
    texts = {root / name: filled(root / name, tables) for name, tables in files.items()}
    for path, text in texts.items():
        path.write_text(text)


def draw(rows, device, path):
    """A bar for each line: solid as far as its slowest row, and pale as far as its quickest."""
    import matplotlib.pyplot as plt

    speeds = {
        f"{line.label.replace('`', '')} / {line.against}": [speed(row) for row in found]
        for line in PEERS
        if (found := line.rows_of(rows))
    }
    chart, axes = plt.subplots(figsize=(10, 1 + len(speeds) / 4), layout="constrained")
    for place, (label, values) in enumerate(speeds.items()):
        for value, opacity in ((max(values), 0.4), (min(values), 1)):
            colour = "#2a7ab0" if value >= 1 else "#c0562f"
            axes.barh(label, value - 1, left=1, color=colour, alpha=opacity)
        axes.text(max(*values, 1) * 1.06, place, span(values, multiple), va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", title=device, xlabel="times the peer's speed, served, in the same run")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.1, 0.01)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    chart.savefig(path, dpi=100, metadata={"Software": None})


def read(paths):
    """The rows of these files of results, and their device."""
    runs = [json.loads(Path(path).read_text()) for path in paths]
    if len(devices := {run["device"] for run in runs}) != 1:
        sys.exit(f"give the results of one device, not of {sorted(devices)}")
    rows = {(row["family"], row["measure"]): row for run in runs for row in run["rows"]}
    return list(rows.values()), devices.pop()


def main(paths):
    rows, device = read(paths)
    write_tables(rows, device, ROOT)
    draw(rows, device, ROOT / "docs/images/performance.png")


if __name__ == "__main__":
    main(sys.argv[1:])
