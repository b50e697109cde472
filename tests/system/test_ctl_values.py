"""gpuimgctl --value: its files, and which frame gets which row."""

import io
import json
import os
import signal

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from arrays import assert_same, noise
from files_made import npy, stack_tiff
from harness import PATIENCE_S

GAIN = "convert f64 scale=$g"
CROP = "crop $x 1 5 4"
GAINS = np.array([12.5, -3.25, 0.5, 7, 100.75])
SHIFTS = np.array([[[1, 0, dx], [0, 1, dy]] for dx, dy in [(2, 0), (0, 1), (3, 4), (1, 1), (5, 2)]])
SQUARE = np.concatenate([SHIFTS, np.broadcast_to([0, 0, 1], (5, 1, 3))], axis=1)
RAW = ("--raw", "9x7:u8")


@pytest.fixture
def stack(rng):
    return noise(rng, (5, 7, 9))


@pytest.fixture
def tool(tool, stack):
    np.save(tool.folder / "stack.npy", stack)
    np.save(tool.folder / "g.npy", GAINS)
    return tool


def given(tool, name, content):
    """The option for a file of values, which is text, bytes or an array."""
    content = npy(content) if isinstance(content, np.ndarray) else content
    path = tool.folder / f"{name}.rows"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return f"--value={name}=@{path.name}"


def saved(array, **options):
    file = io.BytesIO()
    np.savetxt(file, array, **options)
    return file.getvalue()


def scaled(frames, gains):
    return frames * np.asarray(gains, float)[:, None, None]


def shifted(frames, matrices):
    pairs = zip(frames, matrices, strict=True)
    return np.array([ndimage.shift(frame, matrix[1::-1, 2], order=0) for frame, matrix in pairs])


def refused(tool, chain, *args, source="stack.npy", **options):
    return tool.refused("submit", chain, source, "-o", "out.npy", *args, **options)


# ---- The command line ----


@pytest.mark.parametrize(
    ("chain", "values", "constant"),
    [
        ("rotate $a expand=0", ["a=12.5"], "rotate 12.5 expand=0"),
        ("affine $m", ["m=1,0.1,5, 0,1,-1e-1"], "affine 1 0.1 5 0 1 -0.1"),
        ("perspective $h", ["h=1,0,2,0,1,0,0.01,0,1"], "perspective 1 0 2 0 1 0 0.01 0 1"),
        ("crop $x $y 3 2", ["y=4", "x=+1"], "crop 1 4 3 2"),
        ("affine 1 0 $d 0 1 $d", ["d=.3"], "affine 1 0 0.3 0 1 0.3"),
        ("convert u8 scale=$g offset=$b", ["g=0.1", "b=-3"], "convert u8 scale=0.1 offset=-3"),
    ],
)
def test_numbers_give_the_bits_of_constants(tool, chain, values, constant):
    options = [f"--value={value}" for value in values]
    assert_same(tool.submit(chain, "stack.npy", *options), tool.submit(constant, "stack.npy"))


@pytest.mark.parametrize(
    ("chain", "values", "words"),
    [
        (GAIN, [], "give --value g=NUMBER"),
        (GAIN, ["g=1", "h=2"], "--value h is not used"),
        ("convert f64 scale=", ["g=1"], "single quotes"),
        ("rotate  expand=0", ["a=1"], "single quotes"),
        (GAIN, ["g=1", "g=2"], "twice"),
        (GAIN, ["g"], "NAME=NUMBERS"),
        (GAIN, ["g="], "NAME=NUMBERS"),
        (GAIN, ["=1"], "NAME=NUMBERS"),
        (GAIN, ["g=@"], "NAME=@FILE"),
        (GAIN, ["$g=1"], "--value g=1"),
        (GAIN, ["g=12,5"], "takes 1 number, not 2"),
        (GAIN, ["g=12deg"], "'12deg' is not a number"),
        (GAIN, ["g=g.npy"], "@ before"),
        ("affine $m", ["m=1,0,0,0,1"], "takes 6 numbers, not 5"),
        ("affine $m", ["m=1,0,0,0,1,0,"], "'' is not a number"),
    ],
)
def test_wrong_usage(tool, chain, values, words):
    options = [f"--value={value}" for value in values]
    assert words in refused(tool, chain, *options, status=2)
    assert words in tool.refused("bench", chain, *RAW, *options, status=2)


