"""The gpuimg element's formats and errors, in gst-launch-1.0, against videoflip and NumPy."""

import re

import numpy as np
import pytest

import format_reference
import gstreamer
import pixel_reference
from arrays import assert_near
from gstreamer import RGB_FORMATS, YUV_FORMATS, caps

WIDTH, HEIGHT, FRAMES = 250, 38, 3


@pytest.fixture(scope="module")
def launcher(tmp_path_factory, daemon):
    return gstreamer.Launcher(tmp_path_factory.mktemp("launch"), daemon)


@pytest.fixture
def noise(rng):
    def make(form, width=WIDTH, height=HEIGHT):
        kind = gstreamer.sample_type(form)
        shape = FRAMES, *gstreamer.array_shape(form, width, height)
        return rng.integers(0, np.iinfo(kind).max, shape, kind, endpoint=True)

    return make


@pytest.fixture
def convert(launcher):
    """Runs frames from a file through the element. Returns the results and their caps' fields."""

    def run(frames, form, element, after="identity", more=""):
        width, height = frames.shape[2], frames.shape[1]
        height = height // 3 * 2 if form in ("NV12", "I420") else height
        packed = [gstreamer.pack(frame, form, width, height) for frame in frames]
        (launcher.folder / "in").write_bytes(b"".join(packed))
        said = launcher.run(
            f"filesrc location=in blocksize={len(packed[0])} ! {caps(form, width, height, more)} ! "
            f"gpuimg {element} ! {after} ! filesink location=out"
        )
        line = re.search(r"filesink0.GstPad:sink: caps = (.*)", said)[1]
        fields = dict(re.findall(r"([\w-]+)=\(\w+\)([^,]+)", line))
        size = int(fields["width"]), int(fields["height"])
        return launcher.frames("out", fields["format"], *size), fields

    return run


def turned(frames, turns=1):
    return np.rot90(frames, -turns, (1, 2))


def in_order(frames, form, order="RGB"):
    return frames[..., [form.index(colour) for colour in order]]


@pytest.mark.parametrize(
    ("form", "width", "chain", "method"),
    [
        ("GRAY8", 250, "rotate 90", "90r"),
        ("GRAY8", 256, "rotate 270", "90l"),
        ("GRAY16_LE", 251, "rotate 180", "180"),
        ("RGB", 250, "rotate 90", "90r"),
        ("BGR", 251, "flip h", "horiz"),
        ("BGRx", 250, "transpose", "ul-lr"),
        ("ARGB", 250, "flip v", "vert"),
    ],
)
def test_the_same_as_videoflip(launcher, form, width, chain, method):
    source = f"videotestsrc num-buffers=20 horizontal-speed=3 ! {caps(form, width, HEIGHT)}"
    launcher.run(
        f"{source} ! gpuimg chain='{chain}' ! filesink location=ours "
        f"{source} ! videoflip video-direction={method} ! filesink location=theirs"
    )
    is_on_its_side = method in ("90r", "90l", "ul-lr")
    size = (HEIGHT, width) if is_on_its_side else (width, HEIGHT)
    ours, theirs = (launcher.frames(name, form, *size) for name in ("ours", "theirs"))
    assert len(ours) == 20 and np.array_equal(ours, theirs)


@pytest.mark.parametrize("form", RGB_FORMATS)
def test_the_chain_sees_red_first(convert, noise, form):
    frames = noise(form)
    grey, fields = convert(frames, form, "chain=gray")
    assert fields["format"] == "GRAY8"
    assert_near(grey[..., 0], in_order(frames, form) @ [0.299, 0.587, 0.114], 0.51)

    result, fields = convert(frames, form, "chain='rotate 90'")
    if "x" in form:
        frames[..., form.index("x")] = 255
    assert fields["format"] == form and np.array_equal(result, turned(frames))


@pytest.mark.parametrize(("form", "wanted"), [("RGB", "xBGR"), ("ABGR", "BGR"), ("BGRx", "ARGB")])
def test_downstream_chooses_the_order(convert, noise, form, wanted):
    frames = noise(form)
    result, _ = convert(frames, form, "", f"video/x-raw,format={wanted}")
    assert np.array_equal(in_order(result, wanted), in_order(frames, form))
    assert len(wanted) == 3 or (result[..., 0] == 255).all()


@pytest.mark.parametrize("form", YUV_FORMATS)
@pytest.mark.parametrize(("width", "height"), [(250, 38), (256, 48), (36, 252)])
def test_yuv_is_turned_as_a_picture(convert, noise, form, width, height):
    frames, name = noise(form, width, height), YUV_FORMATS[form]
    result, fields = convert(frames, form, "chain='rotate 90'", more=",colorimetry=bt2020")
    assert (fields["format"], fields["colorimetry"]) == (form, "bt2020")
    samples = format_reference.fromyuv(frames, name, "identity")
    assert_near(result, format_reference.toyuv(turned(samples), name, "identity"), 0.5)


