"""Exact top k in bounded memory: blocks of users against tiles of items, on every core."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from recgate.errors import DataError
from recgate.ranking.kernel import RUN, mark, scan
from recgate.ranking.offer import Offer
from recgate.values.arrays import Flags, Floats, Ints

TILE = 512  # items in one matrix product
CELLS = 1 << 17  # scores in one product: they stay in a core's cache
SCORER_CELLS = 1 << 22  # scores that a model is asked for at once
ROW_STEP = 16  # BLAS rounds a ragged edge differently, which would let a user's block decide a near tie

_blas = cache(ThreadpoolController)


class _Order:
    """The items in the order in which they are visited, padded to whole runs."""

    def __init__(self, items: Ints, offer: Offer) -> None:
        self.offer, self.width = offer, _round_up(len(items), RUN)
        spare = (0, self.width + 1 - len(items))
        self.items = np.pad(items.astype(np.int32), spare, constant_values=-1)
        self.keys = np.pad(offer.ties.items[items], spare)
        self.places = np.argsort(items).astype(np.int32)
        closed = ~np.pad(offer.catalogue[items], spare)[:-1]
        self.closed = np.packbits(closed, bitorder="little").view("<u8")


class _Block:
    """The best k so far of a block of users."""

    def __init__(self, order: _Order, users: Ints, k: int, dtype: Any) -> None:
        self.order, offer = order, order.offer
        self.keys = offer.ties.users[users]
        self.best = np.full((len(users), k), -np.inf, dtype)
        self.chosen = np.full((len(users), k), -1, np.int32)
        self.blocked = np.empty((len(users), len(order.closed)), np.uint64)
        self.blocked[:] = order.closed if offer.eligible is None else ~np.uint64(0)
        if offer.eligible is not None:
            mark(self.blocked, users, offer.eligible.indptr, offer.eligible.indices, order.places, False)
            self.blocked |= order.closed
        if offer.seen is not None:
            mark(self.blocked, users, offer.seen.indptr, offer.seen.indices, order.places, True)

    def add(self, scores: Floats, first: int, live: Ints) -> None:
        scan(scores, first, live, self.blocked, self.keys, self.order.keys, self.best, self.chosen)

    def settle(self, slack: Floats, vectors: Floats, items: Floats) -> Flags:
        """Order the scores within `slack` of each other in double precision. True where the last two are such."""
        near = self.best[:, :-1] < self.best[:, 1:] + slack[:, None]
        rows, slots = np.divmod(np.flatnonzero(near), near.shape[1])
        cells = np.union1d(cell := rows * self.best.shape[1] + slots, cell + 1)
        rows, places = cells // self.best.shape[1], self.chosen.take(cells)
        scores = (vectors[rows].astype(np.float64) * items[places]).sum(axis=1)
        self.chosen.put(cells, places[np.lexsort((self.keys[rows] * self.order.keys[places], -scores, rows))])
        return near[:, -1]

    def lists(self) -> Ints:
        return self.order.items.take(self.chosen)


def by_vectors(user_vectors: Floats, item_vectors: Floats, users: Ints, offer: Offer, k: int) -> Ints:
    """Items are visited by falling norm, and a user retires once |user| |item| cannot reach their k-th best.

    BLAS may round a single-precision score by its place in the tile, which must not part twins. So one more
    than k are kept, near ties are settled, and a user with one at the k-th place is ranked again in double.
    """
    dtype = _precision(user_vectors, item_vectors)
    rough, doubtful = dtype == np.float32 and item_vectors.shape[1] > 1, np.zeros(len(user_vectors), np.bool_)
    item_norms = _norms(item_vectors, "item", np.arange(len(item_vectors)))
    order = _Order(np.argsort(-item_norms, kind="stable"), offer)
    ordered = np.zeros((order.width, item_vectors.shape[1]), dtype)
    ordered[order.places] = item_vectors
    firsts = range(0, order.width, TILE)
    tiles = [np.ascontiguousarray(ordered[first : first + TILE].T) for first in firsts]
    rounding = (item_vectors.shape[1] + 2) * np.finfo(dtype).eps  # of two scores, over the product of the norms
    reach = item_norms[order.items[firsts]] * (1 + 4 * rounding)

    def rank_block(users: Ints) -> Ints:
        block, live = _Block(order, users, k + rough, dtype), np.arange(len(users))
        vectors = user_vectors.take(users, axis=0).astype(dtype, copy=False)
        norms = _norms(vectors, "user", users)
        if norms.max() * reach[0] > np.finfo(dtype).max:
            raise DataError("The vectors are so large that their scores overflow. Scale them down.")
        rows = _padded(vectors, live)
        for first, tile, longest in zip(firsts, tiles, reach, strict=True):
            if first:
                hopeful = np.flatnonzero(norms * longest >= block.best[:, -1])
                if not len(hopeful):
                    break
                if len(hopeful) <= len(rows) - ROW_STEP:
                    live, rows = hopeful, _padded(vectors, hopeful)
            block.add(rows @ tile, first, live)
        if rough:
            doubtful[users] = block.settle((norms * reach[0] * rounding).astype(dtype), vectors, ordered)
        return block.lists()[:, :k]

    lists = _in_blocks(rank_block, users, CELLS // min(TILE, order.width), k, threads=True)
    if len(again := np.flatnonzero(doubtful[users])):
        lists[again] = by_vectors(user_vectors, item_vectors.astype(np.float64), users[again], offer, k)
    return lists


def by_scores(score: Callable[[Ints], Floats], users: Ints, offer: Offer, k: int, threads: bool) -> Ints:
    size = len(offer.catalogue)
    order = _Order(np.arange(size), offer)

    def rank_block(users: Ints) -> Ints:
        given = np.asarray(score(users))
        if given.shape != (len(users), size):
            raise DataError(f"Scores for {len(users)} users and {size} items have the shape {given.shape}.")
        scores = np.zeros((len(users), order.width), _precision(given))
        scores[:, :size] = given
        if np.isnan(scores.max()):
            row, item = np.argwhere(np.isnan(scores))[0]
            raise DataError(f"The score of user number {users[row]} for item number {item} is NaN.")
        block = _Block(order, users, k, scores.dtype)
        block.add(scores, 0, np.arange(len(users)))
        return block.lists()

    return _in_blocks(rank_block, users, max(1, SCORER_CELLS // order.width), k, threads)


def _in_blocks(rank_block: Callable[[Ints], Ints], users: Ints, size: int, k: int, threads: bool) -> Ints:
    lists, users = np.empty((len(users), k), np.int32), users.astype(np.int64)

    def fill(start: int) -> None:
        lists[start : start + size] = rank_block(users[start : start + size])

    starts = range(0, len(users), size)
    if threads:
        with _blas().limit(limits=1, user_api="blas"), ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
            list(pool.map(fill, starts))
    else:
        list(map(fill, starts))
    return lists


def _precision(*arrays: Floats) -> Any:
    return np.float32 if np.result_type(*arrays, np.float32) == np.float32 else np.float64


def _norms(vectors: Floats, what: str, numbers: Ints) -> Floats:
    norms: Floats = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64, casting="same_kind"))
    if not np.isfinite(norms).all():
        raise DataError(f"The vector of {what} number {numbers[~np.isfinite(norms)][0]} holds NaN or infinity.")
    return norms


def _padded(vectors: Floats, rows: Ints) -> Floats:
    if len(rows) == len(vectors) and not len(rows) % ROW_STEP:
        return vectors
    padded = np.zeros((_round_up(len(rows), ROW_STEP), vectors.shape[1]), vectors.dtype)
    padded[: len(rows)] = vectors[rows]
    return padded


def _round_up(count: int, step: int) -> int:
    return -(-count // step) * step
