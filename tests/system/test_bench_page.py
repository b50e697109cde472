"""`make bench-page`: the tables that it writes from a file of results."""

import importlib
import json
import shutil

import pytest

import harness

FILES = ("README.md", "docs/performance.md")


def row(family, measure, unit, ours, baseline, at_least=None, at_most=None, met=None):
    names = ("family", "measure", "unit", "ours", "baseline", "at_least", "at_most", "met")
    values = (family, measure, unit, ours, baseline, at_least, at_most, met)
    return dict(zip(names, values, strict=True))


def camera(ours, met):
    return row("paced", "2336x1200 at 30 Hz, p50", "us", ours, 200, at_most=0.85, met=met)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Publishes runs, each a list of rows, into copies of the pages, and returns their texts."""
    monkeypatch.syspath_prepend(harness.ROOT / "tests/bench")
    module = importlib.import_module("publish")
    (tmp_path / "docs").mkdir()
    for name in FILES:
        shutil.copy(harness.ROOT / name, tmp_path / name)

    def call(*runs):
        paths = [tmp_path / f"{index}.json" for index in range(len(runs))]
        for path, rows in zip(paths, runs, strict=True):
            path.write_text(json.dumps({"device": "NVIDIA T4", "rows": rows}))
        module.write_tables(*module.read(paths), tmp_path)
        return [(tmp_path / name).read_text() for name in FILES]

    return call


def test_a_time_is_a_ratio_on_the_page_and_a_speed_in_the_readme(publish):
    readme, page = publish([camera(160, True)])
    assert "| A camera at 30 Hz | 160 us | in-process CUDA | 0.80 | ≤ 0.85 |" in page
    assert "| A camera at 30 Hz | 160 us | in-process CUDA | 1.25 |" in readme
    assert "NVIDIA T4" in readme and "no peer was ahead" in page
    assert publish([camera(160, True)]) == [readme, page]


def test_a_line_gives_the_range_of_its_rows_and_hides_no_loss(publish):
    rows = [
        row("cvcuda", "flip h, u8", "frames/s", 512_345, 500_000, at_least=0.95, met=True),
        row("cvcuda", "flip h, u16", "frames/s", 200_000, 250_000, at_least=0.95, met=False),
        row("paced", "on irregular triggers, p50", "us", 300, 200),
    ]
    page = publish(rows)[1]
    assert (
        "200,000 to 512,000 frames/s | CV-CUDA | 0.80 to 1.02 | ≥ 0.95, **1 of 2 missed**" in page
    )
    assert "| flip h, u16 | 200,000 frames/s | 0.80 | ≥ 0.95, **missed** |" in page
    assert "| on irregular triggers, p50 | 300 us | 1.50 |  |" in page
    assert "flip h, u8" not in page


def test_no_figure_is_left_from_an_earlier_run(publish, capsys):
    publish([camera(160, True)])
    readme, page = publish([])
    assert "| A camera at 30 Hz | not measured |" in page and "A camera at 30 Hz" not in readme
    assert "not measured: A camera at 30 Hz" in capsys.readouterr().err


def test_a_later_file_replaces_the_rows_that_it_repeats(publish):
    page = publish([camera(400, False)], [camera(100, True)])[1]
    assert "| A camera at 30 Hz | 100 us |" in page and "400 us" not in page
