"""Files of labels and class scores, measured and compared on the same samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recgate.classifier.accuracy import ClassErrors, Ranked, rank
from recgate.database import connect, identifier
from recgate.errors import ConfigError, DataError
from recgate.inference import Interval, holm, paired
from recgate.reading import Column, read
from recgate.reading.sources import short_names
from recgate.values.arrays import Floats


@dataclass(frozen=True)
class Difference:
    """Against the first file: the paired difference, its 95% interval, and p after Holm's correction."""

    diff: float
    interval: Interval
    p: float


@dataclass(frozen=True)
class Classifier:
    """One file's results, each by metric name."""

    samples: int
    classes: int
    ties: str
    metrics: dict[str, float]
    errors: dict[str, list[ClassErrors]]
    versus_first: dict[str, Difference]
    notes: list[str]


@dataclass(frozen=True)
class _Samples:
    """A file's samples in the order of their ids, which are row numbers where it has none."""

    ids: NDArray[Any]
    labels: NDArray[Any]
    ranked: Ranked


def measure(
    paths: Sequence[str], ks: Sequence[int], label: str, key: str | None = None, weight: str | None = None
) -> dict[str, Classifier]:
    """Accuracy at 1 and each of `ks`, by model name. Samples are paired by the column `key`, or by row."""
    names = short_names(paths)
    roles = [name for name in (label, key, weight) if name]
    if len(set(names)) < len(paths) or len(set(roles)) < len(roles):
        raise ConfigError("A file or a column is named twice. Name each once.")
    first = _load(paths[0], label, key, weight)
    files = [first, *(_load(path, label, key, weight, first.ranked.classes) for path in paths[1:])]
    for path, file in zip(paths[1:], files[1:], strict=True):
        _same_samples(files[0], file, f"{paths[0]} and {path}")
    models = [file.ranked for file in files]
    cuts = {f"accuracy@{k}": k for k in sorted({1, *ks})}
    tests = {
        (name, metric): paired(_linear(model, k), _linear(models[0], k)).difference
        for name, model in zip(names[1:], models[1:], strict=True)
        for metric, k in cuts.items()
    }
    differences: dict[str, dict[str, Difference]] = {name: {} for name in names}
    for ((name, metric), test), p in zip(tests.items(), holm([t.p for t in tests.values()]), strict=True):
        differences[name][metric] = Difference(test.value, test.interval(), p)
    return {
        name: Classifier(
            len(model.labels),
            len(model.classes),
            model.ties,
            {metric: model.share(k) for metric, k in cuts.items()},
            {metric: model.errors(k) for metric, k in cuts.items()},
            differences[name],
            [f"k = {k} covers every class, so it says nothing." for k in ks if k >= len(model.classes)],
        )
        for name, model in zip(names, models, strict=True)
    }


def _linear(model: Ranked, k: int) -> Floats:
    """A value a sample, whose plain mean and standard error are the weighted accuracy's (delta method)."""
    hits = (model.ahead < k).astype(np.float64)
    if model.weights is None:
        return hits
    share, counted = model.share(k), model.weights > 0
    weights = model.weights[counted]
    return np.asarray(share + weights / weights.mean() * (hits[counted] - share))


def _load(path: str, label: str, key: str | None, weight: str | None, order: Sequence[str] = ()) -> _Samples:
    """The classes take the `order` of another file, if it has the same ones, so that both break ties alike."""
    roles = [Column(label, "text")]
    roles += ([Column(key, "id")] if key else []) + ([Column(weight, "number")] if weight else [])
    with connect() as con:
        classes = [c for c in read(con, "scores", path, roles, rest="number") if c not in (label, key, weight)]
        classes = list(order) if set(order) == set(classes) else classes
        wanted = [f"coalesce({identifier(title)}, 'nan')" for title in classes]
        wanted += [identifier(label), identifier(weight) if weight else "1"]
        wanted += [f"{identifier(key)}::varchar" if key else "1"]
        found = con.execute(f"select {', '.join(wanted)} from scores order by _file, _row").fetchnumpy()
    *columns, labels, weights, ids = map(np.asarray, found.values())
    scores = np.array(columns).T
    spellings = {text.lower(): title for title in classes for text in (title, f"{title}.0")}  # 3.0 is 3, true is True
    spelled = {text: text if text in classes else spellings.get(text.lower(), text) for text in set(labels)}
    if any(text != title for text, title in spelled.items()):
        labels = np.array([spelled[text] for text in labels], object)
    try:
        ranked = rank(labels, scores, _classes(classes, set(labels)), weights if weight else None, named=True)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    if not key:
        return _Samples(np.arange(len(labels)) + 1, labels, ranked)
    distinct, rows, counts = np.unique(ids, return_index=True, return_counts=True)
    if counts.max() > 1:
        raise DataError(f"{path}: {key} {distinct[counts.argmax()]!r} is repeated. Give each sample once.")
    ranked = replace(ranked, labels=ranked.labels[rows], ahead=ranked.ahead[rows])
    return _Samples(distinct, labels[rows], replace(ranked, weights=weights[rows] if weight else None))


def _classes(titles: list[str], labels: set[str]) -> list[str]:
    """The score columns' titles; before a lone one, the other label."""
    if len(titles) != 1:
        return titles
    if len(labels) != 2 or titles[0] not in labels:
        raise DataError("A lone score column needs two labels. Name it after the one that it scores.")
    return [*(labels - {titles[0]}), titles[0]]


def _same_samples(first: _Samples, other: _Samples, files: str) -> None:
    if len(first.ids) != len(other.ids):
        problem = f"have {len(first.ids):,} and {len(other.ids):,} samples"
        raise DataError(f"{files} {problem}. Score the same samples with every model.")
    differs = (first.ids != other.ids) | (first.labels != other.labels)
    if len(rows := np.flatnonzero(differs | (first.ranked.weights != other.ranked.weights))):
        problem = f"differ in the id, label or weight of sample {first.ids[rows[0]]}"
        raise DataError(f"{files} {problem}. Score the same samples; if their order differs, add --id.")