# ---- Files ----

LINES = "12.5\n-3.25\n0.5\n7\n100.75\n"
NUMBER_FILES = {
    "lines": LINES,
    "no last line end": LINES.strip(),
    "savetxt": saved(GAINS, header="a gain for each frame"),
    "savetxt, a row": saved(GAINS[None], delimiter=","),
    "savetxt, named columns": saved(np.c_[range(5), GAINS], header="frame g"),
    "Excel": "\ufeffGain (dB)\r\n" + LINES.replace("\n", "\r\n"),
    "UTF-16": ("gain\r\n" + LINES).encode("utf-16"),
    "comments": "# gains\n\n12.5\n-3.25\n\n# later\n0.5\n7\n100.75\n\n",
    "pandas": ",g\n" + "".join(f"{i},{g}\n" for i, g in enumerate(GAINS)),
    "a log": "file,G,note\n" + "".join(f'{i}.tif,{g},"a, b"\n' for i, g in enumerate(GAINS)),
    "semicolons": "n;g\n" + "".join(f"{i};{g}\n" for i, g in enumerate(GAINS)).replace(".", ","),
    "npy": GAINS,
    "npy, a column": GAINS[:, None].astype(">f4"),
    "npy, a row": GAINS[None].astype("f2"),
    "npy, to broadcast": GAINS[:, None, None],
}


@pytest.mark.parametrize("kind", NUMBER_FILES)
def test_files_of_numbers(tool, stack, kind):
    option = given(tool, "g", NUMBER_FILES[kind])
    assert tool.run("submit", GAIN, "stack.npy", option, "-o", "out.npy") == (b"", "")
    assert_same(np.load(tool.folder / "out.npy"), scaled(stack, GAINS))


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">i2", "u2", "i4", "u4", "i8", "u8"])
def test_whole_numbers(tool, stack, dtype):
    gains = np.array([3, 0, 1, 127, 2]).astype(dtype)
    assert_same(tool.submit(GAIN, "stack.npy", given(tool, "g", gains)), scaled(stack, gains))


def test_values_from_a_pipe(tool, stack):
    result = tool.submit(GAIN, "stack.npy", "--value", "g=@/dev/stdin", input=LINES.encode())
    assert_same(result, scaled(stack, GAINS))


@pytest.mark.parametrize(
    "text", ["12,5\n3,25\n0,5\n7,0\n1,75\n", "gain\n12,5\n3,25\n0,5\n7\n1,75\n"]
)
def test_a_column_with_decimal_commas(tool, stack, text):
    option = given(tool, "g", text)
    assert "--decimal comma" in refused(tool, GAIN, option)
    result = tool.submit(GAIN, "stack.npy", option, "--decimal", "comma")
    assert_same(result, scaled(stack, [12.5, 3.25, 0.5, 7, 1.75]))


@pytest.mark.parametrize(
    ("op", "content"),
    [
        ("affine", SHIFTS),
        ("affine", SHIFTS.reshape(5, 6).astype("f4")),
        ("affine", np.asfortranarray(SHIFTS, float)),
        ("affine", SQUARE),
        ("affine", saved(SHIFTS.reshape(5, 6), header="a b c d e f")),
        ("affine", saved(SHIFTS.reshape(5, 6), fmt="%.1f", delimiter=";").replace(b".", b",")),
        ("perspective", SQUARE),
        ("perspective", saved(SQUARE.reshape(5, 9), delimiter=",")),
    ],
    ids=range(8),
)
def test_a_matrix_for_each_frame(tool, stack, op, content):
    result = tool.submit(f"{op} $m", "stack.npy", given(tool, "m", content))
    assert_same(result, shifted(stack, SHIFTS))


@pytest.mark.parametrize("form", [np.asarray, saved])
@pytest.mark.parametrize(
    ("op", "matrix"),
    [
        ("affine", SHIFTS[2]),
        ("affine", SHIFTS[2].ravel()),
        ("affine", SQUARE[2]),
        ("perspective", SQUARE[2]),
    ],
)
def test_one_matrix(tool, stack, op, matrix, form):
    result = tool.submit(f"{op} $m", "stack.npy", given(tool, "m", form(matrix)))
    assert_same(result, shifted(stack, [SHIFTS[2]] * 5))


