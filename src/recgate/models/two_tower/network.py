"""The network and its training. Only `fit` imports this, since JAX takes a second to load."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.sparse import csr_array, hstack

from recgate.errors import ModelError
from recgate.models.als import strength
from recgate.ranking.forms import Vectors
from recgate.values.arrays import Floats, Ints, with_values
from recgate.values.features import Features, encode
from recgate.values.history import History

Array = Any
"""JAX's or NumPy's: the towers are trained on the one and applied to the other."""

_BATCH = 512
_CANDIDATES = 1024  # a larger catalogue is sampled
_WIDTH = 16  # a longer history is sampled while training
_ROUND = 100  # steps between validations
_PATIENCE = 3  # rounds
_BLOCK = 16_384  # users
_QUICK_COMPILE = {"xla_backend_optimization_level": 1, "xla_llvm_disable_expensive_passes": True}


class Bags(NamedTuple):
    """Sparse rows of one width."""

    columns: Array
    values: Array

    def __matmul__(self, table: Array) -> Array:
        return (self.values[:, :, None] * table[self.columns]).sum(axis=1)


class Users(NamedTuple):
    """The user tower's input. The first three are `Bags` or sparse arrays."""

    had: Array
    liked: Array
    """The same events, weighted by how far their relevance is from the median."""
    features: Array
    events: Array
    age: Array
    """How far into the history the prediction is made, 0 to 1. It lets the model follow trends."""


class Items(NamedTuple):
    numbers: Array
    features: Array


class Batch(NamedTuple):
    users: Users
    targets: Items
    candidates: Items
    log_q: Array
    """The logarithm of how often each candidate is expected in a batch."""


class Towers(NamedTuple):
    had: Array
    user_features: Array
    hidden: Array
    output: Array
    item_ids: Array
    item_features: Array

    def users(self, users: Users) -> Array:
        """The last column is 1, so that an item's last column is its bias."""
        xp = self.had.__array_namespace__()
        count = xp.maximum(users.events, 1)[:, None]
        had, liked = users.had @ self.had / count, users.liked @ self.had / count
        profile, one = users.features @ self.user_features, xp.ones_like(count)
        context = [xp.log1p(users.events[:, None]) / 2, 2 * users.age[:, None] - 1, one]
        hidden = xp.maximum(xp.concat([had, liked, profile, *context], axis=1) @ self.hidden, 0)
        return xp.concat([had + profile + hidden @ self.output, one], axis=1)

    def items(self, items: Items) -> Array:
        return self.item_ids[items.numbers] + items.features @ self.item_features

    def loss(self, batch: Batch) -> Array:
        """Softmax cross-entropy, in which the corrected candidates stand for every item but the target."""
        users = self.users(batch.users)
        target = (users * self.items(batch.targets)).sum(axis=1)
        others = users @ self.items(batch.candidates).T - batch.log_q
        others = jnp.where(batch.candidates.numbers == batch.targets.numbers[:, None], -1e9, others)
        return jax.nn.softplus(jax.nn.logsumexp(others, axis=1) - target).mean()