@pytest.mark.parametrize("form", YUV_FORMATS)
def test_other_chains_see_yuv_as_rgb(convert, noise, form):
    frames, name = noise(form, 250, 38), YUV_FORMATS[form]
    chain = "chain='rotate 90 ! channels 2,1,0'"
    result, _ = convert(frames, form, chain, more=",colorimetry=bt709")
    rgb = np.rint(format_reference.fromyuv(frames, name, "bt709"))[..., ::-1]
    assert_near(result, format_reference.toyuv(turned(rgb), name, "bt709"), 1.5)


@pytest.mark.parametrize("form", ["NV12", "I420"])
def test_yuv_from_the_pool_is_as_videoflip_turns_it(launcher, form):
    """Some of these bars lie outside RGB's range."""
    source = f"videotestsrc num-buffers=3 pattern=smpte ! {caps(form, WIDTH, HEIGHT)}"
    launcher.run(
        f"{source} ! gpuimg chain='rotate 90' ! filesink location=ours "
        f"{source} ! videoflip video-direction=90r ! filesink location=theirs"
    )
    ours, theirs = (launcher.frames(name, form, HEIGHT, WIDTH) for name in ("ours", "theirs"))
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("chain", "colorimetry", "matrix", "span"),
    [
        ("copy", "bt601", "bt601", "limited"),
        ("copy", "1:4:7:1", "bt601", "full"),
        ("fromyuv yuyv ! copy", "bt709", "bt709", "limited"),
        ("fromyuv yuyv matrix=bt601 range=full", "bt709", "bt601", "full"),
    ],
)
def test_yuv_is_read_with_its_colorimetry(convert, noise, chain, colorimetry, matrix, span):
    frames = noise("YUY2")
    more = f",colorimetry={colorimetry}"
    result, _ = convert(frames, "YUY2", f"chain='{chain}'", "video/x-raw,format=BGR", more)
    assert_near(result[..., ::-1], format_reference.fromyuv(frames, "yuyv", matrix, span), 1)


@pytest.mark.parametrize(
    ("chain", "after", "form", "matrix"),
    [
        ("toyuv i420 matrix=bt709", "identity", "I420", "bt709"),
        ("toyuv uyvy", "identity", "UYVY", "bt601"),
        ("copy", "video/x-raw,format=NV12", "NV12", "bt601"),
        ("copy", "video/x-raw,format=I420,colorimetry=bt709", "I420", "bt709"),
    ],
)
def test_yuv_is_labelled_as_it_was_made(convert, noise, chain, after, form, matrix):
    frames = noise("BGRA")
    chain = chain.replace("toyuv", "channels 0,1,2 ! toyuv")
    result, fields = convert(frames, "BGRA", f"chain='{chain}'", after)
    assert (fields["format"], fields["colorimetry"]) == (form, matrix)
    assert_near(
        result, format_reference.toyuv(in_order(frames, "BGRA"), YUV_FORMATS[form], matrix), 1
    )


def test_an_odd_size_leaves_yuv_for_rgb(convert, noise):
    result, fields = convert(noise("NV12"), "NV12", "chain='crop 0 0 5 7'")
    assert fields["format"] == "RGB" and result.shape == (FRAMES, 7, 5, 3)


def test_grey_becomes_colour_if_it_must(convert, noise):
    frames = noise("GRAY8")
    result, _ = convert(frames, "GRAY8", "", "video/x-raw,format=RGB")
    assert np.array_equal(result, frames.repeat(3, -1))


@pytest.mark.parametrize(
    ("form", "wanted"), [("grbg", "BGR"), ("GRAY8", "RGB"), ("grbg12le", "RGBA64_LE")]
)
def test_demosaic(convert, noise, form, wanted):
    frames = noise(form)
    result, _ = convert(frames, form, "chain='demosaic grbg'", f"video/x-raw,format={wanted}")
    assert_near(in_order(result, wanted), pixel_reference.demosaic(frames, "GRBG"), 0)


@pytest.mark.parametrize("size", [(250, 38), (251, 37)])
@pytest.mark.parametrize(
    "chain",
    ["rotate 90", "rotate -90", "rotate 180", "flip h", "transpose", "crop 1 2 9 8 ! flip v"],
)
def test_the_bayer_pattern_follows_the_pixels(convert, chain, size):
    """Each sample is the letter of its colour."""
    letters = np.tile(np.frombuffer(b"grbg", "u1").reshape(1, 2, 2, 1), (1, 20, 126, 1))
    result, fields = convert(letters[:, : size[1], : size[0]], "grbg", f"chain='{chain}'")
    assert result[0, :2, :2].tobytes().decode() == fields["format"]


def test_a_mosaic_keeps_its_depth_or_is_binned_to_grey(convert, noise):
    frames = noise("rggb12le")
    result, fields = convert(frames, "rggb12le", "chain='flip h'")
    assert fields["format"] == "grbg12le" and np.array_equal(result, frames[:, :, ::-1])
    assert convert(frames, "rggb12le", "chain='bin 2'")[1]["format"] == "GRAY16_LE"


