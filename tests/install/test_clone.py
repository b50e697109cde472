"""`make install` from a fresh clone of the last commit. `make test-install` runs this."""

import os
import shutil

import pytest

from gstreamer import check_plugin
from harness import ROOT
from installed import check_example, check_tool, daemon_in, run

pytestmark = pytest.mark.timeout(3600)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The clone is gone by the time that anything installed runs."""
    folder = tmp_path_factory.mktemp("from-clone")
    run("git", "clone", "--quiet", ROOT.as_uri(), folder / "clone")
    where = [f"PREFIX={folder}/prefix", f"CONFIG_FILE={folder}/gpuimgd.conf", "LDCONFIG="]
    run("make", f"-j{os.cpu_count()}", "install", *where, cwd=folder / "clone")
    shutil.copy(folder / "clone/client/examples/camera.c", folder)
    shutil.rmtree(folder / "clone")
    return folder / "prefix"


@pytest.fixture(scope="module")
def daemon(prefix):
    with daemon_in(prefix / "bin") as started:
        yield started


def test_tool_rotates(prefix, daemon, tmp_path):
    check_tool(prefix / "bin", daemon, tmp_path)


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_example_rotates(prefix, daemon, tmp_path, static):
    check_example(prefix.parent / "camera.c", prefix / "lib", daemon, tmp_path, static)


def test_plugin_rotates(prefix, daemon, tmp_path):
    check_plugin(prefix / "lib/gstreamer-1.0", daemon, tmp_path)
