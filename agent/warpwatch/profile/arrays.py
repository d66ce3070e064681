from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
_Scalar = TypeVar("_Scalar", bound=np.generic)


def with_room(
    array: NDArray[_Scalar], rows: int, order: Literal["C", "F"] = "C"
) -> NDArray[_Scalar]:
    """The array, or a longer copy padded with zeros. Pages that stay zero cost no memory."""
    if rows <= len(array):
        return array
    longer = np.zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype, order)
    longer[: len(array)] = array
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
