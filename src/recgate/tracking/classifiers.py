"""Classifiers' top-k accuracy as MLflow runs."""

from collections.abc import Mapping
from pathlib import Path

from recgate.classifier.files import Classifier
from recgate.tracking.store import Store, answering


def log(experiment: str, state: Path, models: Mapping[str, Classifier]) -> dict[str, str]:
    """Log a run for each model, and return the runs' ids by name. The first model is the baseline."""
    ids = {}
    with answering():
        store = Store(experiment, state)
        for name, model in models.items():
            metrics = dict(model.metrics)
            for metric, test in model.versus_first.items():
                metrics |= {f"{metric}_diff": test.diff, f"{metric}_p": test.p}
            with store.run("classifier", name, {"baseline": next(iter(models))}) as ids[name]:
                facts = {"samples": model.samples, "classes": model.classes, "ties": model.ties}
                store.log(ids[name], metrics, facts)
    return ids
