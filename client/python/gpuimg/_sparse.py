"""Turns a SciPy sparse matrix into the table of `integrate`, and its shape into arguments."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from gpuimg._arrays import Array, Tables
from gpuimg._chain import Reference, parse

_F32_EXACT_BELOW = 1 << 24


def is_sparse(table: object) -> bool:
    """Whoever has a sparse matrix has imported SciPy, so nobody else need wait for that."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(table))


def without_matrices(chain: str, tables: Tables) -> tuple[str, Tables]:
    """The chain and the tables as the library takes them."""
    matrices: dict[str, Any] = {name: each for name, each in tables.items() if is_sparse(each)}
    if not matrices:
        return chain, tables
    parsed = parse(chain)
    others = set(parsed.references)
    for op in reversed(parsed.operations):
        weights: Reference | None = op.arguments["weights"] if op.name == "integrate" else None
        if weights and weights.name in matrices:
            others.remove(weights)
            more = _arguments_for(weights.name, matrices[weights.name], op.arguments)
            chain = chain[: op.span[1]] + more + chain[op.span[1] :]
    if misused := matrices.keys() & {each.name for each in others if each.kind == "table"}:
        raise TypeError(
            f"@{min(misused)} is a sparse matrix, which only integrate takes; give its toarray()"
        )
    return chain, {**tables, **{name: _rows_of(name, each) for name, each in matrices.items()}}


def _arguments_for(name: str, matrix: Any, given: dict[str, Any]) -> str:
    """A matrix has a row for each bin, and a column for each pixel. A vector is one bin."""
    if len(matrix.shape) > 2:
        raise ValueError(f"@{name} has the shape {matrix.shape}; reshape it to bins x pixels")
    bins, pixels = (1, *matrix.shape)[-2:]
    if not matrix.nnz:
        raise ValueError(f"@{name} has no entries, so every bin would be empty; check its mask")
    if given["pixels"] not in (None, pixels):
        raise ValueError(f"@{name} has {pixels} columns, but pixels={given['pixels']}; drop that")
    shape = {"bins": bins, "pixels": pixels}
    return "".join(f" {key}={value}" for key, value in shape.items() if given[key] is None)


def _rows_of(name: str, matrix: Any) -> Array:
    """In float32 if that loses nothing, since a detector's table has hundreds of megabytes."""
    if matrix.dtype.kind == "c":
        raise TypeError(f"@{name} is complex; give its real and imaginary parts as separate bins")
    entries = matrix.tocoo(copy=False)
    is_exact = np.can_cast(entries.dtype, "f4") and max(entries.shape) <= _F32_EXACT_BELOW
    rows = np.empty((len(entries.data), 3), "f4" if is_exact else "f8")
    rows[:, 0], rows[:, 1], rows[:, 2] = entries.row, entries.col, entries.data
    return rows
