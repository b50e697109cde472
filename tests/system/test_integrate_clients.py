"""integrate from Python, Dask and gpuimgctl, and the examples in docs/integration.md."""

import json
import os
import pickle
import re
import subprocess

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import bslz4_reference
import gpuimg
import harness
import python_tools
from ctl_tool import save_chunks
from python_tools import examples, fails_as, run_script

default_socket = python_tools.default_socket
pytestmark = pytest.mark.usefixtures("default_socket")

SUM = "integrate weights=@w"
GAP = 0xFFFFFFFF
KINDS = ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"]


@pytest.fixture
def frames(rng):
    return rng.integers(0, 1000, (7, 6, 8), "u2")


@pytest.fixture
def dense(rng):
    """Whole weights, whose sums are exact. The last two bins are empty."""
    weights = rng.integers(-3, 9, (6, 48)) * (rng.random((6, 48)) < 0.3)
    weights[4:] = 0
    return weights


def product(dense, frames):
    return (frames.reshape(len(frames), -1) @ dense.T.astype("f8"))[:, None]


def rows_of(dense):
    return np.c_[np.argwhere(dense), dense[dense != 0]]


# ---- Python ----


@pytest.mark.parametrize("kind", [f"{k}_{form}" for k in KINDS for form in ("matrix", "array")])
def test_every_sparse_format_keeps_its_empty_bins(frames, dense, kind):
    got = gpuimg.run(SUM, frames, tables={"w": getattr(scipy.sparse, kind)(dense)})
    assert got.dtype == "f8"
    assert_array_equal(got, product(dense, frames))


@pytest.mark.parametrize(
    ("dtype", "weight"), [("?", 1), ("i1", -3), ("i8", 2**40 + 1), ("f4", 0.1), ("f8", 0.1)]
)
def test_weights_of_any_type_are_kept_exactly(dtype, weight):
    matrix = scipy.sparse.csr_matrix(np.array([[0, weight]], dtype))
    got = gpuimg.run(SUM, np.ones((1, 2), "u1"), tables={"w": matrix})
    assert got.item() == np.array(weight, dtype).item()


def test_columns_past_the_range_of_f32():
    frame, pixel = np.zeros((4100, 4100), "u1"), (1 << 24) + 1
    frame.flat[pixel] = 7
    matrix = scipy.sparse.csr_matrix((np.ones(1, "f4"), ([0], [pixel])), (1, frame.size))
    assert gpuimg.run(SUM, frame, tables={"w": matrix}).item() == 7


def test_an_array_of_rows_and_given_bins(frames, dense):
    expected = product(dense, frames)
    assert_array_equal(gpuimg.run(SUM, frames, tables={"w": rows_of(dense)}), expected[..., :4])
    matrix = {"w": scipy.sparse.csr_matrix(dense)}
    assert_array_equal(gpuimg.run(f"{SUM} bins=5", frames, tables=matrix), expected[..., :5])


def test_each_integrate_gets_the_shape_of_its_own_matrix(frames, dense):
    tables = {"größe": scipy.sparse.csr_matrix(dense), "b": scipy.sparse.eye(3, 12)}
    chain = "{integrate @größe;crop 1 2 4 3!integrate @b mode=mean;integrate @größe}"
    first, cropped, again = gpuimg.run(chain, frames, tables=tables)
    assert_array_equal(first, product(dense, frames))
    assert_array_equal(again, first)
    assert_array_equal(cropped, frames[:, 2:3, 1:4])


def test_matrices_that_cannot_be_used(frames, dense):
    def run(matrix, chain=SUM):
        gpuimg.run(chain, frames, tables={"w": scipy.sparse.csr_matrix(matrix)})

    for wrong in (dense[:, :47], np.c_[dense, np.zeros(6)], dense.T):
        with fails_as("REFUSED", f"@w is for frames of {wrong.shape[1]} pixels.* 8x6 and have 48"):
            run(wrong)
    with fails_as("REFUSED", "48 pixels.* 4x3 and have 12"):
        run(dense, f"bin 2 ! {SUM}")
    with pytest.raises(ValueError, match="48 columns, but pixels=12"):
        run(dense, f"bin 2 ! {SUM} pixels=12")
    with pytest.raises(ValueError, match="has no entries"):
        run(0 * dense)
    with pytest.raises(TypeError, match="complex"):
        run(1j * dense)
    with pytest.raises(TypeError, match="only integrate takes"):
        run(np.eye(3), "convolve kernel=@w")


def test_scipy_is_not_imported(daemon, tmp_path):
    text = f"""
import sys, numpy as np, gpuimg
assert gpuimg.run({SUM!r}, np.ones((2, 2), "u1"), tables={{"w": [[0, 3, 2.5]]}}).item() == 2.5
assert "scipy" not in sys.modules
"""
    run_script(daemon, tmp_path, text)


