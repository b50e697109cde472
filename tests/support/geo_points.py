"""gpuimg_points.h through ctypes, called as a C program would call it."""

import ctypes
import os
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint64, c_void_p


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("socket", c_char_p),
        ("name", c_char_p),
        *((name, c_int32) for name in ("depth", "priority", "timeout_ms", "reconnect_ms")),
    )


class Counts(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("done", c_uint64), ("failed", c_uint64))


class TransformError(Exception):
    pass


class Transform:
    def __init__(self, build, socket, chain, **settings):
        self.lib = ctypes.CDLL(str(build / "lib" / "libgpuimg.so"))
        self.lib.gpuimg_last_error.restype = self.lib.gpuimg_error_name.restype = c_char_p
        self.lib.gpuimg_transform_points.argtypes = [
            c_void_p,
            *[c_void_p, c_size_t] * 3,
            c_size_t,
            c_void_p,
        ]
        self.handle = c_void_p()
        options = Options(ctypes.sizeof(Options), os.fsencode(socket), **settings)
        self.check(
            self.lib.gpuimg_transform_create(byref(options), chain.encode(), byref(self.handle))
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lib.gpuimg_transform_destroy(self.handle)

    def check(self, status):
        if status:
            name, message = self.lib.gpuimg_error_name(status), self.lib.gpuimg_last_error()
            raise TransformError(f"{name.decode()}: {message.decode()}")

    def __call__(self, x, y, z=None):
        """Transforms 1-D arrays in place, and returns how many points were done and failed."""
        arrays = [(None, 0) if a is None else (a.ctypes.data, a.strides[0]) for a in (x, y, z)]
        counts = Counts(ctypes.sizeof(Counts))
        self.check(
            self.lib.gpuimg_transform_points(self.handle, *sum(arrays, ()), len(x), byref(counts))
        )
        return counts.done, counts.failed
