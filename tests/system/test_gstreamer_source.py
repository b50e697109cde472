"""The gpuimgsrc element, which reads a channel."""

import contextlib
import itertools
import time

import numpy as np
import pytest

import channels
import gstreamer
import gstreamer_app as app
import harness
from gpuimg import Layout
from gstreamer_app import SECOND

WIDTH, HEIGHT = 250, 38
A_MOMENT = SECOND // 50
NAMES = (f"gstreamer-{number}" for number in itertools.count())


@pytest.fixture
def name():
    return next(NAMES)


@pytest.fixture
def client(daemon):
    with daemon.connect() as connected:
        yield connected


@pytest.fixture
def watch(tmp_path_factory, daemon, name):
    app.initialise(tmp_path_factory.mktemp)
    with contextlib.ExitStack() as stack:

        def pipeline(rest="", **sink):
            text = f"gpuimgsrc channel={name} socket={daemon.socket} wait-ms=-1 {rest}"
            made = stack.enter_context(contextlib.closing(app.Pipeline(text, **sink)))
            return made.set_state(app.PLAYING)

        yield pipeline


class Publisher:
    def __init__(self, client, name, frame, chain="copy", **options):
        layout = Layout.of(frame[None])
        self.client, self.plan = client, client.plan(chain, layout)
        self.channel = channels.Channel(self.plan, name, **options)
        self.source = client.buffer(frame.nbytes)
        self.frame = self.source.frames(layout)[0]
        self.frame[...] = frame
        self.count = 0

    def publish(self):
        self.client.run(self.plan.job(self.source, self.channel))
        self.count += 1

    def publish_number(self):
        self.frame[...] = self.count % 256
        self.publish()

    def meet(self, pipeline):
        """Publishes until the pipeline has subscribed, and has had all that was published."""

        def has_the_last():
            self.publish_number()
            samples = list(iter(lambda: pipeline.pull(A_MOMENT), None))
            return samples and samples[-1].fields.offset == self.count - 1

        harness.wait_until(has_the_last, "the element has subscribed")


def grey(width=WIDTH, height=HEIGHT):
    return np.zeros((height, width, 1), "u1")


@pytest.mark.parametrize(
    ("form", "is_asked_for"),
    [
        *((form, False) for form in ("GRAY8", "GRAY16_LE", "RGB", "RGBA", "YUY2")),
        *((form, True) for form in ("BGR", "xRGB", "NV12", "I420", "UYVY", "gbrg")),
    ],
)
def test_caps_come_from_the_layout(watch, client, name, rng, form, is_asked_for):
    shape = gstreamer.array_shape(form, WIDTH, HEIGHT)
    frame = rng.integers(0, 256, shape).astype(gstreamer.sample_type(form))
    Publisher(client, name, frame, frames=4).publish()
    wish = f"! {gstreamer.caps(form, WIDTH, HEIGHT)}" if is_asked_for else ""
    pipeline = watch(f"latest=true {wish}")
    sample = pipeline.pull()
    assert sample.text("format") == form and np.array_equal(sample.frame, frame)
    assert sample.text("framerate") == ("30/1" if is_asked_for else "0/1")
    assert pipeline.latency()[0]


def test_it_waits_for_the_channel_and_gives_every_frame_until_the_end(watch, client, name):
    pipeline = watch()
    assert not pipeline.pull(5 * A_MOMENT)
    publisher = Publisher(client, name, grey(), frames=64)
    publisher.meet(pipeline)
    first = publisher.count
    for _ in range(50):
        publisher.publish_number()
    publisher.channel.close()
    samples = list(iter(pipeline.pull, None))
    assert [sample.fields.offset for sample in samples] == list(range(first, first + 50))
    assert all((sample.frame == sample.fields.offset % 256).all() for sample in samples)
    assert not any(sample.fields.flags & app.DISCONT for sample in samples)
    assert pipeline.error() is None


def test_timestamps_are_the_times_of_submission(watch, client, name):
    pipeline, publisher = watch(), Publisher(client, name, grey(), frames=8)
    publisher.meet(pipeline)
    publisher.publish_number()
    before = time.monotonic_ns()
    publisher.publish_number()
    time.sleep(0.2)
    publisher.publish_number()
    span = time.monotonic_ns() - before
    times = [pipeline.pull().fields.pts for _ in range(3)]
    assert times[0] <= times[1] and 0.15 * SECOND < times[2] - times[1] < span + 0.05 * SECOND


@pytest.mark.parametrize("latest", [False, True])
def test_a_slow_pipeline_gets_whole_frames_and_is_told_of_gaps(watch, client, name, latest):
    pipeline = watch(f"latest={latest}", sink="sync=false async=false max-buffers=1")
    publisher = Publisher(client, name, grey(1024, 512), frames=2)
    publisher.meet(pipeline)
    expected, gaps = publisher.count, 0
    for _ in range(30):
        for _ in range(7):
            publisher.publish_number()
        sample = pipeline.pull()
        assert (sample.frame == sample.fields.offset % 256).all()
        assert bool(sample.fields.flags & app.DISCONT) == (sample.fields.offset > expected)
        gaps += sample.fields.offset > expected
        expected = sample.fields.offset + 1
    assert gaps > 10


def test_the_publishers_death_is_an_error(watch, daemon, name):
    code = f"""
        client = capi.Client(socket)
        plan = client.plan("copy", Layout(8, 8, "u8"))
        client.run(plan.job(client.buffer(64), Channel(plan, "{name}", frames=4)))
        print("ready")
        sys.stdin.read()
    """
    with channels.script(daemon, code):
        pipeline = watch("latest=true")
        assert pipeline.pull()
    assert "died" in pipeline.error()


def test_it_stops_while_it_waits(watch, client, name):
    pipeline = watch("latest=true")
    assert not pipeline.pull(A_MOMENT)
    pipeline.set_state(app.READY).set_state(app.PLAYING)
    Publisher(client, name, grey(), frames=4).publish()
    assert pipeline.pull()
    app.call("gst_element_send_event", pipeline.handle, app.call("gst_event_new_eos"))
    assert pipeline.error() is None


@pytest.mark.parametrize(
    ("chain", "rest", "message"),
    [
        ("convert f32", "", "250x38:f32x1, which no video format holds"),
        ("compress bslz4", "", "compressed"),
        ("copy", "! video/x-raw,format=RGB", "which the next element does not take"),
        ("copy", "channel=absent wait-ms=0", "absent"),
        ("copy", "channel=a/b", "name"),
    ],
)
def test_an_error_names_its_cause(watch, client, name, chain, rest, message):
    Publisher(client, name, grey(), chain, frames=4)
    assert message in watch(rest).error()


@pytest.mark.parametrize("middle", ["videoconvert", "gpuimg chain='flip h ! flip h'"])
def test_a_viewer_in_gst_launch(daemon, client, name, rng, tmp_path, middle):
    frame = rng.integers(0, 256, (HEIGHT, WIDTH, 3), "u1")
    Publisher(client, name, frame, frames=4).publish()
    launcher = gstreamer.Launcher(tmp_path, daemon)
    launcher.run(
        f"gpuimgsrc channel={name} latest=true num-buffers=1 ! {middle} ! "
        "video/x-raw,format=BGR ! filesink location=out sync=true"
    )
    assert np.array_equal(launcher.frames("out", "BGR", WIDTH, HEIGHT), [frame[..., ::-1]])
