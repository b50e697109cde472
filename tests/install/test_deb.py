"""The packages in $GPUIMG_TEST_DEBS, unpacked outside the checkout. `make test-deb` runs this."""

import os
import re
import sys
from pathlib import Path

import pytest

from gstreamer import check_plugin
from installed import check_example, check_tool, daemon_in, run

PACKAGES = ["gpuimg", "libgpuimg0", "libgpuimg-dev", "python3-gpuimg", "gstreamer1.0-gpuimg"]


def deb(package):
    (path,) = Path(os.environ["GPUIMG_TEST_DEBS"]).glob(f"{package}_*.deb")
    return path


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    for package in PACKAGES:
        run("dpkg-deb", "--extract", deb(package), folder)
    return folder


@pytest.fixture(scope="module")
def libraries(root):
    return next(root.glob("usr/lib/*/libgpuimg.so.0")).parent


@pytest.fixture(scope="module")
def daemon(root):
    with daemon_in(root / "usr/bin") as started:
        yield started


def test_tool_rotates(root, daemon, tmp_path):
    check_tool(root / "usr/bin", daemon, tmp_path)


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_example_rotates(root, libraries, daemon, tmp_path, static):
    source = root / "usr/share/doc/libgpuimg-dev/examples/camera.c"
    check_example(source, libraries, daemon, tmp_path, static, PKG_CONFIG_SYSROOT_DIR=root)


def test_python_rotates(root, libraries, daemon, tmp_path):
    code = """
import importlib.metadata, gpuimg, numpy
print(gpuimg.__file__, importlib.metadata.version("gpuimg"))
print(gpuimg.run("rotate 90", numpy.uint8([[1, 2, 3], [4, 5, 6]])).tolist())
"""
    modules = root / "usr/lib/python3/dist-packages"
    where = {"PYTHONPATH": modules, "LD_LIBRARY_PATH": libraries, "GPUIMG_SOCKET": daemon.socket}
    version = run("dpkg-deb", "--field", deb("python3-gpuimg"), "Version").strip()
    assert run(sys.executable, "-c", code, cwd=tmp_path, **where).splitlines() == [
        f"{modules}/gpuimg/__init__.py {version}",
        "[[4, 1], [5, 2], [6, 3]]",
    ]
    assert not list(modules.rglob("*.so*"))


def test_plugin_rotates(libraries, daemon, tmp_path):
    check_plugin(libraries / "gstreamer-1.0", daemon, tmp_path)


def test_nothing_depends_on_cuda(root, libraries):
    """Even gpuimgd finds the driver only when it runs."""
    for package in PACKAGES:
        needed = run("dpkg-deb", "--field", deb(package), "Pre-Depends", "Depends", "Recommends")
        assert not re.search("cuda|nvidia", needed)
    for program in (root / "usr/bin").iterdir():
        assert not re.search("libcuda|libnv", run("readelf", "--dynamic", program))
    dynamic = run("readelf", "--dynamic", libraries / "libgpuimg.so.0")
    assert re.findall(r"NEEDED.*\[(lib.*)\]", dynamic) == ["libc.so.6"]


def test_libraries_that_are_loaded_late_are_named():
    assert "libhdf5-" in run("dpkg-deb", "--field", deb("gpuimg"), "Depends")
    assert "libproj" in run("dpkg-deb", "--field", deb("gpuimg"), "Recommends")


def test_packages_are_compressed_as_lintian_wants():
    for package in PACKAGES:
        assert run("ar", "t", deb(package)).split()[1:] == ["control.tar.xz", "data.tar.xz"]


def test_configuration_is_a_conffile():
    assert run("dpkg-deb", "--info", deb("gpuimg"), "conffiles") == "/etc/gpuimg/gpuimgd.conf\n"


def test_user_is_made_before_the_service_starts():
    script = run("dpkg-deb", "--info", deb("gpuimg"), "postinst")
    assert script.index("systemd-sysusers") < script.index("deb-systemd-invoke")


@pytest.mark.parametrize(
    "pattern",
    [
        "usr/include/gpuimg_channel.h",
        "usr/lib/*/cmake/gpuimg/gpuimg-config.cmake",
        "usr/lib/sysusers.d/gpuimg.conf",
        "usr/share/bash-completion/completions/gpuimgctl",
        "usr/share/man/man1/gpuimgctl.1.gz",
        "usr/share/man/man3/libgpuimg.3.gz",
        "usr/share/man/man5/gpuimgd.conf.5.gz",
        "usr/share/man/man8/gpuimgd.8.gz",
        "**/lib/systemd/system/gpuimgd@.service",
    ],
)
def test_file_is_carried(root, pattern):
    assert next(root.glob(pattern)).stat().st_size
