"""
Drives a pipeline as an application does. It calls GStreamer through ctypes, which needs no bindings
and also works under the sanitizers.
"""

import ctypes
import functools
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from dataclasses import dataclass

import gstreamer
import harness

SECOND = 10**9
PATIENCE = harness.PATIENCE_S * SECOND
NULL, READY, PAUSED, PLAYING = 1, 2, 3, 4
FLOW_OK, FLOW_FLUSHING, FLOW_ERROR = 0, -2, -5
MESSAGE_EOS, MESSAGE_ERROR = 1, 2
DISCONT, MARKER = 1 << 6, 1 << 9
FORMAT_TIME = 3
PAD_SOURCE, PAD_SINK = 1, 2


class MiniObject(ctypes.Structure):
    _fields_ = (
        ("type", c_size_t),
        ("counts", c_int * 2),
        ("flags", c_uint),
        ("private", c_void_p * 5),
    )


class Buffer(MiniObject):
    _fields_ = (
        ("pool", c_void_p),
        *((name, c_uint64) for name in ("pts", "dts", "duration", "offset", "offset_end")),
    )


class Message(MiniObject):
    _fields_ = (("kind", c_int),)


class Map(ctypes.Structure):
    _fields_ = (
        ("memory", c_void_p),
        ("flags", c_int),
        ("data", c_void_p),
        ("size", c_size_t),
        ("private", c_void_p * 9),
    )


class Error(ctypes.Structure):
    _fields_ = (("domain", c_uint), ("code", c_int), ("message", c_char_p))


@functools.cache
def libraries():
    return [ctypes.CDLL(f"libgst{name}-1.0.so.0") for name in ("app", "video")]


def call(name, *arguments, returns=c_void_p):
    """Integers and pointers both travel in 64 bits."""
    function = next(each[name] for each in libraries() if hasattr(each, name))
    function.restype = returns
    convert = {int: c_void_p, str: str.encode}
    return function(*(convert.get(type(each), lambda same: same)(each) for each in arguments))


def unref(mini_object):
    call("gst_mini_object_unref", mini_object)


def initialise(make_folder):
    """GStreamer reads its variables only once in a process."""
    if "GST_REGISTRY_1_0" not in os.environ or not call("gst_is_initialized", returns=c_int):
        os.environ.update(gstreamer.environment(make_folder("gstreamer")))
        call("gst_init", None, None)


def memory_of(buffer):
    """The address and the bytes of a buffer's data."""
    mapped = Map()
    assert call("gst_buffer_map", buffer, byref(mapped), 1, returns=c_int)
    found = mapped.data, ctypes.string_at(mapped.data, mapped.size)
    call("gst_buffer_unmap", buffer, byref(mapped))
    return found


def is_shared(address):
    with open("/proc/self/maps") as maps:
        ranges = [line.split()[0].split("-") for line in maps if "gpuimg-buffer" in line]
    return any(int(first, 16) <= address < int(end, 16) for first, end in ranges)


def new_buffer(data, into=None, **fields):
    buffer = into or call("gst_buffer_new_allocate", None, len(data), None)
    assert call("gst_buffer_fill", buffer, 0, data, len(data)) == len(data)
    for name, value in fields.items():
        setattr(Buffer.from_address(buffer), name, value)
    return buffer


def add_video_meta(buffer, form, width, height, offsets, strides):
    number = call("gst_video_format_from_string", form, returns=c_int)
    planes = len(offsets), (c_size_t * 4)(*offsets), (c_int * 4)(*strides)
    call("gst_buffer_add_video_meta_full", buffer, 0, number, width, height, *planes)


@dataclass
class Sample:
    handle: int

    def __post_init__(self):
        self.buffer = call("gst_sample_get_buffer", self.handle)
        self.fields = Buffer.from_address(self.buffer)
        self.caps = call("gst_caps_get_structure", call("gst_sample_get_caps", self.handle), 0)

    def __del__(self):
        unref(self.handle)

    def text(self, name):
        value = call("gst_structure_get_value", self.caps, name)
        return call("gst_value_serialize", value, returns=c_char_p).decode()

    @property
    def frame(self):
        size = int(self.text("width")), int(self.text("height"))
        (frame,) = gstreamer.unpack(memory_of(self.buffer)[1], self.text("format"), *size)
        return frame


