"""Where each sample's label ranks among its scores, and the accuracy that follows."""

from collections import Counter
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recgate.errors import ConfigError, DataError, suggest


@dataclass(frozen=True)
class ClassErrors:
    """How many samples have this label, and how many of them miss the top k. Neither is weighted."""

    label: Any
    samples: int
    errors: int


@dataclass(frozen=True)
class Ranked:
    """For each sample, its label's place in `classes` and how many classes are `ahead` of it."""

    classes: list[Any]
    labels: NDArray[np.intp]
    ahead: NDArray[np.int32]
    weights: NDArray[np.float64] | None
    ties: str

    def share(self, k: int) -> float:
        if not isinstance(k, Integral) or k < 1:
            raise ConfigError(f"k is {k!r}. Give a whole number from 1.")
        return float(np.average(self.ahead < k, weights=self.weights))

    def errors(self, k: int) -> list[ClassErrors]:
        samples = np.bincount(self.labels, minlength=len(self.classes)).tolist()
        missed = np.bincount(self.labels[self.ahead >= k], minlength=len(self.classes)).tolist()
        return [ClassErrors(*row) for row in zip(self.classes, samples, missed, strict=True)]


class TopKAccuracy(float):
    """The accuracy at `k`, as a float that also says what it rests on. `summary()` has it all."""

    k: int
    top_1: float
    samples: int
    classes: int
    ties: str
    by_class: list[ClassErrors]

    @classmethod
    def of(cls, ranked: Ranked, k: int) -> Self:
        self = cls(ranked.share(k))
        self.k, self.top_1, self.ties = k, ranked.share(1), ranked.ties
        self.samples, self.classes, self.by_class = len(ranked.labels), len(ranked.classes), ranked.errors(k)
        return self

    # `str` and `format` stay those of a number, so that a CSV writer or a logger gets one.
    __str__ = float.__repr__

    def __repr__(self) -> str:
        trivial = "; k covers every class, so this says nothing" * (self.k >= self.classes)
        counts = f"{self.samples:,} samples, {self.classes:,} classes"
        return f"<accuracy@{self.k} {self:.4f}, top-1 {self.top_1:.4f}; {counts}; {self.ties}{trivial}>"

    def summary(self) -> str:
        errors = (f"  {row.label}: {row.errors:,} of {row.samples:,} missed" for row in self.by_class)
        return "\n".join((repr(self)[1:-1], *errors))


def top_k_accuracy(
    labels: ArrayLike,
    scores: Any,
    classes: ArrayLike | None = None,
    k: int = 2,
    *,
    sample_weight: ArrayLike | None = None,
) -> TopKAccuracy:
    """The share of samples whose label is among the `k` best-scored classes, as scikit-learn computes it.

    `classes` names an array's columns (default 0, 1, ...); a data frame's are bound by their own names.
    Of two tied classes the later wins. A single column scores the second of two classes.
    """
    return TopKAccuracy.of(rank(labels, scores, classes, sample_weight), k)


