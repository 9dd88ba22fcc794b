"""Metrics of ready-made lists, taken as given: no project, no server, no framework."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from recgate.database import connect
from recgate.errors import ConfigError
from recgate.metrics import Measure, Top
from recgate.metrics.measurements import check_needs, distinct, longest, measure
from recgate.reading import Source
from recgate.scoring.results import Result, Results
from recgate.scoring.tables import Sources, Tables

Metrics = str | Callable[[Top], Any] | Sequence[str | Callable[[Top], Any]]


def evaluate(
    truth: Source,
    recs: Source,
    metrics: Metrics,
    train: Source | None = None,
    items: Source | None = None,
    **options: Any,
) -> Result:
    """Measure one model's lists. Tables are pandas, Polars or Arrow frames, or paths; `options` are `compare`'s."""
    return compare(truth, {"recs": recs}, metrics, train, items, **options).models["recs"]


def compare(
    truth: Source,
    recs: Mapping[str, Source],
    metrics: Metrics,
    train: Source | None = None,
    items: Source | None = None,
    *,
    users: Source | None = None,
    slices: Sequence[str] = (),
    ties: str | None = None,
    seed: int = 0,
    trec: bool = False,
) -> Results:
    """Measure several models' lists, by name, and test each against the first.

    `slices` are columns of `users`, or `activity`. `trec` reads paths as qrels and runs, with trec_eval's ties.
    """
    asked = metrics.split(",") if isinstance(metrics, str) else [metrics] if callable(metrics) else metrics
    measures = distinct([Measure.parse(each) for each in asked])
    if not (measures and isinstance(recs, Mapping) and recs):
        raise ConfigError('Give at least one metric, such as ndcg@10, and lists by name, such as {"old": lists}.')
    recs, slices = {str(name): source for name, source in recs.items()}, [slices] if isinstance(slices, str) else slices
    with connect() as con:
        tables = Tables(
            con, Sources(truth, recs, train, items, users, trec), ties or ("last" if trec else "random"), seed
        )
        check_needs(measures, _lacking(tables))
        k, rates = longest(measures, tables.users), any(each.metric.needs == "ratings" for each in measures)
        groups, ids, results = tables.slices(slices), tables.ids(), {}
        for name in recs:
            top, notes = tables.top(name, k, rates)
            results[name] = Result(measure(top, measures), tables.users, tables.without_relevant, notes, ids, groups)
    return Results(results)


def _lacking(tables: Tables) -> dict[str, str]:
    context, trained = tables.context, tables.sources.train is not None
    have = {
        "history": (trained, "train, the history"),
        "catalogue": (context.catalogue.any(), "a catalogue: give items, or train"),
        "likeness": (trained or context.features, "item features in items, or train"),
        "categories": (trained and context.categories, "train, and a category column in items"),
        "providers": (context.providers, "a provider column in items"),
        "impressions": (False, "an impressions table, which only `recgate run` takes"),
        "negatives": (
            False,
            "split.negatives in `recgate run`; here, drop sampled_ and give lists of the sampled items",
        ),
    }
    return {need: advice for need, (there, advice) in have.items() if not there}
