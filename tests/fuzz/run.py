"""Runs libFuzzer targets from seeds that it makes, and from every input that once found a fault.

run.py PROGRAMS SECONDS [TARGET]...

With 0 seconds each target tries a fixed number of inputs from a fixed random seed. Otherwise it
runs for that long, and keeps what it has learnt in PROGRAMS/corpus for the next time.
"""

import io
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "support"))
import bslz4_reference  # noqa: E402
import files_made  # noqa: E402
import wire  # noqa: E402

SHORT_RUNS = 5000
RECIPES = (HERE / "recipes.txt").read_text().splitlines()


def chain_seeds(_):
    return [recipe.encode() for recipe in RECIPES]


def blueprint_seeds(programs):
    return [subprocess.check_output([programs / "write_blueprint", line]) for line in RECIPES]


def ring_seeds(_):
    def entry(plan, frames, prior, *buffers):
        head = struct.pack("=IIQQQQ", plan, 0, frames, prior, 0, 0)
        return head + b"".join(struct.pack("=IIQQQ", buffer, 0, 16, 0, 0) for buffer in buffers)

    entries = [
        *(entry(plan, 2, 0, 1, 0, 0, 2) for plan in (1, 3, 4, 5, 6)),
        entry(10, 2, 0, 1, 0, 0, 2, 3, 0, 0) + struct.pack("=QQQ", 1, 0, 0),
        entry(11, 2, 0, 1, 0, 0, 2, 3),
        entry(2, 40, 3, 1, 2, 3, 4, 5, 6, 7),
        wire.entry(target=(1, 8000, 64, 8192), frames=2),
        *(entry(7, n, 0, 1, 0, 0, 2, 3, 0, 0) + struct.pack("=QQQ", n, 0, 0) for n in (1, 9)),
        entry(1, 2, 0, 1, 0, 0, 2, 0, 0, 0) + struct.pack("=QQQ", 0, 0, 1),
    ]
    for plan, buffers in (8, (2, 0)), (9, (2, 3)):
        job = entry(plan, 3, 0, 1, 0, 0, *buffers, 0, 0).ljust(wire.ENTRY_BYTES, b"\0")
        entries += [job + wire.inputs((1, flags, 0), (9, 1 - flags, 16)) for flags in (0, 1)]
    return [bytes([way]) + each for each in entries for way in range(4)]


def values_seeds(_):
    """A plan, the choices for its job, and numbers: a corner, two identities, and extreme ones."""
    rows = [[3, 2], [1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 1, 0, 0, 0, 1], [1e308, -1e308, 2**31, 5e-324]]
    numbers = [b"".join(struct.pack("=Bd", 2, number) for number in row) for row in rows]
    jobs = [struct.pack("=Q", choices) for choices in (0, 0x1100, 0x4_0000_3200, 0x7_0000_1200)]
    jobs += [struct.pack("=Q", choices) for choices in (0x1000_1200, 0x2_2000_2200, 0x3000_3200)]
    return [bytes([plan]) + job + each for plan in range(13) for job in jobs for each in numbers]


def calc_seeds(_):
    """A plan, and terms: v, a table, a value, each code on those, and the output."""
    bodies = [[code, *range(count)] for code in range(8, 37) for count in (1, 2, 3)]
    return [bytes([plan, 5, 3, 0, 2, 0, *body, 0, 0]) for plan in range(4) for body in bodies]


