"""A phased array and a convex probe that PyMUST simulates, against the images of its `dasmtx`."""

from copy import copy

import numpy as np
import pytest

import ultrasound_reference as ref
from ultrasound_probes import ProbeScan

pymust = pytest.importorskip("pymust", reason="needs PyMUST: pip install pymust")

SCATTERERS = 25


def diverging_waves(param):
    """`txdelay` leaves its result in its `param`, where `dasmtx` would find it."""
    return [pymust.txdelay(copy(param), tilt, np.radians(60)) for tilt in np.radians([-15, 0, 15])]


def whole_and_half_aperture(param):
    whole = np.zeros((1, param.Nelements))
    return [whole, np.where(np.arange(param.Nelements) < param.Nelements // 2, np.nan, whole)]


def correlation(a, b):
    return np.vdot(a, b).real / (np.linalg.norm(a) * np.linalg.norm(b))


@pytest.mark.parametrize(
    ("probe", "waves", "fnumber"),
    [("P4-2v", diverging_waves, 0), ("C5-2v", whole_and_half_aperture, 1.0)],
    ids=["phased", "convex"],
)
def test_images_correlate_with_dasmtx(gpu, rng, probe, waves, fnumber):
    param = pymust.getparam(probe)
    param.fs, param.c, param.fnumber = 4 * param.fc, 1540.0, fnumber
    x, z, normal, _ = (np.ravel(values) for values in param.getElementPositions())
    delays = waves(param)
    scan = ProbeScan(
        fs=float(param.fs),
        fc=float(param.fc),
        t0=0.0,
        x=(-0.02, 4e-4, 101),
        z=(0.02, 2.5e-4, 121),
        fnumber=fnumber,
        elements=np.c_[x, z, np.degrees(normal)],
        transmit=np.vstack(delays),
    )
    targets = rng.uniform([[-0.018], [0.022]], [[0.018], [0.048]], (2, SCATTERERS))
    rf = [pymust.simus(*targets, np.ones(SCATTERERS), wave, param)[0] for wave in delays]
    rf = [np.pad(wave, ((0, max(map(len, rf)) - len(wave)), (0, 0))) for wave in rf]
    iq = [pymust.rf2iq(wave, param) for wave in rf]

    for kind, signals in ("RF", rf), ("IQ", iq):
        expected = sum(
            pymust.dasmtx(signal, *scan.grid(), wave, param) @ signal.ravel(order="F")
            for signal, wave in zip(signals, delays, strict=True)
        )
        got = gpu.run(
            f"transpose ! {scan.chain()}", ref.as_frames(np.array(signals)), scan.tables()
        )
        likeness = correlation(ref.signal(got).ravel(order="F"), expected)
        print(f"{probe}, {kind}: {likeness:.6f}")
        assert likeness >= 0.99
