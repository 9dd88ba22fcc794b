import numpy as np
import pytest

from recgate.values.arrays import pattern, rows_of
from recgate.values.rows import Rows


@pytest.mark.parametrize("shape", [(1, 1), (40, 7), (65_535, 65_537), (65_536, 65_536), (100_000, 2_000_000)])
@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_pairs_are_told_apart_on_either_side_of_32_bits(shape, kind):
    rng = np.random.default_rng(0)
    users, items = (np.append(rng.integers(0, size, 300), [size - 1] * 2).astype(kind) for size in shape)
    distinct = sorted(set(zip(users.tolist(), items.tolist(), strict=True)))
    found = pattern(users, items, shape)
    assert list(zip(rows_of(found), found.indices, strict=True)) == distinct
    assert Rows(rows_of(found), found.indices, found.data).repeated(shape[1]) is None
    assert Rows(users[-2:], items[-2:], np.ones(2)).repeated(shape[1]) == distinct[-1]
