"""integrate, against the upload and against cuSPARSE through CuPy."""

import contextlib
import time

import cupy
import cupyx.cusparse
import cupyx.scipy.sparse
import numpy as np
import scipy.sparse

from gpuimg import Layout
from integrate_reference import rings
from on_device import DeviceBuffers, queued_seconds

SIDE, BINS, JOB_FRAMES = 2048, 2000, 16
PIXELS = SIDE * SIDE
UPLOAD_TARGET, CUSPARSE_TARGET = 0.9, 1.5
CHAIN = "integrate weights=@w"
TYPES = {"u16": "u2", "u32": "u4", "f32": "f4"}


def cases():
    """The name of each table, its rows, the types of its frames, and its target."""
    pixels, ones = np.arange(PIXELS), np.ones(PIXELS)
    blocks = pixels // SIDE // 2 * (SIDE // 2) + pixels % SIDE // 2
    yield "2,000 rings of split pixels", rings(SIDE, SIDE, BINS), TYPES, CUSPARSE_TARGET
    yield "2,000 rings of whole pixels", rings(SIDE, SIDE, BINS, False), TYPES, CUSPARSE_TARGET
    yield "one bin", np.c_[0 * pixels, pixels, ones], ["u16"], None
    yield "a million bins", np.c_[blocks, pixels, ones], ["u16"], None


def as_tables(rows):
    return {"w": rows.astype("f4")[None, ..., None]}


def from_shared_memory(bench, frames, tables):
    with bench.clients(1) as (client,), bench.attempt("making the plan"):
        began = time.perf_counter()
        with contextlib.closing(client.plan(CHAIN, Layout.of(frames["u16"]), tables)):
            took = time.perf_counter() - began
        bench.report(f"making a plan of {tables['w'].shape[1]:,} terms", took, None, "s")
    for name in ("u16", "u32"):
        measure = f"2,000 rings of split pixels, {name}, from shared memory, against the upload"
        with bench.attempt(measure):
            served = bench.served(CHAIN, frames[name], tables, clients=2)
            rates = 1 / served.job_seconds, 1 / bench.link_seconds(served.up, 0)
            bench.report(measure, *rates, "frames/s", at_least=UPLOAD_TARGET)


def cusparse_seconds(matrix, frame, expected):
    """The quickest of its three ways, with the frames already in f32 and in the layout of each."""
    matrix = cupyx.scipy.sparse.csr_matrix(matrix.astype("f4"))
    matrix.sum_duplicates()
    by_frame = cupy.asarray(frame.reshape(1, -1), "f4").repeat(JOB_FRAMES, axis=0)
    by_pixel = cupy.asfortranarray(by_frame)
    out = cupy.zeros((JOB_FRAMES, matrix.shape[0]), "f4")
    pairs = list(zip(by_frame, out, strict=True))
    ways = {
        "SpMV": lambda: [cupyx.cusparse.spmv(matrix, x, y) for x, y in pairs],
        "SpMM by frame": lambda: cupyx.cusparse.spmm(matrix, by_frame.T, out.T),
        "SpMM by pixel": lambda: cupyx.cusparse.spmm(matrix, by_pixel, out.T, transb=True),
    }
    seconds = {}
    for name, call in ways.items():
        out.fill(0)
        seconds[name] = queued_seconds(call, cupy.cuda.runtime.deviceSynchronize)
        np.testing.assert_allclose(out[-1].get(), expected, rtol=1e-2, err_msg=name)
    print("    " + ", ".join(f"{name} {s * 1e6:.0f} us" for name, s in seconds.items()))
    return min(seconds.values())


def run(bench):
    """gpuimg goes first, since any work that CuPy has left would take time slices from it."""
    counts = np.random.default_rng(0).integers(0, 4096, (1, SIDE, SIDE, 1))
    frames = {name: counts.astype(dtype) for name, dtype in TYPES.items()}
    from_shared_memory(bench, frames, as_tables(rings(SIDE, SIDE, BINS)))
    served = []
    with bench.clients(1) as (client,):
        buffers = DeviceBuffers(client)
        for title, rows, types, target in cases():
            matrix = scipy.sparse.csr_matrix((rows[:, 2], tuple(rows[:, :2].T.astype("i4"))))
            expected, seconds = matrix @ counts.ravel(), {}
            for name in types:
                with bench.attempt(f"{title}, {name}"):
                    buffers.load(frames[name])
                    _, took, sums = buffers.serve(CHAIN, as_tables(rows), count=JOB_FRAMES)
                    np.testing.assert_allclose(sums.ravel(), expected, rtol=1e-12)
                    seconds[name] = took
            served.append((title, matrix, expected, seconds, target))
    for title, matrix, expected, seconds, target in served:
        with bench.attempt(f"{title}, cuSPARSE"):
            theirs = JOB_FRAMES / cusparse_seconds(matrix, counts, expected)
            for name, ours in seconds.items():
                measure = f"{title}, {name}, against cuSPARSE"
                bench.report(measure, JOB_FRAMES / ours, theirs, "frames/s", at_least=target)
