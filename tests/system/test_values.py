"""Values that come with each job: what they give, and how bad ones fail."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import capi
import clients
import gpuimg
import harness
from device_memory import Placed
from gpuimg import Layout, _native
from resample_cases import BORDERS, INTERPS, TYPES, noise, words


def turns(rng, count, width, height, scales=(0.8, 1.25)):
    """Affine matrices that turn, scale and shift, and keep much of a frame in view."""
    angle, scale = rng.uniform(-np.pi, np.pi, count), rng.uniform(*scales, count)
    cosine, sine = scale * np.cos(angle), scale * np.sin(angle)
    x, y = (side * rng.uniform(0.3, 0.7, count) for side in (width, height))
    rows = [cosine, -sine, x - cosine * x + sine * y, sine, cosine, y - sine * x - cosine * y]
    return np.stack(rows, axis=1)


def homographies(rng, count, width, height):
    """Some have their horizon inside the frame."""
    tilt = rng.uniform(-1, 1, (count, 2)) / [width, height] * rng.choice([0.2, 3], (count, 1))
    return np.hstack([turns(rng, count, width, height), tilt, np.ones((count, 1))])


def with_constants(gpu, template, frames, rows):
    """Runs frame after frame, each with its row written into the chain."""
    pairs = zip(frames, rows, strict=True)
    return np.concatenate([gpu.run(template.format(words(r)), f[None]) for f, r in pairs])


def boxes(frames, corners, width, height):
    pairs = zip(frames, corners, strict=True)
    return np.stack([frame[y : y + height, x : x + width] for frame, (x, y) in pairs])


def corner_values(corners):
    return {"x": corners[:, 0], "y": corners[:, 1]}


@pytest.fixture(params=["gpu", "tiled"])
def runner(request):
    return request.getfixturevalue(request.param)


# ---- Results ----


def test_an_angle_for_each_frame(runner, rng):
    frames, angles = noise(rng, np.float32, 91, 67, frames=7), rng.uniform(-400, 400, 7)
    result = runner.run("rotate $a expand=0", frames, values={"a": angles})
    for frame, angle, turned in zip(frames[..., 0], angles, result[..., 0], strict=True):
        exact = ndimage.rotate(frame, -angle, reshape=False, order=1, mode="grid-constant")
        assert np.abs(turned - exact).max() < 0.01


def test_right_angles_interpolate(gpu, rng):
    """The sides differ by an odd number, so a quarter turn lands between pixels."""
    frames = noise(rng, np.float64, 12, 9)
    result = gpu.run("rotate $a expand=0", frames, values={"a": 90})
    exact = ndimage.rotate(frames[0, ..., 0], -90, reshape=False, order=1, mode="grid-constant")
    assert np.abs(result[0, ..., 0] - exact).max() < 1e-9


@pytest.mark.sanitize
@pytest.mark.parametrize("interp", INTERPS)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_a_matrix_for_each_frame(gpu, rng, dtype, channels, interp):
    """In aligned rows and in others, and shrunk by more than a patch in shared memory can hold."""
    width, height = 150, 131
    frames = noise(rng, dtype, width, height, channels, 6)
    affine = np.vstack([turns(rng, 4, width, height), turns(rng, 2, width, height, (0.1, 0.3))])
    affine[0, 2] = 1e6
    for name, rows in ("affine", affine), ("perspective", homographies(rng, 6, width, height)):
        template = f"{name} {{}} size=144x70 interp={interp} border={rng.choice(BORDERS)} value=9"
        expected = with_constants(gpu, template, frames, rows)
        assert_array_equal(gpu.run(template.format("$m"), frames, values={"m": rows}), expected)
        for unit in 16, frames.itemsize:
            source, target = (Placed(gpu.client, like, unit, 1) for like in (frames, expected))
            source.store(frames)
            target.store()
            layout = Layout(width, height, Layout.of(frames).format, source.row, source.frame)
            plan = gpu.client.plan(template.format("$m"), layout)
            job = plan.job(source.target[:2], target.target, frames=6, values={"m": rows})
            gpu.client.run(job)
            assert_array_equal(target.take(), expected)
            for each in plan, source.buffer, target.buffer:
                each.close()


@pytest.mark.parametrize("dtype", TYPES)
def test_more_matrices_than_a_launch_holds(runner, rng, dtype):
    frames, rows = noise(rng, dtype, 70, 33, frames=37), turns(rng, 37, 70, 33)
    result = runner.run("affine $m border=reflect", frames, values={"m": rows})
    assert_array_equal(result, with_constants(runner, "affine {} border=reflect", frames, rows))


@pytest.mark.sanitize
def test_a_region_and_a_gain_for_each_frame(runner, rng):
    frames, corners = noise(rng, np.uint8, 203, 97, 3, 9), rng.integers(0, [140, 57], (9, 2))
    gains = rng.uniform(0, 4, 9)
    values = {**corner_values(corners), "gain": gains, "black": -7}
    result = runner.run(
        "crop $x $y 64 41 ! convert i16 scale=$gain offset=$black", frames, values=values
    )
    exact = boxes(frames, corners, 64, 41) * gains[:, None, None, None] - 7
    assert_array_equal(result, np.rint(exact))


def test_single_entries_and_a_name_used_twice(gpu, rng):
    frames, steps = noise(rng, np.uint16, 30, 30, frames=5), np.arange(5)
    result = gpu.run("affine 1 0 $d 0 1 $d inverse=1 size=20x20", frames, values={"d": steps})
    assert_array_equal(result, boxes(frames, np.stack([steps, steps], axis=1), 20, 20))


@pytest.mark.parametrize("count", [1, 2, 16, 17, 300, 70_000])
def test_any_number_of_rows(gpu, rng, count):
    """Two numbers a row: 16 rows fit the ring, 256 make a part, and 70,000 are over a megabyte."""
    frames, corners = noise(rng, np.uint8, 5, 4, frames=count), rng.integers(0, 3, (count, 2))
    result = gpu.run("crop $x $y 3 2", frames, values=corner_values(corners))
    assert_array_equal(result, boxes(frames, corners, 3, 2))


@pytest.mark.parametrize("text", ["affine {} inverse=1", "perspective {} 0 0 1 inverse=1"])
def test_a_singular_matrix_needs_no_inverse(gpu, rng, text):
    frames = noise(rng, np.uint8, 9, 7)
    row_3 = np.repeat(frames[:, 3:4], 7, axis=1)
    assert_array_equal(gpu.run(text.format("1 0 0 0 0 3"), frames), row_3)
    assert_array_equal(gpu.run(text.format("1 0 0 0 $e 3"), frames, values={"e": 0}), row_3)


def test_values_before_and_after_frames_are_combined(runner, rng):
    frames, gains = noise(rng, np.uint8, 120, 90, frames=40), rng.integers(0, 9, 40)
    chain = "convert u16 scale=$gain ! project max ! crop $x 0 50 90"
    result = runner.run(chain, frames, values={"gain": gains, "x": 31})
    assert_array_equal(result[0], (frames * gains[:, None, None, None]).max(axis=0)[:, 31:81])


def test_a_row_for_each_group_of_frames(gpu, rng):
    beam = "beamform fs=20e6 c=1540 pitch=3e-4 x=0,1e-4,5 z=1e-4,1e-4,6 angles=-5,0,5"
    frames, gains = noise(rng, np.float32, 64, 4, frames=12), np.array([1, 2, -4, 0.5])
    result = gpu.run(f"{beam} ! convert f32 scale=$gain", frames, values={"gain": gains})
    assert_array_equal(result, gpu.run(beam, frames) * gains[:, None, None, None])
    with pytest.raises(gpuimg.Error, match="one for each group of 3 frames"):
        gpu.run(f"{beam} ! convert f32 scale=$gain", frames, values={"gain": np.ones(12)})


def test_frames_larger_than_a_slot(tiled, gpu, rng):
    frames, angles = noise(rng, np.uint8, 1100, 900, frames=4), [[0.5], [44], [91], [-130]]
    result = tiled.run("rotate $a expand=0", frames, values={"a": angles})
    assert_array_equal(result, with_constants(gpu, "rotate {} expand=0", frames, angles))
    corners = rng.integers(0, 400, (4, 2))
    result = tiled.run("crop $x $y 700 500", frames, values=corner_values(corners))
    assert_array_equal(result, boxes(frames, corners, 700, 500))


def test_values_that_need_more_than_a_slot(tiled, rng):
    frames = noise(rng, np.uint8, 1100, 900, frames=2)
    rows = [[1, 0, 0, 0, 1, 0], [0.05, 0, 0, 0, 0.05, 0]]
    with pytest.raises(gpuimg.Error, match=r"frame 1: .*raise slot_size"):
        tiled.run("flip h ! affine $m", frames, values={"m": rows})


# ---- One frame, many rows ----


@pytest.mark.sanitize
@pytest.mark.parametrize("size", [(37, 29), (320, 200), (1100, 900)])
def test_one_frame_gives_a_frame_for_each_row(runner, rng, size):
    frame, corners = noise(rng, np.uint8, *size), rng.integers(0, [size[0] - 30, 9], (5, 2))
    chain = "{ copy ; flip v ! convert i16 offset=-5 ! crop $x $y 30 20 ; flip h }"
    whole, cut, flipped = runner.run(chain, frame, values=corner_values(corners), repeats=5)
    stack = np.repeat(frame, 5, axis=0)
    assert_array_equal(whole, stack)
    assert_array_equal(cut, boxes(stack[:, ::-1].astype(int) - 5, corners, 30, 20))
    assert_array_equal(flipped, stack[:, :, ::-1])


def test_a_repeated_frame_with_running_totals(runner, rng):
    frame, gains = noise(rng, np.uint8, 130, 70), rng.integers(-9, 9, 600)
    chain = "{ convert i16 scale=$gain ! project sum ; project sum }"
    scaled, plain = runner.run(chain, frame, values={"gain": gains}, repeats=600)
    assert_array_equal(scaled, frame.astype(int) * gains.sum())
    assert_array_equal(plain, frame.astype(int) * 600)


def bytes_up(daemon, work):
    before = daemon.status()["bytes_up"]
    work()
    return daemon.status()["bytes_up"] - before


def test_what_crosses_the_link(start_daemon, backend, rng):
    if not harness.has_link(backend):
        pytest.skip("the CPU back end has no link")
    daemon = start_daemon(part_size="256K")
    runner, frame = harness.Runner(daemon), noise(rng, np.uint8, 1024, 600)
    corners = rng.integers(0, 300, (64, 2))

    def many_boxes():
        result = runner.run("crop $x $y 224 224", frame, values=corner_values(corners), repeats=64)
        assert_array_equal(result, boxes([frame[0]] * 64, corners, 224, 224))

    def one_box():
        runner.run("crop $x $y 128 64", frame, values={"x": 512, "y": 300})

    with runner.client:
        assert bytes_up(daemon, many_boxes) == frame.nbytes
        assert bytes_up(daemon, one_box) == 128 * 64


# ---- Values travel with their job ----


class Gains:
    """Jobs that each scale one pixel by their own gains."""

    def __init__(self, client, jobs, rows):
        self.client, self.rows = client, rows
        self.plan = client.plan("convert f64 scale=$gain", Layout(1, 1, "u8"))
        self.source, self.target = client.buffer(1), client.buffer(8 * jobs * rows)
        self.source.bytes[0] = 3
        self.results = self.target.bytes.view(float).reshape(jobs, rows)

    def submit(self, index, gains, **fields):
        target = (self.target, 8 * self.rows * index)
        job = self.plan.job(self.source, target, values={"gain": gains}, **fields)
        self.client.submit(job, timeout_ms=0)
        job.numbers["gain"][...] = np.nan


@pytest.mark.parametrize("rows", [1, 32, 33, 20_000])
def test_submitting_never_waits_and_a_restart_loses_nothing(start_daemon, rng, rows):
    daemon = start_daemon()
    with daemon.connect(depth=8, reconnect_ms=120_000) as client:
        jobs = Gains(client, 8, rows)
        for restart in False, True:
            gains = rng.uniform(-9, 9, (8, rows))
            with clients.paused(daemon):
                for index, row in enumerate(gains):
                    jobs.submit(index, row)
                if restart:
                    daemon.kill()
                    daemon.start()
            assert [client.wait().status for _ in gains] == [0] * 8
            assert_array_equal(jobs.results, 3 * gains)


def test_jobs_of_changing_length_keep_their_own_values(daemon, rng):
    with daemon.connect(depth=3) as client:
        jobs = Gains(client, 60, 30_000)
        gains = [rng.uniform(-9, 9, int(30_000 ** rng.random())) for _ in range(60)]
        for index, row in enumerate(gains):
            if index >= 3:
                assert client.wait().status == 0
            jobs.submit(index, row)
        assert [client.wait().status for _ in range(3)] == [0] * 3
        for result, row in zip(jobs.results, gains, strict=True):
            assert_array_equal(result[: len(row)], 3 * row)


# ---- Failures ----

GOOD = {"a": [10], "m": [1, 0, 0, 0, 1, 0], "h": np.eye(3).ravel(), "x": [0], "g": [1]}


@pytest.mark.parametrize(
    ("chain", "name", "row", "reason"),
    [
        ("rotate $a expand=0", "a", [np.nan], "rotate ($a): deg must be a finite number, not NaN"),
        ("affine $m", "m", [1, 2, 0, 2, 4, 0], "affine ($m): the matrix is singular"),
        ("affine $m inverse=1", "m", [1, 0, np.inf, 0, 1, 0], "affine ($m): c must be a finite"),
        ("perspective $h", "h", [0] * 9, "perspective ($h): the matrix is singular"),
        ("flip h ! crop $x 1 8 8", "x", [13], "crop ($x): 8x8 at 13,1 does not lie inside the 20x"),
        ("crop $x 1 8 8", "x", [-1], "crop ($x): x must be from 0 to"),
        ("crop $x 1 8 8", "x", [1e300], "crop ($x): x must be from 0 to"),
        ("crop $x 1 8 8", "x", [0.5], "crop ($x): x must be a whole number, not 0.5"),
        ("convert u8 scale=$g", "g", [-np.inf], "convert ($g): scale must be a finite number"),
    ],
)
def test_a_bad_value_fails_its_job_alone(daemon, chain, name, row, reason):
    count, bad = 700, 523
    rows = np.tile(np.array(GOOD[name], float), (count, 1))
    spoiled = rows.copy()
    spoiled[[bad, bad + 1, count - 1]] = row
    with daemon.connect() as client:
        plan = client.plan(chain, Layout(20, 10, "u8"))
        source, *targets = (client.buffer(200 * count) for _ in range(5))
        for target, values in zip(targets, (rows, spoiled, row, rows), strict=True):
            job = plan.job(source, target, frames=count, first_frame=1000, values={name: values})
            client.submit(job)
        for frame in None, 1000 + bad, 1000, None:
            completion = client.wait()
            assert capi.status_name(completion) == ("VALUE" if frame else "OK")
            if frame:
                assert completion.failed_frame == frame
                assert f"frame {frame}: {reason}" in capi.lib().gpuimg_last_error().decode()


def test_the_first_bad_frame_is_named_whichever_stage_finds_it(gpu, rng):
    values = {"x": [0, 0, 0, 99], "y": 0, "g": [1, np.nan, 1, 1]}
    with pytest.raises(gpuimg.Error, match=r"frame 1: convert \(\$g\)"):
        gpu.run(
            "crop $x $y 2 2 ! convert u8 scale=$g", noise(rng, np.uint8, 4, 4, 1, 4), values=values
        )


@pytest.mark.parametrize(
    ("chain", "values", "message"),
    [
        ("crop $x $y 2 2", {"x": 0}, "the chain uses $y, but the job has no value of that name"),
        ("crop $x 0 2 2", {"x": 0, "X": 1}, 'a value "X", but the chain has no $X'),
        ("flip h", {"x": 0}, 'a value "x", but the chain has no $x'),
        ("affine $m", {"m": np.eye(3)}, "$m takes rows of 6 numbers, but the job gives 9"),
        ("crop $x 0 2 2", {"x": [0, 1]}, "$x has 2 rows, but the job has 3 frames"),
        ("project max ! crop $x 0 2 2", {"x": [0, 1, 2]}, "after all frames have been combined"),
        ("rotate $a", {"a": 1}, "add expand=0"),
        ("resize $w 4", {"w": 4}, "w cannot be a $name"),
        ("crop 0 0 $w 2", {"w": 2}, "w cannot be a $name"),
        ("rotate 1 value=$v", {"v": 2}, "value cannot be a $name"),
        ("rotate $ expand=0", {}, "after $ comes a name"),
        ("rotate $2a expand=0", {}, "after $ comes a name"),
        ("rotate $a-b expand=0", {}, "after $ comes a name"),
        (f"rotate ${'a' * 64} expand=0", {}, "after $ comes a name"),
        ("affine $m 0 0", {}, "needs d"),
        ("affine $m ! rotate $m expand=0", {}, "for 6 numbers in one place and for 1 in another"),
        ("affine 0 0 $x 0 0 $y", {}, "the matrix is singular"),
        ("crop $x 3 2 2", {}, "does not lie inside"),
        (" ! ".join(f"crop $x{i} 0 2 2" for i in range(33)), {}, "limited to 32 different $names"),
    ],
)
def test_mistakes_are_named(gpu, rng, chain, values, message):
    with pytest.raises(gpuimg.Error) as failure:
        gpu.run(chain, noise(rng, np.uint8, 4, 4, frames=3), values=values)
    assert message in str(failure.value)


def test_too_many_values_are_refused_unread(daemon):
    with daemon.connect() as client:
        plan, buffer = client.plan("crop $x 0 1 1", Layout(1, 1, "u8")), client.buffer(2)
        job = plan.job(buffer, (buffer, 1), values={"x": 0})
        job.values[0].count = 1 << 40
        with pytest.raises(gpuimg.Error, match="over the limit of 1 GiB"):
            client.submit(job)


def test_a_plan_describes_its_values(daemon):
    with daemon.connect() as client:
        chain = "perspective $h ! { affine $m ; project sum ! convert u8 scale=$gain }"
        plan, info = client.plan(chain, Layout(8, 8, "u8")), _native.ValueInfo()
        found = []
        for index in range(capi.lib().gpuimg_plan_values(plan.handle)):
            _native.check(capi.lib().gpuimg_plan_value(plan.handle, index, info))
            found.append((info.name, info.width, info.group))
        assert found == [(b"h", 9, 1), (b"m", 6, 1), (b"gain", 1, 0)]
        assert capi.lib().gpuimg_plan_value(plan.handle, 3, info) < 0
