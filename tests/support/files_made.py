"""Makes small files in memory, as other programs write them or by hand, and submits them."""

import io
import struct
import zlib

import numpy as np
import tifffile
from PIL import Image

from files_reference import png_chunk


def read_noting(tool, content, *args, chain="copy", name="in", output="result.npy"):
    """Returns the result and the notes."""
    (tool.folder / name).write_bytes(content)
    _, notes = tool.run("submit", chain, name, "-o", output, *args)
    path = tool.folder / output
    load = {".npy": np.load, ".tif": tifffile.imread}.get(path.suffix, Image.open)
    return np.asarray(load(path)), notes


def read(tool, content, *args, **options):
    """Returns the result for a clean file, which gets no note."""
    result, notes = read_noting(tool, content, *args, **options)
    assert notes == ""
    return result


def refusal(tool, content, *args, name="in", output="out.npy"):
    (tool.folder / name).write_bytes(content)
    message = tool.refused("submit", "copy", name, "-o", output, *args)
    assert message.count("\n") == 1 and f": {name}: " in message
    return message


def npy(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


def npy_claiming(dictionary):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(dictionary)) + dictionary.encode() + bytes(8)


def tiff(*arrays, file_options=None, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file, **(file_options or {})) as writer:
        for array in arrays:
            writer.write(array, **options)
    return file.getvalue()


def tiff_by_hand(body, width, height, bits, more=None):
    tags = {
        256: width,
        257: height,
        258: bits,
        259: 1,
        262: 1,
        273: 8,
        279: len(body),
        **(more or {}),
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    start = b"II*\0" + struct.pack("<I", 8 + len(body))
    return start + body + struct.pack("<H", len(tags)) + entries + bytes(4)


def pillow(array, format, **options):
    file = io.BytesIO()
    picture = array if isinstance(array, Image.Image) else Image.fromarray(array)
    picture.save(file, format, **options)
    return file.getvalue()


def png_claiming(width, height, *chunks):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    body = png_chunk(b"IDAT", zlib.compress(bytes(2))) + png_chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks) + body


def stack_tiff(array, axes=None, **options):
    """One array as tifffile saves it. `imagej` and `ome` choose the description."""
    file = io.BytesIO()
    metadata = {**({"axes": axes} if axes else {}), **options.pop("metadata", {})}
    tifffile.imwrite(file, array, **{"photometric": "minisblack", **options}, metadata=metadata)
    return file.getvalue()


def described(pages, description, **options):
    """A page and a directory for each frame in turn, with any text on the first."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file, ome=False) as writer:
        for number, page in enumerate(pages):
            text = description.encode() if number == 0 and description else None
            writer.write(page, description=text, metadata=None, **options)
    return file.getvalue()


def pillow_stack(frames, format="TIFF", **options):
    first, *rest = map(Image.fromarray, frames)
    return pillow(first, format, save_all=True, append_images=rest, **options)
