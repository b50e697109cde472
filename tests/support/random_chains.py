"""Random chains of the image families, each valid for the frames that it is drawn for."""

import dataclasses
import re

import numpy as np

import gpuimg
import harness
from calc_reference import random_expression
from resample_cases import BORDERS, INTERPS, TYPES, as_map, noise, words

CASES_PER_SEED = 10
TYPE_NAMES = ["u8", "i8", "u16", "i16", "u32", "i32", "f32", "f64"]


class Dice:
    """Each draw_ method gives an operation's text, or None if it does not suit the frames."""

    def __init__(self, rng, varying=False):
        self.rng, self.varying = rng, varying
        self.tables, self.values = {}, {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def table(self, array):
        name = f"t{len(self.tables)}"
        self.tables[name] = array
        return f"@{name}"

    def numbers(self, draw, whole=False):
        """What `draw` gives, or $names for it, with one draw for all frames or one for each."""
        if not self.varying:
            return words(draw())
        rows = np.array([draw() for _ in range(self.pick(1, self.count, self.count))], float)
        if whole:
            return self.value(rows)
        columns = np.hsplit(rows, rows.shape[1])
        return " ".join(self.value(c) if self.rng.random() < 0.8 else words(c[0]) for c in columns)

    def value(self, rows):
        name = f"v{len(self.values)}"
        self.values[name] = rows
        return f"${name}"

    def operation(self, frames):
        """Also gives the tables that the text names. Steps that fuse are drawn most often."""
        self.dtype = frames.dtype
        self.count, self.height, self.width, self.channels = frames.shape
        draws = [getattr(self, name) for name in dir(self) if name.startswith("draw_")]
        draws += [self.draw_turn, self.draw_convert, self.draw_channels, self.draw_demosaic] * 2
        if self.varying:
            draws += [self.draw_crop, self.draw_rotate, self.draw_matrix, self.draw_convert] * 3
        known = set(self.tables)
        while not (text := self.pick(*draws)()):
            pass
        return text, {name: array for name, array in self.tables.items() if name not in known}

    def sampling(self):
        return f"interp={self.pick(*INTERPS)} border={self.pick(*BORDERS)} value={self.pick(0, 77)}"

    def draw_turn(self):
        turns = ["copy", "flip h", "flip v", "transpose", "rotate 90", "rotate 180", "rotate -90"]
        return self.pick(*turns)

    def draw_crop(self):
        width, height = (self.between(n - n // 3, n) for n in (self.width, self.height))
        spare = self.width - width, self.height - height
        return f"crop {self.numbers(lambda: [self.between(0, n) for n in spare])} {width} {height}"

    def draw_rotate(self):
        angle = self.numbers(lambda: [self.rng.uniform(-180, 180)])
        return f"rotate {angle} expand={0 if self.varying else self.pick(0, 1)} {self.sampling()}"

    def draw_resize(self):
        width, height = (
            self.between(n // 3 + 1, n + n // 3 + 2) for n in (self.width, self.height)
        )
        return f"resize {width} {height} interp={self.pick(*INTERPS, 'area')}"

    def draw_matrix(self):
        tilt = 0.1 / max(self.width, self.height)
        spread = [0.3, 0.3, 3, 0.3, 0.3, 3, tilt, tilt, 0]
        name, count = self.pick(("affine", 6), ("perspective", 9))

        def draw():
            return (np.eye(3).ravel() + self.rng.uniform(-1, 1, 9) * spread)[:count]

        whole = len(self.values) > 12 or self.pick(True, False)  # a chain has at most 32 names
        return f"{name} {self.numbers(draw, whole)} inverse={self.pick(0, 1)} {self.sampling()}"

    def draw_remap(self):
        y, x = np.mgrid[: self.height, : self.width]
        shaken = (axis + self.rng.uniform(-3, 3, axis.shape) for axis in (x, y))
        return f"remap map={self.table(as_map(*shaken))} {self.sampling()}"

    def draw_undistort(self):
        focal = max(self.width, self.height)
        bends = self.rng.uniform(-1, 1, 4) * [0.3, 0.1, 0.01, 0.01]
        numbers = [focal, focal, self.width / 2, self.height / 2, *bends]
        return f"undistort {words(numbers)} {self.sampling()}"

    def draw_flatfield(self):
        shape = self.width, self.height, self.pick(1, self.channels), self.pick(1, 2)
        names = self.pick(["dark"], ["dark", "flat"])
        tables = {name: noise(self.rng, np.uint8, *shape) for name in names}
        for name, table in tables.items():  # some divisor must be positive
            table[:, 0, 0] = 200 if name == "flat" else 20
        arguments = (f"{name}={self.table(table)}" for name, table in tables.items())
        return f"flatfield {' '.join(arguments)}"

    def draw_badpixels(self):
        mask = self.rng.random((1, self.height, self.width, 1)) < self.pick(0.01, 0.4)
        return f"badpixels mask={self.table(mask.astype(np.uint8))} bayer={self.pick(0, 1)}"

    def draw_demosaic(self):
        pattern, method = self.pick("rggb", "bggr", "grbg", "gbrg"), self.pick("bilinear", "malvar")
        return f"demosaic {pattern} method={method}" if self.channels == 1 else None

    def draw_channels(self):
        sources = [*map(str, range(self.channels))] * 3 + ["zero", "max"]
        return "channels " + ",".join(self.pick(*sources) for _ in range(self.between(1, 4)))

    def draw_gray(self):
        return "gray" if self.channels >= 3 else None

    def draw_convert(self):
        scale = self.numbers(lambda: [self.pick(1, 0.5, -0.37, 1 / 256, 3)])
        offset = self.numbers(lambda: [self.pick(0, 0, 0.5, 100)])
        return f"convert {self.pick(*TYPE_NAMES)} scale={scale} offset={offset}"

    def draw_calc(self):
        leaves = ["v", "v", "x", "y", f"c{self.between(0, self.channels - 1)}"]
        gain = self.numbers(lambda: [self.pick(1, 0.5, -3)])
        text = f"v * {gain} + {random_expression(self.rng, leaves, 2)}"
        return f'calc "{text}" type={self.pick(*TYPE_NAMES)}'

    def draw_filter(self):
        kernel = self.rng.uniform(-1, 1, (1, self.pick(1, 3, 7), self.pick(3, 5), 1))
        name = self.pick("gaussian 0.6", "gaussian 2", "median 3", "erode 3", "dilate 7", None)
        name = name or f"convolve kernel={self.table(kernel)}"
        return f"{name} border={self.pick(*BORDERS)}"

    def draw_planes(self):
        is_even_rgb = (self.dtype, self.channels, self.width % 2, self.height % 2) == (
            "u1",
            3,
            0,
            0,
        )
        return f"toyuv {self.pick('nv12', 'yuyv')}" if is_even_rgb else "planar"

    def draw_lut(self):
        if self.dtype not in (np.uint8, np.uint16):
            return None
        channels = self.between(1, 4) if self.channels == 1 else self.pick(1, self.channels)
        entries = noise(self.rng, self.pick(*TYPES), 256**self.dtype.itemsize, 1, channels)
        return f"lut table={self.table(entries)}"

    def draw_bin(self):
        width, height = (self.between(1, min(n, 5)) for n in (self.width, self.height))
        return f"bin {width} {height} mode={self.pick('mean', 'sum')}"

    def draw_backproject(self):
        if self.channels > 1:
            return None
        angles = self.table(self.rng.uniform(-360, 360, (1, 1, self.height, 1)))
        center = self.numbers(lambda: [self.rng.uniform(-2, self.width + 2)])
        window = self.pick("ramp", "hann", "none")
        size = self.between(1, 100)
        return f"backproject angles={angles} center={center} size={size} filter={window}"

    def draw_reduction(self):
        project = f"project {self.pick('max', 'min', 'sum', 'mean')}"
        histogram = f"histogram bins={self.between(1, 300)} range=-200,900"
        axes = [f"{project} axis={axis}" for axis in ("frames", "frames", "x", "y")]
        return self.pick(*axes, histogram, "stats")


@dataclasses.dataclass
class Case:
    chain: str
    frames: np.ndarray
    tables: dict
    expected: list  # for each branch, from running its operations one at a time
    values: dict

    def run(self, runner, rng, frames=None):
        """With random strides and offsets."""
        frames = self.frames if frames is None else frames
        in_padding, padding, offset = (int(n) for n in rng.choice([0, 0, 1, 5, 16], 3))
        layout = harness.padded(gpuimg.Layout.of(frames), in_padding)
        options = {"padding": padding, "offset": offset, "values": self.values}
        options["repeats"] = len(self.frames) if self.values and len(frames) == 1 else 1
        result = runner.run(self.chain, frames, self.tables, layout, **options)
        return result if isinstance(result, tuple) else (result,)

    def check(self, results):
        context = f"{self.chain} on {self.frames.dtype} {self.frames.shape}"
        for result, expected in zip(results, self.expected, strict=True):
            assert (result.shape, result.dtype) == (expected.shape, expected.dtype), context
            same = bits(result) == bits(expected)
            assert same.all(), f"{context} differs first at {np.argwhere(~same)[0]}"


def bits(array):
    """Which NaN comes of arithmetic on a NaN is the compiler's choice, so they all count as one."""
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), array.dtype.type("nan"), array)
    return array.view(f"u{array.itemsize}")


def run_with_constants(gpu, text, frames, tables, values):
    """Writes each frame's values into the text of one operation."""

    def for_frame(index):
        def numbers(match):
            rows = values[match[1]]
            return words(rows[index % len(rows)])

        return gpu.run(re.sub(r"\$(\w+)", numbers, text), frames[index, None], tables)

    if "$" not in text:
        return gpu.run(text, frames, tables)
    return np.concatenate([for_frame(index) for index in range(len(frames))])


def random_steps(gpu, dice, frames, count):
    texts = []
    for _ in range(count):
        text, tables = dice.operation(frames)
        frames = run_with_constants(gpu, text, frames, tables, dice.values)
        texts.append(text)
    return texts, frames


def random_case(gpu, rng, frames, longest=4, varying=False):
    dice = Dice(rng, varying)
    branches = dice.pick(0, 0, 1, 2, 3, 4)
    texts, trunk = random_steps(gpu, dice, frames, dice.between(0 if branches else 2, longest))
    ends = [random_steps(gpu, dice, trunk, dice.between(1, 2)) for _ in range(branches)]
    if ends:
        texts.append("{ " + " ; ".join(" ! ".join(end) for end, _ in ends) + " }")
    expected = [end for _, end in ends] or [trunk]
    return Case(" ! ".join(texts), frames, dice.tables, expected, dice.values)


def small_frames(rng, most_frames):
    width, height = (int(rng.integers(1, rng.choice([4, 40, 140]))) for _ in range(2))
    dtype = rng.choice([*TYPES, np.uint8, np.uint16, np.float32])
    channels, count = rng.choice([1, 1, 2, 3, 4]), rng.integers(1, most_frames, endpoint=True)
    return noise(rng, dtype, width, height, channels, count)
