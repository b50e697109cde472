"""Runs the README's examples as they are printed, and follows the manual's links."""

import os
import re
import subprocess

import numpy as np
import pytest
import tifffile
from PIL import Image

import geo_reference
import harness
from python_tools import run_script

README = (harness.ROOT / "README.md").read_text("utf-8")
PAGES = [harness.ROOT / "README.md", *sorted((harness.ROOT / "docs").glob("*.md"))]


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", README, re.DOTALL | re.MULTILINE)


def test_the_make_targets_exist():
    """Running them is what `make test` and the demonstration's own test do."""
    known = subprocess.check_output(["make", "-s", "help"], cwd=harness.ROOT, text=True)
    assert set(re.findall(r"make ([a-z-]+)", README)) <= set(re.findall(r"^\S+", known, re.M))


@pytest.mark.skipif(not geo_reference.LIB, reason="libproj is not installed")
def test_the_shell_examples(build, backend, tmp_path, rng):
    frame, stack = rng.integers(0, 256, (30, 40), "u1"), rng.integers(0, 4096, (5, 8, 10), "u2")
    Image.fromarray(frame).save(tmp_path / "frame.png")
    tifffile.imwrite(tmp_path / "stack.tif", stack, photometric="minisblack")
    (tmp_path / "points.csv").write_text("name,lat,lon\nequator,0,9\n")
    path = f"{build}/bin:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "GPUIMG_BACKEND": backend}
    said = subprocess.check_output(["sh", "-ec", blocks("sh")[1]], cwd=tmp_path, env=environment)

    assert np.array_equal(Image.open(tmp_path / "turned.png"), np.rot90(frame, -1))
    assert np.array_equal(tifffile.imread(tmp_path / "max.tif"), stack.max(0))
    means = stack.reshape(5, 4, 2, 5, 2).mean((2, 4))
    assert np.array_equal(tifffile.imread(tmp_path / "small.tif"), np.rint(means))
    assert np.array_equal(np.load(tmp_path / "stats.npy")[..., 2].ravel(), stack.sum((1, 2)))
    name, *position = (tmp_path / "utm.csv").read_text().splitlines()[1].split(",")
    assert (name, list(map(float, position))) == ("equator", pytest.approx([500_000, 0], abs=1e-6))
    assert b"undistort" in said


def test_the_python_example(daemon, tmp_path):
    checks = """
assert np.array_equal(turned, np.rot90(frame, -1))
assert three.shape == (3, 1200, 2336) and np.array_equal(three[0], frame)
assert np.array_equal(preview, np.rint(np.rint(frame.reshape(150, 8, 292, 8).mean((1, 3))) * 0.0039).clip(0, 255))
"""  # noqa: E501
    run_script(daemon, tmp_path, blocks("python")[0] + checks)


def test_the_channel_example(build, daemon, tmp_path, rng):
    stack = rng.integers(0, 4096, (30, 8, 10), "u2")
    tifffile.imwrite(tmp_path / "stack.tif", stack, photometric="minisblack")
    path = f"{build}/bin:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "GPUIMG_SOCKET": str(daemon.socket)}
    subprocess.run(
        ["sh", "-ec", blocks("sh")[2] + "wait $!"], cwd=tmp_path, env=environment, check=True
    )
    # On a busy machine the recorder may start after the first frames.
    clip = tifffile.imread(tmp_path / "clip.tif").reshape(-1, 10, 8)
    assert np.array_equal(clip, np.rot90(stack, -1, (1, 2))[-len(clip) :])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert page.name == "README.md" or f"docs/{page.name}" in README
