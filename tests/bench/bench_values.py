"""Values that change with every frame, against constants, CV-CUDA and the link."""

import functools
import itertools
import statistics

import cupy
import cvcuda
import numpy as np

import gpuimg
from bench_cvcuda import FORMS, LEEWAY_PIXELS, cvcuda_seconds
from bench_rotate import HEIGHT, RAW, WIDTH
from instruments import median_seconds, noise
from on_device import JOB_BYTES, DeviceBuffers
from warps import CENTRE, assert_same_picture, waves

NEW_ANGLE_TARGET, CVCUDA_TARGET, LINK_TARGET = 1.15, 1.5, 0.9
ROUNDS, SECONDS = 3, 0.1
ANGLES = (2, 30)  # a small correction, and a large turn
BOXES, BOX_SIDE = 64, 224


def angles_near(angle):
    return angle + np.random.default_rng(0).uniform(-1, 1, 1000)


def in_turns(*measures):
    """The median of each measure over rounds in which they alternate, since the link drifts."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [statistics.median(results) for results in zip(*rounds, strict=True)]


def new_angle_from_python(bench, angle):
    frame = gpuimg.shared_array((HEIGHT, WIDTH), np.uint8)
    frame[:] = noise(1, WIDTH, HEIGHT)[0, ..., 0]
    angles = itertools.cycle(angles_near(angle).tolist())
    with gpuimg.Client(bench.daemon.socket) as client:
        varying, fixed = (client.plan(f"rotate {a} expand=0", frame) for a in ("$a", angle))
        out = fixed.shared_output()
        assert np.array_equal(varying.run(frame, values={"a": angle}), fixed.run(frame))
        seconds = in_turns(
            lambda: median_seconds(lambda: varying.run(frame, out=out, values={"a": next(angles)})),
            lambda: median_seconds(lambda: fixed.run(frame, out=out)),
        )
    bench.settle()
    return [1e6 * each for each in seconds]


def new_angle_from_c(bench, angle):
    np.save(path := bench.daemon.folder / "angles.npy", angles_near(angle))

    def latency(chain, **options):
        return bench.ctl_bench(chain, RAW, depth=1, seconds=SECONDS, **options)["latency_us"]["p50"]

    return in_turns(
        lambda: latency("rotate $a expand=0", value=f"a=@{path}"),
        lambda: latency(f"rotate {angle} expand=0"),
    )


def matrices(count):
    """Turns of up to 20 degrees and a slight zoom, about the centre, as in stabilisation."""
    angles = np.radians(np.random.default_rng(0).uniform(-20, 20, count))
    turns = 1.1 * np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]])
    turns = turns.transpose(2, 0, 1)
    return np.dstack([turns, CENTRE - turns @ CENTRE])


def cvcuda_batch_seconds(source, result, rows):
    """CV-CUDA takes a matrix for each image only with a batch of separate images."""

    def batch_of(array):
        formats = {"uint8": "U8", "uint16": "U16"}
        name = "RGB8" if array.shape[-1] == 3 else formats[array.dtype.name]
        batch = cvcuda.ImageBatchVarShape(len(array))
        batch.pushback([cvcuda.as_image(frame, getattr(cvcuda.Format, name)) for frame in array])
        return batch

    on_device = cupy.asarray(rows.reshape(-1, 6), np.float32)
    call = functools.partial(
        cvcuda.warp_affine_into,
        batch_of(result),
        batch_of(source),
        xform=cvcuda.as_tensor(on_device, "NC"),
        flags=cvcuda.Interp.LINEAR,
        border_mode=cvcuda.Border.CONSTANT,
        border_value=np.zeros(1, np.float32),
    )
    return cvcuda_seconds(call)


def on_the_device(bench):
    frames, served = {form: waves(*FORMS[form], 1) for form in FORMS}, {}
    with bench.clients(1) as (client,):
        buffers = DeviceBuffers(client)
        for form, frame in frames.items():
            buffers.load(frame)
            rows = matrices(JOB_BYTES // frame.nbytes)
            served[form] = rows, *buffers.serve("affine $m", values={"m": rows})
    for form, (rows, count, ours, picture) in served.items():
        measure = f"a matrix for each frame, {form}, on the device, against CV-CUDA"
        with bench.attempt(measure):
            source = cupy.asarray(frames[form].repeat(count, axis=0))
            result = cupy.zeros_like(source)
            theirs = cvcuda_batch_seconds(source, result, rows)
            assert_same_picture(picture, result[-1].get(), LEEWAY_PIXELS)
            bench.report(measure, count / ours, count / theirs, "frames/s", at_least=CVCUDA_TARGET)


def from_shared_memory(bench, form):
    frames = waves(*FORMS[form], 8)
    served = bench.served("affine $m", frames, values={"m": matrices(len(frames))})
    link = bench.link_seconds(served.up, served.down)
    measure = f"a matrix for each frame, {form}, in shared memory, against two-way copies"
    rates = (len(frames) / seconds for seconds in (served.job_seconds, link))
    bench.report(measure, *rates, "frames/s", at_least=LINK_TARGET)


def boxes_of_one_frame(bench):
    """A detector's boxes, each of its own size, as the inputs of a network."""
    rng, frame = np.random.default_rng(0), waves("uint8", 3, 1)
    sizes = rng.uniform(50, 600, (BOXES, 2))
    rows = np.zeros((BOXES, 2, 3))
    rows[:, [0, 1], [0, 1]] = sizes / BOX_SIDE
    rows[:, :, 2] = rng.random((BOXES, 2)) * ([WIDTH, HEIGHT] - sizes)
    chain = f"affine $m inverse=1 size={BOX_SIDE}x{BOX_SIDE}"
    with bench.clients(1) as (client,):
        plan = client.plan(chain, gpuimg.Layout.of(frame))
        source, target = client.buffer(frame.nbytes), client.buffer(plan.outputs[0].nbytes(BOXES))
        source.bytes[:] = frame.ravel()
        job = plan.job(source, target, values={"m": rows})
        ours, down = median_seconds(lambda: client.run(job)), target.bytes.size
    copies = bench.link_seconds(frame.nbytes, 0) + bench.link_seconds(0, down)
    measure = f"{BOXES} boxes of one frame, against its upload and then their download"
    bench.report(measure, 1e6 * ours, 1e6 * copies, "us")


def sinograms(bench):
    projections, height, width = 900, 64, 2048
    stack = noise(projections, width, height, "u2")
    layout = gpuimg.Layout(width, projections, "u16", stack.strides[0], stack.strides[1])
    served = bench.served("flip h", stack, clients=1, depth=2, layout=layout, count=height)
    rates = (height / s for s in (served.job_seconds, bench.link_seconds(served.up, served.down)))
    bench.report("sinograms of a stack of projections, against two-way copies", *rates, "frames/s")


def run(bench):
    for angle in ANGLES:
        for language, measure in ("Python", new_angle_from_python), ("C", new_angle_from_c):
            name = f"a new angle near {angle} for each frame, from {language}, against a fixed one"
            with bench.attempt(name):
                bench.report(name, *measure(bench, angle), "us", at_most=NEW_ANGLE_TARGET)
    for form in FORMS:
        from_shared_memory(bench, form)
    for measure in boxes_of_one_frame, sinograms, on_the_device:
        with bench.attempt(measure.__name__):
            measure(bench)
