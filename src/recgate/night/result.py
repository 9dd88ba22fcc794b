"""What a night found: the one value that the terminal, MLflow and the report all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from recgate.checks.findings import Finding
from recgate.config import Config
from recgate.gate import Decision, Evidence, promoted
from recgate.impressions import Attention
from recgate.metrics.exposure import concentration
from recgate.metrics.measurements import Sliced
from recgate.night.answers import Failure
from recgate.night.roster import Roster, Yardstick
from recgate.night.scores import Population, Scores
from recgate.split import Accounts, Split
from recgate.values.features import Features
from recgate.values.ids import Ids
from recgate.warehouse import Log


@dataclass(frozen=True)
class Occasion:
    """When a night evaluates. A backfill, asked for with `--as-of`, moves no alias."""

    started: datetime
    as_of: datetime | None = None
    scheduled: bool = False

    @property
    def backfill(self) -> bool:
        return self.as_of is not None and not self.scheduled

    @property
    def date(self) -> str:
        return f"{self.as_of or self.started:%Y-%m-%d}"


@dataclass(frozen=True)
class Logged:
    """What the window's impressions show of the system that served them."""

    attention: Attention | None
    reason: str | None
    gini: float


@dataclass(frozen=True)
class Round:
    """One window's results, without the split, which is large."""

    accounts: Accounts
    cutoff: datetime
    users: Ids
    slices: Features
    models: Mapping[str, Scores | Failure]
    logged: Logged | None

    @classmethod
    def of(cls, split: Split, models: Mapping[str, Scores | Failure]) -> "Round":
        logged, catalogue = None, split.context.catalogue
        if shown := split.impressions:
            counts = np.bincount(shown.log.items[shown.log.items >= 0], minlength=len(catalogue))
            logged = Logged(shown.attention, shown.reason, concentration(counts[catalogue]))
        return cls(split.accounts, split.past.everyone.cutoff, split.user_ids, split.slices, models, logged)


@dataclass(frozen=True)
class Evaluation:
    """Every model's figures, before the gate."""

    config: Config
    occasion: Occasion
    roster: Roster
    yardstick: Yardstick
    log: Log
    rounds: Sequence[Round]
    side_notes: tuple[str, ...] = ()

    @cached_property
    def population(self) -> Population:
        return Population.of([each.users for each in self.rounds], [each.slices for each in self.rounds])

    @cached_property
    def models(self) -> Mapping[str, Scores | Failure]:
        """Over all windows. A model that failed in one is invalid."""
        combined: dict[str, Scores | Failure] = {}
        for name in self.roster.recipes:
            windows = [each.models[name] for each in self.rounds]
            failure = next((found for found in windows if isinstance(found, Failure)), None)
            combined[name] = failure or self.population.combine([w for w in windows if isinstance(w, Scores)])
        return combined

    @cached_property
    def scores(self) -> Mapping[str, Scores]:
        """Of the models that are not invalid."""
        return {name: found for name, found in self.models.items() if isinstance(found, Scores)}

    @cached_property
    def sliced(self) -> Mapping[str, Mapping[str, Mapping[str, Sliced]]]:
        """By model, slice and per-user metric."""
        return {
            name: {
                by: {metric: own.measurements.by_group(metric, feature) for metric in own.measurements.per_user}
                for by, feature in self.population.slices.items()
            }
            for name, own in self.scores.items()
        }

    @cached_property
    def evidence(self) -> Evidence:
        models = {name: m.reason if isinstance(m, Failure) else m.measurements for name, m in self.models.items()}
        return Evidence(self.yardstick.gate, self.roster.champion, models, self.population.slices, self._stale())

    @property
    def findings(self) -> list[Finding]:
        """The log's checks and the latest window's, and those that failed in earlier windows."""
        earlier = [finding for each in self.rounds[:-1] for finding in each.accounts.findings if not finding.passed]
        return list(dict.fromkeys([*self.log.findings, *earlier, *self.rounds[-1].accounts.findings]))

    @property
    def notes(self) -> list[str]:
        return [*self.side_notes, *self.rounds[-1].accounts.notes, *self._reordered()]

    def _stale(self) -> str | None:
        max_age = self.config.gate.max_age
        for each in self.rounds if self.config.split.kind != "fixed" else ():
            found, cutoff = each.models[self.roster.champion], each.cutoff
            if isinstance(found, Scores) and found.made_at and found.made_at < max_age.before(cutoff):
                return (
                    f"The champion's snapshot of {found.made_at:%Y-%m-%d} is more than {max_age} old at the cut-off, "
                    f"{cutoff:%Y-%m-%d}, so a win may only show its age. Give a newer snapshot."
                )
        return None

    def _reordered(self) -> list[str]:
        values = {name: found.measurements.values for name, found in self.scores.items()}
        notes = []
        for each in self.yardstick.measures:
            full = each.name.removeprefix("sampled_")
            if not each.sampled or not all(full in own for own in values.values()):
                continue
            true = sorted(values, key=lambda name: (-values[name][full], -values[name][each.name]))
            seeming = sorted(true, key=lambda name: -values[name][each.name])
            if seeming != true:
                notes.append(
                    f"Sampling would have changed the order of the models: {each.name} gives "
                    f"{' > '.join(seeming)}, and {full} gives {' > '.join(true)}."
                )
        return notes


@dataclass(frozen=True)
class Night:
    """A finished night, as `recgate.run` returns it."""

    evaluation: Evaluation = field(repr=False)
    decisions: Mapping[str, Decision]
    report: Path
    run_id: str = ""
    """The night's MLflow run; `run_ids` holds each model's."""
    run_ids: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, int] = field(default_factory=dict)
    """The registered version of each promoted model."""
    plan: str | None = None
    """The A/B test that the promotions call for."""

    @property
    def users(self) -> int:
        return len(self.evaluation.population.users)

    @property
    def promoted(self) -> list[str]:
        return promoted(self.decisions)

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """By model and metric."""
        return {name: found.measurements.values for name, found in self.evaluation.scores.items()}

    @property
    def failed(self) -> list[str]:
        """Models that need a person: those that broke, and a champion that is invalid for any reason."""
        champion, models = self.evaluation.roster.champion, self.evaluation.models
        leaked = {name for name, found in models.items() if isinstance(found, Failure) and found.leak} - {champion}
        return [name for name, found in self.decisions.items() if found.verdict == "invalid" and name not in leaked]
