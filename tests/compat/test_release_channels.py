"""Channels and the status's chains, with the release on the other side."""

import subprocess

import harness
from channels import Counter, Subscriber, fails, in_order
from test_release import daemon_of, path_of, switch


def test_channels_are_refused_by_name_but_outlive_a_downgrade():
    lacking = 'lacks the feature "channels"'
    with daemon_of("old") as daemon, daemon.connect(reconnect_ms=120_000) as client:
        fails("REFUSED", lacking, Counter, client, "cam")
        fails("REFUSED", lacking, Subscriber, daemon.socket, "cam", wait_ms=120_000)
        switch(daemon, "new")
        counter = Counter(client, "cam")
        with Subscriber(daemon.socket, "cam") as subscriber:
            switch(daemon, "old")
            counter.publish(2, frames=2)
            assert subscriber.drain() == in_order(0, 4)
        switch(daemon, "new")
        counter.publish()
        with Subscriber(daemon.socket, "cam") as subscriber:
            assert subscriber.info.published == 5


def test_the_status_shows_the_operations_of_a_released_client():
    chain = "flip h ! { rotate 90 ! flip v ; stats }"
    with daemon_of("new") as daemon:
        command = [path_of("old", "bin/gpuimgctl"), "submit", chain, "-", "--raw", "4x2:u8"]
        command += ["--socket", daemon.socket]
        command += [word for name in "ab" for word in ("-o", daemon.folder / f"{name}.raw")]

        def chains():
            return [each["chain"] for c in daemon.status()["clients"] for each in c["chains"]]

        with subprocess.Popen(command, stdin=subprocess.PIPE) as tool:
            tool.stdin.write(bytes(8))
            tool.stdin.flush()
            assert harness.wait_until(chains, "it has a plan") == [
                "flip ! { rotate ! flip ; stats }"
            ]
