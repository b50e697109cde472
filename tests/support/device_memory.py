"""Fills and reads device buffers through the daemon's own `copy`."""

import numpy as np

import harness
from gpuimg import Layout


def transfer(client, source, target, size):
    plan = client.plan("copy", Layout(size, 1, "u8"))
    client.run(plan.job(source, target))
    plan.close()


def store(client, buffer, data):
    host = client.buffer(data.nbytes)
    host.bytes[:] = data.reshape(-1).view(np.uint8)
    transfer(client, host, buffer, data.nbytes)
    host.close()


def fetch(client, buffer, size):
    host = client.buffer(size)
    transfer(client, buffer, host, size)
    data = host.bytes.copy()
    host.close()
    return data


class Placed:
    """Frames in a device buffer, with guard bytes before, between and after them."""

    def __init__(self, client, like, unit, spare):
        """The offset and strides are multiples of `unit`, and `spare` of them follow each row."""
        self.client, self.like = client, like
        self.row = (-(-like[0, 0].nbytes // unit) + spare) * unit
        self.frame = self.row * like.shape[1] + 3 * spare * unit
        self.offset = harness.GUARD_BYTES + unit
        self.size = self.offset + len(like) * self.frame + harness.GUARD_BYTES
        self.buffer = client.device_buffer(self.size)
        self.target = (self.buffer, self.offset, self.row, self.frame)

    def view(self, data):
        strides = (self.frame, self.row, *self.like.strides[2:])
        return np.ndarray(self.like.shape, self.like.dtype, data, self.offset, strides)

    def guarded(self, frames=None):
        data = np.full(self.size, harness.GUARD, np.uint8)
        if frames is not None:
            self.view(data)[...] = frames
        return data

    def store(self, frames=None):
        store(self.client, self.buffer, self.guarded(frames))

    def take(self):
        data = fetch(self.client, self.buffer, self.size)
        frames = self.view(data).copy()
        assert np.array_equal(data, self.guarded(frames)), "guard bytes were written"
        return frames