@pytest.mark.parametrize("sparse", [False, True])
def test_dask(frames, dense, sparse):
    da, apply = pytest.importorskip("dask.array"), pytest.importorskip("gpuimg.dask").apply
    table = scipy.sparse.csr_matrix(dense) if sparse else rows_of(dense)
    chain = f"{{ {SUM} bins=6 ; {SUM} bins=6 ! project sum ; project sum ! {SUM} bins=6 }}"
    chain = chain.replace(" bins=6", "") if sparse else chain
    lazy = apply(chain, da.from_array(frames, (3, 2, 8)), tables={"w": table})
    table *= 0  # `apply` has taken a copy
    lazy = pickle.loads(pytest.importorskip("cloudpickle").dumps(lazy))
    each, *totals = (array.compute() for array in lazy)
    assert_array_equal(each, product(dense, frames))
    assert_array_equal(totals, [each.sum(0)] * 2)


# ---- gpuimgctl ----


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i2", ">f8"])
def test_tables_in_npy_and_hdf5(tool, frames, dense, dtype):
    table, expected = rows_of(dense).astype(dtype), product(dense, frames)
    for saved in (table, np.asfortranarray(table)):
        np.save(tool.folder / "w.npy", saved)
        assert_array_equal(tool.submit(f"{SUM}.npy bins=6", frames), expected)
    with pytest.importorskip("h5py").File(tool.folder / "w.h5", "w") as file:
        file.create_dataset("terms", data=table, compression="gzip")
    assert_array_equal(tool.submit(f"{SUM}.h5:/terms bins=6", frames), expected)


@pytest.mark.parametrize(
    "text",
    [
        "0,5,1\n1,47,0.5\n0,6,2\n",
        "0 5 1\n1 47 5e-1\n0 6 2",
        "0.000e+00 5.000e+00 1.000e+00\n1.000e+00 4.700e+01 5.000e-01\n0 6 2\n",
        "bin,pixel,weight\n0,5,1\n1,47,0.5\n0,6,2\n",
        '\ufeff"Bin";"Pixel";"Weight"\r\n0;5;1\r\n1;47;0,5\r\n0;6;2\r\n',
        "pixel,bin,weight\n5,0,1\n47,1,0.5\n6,0,2\n",
        "Weights\tpixel_index\tbin\n1\t5\t0\n0.5\t47\t1\n2\t6\t0\n",
        "roi,pixel,pixel_weight\n0,5,1\n1,47,0.5\n0,6,2\n",
        "# pixel bin weight\n5 0 1\n47 1 0.5\n6 0 2\n",
        ",pixel,weight,bin\n,5,1,0\n,47,0.5,1\n,6,2,0\n",
    ],
)
def test_tables_and_results_in_csv(tool, frames, text):
    np.save(tool.folder / "in.npy", frames)
    (tool.folder / "w.csv").write_bytes(text.encode())
    assert tool.run("submit", f"{SUM}.csv", "in.npy", "-o", "out.csv") == (b"", "")
    pixels = frames.reshape(7, -1)
    expected = np.c_[pixels[:, 5] + 2 * pixels[:, 6], pixels[:, 47] / 2]
    assert_array_equal(np.loadtxt(tool.folder / "out.csv", delimiter=","), expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0,5,1\n0,48,1\n", "row 1 of @w.csv, counted from 0, has pixel 48"),
        ("0,5,1\n0,6,\n", "row 1 of @w.csv, counted from 0, has weight nan"),
        (",bin,pixel,weight\n0,0,5,1\n1,0,6,1\n", "seems to number the rows"),
        ("pixel,roi,weight\n5,0,1\n6,0,1\n", "other columns than bin, pixel, weight"),
        ("0,5\n0,6\n", "must have 3"),
    ],
)
def test_bad_tables_in_csv(tool, frames, text, words):
    np.save(tool.folder / "in.npy", frames)
    (tool.folder / "w.csv").write_text(text)
    assert words in tool.refused("submit", f"{SUM}.csv", "in.npy", "-o", "out.csv")


def test_a_first_line_that_may_number_the_columns_is_noted(tool, frames):
    np.save(tool.folder / "in.npy", frames)
    (tool.folder / "w.csv").write_text("0,1,2\n0.0,5.0,1.0\n")
    _, notes = tool.run("submit", f"{SUM}.csv", "in.npy", "-o", "out.csv")
    assert "w.csv: line 1 is read as a row; if it only numbers the columns" in notes


