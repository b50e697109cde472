"""Runs gst-launch-1.0 with a registry of its own, and lays out frames as GStreamer does."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import harness
from installed import needs

PLUGIN = harness.BUILD / "lib/libgstgpuimg.so"
LINGER_S = 3

# No others are loaded, since some look for devices. videoconvert's was renamed in GStreamer 1.22.
STOCK_PLUGINS = [
    "coreelements",
    "app",
    "videotestsrc",
    "videofilter",
    "videoconvert",
    "videoconvertscale",
]
RGB_FORMATS = ["RGB", "BGR", "RGBA", "BGRA", "ARGB", "ABGR", "RGBx", "BGRx", "xRGB", "xBGR"]
YUV_FORMATS = {"NV12": "nv12", "I420": "i420", "YUY2": "yuyv", "UYVY": "uyvy"}


def loaded_with(program, name):
    """The path of a library that a program needs, or None."""
    listing = subprocess.check_output(["ldd", program], text=True)
    return next(iter(re.findall(rf"{re.escape(name)}\S* => (/\S+)", listing)), None)


def environment(folder, plugin=PLUGIN):
    """Variables with which GStreamer sees only these plugins, and keeps its files in `folder`."""
    needs("gst-launch-1.0")
    if not plugin.exists():
        pytest.skip("the GStreamer plugin was not built; it needs GStreamer's headers")
    core = Path(loaded_with(shutil.which("gst-launch-1.0"), "libgstreamer-1.0"))
    (folder / "plugins").mkdir()
    for path in [plugin, *(core.parent / f"gstreamer-1.0/libgst{n}.so" for n in STOCK_PLUGINS)]:
        if path.exists():
            (folder / "plugins" / path.name).symlink_to(path)
    return {
        "GST_PLUGIN_PATH_1_0": str(folder / "plugins"),
        "GST_PLUGIN_SYSTEM_PATH_1_0": "",
        "GST_REGISTRY_1_0": str(folder / "registry.bin"),
        "GST_REGISTRY_FORK": "no",
    }


class Launcher:
    """Runs pipelines in `folder`, with one daemon."""

    def __init__(self, folder, daemon, plugin=PLUGIN):
        self.folder = folder
        self.environment = {**os.environ, **environment(folder, plugin)}
        self.environment |= {"GPUIMG_SOCKET": str(daemon.socket), "LC_ALL": "C"}
        self.environment["G_DEBUG"] = "fatal-criticals"
        if sanitizer := loaded_with(plugin, "libasan"):
            # GLib and GStreamer keep their types and registry to the end.
            self.environment |= {"LD_PRELOAD": sanitizer, "ASAN_OPTIONS": "detect_leaks=0"}

    def run(self, pipeline, fails=False):
        """Returns what it printed, which includes each pad's caps."""
        command = ["gst-launch-1.0", "-v", "--no-fault", *shlex.split(pipeline)]
        log = self.folder / "log"
        with open(log, "w") as output:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=output, stderr=output
            )

        def has_ended():
            # gst-launch-1.0 prints an error that comes before its main loop runs, but then runs on.
            if time.time() > log.stat().st_mtime + LINGER_S and "ERROR" in log.read_text():
                process.send_signal(signal.SIGINT)
                process.wait(harness.PATIENCE_S)
            return process.poll() is not None

        try:
            harness.wait_until(has_ended, "the pipeline has ended")
        finally:
            process.kill()
        said = log.read_text()
        assert ("ERROR" in said) == fails and (fails or process.returncode == 0), said
        assert process.returncode >= 0, said
        return said

    def frames(self, name, form, width, height):
        return unpack((self.folder / name).read_bytes(), form, width, height)


def check_plugin(plugins, daemon, folder):
    """Rotates with the plugin that was installed in a folder."""
    needs("gst-launch-1.0", "pkg-config")
    if subprocess.call(["pkg-config", "--exists", "gstreamer-video-1.0"]):
        pytest.skip("needs GStreamer's headers")
    assert (plugins / PLUGIN.name).exists()
    launcher = Launcher(folder, daemon, plugins / PLUGIN.name)
    (folder / "in.raw").write_bytes(b"abc.def.")
    launcher.run(
        f"filesrc location=in.raw ! {caps('GRAY8', 3, 2)} ! "
        "gpuimg chain='rotate 90' ! filesink location=out.raw"
    )
    assert launcher.frames("out.raw", "GRAY8", 2, 3).tobytes() == b"daebfc"


def is_bayer(form):
    return form[:4] in ("rggb", "bggr", "grbg", "gbrg")


def caps(form, width, height, more=""):
    media = "video/x-bayer" if is_bayer(form) else "video/x-raw"
    return f"{media},format={form},width={width},height={height},framerate=30/1{more}"


def sample_type(form):
    return np.dtype("u2" if form.lower().endswith("le") else "u1")


def array_shape(form, width, height):
    """As gpuimg's operations have the frame."""
    if form in ("NV12", "I420"):
        return height * 3 // 2, width, 1
    counts = {"YUY2": 2, "UYVY": 2, "RGBA64_LE": 4}
    return height, width, len(form) if form in RGB_FORMATS else counts.get(form, 1)


def planes(form, width, height):
    """Each plane's rows, its bytes in a row, and its stride without video meta."""
    size = sample_type(form).itemsize
    if is_bayer(form):
        return [(height, width * size, -(-width // 4) * 4 * size)]
    chroma = {"NV12": [(height // 2, width)], "I420": [(height // 2, width // 2)] * 2}
    shapes = [(height, width * size * array_shape(form, width, height)[2]), *chroma.get(form, [])]
    return [(rows, used, -(-used // 4) * 4) for rows, used in shapes]


def pack(frame, form, width, height, strides=None):
    """The bytes of a buffer. Padding is junk."""
    left, packed = frame.tobytes(), b""
    for index, (rows, used, stride) in enumerate(planes(form, width, height)):
        plane = np.full((rows, strides[index] if strides else stride), harness.GUARD, "u1")
        plane[:, :used] = np.frombuffer(left, "u1", rows * used).reshape(rows, used)
        left, packed = left[rows * used :], packed + plane.tobytes()
    return packed


def unpack(data, form, width, height):
    """Frames x height x width x channels, from the bytes of some buffers."""
    layout = planes(form, width, height)
    ends = np.cumsum([rows * stride for rows, _, stride in layout])
    buffers = np.frombuffer(data, "u1").reshape(-1, ends[-1])
    kept = [
        plane.reshape(-1, rows, stride)[..., :used].reshape(len(buffers), -1)
        for plane, (rows, used, stride) in zip(np.split(buffers, ends[:-1], 1), layout, strict=True)
    ]
    samples = np.concatenate(kept, 1).view(sample_type(form))
    return samples.reshape(-1, *array_shape(form, width, height))
