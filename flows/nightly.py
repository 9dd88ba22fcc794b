"""The nightly evaluation: from the logs to the challengers."""

from prefect import flow

from recgate.config import Config, load
from recgate.errors import ModelError
from recgate.night import summary
from recgate.night.result import Evaluation, Night, Occasion, Round
from recgate.night.roster import yardstick
from recgate.split.windows import windows
from recgate.tasks import nightly as steps
from recgate.tasks.orchestration import announce, attended, close_crashed, occasion
from recgate.warehouse import open_warehouse


class ModelsFailed(ModelError):
    """The night is complete and tracked, but fails in Prefect so that someone looks."""

    def __init__(self, night: Night) -> None:
        super().__init__(f"These models failed: {', '.join(night.failed)}. See {night.report}.")
        self.night = night


@flow(name="recgate-nightly", persist_result=False)
def nightly(config: str = "recgate.yaml", as_of: str | None = None) -> Night:
    """Evaluate every model of the project at `config`, and promote those that beat the champion."""
    project = load(config, needs=("logs", "models"))
    with attended(project):
        night = _night(project, occasion(project, as_of))
    announce(project, f"{project.name}: {', '.join(night.promoted) or 'nobody'} promoted", summary.verdicts(night))
    if night.failed:
        raise ModelsFailed(night)
    return night


def _night(config: Config, when: Occasion) -> Night:
    metrics = yardstick(config)
    with open_warehouse(config) as con, steps.reporting_bad_data(config, when):
        close_crashed()
        log, side = steps.ingest(con, config, when)
        roster = steps.line_up(config)
        rounds = []
        for window in windows(config, log, when.as_of):
            split = steps.build_split(con, config, log, side, window, metrics)
            scores = {}
            for name, recipe in roster.recipes.items():
                scores[name] = steps.evaluate(name, recipe, split, metrics, config, log)
            rounds.append(Round.of(split, scores))
            del split  # the largest thing in memory
        night = steps.decide(Evaluation(config, when, roster, metrics, log, rounds, side.notes))
        night = steps.track(night)
        steps.write_report(night)
        if night.promoted and not when.backfill:
            night = steps.promote(con, side, night)
        steps.tidy(config)
    return night
