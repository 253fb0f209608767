"""Each column's mean, spread, lowest and highest value, in one pass over a matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from logitserve.errors import InputError
from logitserve.execution.threads import on_all_cores, total
from logitserve.model.fields.number import FAR_FROM_ZERO, LARGEST
from logitserve.types import Floats

# NumPy reduces down the columns quickly only when the rows are about this long.
LONG_ROW = 256
CHUNK_CELLS = 2**16


def summarise(matrix: Any, spans: list[slice]) -> tuple[Floats, Floats, Floats, Floats]:
    """It refuses a value that is not finite."""
    rows = matrix.shape[0]
    with np.errstate(all="ignore"):
        if isinstance(matrix, np.ndarray):
            sums, squares, low, high = _dense(matrix, spans)
        else:
            sums, squares, low, high = _sparse(matrix)
    if not (low.min() >= -LARGEST and high.max() <= LARGEST):
        _refuse(matrix, int(np.argmin((low >= -LARGEST) & (high <= LARGEST))))
    mean, constant = sums / rows, low == high
    variance = squares / rows - mean**2
    # For a column far from zero, that difference is mostly rounding error.
    doubtful = ~(np.isfinite(variance) & (mean**2 < FAR_FROM_ZERO**2 * variance)) & ~constant
    if doubtful.any():
        columns, origin = doubtful.nonzero()[0], (low / 2 + high / 2)[doubtful]
        sums, squares = total(_about(matrix[span][:, columns], origin) for span in spans)
        mean[columns], variance[columns] = origin + sums / rows, squares / rows - (sums / rows) ** 2
    mean[constant], variance[constant] = low[constant], 0
    return mean, np.sqrt(np.abs(variance)), low, high


def _dense(matrix: np.ndarray, spans: list[slice]) -> Floats:
    width = matrix.shape[1]
    working: Any = np.float32 if matrix.itemsize < 4 or matrix.dtype == np.float32 else np.float64

    def of(run: Sequence[slice]) -> list[Floats]:
        part = matrix[run[0].start : run[-1].stop]
        abreast = max(LONG_ROW // width, 1) if len(part) > LONG_ROW else 1
        step = max(CHUNK_CELLS // (width * abreast), 16) * abreast
        whole = len(part) // abreast * abreast
        found = None
        with np.errstate(all="ignore"):
            for start in range(0, whole, step):
                chunk = part[start : min(start + step, whole)].astype(
                    working, order="C", copy=False
                )
                figures = _figures(chunk.reshape(-1, abreast * width))
                found = figures if found is None else _merge(found, figures)
            assert found is not None
            parts = list(found.reshape(4, abreast, width).swapaxes(0, 1))
            return [*parts, _figures(part[whole:].astype(working))] if whole < len(part) else parts

    parts = total(on_all_cores(of, spans))
    if len(parts) == 1:
        return parts[0]
    stack = np.array(parts)
    return np.array([*stack[:, :2].sum(axis=0), stack[:, 2].min(axis=0), stack[:, 3].max(axis=0)])


def _figures(chunk: Floats) -> Floats:
    sums, squares = np.ones(len(chunk), chunk.dtype) @ chunk, np.einsum("ij,ij->j", chunk, chunk)
    return np.array([sums, squares, chunk.min(axis=0), chunk.max(axis=0)], np.float64)


def _merge(found: Floats, more: Floats) -> Floats:
    found[:2] += more[:2]
    np.minimum(found[2], more[2], out=found[2])
    np.maximum(found[3], more[3], out=found[3])
    return found


def _sparse(matrix: Any) -> Floats:
    (rows, width), columns = matrix.shape, matrix.indices.astype(np.intp)
    values = matrix.data.astype(np.float64, copy=False)
    full = np.bincount(columns, minlength=width) == rows
    low, high = np.where(full, np.inf, 0.0), np.where(full, -np.inf, 0.0)
    np.minimum.at(low, columns, values)
    np.maximum.at(high, columns, values)
    return np.array([*(np.bincount(columns, v, width) for v in (values, values**2)), low, high])


def _about(part: Any, origin: Floats) -> tuple[Floats, Floats]:
    moved = (part if isinstance(part, np.ndarray) else part.toarray()) - origin
    return moved.sum(axis=0), np.einsum("ij,ij->j", moved, moved)


def _refuse(matrix: Any, column: int) -> None:
    values = matrix[:, [column]]
    values = (values if isinstance(values, np.ndarray) else values.toarray()).astype(np.float64)
    row = np.argmin(np.abs(values) <= LARGEST)
    advice = "; pass a DataFrame to train with missing values" * bool(np.isnan(values[row, 0]))
    value = "NaN" if advice else f"{values[row, 0]:g}"
    raise InputError(
        f"X[{row}, {column}] is {value}, not a finite number within ±{LARGEST:g}{advice}"
    )
