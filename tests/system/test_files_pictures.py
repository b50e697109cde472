"""Colours, palettes, orientation, BMP, JPEG streams, and NumPy's further types."""

import io
import itertools
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from arrays import assert_near, assert_same, noise
from files_made import (
    npy,
    pillow,
    pillow_stack,
    png_claiming,
    read,
    read_noting,
    refusal,
    tiff,
    tiff_by_hand,
)
from files_reference import png_chunk, read_png


def opened(content):
    return Image.open(io.BytesIO(content))


@pytest.mark.parametrize(("form", "dtype", "channels"), [("BGR8", "u1", 3), ("bgra16", "u2", 4)])
def test_bgr(tool, rng, form, dtype, channels):
    stored = noise(rng, (5, 7, channels), dtype)
    rgb, raw = stored[..., [2, 1, 0, 3][:channels]], ["--raw", f"7x5:{form}"]
    (tool.folder / "in").write_bytes(stored.tobytes())
    outputs = ["-o", "a.tif", "-o", "a.npy", "-o", "a.raw", "-o", "gray.npy"]
    assert (
        tool.run("submit", "flip v ! {copy;copy;copy;flip v!GRAY}", "in", *raw, *outputs)[1] == ""
    )
    assert_same(tool.submit("flip v", "a.tif"), rgb)
    assert_same(np.load(tool.folder / "a.npy"), stored[::-1])
    assert (tool.folder / "a.raw").read_bytes() == stored[::-1].tobytes()
    assert_near(np.load(tool.folder / "gray.npy"), rgb[..., :3] @ [0.299, 0.587, 0.114], 1)
    got = read(tool, stored.tobytes(), *raw, chain="channels 2,1,0", output="a.tif")
    assert_same(got, rgb[..., :3])


def test_bgr_frames_with_a_picture_as_table(tool, rng):
    (tool.folder / "dark.png").write_bytes(pillow(noise(rng, (5, 7, 3)), "PNG"))
    chain = "flatfield dark=@dark.png"
    assert "RGB order" in read_noting(tool, bytes(105), "--raw", "7x5:BGR8", chain=chain)[1]


@pytest.mark.parametrize(
    ("mode", "format"), [("CMYK", "TIFF"), ("CMYK", "JPEG"), ("YCbCr", "TIFF")]
)
def test_colour_spaces(tool, rng, mode, format):
    picture = Image.frombytes(mode, (9, 6), rng.bytes(54 * Image.getmodebands(mode)))
    content = pillow(picture, format)
    if mode == "CMYK":
        inks = np.asarray(opened(content)) / 255
        expected = 255 * (1 - inks[..., :3]) * (1 - inks[..., 3:])
    else:
        expected = picture.convert("RGB")
    assert_near(read(tool, content, output="a.png"), expected, 2)
    got, notes = read_noting(tool, content)
    assert f"{mode} as stored" in notes and got.shape[-1] == len(picture.getbands())


def test_lab_is_refused_as_a_picture(tool):
    message = refusal(tool, pillow(Image.new("LAB", (4, 4)), "TIFF"), output="a.png")
    assert "Lab" in message and "damaged" not in message


def test_subsampled_ycbcr(tool):
    body = bytes([76, 76, 76, 76, 85, 255, 10, 20, 30, 40, 128, 128])  # two blocks of 2x2
    content = tiff_by_hand(body, 4, 2, 8, {262: 6, 277: 3})
    red = [[255, 0, 0]] * 2
    expected = [[*red, [10] * 3, [20] * 3], [*red, [30] * 3, [40] * 3]]
    assert_near(read(tool, content), expected, 1)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP"])
def test_grey_palettes(tool, rng, format):
    def saved(indices, greys):
        picture = Image.fromarray(indices)
        picture.putpalette(np.repeat(greys, 3).astype("u1").tobytes())
        return pillow(picture, format)

    samples, ramp, few = noise(rng, (5, 7)), np.arange(256), np.array([200, 7, 90], "u1")
    assert_same(read(tool, saved(samples, ramp)), samples)
    assert_same(read(tool, saved(samples, 255 - ramp)), samples)
    assert "display table" in read_noting(tool, saved(samples, 255 - ramp), output="a.png")[1]
    assert_same(read(tool, saved(samples % 3, few)), few[samples % 3])