@pytest.mark.parametrize(
    ("chain", "content", "words"),
    [
        (GAIN, "", "empty"),
        (GAIN, "gain\n", "no row of numbers"),
        (GAIN, "1\n2\n3 dB\n4\n5\n", "line 3"),
        (GAIN, "n,g\n0,1\n1,high\n", "line 3"),
        (GAIN, "12,5\n", "2 columns"),
        (GAIN, "x,y,z\n1,2,3\n", "call it 'g'"),
        (GAIN, "# g against time\n1 2\n3 4\n", "2 columns"),
        (GAIN, np.ones((5, 2)), "shape is 5x2"),
        (GAIN, np.ones(1, complex), "complex"),
        (GAIN, b"PK\3\4 and so on", ".npy or CSV"),
        (GAIN, stack_tiff(np.ones((1, 5))), "is TIFF"),
        ("affine $g", SHIFTS.reshape(5, 6).T.copy(), "shape is 6x5"),
        ("affine $g", SHIFTS.ravel(), "shape is 30"),
        ("affine $g", saved(SHIFTS.reshape(10, 3)), "shape is 10x3"),
        ("affine $g", SHIFTS.swapaxes(1, 2), "3 columns"),
        ("affine $g", SQUARE.swapaxes(1, 2), "not affine"),
        ("affine $g", "1\n", "shape is 1,"),
        ("perspective $g", SHIFTS, "shape is 5x2x3"),
    ],
    ids=range(18),
)
def test_files_that_are_refused(tool, chain, content, words):
    message = refused(tool, chain, given(tool, "g", content))
    assert words in message and "--value g=@g.rows: " in message


def test_missing_file(tool):
    assert "g=@none.csv: cannot open" in refused(tool, GAIN, "--value", "g=@none.csv")


# ---- Frames and rows ----


@pytest.mark.parametrize("rows", [4, 6])
def test_wrong_number_of_rows_writes_nothing(tool, rows):
    option = given(tool, "g", np.ones(rows))
    out, message = tool.run("submit", GAIN, "stack.npy", option, "-o", "-", status=1)
    assert not out and f"it has 5 frames, but --value g=@g.rows has {rows} rows" in message


def test_files_must_agree(tool):
    options = ["--value", "g=@g.npy", given(tool, "b", np.ones(4))]
    assert "for 5 frames, but b=@b.rows" in refused(tool, f"{GAIN} offset=$b", *options)


@pytest.mark.parametrize("count", [1, 3])
def test_count_cuts_rows_and_frames(tool, stack, count):
    def first(source, *args, **options):
        result = tool.submit(GAIN, source, "--value=g=@g.npy", "--count", count, *args, **options)
        return result.reshape(-1, 7, 9)

    expected = scaled(stack, GAINS)[:count]
    assert_same(first("stack.npy"), expected)
    assert_same(first(np.concatenate([stack, stack])), expected)
    assert_same(first("-", *RAW, input=stack.tobytes()), expected)
    assert_same(first(stack[0]), scaled(stack[0], GAINS[:count]))


@pytest.mark.parametrize("per_job", [[], ["--frames", 2]])
@pytest.mark.parametrize("source", ["in.npy", "in.png", "in.pgm", "-"])
def test_one_frame_serves_every_row(tool, stack, source, per_job):
    frame, raw = stack[0], RAW if source == "-" else ()
    np.save(tool.folder / "in.npy", frame)
    for name in ("in.png", "in.pgm"):
        Image.fromarray(frame).save(tool.folder / name)
    chain = f"{{ copy ; {GAIN} offset=$b ; {GAIN} ! project max }}"
    outputs = ["-o", "copies.npy", "-o", "scaled.npy", "-o", "max.npy"]
    options = ["--value", "g=@g.npy", "--value", "b=2", *raw, *per_job]
    tool.run("submit", chain, source, *outputs, *options, input=frame.tobytes())

    assert_same(np.load(tool.folder / "copies.npy"), np.array([frame] * 5))
    assert_same(np.load(tool.folder / "scaled.npy"), scaled(frame, GAINS) + 2)
    highest = scaled(frame, [12.5, 7, 100.75]) if per_job else frame * 100.75
    assert_same(np.load(tool.folder / "max.npy"), highest)