def test_a_header_does_not_reorder_the_table_of_another_operation(tool):
    (tool.folder / "t.csv").write_text("weight,pixel,bin\n1,2,3\n")
    assert tool.submit('calc "v + @t.csv"', np.zeros((1, 3), "f4")).tolist() == [[1, 2, 3]]


# ---- The manual ----


def example(heading, **names):
    """Runs one, and returns its variables."""
    names = {"np": np, "scipy": scipy, "gpuimg": gpuimg, **names}
    exec(examples("integration.md", heading)[0], names)
    return names


@pytest.fixture
def pyfai(tmp_path, monkeypatch):
    pytest.importorskip("h5py")
    monkeypatch.chdir(tmp_path)
    return pytest.importorskip("pyFAI")


def run_the_recipe(tool, frames, change=lambda text: text):
    """Returns its variables, having checked that the command gives what Python does."""
    (command,) = re.findall(
        r"^```sh\n(.*?)^```", (harness.ROOT / "docs/integration.md").read_text("utf-8"), re.M | re.S
    )
    names = {"chunks": [bslz4_reference.encode(frame) for frame in frames]}
    exec(change("".join(examples("integration.md")[:2])), names)
    save_chunks(tool.folder / "scan.h5", "entry/data/data", frames)
    environment = tool.env | {"PATH": f"{os.path.dirname(tool.program)}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", change(command)], env=environment, check=True, timeout=300)
    assert_array_equal(np.loadtxt("iq.csv", delimiter=",", ndmin=2), names["intensity"])
    return names


def write_poni(shape):
    """The geometry of the public data, in the version of the format that every pyFAI reads."""
    detector = json.dumps({"pixel1": 75e-6, "pixel2": 75e-6, "max_shape": shape})
    with open("detector.poni", "w") as file:
        file.write(
            f"poni_version: 2\nDetector: Detector\nDetector_config: {detector}\nDistance: 0.12\n"
            "Poni1: 0.0062625\nPoni2: 0.0041625\nRot1: 0.004\nRot2: -0.003\nRot3: 0\n"
            "Wavelength: 1e-10\n"
        )


@pytest.mark.filterwarnings("ignore")
def test_from_a_poni_file_to_iq(pyfai, tool, rng):
    frames = rng.poisson(np.linspace(20, 900, 210), (3, 150, 210)).astype("u4")
    frames[:, 70:80] = frames[rng.random(frames.shape) < 0.02] = GAP
    write_poni(frames.shape[1:])
    intensities = run_the_recipe(tool, frames)["intensity"]
    q = np.loadtxt("q.txt")
    for frame, intensity in zip(frames, intensities, strict=True):
        counts = np.where(frame == GAP, np.nan, frame)
        expected = pyfai.load("detector.poni").integrate1d(
            counts, 1000, unit="q_nm^-1", method=("bbox", "csr", "cython")
        )
        assert_array_equal(q, expected.radial)
        assert np.isfinite(intensity).mean() > 0.95
        assert_allclose(np.nan_to_num(intensity), expected.intensity, rtol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_the_recipe_on_a_real_frame(pyfai, tool, data):
    def with_the_recorded_bins(text):
        return text.replace("1000", "200").replace("unit=", "radial_range=(0, 15), unit=")

    frame = np.load(data / "science/eiger_crop.npy")
    expected = json.loads((data / "science/eiger_crop_pyfai.json").read_text())["bbox"]
    write_poni(frame.shape)
    (intensity,) = run_the_recipe(tool, frame[None], with_the_recorded_bins)["intensity"]
    # The record is from pyFAI 2026. Older ones split the pixels slightly differently.
    tolerance = 1e-6 if pyfai.version_info.major >= 2026 else 1e-4
    assert_allclose(np.nan_to_num(intensity), expected["intensity"], rtol=tolerance)


def test_regions_of_interest(frames, rng):
    labels = rng.integers(0, 4, frames.shape[1:])
    traces = example("**Regions", labels=labels, stack=frames)["traces"]
    assert_allclose(traces.T, [frames[:, labels == label].mean(1) for label in (1, 2, 3)], 1e-14)


def test_virtual_detectors(rng):
    patterns = rng.integers(0, 99, (4, 5, 64, 64), "u2")
    names = example("**Virtual", patterns=patterns)
    assert_array_equal(names["images"], np.einsum("abyx,dyx->abd", patterns, names["masks"]))


def test_spectra(frames):
    place = np.arange(8) + np.array([0.5, 0.25, 0, 0, 0.25, 0.5])[:, None]
    spectra = example("**Spectra", place=place, stack=frames)["spectra"]
    tents = np.maximum(1 - np.abs(place.ravel() - np.arange(9)[:, None]), 0)
    assert_array_equal(spectra, product(tents, frames)[:, 0])
