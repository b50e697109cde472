"""Runs docs/tomography.md as it is printed, and `backproject` from gpuimgctl, Python and Dask."""

import re
import subprocess

import numpy as np
import pytest
import tifffile

import gpuimg
import harness
import python_tools
import tomography_reference as ref
from ctl_tool import h5py, load_data_set

MANUAL = (harness.ROOT / "docs/tomography.md").read_text("utf-8")

default_socket = python_tools.default_socket
needs_h5py = pytest.mark.skipif(not h5py, reason="needs h5py")


def cook(tool, build, heading):
    """Runs the first commands after a heading."""
    commands = re.search(rf"^#+ {heading}\n.*?^```sh\n(.*?)^```", MANUAL, re.M | re.S)[1]
    subprocess.run(
        ["bash", "-ec", commands],
        cwd=tool.folder,
        env=tool.env | {"PATH": f"{build / 'bin'}:{tool.env['PATH']}"},
        stdin=subprocess.DEVNULL,
        check=True,
        timeout=harness.PATIENCE_S,
    )


def assert_slices(results, projections, **arguments):
    exact = np.array([ref.backproject(each, **arguments) for each in projections.swapaxes(0, 1)])
    assert (results.dtype, results.shape) == (np.float32, exact.shape)
    assert np.abs(results - exact).max() <= 1e-4 * np.abs(exact).max()


def attenuations(projections, darks, flats):
    dark, flat = darks.mean(0, dtype=float), flats.mean(0, dtype=float)
    return -np.log(np.maximum((projections - dark) / (flat - dark), 1e-6))


def simulated_scan(rng, width, angles, center):
    """Projections, darks and flats of a detector with three rows that see different samples."""
    darks = rng.poisson(100, (4, 3, width)).astype(np.uint16)
    flats = rng.poisson(rng.uniform(2e4, 3e4, (3, width)), (4, 3, width)).astype(np.uint16)
    rows = [ref.sinogram_of_discs(width, angles, center, ref.DISCS[:n]) for n in (2, 3, 4)]
    light = (flats.mean(0) - darks.mean(0)) * np.exp(-np.stack(rows, 1) / width)
    return np.rint(light + darks.mean(0)).astype(np.uint16), darks, flats


def scan_to_slices(tool, build, projections, darks, flats, angles):
    with h5py.File(tool.folder / "scan.h5", "w") as file:
        group = file.create_group("exchange")
        group.update(data=projections, data_dark=darks, data_white=flats, theta=angles)
    cook(tool, build, "From a scan to slices")
    slices = load_data_set(tool.folder / "slices.h5")
    assert_slices(slices, attenuations(projections, darks, flats), angles=angles, center=296)
    return slices


def test_the_first_examples(tool, build, rng):
    sinogram, angles = rng.random((9, 40), np.float32), np.array([0, 50.5, 91, 133, 170])
    projections = rng.integers(0, 999, (5, 1, 2048), np.uint16)
    tifffile.imwrite(tool.folder / "sinogram.tif", sinogram)
    tifffile.imwrite(tool.folder / "projections.tif", projections, photometric="minisblack")
    np.savetxt(tool.folder / "theta.csv", angles)
    cook(tool, build, "Tomography")

    assert_slices(tifffile.imread(tool.folder / "slice.tif")[None], sinogram[:, None])
    slices = tifffile.imread(tool.folder / "slices.tif").reshape(-1, 1500, 1500)
    assert_slices(slices, projections, angles=angles, center=1021.5, size=1500, filter="hann")