def test_boxes_from_one_picture(tool, rng):
    picture, corners = noise(rng, (300, 400, 3)), rng.integers(0, 76, (400, 2))
    Image.fromarray(picture).save(tool.folder / "in.png")
    np.savetxt(tool.folder / "boxes.csv", corners, "%d", ",", header="x,y", comments="")
    command = ["crop $x $y 224 224", "in.png", "--value=x=@boxes.csv", "--value=y=@boxes.csv"]
    boxes = np.array([picture[y : y + 224, x : x + 224] for x, y in corners])
    assert_same(tool.submit(*command), boxes)
    assert "stack" in tool.refused("submit", *command, "-o", "out.png")


def test_a_stack_of_many_jobs(tool, rng):
    frames, x = noise(rng, (150, 300, 500)), rng.integers(0, 496, 150)
    crops = np.array([frame[1:5, left : left + 5] for frame, left in zip(frames, x, strict=True)])
    assert_same(tool.submit(CROP, frames, given(tool, "x", x)), crops)
    assert_same(tool.submit(f"{CROP} ! project max", frames, given(tool, "x", x)), crops.max(0))

    x[137] = 496
    message = refused(tool, CROP, given(tool, "x", x), source="given.npy")
    assert message.startswith("gpuimgctl: given.npy: frame 137: crop")


@pytest.mark.parametrize(
    ("chain", "content"),
    [
        ("rotate $v expand=0", "1\n2\n3\nnan\n5\n"),
        ("rotate $v expand=0", "n,v\n0,1\n1,2\n2,3\n3,\n4,5\n"),
        ("affine $v", SHIFTS * (np.arange(5) != 3)[:, None, None]),
        ("crop $v 0 2 2", "1\n2\n3\n1.5\n5\n"),
    ],
    ids=["NaN", "empty cell", "singular", "fraction"],
)
def test_a_row_that_cannot_be_used(tool, chain, content):
    message = refused(tool, chain, given(tool, "v", content), "--frames", 2)
    assert f"frame 3: {chain.split()[0]}" in message and "count from 0" in message


def test_after_frames_are_combined_there_is_one_row(tool, stack):
    chain = f"project max ! {GAIN}"
    assert_same(tool.submit(chain, "stack.npy", "--value", "g=2"), stack.max(0) * 2.0)
    assert "one row, but g.npy has 5" in refused(tool, chain, "--value", "g=@g.npy")


def test_frames_in_groups_share_a_row(tool, rng):
    beamform = "beamform c=1540 fs=2e7 pitch=3e-4 x=-1e-3,5e-4,5 z=1e-3,2e-4,6 angles=-5,0,5"
    chain, echoes = f"{beamform} ! {GAIN}", noise(rng, (15, 8, 128), "f4")
    images = tool.submit(beamform, echoes)
    assert images.all()
    result = tool.submit(chain, echoes, "--value", "g=@g.npy", "--frames", 6)
    assert_same(result, scaled(images, GAINS))
    message = refused(tool, chain, given(tool, "g", np.ones(15)), source="given.npy")
    assert "15 frames" in message and "15 rows for 3 frames each" in message


def test_rows_follow_a_hyperstack_that_is_projected(tool, rng):
    planes, gains = noise(rng, (3, 2, 7, 9)), np.arange(1.0, 7)
    (tool.folder / "in.tif").write_bytes(stack_tiff(planes, "ZCYX", imagej=True))
    command = [
        "submit",
        f"{GAIN} ! {{ copy ; project max }}",
        "in.tif",
        "-o",
        "a.npy",
        "-o",
        "b.npy",
    ]
    tool.run(*command, given(tool, "g", gains))
    expected = scaled(planes.reshape(6, 7, 9), gains)
    assert_same(np.load(tool.folder / "a.npy"), expected)
    assert_same(np.load(tool.folder / "b.npy"), expected.reshape(planes.shape).max(0))

    gains[1] = np.nan
    option = given(tool, "g", gains)
    assert "frame 1: " in refused(tool, f"{GAIN} ! project max", option, source="in.tif")


