"""Ctrl-C is never lost, and wherever it strikes, every thread can go on using the client."""

import gc
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuimg
import harness
from clients import paused
from python_tools import interrupted_at, noise, turned

LONG_S = 3600
CALLS = {
    "run": lambda client, plan, frame, out: plan.run(frame, out=out),
    "submit": lambda client, plan, frame, out: plan.submit(frame).result(),
    "map": lambda client, plan, frame, out: list(plan.map([frame] * 3, depth=2)),
    "after": lambda client, plan, frame, out: plan.submit(frame, after=plan.submit(frame)).result(),
    "timeout": lambda client, plan, frame, out: plan.submit(frame, timeout=LONG_S).result(),
    "new plan": lambda client, plan, frame, out: client.plan("rotate 90", frame).run(frame),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("make", [np.zeros, gpuimg.shared_array], ids=["ordinary", "shared"])
def test_an_interrupt_at_each_step_in_turn(daemon, rng, call, make):
    frame, other, out = noise(rng, (5, 6)), noise(rng, (5, 6)), make((6, 5), "u1")
    with gpuimg.Client(daemon.socket, depth=2) as client, ThreadPoolExecutor(1) as elsewhere:
        plan = client.plan("rotate 90", frame)
        call(client, plan, frame, out)
        for step in itertools.count():
            if not interrupted_at(step, lambda: call(client, plan, frame, out)):
                break
            out[...] = 0
            jobs = elsewhere.submit(lambda: [plan.submit(other) for _ in range(3)])
            for job in jobs.result(harness.PATIENCE_S):
                assert np.array_equal(job.result(harness.PATIENCE_S), turned(other)), step
            assert not out.any(), step
    assert step > 50


def test_finalizers_run_no_python_code_and_never_wait(start_daemon):
    daemon, frame, entered = start_daemon(), np.ones((4, 4), "u1"), []
    client = gpuimg.Client(daemon.socket, timeout=LONG_S)
    plan = client.plan("lut table=@t", frame, tables={"t": np.arange(256, dtype="u1")})
    things = [client, plan, plan.shared_output(), plan.device_output(), plan.submit(frame)]
    things[-1].result()
    del client
    gc.collect()
    with paused(daemon):
        things.append(plan.submit(frame, out=things[2]))
        del plan
        sys.setprofile(lambda frame, event, _: event == "call" and entered.append(frame.f_code))
        try:
            things.clear()
        finally:
            sys.setprofile(None)
    assert not entered
    harness.wait_until(lambda: not daemon.status()["clients"], "the client has left")
