import math
import mmap
from contextlib import suppress
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Order = Literal["C", "F"]
_Scalar = TypeVar("_Scalar", bound=np.generic)
_MAPPED_FROM = 1 << 16


def zeros(shape: tuple[int, ...], dtype: np.dtype[_Scalar], order: Order) -> NDArray[_Scalar]:
    """Pages that stay zero cost no memory, and the others go back to the system with the array."""
    if (size := math.prod(shape) * dtype.itemsize) >= _MAPPED_FROM:
        with suppress(OSError):
            return np.ndarray(shape, dtype, mmap.mmap(-1, size, mmap.MAP_PRIVATE), order=order)
    return np.zeros(shape, dtype, order)


def with_room(array: NDArray[_Scalar], rows: int, order: Order = "C") -> NDArray[_Scalar]:
    """The array, or a longer copy padded with zeros."""
    if rows <= len(array):
        return array
    longer = zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype, order)
    if order == "C":
        longer[: len(array)] = array
    else:
        for column in np.flatnonzero(array.any(0)).tolist():
            longer[: len(array), column] = array[:, column]
    return longer


def common(values: NDArray[np.integer]) -> int | None:
    """The one value that they all have, if they do."""
    return int(values[0]) if values.min() == values.max() else None


def distinct(values: Ints) -> Ints:
    """As np.unique, which imports numpy.ma and with it a megabyte of code."""
    ordered = np.sort(values)
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return ordered[first]


def nonzero(matrix: NDArray[_Scalar]) -> tuple[Ints, Ints, NDArray[_Scalar]]:
    """Rows, columns and values, by row. Several times faster than np.nonzero."""
    cells = np.flatnonzero(matrix != 0)
    rows = cells // max(matrix.shape[1], 1)
    columns = cells - rows * matrix.shape[1]
    return rows, columns, matrix[rows, columns]
