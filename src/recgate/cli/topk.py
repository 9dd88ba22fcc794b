"""`recgate topk`: top-k accuracy of classifiers."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from recgate.cli import Commands, Reply, command

if TYPE_CHECKING:
    from recgate.classifier.files import Classifier


def register(commands: Commands) -> None:
    parser = command(commands, "topk", topk)
    parser.add_argument("files", nargs="+", metavar="FILE", help="later files are compared with the first")
    parser.add_argument("--label", required=True, metavar="COLUMN", help="the true class")
    parser.add_argument("-k", type=int, action="append", required=True, help="may repeat; 1 is always shown")
    parser.add_argument("--id", metavar="COLUMN", help="pairs the files' samples; default: row order")
    parser.add_argument("--weight", metavar="COLUMN", help="sample weights")
    parser.add_argument("--mlflow", metavar="EXPERIMENT", help="log a run for each file")


def topk(options: Namespace) -> Reply:
    """Top-k accuracy of classifiers.

    Each column other than the label, id and weight holds the scores of the class that it is named after.
    """
    from recgate.classifier.files import measure

    models = measure(options.files, options.k, options.label, options.id, options.weight)
    document = {**vars(next(iter(models.values()))), "models": models}
    if options.mlflow:
        from recgate.tracking.classifiers import log

        document["mlflow_run_ids"] = log(options.mlflow, Path(".recgate").absolute(), models)
    return Reply(document, lambda: _show(models))


def _show(models: "dict[str, Classifier]") -> None:
    from recgate.output.terminal import number, say, table

    for name, model in models.items():
        say(f"{name}: {model.samples:,} samples, {model.classes:,} classes; {model.ties}\n")
        by_class = [
            [str(row[0].label), f"{row[0].samples:,}", *(f"{cell.errors:,}" for cell in row)]
            for row in zip(*model.errors.values(), strict=True)
        ]
        table(["class", "samples", *(m.replace("accuracy", "errors") for m in model.errors)], by_class)
        say("".join(f"{note}\n" for note in model.notes))
    rows = []
    for name, model in models.items():
        for metric, value in model.metrics.items():
            rows.append([name, metric, number(value)])
            if test := model.versus_first.get(metric):
                low, high = test.interval
                rows[-1] += [f"{test.diff:+.4f}", f"{low:+.4f} to {high:+.4f}", f"{test.p:.2g}"]
    compared = [f"against {next(iter(models))}", "95% interval", "p (Holm)"] * (len(models) > 1)
    table(["model", "metric", "value", *compared], rows, text_columns=2)
