"""
Builds the gpuimg package with libgpuimg inside, which needs make, a C compiler and PROJ's headers.

With GPUIMG_SYSTEM_LIBRARY=1 nothing is compiled, and the package loads the system's library.
"""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

SONAME = "libgpuimg.so.0"
LIBRARY_SOURCES = ("LICENSE", "Makefile", "mk", "driver", "proto", "client/include", "client/lib")
BUNDLE = os.environ.get("GPUIMG_SYSTEM_LIBRARY") != "1"

# This runs in the repository's root, in client/python, or in a source archive of either.
ROOT = Path("." if Path("proto").is_dir() else "../..").resolve()
PACKAGES = "." if Path("gpuimg").is_dir() else "client/python"


def build_library(folder):
    with tempfile.TemporaryDirectory() as build:
        library = f"{build}/lib/{SONAME}"
        settings = [f"BUILD={build}", "NVCC=", "SANITIZE=", "WERROR="]
        try:
            command = ["make", f"-j{os.cpu_count() or 1}", *settings, library]
            subprocess.run(command, cwd=ROOT, check=True, env={**os.environ, "MAKEFLAGS": ""})
        except (OSError, subprocess.CalledProcessError):
            raise SystemExit(
                "error: cannot build libgpuimg, which needs make, a C compiler and PROJ's headers. "
                "On Debian or Ubuntu: apt install build-essential libproj-dev. To use a libgpuimg "
                "that is installed already, set GPUIMG_SYSTEM_LIBRARY=1."
            ) from None
        shutil.copy(library, folder)


class BuildWithLibrary(build_py):
    def run(self):
        super().run()
        folder = Path(PACKAGES if self.editable_mode else self.build_lib, "gpuimg")
        (folder / SONAME).unlink(missing_ok=True)
        if BUNDLE:
            build_library(folder)


class ArchiveWithLibrary(sdist):
    def make_release_tree(self, base_dir, files):
        super().make_release_tree(base_dir, files)
        for name in LIBRARY_SOURCES:
            target = Path(base_dir, name)
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, target)
            elif not target.exists():
                shutil.copy(ROOT / name, target)


setup(
    version=re.search(r'GPUIMG_VERSION "(.*)"', (ROOT / "proto/gpuimg_defs.h").read_text())[1],
    package_dir={"": PACKAGES},
    packages=["gpuimg"],
    package_data={"gpuimg": ["py.typed"]},
    cmdclass={"build_py": BuildWithLibrary, "sdist": ArchiveWithLibrary},
    options={
        # Not build/, whose lib/ is make's.
        "build": {"build_base": "build-python"},
        # The library does not use Python, so one wheel serves every version of it.
        "bdist_wheel": {"plat_name": sysconfig.get_platform()} if BUNDLE else {},
    },
)
