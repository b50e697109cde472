"""Applies a chain to a Dask array. Each worker uses the daemon that `gpuimg.run` finds there."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuimg._arrays import Array, Axes, Form, Tables, axes_of
from gpuimg._chain import Operation, parse
from gpuimg._client import default_client, form_of, run
from gpuimg._program import Output, Program
from gpuimg.layout import Layout

try:
    import dask
    import dask.array as da
except ImportError as missing:
    raise ImportError(
        "gpuimg.dask needs Dask; install python3-dask, or with pip, dask[array]"
    ) from missing

__all__ = ["apply"]

_MERGE = {"max": np.maximum, "min": np.minimum, "sum": np.add, "mean": np.add}
_MERGE_FAN_IN = 4
_ROW_BY_ROW = {"crs", "proj"}


@dataclass(frozen=True)
class _Fold:
    """How the chunks' own projections become one output."""

    source: int  # which of a chunk's outputs
    mode: str
    before: Output  # the frames that are projected
    after: str  # the rest of the chain


@dataclass(frozen=True)
class _Route:
    chain: str  # what each chunk runs
    outputs: list[Output]
    folds: dict[int, _Fold]  # by output; any other is its chunks' results, one after another
    chunk_multiple: int  # of frames; 0 if they must all be in one chunk


def apply(
    chain: str,
    array: Any,
    *,
    tables: Tables | None = None,
    axes: Axes | None = None,
    layout: Layout | None = None,
) -> Any:
    """
    `gpuimg.run` for a Dask array: returns a lazy array, or a tuple with one for each branch.

    Chunks are made to hold whole frames, and run in parallel. `project` along the frames is taken
    in each chunk and then combined. One small task runs at once, to learn the outputs' shapes.
    """
    operations = parse(chain).operations
    array = da.asarray(array)
    if math.isnan(array.size):
        raise ValueError("the array's chunk sizes are unknown; call compute_chunk_sizes() first")
    if not array.size:
        raise ValueError(f"the array of shape {array.shape} is empty; give at least one sample")
    form = form_of(layout or array, axes)
    if layout:
        stacked = array.ndim > (1 if form.packed else len(form.shape))
    else:
        stacked = axes_of(array.shape, array.dtype, axes)[0] == "n"
    arrays = {name: np.array(table) for name, table in (tables or {}).items()}
    options = dask.delayed({"tables": arrays, "axes": axes, "layout": layout}, traverse=False)
    # On a worker, since this machine need not have a daemon.
    route: _Route = _task(_survey, chain, form, stacked)(options).compute()

    if array.ndim == 2 and all(op.name in _ROW_BY_ROW and not op.branch for op in operations):
        points = _rechunk(array, 1)
        return points.map_blocks(functools.partial(run, chain), meta=np.empty((0, 0)))
    array = _rechunk(array, route.chunk_multiple)
    counts = array.chunks[0] if stacked else (1,)
    chunks = [_task(_run, route.chain)(block, options) for block in array.to_delayed().flat]
    results = []
    for index, output in enumerate(route.outputs):
        if fold := route.folds.get(index):
            pieces = [(_combine(fold, chunks, sum(counts), options), output.form.shape)]
        else:
            shapes = [output.shape(count, stacked) for count in counts]
            pieces = [(chunk[index], shape) for chunk, shape in zip(chunks, shapes, strict=True)]
        results.append(da.concatenate([da.from_delayed(*p, output.form.dtype) for p in pieces]))
    return tuple(results) if len(results) > 1 else results[0]


def _task(function: Any, *constants: Any) -> Any:
    """Hides the constants from Dask, which would take them apart or read them as keys."""
    return dask.delayed(functools.partial(function, *constants))


def _rechunk(array: Any, multiple: int) -> Any:
    """Cuts along the first axis only, at multiples, and as near the present cuts as that allows."""
    if not multiple:
        return array.rechunk(-1)
    length = array.shape[0]
    if length % multiple:
        raise ValueError(
            f"the chain takes frames in groups of {multiple}, but got {length}; "
            "give a stack of whole groups"
        )
    whole_frames = (-1,) * (array.ndim - 1)
    if math.prod(array.numblocks[1:]) > 1:
        array = array.rechunk(("auto", *whole_frames))
    cuts = sorted({0, *(end - end % multiple for end in itertools.accumulate(array.chunks[0]))})
    return array.rechunk((tuple(b - a for a, b in itertools.pairwise(cuts)), *whole_frames))


def _survey(chain: str, form: Form, stacked: bool, options: dict[str, Any]) -> _Route:
    def program(text: str) -> Program:
        return Program(default_client()._endpoint, text or "copy", form, options["tables"])

    whole = program(chain)
    in_one_chunk = _Route(chain, whole.outputs, {}, 0)
    if not stacked:
        return in_one_chunk
    parsed = parse(chain)
    trunk = sum(not op.branch for op in parsed.operations)  # how many come before the branches
    heads, folds = [], {}
    for index in range(parsed.outputs):
        path = parsed.path(index)
        texts = [op.text for op in path]
        at = next((place for place, op in enumerate(path) if _projects_frames(op)), len(path))
        mode = path[at].arguments["mode"] if at < len(path) else None
        before = program(" ! ".join(texts[:at])).outputs[0] if mode else whole.outputs[index]
        if not before.group:  # another operation, such as doppler, combines the frames
            return in_one_chunk
        heads.append(texts[:at])
        if mode:
            heads[-1].append(f"project {'sum' if mode == 'mean' else mode}")
            source = 0 if at < trunk else index
            folds[index] = _Fold(source, mode, before, " ! ".join(texts[at + 1 :]))
    head = heads[0][:trunk]
    if len(heads[0]) > trunk:
        head.append("{ " + " ; ".join(" ! ".join(each[trunk:]) for each in heads) + " }")
    return _Route(" ! ".join(head), whole.outputs, folds, whole.frame_multiple)


def _projects_frames(operation: Operation) -> bool:
    return operation.name == "project" and operation.arguments["axis"] == "frames"


def _run(chain: str, block: Array, options: dict[str, Any]) -> tuple[Array, ...]:
    result = run(chain, block, **options)
    return result if isinstance(result, tuple) else (result,)


def _combine(fold: _Fold, chunks: list[Any], count: int, options: Any) -> Any:
    level = [chunk[fold.source] for chunk in chunks]
    while len(level) > 1:
        starts = range(0, len(level), _MERGE_FAN_IN)
        level = [_task(_merge, fold.mode)(*level[at : at + _MERGE_FAN_IN]) for at in starts]
    return _task(_finish, fold, count)(level[0], options)


def _merge(mode: str, *partials: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        merged: Array = functools.reduce(_MERGE[mode], partials)
    return merged


def _finish(fold: _Fold, count: int, total: Array, options: dict[str, Any]) -> Any:
    if fold.mode == "mean":
        is_double = fold.before.form.dtype == np.float64
        total = (total / fold.before.frames(count)).astype(np.float64 if is_double else np.float32)
    return run(fold.after, total, tables=options["tables"]) if fold.after else total