def rank(
    labels: ArrayLike, scores: Any, classes: ArrayLike | None, weights: ArrayLike | None, *, named: bool = False
) -> Ranked:
    """Check the arguments of `top_k_accuracy`, and rank every label. `named` classes are a table's columns."""
    matrix, names = _bind(scores, classes)
    places = _places(_one_each(labels, "labels", len(matrix)), names)
    if weights is not None:
        weights = _one_each(_numbers(weights, "weights"), "weights", len(matrix)).astype(np.float64)
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise DataError("Sample weights must be finite, not negative and not all 0. Correct them.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        where = f"sample {row + 1:,} for class {names[column - matrix.shape[1]]!r}"
        raise DataError(f"The score of {where} is {matrix[row, column]}. Give finite scores.")
    if matrix.shape[1] > 1:
        if _titles(scores) or named:
            _refuse_strangers(matrix, names, places)
        return Ranked(names, places, _ahead(matrix, places), weights, "ties go to the later column")
    threshold = 0.5 if matrix.min() >= 0 and matrix.max() <= 1 else 0
    wrong = (matrix[:, 0] > threshold) != places
    return Ranked(names, places, wrong.astype(np.int32), weights, f"{names[1]} wins above {threshold}")


def _ahead(scores: NDArray[Any], labels: NDArray[np.intp]) -> NDArray[np.int32]:
    """Count the scores that beat each label's, in blocks that stay in the processor's cache."""
    samples, width = scores.shape
    ahead, step = np.empty(samples, np.int32), max(2**16 // width, 1)
    for start in range(0, samples, step):
        block, label = scores[start : start + step], labels[start : start + step, None]
        own = np.take_along_axis(block, label, 1)
        if width < 64:  # NumPy is slow along a short axis.
            block = np.asfortranarray(block)
        beats, equal = block > own, block == own
        if np.count_nonzero(equal) > len(block):
            beats |= equal & (np.arange(width, dtype=np.int32) > label.astype(np.int32))
        beats.sum(1, np.int32, ahead[start : start + step])
    return ahead


def _titles(scores: Any) -> list[Any]:
    """A frame's column names, or the name of a series."""
    series = [scores.name] if isinstance(getattr(scores, "name", None), str) else []
    return list(getattr(scores, "column_names", getattr(scores, "columns", series)))


def _refuse_strangers(scores: NDArray[Any], names: list[Any], labels: NDArray[np.intp]) -> None:
    """Stop at a column that is never the label and plainly holds something else than scores."""
    unused, sample = np.flatnonzero(np.bincount(labels, minlength=len(names)) == 0), scores[:1000].astype(np.float64)
    totals, fractions = sample.sum(axis=1), (sample % 1).any()

    def shares(sums: NDArray[Any]) -> bool:
        return bool(np.abs(sums - 1).max() < 0.01)

    for column in () if shares(totals) or len(sample) < 3 else unused:
        own = sample[:, column]
        whole = fractions and not (own % 1).any()
        counts = whole and np.abs(own).max() > 1 and np.ptp(own) and np.count_nonzero(own) > len(own) / 2
        beside = own.max() > 0.5 and (shares(totals - own) or shares(totals - sample[:, unused].sum(axis=1)))
        if counts or beside:
            raise DataError(
                f"The column {names[column]!r} holds no class's scores. Remove it, or name it with --id or --weight."
            )


def _bind(scores: Any, classes: ArrayLike | None) -> tuple[NDArray[Any], list[Any]]:
    """The scores as a matrix with a column for each class in order, or one for the second of two."""
    own = _titles(scores)
    if own == list(range(len(own))) and classes is not None and set(map(str, np.ravel(classes))) != set(map(str, own)):
        own = []  # pandas' numbers for columns without names
    matrix = _numbers(scores, "scores")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or not matrix.size:
        raise DataError(f"The scores have shape {matrix.shape}. Give a row a sample and a column a class.")
    width = matrix.shape[1]
    default = [0, 1] if width == 1 else own or range(width)
    names = np.asarray(default if classes is None else classes, object).ravel().tolist()
    for name, count in Counter(map(str, names)).items():
        if count > 1:
            raise DataError(f"The class {name!r} is there {count} times. Give each class once.")
    if len(names) != max(width, 2):
        raise DataError(f"There are {len(names)} classes and {width} columns of scores. Give one a class.")
    if width == 1:
        return matrix, names[::-1] if own and str(own[0]) == str(names[0]) and own != [0] else names
    if own and own != names:
        matrix = matrix[:, _places(np.asarray(names, object), own, "class")]
    return matrix, names


def _places(values: NDArray[Any], names: list[Any], what: str = "label") -> NDArray[np.intp]:
    """Where each value is in `names`. The number 1 matches the name "1", since some frames have no other."""
    known: dict[Any, int] = {str(name): place for place, name in enumerate(names)}
    known |= {name: place for place, name in enumerate(names)}
    if values.dtype.kind in "iu" and values.min() >= 0 and values.max() < 10**5:
        # Small whole numbers, the usual labels, go through a table and need no Python object each.
        table = np.array([known.get(n, known.get(str(n), -1)) for n in range(int(values.max()) + 1)])
        if (places := table[values]).min() >= 0:
            return np.asarray(places)
    listed = values.tolist()
    for value in dict.fromkeys(listed):
        text = (
            str(value)
            if str(value) in known
            else str(int(value))
            if isinstance(value, float) and value.is_integer()
            else str(value)
        )
        if value not in known and text not in known:
            problem = f"The {what} {value!r} has no column of scores."
            raise DataError(f"{problem} {suggest(str(value), map(str, names))}")
        known.setdefault(value, known.get(text, 0))
    return np.fromiter(map(known.__getitem__, listed), np.intp, len(listed))


def _numbers(values: Any, what: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "biuf" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {what} are not an array of numbers: {error}") from None


def _one_each(values: ArrayLike, what: str, samples: int) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape not in {(samples,), (samples, 1)}:
        raise DataError(f"The {what} have shape {array.shape} for {samples:,} rows of scores. Give one a row.")
    return array.ravel()