def control_seeds(_):
    memory, sealed_memory, channel_memory = 1, 2, 3

    def message(request, content=None, kind=memory):
        head = bytes([0 if content is None else kind, len(request)]) + request
        return head if content is None else head + struct.pack("=H", len(content)) + content

    plan = wire.blueprint(8, 8)
    hello = message(wire.request(wire.HELLO, depth=2, name="caméra".encode()))
    add_plan = message(wire.request(wire.PLAN_ADD, 1, len(plan)), plan, sealed_memory)
    add_buffer = message(wire.request(wire.BUFFER_ADD, 1, 16), bytes(16))
    others = [message(wire.request(kind, 1, 16)) for kind in range(wire.BUFFER_REMOVE, 10)]
    others.append(message(wire.request(wire.DEVICE_BUFFER_ADD, 2, 16), bytes(16)))
    ring = wire.channel_memory()
    add_channel = message(wire.channel_request(len(ring), identity=2), ring, channel_memory)
    others += [add_channel + then for then in (add_channel, message(wire.request(wire.STATUS)))]
    subscribe = message(wire.request(wire.SUBSCRIBE))
    return [subscribe, *(hello + add_plan + add_buffer + other for other in others)]


def with_options(files, choices):
    return [bytes([choice]) + content for content in files for choice in choices]


def npy_seeds(_):
    def saved(array, version):
        np.lib.format.write_array(file := io.BytesIO(), array, version)
        return file.getvalue()

    arrays = [np.ones((2, 3), "u1"), np.ones((2, 1, 5), ">f4"), np.ones((2, 2, 1, 3), "<i2", "F")]
    arrays += [np.ones((3, 2), kind, "F") for kind in ("c8", "?", "f2", "i8", "f8", "f8,f8")]
    return with_options([saved(a, (1 + i % 3, 0)) for i, a in enumerate(arrays)], range(4))


def pnm_seeds(_):
    files = [b"P1 2 2\n0 1\n10", b"P2\n# note\n2 1 300\n7 299\n", b"P3 1 1 255 1 2 3\n"]
    files += [b"P4 9 1\nab", b"P5 2 1 255\nab" * 2, b"P6 1 1 65535\nabcdef", b"Pf 1 1 -1.0\nabcd"]
    files += [b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\nab"]
    return with_options(files, range(2))


def tiff_seeds(_):
    stack, tiff = np.arange(72, dtype="u1").reshape(2, 3, 3, 4), files_made.tiff
    kinds = [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}, {"bigtiff": True}]
    files = [files_made.stack_tiff(stack, "ZCYX", byteorder=">", **kind) for kind in kinds]
    files.append(tiff(stack, stack, photometric="rgb", planarconfig="separate"))
    with tifffile.TiffWriter(raw := io.BytesIO()) as writer:
        writer.write(stack[0, 0], subifds=1, subfiletype=1, metadata=None)
        writer.write(stack[0, 0], metadata=None)
    files.append(raw.getvalue())
    tags = [(51123, "s", 0, '{"SliceIndex": 1}', True), (42113, "s", 0, "7", True)]
    files.append(
        tiff(stack[0, 0].astype("f2"), metadata=None, extratags=[*tags, (274, 3, 1, 6, 1)])
    )
    picture = Image.fromarray(stack[0, 0])
    files += [files_made.pillow(picture.convert(m), "TIFF") for m in ("1", "P", "CMYK", "YCbCr")]
    return with_options(files, (0, 3, 12))


def pictures_seeds(_):
    frames, exif = np.arange(96, dtype="u1").reshape(2, 4, 4, 3), Image.Exif()
    exif[274] = 6
    picture = Image.fromarray(frames[0])
    files = [files_made.pillow(picture.convert(mode), "BMP") for mode in ("1", "P", "RGB", "RGBA")]
    for coding, body in [(1, b"\2\1\0\0\0\3abc\0\0\2\1\1\0\1"), (3, bytes(range(1, 99)))]:
        info = struct.pack("<IiiHHI20x", 40, 4, 4, 1, 8 if coding == 1 else 16, coding)
        files.append(b"BM" + struct.pack("<8xI", 66) + info + b"\x1f\0\0\0" * 3 + body)
    files += [files_made.pillow(picture.convert(mode), "PNG", exif=exif) for mode in ("P", "LA")]
    files += [files_made.pillow(picture, "JPEG", exif=exif) * 2]
    return with_options([*files, files_made.pillow_stack(frames, "MPO")], (0, 1, 7))


