"""Applies a chain to a Dask array. Each worker uses the daemon that `gpuimg.run` finds there."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuimg._arrays import Array, Axes, Shape, Table, Tables, one_or_tuple, split_axes, split_table
from gpuimg._call import Output, stack_starts
from gpuimg._chain import names_in, parse
from gpuimg._chunks import compression_in
from gpuimg._client import default_client, run
from gpuimg._dask_route import Fold, Route, examples_for, survey
from gpuimg._describing import LayoutLike, form_of, form_of_layout
from gpuimg._examples import Example, Frames, read_examples
from gpuimg._form import Form
from gpuimg._inputs import Inputs, JobInput, check_is_mapping, counts_with
from gpuimg._masks import Caller, warn_if_any_masked, warn_if_masked
from gpuimg._sparse import is_sparse
from gpuimg._values import Rows, Values, read_values, rows_between

try:
    import dask
    import dask.array as da

    from gpuimg._dask_inputs import ChunkedInput
except ImportError as missing:
    raise ImportError(
        "gpuimg.dask needs Dask; install python3-dask, or with pip, dask[array]"
    ) from missing

__all__ = ["apply"]

_MERGE_FAN_IN = 4
_ROW_BY_ROW = {"crs", "proj"}


@dataclass(frozen=True)
class _Options:
    """What all the tasks of one call share."""

    form: Form
    tables: Tables
    caller: Caller


@dataclass(frozen=True)
class _Share:
    """What a task needs besides its frames."""

    values: dict[str, Array]
    first_frame: Any  # the number in the whole array of its first frame, or of each stack's
    inputs: dict[JobInput, Axes | None]  # those that the task gets a block of, with its axes


def apply(
    chain: str,
    array: Any,
    *,
    values: Values | None = None,
    tables: Tables | None = None,
    inputs: Inputs | None = None,
    axes: Axes | None = None,
    layout: LayoutLike | None = None,
) -> Any:
    """
    `gpuimg.run` for a Dask array: returns a lazy array, or a tuple with one for each branch.

    Chunks are made to hold whole frames, and run in parallel, each with its own rows of `values`
    and its own frames of `inputs`, which are NumPy or Dask arrays. `project` along the frames is
    taken in each chunk and then combined. One small task runs at once, to learn the shapes.
    """
    if any(compression_in(chain)):
        raise ValueError(
            "a Dask array cannot hold compressed frames, which differ in length; leave compress "
            "and decompress out of the chain, or call gpuimg.run in a dask.delayed function"
        )
    operations = parse(chain).operations
    inputs, caller = check_is_mapping({} if inputs is None else inputs), Caller.find()
    warn_if_masked(array)
    warn_if_any_masked(tables)
    warn_if_any_masked(inputs)
    array = da.asarray(array.data if isinstance(array, np.ma.MaskedArray) else array)
    _check_sizes_are_known(array, inputs)
    if not array.size:
        raise ValueError(f"the array of shape {array.shape} is empty; give at least one sample")
    form = form_of(array, axes) if layout is None else form_of_layout(layout, axes)
    frame_axes = form.frame_axes(array.shape, array.dtype)
    if len(frame_axes) > form.most_frame_axes:
        raise ValueError(f"an array of shape {array.shape} is not a stack of frames of {layout}")
    copies = {name: _copy_table(table) for name, table in (tables or {}).items()}
    options = dask.delayed(_Options(form, copies, caller), traverse=False)
    examples = read_examples(inputs, Frames.of_call(array, form, axes))
    # On a worker, since this machine need not have a daemon.
    route: Route = _task(_survey, chain, examples)(options).compute()
    chunked = [ChunkedInput(each, inputs[each.name]) for each in route.inputs]
    counts = tuple(array.shape[axis] for axis in frame_axes)
    counts = counts_with(route.inputs, [each.sides for each in chunked], counts)
    rows, counts = read_values(route.variables, values, counts)

    row_by_row = all(op.name in _ROW_BY_ROW and not op.branch for op in operations)
    if row_by_row and array.ndim == 2 and not frame_axes:
        points = _rechunk(array, (0,), 1)
        return points.map_blocks(functools.partial(_run_rows, chain, caller), meta=np.empty((0, 0)))
    if not counts:
        route = dataclasses.replace(route, chains=(chain,), folds={}, chunk_multiple=0)
    grid = _Grid(array, frame_axes, counts, route, rows, chunked)
    used, chunks = grid.inputs_of(*route.chains), {}
    for index, block in grid.blocks.items():
        task = _task(_run, route.chains, grid.share(grid.windows[index], used))
        chunks[index] = task(options, block, *(each.blocks[index] for each in used))
    return one_or_tuple(
        [_gather(route, number, grid, chunks, options) for number in range(len(route.outputs))]
    )


def _check_sizes_are_known(frames: Any, inputs: Inputs) -> None:
    arrays = {f"@{name}": split_axes(given)[0] for name, given in inputs.items()}
    for name, array in {"the array": frames, **arrays}.items():
        if isinstance(array, da.Array) and math.isnan(array.size):
            raise ValueError(f"{name}'s chunk sizes are unknown; call compute_chunk_sizes() first")


class _Grid:
    """A call's frames, cut into chunks. A chunk's index has an entry for each frame axis."""

    def __init__(
        self,
        array: Any,
        frame_axes: tuple[int, ...],
        counts: Shape,
        route: Route,
        rows: list[Rows],
        inputs: list[ChunkedInput],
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
        self._inputs = inputs
        for each in inputs:
            each.cut(counts, lengths)
        cuts = [itertools.pairwise(itertools.accumulate(each, initial=0)) for each in lengths]
        slices = [[slice(*ends) for ends in each] for each in cuts]

        self.shape = tuple(map(len, slices))
        blocks = array.to_delayed().reshape([array.numblocks[axis] for axis in frame_axes])
        blocks = np.broadcast_to(blocks, self.shape)
        self.blocks = {index: blocks[index] for index in np.ndindex(self.shape)}
        self.windows = dict(zip(self.blocks, itertools.product(*slices), strict=True))

    def inputs_of(self, *chains: str) -> list[ChunkedInput]:
        names = names_in(*chains)
        return [each for each in self._inputs if each.job_input.name in names]

    def share(self, window: tuple[slice, ...], inputs: list[ChunkedInput]) -> _Share:
        """For the frames in a window, which has a slice for each frame axis."""
        outer, frames = window[:-1], window[-1] if window else slice(0, 1)
        values = {}
        for variable, rows in self._rows.items():
            if isinstance(rows, bytes):
                rows = np.frombuffer(rows)
            else:
                rows = rows_between(variable, rows[outer], frames.start, frames.stop)
            values[variable.name] = variable.as_given(np.array(rows))
        first_frame = stack_starts(self.counts)[outer] + frames.start if outer else frames.start
        return _Share(values, first_frame, {each.job_input: each.axes for each in inputs})


def _gather(route: Route, number: int, grid: _Grid, chunks: dict[Shape, Any], options: Any) -> Any:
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
        total = _combine(fold.merge, [chunks[each][fold.source] for each in indices])
        divisor = fold.before.frames(grid.counts[-1])
        if fold.divisor is not None:
            divisor = _combine(fold.merge, [chunks[each][fold.divisor] for each in indices])
        used = grid.inputs_of(fold.after)
        finish = _task(_finish, fold, grid.share(window, used), _sides(window), output)
        blocks = (each.blocks[indices[0]] for each in used)
        return piece(finish(options, total, divisor, *blocks), window)

    return joined(())


def _sides(window: tuple[slice, ...]) -> Shape:
    return tuple(each.stop - each.start for each in window)


def _copy_table(table: Table) -> Table:
    if is_sparse(table):
        return copy.deepcopy(table)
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


def _repetitions(count: int, route: Route) -> tuple[int, ...]:
    """How many frames each chunk makes from a single one, to give results of Dask's chunk size."""
    frame_bytes = sum(output.form.nbytes for output in route.outputs if output.group)
    if route.chunk_multiple != 1 or not frame_bytes:
        return (count,)
    step = max(1, dask.utils.parse_bytes(dask.config.get("array.chunk-size")) // frame_bytes)
    return tuple(min(step, count - first) for first in range(0, count, step))


def _survey(chain: str, examples: tuple[Example, ...], options: _Options) -> Route:
    return survey(chain, options.form, options.tables, examples)


def _run_rows(chain: str, caller: Caller, block: Array) -> Any:
    warn_if_masked(block, caller=caller)
    return run(chain, np.asarray(block))


def _run(
    chains: tuple[str, ...], share: _Share, options: _Options, block: Array, *input_blocks: Array
) -> tuple[Array, ...]:
    warn_if_masked(block, caller=options.caller)
    given: dict[str, Any] = {}
    for (each, axes), array in zip(share.inputs.items(), input_blocks, strict=True):
        warn_if_masked(array, f"@{each.name}", options.caller)
        given[each.name] = (np.asarray(array), axes) if axes else np.asarray(array)
    results: list[Array] = []
    for chain in chains:
        examples = examples_for(chain, list(share.inputs))
        plan = default_client()._plan_for(chain, options.form, options.tables, examples)
        # This may be only a part of the chain.
        program = plan._program
        values = {each.name: share.values[each.name] for each in program.variables}
        inputs = {each.name: given[each.name] for each in program.inputs}
        result = plan._run(program.read(np.asarray(block), values, inputs, None, share.first_frame))
        results += result if isinstance(result, tuple) else [result]
    return tuple(results)


def _combine(merge: Any, level: list[Any]) -> Any:
    while len(level) > 1:
        starts = range(0, len(level), _MERGE_FAN_IN)
        level = [_task(merge)(*level[at : at + _MERGE_FAN_IN]) for at in starts]
    return level[0]


def _finish(
    fold: Fold,
    share: _Share,
    counts: Shape,
    output: Output,
    options: _Options,
    total: Array,
    divisor: Array | int,
    *input_blocks: Array,
) -> Array:
    if fold.mode == "mean":
        total = fold.mean(total, divisor)
    if not fold.after:
        return total
    # Each projection is a stack of one frame, so that nothing combines the outer axes.
    stacks = np.expand_dims(total, len(counts) - 1)
    form = form_of(stacks, "n" * len(counts) + fold.before.form.axes)
    options = dataclasses.replace(options, form=form)
    (result,) = _run((fold.after,), share, options, stacks, *input_blocks)
    return result.reshape(output.shape(counts))
