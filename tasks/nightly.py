"""The steps of a night."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from recgate import __version__, gate, report, split, warehouse
from recgate.ab.plan import plan_for
from recgate.checks.findings import ValidationFailed
from recgate.checks.validation import great_expectations
from recgate.config import Config
from recgate.database import Connection
from recgate.errors import RecgateError, ServiceError
from recgate.metrics.measurements import longest
from recgate.models.external import External
from recgate.models.recipe import Recipe
from recgate.night import answers, scores
from recgate.night.answers import Failure, Ranker
from recgate.night.result import Evaluation, Night, Occasion
from recgate.night.roster import Reigning, Roster, Yardstick, roster
from recgate.night.scores import Scores
from recgate.output.terminal import warn
from recgate.release import promotion
from recgate.split import Split, side_tables
from recgate.split.side_tables import SideTables
from recgate.split.windows import Window
from recgate.tasks.step import step
from recgate.tracking import ledger, nights, past, registry
from recgate.tracking.store import Store, opened
from recgate.values.arrays import digest
from recgate.warehouse import Log


def warm_up() -> None:
    """Make the slow imports that every night needs, for a caller that is waiting anyway."""
    great_expectations()
    import_module("recgate.ranking.tiles")


@step("Ingest and validate the log")
def ingest(con: Connection, config: Config, occasion: Occasion) -> tuple[Log, SideTables]:
    return warehouse.ingest(con, config, occasion.as_of, occasion.scheduled), side_tables.load(con, config)


@step("Find the champion")
def line_up(config: Config) -> Roster:
    store = _store(config)
    found = registry.aliases(store).get("champion")
    return roster(config, Reigning(found.model, found.number, registry.recipe(store, found.run_id)) if found else None)


@step("Split and check")
def build_split(
    con: Connection, config: Config, log: Log, side: SideTables, window: Window, yardstick: Yardstick
) -> Split:
    built = split.build(con, config, log, side, window)
    scores.check(yardstick, built)
    return built


def evaluate(
    name: str, recipe: Recipe, fit: Callable[[], Ranker], on: Split, yardstick: Yardstick, config: Config
) -> Scores | Failure:
    """A model whose source still does not answer after the retries is invalid, and the night goes on."""
    try:
        return fit_rank_measure(name, recipe, fit, on, yardstick, config)
    except ServiceError as error:
        return Failure(str(error))


@step("Fit, rank and measure {name}")
def fit_rank_measure(
    name: str, recipe: Recipe, fit: Callable[[], Ranker], on: Split, yardstick: Yardstick, config: Config
) -> Scores | Failure:
    """Until the night is complete, its lists are kept for the run that follows a crash."""
    k = longest(yardstick.measures, len(on.evaluated))
    work = partial(answers.answer, fit, on, k, dated=isinstance(recipe, External) and config.split.kind != "fixed")
    key = digest(__version__, config.split.kind, config.timezone, on.digest, recipe.identity(), k)
    found = work() if recipe.reads_files else answers.resumed(config.state / "cache" / key, work)
    return found if isinstance(found, Failure) else scores.score(found, on, yardstick)


@step("Gate")
def decide(evaluation: Evaluation) -> Night:
    config, evidence = evaluation.config, evaluation.evidence
    decisions = gate.decide(evidence, ledger.looks(_store(config), evidence, evaluation.roster.title))
    promoted = gate.promoted(decisions)
    plan = plan_for(config, [evaluation.roster.champion, *promoted]) if promoted else None
    return Night(evaluation, decisions, _report_path(config, evaluation.occasion), plan=str(plan) if plan else None)


@step("Track in MLflow")
def track(night: Night) -> Night:
    return nights.log_night(_store(night.evaluation.config), night)


@step("Report")
def write_report(night: Night) -> None:
    store = _store(night.evaluation.config)
    report.write_night(night, past.nights(store))
    nights.attach_report(store, night.run_id, night.report)


@step("Refit and register the promoted")
def promote(con: Connection, side: SideTables, night: Night) -> Night:
    config = night.evaluation.config
    return promotion.promote(_store(config), night, split.whole(con, config, night.evaluation.log, side))


@step("Tidy up")
def tidy(config: Config) -> None:
    shutil.rmtree(config.state / "cache", ignore_errors=True)
    nights.prune(_store(config), time.time() - config.keep_days * 86400)


@contextmanager
def reporting_bad_data(config: Config, occasion: Occasion) -> Iterator[None]:
    """A night that fails validation still gets a report and an MLflow run."""
    try:
        yield
    except ValidationFailed as failure:
        failure.report = _report_path(config, occasion)
        report.write_failure(config, occasion, failure.findings, failure.report)
        try:
            with opened(config) as store:
                nights.log_failure(store, occasion, failure.findings, failure.report)
        except RecgateError as error:
            warn(str(error))
        raise


def _store(config: Config) -> Store:
    return Store(config.name, config.state)


def _report_path(config: Config, occasion: Occasion) -> Path:
    return config.state / "reports" / f"night-{occasion.started:%Y%m%d-%H%M%S-%f}.html"
