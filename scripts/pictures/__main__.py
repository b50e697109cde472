"""Remakes the manual's pictures by running gpuimgctl on generated input: `make pictures`."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import integration
import operations
import tomography
import ultrasound
import visibility

ROOT = Path(__file__).resolve().parents[2]
CTL = Path(os.environ.get("GPUIMG_BUILD", ROOT / "build")).resolve() / "bin/gpuimgctl"


def submit(chain, source, **tables):
    """The result of a chain, which names each table as @NAME.npy."""
    with tempfile.TemporaryDirectory() as folder:
        for name, array in {"source": source, **tables}.items():
            np.save(Path(folder, name), array)
        command = [CTL, "submit", "--private", chain, "source.npy", "-o", "result.npy"]
        subprocess.run(command, cwd=folder, check=True)
        return np.load(Path(folder, "result.npy")).squeeze()


for page in (operations, integration, tomography, ultrasound, visibility):
    for name, picture in page.pictures(submit):
        picture.save(ROOT / f"docs/images/{name}.png", optimize=True)
        print(f"docs/images/{name}.png")
