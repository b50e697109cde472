"""Weighted sums in extended precision, and tables for them."""

import numpy as np


def integrate(frames, table, bins=None, mean=False, skip_nan=False):
    """For frames x height x width x channels. Gives frames x 1 x bins x channels."""
    targets, pixels = (table[:, column].astype(int) for column in (0, 1))
    samples = frames.reshape(len(frames), -1, frames.shape[-1]).swapaxes(0, 1)[pixels]
    weights = np.broadcast_to(table[:, 2, None, None].astype(np.longdouble), samples.shape)
    if skip_nan:
        weights, samples = (np.where(np.isnan(samples), 0, each) for each in (weights, samples))

    def total(terms):
        order = np.argsort(targets, kind="stable")
        used, starts = np.unique(targets[order], return_index=True)
        sums = np.zeros((bins or targets.max() + 1, *terms.shape[1:]), np.longdouble)
        sums[used] = np.add.reduceat(terms[order], starts)
        return sums

    with np.errstate(invalid="ignore", divide="ignore"):
        result = total(weights * samples) / (total(weights) if mean else 1)
    return result.astype("f8").swapaxes(0, 1)[:, None]


def rings(width, height, bins, split=True):
    """Rings about a point off the centre. With `split`, the two nearest share each pixel."""
    y, x = np.mgrid[:height, :width]
    radius = np.hypot(x - 0.47 * width, y - 0.52 * height).ravel()
    radius *= (bins - 1.001) / max(radius.max(), 1)
    inner, pixels = np.floor(radius), np.arange(radius.size)
    if not split:
        return np.c_[np.rint(radius), pixels, np.ones(radius.size)]
    share = (radius - inner).astype("f4")
    return np.r_[np.c_[inner, pixels, 1 - share], np.c_[inner + 1, pixels, share]]


def scattered(rng, pixels, terms, bins):
    """Bins of very different lengths, with duplicates, and weights that need all of f64."""
    targets = np.floor(bins * rng.random(terms) ** 6)
    return np.c_[targets, rng.integers(0, pixels, terms), rng.uniform(0.1, 2, terms)]