def test_one_colour_palette_makes_the_whole_stack_rgb(tool, rng):
    indices, file = noise(rng, (2, 5, 7)), io.BytesIO()
    palettes = [np.arange(256).repeat(3).astype("u1"), noise(rng, 768)]
    first, second = pages = [Image.fromarray(page) for page in indices]
    for page, palette in zip(pages, palettes, strict=True):
        page.putpalette(palette.tobytes())
    first.save(file, "TIFF", save_all=True, append_images=[second])
    assert_same(
        read(tool, file.getvalue()), np.array([np.array(page.convert("RGB")) for page in pages])
    )


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "late PNG", "TIFF"])
def test_orientation(tool, rng, orientation, format):
    exif, stored = Image.Exif(), noise(rng, (6, 9, 3))
    exif[274] = orientation
    if format == "TIFF":
        content = tiff(stored, extratags=[(274, "H", 1, orientation, True)])
    elif format == "late PNG":
        plain = pillow(stored, "PNG")
        content = plain[:-12] + png_chunk(b"eXIf", exif.tobytes()[6:]) + plain[-12:]
    else:
        content = pillow(stored, format, exif=exif)
    got, notes = read_noting(tool, content)
    assert got.shape == stored.shape and ("--upright" in notes) == (orientation > 1)
    tagged = Image.fromarray(got)
    tagged.info["exif"] = exif.tobytes()
    assert_same(read(tool, content, "--upright"), np.asarray(ImageOps.exif_transpose(tagged)))


@pytest.mark.parametrize(("colour", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
@pytest.mark.parametrize("bits", [8, 16])
def test_png_filters(tool, rng, colour, channels, bits):
    def saved(rows):
        header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 9, 40, bits, colour, 0, 0, 0))
        body = zlib.compress(rows.tobytes())
        chunks = [png_chunk(b"IDAT", part) for part in (body[:7], b"", body[7:])]
        return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks) + png_chunk(b"IEND", b"")

    rows = noise(rng, (40, 1 + 9 * channels * bits // 8))
    rows[:, 0] = (np.arange(40) + colour) % 5
    rows[20:, 1:] %= 3  # for ties in Paeth's filter
    got = read(tool, saved(rows))
    assert_same(got, read_png(tool.folder / "in"))
    assert_same(tool.submit("copy", "/dev/stdin", input=saved(rows)), got)
    assert "damaged" in refusal(tool, saved(rows[:-1]))
    rows[-1, 0] = 5
    assert "damaged" in refusal(tool, saved(rows))


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_bmp_from_pillow(tool, rng, mode):
    picture = Image.fromarray(noise(rng, (5, 13, 3))).convert(mode)
    expected = np.asarray(picture.convert("L" if mode in "1L" else "RGB"))
    content = pillow(picture, "BMP")
    assert_same(read(tool, content), expected)
    assert_same(tool.submit("copy", "/dev/stdin", input=content), expected)
    assert "truncated" in refusal(tool, content[:-5])
    assert "several" in refusal(tool, content * 2)


def bmp(width, height, bits, coding, between, body, more=b""):
    info = struct.pack("<IiiHHI20x", 40 + len(more), width, height, 1, bits, coding) + more
    return b"BM" + struct.pack("<8xI", 14 + len(info + between)) + info + between + body


R, G, B = [255, 0, 0], [0, 255, 0], [0, 0, 255]
PALETTE = bytes.fromhex("0000ff00 00ff0000 ff000000")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (bmp(1, -2, 24, 0, b"", b"\1\2\3\0\4\5\6\0"), [[[3, 2, 1]], [[6, 5, 4]]]),
        (bmp(2, 1, 16, 0, b"", b"\0\x7c\x1f\0"), [[R, B]]),
        (bmp(2, 1, 16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), b"\xe0\7\0\xf8"), [[G, R]]),
        (bmp(1, 1, 32, 0, b"", b"\1\2\3\0"), [[[3, 2, 1]]]),
        (
            bmp(
                1,
                1,
                32,
                3,
                b"",
                b"\1\2\3\4",
                struct.pack(">4I", *[255 << s for s in (0, 8, 16, 24)]),
            ),
            [[[4, 3, 2, 1]]],
        ),
        (bmp(3, 1, 4, 0, PALETTE, b"\x21\0\0\0"), [[B, G, R]]),
        (bmp(3, 2, 8, 1, PALETTE, b"\0\3\2\1\2\0\0\0\0\2\1\0\2\1\0\1"), [[R, G, G], [B, G, B]]),
        (bmp(3, 2, 4, 2, PALETTE, b"\3\x12\0\0\0\3\x20\x10\0\1"), [[B, R, G], [G, B, G]]),
        (b"BM" + struct.pack("<8xII4H", 26, 12, 1, 1, 1, 24) + b"\1\2\3\0", [[[3, 2, 1]]]),
    ],
)
def test_bmp_kinds(tool, content, expected):
    assert_same(read(tool, content), np.array(expected, "u1"))


def test_bmp_with_undeclared_alpha(tool, rng):
    picture = noise(rng, (5, 7, 4))
    got, notes = read_noting(tool, bmp(7, -5, 32, 0, b"", picture[..., [2, 1, 0, 3]].tobytes()))
    assert_same(got, picture[..., :3])
    assert "alpha" in notes


