"""Resampling of resident frames, against NPP batched as well as its API allows."""

import ctypes

import cupy
import numpy as np

import npp
from bench_rotate import HEIGHT
from warps import AFFINE, MATRIX, UNDISTORT, assert_same_picture, lens_map, waves

TARGET = 1.5
TYPE_NAMES = {"uint8": "u8", "uint16": "u16", "float32": "f32"}

# NppiResizeBatchCXR, and NppiWarpAffineBatchCXR, which adds a matrix and room for its inverse.
RESIZE_FIELDS = [("source", "u8"), ("source_step", "i4"), ("result", "u8"), ("result_step", "i4")]
AFFINE_FIELDS = [*RESIZE_FIELDS, ("matrix", "u8"), ("internal", "f8", 6)]
BATCHED_TYPES = ("uint8", "float32")


def size(frames):
    return npp.Size(frames.shape[2], frames.shape[1])


def whole(frames):
    return npp.Rect(0, 0, frames.shape[2], frames.shape[1])


def batch_list(fields, source, result):
    entries = np.zeros(len(source), np.dtype(fields, align=True))
    for name, frames in [("source", source), ("result", result)]:
        entries[name] = frames.data.ptr + np.arange(len(frames)) * frames.strides[0]
        entries[f"{name}_step"] = frames.strides[1]
    return entries


def frame_by_frame(call, source, result):
    pairs = [(npp.pointer(a), npp.pointer(b)) for a, b in zip(source, result, strict=True)]
    return npp.seconds(lambda: [call(a, b) for a, b in pairs])


def npp_affine(source, result, mode):
    warp = npp.function("nppig", f"nppiWarpAffine_{npp.suffix(source)}")
    matrix = MATRIX.ctypes.data_as(ctypes.c_void_p)
    frame, area, step = size(source), whole(source), source.strides[1]
    singly = frame_by_frame(
        lambda a, b: warp(a, frame, step, area, b, step, area, matrix, mode), source, result
    )
    if len(source) == 1 or source.dtype.name not in BATCHED_TYPES:
        return singly
    device_matrix = cupy.asarray(MATRIX)
    entries = batch_list(AFFINE_FIELDS, source, result)
    entries["matrix"] = device_matrix.data.ptr
    batch = cupy.asarray(entries.view("u1"))
    result.fill(0)
    cupy.cuda.Device().synchronize()
    npp.function("nppig", "nppiWarpAffineBatchInit")(npp.pointer(batch), len(source))
    warp_batch = npp.function("nppig", f"nppiWarpAffineBatch_{npp.suffix(source)}")
    arguments = frame, area, area, mode, npp.pointer(batch), len(source)
    return min(singly, npp.seconds(lambda: warp_batch(*arguments)))


def npp_resize(source, result, mode):
    resize = npp.function("nppig", f"nppiResize_{npp.suffix(source)}")
    before, after = ((f.strides[1], size(f), whole(f)) for f in (source, result))
    singly = frame_by_frame(lambda a, b: resize(a, *before, b, *after, mode), source, result)
    if len(source) == 1 or source.dtype.name not in BATCHED_TYPES:
        return singly
    batch = cupy.asarray(batch_list(RESIZE_FIELDS, source, result).view("u1"))
    result.fill(0)
    resize_batch = npp.function("nppig", f"nppiResizeBatch_{npp.suffix(source)}")
    arguments = *before[1:], *after[1:], mode, npp.pointer(batch), len(source)
    return min(singly, npp.seconds(lambda: resize_batch(*arguments)))


def npp_remap(table):
    planes = [cupy.asarray(np.ascontiguousarray(table[0, ..., axis])) for axis in range(2)]

    def timed(source, result, mode):
        remap = npp.function("nppig", f"nppiRemap_{npp.suffix(source)}")
        maps = [part for plane in planes for part in (npp.pointer(plane), plane.strides[0])]
        frame, area, step = size(source), whole(source), source.strides[1]
        return frame_by_frame(
            lambda a, b: remap(a, frame, step, area, *maps, b, step, frame, mode), source, result
        )

    return timed


def compare(bench, title, chain, interp, baseline, frames, tables=None):
    chain = f"{chain} interp={interp}"
    count, channels = len(frames), frames.shape[3]
    kind = TYPE_NAMES[frames.dtype.name] + (f"x{channels}" if channels > 1 else "")
    measure = f"{title}, {interp}, {count} x {kind}, against NPP"
    ours = bench.resident(chain, frames, tables=tables)
    picture = bench.run(chain, frames[-1:], tables=tables)[0]
    result = cupy.zeros((count, *picture.shape), frames.dtype)
    theirs = baseline(cupy.asarray(frames), result, npp.INTERPOLATION[interp])
    # nppiResize takes no position, and does not put pixel centres where OpenCV and we do.
    leeway = max(1, len(picture) / HEIGHT) if baseline is npp_resize else 0
    assert_same_picture(picture, result[-1].get(), leeway)
    target = TARGET if count > 1 else None
    bench.report(measure, count / ours, count / theirs, "frames/s", at_least=target)


def cases():
    tables = {"map": lens_map()}
    remap = npp_remap(tables["map"])
    for frames in (waves("uint8", 1), waves("uint8", 3), waves("uint16", 1), waves("uint8", 1, 1)):
        yield "affine", AFFINE, "linear", npp_affine, frames
        yield "affine", AFFINE, "cubic", npp_affine, frames
        yield "resize to 1280x720", "resize 1280 720", "linear", npp_resize, frames
        yield "remap", "remap map=@map", "linear", remap, frames, tables
    frames = waves("uint8", 1)
    yield "resize to 3840x2160", "resize 3840 2160", "linear", npp_resize, frames
    for interp in ("cubic", "area"):
        yield "resize to 1280x720", "resize 1280 720", interp, npp_resize, frames
    yield "undistort (NPP: remap)", UNDISTORT, "linear", remap, waves("uint16", 3, 1)


def run(bench):
    for case in cases():
        with bench.attempt(f"{case[0]}, {case[2]}"):
            compare(bench, *case)
