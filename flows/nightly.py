"""The nightly evaluation: from the logs to the challengers."""

from collections.abc import Callable
from itertools import starmap

from prefect import flow

from recgate.config import Config, load
from recgate.errors import ModelError
from recgate.night import summary
from recgate.night.answers import Ranker
from recgate.night.result import Evaluation, Night, Occasion, Round
from recgate.night.roster import yardstick
from recgate.split import Split
from recgate.split.windows import Window, windows
from recgate.tasks import nightly as steps
from recgate.tasks.orchestration import announce, attended, close_crashed, occasion
from recgate.tasks.workers import workers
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
    with open_warehouse(config) as con, steps.reporting_bad_data(config, when), workers(config) as pool:
        close_crashed()
        log, side = steps.ingest(con, config, when)
        roster = steps.line_up(config)

        def begin(window: Window) -> tuple[Split, list[Callable[[], Ranker]]]:
            split = steps.build_split(con, config, log, side, window, metrics)
            return split, [pool.fit(recipe, split.past) for recipe in roster.recipes.values()]

        def finish(split: Split, fits: list[Callable[[], Ranker]]) -> Round:
            models = zip(roster.recipes.items(), fits, strict=True)
            scores = {name: steps.evaluate(name, it, fit, split, metrics, config) for (name, it), fit in models}
            return Round.of(split, scores)

        rounds = list(starmap(finish, pool.ahead(map(begin, windows(config, log, when.as_of)))))
        night = steps.decide(Evaluation(config, when, roster, metrics, log, rounds, side.notes))
        night = steps.track(night)
        steps.write_report(night)
        if night.promoted and not when.backfill:
            judged, night = night, steps.promote(con, side, night)
            if night.promoted != judged.promoted:  # a refit failed
                steps.write_report(night)
        steps.tidy(config)
    return night
