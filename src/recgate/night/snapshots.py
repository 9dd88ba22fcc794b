"""Large values for other machines: their arrays as Parquet files in shared storage, and a small handle."""

import io
import pickle
import sys
import uuid
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar, cast

import cloudpickle
import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recgate.plugins import MODULE_PREFIX

T = TypeVar("T")
SMALL = 1024  # an array of fewer entries stays in the handle


@dataclass(frozen=True, eq=False)
class Snapshot(Generic[T]):
    rest: bytes
    """The value, pickled, with the name of a file in place of each array."""

    def load(self) -> T:
        """The latest few are kept, so that a worker reads each once."""
        return cast(T, _load(self.rest))


def save(value: T, folder: str) -> Snapshot[T]:
    written: dict[int, tuple[object, str]] = {}  # holding each array keeps its id from being used again

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: Any) -> Any:
            numeric = isinstance(part, np.ndarray) and part.dtype.kind in "biufM" and part.size >= SMALL
            if not numeric and not isinstance(part, pa.Array):
                return None
            if id(part) not in written:
                written[id(part)] = part, f"{folder}/{uuid.uuid4().hex}.parquet"
                column = part if not numeric else part.ravel().view(f"u{part.itemsize}")
                with fsspec.open(written[id(part)][1], "wb") as file:
                    pq.write_table(pa.table({"value": column}), file, use_dictionary=False)
            return written[id(part)][1], (part.dtype.str, part.shape) if numeric else None

    for name in [name for name in sys.modules if name.startswith(MODULE_PREFIX)]:
        cloudpickle.register_pickle_by_value(sys.modules[name])  # no other process has the user's classes
    Pickler(rest := io.BytesIO()).dump(value)
    return Snapshot(rest.getvalue())


@lru_cache(maxsize=3)
def _load(rest: bytes) -> object:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, reference: Any) -> Any:
            path, layout = reference
            with fsspec.open(path, "rb") as file:
                column = pq.read_table(file)["value"].combine_chunks()
            return np.array(column).view(layout[0]).reshape(layout[1]) if layout else column

    return Unpickler(io.BytesIO(rest)).load()
