"""Reads PNG, TIFF and PNM from their specifications, without libpng or libtiff."""

import re
import struct
import zlib

import numpy as np
import tifffile

# First column, first row and the steps of each pass of an interlaced PNG.
ADAM7 = [
    (0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)
]  # fmt: skip


def unpack(rows, bits, count):
    """`count` samples from each row of bytes, most significant bit first."""
    digits = np.unpackbits(rows, axis=1)[:, : count * bits].reshape(len(rows), count, bits)
    return (digits @ (1 << np.arange(bits)[::-1])).astype("u1" if bits <= 8 else "u2")


def stretch(samples, bits):
    return samples * np.uint8(255 // (2**bits - 1)) if bits in (1, 2, 4) else samples


def without_lone_channel(image):
    return image[..., 0] if image.shape[-1] == 1 else image


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_unfilter(lines, step):
    rows = [[0] * (step + lines.shape[1] - 1)]
    for kind, *line in lines.tolist():
        above, row = rows[-1], [0] * step
        for i, byte in enumerate(line):
            a, b, c = row[i], above[i + step], above[i]
            paeth = min((a, b, c), key=lambda v, p=a + b - c: abs(p - v)) if kind == 4 else 0
            row.append((byte + (0, a, b, (a + b) // 2, paeth)[kind]) % 256)
        rows.append(row)
    return np.array(rows, "u1")[1:, step:]


def read_png(path):
    data, at, chunks = path.read_bytes(), 8, {}
    while at < len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        chunks[kind] = chunks.get(kind, b"") + data[at + 8 : at + 8 + length]
        at += length + 12
    width, height, bits, colour, _, _, interlaced = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    channels = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour]
    stream = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "u1")
    image = np.zeros((height, width, channels), "u2" if bits == 16 else "u1")
    for x, y, dx, dy in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        part = image[y::dy, x::dx]
        if part.size:
            size = len(part) * (1 + (part[0].size * bits + 7) // 8)
            rows = png_unfilter(stream[:size].reshape(len(part), -1), max(1, channels * bits // 8))
            part[...] = unpack(rows, bits, part[0].size).reshape(part.shape)
            stream = stream[size:]
    if colour != 3:
        return without_lone_channel(stretch(image, bits))
    palette = np.frombuffer(chunks[b"PLTE"], "u1").reshape(-1, 3)
    if b"tRNS" in chunks:
        alpha = np.frombuffer(chunks[b"tRNS"].ljust(len(palette), b"\xff"), "u1")
        palette = np.column_stack([palette, alpha])
    return palette[image[..., 0]]


def lzw(data):
    bits, at, out = "".join(f"{byte:08b}" for byte in data), 0, b""
    table, previous = [], b""
    while True:
        width = max(9, (len(table) + 1).bit_length())
        code, at = int(bits[at : at + width], 2), at + width
        if code == 257:
            return out
        if code == 256:
            table, previous = [bytes([i % 256]) for i in range(258)], b""
            continue
        entry = table[code] if code < len(table) else previous + previous[:1]
        if previous:
            table.append(previous + entry[:1])
        out, previous = out + entry, entry


def tiff_samples(file, page):
    """Planes x height x width x samples, for the encodings that tifffile leaves to a plug-in."""
    planes, _, height, width, samples = page.shaped
    across, down = (
        (page.tilewidth, page.tilelength) if page.is_tiled else (width, page.rowsperstrip)
    )
    image = np.zeros((planes, height, width, samples), page.dtype)
    places = np.ndindex(planes, -(-height // down), -(-width // across))
    for (plane, y, x), at, size in zip(places, page.dataoffsets, page.databytecounts, strict=True):
        file.filehandle.seek(at)
        decode = {1: bytes, 5: lzw, 32946: zlib.decompress}[page.compression]
        rows = np.frombuffer(decode(file.filehandle.read(size)), "u1")
        rows = rows.reshape(-1, (across * samples * page.bitspersample + 7) // 8)
        if page.predictor == 3:
            rows = rows.cumsum(1, dtype="u1").reshape(len(rows), page.dtype.itemsize, -1)
            chunk = rows.transpose(0, 2, 1).copy().view(page.dtype.newbyteorder(">"))
        elif page.bitspersample % 8:
            chunk = unpack(rows, page.bitspersample, across * samples)
        else:
            chunk = rows.view(page.dtype.newbyteorder(file.byteorder))
        chunk = chunk.reshape(len(rows), across, samples)
        chunk = chunk.cumsum(1, dtype=page.dtype) if page.predictor == 2 else chunk
        part = image[plane, y * down : (y + 1) * down, x * across : (x + 1) * across]
        part[...] = chunk[: part.shape[0], : part.shape[1]]
    return image


def read_tiff_page(file, page):
    bits = page.bitspersample
    if page.compression == 5 or page.predictor == 3 or bits in (10, 12, 14):
        image = tiff_samples(file, page)
    else:
        image = page.asarray(squeeze=False)[:, 0]
    image = np.concatenate(list(image.astype("u1") if bits == 1 else image), axis=-1)
    if page.photometric == 3:
        colours = page.colormap.T
        return ((colours // 257).astype("u1") if not (colours % 257).any() else colours)[
            image[..., 0]
        ]
    if page.photometric == 0 and image.dtype.kind == "u":
        image = image.dtype.type(2**bits - 1) - image
    return without_lone_channel(stretch(image, bits))


def read_tiff(path):
    with tifffile.TiffFile(path) as file:
        if file.is_imagej:
            return file.asarray()
        pages = [read_tiff_page(file, page) for page in file.pages]
    return np.stack(pages) if len(pages) > 1 else pages[0]


def read_pnm(path):
    data = path.read_bytes()
    kind = int(data[1:2])
    number = rb"(?:\s|#.*\n)+(\d+)"
    header = re.match(rb"P\d" + number * (2 if kind == 4 else 3) + rb"\s", data)
    width, height, *maxval = map(int, header.groups())
    body = data[header.end() :]
    if kind == 4:
        return stretch(1 - unpack(np.frombuffer(body, "u1").reshape(height, -1), 1, width), 1)
    dtype = ">u2" if maxval[0] > 255 else "u1"
    samples = np.frombuffer(body, dtype) if kind > 4 else np.array(body.split()).astype(dtype)
    return without_lone_channel(samples.reshape(height, width, -1))


def read_npy(path):
    array = np.load(path)
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1)
    return array.astype("u1") if array.dtype == bool else array


def read_any(path):
    readers = {".png": read_png, ".tif": read_tiff, ".tiff": read_tiff, ".npy": read_npy}
    return readers.get(path.suffix, read_pnm)(path)