@pytest.mark.parametrize(
    "between",
    [b"", bytes(9000), b"\r\n--frame\r\nContent-Type: x\r\n\r\n"],
    ids=["nothing", "padding", "headers"],
)
def test_mjpeg(tool, rng, between):
    thumbnail = b"Exif\0\0" + pillow(noise(rng, (8, 8)), "JPEG")
    pictures = [pillow(frame, "JPEG", exif=thumbnail) for frame in noise(rng, (4, 20, 30, 3))]
    expected, content = [np.array(opened(each)) for each in pictures], between.join(pictures)
    assert_near(read(tool, content + between), expected, 1)
    assert_near(tool.submit("copy", "/dev/stdin", input=content), expected, 1)
    assert_near(read(tool, between + content, name="camera.mjpg"), expected, 1)
    assert "picture 5 differs" in refusal(tool, content + thumbnail[6:])


def test_mpo(tool, rng):
    frames = noise(rng, (2, 20, 30, 3))
    content = pillow_stack(frames, "MPO")
    second = opened(content)
    second.seek(1)
    assert_near(read(tool, content), [np.array(opened(content)), np.array(second)], 1)

    with_small = pillow_stack([frames[0], frames[1, :9]], "MPO")
    got, notes = read_noting(tool, with_small)
    assert got.shape == frames[0].shape and "further pictures" in notes
    entry = with_small.index(struct.pack("<I", 0x30000), with_small.index(b"0100")) + 16
    preview = with_small[:entry] + struct.pack("<I", 0x10001) + with_small[entry + 4 :]
    assert_same(read(tool, preview, name="a.jpg"), got)


def test_a_video_after_a_jpeg_is_noted(tool, rng):
    assert "video" in read_noting(tool, pillow(noise(rng, (8, 8)), "JPEG") + b"mp4" * 9000)[1]


@pytest.mark.parametrize("options", [{}, {"default_image": True}])
def test_animated_png_is_refused(tool, rng, options):
    assert "animated" in refusal(tool, pillow_stack(noise(rng, (2, 5, 7)), "PNG", **options))


def test_jpeg_is_not_written_over_itself(tool, rng):
    (tool.folder / "a.jpg").write_bytes(pillow(noise(rng, (8, 8)), "JPEG"))
    assert "would lose detail" in tool.refused("submit", "copy", "a.jpg", "-o", "a.jpg")


@pytest.mark.parametrize(("order", "end"), list(itertools.product("CF", "<>")))
def test_npy_types_as_python_takes_them(tool, rng, order, end):
    def through(array):
        return read(tool, npy(array.astype(array.dtype.newbyteorder(end), order=order)))

    halves = np.arange(65536, dtype="u2").view("f2").reshape(2, 128, 256)
    assert_same(through(halves), halves.astype("f4"))
    for narrow, wide in [("i4", "i8"), ("u4", "u8")]:
        values = noise(rng, (3, 5, 7), narrow)
        assert_same(through(values.astype(wide)), values)
    assert_same(through(values > 2**31), (values > 2**31).astype("u1"))
    pairs = noise(rng, (3, 5, 7, 2), "f8")
    assert_same(through(pairs.view("c16")[..., 0]), pairs)


@pytest.mark.parametrize("options", [{}, {"tile": (16, 16)}, {"file_options": {"byteorder": ">"}}])
def test_tiff_of_float16(tool, rng, options):
    halves = noise(rng, (2, 20, 30, 3), "f2")
    assert_same(read(tool, tiff(halves, photometric="rgb", **options)), halves.astype("f4"))


def jpeg_with(marker, precision):
    content = pillow(np.zeros((8, 8), "u1"), "JPEG")
    return content.replace(b"\xff\xc0\0\x0b\x08", bytes([255, marker, 0, 11, precision]))


UNSUPPORTED = {
    "12-bit JPEG": jpeg_with(0xC1, 12),
    "lossless JPEG": jpeg_with(0xC3, 8),
    "JPEG-LS": jpeg_with(0xF7, 8),
    "lossless JPEG in TIFF": tiff_by_hand(jpeg_with(0xC3, 8), 8, 8, 8, {259: 7}),
    "TIFF predictor": tiff_by_hand(bytes(64), 8, 8, 8, {259: 8, 317: 34892}),
    "sparse TIFF": tiff_by_hand(b"", 8, 8, 8, {259: 8, 273: 0, 279: 1}),
    "Apple's PNG": png_claiming(1, 1, png_chunk(b"CgBI", bytes(4))),
    "JPEG in BMP": bmp(1, 1, 0, 4, b"", bytes(9)),
    "HEIC": b"\0\0\0\x18ftypheic" + bytes(20),
    "PFM": b"Pf\n1 1\n-1.0\n\0\0\0\0",
    "unknown": b"SDPX" + bytes(40),
}


@pytest.mark.parametrize("kind", UNSUPPORTED)
def test_unsupported_is_not_called_damaged(tool, kind):
    message = refusal(tool, UNSUPPORTED[kind], name="a.png")
    assert "damaged" not in message and "truncated" not in message
