"""gpuimg.dask: chunks give what one call gives, also on a cluster that loses a worker."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuimg
import python_tools
from python_tools import cropped, fails_as, noise, script, turned

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
apply = pytest.importorskip("gpuimg.dask").apply

default_socket = python_tools.default_socket
pytestmark = pytest.mark.usefixtures("default_socket")

UNEVEN = ((1, 7, 0, 2, 3, 5, 5), (6, 6), -1)
BEAMFORM = "beamform fs=20e6 fc=5e6 c=1540 pitch=3e-4 x=-1e-4,1e-4,3 z=1e-4,1e-4,4 fnumber=0"


def assert_same_as_one_call(chain, frames, chunks, **options):
    lazy = apply(chain, da.from_array(frames, chunks), **options)
    whole = gpuimg.run(chain, frames, **options)
    assert isinstance(lazy, tuple) == isinstance(whole, tuple)
    pairs = zip(lazy, whole, strict=True) if isinstance(whole, tuple) else [(lazy, whole)]
    for ours, expected in pairs:
        assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
        assert_array_equal(ours.compute(), expected, strict=True)
    return lazy


def test_frames_stay_in_their_chunks(rng):
    frames = noise(rng, (23, 12, 10), "u2")
    lazy = apply("rotate 90", da.from_array(frames, (5, -1, -1)))
    assert lazy.chunks == ((5, 5, 5, 5, 3), (10,), (12,))
    assert_array_equal(lazy.compute(), turned(frames), strict=True)


@pytest.mark.parametrize("dtype", ["u1", "i4", "f4", "f8"])
@pytest.mark.parametrize("mode", ["max", "min", "sum", "mean"])
def test_project_is_combined_across_unequal_chunks(rng, mode, dtype):
    frames = noise(rng, (23, 12, 10), dtype)
    if frames.dtype.kind == "f":
        frames[9, 0, 0], frames[2, 0, 1] = np.nan, np.inf
    ours = apply(f"project {mode}", da.from_array(frames, (UNEVEN[0], -1, -1))).compute()
    assert ours.dtype == gpuimg.run(f"project {mode}", frames).dtype
    expected = getattr(frames.astype("f8"), mode)(0)
    assert_allclose(ours, expected, rtol=1e-7 if ours.dtype == "f4" else 1e-14)


@pytest.mark.parametrize(
    "chain",
    [
        "project mean",
        "rotate 90 ! project mean ! convert u8 scale=0.003",
        'PROJECT "Sum" Axis=Frames!stats',
        "project max axis=y",
        "project min axis=x ! project mode=max",
        "project max ! project mean",
        "project mean ! { copy ; bin 2 }",
        "flatfield dark=@dark ! { rotate 90 ; project sum ; stats ; flip h ! project min }",
        "project mean ! flatfield dark=@dark",
    ],
)
@pytest.mark.parametrize("chunks", [(UNEVEN[0], -1, -1), UNEVEN], ids=["frames", "tiles"])
def test_any_chain_gives_what_one_call_does(rng, chain, chunks):
    tables = {"dark": noise(rng, (12, 10), "u2")} if "@" in chain else None
    assert_same_as_one_call(chain, noise(rng, (23, 12, 10), "u2"), chunks, tables=tables)


def test_groups_of_frames_are_never_cut(rng):
    frames = noise(rng, (12, 8, 40), "f4")
    chain = f"{BEAMFORM} angles=-5,0,5"
    assert assert_same_as_one_call(chain, frames, (4, -1, -1)).chunks[0] == (1, 1, 2)
    lazy = apply(f"{chain} ! project mean", da.from_array(frames, (4, -1, -1)))
    assert_allclose(lazy.compute(), gpuimg.run(chain, frames).mean(0), rtol=1e-6)
    with pytest.raises(ValueError, match="groups of 3"):
        apply(chain, da.from_array(frames[:11], 4))


def test_doppler_gets_all_the_frames(rng):
    frames = noise(rng, (8, 5, 6, 2), "f4").view("c8")[..., 0]
    assert_same_as_one_call("{ envelope ; doppler prf=5e3 fc=5e6 c=1540 }", frames, 3)


def test_single_images_colour_and_packed_frames(rng):
    assert_same_as_one_call("rotate 90", noise(rng, (12, 10)), 4)
    assert_same_as_one_call("rotate 90", noise(rng, (12, 10, 3)), 2)
    assert_same_as_one_call("project sum", noise(rng, (12, 10, 3)), (5, -1, -1), axes="nhw")
    assert_same_as_one_call("project max ! gray", noise(rng, (9, 4, 5, 3)), (2, -1, -1, -1))
    layout = gpuimg.Layout(4, 2, "Mono12p")
    assert_same_as_one_call(
        "{ flip h ; project mean }", noise(rng, (9, 12)), (2, -1), layout=layout
    )


def test_each_chunk_gets_its_rows(rng):
    frames, xs = noise(rng, (23, 12, 10), "u2"), rng.integers(0, 6, 23)
    chain = "crop $x $y 5 3 ! { copy ; project sum ! convert f64 scale=$gain }"
    values = {"x": xs.copy(), "y": 1, "gain": 2}
    boxes, total = apply(chain, da.from_array(frames, UNEVEN), values=values)
    values["x"][...] = 0
    assert_array_equal(boxes.compute(), cropped(frames, xs), strict=True)
    assert_array_equal(total.compute(), 2 * cropped(frames, xs).sum(0))
    matrices = rng.normal(size=(23, 2, 3))
    for rows in (matrices, matrices[0]):
        assert_same_as_one_call("affine $m", frames, UNEVEN, values={"m": rows})
    assert_same_as_one_call("affine $m ! project max", frames[0], 4, values={"m": matrices[0]})


def test_an_error_gives_the_frames_number_in_the_whole_array(rng):
    frames, xs = noise(rng, (24, 12, 10)), np.zeros(24)
    xs[17] = 6
    for shape, chunks, axes in [((24,), (5,), "nhw"), ((4, 6), (3, 4), "nnhw")]:
        lazy = da.from_array(frames.reshape(*shape, 12, 10), (*chunks, -1, -1))
        with fails_as("VALUE", "^frame 17: ") as failure:
            apply("crop $x 1 5 3", lazy, values={"x": xs.reshape(shape)}, axes=axes).compute()
        assert failure.value.frame == 17
    with pytest.raises(ValueError, match="5 rows for 24 frames"):
        apply("crop $x 1 5 3", frames, values={"x": xs[:5]})


@pytest.mark.parametrize("shape", [(12, 10), (1, 12, 10)])
@pytest.mark.parametrize("count", [1, 7])
def test_one_frame_with_many_rows_is_cut_by_rows(rng, shape, count):
    frame, xs = noise(rng, shape), rng.integers(0, 6, count)
    with dask.config.set({"array.chunk-size": "45B"}):
        boxes, mean = apply("crop $x 1 5 3 ! { copy ; project mean }", frame, values={"x": xs})
    assert boxes.chunks[0] == ((3, 3, 1) if count > 1 else (1,))
    assert_array_equal(boxes.compute(), cropped(frame, xs), strict=True)
    assert_allclose(mean.compute(), cropped(frame, xs).mean(0), rtol=1e-6)


@pytest.mark.parametrize("chunks", [(2, -1, -1), (-1, 2, -1), 3])
def test_projections_are_read_as_sinograms(rng, chunks):
    projections = noise(rng, (9, 7, 6))
    lazy = apply("{ flip v ; project max }", da.from_array(projections, chunks), axes="hnw")
    assert_array_equal(lazy[0].compute(), projections[::-1].swapaxes(0, 1), strict=True)
    assert_array_equal(lazy[1].compute(), projections.max(1), strict=True)


@pytest.mark.parametrize("chunks", [(1, 1, -1, -1), (2, 3, -1, -1), (-1, -1, 4, 4)])
def test_several_frame_axes(rng, chunks):
    volumes, xs, gains = noise(rng, (3, 5, 6, 12)), rng.integers(0, 8, (3, 5)), np.array([1, 2, 4])
    chain = (
        "crop $x 1 5 3 ! { copy ; project mean ; project max ! project sum ! convert f64 scale=$g }"
    )
    lazy = apply(chain, da.from_array(volumes, chunks), axes="nnhw", values={"x": xs, "g": gains})
    boxes, mean, brightest = dask.compute(*lazy)
    assert [each.shape for each in lazy] == [(3, 5, 3, 5), (3, 3, 5), (3, 3, 5)]
    assert_array_equal(boxes, cropped(volumes, xs), strict=True)
    assert_allclose(mean, boxes.mean(1), rtol=1e-6)
    assert_array_equal(brightest, boxes.max(1) * gains[:, None, None])
    assert_same_as_one_call("{ flip h ; project sum }", volumes, chunks, axes="nhnw")
    iq = noise(rng, (3, 8, 5, 6, 2), "f4").view("c8")[..., 0]
    assert_same_as_one_call("doppler prf=5e3 fc=5e6 c=1540", iq, chunks, axes="nnhw")


def test_rows_of_bytes_and_a_tables_axes(rng):
    frames, darks = noise(rng, (9, 6, 3), "u2"), noise(rng, (4, 6, 3))
    lazy = apply(
        "flatfield dark=@d",
        da.from_array(frames.reshape(9, -1).view("u1"), (2, -1)),
        layout=gpuimg.Layout(3, 6, "u16"),
        tables={"d": (darks, "nhw")},
    )
    assert_array_equal(lazy.compute(), frames - darks.mean(0))


def test_points_are_cut_by_rows(rng):
    chain = 'proj "+proj=utm +zone=31 +ellps=WGS84"'
    assert assert_same_as_one_call(chain, rng.uniform(0, 6, (100, 2)), (30, -1)).numblocks == (4, 1)


def test_mistakes_show_before_any_chunk_is_read():
    def unreadable():
        raise AssertionError("a chunk was read")

    frames = da.from_delayed(dask.delayed(unreadable)(), (4, 5, 6), "u1")
    assert apply("rotate 90", frames).shape == (4, 6, 5)
    with fails_as("CHAIN"):
        apply("rotat 90", frames)
    with fails_as("REFUSED"):
        apply("crop 0 0 99 99", frames)
    with pytest.raises(ValueError, match="unknown"):
        apply("copy", frames[frames[:, 0, 0] > 0])


CLUSTER = """
    import json, logging, os, signal, time
    import dask, dask.array as da, distributed, numpy as np
    import gpuimg, gpuimg.dask

    def make_chunk(index):
        return np.random.default_rng(index).integers(0, 4096, (1 + index % 3, 24, 32), "u2")

    def read_chunk(index):
        with open(f"reads-{os.getpid()}", "ab", buffering=0) as tally:
            tally.write(b".")
            reads = tally.tell()
        while reads > 5 and not os.path.exists("killed"):
            time.sleep(0.01)
        return make_chunk(index)

    def daemon_and_jobs():
        status = gpuimg.Client().status()
        return status["pid"], status["jobs"]

    if __name__ == "__main__":
        logging.disable()
        sockets = json.loads(input())
        os.environ["GPUIMG_SOCKET"] = os.path.abspath("no-daemon-here")
        cluster = distributed.LocalCluster(
            n_workers=0, threads_per_worker=25, dashboard_address=None, host="127.0.0.1",
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=".", memory_limit=0, silence_logs=logging.CRITICAL,
        )
        for name, socket in enumerate(sockets):
            options = {**cluster.new_spec["options"], "env": {"GPUIMG_SOCKET": socket}}
            cluster.worker_spec[name] = {"cls": distributed.Nanny, "options": options}
        cluster.scale(2)
        with cluster, distributed.Client(cluster) as client:
            client.wait_for_workers(2)
            chunks = [make_chunk(index) for index in range(24)]
            frames = da.concatenate([
                da.from_delayed(dask.delayed(read_chunk)(index), chunk.shape, chunk.dtype)
                for index, chunk in enumerate(chunks)
            ])
            chain = "rotate 90 ! { copy ; project max ; project mean }"
            futures = client.compute(list(gpuimg.dask.apply(chain, frames)))
            while not all(jobs for _, jobs in client.run(daemon_and_jobs).values()):
                time.sleep(0.05)
            print(json.dumps(sorted(pid for pid, _ in client.run(daemon_and_jobs).values())))

            assert not any(future.done() for future in futures)
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
            open("killed", "w").close()

            rotated, brightest, mean = client.gather(futures)
            expected = np.rot90(np.concatenate(chunks), -1, (1, 2))
            assert np.array_equal(rotated, expected)
            assert np.array_equal(brightest, expected.max(0))
            assert np.array_equal(mean, expected.mean(0).astype("f4"))
            print("right")
"""


def test_two_workers_with_two_daemons_survive_a_kill(start_daemon, tmp_path):
    """Each worker gets five chunks of 24. The rest wait until both daemons have had jobs."""
    pytest.importorskip("distributed")
    daemons = [start_daemon(slot_size="1M") for _ in range(2)]
    with script(daemons[0], tmp_path, CLUSTER, quiet=False) as process:
        print(json.dumps([str(each.socket) for each in daemons]), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline()) == sorted(d.status()["pid"] for d in daemons)
        assert process.stdout.readline() == "right\n"