def test_continued_rows_soften_the_rim_of_a_wide_sample(gpu):
    """The page's chain, at a sixteenth of its size."""
    printed = re.search(r"`(affine .*)`", MANUAL)[1]
    chain = re.sub(r"\d{3,}", lambda number: str(int(number[0]) // 16), printed)
    wide = ref.sinogram_of_discs(128, ref.even_angles(93), discs=[(0, 0, 0.7, 1)])[None, ..., None]
    plain, softened = (gpu.run(each, wide)[0, 64, 2:-2, 0] for each in ("backproject", chain))
    assert np.abs(softened - 1).max() < 0.5 < 1.5 < np.abs(plain - 1).max()


@needs_h5py
def test_from_a_scan_to_slices(tool, build, rng):
    angles = np.linspace(0, 180, 60)
    projections, darks, flats = simulated_scan(rng, 600, angles, 296)
    projections[7, 0, 100] = 0
    scan_to_slices(tool, build, projections, darks, flats, angles)


@needs_h5py
def test_from_the_tooths_scan_to_slices(tool, build, data):
    names = [f"images/real/tooth_{part}.npy" for part in ("proj", "dark", "flat")]
    stacks = [np.load(data / name)[..., :593] for name in names]
    slices = scan_to_slices(tool, build, *stacks, np.load(data / "science/tooth_theta_deg.npy"))
    expected = np.load(data / "science/tooth_fbp_row0.npy")
    assert np.abs(slices[0, 96:496, 96:496] - expected).max() <= 1e-4 * expected.max()


def find_the_center(tool, build, sinogram):
    tifffile.imwrite(tool.folder / "sinogram.tif", sinogram)
    cook(tool, build, "Finding the centre")
    centers, trials = np.arange(291, 301.1, 0.5), tifffile.imread(tool.folder / "trials.tif")
    assert len(trials) == len(centers) == 21
    assert_slices(trials[3:4], sinogram[:, None], center=centers[3], filter="hann")
    return centers[np.loadtxt(tool.folder / "negative.csv", delimiter=",", usecols=2).argmax()]


def test_finding_the_center(tool, build):
    grains = [(x / 12, (x * x % 5 - 2) / 12, 0.02, 1) for x in range(-4, 5)]
    sinogram = ref.sinogram_of_discs(400, ref.even_angles(120), 294.5, np.multiply(grains, 0.5))
    assert find_the_center(tool, build, sinogram) == 294.5


def test_finding_the_tooths_center(tool, build, data):
    sinogram = np.load(data / "science/tooth_sino_row0.npy")
    assert find_the_center(tool, build, sinogram) == pytest.approx(296, abs=0.5)


def test_a_live_slice(daemon, default_socket, rng):
    names = {}
    exec(python_tools.examples("tomography.md", "### A live slice\n")[0], names)
    ring, center = 50, 46.5
    angles = np.arange(3 * ring) * 180 / ring + rng.uniform(-0.3, 0.3, 3 * ring)
    projections, darks, flats = simulated_scan(rng, 97, angles, center)
    exact, live = attenuations(projections, darks, flats), names["LiveSlice"](darks, flats, ring)

    with live.client:
        for count, (projection, degrees) in enumerate(zip(projections, angles, strict=True), 1):
            live.add(projection, degrees)
            if count not in (20, ring, 77, 131):
                continue
            live.newest.result()
            before, last = daemon.status()["bytes_up"], slice(max(count - ring, 0), count)
            for rows in (slice(1, 2), slice(1, 3)):
                slices = live.slices(rows, center)
                assert_slices(slices, exact[last, rows], angles=angles[last], center=center)
            assert daemon.status()["bytes_up"] == before


def save_angles(folder, name, angles):
    path, _, inside = name.partition(":")
    if inside:
        with h5py.File(folder / path, "w") as file:
            file[inside] = angles
    elif name.endswith(".npy"):
        np.save(folder / name, angles)
    else:
        header = "theta" if name == "titled.csv" else ""
        np.savetxt(
            folder / name, angles, "%g", " " if ".txt" in name else ",", header=header, comments=""
        )


@pytest.mark.parametrize("count", [3, 7])
@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("a.npy", (-1,), "f8"),
        ("a.npy", (-1,), "i8"),
        ("a.npy", (-1, 1), ">f4"),
        ("a.npy", (1, -1), "f2"),
        ("a.csv", (-1,), "f8"),
        ("a.csv", (1, -1), "f8"),
        ("titled.csv", (-1,), "f8"),
        ("a.txt", (-1,), "f8"),
        ("a.txt", (1, -1), "f8"),
        pytest.param("a.h5:/theta", (-1,), "f4", marks=needs_h5py),
        pytest.param("a.h5:/theta", (-1, 1), "i8", marks=needs_h5py),
        pytest.param("a.h5:/theta", (1, -1), ">u2", marks=needs_h5py),
    ],
    ids=str,
)
def test_gpuimgctl_reads_angles_as_users_save_them(tool, rng, name, shape, dtype, count):
    projections, angles = rng.random((count, 2, 30), np.float32), rng.permutation(180)[:count]
    save_angles(tool.folder, name, angles.astype(dtype).reshape(shape))
    slices = tool.submit(f"backproject angles=@{name}", projections, "--axes", "hnw")
    assert_slices(slices, projections, angles=angles)


def test_gpuimgctl_says_when_the_frames_are_projections(tool, rng):
    np.save(tool.folder / "stack.npy", rng.random((9, 6, 30), np.float32))
    np.save(tool.folder / "a.npy", ref.even_angles(9))
    said = tool.refused("submit", "backproject angles=@a.npy", "stack.npy", "-o", "slices.npy")
    assert "9 angles, but a frame has 6 rows" in said and "hnw" in said


@pytest.mark.parametrize("kind", [np.array, list, lambda a: a[:, None], lambda a: a.astype("f2")])
def test_python(default_socket, rng, kind):
    projections, angles = rng.random((11, 5, 30)), rng.permutation(180)[:11]
    tables, values = {"a": kind(angles)}, {"c": 14.25}
    slices = gpuimg.run(
        "backproject angles=@a center=$c", projections, axes="hnw", tables=tables, values=values
    )
    assert_slices(slices, projections, angles=angles, center=14.25)


def test_dask(default_socket, rng):
    """The array comes in chunks of projections, as a detector writes it."""
    da, apply = pytest.importorskip("dask.array"), pytest.importorskip("gpuimg.dask").apply
    projections, angles = rng.random((11, 5, 30), np.float32), rng.uniform(0, 180, 11)
    lazy = da.from_array(projections, (4, 2, -1))
    slices = apply("backproject angles=@a size=41", lazy, axes="hnw", tables={"a": angles})
    assert (slices.shape, slices.dtype) == ((5, 41, 41), np.float32)
    assert_slices(slices.compute(), projections, angles=angles, size=41)
