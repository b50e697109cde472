"""The running totals with which `project` and its like go on from one job to the next."""

from __future__ import annotations

import threading
from typing import NoReturn

from gpuimg._call import Call, Carry
from gpuimg._device import DeviceMemory
from gpuimg._flight import JobGroup
from gpuimg._job import Job
from gpuimg._launch import launch, no_room
from gpuimg._program import Program


class Totals:
    """
    Each job reads the totals that the one before it wrote, and writes them to the other of two
    buffers. These are on the device, so that they do not cross the link with every frame.
    """

    def __init__(self, program: Program) -> None:
        if not program.state_bytes:
            raise ValueError(
                f"{program.chain!r} combines no frames, so it has nothing to keep; "
                'a running plan needs an operation such as "project max"'
            )
        self._program, self._connection = program, program.endpoint.connection()
        source, target = (DeviceMemory(self._connection, program.state_bytes) for _ in range(2))
        # The next job's totals, and the job that writes them. One assignment changes both.
        self._next: tuple[Carry, list[Job]] = Carry(source, target, 0), []
        self._submitting = threading.RLock()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a running plan cannot be pickled, since its totals are on the device")

    def launch(
        self,
        call: Call,
        group: JobGroup,
        deadline: float | None,
        earlier: list[Job],
        timeout: float | None,
    ) -> Job:
        if call.has_outer_axes:
            raise ValueError("a running plan has one set of totals; give it one stack at a time")
        if self._program.endpoint.connection() is not self._connection:
            raise ValueError(
                "the running totals belong to another process, or to a connection that was lost; "
                "start anew with plan.running()"
            )
        try:
            patience = -1 if timeout is None else min(timeout, threading.TIMEOUT_MAX)
            if not self._submitting.acquire(timeout=patience):
                raise no_room("another thread is submitting to this running plan")
            carry, latest = self._next
            call = call._replace(carry=carry, first_frame=carry.prior_frames)
            job = launch(self._program, call, group, deadline, latest + earlier, timeout)
            self._next = Carry(carry.target, carry.source, carry.prior_frames + call.length), [job]
            return job
        finally:
            try:  # noqa: SIM105 - Ctrl-C could strike in a call before the release
                self._submitting.release()
            except RuntimeError:
                pass  # this thread did not get it
