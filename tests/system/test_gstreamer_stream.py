"""The gpuimg element in an application's hands: buffers, events, states and outages."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gstreamer
import gstreamer_app as app
import harness
from clients import paused
from gstreamer import caps
from gstreamer_app import FLOW_FLUSHING, FLOW_OK, SECOND, call, new_buffer

WIDTH, HEIGHT = 250, 38
GREY = caps("GRAY8", WIDTH, HEIGHT)
A_MOMENT = SECOND // 10
IN_FLIGHT = 8


@pytest.fixture
def make(tmp_path_factory, daemon):
    """Makes pipelines, in which `gpuimg` is named `it`."""
    app.initialise(tmp_path_factory.mktemp)
    with contextlib.ExitStack() as stack:

        def pipeline(properties='chain="rotate 90"', before="", on=daemon, **sink):
            text = f"{before} gpuimg name=it socket={on.socket} {properties}"
            return stack.enter_context(contextlib.closing(app.Pipeline(text, **sink)))

        yield pipeline


@pytest.fixture
def in_thread():
    threads = ThreadPoolExecutor(1)
    yield threads.submit
    threads.shutdown(wait=False)


def picture(number, width=WIDTH, height=HEIGHT):
    return np.random.default_rng(number).integers(0, 256, (height, width, 1), "u1")


def numbered(number, into=None, width=WIDTH, height=HEIGHT, **fields):
    data = gstreamer.pack(picture(number, width, height), "GRAY8", width, height)
    return new_buffer(data, into, offset=number, **fields)


def assert_turned(sample, number, *size):
    assert sample.fields.offset == number
    assert np.array_equal(sample.frame, np.rot90(picture(number, *size), -1))


def push_all(pipeline, numbers):
    """Returns the first flow that is not OK, and how many were pushed before it."""
    for count, number in enumerate(numbers):
        if flow := pipeline.push(numbered(number)):
            return flow, count
    return FLOW_OK, len(numbers)


def warm_up(pipeline):
    """Leaves enough spare shared memory that later frames need no answer from the daemon."""
    pool = pipeline.offered_pool()
    buffers = [numbered(number, app.acquire(pool)) for number in range(IN_FLIGHT + 2)]
    assert [pipeline.push(buffer) for buffer in buffers] == [FLOW_OK] * len(buffers)
    assert all([pipeline.pull() for _ in buffers])
    call("gst_buffer_pool_set_active", pool, 0)
    call("gst_object_unref", pool)


# ---- Buffers ----


def test_a_lone_frame_comes_out_with_its_times_flags_and_metas(make):
    pipeline = make().start(GREY)
    clock = call("gst_caps_from_string", "timestamp/x-camera")
    for number in range(3):
        times = {"pts": 5 + number, "dts": 4, "duration": 7, "offset_end": 99}
        buffer = numbered(number, flags=app.MARKER, **times)
        call("gst_buffer_add_reference_timestamp_meta", buffer, clock, 123, 0)
        call("gst_buffer_add_video_region_of_interest_meta", buffer, "face", 1, 2, 3, 4)
        assert pipeline.push(buffer) == FLOW_OK
        sample = pipeline.pull()
        assert_turned(sample, number)
        assert {name: getattr(sample.fields, name) for name in times} == times
        assert sample.fields.flags & app.MARKER
        assert call("gst_buffer_get_reference_timestamp_meta", sample.buffer, clock)
        assert not call("gst_buffer_get_video_region_of_interest_meta_id", sample.buffer, 0)
    assert pipeline.count("it", "copied") == 3


@pytest.mark.parametrize("form", ["GRAY8", "RGB", "BGRx", "NV12", "I420", "UYVY", "rggb"])
def test_a_source_that_takes_the_pool_is_not_copied(make, form):
    pipeline = make(before=f"videotestsrc num-buffers=20 ! {caps(form, WIDTH, HEIGHT)} !")
    pipeline.set_state(app.PLAYING)
    samples = list(iter(pipeline.pull, None))
    assert len(samples) == 20 and pipeline.count("it", "copied") == 0
    assert all(app.is_shared(app.memory_of(sample.buffer)[0]) for sample in samples)


@pytest.mark.parametrize("is_pooled", [False, True])
@pytest.mark.parametrize(
    ("form", "strides"), [("RGB", [751]), ("NV12", [251, 253]), ("I420", [250, 127, 125])]
)
def test_video_meta_places_each_plane(make, rng, form, strides, is_pooled):
    frame = rng.integers(0, 256, gstreamer.array_shape(form, WIDTH, HEIGHT), "u1")
    pipeline = make().start(caps(form, WIDTH, HEIGHT))
    pipeline.push(new_buffer(gstreamer.pack(frame, form, WIDTH, HEIGHT)))

    data = b"junk" + gstreamer.pack(frame, form, WIDTH, HEIGHT, strides)
    rows = [plane[0] for plane in gstreamer.planes(form, WIDTH, HEIGHT)]
    offsets = np.cumsum([4, *np.multiply(rows, strides)])[:-1].tolist()
    if is_pooled:
        buffer = new_buffer(data, app.acquire(pipeline.offered_pool()))
    else:  # in two pieces of memory
        buffer = call("gst_buffer_append", new_buffer(data[:999]), new_buffer(data[999:]))
    app.add_video_meta(buffer, form, WIDTH, HEIGHT, offsets, strides)
    assert pipeline.push(buffer) == FLOW_OK
    assert np.array_equal(pipeline.pull().frame, pipeline.pull().frame)


def test_rows_may_go_upwards(make):
    pipeline = make().start(GREY)
    buffer = new_buffer(picture(0)[::-1].tobytes(), offset=0)
    app.add_video_meta(buffer, "GRAY8", WIDTH, HEIGHT, [WIDTH * (HEIGHT - 1)], [-WIDTH])
    pipeline.push(buffer)
    assert_turned(pipeline.pull(), 0)


def test_a_buffer_without_its_padding_is_an_error(make):
    pipeline = make().start(GREY)
    assert pipeline.push(new_buffer(picture(0).tobytes())) == app.FLOW_ERROR
    assert "9500 bytes does not hold a 250x38 GRAY8 frame" in pipeline.error()


def test_any_number_of_buffers_may_be_held_and_outlive_the_element(make):
    pipeline = make().start(GREY)
    pool = pipeline.offered_pool()
    buffers = [numbered(number, app.acquire(pool)) for number in range(200)]
    assert 32 < sum(app.is_shared(app.memory_of(buffer)[0]) for buffer in buffers) < 100
    assert {pipeline.push(buffer) for buffer in buffers} == {FLOW_OK}
    samples = [pipeline.pull() for _ in buffers]
    assert 32 < sum(app.is_shared(app.memory_of(sample.buffer)[0]) for sample in samples) < 100

    pipeline.close()
    for number, sample in enumerate(samples):
        assert_turned(sample, number)
    for buffer in [numbered(0, app.acquire(pool)) for _ in range(100)]:
        app.unref(buffer)
    addresses = [app.memory_of(sample.buffer)[0] for sample in samples]
    call("gst_buffer_pool_set_active", pool, 0)
    del samples, sample
    assert not any(map(app.is_shared, addresses))


# ---- Events ----


def test_values_change_between_frames(make):
    pipeline = make('chain="crop $x 0 8 8"').start(GREY)
    for x in range(20):
        pipeline.set("it", "values", f"x={x}")
        assert pipeline.push(numbered(0)) == FLOW_OK
    for x in range(20):
        assert np.array_equal(pipeline.pull().frame, picture(0)[:8, x : x + 8])


def test_new_caps_and_the_end_keep_their_places(make):
    pipeline, sizes = make().start(GREY), [(250, 38), (31, 7), (640, 480), (480, 640)]
    for size in sizes:
        pipeline.send_caps(caps("GRAY8", *size))
        for number in range(10):
            assert pipeline.push(numbered(number, None, *size)) == FLOW_OK
    assert pipeline.send("eos")
    for size in sizes:
        for number in range(10):
            assert_turned(pipeline.pull(0), number, *size)
    assert pipeline.error() is None


def test_downstream_may_change_its_mind(make):
    pipeline = make('chain="rotate 90" ! capsfilter name=wish').start(GREY)
    for form in ("GRAY8", "BGR", "GRAY8"):
        pipeline.set("wish", "caps", f"video/x-raw,format={form}")
        assert pipeline.push(numbered(1)) == FLOW_OK
        sample = pipeline.pull()
        assert sample.text("format") == form and (sample.frame == np.rot90(picture(1), -1)).all()


def test_a_flush_frees_a_blocked_stream_and_drops_its_frames(make, in_thread):
    pipeline = make(sink="sync=false async=false max-buffers=1").start(GREY)
    for turn in range(1, 4):
        pushing = in_thread(push_all, pipeline, range(100))
        full = turn * (IN_FLIGHT + 3) - 1  # the sink has one, and the task another
        harness.wait_until(lambda n=full: pipeline.count("it", "copied") >= n, "it is full")
        pipeline.send("flush_start")
        assert pushing.result(harness.PATIENCE_S)[0] == FLOW_FLUSHING
        pipeline.send("flush_stop", 1)
        pipeline.send_segment()
        assert pipeline.push(numbered(777)) == FLOW_OK
        assert_turned(pipeline.pull(), 777)
        assert not pipeline.pull(A_MOMENT)
        assert pipeline.count("it", "copied") == full + 1


def test_seeking_and_playing_again(make):
    pipeline = make(
        before=f"videotestsrc num-buffers=100000 ! {GREY} !", sink="max-buffers=2 sync=false"
    )
    for _ in range(3):
        pipeline.set_state(app.PLAYING)
        assert 0 in [pipeline.pull().fields.pts for _ in range(3)]  # appsink keeps two old ones
        for second in (9, 2, 5, 5):
            flush = 1
            call(
                "gst_element_seek_simple", pipeline.handle, app.FORMAT_TIME, flush, second * SECOND
            )
            assert pipeline.pull().fields.pts == second * SECOND
        pipeline.set_state(app.READY)


def test_latency_is_added(make):
    source = f"appsrc is-live=true min-latency=1 max-latency=2 format=time caps={GREY} name=in !"
    pipeline = make("latency=7000000 in-flight=6", source).set_state(app.PLAYING)
    call("gst_app_src_push_buffer", pipeline.element("in"), numbered(0))
    assert pipeline.pull()
    assert pipeline.latency() == (True, 1 + 7_000_000, 2 + 6 * SECOND // 30)


# ---- Outages ----


def test_a_silent_daemon_holds_up_neither_a_flush_nor_a_stop(make, start_daemon, in_thread):
    daemon = start_daemon()
    pipeline = make(on=daemon).start(GREY)
    warm_up(pipeline)
    with paused(daemon):
        assert push_all(pipeline, range(IN_FLIGHT)) == (FLOW_OK, IN_FLIGHT)
        pushing = in_thread(push_all, pipeline, [0])
        pipeline.send("flush_start")
        assert pushing.result(harness.PATIENCE_S) == (FLOW_FLUSHING, 0)
        pipeline.send("flush_stop", 1)
    pipeline.send_segment()
    pipeline.push(numbered(777))
    assert_turned(pipeline.pull(), 777)

    with paused(daemon):
        planning = in_thread(pipeline.send_caps, caps("GRAY8", 8, 8))
        assert not pipeline.pull(A_MOMENT)
        pipeline.set_state(app.READY)
        planning.result(harness.PATIENCE_S)
    assert not call("gst_bus_pop_filtered", pipeline.bus, app.MESSAGE_ERROR)


def test_frames_in_flight_keep_their_caps(make, start_daemon):
    daemon = start_daemon()
    pipeline = make("! capsfilter name=wish", on=daemon).start(GREY)
    warm_up(pipeline)
    with paused(daemon):
        push_all(pipeline, range(3))
        pipeline.set("wish", "caps", "video/x-raw,format=RGB")
    assert push_all(pipeline, [3, 4]) == (FLOW_OK, 2)
    assert [pipeline.pull().text("format") for _ in range(5)] == ["GRAY8"] * 3 + ["RGB"] * 2


def test_a_restart_only_delays_frames(make, start_daemon, in_thread):
    daemon = start_daemon()
    pipeline = make('chain="rotate 90" reconnect-ms=120000', on=daemon).start(GREY)
    warm_up(pipeline)
    with paused(daemon):
        push_all(pipeline, range(4))
        daemon.kill()
    pushing = in_thread(push_all, pipeline, range(4, 40))
    daemon.start()
    for number in range(40):
        assert_turned(pipeline.pull(), number)
    assert pushing.result() == (FLOW_OK, 36)


def test_a_daemon_that_stays_away_is_an_error(make, start_daemon):
    daemon = start_daemon()
    pipeline = make("reconnect-ms=50", on=daemon).start(GREY)
    warm_up(pipeline)
    daemon.kill()
    assert push_all(pipeline, range(100))[0] == app.FLOW_ERROR
    assert "gpuimgd" in pipeline.error()
