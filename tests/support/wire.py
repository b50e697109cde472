"""The wire protocol, written out by hand: for clients that misbehave, and to pin the layout."""

import fcntl
import mmap
import os
import socket
import struct

MAGIC, VERSION = 0x676D6967, 1
HELLO, BUFFER_ADD, BUFFER_REMOVE, PLAN_ADD, PLAN_REMOVE, STATUS, DEVICE_BUFFER_ADD = range(1, 8)
CHANNEL_ADD, SUBSCRIBE = 8, 9
OK, INVALID, REFUSED, PROTOCOL, BUSY, VALUE = 0, -1, -3, -9, -14, -19
FEATURE_VALUES, FEATURE_JOB_INPUTS, REPEAT_INPUT, ONE_FRAME = 4, 32, 2, 1
U8 = 1

REPLY_FEATURES = 1312  # the field's offset
SUBMITTED, COMPLETED, CLIENT_WAKE, HEADER_BYTES = 0, 64, 192, 320
SUBMISSION_BYTES, COMPLETION_BYTES, ENTRY_BYTES, INPUTS_BYTES = 320, 64, 312, 64
CHANNEL_COUNTS, FIRST_RECORD, RECORD_BYTES, FIRST_PLACE = 128, 256, 64, 4096
CHANNEL_EXPECTED = CHANNEL_COUNTS + 32


def request(kind, identity=0, size=0, depth=0, name=b"wire", version=VERSION, features=None):
    """Without `features` it is as short as the first release's."""
    first = struct.pack("=IHHIIQIi64s", MAGIC, version, kind, 1, identity, size, depth, 0, name)
    return first if features is None else first + struct.pack("=Q", features)


def memfd(size, content=b"", seals=0):
    fd = os.memfd_create("wire", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    os.pwrite(fd, content, 0)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, seals)
    return fd


def blueprint(width, height, name=b"rotate", values=(90.0,)):
    """One operation, whose first argument is `values`."""
    header = struct.pack("=IIIIIIQQQQ", 1, 0, len(values), 0, U8, 1, width, height, 0, 0)
    operation = struct.pack("=24sII32I", name, 0, 0, 0, len(values), *[0] * 30)
    return header + operation + struct.pack(f"={len(values)}d", *values)


def lut_blueprint(width, height):
    """Looks samples up in a table of zeroes."""
    content = bytearray(blueprint(width, height, b"lut", values=(0.0,)))
    struct.pack_into("=I", content, 4, 1)
    content[-8:-8] = struct.pack("=64sIIQQQQQQ", b"t", U8, 1, 256, 1, 256, 256, 1, 512)
    return bytes(content).ljust(512 + 256, b"\0")


def varying_blueprint(width, height, name, count, constants=()):
    """One operation, whose first `count` arguments are the numbers of one $name."""
    values = [*range(count), *constants]
    header = struct.pack("=IIIIIIQQQQ", 1, 0, len(values), 1, U8, 1, width, height, 0, 0)
    arguments = [n for index in range(16) for n in ((index, 1) if index < len(values) else (0, 0))]
    operation = struct.pack("=24sII32I", name, 0, (1 << count) - 1, *arguments)
    variable = struct.pack("=64sII", b"v", count, 0)
    return header + operation + variable + struct.pack(f"={len(values)}d", *values)


def entry(plan=1, source=(1, 0), target=(2, 0, 0, 0), frames=1, flags=0, more=()):
    """`more` has the rows of values, their offset, and the distance to the job that it awaits."""

    def place(buffer=0, offset=0, row_stride=0, frame_stride=0):
        return struct.pack("=IIQQQ", buffer, 0, offset, row_stride, frame_stride)

    places = [place(*source), place(), place(), place(*target), place(), place(), place()]
    head = struct.pack("=IIQQQQ", plan, flags, frames, 0, 0, 0)
    return head + b"".join(places) + struct.pack(f"={len(more)}Q", *more)


def inputs(*places):
    """A job's cell for job inputs, from the buffer, flags and offset of each."""
    return b"".join(struct.pack("=IIQ", *place) for place in places).ljust(INPUTS_BYTES, b"\0")


def with_job_input(content, width, height):
    """A blueprint of one operation, with a job input of u8 that the operation does not read."""
    at = struct.calcsize("=IIIIIIQQQQ24sII32I")
    table = struct.pack("=64sIIQQQQQQ", b"t", U8, 1, width, height, width, width * height, 0, 0)
    return content[:4] + struct.pack("=I", 1) + content[8:at] + table + content[at:]


def channel_request(size, name=b"wire", identity=1, flags=0):
    return request(CHANNEL_ADD, identity, size, name=name, features=0) + struct.pack("=Q", flags)


def channel_memory(magic=0x6E616863, version=1, frames=4, compressed=0, width=16):
    """A ring of four places for one row of 16 bytes, unless the arguments make its header lie."""
    header = struct.pack("=6I4Q", magic, version, frames, compressed, U8, 1, width, 1, width, width)
    return header.ljust(FIRST_PLACE + 4 * (512 if compressed else 256), b"\0")


