"""`recgate score`: metrics of ready-made lists."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from recgate.cli import Commands, Reply, command
from recgate.errors import ConfigError

if TYPE_CHECKING:
    from recgate.scoring.results import Results


def register(commands: Commands) -> None:
    parser = command(commands, "score", score)
    parser.add_argument("--truth", required=True, metavar="F", help="user_id, item_id and optionally relevance")
    parser.add_argument(
        "--recs",
        required=True,
        metavar="F",
        action="append",
        help="user_id, item_id, and rank or score; repeat to compare with the first",
    )
    parser.add_argument("-m", "--metric", action="append", help="such as ndcg@10, the default; repeats")
    parser.add_argument("--train", metavar="F", help="the history: user_id, item_id")
    parser.add_argument("--items", metavar="F", help="the catalogue: item_id and any features")
    parser.add_argument("--users", metavar="F", help="user_id and the columns to slice by")
    parser.add_argument(
        "--slice", action="append", default=[], metavar="COLUMN", help="a column of --users, or activity; repeats"
    )
    parser.add_argument("--ties", choices=("random", "first", "last"), help="default: random; last with --trec")
    parser.add_argument("--seed", type=int, default=0, help="of random ties")
    parser.add_argument("--trec", action="store_true", help="the files are TREC qrels and runs")
    parser.add_argument("--per-user", type=Path, metavar="F.parquet", help="write every user's values here")


def score(options: Namespace) -> Reply:
    """Measure ready-made lists against a truth, and compare several. Needs no project."""
    from recgate.reading.sources import refuse_overwriting, short_names
    from recgate.scoring import compare

    if options.per_user and options.per_user.suffix != ".parquet":
        raise ConfigError("--per-user writes Parquet, in which ids stay text. Name a .parquet file.")
    if options.per_user:
        refuse_overwriting(
            options.per_user, [options.truth, *options.recs, options.train, options.items, options.users]
        )
    results = compare(
        options.truth,
        dict(zip(short_names(options.recs), options.recs, strict=True)),
        [name for text in options.metric or ["ndcg@10"] for name in text.split(",")],
        options.train,
        options.items,
        users=options.users,
        slices=options.slice,
        ties=options.ties,
        seed=options.seed,
        trec=options.trec,
    )
    if options.per_user:
        import pandas as pd

        frames = [result.per_user.assign(model=name) for name, result in results.models.items()]
        pd.concat(frames).to_parquet(options.per_user, index=False)
    return Reply(_document(results), lambda: print(results))


def _document(results: "Results") -> dict[str, object]:
    first = next(iter(results.models.values()))
    models = {
        name: {
            "metrics": result.metrics,
            "intervals": result.intervals,
            "against_first": {
                metric: {
                    "diff": c.change.difference.value,
                    "diff_interval": c.change.difference.interval(),
                    "lift": c.change.lift,
                    "interval": c.change.lift_interval,
                    "p": c.p,
                }
                for metric, c in results.contrasts.get(name, {}).items()
            },
            "slices": {by: {m: sliced.document() for m, sliced in own.items()} for by, own in result.slices.items()},
            "notes": result.notes,
        }
        for name, result in results.models.items()
    }
    return {"users": first.users, "excluded": first.excluded, "models": models}
