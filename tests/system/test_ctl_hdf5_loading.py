"""gpuimgctl needs libhdf5 only for HDF5 files, and says so where it does not load."""

import os
import re

import numpy as np
import pytest

import harness

FRAME = np.arange(30, dtype=np.uint16).reshape(5, 6)


@pytest.fixture
def soname():
    return re.search(rb"libhdf5\w*\.so[.\d]*", (harness.BUILD / "bin/gpuimgctl").read_bytes())[0]


@pytest.fixture(params=["unreadable", "without its functions"])
def broken(request, ctl, tmp_path, soname):
    """Runs a chain where another file takes the library's place. in.npy and in.h5 have FRAME."""
    np.save(tmp_path / "in.npy", FRAME)
    ctl("submit", "copy", "in.npy", "-o", "in.h5", cwd=tmp_path)
    library = tmp_path / "lib" / soname.decode()
    library.parent.mkdir()
    if request.param == "unreadable":
        library.touch()
    else:
        library.symlink_to(harness.BUILD / "lib/libgpuimg.so")
    folders = filter(None, [str(library.parent), os.environ.get("LD_LIBRARY_PATH")])
    env = {"LD_LIBRARY_PATH": ":".join(folders)}
    return lambda *arguments: ctl("submit", *arguments, cwd=tmp_path, env=env, check=False)


def test_other_formats_do_without(broken, tmp_path):
    for source, target in ("in.npy", "out.tif"), ("out.tif", "out.npy"):
        result = broken("copy", source, "-o", target)
        assert (result.returncode, result.stderr) == (0, "")
    assert np.array_equal(np.load(tmp_path / "out.npy"), FRAME)


@pytest.mark.parametrize(
    "arguments",
    [
        ("copy", "in.h5", "-o", "out.npy"),
        ("copy", "in.npy", "-o", "out.h5"),
        ("copy", "in.npy", "-o", "in.h5:/more"),
        ("flatfield dark=@in.h5", "in.npy", "-o", "out.npy"),
    ],
    ids=["input", "output", "existing output", "table"],
)
def test_an_hdf5_file_names_the_library(broken, tmp_path, soname, arguments):
    def files():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    before = files()
    result = broken(*arguments)
    assert result.returncode == 1
    assert re.search(rf"\.h5.*need libhdf5.*install .*{soname.decode()}", result.stderr)
    assert files() == before