class Examples:
    """An example asks for one event's item, given its user's events up to some earlier point."""

    def __init__(self, history: History, rng: np.random.Generator) -> None:
        events, (users, items) = history.events(), history.matrix.shape
        self.rng, self.user, self.times = rng, events.users, events.times.view(np.int64)
        order = _shuffle_ties(self.user, self.times, rng)
        self.counts = np.bincount(self.user, minlength=users)
        self.starts = np.append(0, self.counts.cumsum())
        self.item, self.strength = events.items[order], strength(events.relevance[order])
        self.user_features = _scaled(history.user_features, users)
        self.item_features = _scaled(history.item_features, items)
        self.widths = [min(2 * _WIDTH, np.diff(m.indptr).max()) for m in (self.user_features, self.item_features)]
        self.calendar = np.sort(rng.choice(self.times, 1000))
        self.chance = np.sqrt(history.item_users + 1) / np.sqrt(history.item_users + 1).sum()

        last = self.starts[1:][self.counts > 0] - 1
        late = self.times[last] >= np.quantile(self.times[last], 0.5, method="lower")
        last = last[late & (self.strength[last] > 0)]
        self.held_out = rng.choice(last, min(8 * _BATCH, len(last) // 5), replace=False)
        # Metrics weigh users alike, so a heavy user's events count for less each.
        weights = (self.strength + 1e-6) / np.sqrt(self.counts)[self.user]
        weights[self.held_out] = 0
        self.cumulative = weights.cumsum(out=weights)

    def training(self) -> Batch:
        return self._batch(np.searchsorted(self.cumulative, self.rng.random(_BATCH) * self.cumulative[-1]))

    def validation(self) -> list[Batch]:
        """The last events of some of the users seen latest; a history too short to spare any has none."""
        batches = -(-len(self.held_out) // _BATCH)
        return [self._batch(events) for events in np.resize(self.held_out, (batches, _BATCH))]

    def vectors(self, towers: Towers) -> Vectors:
        """Every user at the cut-off, from all their events, and every item."""
        shape = len(self.counts), len(self.chance)
        liked = csr_array((np.tanh(self.strength - 1), self.item, self.starts), shape=shape)
        had, counts = with_values(liked, np.ones_like(self.strength)), self.counts.astype(np.float32)
        users = np.empty((shape[0], towers.item_ids.shape[1]), np.float32)
        for start in range(0, len(users), _BLOCK):
            rows = slice(start, start + _BLOCK)
            now = np.ones_like(counts[rows])
            users[rows] = towers.users(Users(had[rows], liked[rows], self.user_features[rows], counts[rows], now))
        return Vectors(users, towers.items(Items(np.arange(shape[1]), self.item_features)))

    def _batch(self, events: Ints) -> Batch:
        users = self.user[events]
        # Skipping some of the events just before the target teaches more than the very next step.
        known = np.ceil((events - self.starts[users]) * np.sqrt(self.rng.random(len(events)))).astype(int)
        at, weights = self._sample(self.starts[users], known, _WIDTH)
        inputs = Users(
            had=Bags(self.item[at], weights),
            liked=Bags(self.item[at], weights * np.tanh(self.strength[at] - 1)),
            features=self._bags(self.user_features, users, self.widths[0]),
            events=known.astype(np.float32),
            age=np.searchsorted(self.calendar, self.times[events], "right") / len(self.calendar),
        )
        if len(self.chance) <= _CANDIDATES:
            candidates, expected = np.arange(len(self.chance)), np.ones(len(self.chance))
        else:
            candidates = self.rng.choice(len(self.chance), _CANDIDATES, p=self.chance)
            expected = _CANDIDATES * self.chance[candidates]
        return Batch(inputs, self._items(self.item[events]), self._items(candidates), np.log(expected))

    def _items(self, numbers: Ints) -> Items:
        return Items(numbers, self._bags(self.item_features, numbers, self.widths[1]))

    def _bags(self, matrix: csr_array, rows: Ints, width: int) -> Bags:
        at, weights = self._sample(matrix.indptr[rows], matrix.indptr[rows + 1] - matrix.indptr[rows], width)
        return Bags(matrix.indices[at], weights * matrix.data[at])

    def _sample(self, starts: Ints, counts: Ints, width: int) -> tuple[Ints, Floats]:
        """`width` places in each run, and weights that keep its sum unbiased: exact if the run fits."""
        edges = np.arange(width + 1) * counts[:, None] // width
        sizes = np.diff(edges)
        at = starts[:, None] + edges[:, :-1] + (self.rng.random(sizes.shape) * sizes).astype(int)
        return at, sizes.astype(np.float32)


def train(history: History, factors: int, steps: int, learning_rate: float) -> Vectors:
    """Gives a running average of the weights, from the round with the lowest validation loss."""
    examples = Examples(history, np.random.default_rng(history.seed))
    optimizer = optax.adamw(learning_rate, weight_decay=0.1)

    @partial(jax.jit, compiler_options=_QUICK_COMPILE)
    def step(towers: Towers, average: Towers, state: Any, batch: Batch) -> tuple[Towers, Towers, Any, Array]:
        loss, gradient = jax.value_and_grad(Towers.loss)(towers, batch)
        updates, state = optimizer.update(gradient, state, towers)
        towers = optax.apply_updates(towers, updates)
        return towers, optax.incremental_update(towers, average, 0.02), state, loss

    towers = average = best = _initial(examples, history, factors)
    # Adam starts from zeros. Made by NumPy they need no compiling, and neither does validating by `step`.
    state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(optimizer.init, towers))
    validation, losses = examples.validation() or [examples.training()], []
    for done in range(0, steps, _ROUND):
        for _ in range(min(_ROUND, steps - done)):
            batch = examples.training()
            # Each step that JAX has queued holds a copy of the weights.
            jax.block_until_ready(towers)  # type: ignore[no-untyped-call]
            towers, average, state, _ = step(towers, average, state, batch)
        losses.append(sum(float(step(average, average, state, batch)[-1]) for batch in validation))
        if not np.isfinite(losses[-1]):
            raise ModelError(f"two_tower diverged with learning_rate: {learning_rate:g}. Lower it.")
        if losses[-1] == min(losses):
            best = average
        elif len(losses) - np.argmin(losses) > _PATIENCE:
            break
    return examples.vectors(jax.tree.map(np.asarray, best))


def _initial(examples: Examples, history: History, factors: int) -> Towers:
    """Small random weights, with biases that start the model off as popularity."""

    def normal(scale: float, *shape: int) -> Floats:
        return scale * examples.rng.standard_normal(shape, np.float32)

    inputs, hidden = 3 * factors + 3, max(64, 2 * factors)
    towers = Towers(
        had=normal(0.1, len(history.items), factors),
        user_features=normal(0.01, examples.user_features.shape[1], factors),
        hidden=normal(inputs**-0.5, inputs, hidden),
        output=normal(hidden**-0.5, hidden, factors),
        item_ids=normal(0.01, len(history.items), factors + 1),
        item_features=normal(0.01, examples.item_features.shape[1], factors + 1),
    )
    towers.item_ids[:, -1] = np.log1p(history.item_users)
    return towers


def _shuffle_ties(users: Ints, times: Ints, rng: np.random.Generator) -> Ints:
    """An order in which a user's events of one instant, or of no known time, no longer follow item ids."""
    new = np.append(True, (users[1:] != users[:-1]) | (times[1:] != times[:-1]))
    tied = np.flatnonzero(~(new & np.append(new[1:], True)))
    order = np.arange(len(users))
    order[tied] = tied[np.argsort(new[tied].cumsum() + rng.random(len(tied)))]
    return order


def _scaled(features: Features, rows: int) -> csr_array:
    """A constant, then the features within -1 to 1, less the labels that only one row has."""
    constant = csr_array(np.ones((rows, 1), np.float32))
    if not features:
        return constant
    found = encode(features)
    found = found[:, np.bincount(found.indices, minlength=found.shape[1]) > 1]
    largest = abs(found).max(axis=0).toarray()
    return hstack([constant, with_values(found, found.data / largest[found.indices])], "csr", np.float32)