def test_a_row_for_each_sinogram(tool, stack):
    result = tool.submit(GAIN, "stack.npy", "--axes", "hnw", given(tool, "g", np.arange(7)))
    assert_same(result, scaled(stack.swapaxes(0, 1), range(7)))


def test_gray_of_bgr_frames_keeps_its_values(tool, rng):
    pixels = noise(rng, (5, 7, 9, 3))
    (tool.folder / "in.raw").write_bytes(pixels[..., ::-1].tobytes())
    result = tool.submit(f"gray ! {GAIN}", "in.raw", "--raw", "9x7:BGR8", "--value", "g=@g.npy")
    assert_same(result, scaled(tool.submit("gray", pixels), GAINS))


# ---- Several inputs ----


@pytest.mark.parametrize("extension", ["png", "pgm"])
def test_pictures_take_a_row_each(tool, stack, extension):
    names = [f"{i}.{extension}" for i in range(5)]
    for name, frame in zip(names, stack, strict=True):
        Image.fromarray(frame).save(tool.folder / name)
    options = ["--value", "g=@g.npy", "--format", "npy"]
    message = tool.refused("submit", GAIN, *names[:4], *options, "-o", "out/")
    assert "a row for each of the 4 inputs" in message

    tool.run("submit", GAIN, *names, *options, "-o", "out/")
    results = np.array([np.load(tool.folder / f"out/{i}.npy") for i in range(5)])
    assert_same(results, scaled(stack, GAINS))
    assert_same(tool.submit(GAIN, *names, "--stack", *options), results)


