"""Run image operations on NumPy arrays, on the GPU that gpuimgd owns."""

from gpuimg._chain import Chain, Operation, Reference, parse
from gpuimg._channel import Channel
from gpuimg._client import Client, run, run_async, subscribe
from gpuimg._device import DeviceArray
from gpuimg._job import Job
from gpuimg._native import Error
from gpuimg._plan import Plan
from gpuimg._shared import attach, is_shared, shared_array
from gpuimg._subscriber import Frame, Subscriber
from gpuimg._transformer import Transformer
from gpuimg.layout import Layout

__version__ = "0.2.0"

__all__ = [
    "Chain",
    "Channel",
    "Client",
    "DeviceArray",
    "Error",
    "Frame",
    "Job",
    "Layout",
    "Operation",
    "Plan",
    "Reference",
    "Subscriber",
    "Transformer",
    "attach",
    "is_shared",
    "parse",
    "run",
    "run_async",
    "shared_array",
    "subscribe",
]
