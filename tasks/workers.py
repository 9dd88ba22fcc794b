"""Where models are fitted and ranked: in this process, or on a Dask cluster."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar, cast

import fsspec
import numpy as np
from prefect import task
from prefect.cache_policies import NO_CACHE

from recgate.config import Config
from recgate.errors import ConfigError, ServiceError
from recgate.models.recipe import Recipe
from recgate.night.answers import Ranker
from recgate.night.snapshots import Snapshot, save
from recgate.ranking.offer import Offer
from recgate.split.past import Past
from recgate.values.arrays import Ints

T = TypeVar("T")
BLOCK = 50_000  # users in one task


class Local:
    def fit(self, recipe: Recipe, past: Past) -> Callable[[], Ranker]:
        """A function that gives the fitted model. Here the work waits for that call."""
        return partial(Ranker.fit, recipe, past)

    def ahead(self, windows: Iterable[T]) -> Iterable[T]:
        """One window at a time, so that one split is in memory."""
        return windows


class Cluster(Local):
    def __init__(self, client: Any, folder: str) -> None:
        self.client, self.folder = client, folder
        self._saved: dict[int, tuple[object, Snapshot[Any]]] = {}

    def fit(self, recipe: Recipe, past: Past) -> Callable[[], Ranker]:
        if recipe.reads_files:
            return super().fit(recipe, past)
        pinned = save(recipe.with_code(replace(recipe.code(), portable=True)), self.folder)
        future = self.client.submit(fit_model, pinned, self.shared(past), self.folder, pure=False)

        def fitted() -> Ranker:
            snapshot: Snapshot[Ranker] = future.result()
            ranker = snapshot.load()
            return _Spread(ranker.model, ranker.users, self, snapshot)

        return fitted

    def ahead(self, windows: Iterable[T]) -> Iterable[T]:
        """Every window's fits are sent before the first is awaited."""
        return list(windows)

    def shared(self, value: T) -> Snapshot[T]:
        if id(value) not in self._saved:
            portable: Any = value
            if isinstance(value, Past):  # its events are a query of the warehouse, which only this process has
                events = save(value.everyone.events(), self.folder)
                portable = replace(value, everyone=replace(value.everyone, events=events.load))
            self._saved[id(value)] = value, save(portable, self.folder)
        return self._saved[id(value)][1]


@dataclass(frozen=True)
class _Spread(Ranker):
    cluster: Cluster
    snapshot: Snapshot[Ranker]

    def lists(self, users: Ints, offer: Offer, k: int, dropped: Counter[str] | None = None) -> Ints:
        submit = partial(self.cluster.client.submit, rank_block, self.snapshot, self.cluster.shared(offer), k)
        futures = [submit(block, pure=False) for block in np.array_split(users, len(users) // BLOCK + 1)]
        blocks = [future.result() for future in futures]
        if dropped is not None:
            dropped.update(sum((counts for _, counts in blocks), Counter[str]()))
        return np.vstack([lists for lists, _ in blocks])


@task(cache_policy=NO_CACHE, persist_result=False)
def fit_model(recipe: Snapshot[Recipe], past: Snapshot[Past], folder: str) -> Snapshot[Ranker]:
    return save(Ranker.fit(recipe.load(), past.load()), folder)


@task(cache_policy=NO_CACHE, persist_result=False)
def rank_block(ranker: Snapshot[Ranker], offer: Snapshot[Offer], k: int, users: Ints) -> tuple[Ints, Counter[str]]:
    dropped: Counter[str] = Counter()
    return ranker.load().lists(users, offer.load(), k, dropped), dropped


@contextmanager
def workers(config: Config) -> Iterator[Local]:
    if config.cluster is None:
        yield Local()
        return
    try:
        from prefect_dask.client import PrefectDaskClient
    except ImportError:
        raise ConfigError("cluster needs the dask extra. Install recgate with [dask].") from None
    storage = config.cluster.storage or ".recgate/cache"
    folder = f"{storage if '://' in storage else config.folder / storage}/{uuid.uuid4().hex}"
    with ExitStack() as stack:
        try:
            client = stack.enter_context(
                cast(Any, PrefectDaskClient)(config.cluster.address, timeout=10, set_as_default=False)
            )
            client.wait_for_workers(1, timeout=600)
        except OSError as error:
            raise ServiceError(f"Dask did not answer ({error}). Check cluster.address and its workers.") from None
        stack.callback(_delete, folder)
        yield Cluster(client, folder)


def _delete(folder: str) -> None:
    system, path = fsspec.url_to_fs(folder)
    if system.exists(path):
        system.rm(path, recursive=True)