def test_stacks_each_take_all_rows(tool, stack):
    names = [f"{i}.npy" for i in range(5)]
    for i, name in enumerate(names):
        np.save(tool.folder / name, stack // (i + 1))
    tool.run("submit", GAIN, *names, "--value", "g=@g.npy", "-o", "out/")
    for i, name in enumerate(names):
        assert_same(np.load(tool.folder / "out" / name), scaled(stack // (i + 1), GAINS))


# ---- Pipes ----

PIPED = ["submit", GAIN, "-", *RAW, "--value", "g=@g.npy"]


def test_a_pipe_gets_each_result_before_the_next_frame(tool, stack):
    with tool.start(*PIPED, "-o", "-") as process:
        for frame, expected in zip(stack, scaled(stack, GAINS), strict=True):
            os.write(process.stdin.fileno(), frame.tobytes())
            assert process.stdout.read(expected.nbytes) == expected.tobytes()
        assert process.communicate(timeout=PATIENCE_S) == (b"", b"")
    assert process.returncode == 0


@pytest.mark.parametrize(("frames", "words"), [(3, "has 3 frames"), (9, "has at least 6 frames")])
def test_a_pipe_of_another_length_keeps_its_results(tool, stack, frames, words):
    sent = np.resize(stack, (frames, 7, 9))
    _, message = tool.run(*PIPED, "-o", "out.npy", input=sent.tobytes(), status=1)
    assert words in message and "5 rows" in message
    assert not (tool.folder / "out.npy").exists()
    assert_same(np.load(tool.folder / "out.partial.npy"), scaled(stack, GAINS)[:frames])


def test_a_pipe_that_breaks_off_in_its_second_frame_is_not_repeated(tool, stack):
    _, message = tool.run(*PIPED, "-o", "out.npy", input=stack.tobytes()[:70], status=1)
    assert "truncated" in message
    assert_same(np.load(tool.folder / "out.partial.npy"), stack[0] * GAINS[0])


def test_a_pipe_that_is_interrupted_after_one_frame_is_not_repeated(tool, stack):
    command = ["submit", f"{GAIN} ! {{ copy ; copy }}", *PIPED[2:], "-o", "out.npy", "-o", "-"]
    with tool.start(*command) as process:
        os.write(process.stdin.fileno(), stack[0].tobytes())
        assert process.stdout.read(1)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE_S) == -signal.SIGTERM
    assert_same(np.load(tool.folder / "out.partial.npy"), stack[0] * GAINS[0])


# ---- What a TIFF output says ----


def through_tiff(tool, frames, chain, values, resolution):
    """Returns the result's resolution and description, and the notes."""
    metadata = {"axes": "ZYX"[-frames.ndim :], "unit": "um", "spacing": 2.5}
    content = stack_tiff(frames, imagej=True, resolution=resolution, metadata=metadata)
    (tool.folder / "in.tif").write_bytes(content)
    _, notes = tool.run("submit", chain, "in.tif", given(tool, "v", values), "-o", "out.tif")
    with tifffile.TiffFile(tool.folder / "out.tif") as result:
        return result.pages[0].resolution, result.imagej_metadata, notes


ZOOMS = np.array([[[s, 0, 1], [0, s, 0]] for s in (2, 2, 2, 2, 3)])


@pytest.mark.parametrize(
    ("chain", "values", "before", "after"),
    [
        ("rotate $v expand=0", GAINS, (4, 4), (4, 4)),
        ("rotate $v expand=0", np.array([90]), (4, 2), (2, 4)),
        ("rotate $v expand=0", np.array([0, 0, 0, 0, 90]), (4, 2), None),
        ("rotate $v expand=0", np.array([0, 0, 0, 0, 30]), (4, 2), None),
        ("affine 1 0 $v 0 1 0", GAINS, (4, 2), (4, 2)),
        ("affine 1 0 0 0 $v 0", np.array([3]), (4, 2), (4, 6)),
        ("affine 1 $v 0 0 1 0", GAINS, (4, 4), None),
        ("affine $v", ZOOMS[0], (4, 2), (8, 4)),
        ("affine $v inverse=1", ZOOMS[0], (4, 2), (2, 1)),
        ("affine $v", ZOOMS, (4, 4), None),
        ("perspective $v", SQUARE, (4, 4), None),
        ("crop $v 0 4 4 ! bin 2", np.arange(5), (4, 2), (2, 1)),
    ],
)
def test_pixel_size_is_kept_only_if_it_holds_for_every_frame(
    tool, stack, chain, values, before, after
):
    resolution, description, notes = through_tiff(tool, stack, chain, values, before)
    assert resolution == pytest.approx(after or (1, 1))
    assert ("does not keep the pixel size" in notes) == (after is None)
    assert description["slices"] == 5 and description["spacing"] == 2.5


def test_copies_of_one_frame_have_no_depth(tool, stack):
    resolution, description, _ = through_tiff(tool, stack[0], "rotate $v expand=0", GAINS, (4, 4))
    assert resolution == (4, 4) and description["images"] == 5 and "spacing" not in description


# ---- plan and bench ----


def test_plan_needs_no_values_but_checks_them(tool):
    command = ["plan", f"affine $m size=4x3 ! project max ! {GAIN}", *RAW]
    assert tool.run(*command)[0] == tool.run(*command, "--value", "g=2")[0] == b"4x3:f64\n"
    assert json.loads(tool.run(*command, "--json")[0])["values"] == [
        {"name": "m", "width": 6, "group": 1},
        {"name": "g", "width": 1, "group": 0},
    ]
    assert "6 numbers" in tool.refused(*command, "--value", "m=1", status=2)
    assert "one row" in tool.refused(*command, "--value", "g=@g.npy")


@pytest.mark.parametrize(
    "args", [["--value=a=90"], ["--value=a=@g.npy"], ["--value=a=@g.npy", "--frames=7"]]
)
def test_bench_checks_its_results(tool, args):
    command = ["bench", "rotate $a expand=0", *RAW, "--jobs", 43, "--clients", 2, "--json"]
    report = json.loads(tool.run(*command, *args)[0])
    assert (report["jobs"], report["errors"]) == (86, 0) and report["checked"] >= 6


def test_bench_gives_successive_frames_successive_rows(tool):
    command = ["bench", CROP, *RAW, given(tool, "x", np.array([0] * 7 + [9])), "--frames", 2]
    tool.run(*command, "--jobs", 3)
    assert "frame 7: crop" in tool.run(*command, "--jobs", 4, status=1)[1]
