"""Applies a chain to a Dask array. Each worker uses the daemon that `gpuimg.run` finds there."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuimg._arrays import Array, Axes, Shape, Table, Tables, one_or_tuple, split_table
from gpuimg._call import Output, stack_starts
from gpuimg._chain import Operation, parse
from gpuimg._client import default_client, form_of, run
from gpuimg._program import Program
from gpuimg._values import Rows, Values, Variable, read_values, rows_between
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
    variables: list[Variable]
    folds: dict[int, _Fold]  # by output; any other is its chunks' results, one after another
    chunk_multiple: int  # of frames; 0 if they must all be in one chunk


@dataclass(frozen=True)
class _Share:
    """What a task needs besides its frames."""

    values: dict[str, Array]
    first_frame: Any  # the number in the whole array of its first frame, or of each stack's


def apply(
    chain: str,
    array: Any,
    *,
    values: Values | None = None,
    tables: Tables | None = None,
    axes: Axes | None = None,
    layout: Layout | None = None,
) -> Any:
    """
    `gpuimg.run` for a Dask array: returns a lazy array, or a tuple with one for each branch.

    Chunks are made to hold whole frames, and run in parallel, each with its own rows of `values`.
    `project` along the frames is taken in each chunk and then combined. One small task runs at
    once, to learn the outputs' shapes.
    """
    operations = parse(chain).operations
    array = da.asarray(array)
    if math.isnan(array.size):
        raise ValueError("the array's chunk sizes are unknown; call compute_chunk_sizes() first")
    if not array.size:
        raise ValueError(f"the array of shape {array.shape} is empty; give at least one sample")
    form = form_of(layout or array, axes)
    frame_axes = form.frame_axes(array.shape, array.dtype)
    if len(frame_axes) > form.most_frame_axes:
        raise ValueError(f"an array of shape {array.shape} is not a stack of frames of {layout}")
    copies = {name: _copy_table(table) for name, table in (tables or {}).items()}
    options = dask.delayed({"tables": copies, "form": form}, traverse=False)
    # On a worker, since this machine need not have a daemon.
    route: _Route = _task(_survey, chain)(options).compute()
    rows, counts = read_values(route.variables, values, tuple(array.shape[n] for n in frame_axes))

    row_by_row = all(op.name in _ROW_BY_ROW and not op.branch for op in operations)
    if row_by_row and array.ndim == 2 and not frame_axes:
        points = _rechunk(array, (0,), 1)
        return points.map_blocks(functools.partial(run, chain), meta=np.empty((0, 0)))
    if not counts:
        route = dataclasses.replace(route, chain=chain, folds={}, chunk_multiple=0)
    grid = _Grid(array, frame_axes, counts, route, rows)
    chunks = {
        index: _task(_run, route.chain, grid.share(grid.windows[index]))(block, options)
        for index, block in grid.blocks.items()
    }
    return one_or_tuple(
        [_gather(route, number, grid, chunks, options) for number in range(len(route.outputs))]
    )


class _Grid:
    """A call's frames, cut into chunks. A chunk's index has an entry for each frame axis."""

    def __init__(
        self,
        array: Any,
        frame_axes: tuple[int, ...],
        counts: Shape,
        route: _Route,
        rows: list[Rows],
    ) -> None:
        self.counts, self._rows = counts, dict(zip(route.variables, rows, strict=True))
        multiple, length = route.chunk_multiple, counts[-1] if counts else 1
        if multiple and length % multiple:
            raise ValueError(
                f"the chain takes frames in groups of {multiple}, but got {length}; "
                "give a stack of whole groups"
            )
        repeats = bool(counts) and (not frame_axes or array.shape[frame_axes[-1]] < length)
        array = _rechunk(array, frame_axes, 0 if repeats else multiple)
        lengths = [array.chunks[axis] for axis in frame_axes]
        if repeats:
            lengths[-1:] = [_repetitions(length, route)]
        cuts = [itertools.pairwise(itertools.accumulate(each, initial=0)) for each in lengths]
        slices = [[slice(*ends) for ends in each] for each in cuts]

        self.shape = tuple(map(len, slices))
        blocks = array.to_delayed().reshape([array.numblocks[axis] for axis in frame_axes])
        blocks = np.broadcast_to(blocks, self.shape)
        self.blocks = {index: blocks[index] for index in np.ndindex(self.shape)}
        self.windows = dict(zip(self.blocks, itertools.product(*slices), strict=True))

    def share(self, window: tuple[slice, ...]) -> _Share:
        """For the frames in a window, which has a slice for each frame axis."""
        outer, frames = window[:-1], window[-1] if window else slice(0, 1)
        values = {}
        for variable, rows in self._rows.items():
            if isinstance(rows, bytes):
                rows = np.frombuffer(rows)
            else:
                rows = rows_between(variable, rows[outer], frames.start, frames.stop)
            values[variable.name] = variable.as_given(np.array(rows))
        if not outer:
            return _Share(values, frames.start)
        return _Share(values, stack_starts(self.counts)[outer] + frames.start)


def _gather(route: _Route, number: int, grid: _Grid, chunks: dict[Shape, Any], options: Any) -> Any:
    """One output of all the chunks, as a Dask array."""
    output, fold = route.outputs[number], route.folds.get(number)

    def piece(result: Any, window: tuple[slice, ...]) -> Any:
        return da.from_delayed(result, output.shape(_sides(window)), output.form.dtype)

    def joined(index: Shape) -> Any:
        """All the chunks whose index starts so."""
        axis = len(index)
        if axis == len(grid.shape):
            return piece(chunks[index][number], grid.windows[index])
        indices = [(*index, each) for each in range(grid.shape[axis])]
        if not fold or axis < len(grid.shape) - 1:
            return da.concatenate([joined(each) for each in indices], axis)
        window = (*grid.windows[indices[0]][:-1], slice(0, grid.counts[-1]))
        total = _combine(fold, [chunks[each] for each in indices])
        finish = _task(_finish, fold, grid.share(window), _sides(window), output)
        return piece(finish(total, options), window)

    return joined(())


def _sides(window: tuple[slice, ...]) -> Shape:
    return tuple(each.stop - each.start for each in window)


def _copy_table(table: Table) -> Table:
    array, axes = split_table(table)
    return (array.copy(), axes) if axes else array.copy()


def _task(function: Any, *constants: Any) -> Any:
    """Hides the constants from Dask, which would take them apart or read them as keys."""
    return dask.delayed(functools.partial(function, *constants))


def _rechunk(array: Any, frame_axes: tuple[int, ...], multiple: int) -> Any:
    """
    Cuts along the frame axes only, and as near the present cuts as it can: along the last at
    multiples, or with 0 not at all.
    """
    within_frames = [axis for axis in range(array.ndim) if axis not in frame_axes]
    if any(array.numblocks[axis] > 1 for axis in within_frames):
        array = array.rechunk(
            tuple(-1 if n in within_frames else "auto" for n in range(array.ndim))
        )
    lengths = {}
    for axis in frame_axes:
        step = (multiple or array.shape[axis]) if axis == frame_axes[-1] else 1
        cuts = sorted({0, *(end - end % step for end in itertools.accumulate(array.chunks[axis]))})
        lengths[axis] = tuple(b - a for a, b in itertools.pairwise(cuts))
    return array.rechunk(lengths)


def _repetitions(count: int, route: _Route) -> tuple[int, ...]:
    """How many frames each chunk makes from a single one, to give results of Dask's chunk size."""
    frame_bytes = sum(output.form.nbytes for output in route.outputs if output.group)
    if route.chunk_multiple != 1 or not frame_bytes:
        return (count,)
    step = max(1, dask.utils.parse_bytes(dask.config.get("array.chunk-size")) // frame_bytes)
    return tuple(min(step, count - first) for first in range(0, count, step))


def _survey(chain: str, options: dict[str, Any]) -> _Route:
    def program(text: str) -> Program:
        endpoint = default_client()._endpoint
        return Program(endpoint, text or "copy", options["form"], options["tables"])

    whole = program(chain)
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
            return _Route(chain, whole.outputs, whole.variables, {}, 0)
        heads.append(texts[:at])
        if mode:
            heads[-1].append(f"project {'sum' if mode == 'mean' else mode}")
            source = 0 if at < trunk else index
            folds[index] = _Fold(source, mode, before, " ! ".join(texts[at + 1 :]))
    head = heads[0][:trunk]
    if len(heads[0]) > trunk:
        head.append("{ " + " ; ".join(" ! ".join(each[trunk:]) for each in heads) + " }")
    return _Route(" ! ".join(head), whole.outputs, whole.variables, folds, whole.frame_multiple)


def _projects_frames(operation: Operation) -> bool:
    return operation.name == "project" and operation.arguments["axis"] == "frames"


def _run(chain: str, share: _Share, block: Array, options: dict[str, Any]) -> tuple[Array, ...]:
    plan = default_client()._plan_for(chain, options["form"], options["tables"])
    # This may be only a part of the chain.
    values = {each.name: share.values[each.name] for each in plan._program.variables}
    result = plan._run(plan._program.read(block, values, None, share.first_frame))
    return result if isinstance(result, tuple) else (result,)


def _combine(fold: _Fold, chunks: list[Any]) -> Any:
    level = [chunk[fold.source] for chunk in chunks]
    while len(level) > 1:
        starts = range(0, len(level), _MERGE_FAN_IN)
        level = [_task(_merge, fold.mode)(*level[at : at + _MERGE_FAN_IN]) for at in starts]
    return level[0]


def _merge(mode: str, *partials: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        merged: Array = functools.reduce(_MERGE[mode], partials)
    return merged


def _finish(
    fold: _Fold, share: _Share, counts: Shape, output: Output, total: Array, options: dict[str, Any]
) -> Array:
    if fold.mode == "mean":
        frames, is_double = fold.before.frames(counts[-1]), fold.before.form.dtype == np.float64
        total = (total / frames).astype(np.float64 if is_double else np.float32)
    if not fold.after:
        return total
    # Each projection is a stack of one frame, so that nothing combines the outer axes.
    stacks = np.expand_dims(total, len(counts) - 1)
    form = form_of(stacks, "n" * len(counts) + fold.before.form.axes)
    (result,) = _run(fold.after, share, stacks, {**options, "form": form})
    return result.reshape(output.shape(counts))
