"""Runs the examples in docs/python.md and docs/dask.md, each page as one program."""

import re

import pytest

import harness
from python_tools import run_script, script


def examples(page):
    text = (harness.ROOT / "docs" / page).read_text("utf-8")
    return re.findall(r"^```python\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def test_the_python_page(daemon, backend, tmp_path):
    """The suite does not need PyTorch, so the back end's other DLPack consumer takes its place."""
    consumer = pytest.importorskip("cupy" if backend == "cuda" else "numpy").__name__
    text = "".join(examples("python.md")).replace("import torch", f"import {consumer} as torch")
    text += "assert np.array_equal(corrected, np.rot90(stack - dark, -1, (1, 2)))\n"
    with script(daemon, tmp_path, text) as process:
        assert re.match(r"CHAIN .*rotate", process.stdout.readline())


def test_the_dask_page(daemon, tmp_path):
    pytest.importorskip("distributed")
    alone, on_a_cluster = examples("dask.md")
    cluster = """
import dask, distributed, numpy as np
cluster = distributed.LocalCluster(
    n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None,
    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, local_directory=".",
)
dask.config.set(scheduler_address=cluster.scheduler_address)
"""
    checks = """
cluster.close()
frames = stack.compute(scheduler="sync")
assert np.array_equal(brightest, frames.max(0))
assert np.allclose(mean.compute(scheduler="sync"), np.rot90(frames.mean(0), -1))
"""
    run_script(daemon, tmp_path, alone + cluster + on_a_cluster + checks, quiet=False)