class Ring:
    """A channel's memory, whose publisher is alive until the block ends."""

    def __init__(self, seals=fcntl.F_SEAL_SHRINK, **format):
        content = channel_memory(**format)
        self.fd = memfd(len(content), content, seals)
        self.read_only, self._life = (
            os.open(f"/proc/self/fd/{self.fd}", mode) for mode in (os.O_RDONLY, os.O_RDWR)
        )
        fcntl.fcntl(self._life, fcntl.F_OFD_SETLK, struct.pack("h30x", fcntl.F_WRLCK))
        self.memory = mmap.mmap(self.fd, 0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.memory.close()
        for fd in (self.fd, self.read_only, self._life):
            os.close(fd)

    def place(self, index):
        return FIRST_PLACE + index * (len(self.memory) - FIRST_PLACE) // 4

    def put_record(self, number, good=1, place=0, tag=0, submitted=0, finished=0):
        at = FIRST_RECORD + number % 4 * RECORD_BYTES
        struct.pack_into("=IIQQQ", self.memory, at, good, place, tag, submitted, finished)

    def put_counts(self, oldest=0, settled=0, published=0, ended=0):
        struct.pack_into("=QQQI", self.memory, CHANNEL_COUNTS, oldest, settled, published, ended)


class Peer:
    def __init__(self, daemon):
        self.control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.control.settimeout(120)
        self.control.connect(str(daemon.socket))
        self.fds, self.maps, self.submitted = [], [], 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.control.close()
        for fd in self.fds:
            os.close(fd)
        for mapping in self.maps:
            mapping.close()

    def send(self, message, *fds):
        socket.send_fds(self.control, [message], fds)

    def ask(self, message, *fds):
        self.send(message, *fds)
        return self.answer()

    def answer(self):
        """Returns the reply's code; its message is in `self.message`."""
        reply, received, *_ = socket.recv_fds(self.control, 4096, 2)
        self.fds += received
        magic, _, code, text = struct.unpack_from("=IIi1020s", reply)
        assert magic == MAGIC
        self.reply = reply
        self.message = text.rstrip(b"\0").decode()
        return code

    def map(self, fd):
        self.maps.append(mmap.mmap(fd, 0))
        return self.maps[-1]

    def hello(self, depth=8, features=None):
        assert self.ask(request(HELLO, depth=depth, features=features)) == OK
        self.depth, (self.ring_fd, self.bell) = depth, self.fds[-2:]
        self.ring = self.map(self.ring_fd)
        return self

    def add_buffer(self, identity, size):
        fd = memfd(size)
        self.fds.append(fd)
        assert self.ask(request(BUFFER_ADD, identity, size), fd) == OK
        return fd

    def add_plan(self, content, seals=fcntl.F_SEAL_WRITE | fcntl.F_SEAL_SHRINK):
        fd = memfd(len(content), content, seals)
        self.fds.append(fd)
        return self.ask(request(PLAN_ADD, 1, len(content)), fd)

    def add_varying_plan(self, content, values_file):
        self.fds.append(
            fd := memfd(len(content), content, fcntl.F_SEAL_WRITE | fcntl.F_SEAL_SHRINK)
        )
        message = request(PLAN_ADD, 1, len(content), features=FEATURE_VALUES)
        return self.ask(message, fd, values_file)

    def add_channel(self, ring, fds=None, size=None, **fields):
        message = channel_request(size or len(ring.memory), **fields)
        return self.ask(message, *(fds or (ring.fd, ring.read_only)))

    def set_up(self, width=64, height=48, frames=1, depth=8):
        """Plan 1 rotates from buffer 1 into buffer 2."""
        self.hello(depth)
        assert self.add_plan(blueprint(width, height)) == OK
        self.source, self.target = (self.add_buffer(i, width * height * frames) for i in (1, 2))
        return self

    def ring_bell(self):
        with socket.socket(fileno=os.dup(self.bell)) as bell:
            try:
                bell.send(b"!", socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
            except (BlockingIOError, ConnectionError):
                return

    def publish(self, count):
        # One store: struct.pack_into would zero the field first.
        with memoryview(self.ring) as view, view.cast("Q") as words:
            words[SUBMITTED] = self.submitted = count
        self.ring_bell()

    def submit(self, job):
        at = HEADER_BYTES + self.submitted % self.depth * SUBMISSION_BYTES
        self.ring[at : at + len(job)] = job
        self.publish(self.submitted + 1)

    @property
    def completed(self):
        return struct.unpack_from("=Q", self.ring, COMPLETED)[0]

    def status_of(self, number):
        at = HEADER_BYTES + self.depth * SUBMISSION_BYTES + number % self.depth * COMPLETION_BYTES
        return struct.unpack_from("=i", self.ring, at)[0]

    def is_dropped(self):
        """Waits for the daemon to hang up, and skips any replies before that."""
        try:
            while self.control.recv(4096):
                pass
        except ConnectionResetError:
            pass
        return True
