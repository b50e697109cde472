"""The installed PROJ, through ctypes, as the reference for map projection."""

import ctypes
import functools
import os
import tempfile
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_size_t, c_void_p

import numpy as np

PROJECTED_CRS = 15
METRES_PER_DEGREE = 111_320


class Coordinate(ctypes.Structure):
    _fields_ = (("v", c_double * 4),)


class Info(ctypes.Structure):
    _fields_ = (("version", c_int * 3), ("rest", c_void_p * 5))


SIGNATURES = {
    "angular_output": (c_int, c_void_p, c_int),
    "as_proj_string": (c_char_p, c_void_p, c_void_p, c_int, c_void_p),
    "context_create": (c_void_p,),
    "context_get_database_path": (c_char_p, c_void_p),
    "context_set_enable_network": (c_int, c_void_p, c_int),
    "context_set_search_paths": (None, c_void_p, c_int, POINTER(c_char_p)),
    "context_use_proj4_init_rules": (None, c_void_p, c_int),
    "create": (c_void_p, c_void_p, c_char_p),
    "create_crs_to_crs": (c_void_p, c_void_p, c_char_p, c_char_p, c_void_p),
    "destroy": (c_void_p, c_void_p),
    "get_area_of_use": (c_int, c_void_p, c_void_p, *[POINTER(c_double)] * 4, c_void_p),
    "get_codes_from_database": (POINTER(c_char_p), c_void_p, c_char_p, c_int, c_int),
    "info": (Info,),
    "log_level": (c_int, c_void_p, c_int),
    "lpz_dist": (c_double, c_void_p, Coordinate, Coordinate),
    "normalize_for_visualization": (c_void_p, c_void_p, c_void_p),
    "string_list_destroy": (None, c_void_p),
    "trans_generic": (c_size_t, c_void_p, c_int, *[c_void_p, c_size_t, c_size_t] * 4),
}


def load():
    for name in ("libproj.so.25", "libproj.so.22", "libproj.so"):
        try:
            library = ctypes.CDLL(name)
        except OSError:
            continue
        for function, (result, *arguments) in SIGNATURES.items():
            getattr(library, "proj_" + function).restype = result
            getattr(library, "proj_" + function).argtypes = arguments
        return library
    return None


LIB = load()
MISSING = "libproj is not installed"
VERSION = tuple(LIB.proj_info().version) if LIB else None


@functools.cache
def folder_without_grids():
    folder = tempfile.TemporaryDirectory()
    database = LIB.proj_context_get_database_path(context(True)).decode()
    os.symlink(os.path.abspath(database), os.path.join(folder.name, "proj.db"))
    return folder


@functools.cache
def context(grids):
    """Without `grids`, this is a PROJ that was installed with its database alone."""
    made = LIB.proj_context_create()
    LIB.proj_log_level(made, 0)
    LIB.proj_context_set_enable_network(made, 0)
    LIB.proj_context_use_proj4_init_rules(made, 1)
    if not grids:
        LIB.proj_context_set_search_paths(
            made, 1, byref(c_char_p(folder_without_grids().name.encode()))
        )
    return made


class Operation:
    """A PJ. Calling it transforms the rows of an array, and a failed row is all infinity."""

    def __init__(self, handle, degrees=False):
        self.handle = handle
        self.degrees = degrees
        self.destroy = LIB.proj_destroy
        if not handle:
            raise ValueError("PROJ has no such operation")

    def __del__(self):
        self.destroy(self.handle)

    def angular(self, inverse=False):
        """Whether the output is a longitude and a latitude that PROJ gives in radians."""
        return bool(LIB.proj_angular_output(self.handle, -1 if inverse else 1))

    def in_place(self, points, inverse=False, epoch=None):
        count, width = points.shape
        time = c_double(epoch or 0)
        columns = [(points.ctypes.data + 8 * i, points.strides[0], count) for i in range(width)]
        columns += [(None, 0, 0)] * (3 - width) + [(byref(time), 0, 1) if epoch else (None, 0, 0)]
        LIB.proj_trans_generic(self.handle, -1 if inverse else 1, *sum(columns, ()))

    def __call__(self, points, inverse=False, epoch=None):
        result = np.array(points, dtype=np.float64, order="C")
        if self.degrees and self.angular(not inverse):
            result[:, :2] = np.radians(result[:, :2])
        self.in_place(result, inverse, epoch)
        if self.degrees and self.angular(inverse):
            result[:, :2] = np.degrees(result[:, :2])
        result[~np.isfinite(result).all(axis=1)] = np.inf
        return result

    def geodesic_distance(self, first, second):
        """Metres on the operation's ellipsoid between two longitude, latitude, height triples."""
        ends = [Coordinate((*np.radians(point[:2]), point[2], 0)) for point in (first, second)]
        return LIB.proj_lpz_dist(self.handle, *ends)


def operation(text):
    return Operation(LIB.proj_create(context(True), text.encode()), degrees=True)


def crs_to_crs(source, target, xy=False, grids=True):
    made = Operation(
        LIB.proj_create_crs_to_crs(context(grids), source.encode(), target.encode(), None)
    )
    if xy:
        return Operation(LIB.proj_normalize_for_visualization(context(grids), made.handle))
    return made


def proj_string(crs):
    held = Operation(LIB.proj_create(context(True), crs.encode()))
    return LIB.proj_as_proj_string(context(True), held.handle, 0, None).decode()


def projected_codes():
    """EPSG's projected CRSs, less the deprecated ones."""
    codes = LIB.proj_get_codes_from_database(context(True), b"EPSG", PROJECTED_CRS, 0)
    found = []
    while codes[len(found)]:
        found.append(int(codes[len(found)]))
    LIB.proj_string_list_destroy(codes)
    return sorted(found)


def points_in_area(crs, count, rng, margin=0.0):
    """Latitudes and longitudes over a CRS's area of use, widened by `margin` of its size."""
    west, south, east, north = edges = [c_double() for _ in range(4)]
    held = Operation(LIB.proj_create(context(True), crs.encode()))
    assert LIB.proj_get_area_of_use(context(True), held.handle, *map(byref, edges), None)
    width = east.value - west.value + (360 if east.value < west.value else 0)
    up, along = rng.uniform(-margin, 1 + margin, (2, count))
    latitude = np.clip(south.value + up * (north.value - south.value), -90, 90)
    return np.column_stack([latitude, (west.value + along * width + 180) % 360 - 180])


def distances(ours, theirs, latitude_axis=None):
    """Row by row: 0 where both failed, infinity where one did. Degrees count as metres of arc."""
    failed = np.isinf(ours).all(axis=1), np.isinf(theirs).all(axis=1)
    with np.errstate(invalid="ignore"):
        apart = ours - theirs
        if latitude_axis is not None:
            around = (apart[:, 1 - latitude_axis] + 180) % 360 - 180
            apart[:, 1 - latitude_axis] = around * np.cos(np.radians(theirs[:, latitude_axis]))
            apart[:, :2] *= METRES_PER_DEGREE
    lengths = np.nan_to_num(np.linalg.norm(apart, axis=1), nan=np.inf, posinf=np.inf)
    return np.where(failed[0] & failed[1], 0, lengths)


def run(gpu, chain, points):
    """gpuimg's answer for the rows of an array."""
    points = np.asarray(points, dtype=np.float64)
    return gpu.run(chain, points[None, :, :, None])[0, :, :, 0]


def proj_chain(text, inverse=False):
    quoted = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'proj "{quoted}" inverse={int(inverse)}'