def csv_seeds(_):
    texts = ["1,2\n3,4.5e3\n", 'name;x;y\r\n"a;""b\n";1,5;-2\r\n', "# note\n1 2  3\n\n4 nan 6"]
    texts += ["title\nlat\tlon\th\n1.000,5\t\t3\n", "lon|lat\n1|2\n"]
    files = [text.encode(code) for text in texts for code in ("utf-8", "utf-8-sig", "utf-16")]
    return with_options(files, (0, 1, 2, 6, 10))


def bslz4_seeds(_):
    """A type, a number of samples, and their chunk, with and without its header."""
    seeds = []
    for number, dtype in (0, "u1"), (2, "u2"), (4, "u4"), (7, "u8"):
        for samples, block_elements in (5, 0), (43, 8), (300, 128), (2500, 0):
            frame = (np.arange(samples) ** 2 // 700 % 5).astype(dtype)
            chunk = bslz4_reference.encode(frame, block_elements * frame.itemsize)
            seeds += [struct.pack("=BH", number, samples) + chunk[start:] for start in (0, 12)]
    return seeds


def write_dictionary(path):
    """The words of the recipes, and numbers that lie on edges, as text and as doubles."""
    edges = [0, 1, -1, 0.5, 2, 255, 65536, 2**31 - 1, 2**32, 2**53, 1e-9, 1e-300, 1e30, 1e308]
    words = {word.encode() for line in RECIPES for word in line.split()[1:]}
    words |= {str(edge).encode() for edge in edges} | {struct.pack("=d", edge) for edge in edges}
    lines = ("".join(f"\\x{byte:02x}" for byte in word) for word in sorted(words))
    path.write_text("".join(f'"{line}"\n' for line in lines))


SEEDS = {
    "control": control_seeds,
    "ring": ring_seeds,
    "values": values_seeds,
    "blueprint": blueprint_seeds,
    "chain": chain_seeds,
    "calc": calc_seeds,
    "npy": npy_seeds,
    "pnm": pnm_seeds,
    "tiff": tiff_seeds,
    "pictures": pictures_seeds,
    "csv": csv_seeds,
    "bslz4": bslz4_seeds,
}


def fuzz(programs, target, seconds, scratch):
    seeds = scratch / "seeds"
    corpus = (programs / "corpus" if seconds else scratch) / target
    for folder in (seeds, corpus):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target](programs)):
        (seeds / str(number)).write_bytes(seed)
    write_dictionary(scratch / "words")

    command = [programs / f"fuzz_{target}", corpus, seeds, *HERE.glob(f"findings/{target}")]
    command += [f"-dict={scratch}/words", f"-artifact_prefix={programs}/{target}-", "-timeout=120"]
    command += [f"-max_total_time={seconds}"] if seconds else [f"-runs={SHORT_RUNS}", "-seed=1"]
    log = programs / f"{target}.log"
    with log.open("wb") as output:
        environment = {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ}
        status = subprocess.call(command, stdout=output, stderr=output, env=environment)
    lines = log.read_text(errors="replace").splitlines()
    print(f"{target}:", "\n".join(lines[-60 if status else -1 :]), flush=True)
    return status == 0


def main(programs, seconds, *targets):
    if unknown := set(targets) - SEEDS.keys():
        sys.exit(f"there is no fuzz target {unknown.pop()}; choose from {' '.join(SEEDS)}")
    failed = []
    for target in targets or SEEDS:
        with tempfile.TemporaryDirectory() as scratch:
            if not fuzz(Path(programs).resolve(), target, int(seconds), Path(scratch)):
                failed.append(target)
    if failed:
        sys.exit(f"faults in: {' '.join(failed)}; keep each input in tests/fuzz/findings/TARGET/")


if __name__ == "__main__":
    main(*sys.argv[1:])
