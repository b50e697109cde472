"""A stand-in for a daemon that stops after a chosen number of answers."""

import contextlib
import os
import select
import socket
import threading

import harness


class Relay:
    """
    Passes control messages between clients and a real daemon, on a socket of its own. It gives
    `answers` more replies, and then holds them back. Jobs go by the ring, and are not held.
    """

    def __init__(self, daemon):
        self.daemon, self.socket = daemon, daemon.folder / "relay"
        self.answers, self.is_holding = float("inf"), False
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(str(self.socket))
        self._listener.listen()
        self._peers, self._upstream, self._ending = {}, set(), False
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ending = True
        self._thread.join()
        for each in (self._listener, *self._peers):
            each.close()

    def stop_after(self, answers):
        self.answers, self.is_holding = answers, False

    def go_on(self):
        self.stop_after(float("inf"))

    def wait_until_holding(self, poll=lambda: None):
        harness.wait_until(lambda: (poll(), self.is_holding)[1], "an answer is held back")

    def _serve(self):
        while not self._ending:
            held = () if self.answers else self._upstream
            watched = [self._listener, *(each for each in self._peers if each not in held)]
            if held and select.select(held, [], [], 0)[0]:
                self.is_holding = True
            for each in select.select(watched, [], [], 0.005)[0][:1]:
                if each is self._listener:
                    self._accept()
                elif self.answers or each not in self._upstream:
                    self._pass_on(each)

    def _accept(self):
        client = self._listener.accept()[0]
        daemon = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._peers.update({client: daemon, daemon: client})
        self._upstream.add(daemon)
        try:
            daemon.connect(str(self.daemon.socket))
        except OSError:
            self._close(client)

    def _pass_on(self, source):
        message, fds = b"", []
        with contextlib.suppress(OSError):
            message, fds, *_ = socket.recv_fds(source, 65536, 2)
            if message:
                self.answers -= source in self._upstream
                socket.send_fds(self._peers[source], [message], fds)
        for fd in fds:
            os.close(fd)
        if not message:
            self._close(source)

    def _close(self, one):
        for each in (one, self._peers[one]):
            del self._peers[each]
            self._upstream.discard(each)
            each.close()
