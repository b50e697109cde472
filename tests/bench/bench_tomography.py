"""`backproject` between device buffers against ASTRA, and a camera beside it."""

import numpy as np

import device_memory
import tomography_reference as ref
from bench_sharing import CAMERA_HZ, camera
from gpuimg import Layout
from instruments import median_seconds
from on_device import queued_seconds

SIDE, ANGLES, SLICES = 2048, 1500, 32
CENTERS = SIDE / 2 + np.arange(-10, 11) / 2
SECONDS = 1
BACKLOG_JOBS = 60  # outlast the camera's run
ROW = slice(SIDE // 2, SIDE // 2 + 1)  # of a slice; it is checked against the reference
ROW_BYTES = 4 * SIDE


def make_sinograms():
    clean = ref.sinogram_of_discs(SIDE, ref.even_angles(ANGLES))
    return clean + np.random.default_rng(0).random((SLICES, ANGLES, SIDE), np.float32)


def check(who, row, expected, tolerance):
    error = np.abs(row - expected).max() / np.abs(expected).max()
    assert error < tolerance, f"{who} computed another slice, so its time means nothing: {error}"


def astra_seconds(sinograms):
    """Its back-projection alone, with no filter, between CuPy arrays."""
    import astra
    import astra.experimental
    import cupy

    radians = np.radians(ref.even_angles(ANGLES))
    detector = astra.create_proj_geom("parallel3d", 1.0, 1.0, len(sinograms), SIDE, radians)
    volume = astra.create_vol_geom(SIDE, SIDE, len(sinograms))
    projector = astra.create_projector("cuda3d", detector, volume)
    source, slices = cupy.asarray(sinograms), cupy.zeros((len(sinograms), SIDE, SIDE), "f4")
    seconds = queued_seconds(
        lambda: astra.experimental.direct_BP3D(projector, slices, source),
        cupy.cuda.Device().synchronize,
        SECONDS,
        trial_calls=1,
    )
    astra.projector3d.delete(projector)
    # Its axis lies half a pixel from ours, which matters little without a filter.
    expected = ref.backproject(sinograms[-1], filter="none", rows=ROW)
    check("ASTRA", slices[-1, ROW].get() * np.pi / (2 * ANGLES), expected, 0.03)
    return seconds


class Scan:
    """The sinograms in a device buffer, and room for their slices."""

    def __init__(self, client, sinograms):
        self.client, self.sinograms = client, sinograms
        self.source = client.device_buffer(sinograms.nbytes)
        self.target = client.device_buffer(SLICES * SIDE * ROW_BYTES)
        device_memory.store(client, self.source, sinograms)

    def job(self, chain, frames, values=None):
        plan = self.client.plan(chain, Layout(SIDE, ANGLES, "f32"))
        return plan.job(self.source, self.target, frames=frames, values=values)

    def seconds(self, job):
        """From submission to completion, one job at a time."""
        return median_seconds(lambda: self.client.run(job), SECONDS)

    def check(self, index, sinogram, **arguments):
        place = (self.target, (index * SIDE + ROW.start) * ROW_BYTES)
        row = device_memory.fetch(self.client, place, ROW_BYTES).view(np.float32)
        check("gpuimg", row, ref.backproject(self.sinograms[sinogram], rows=ROW, **arguments), 1e-4)


def rate(slices, seconds):
    return seconds and slices * SIDE**2 * ANGLES / seconds / 1e9


def against_astra(bench, scan):
    all_seconds = scan.seconds(scan.job("backproject", SLICES))
    scan.check(SLICES - 1, SLICES - 1)
    bare_seconds = scan.seconds(scan.job("backproject filter=none", SLICES))
    scan.check(0, 0, filter="none")
    one_seconds = scan.seconds(scan.job("backproject", 1))
    scan.check(0, 0)
    theirs = their_one = None
    with bench.attempt("ASTRA"):
        try:
            theirs, their_one = astra_seconds(scan.sinograms), astra_seconds(scan.sinograms[:1])
        except ImportError as error:
            print(f"SKIPPED: the comparison needs astra-toolbox and CuPy from PyPI ({error})")

    name = f"backproject, {SLICES} slices of {SIDE}x{SIDE} from {ANGLES} angles"
    peer, their_rate = " / ASTRA" if theirs else "", rate(SLICES, theirs)
    ours, bare = rate(SLICES, all_seconds), rate(SLICES, bare_seconds)
    bench.report(f"{name}{peer}", ours, their_rate, "G updates/s", at_least=theirs and 5)
    bench.report(f"{name}, filter=none{peer}", bare, their_rate, "G updates/s")
    bench.report("backproject, one such slice", one_seconds * 1e3, None, "ms", at_most=5)
    if theirs:
        bench.report("ASTRA, one such slice without a filter", their_one * 1e3, None, "ms")


def centers(bench, scan):
    seconds = scan.seconds(scan.job("backproject center=$c", 1, {"c": CENTERS[:, None]}))
    scan.check(len(CENTERS) - 2, 0, center=CENTERS[-2])
    bench.report(f"backproject, {len(CENTERS)} centers in one job", seconds * 1e3, None, "ms")


def beside_a_camera(bench, scan):
    alone, _ = camera(bench)
    job = scan.job("backproject", SLICES)
    for _ in range(BACKLOG_JOBS):
        scan.client.submit(job)
    beside, _ = camera(bench)
    assert scan.client.cancel(0), "the back-projections ended before the measurement did"
    measure = f"high priority at {CAMERA_HZ} frames/s beside backproject / alone"
    for key in ("p50", "p99"):
        bench.report(f"{measure}, {key}", beside[key], alone[key], "us")


def run(bench):
    with bench.clients(1) as (client,):
        scan = Scan(client, make_sinograms())
        for measure in (against_astra, centers, beside_a_camera):
            with bench.attempt(measure.__name__):
                measure(bench, scan)
