"""YUV, planar and f16 in float64, on frames x height x width x channels arrays."""

import numpy as np

YUV_FORMATS = ("nv12", "i420", "yuyv", "uyvy")
RED_AND_BLUE = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


def has_planes(name):
    return name in ("nv12", "i420")


def yuv_shape(name, count, height, width):
    return (count, height * 3 // 2, width, 1) if has_planes(name) else (count, height, width, 2)


def transform(matrix, span):
    """The matrix and the offsets that make Y, U and V from R, G and B."""
    if matrix == "identity":
        return np.eye(3)[[1, 2, 0]], [0, 0, 0]
    red, blue = RED_AND_BLUE[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    rows = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    if span == "full":
        return rows, [0, 128, 128]
    return rows * [[219], [224], [224]] / 255, [16, 128, 128]


def toyuv(frames, name, matrix="bt601", span="limited"):
    """Not yet rounded."""
    rows, offsets = transform(matrix, span)
    count, height, width, _ = frames.shape
    yuv = frames @ rows.T + offsets
    luma = yuv[..., 0]
    blocks = yuv[..., 1:].reshape(count, -1, 1 + has_planes(name), width // 2, 2, 2)
    chroma = blocks.mean(axis=(2, 4))
    chroma = (np.moveaxis(chroma, -1, 1) if name == "i420" else chroma).reshape(count, -1, width)
    if has_planes(name):
        result = np.concatenate([luma, chroma], axis=1)
    else:
        result = np.stack([luma, chroma] if name == "yuyv" else [chroma, luma], axis=-1)
    return result.reshape(yuv_shape(name, count, height, width)).clip(0, 255)


def fromyuv(frames, name, matrix="bt601", span="limited"):
    """Not yet rounded."""
    rows, offsets = transform(matrix, span)
    count, height, width, _ = frames.shape
    if has_planes(name):
        luma, chroma = np.split(frames[..., 0], [height * 2 // 3], axis=1)
    else:
        luma, chroma = np.moveaxis(frames if name == "yuyv" else frames[..., ::-1], -1, 0)
    if name == "i420":
        chroma = np.moveaxis(chroma.reshape(count, 2, -1, width // 2), 1, -1)
    chroma = chroma.reshape(count, -1, width // 2, 2).repeat(2, 2).repeat(1 + has_planes(name), 1)
    yuv = np.concatenate([luma[..., None], chroma], axis=-1).astype(np.float64)
    return ((yuv - offsets) @ np.linalg.inv(rows).T).clip(0, 255)


def planar(frames):
    return np.concatenate(np.moveaxis(frames, -1, 0), axis=1)[..., None]


def to_f16(frames, scale=1, offset=0):
    with np.errstate(over="ignore", invalid="ignore"):
        values = frames.astype(np.float64) * scale + offset
        return np.where(np.isnan(values), np.nan, values).astype(np.float16)
