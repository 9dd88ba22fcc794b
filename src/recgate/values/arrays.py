"""Array types, and the sparse user x item operations that every stage shares."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Keys = NDArray[np.uint64]


def sorted_keys(users: Ints, items: Ints, shape: tuple[int, int]) -> Ints:
    """Each pair as one number, user x columns + item. NumPy sorts these faster than SciPy sorts a matrix."""
    kind = np.uint32 if int(shape[0]) * int(shape[1]) < 1 << 32 else np.int64
    keys: Ints = np.multiply(users, shape[1], dtype=kind, casting="unsafe")
    np.add(keys, items, out=keys, dtype=kind, casting="unsafe")
    keys.sort()
    return keys


def pattern(users: Ints, items: Ints, shape: tuple[int, int]) -> csr_array:
    """True at each distinct pair."""
    keys = sorted_keys(users, items, shape)
    starts = np.searchsorted(keys, (np.arange(shape[0] + 1) * shape[1]).astype(keys.dtype)).astype(np.int32)
    columns = np.remainder(keys, max(int(shape[1]), 1), out=np.empty(len(keys), np.int32), casting="unsafe")
    rows = csr_array((np.ones(len(keys), np.bool_), columns, starts), shape=shape)
    rows.has_sorted_indices = True
    rows.sum_duplicates()
    return rows


def pairs(users: Ints, items: Ints, shape: tuple[int, int], values: Floats | None = None) -> csr_array:
    """One entry a distinct pair, holding the highest of its values: 1 if there are none, or all are 1."""
    if values is None or (values == 1).all():
        return binary(pattern(users, items, shape))
    rows = _sorted_rows(users, items, shape, values)
    new = np.append(np.diff(rows.indices, prepend=-1) != 0, True)
    new[rows.indptr] = True
    first = np.flatnonzero(new[:-1])
    starts = (np.cumsum(new, dtype=rows.indptr.dtype) - 1)[rows.indptr]
    return csr_array((np.maximum.reduceat(rows.data, first), rows.indices[first], starts), shape=shape)


def grouped(users: Ints, items: Ints, shape: tuple[int, int], values: Floats) -> csr_array:
    """The entries by user, repeats included, each user's in the order given. It takes linear time."""
    entries = coo_array((values, (users, items)), shape=shape)
    entries.has_canonical_format = True  # or SciPy would sort them, and add up the repeats
    return entries.tocsr()


def _sorted_rows(users: Ints, items: Ints, shape: tuple[int, int], values: Floats) -> csr_array:
    if len(users) > 32 * shape[0]:  # long rows are slow to sort; going by way of the columns leaves them sorted
        return grouped(items, users, shape[::-1], values).T.tocsr()
    rows = grouped(users, items, shape, values)
    rows.sort_indices()
    return rows


def with_values(matrix: csr_array, values: Floats | Flags) -> csr_array:
    """The same entries with other values; the index arrays are shared."""
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def widened(matrix: csr_array, columns: int) -> csr_array:
    """With empty columns added on the right; the arrays are shared."""
    return csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], columns))


def binary(matrix: csr_array) -> csr_array:
    """1 for every stored entry, stored zeros included."""
    return with_values(matrix, np.ones(matrix.nnz, np.float32))


def rows_of(matrix: csr_array) -> Ints:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def lookup(matrix: csr_array, rows: Ints, columns: Ints) -> Floats:
    """`matrix[rows, columns]`, broadcast; 0 for a column outside the matrix, such as the padding -1."""
    inside = (columns >= 0) & (columns < matrix.shape[1])
    if not inside.any():
        return np.zeros(columns.shape, matrix.dtype)
    found = matrix[np.broadcast_to(rows, columns.shape).ravel(), (columns * inside).ravel()]
    values: Floats = found.reshape(columns.shape) * inside
    return values


def digest(*parts: object) -> str:
    """A short hash of arrays, by their bytes, and of other values, by their repr."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
        hashed.update(b"\0")
    return hashed.hexdigest()[:32]