@pytest.mark.parametrize(
    ("chain", "ratio"), [("rotate 90", "3/4"), ("rotate 90 ! transpose", "4/3"), ("bin 2", "4/3")]
)
def test_pixels_turn_with_the_picture(convert, noise, chain, ratio):
    _, fields = convert(noise("RGB"), "RGB", f"chain='{chain}'", more=",pixel-aspect-ratio=4/3")
    assert (fields["pixel-aspect-ratio"], fields["framerate"]) == (ratio, "30/1")


def test_values_and_tables(launcher, convert, noise):
    frames = noise("GRAY16_LE")
    dark = frames.min(0)
    (launcher.folder / "a: b.raw").write_bytes(dark.tobytes())
    chain = "flatfield dark=@dark ! affine $m ! convert u16 offset=$black"
    element = f"chain='{chain}' values='black=-2.0 m=1,0,5,0,1,0' priority=low in-flight=1"
    element += f" tables=\"dark='a: b.raw':{WIDTH}x{HEIGHT}:u16\""
    result, _ = convert(frames, "GRAY16_LE", element)
    assert np.array_equal(result[:, :, 5:], (frames - dark)[:, :, :-5].clip(2) - 2)


@pytest.mark.parametrize(
    ("pipeline", "pad", "field"),
    [
        ("gpuimg ! videoconvert", "sink", "width=(int)320"),
        ("gpuimg chain='fromyuv uyvy'", "sink", "format=(string)UYVY"),
        ("gpuimg chain='toyuv uyvy'", "src", "format=(string)UYVY"),
        ("gpuimg ! video/x-raw,framerate=7/1", "sink", "framerate=(fraction)7/1"),
        ("gpuimg chain='rotate 90' ! video/x-raw,format=I420", "src", "width=(int)240"),
        ("gpuimg chain='rotate 90' ! queue ! gpuimg chain='bin 2'", "src", "height=(int)320"),
    ],
)
def test_an_open_source_is_negotiated(launcher, pipeline, pad, field):
    said = launcher.run(f"videotestsrc num-buffers=3 ! {pipeline} ! fakesink")
    assert field in re.search(rf"gpuimg0.GstPad:{pad}: caps = (.*)", said)[1]


GREY = caps("GRAY8", 64, 48)
MOSAIC = caps("rggb", 64, 48)
ERRORS = [
    (GREY, "chain='rotat 90'", "rotate"),
    (GREY, "chain='crop 0 0 65 1'", "inside the 64x48 frame"),
    (GREY, "chain='convert f32'", "gives f32x1, which no video format holds"),
    (GREY, "chain='channels 0,0'", "gives u8x2, which no video format holds"),
    (GREY, "chain='{ copy ; stats }'", "cannot have branches"),
    (GREY, "chain='project max'", "combines frames"),
    (GREY, "chain='compress bslz4'", "cannot have 'compress'"),
    (GREY, "chain='bin 2' ! video/x-raw,width=64", "gives 32x24 GRAY8 video, which the next"),
    (GREY, "socket=absent", "absent"),
    (GREY, "chain='crop $x 0 8 8'", "the chain needs $x"),
    (GREY, "chain='crop $x 0 8 8' values='x=1 y=2'", "the chain has no $y"),
    (GREY, "chain='crop $x 0 8 8' values='x=1 x=2'", "have one name"),
    (GREY, "chain='crop $x 0 8 8' values=x=1,5", "$x takes 1 number, but '1,5' has 2"),
    (GREY, "chain='crop $x 0 8 8' values=x=1px", "'1px' for $x is not a finite number"),
    (GREY, "chain='crop $x 0 8 8' values=5", "'5' does not start with NAME="),
    (GREY, "chain='crop $x 0 8 8' values=x=60", "8x8 at 60,0 does not lie inside"),
    (GREY, "chain='lut table=@t'", "@t"),
    (GREY, "chain='lut table=@t' tables=t=short", "'short' is not FILE:WxH:FORMAT"),
    (GREY, "chain='lut table=@t' tables=t=absent:256x1:u8", "absent"),
    (GREY, "chain='lut table=@t' tables=t=short:256x1:u8", "short has 3 bytes"),
    (GREY + ",interlace-mode=interleaved", "", "put deinterlace before"),
    (caps("I420", 63, 48), "", "has an odd side"),
    (caps("I420", 64, 48, ",colorimetry=bt2020"), "chain=gray", "the colorimetry is bt2020"),
    (MOSAIC, "chain='flip h ! demosaic rggb'", "'demosaic rggb', but the video is grbg"),
    (MOSAIC, "chain='resize 32 24'", "'resize' would mix up the colours"),
    (MOSAIC, "! videoconvert", "add 'demosaic'"),
]


@pytest.mark.parametrize(("source", "element", "message"), ERRORS, ids=[e[2] for e in ERRORS])
def test_an_error_names_its_cause(launcher, source, element, message):
    (launcher.folder / "short").write_bytes(b"abc")
    said = launcher.run(f"videotestsrc ! {source} ! gpuimg {element} ! fakesink", fails=True)
    first = re.search(r"ERROR: from element \S+:(\w+): (.*)", said)
    assert first[1] == "gpuimg0" and message in first[2], said
