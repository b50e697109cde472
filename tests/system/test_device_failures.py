"""A kernel that hangs is noticed, and one that cannot be launched fails only its own job."""

import re
import shutil
import subprocess
import time

import numpy as np
import pytest

import capi
import clients
import harness
from clients import Rotation
from gpuimg import Layout

KERNEL_HANG_HEIGHT, REFUSAL_HEIGHT = 668, 669


def test_others_progress_does_not_feed_the_watchdog_while_a_kernel_hangs(make_daemon):
    # With a hardware queue for each stream, a GPU goes on with the others.
    environment = {"WATCHDOG_USEC": "1200000", "CUDA_DEVICE_MAX_CONNECTIONS": "12"}
    daemon = make_daemon(program=harness.FAULTY, environment=environment).start(listen=True)
    with daemon.connect(reconnect_ms=-1) as client, daemon.connect(reconnect_ms=-1) as other:
        work = Rotation(other, places=8)
        while daemon.notifications.recv(4096) != b"WATCHDOG=1":
            pass
        client.submit(Rotation(client, 32, KERNEL_HANG_HEIGHT).job())
        daemon.wait_for_log("hanging")
        # The status line keeps coming once a second, so in the end it is all that is heard.
        recent, deadline = [b"WATCHDOG=1"], time.monotonic() + harness.PATIENCE_S
        while b"WATCHDOG=1" in recent[-3:]:
            assert time.monotonic() < deadline
            for place in range(8):
                other.run(work.job(place))
            recent.append(daemon.notifications.recv(4096))
        assert all(map(work.is_right, range(8)))
        daemon.kill()


@pytest.mark.parametrize("frames", [1, 300], ids=["one part", "many parts"])
@pytest.mark.parametrize("chain", ["rotate 90", "rotate 90 ! bin 3", "rotate 90 ! project max"])
def test_a_launch_that_fails_harms_only_its_job(make_daemon, chain, frames):
    daemon = make_daemon(program=harness.FAULTY, part_size="1M", poison="yes").start()
    with clients.bystanders(daemon), daemon.connect(reconnect_ms=-1) as client:
        good, layout = Rotation(client, places=2), Layout(32, REFUSAL_HEIGHT, "u8")
        plan = client.plan(chain, layout)
        source, target = (client.buffer(layout.nbytes(frames)) for _ in range(2))
        target.bytes[:] = harness.GUARD
        for job in (good.job(0), plan.job(source, target, frames=frames), good.job(1)):
            client.submit(job)
        assert [capi.status_name(client.wait()) for _ in range(3)] == ["OK", "DEVICE", "OK"]
        assert good.is_right(0) and good.is_right(1)
        assert np.all(target.bytes == harness.GUARD), "what the slot held reached the client"
    assert daemon.log.count("the device could not start it") == 1


@pytest.mark.gpu_only
@pytest.mark.skipif(not shutil.which("cuobjdump"), reason="needs cuobjdump")
def test_no_kernel_needs_more_stack_than_is_set_aside(build):
    usage = subprocess.check_output(["cuobjdump", "-res-usage", build / "bin/gpuimgd"], text=True)
    header = (harness.ROOT / "kernels/stage.h").read_text()
    set_aside = int(re.search(r"KERNEL_STACK_BYTES (\d+)", header)[1])
    assert 0 < max(map(int, re.findall(r"STACK:(\d+)", usage))) <= set_aside