class Pipeline:
    """
    Ends in an appsink. If its first element has a sink pad, the test is upstream of it, and the
    calling thread is the streaming thread.
    """

    def __init__(self, text, sink="sync=false async=false"):
        text += f" ! appsink name=sink enable-last-sample=false wait-on-eos=false {sink}"
        self.handle = call("gst_parse_launch", text, None)
        self.bus, self.sink = call("gst_element_get_bus", self.handle), self.element("sink")
        self.pad = None
        if peer := call("gst_bin_find_unlinked_pad", self.handle, PAD_SINK):
            self.pad = call("gst_pad_new", "test", PAD_SOURCE)
            call("gst_pad_set_active", self.pad, 1)
            assert call("gst_pad_link_full", self.pad, peer, 0, returns=c_int) == 0
            call("gst_object_unref", peer)

    def close(self):
        if self.handle:
            self.set_state(NULL)
            for each in filter(None, (self.bus, self.handle, self.pad)):
                call("gst_object_unref", each)
        self.handle = None

    def element(self, name):
        found = call("gst_bin_get_by_name", self.handle, name)
        call("gst_object_unref", found)
        return found

    def set_state(self, state):
        assert call("gst_element_set_state", self.handle, state, returns=c_int), self.error()
        return self

    def set(self, element, name, text):
        call("gst_util_set_object_arg", self.element(element), name, text)

    def count(self, element, name):
        value = c_uint64()
        call("g_object_get", self.element(element), name, byref(value), None)
        return value.value

    def latency(self):
        """Whether the stream is live, and its least and greatest latency."""
        query, answer = call("gst_query_new_latency"), (c_int(), c_uint64(), c_uint64())
        pad = call("gst_element_get_static_pad", self.sink, "sink")
        assert call("gst_pad_peer_query", pad, query, returns=c_int)
        call("gst_query_parse_latency", query, *map(byref, answer))
        call("gst_object_unref", pad)
        return tuple(each.value for each in answer)

    # ---- Upstream ----

    def send(self, event, *arguments):
        made = call(f"gst_event_new_{event}", *arguments)
        return call("gst_pad_push_event", self.pad, made, returns=c_int)

    def send_caps(self, text):
        self.caps = call("gst_caps_from_string", text)
        self.send("caps", self.caps)

    def send_segment(self):
        segment = call("gst_segment_new")
        call("gst_segment_init", segment, FORMAT_TIME)
        self.send("segment", segment)

    def start(self, caps):
        self.set_state(PLAYING).send("stream_start", "test")
        self.send_caps(caps)
        self.send_segment()
        return self

    def push(self, buffer):
        return call("gst_pad_push", self.pad, buffer, returns=c_int)

    def offered_pool(self):
        query, pool = call("gst_query_new_allocation", self.caps, 1), c_void_p()
        assert call("gst_pad_peer_query", self.pad, query, returns=c_int)
        call("gst_query_parse_nth_allocation_pool", query, 0, byref(pool), None, None, None)
        unref(query)
        assert call("gst_buffer_pool_set_active", pool, 1, returns=c_int)
        return pool.value

    # ---- Downstream ----

    def pull(self, timeout=PATIENCE):
        """The next Sample, or None at the end of the stream or of the time."""
        handle = call("gst_app_sink_try_pull_sample", self.sink, timeout)
        return handle and Sample(handle)

    def error(self):
        """Waits for the end of the stream, and returns None; or for an error, and its text."""
        message = call(
            "gst_bus_timed_pop_filtered", self.bus, PATIENCE, MESSAGE_EOS | MESSAGE_ERROR
        )
        assert message, "the stream neither ended nor failed"
        error = POINTER(Error)()
        if Message.from_address(message).kind == MESSAGE_ERROR:
            call("gst_message_parse_error", message, byref(error), None)
        unref(message)
        return error.contents.message.decode() if error else None


def acquire(pool):
    buffer = c_void_p()
    assert call("gst_buffer_pool_acquire_buffer", pool, byref(buffer), None, returns=c_int) == 0
    return buffer.value
