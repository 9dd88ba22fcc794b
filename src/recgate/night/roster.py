"""Who is measured tonight, and by what."""

from collections.abc import Mapping
from dataclasses import dataclass

from recgate.config import Config
from recgate.config.gate import Gate
from recgate.errors import ConfigError
from recgate.metrics import Measure
from recgate.metrics.measurements import check_needs, distinct
from recgate.models.recipe import Recipe
from recgate.settings import Amount

DEFAULT_METRICS = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate", "coverage", "novelty", "popularity")


@dataclass(frozen=True)
class Reigning:
    """The registered version that the `champion` alias points at."""

    name: str
    version: int
    recipe: Recipe


@dataclass(frozen=True)
class Roster:
    champion: str
    """Its key in `recipes`, where it stands first."""
    title: str
    """The name that it was promoted or configured under, which the ledger knows it by."""
    recipes: Mapping[str, Recipe]


def roster(config: Config, reigning: Reigning | None) -> Roster:
    """A recipe that has changed under the champion's name is a candidate; the champion keeps its own."""
    title = reigning.name if reigning else str(config.first_champion)
    name, recipe = title, config.models.get(title)
    if reigning and (recipe is None or recipe.identity() != reigning.recipe.identity()):
        name, recipe = title if recipe is None else f"{title}-v{reigning.version}", reigning.recipe
    assert recipe is not None
    return Roster(name, title, {name: recipe} | {other: r for other, r in config.models.items() if other != name})


@dataclass(frozen=True)
class Yardstick:
    """The metrics asked for, with those that the gate reads; `gate` names its metrics in their plain form."""

    measures: tuple[Measure, ...]
    primary: Measure
    gate: Gate


def yardstick(config: Config) -> Yardstick:
    def parse(text: str) -> Measure:
        return Measure.parse(text, config.folder)

    defaults = [f"{name}@{k}" for k in (10, 5) for name in DEFAULT_METRICS]
    defaults += ["diversity@10"] * bool(config.items and config.items.features)
    listed = [parse(text) for text in config.metrics or defaults]
    primary, rails = parse(config.gate.metric), [parse(rail.metric) for rail in config.gate.guardrails]
    if primary.metric.whole_run or primary.sampled:
        why = "sampling can reverse the order of models" if primary.sampled else "it has no value for each user"
        raise ConfigError(f"gate.metric cannot be {primary.name}: {why}. Use it in a guardrail.")
    for rail, measure in zip(config.gate.guardrails, rails, strict=True):
        if rail.by and measure.metric.whole_run:
            raise ConfigError(f"{measure.name} is one number for the whole run. Remove by from its guardrail.")
    margins: list[tuple[Measure, Amount | None]] = [(primary, config.gate.min_lift)]
    margins += [(m, it) for r, m in zip(config.gate.guardrails, rails, strict=True) for it in (r.max_drop, r.max_rise)]
    for measure, margin in margins:
        if margin and not margin.relative and margin.size >= 1 and measure.metric.share:
            raise ConfigError(f"{measure.name} lies within 0 and 1, so a margin of {margin} says nothing. Add % or pp.")
    measures = [*listed, primary, *rails]
    if config.split.negatives:
        measures += [each.among_negatives() for each in measures if each.metric.counts_hits]
    have = {
        "negatives": (config.split.negatives, "split.negatives"),
        "categories": (config.items and config.items.features, "a category among items.features"),
        "providers": (config.items, "an items table with a provider column"),
        "impressions": (config.impressions, "an impressions table"),
    }
    check_needs(measures, {need: advice for need, (there, advice) in have.items() if not there})
    named = [rail.model_copy(update={"metric": m.name}) for rail, m in zip(config.gate.guardrails, rails, strict=True)]
    gate = config.gate.model_copy(update={"metric": primary.name, "guardrails": named})
    return Yardstick(tuple(distinct(measures)), primary, gate)
