"""Registering models as challengers. Each step can be repeated after a crash."""

import getpass
from dataclasses import replace
from functools import cache

from recgate import split
from recgate.config import Config
from recgate.errors import ConfigError, ModelError, suggest
from recgate.metrics.measurements import longest
from recgate.models.recipe import Recipe
from recgate.night.answers import Failure, attempt
from recgate.night.result import Night
from recgate.night.roster import Yardstick, yardstick
from recgate.night.serving import Serving, refit
from recgate.split import side_tables
from recgate.split.past import Past
from recgate.tracking import past, registry, served
from recgate.tracking.registry import Version
from recgate.tracking.store import Store, opened
from recgate.values.arrays import digest
from recgate.warehouse import ingest, open_warehouse


def promote(store: Store, night: Night, whole: Past) -> Night:
    """No alias moves until every promoted model has its version. One whose refit fails becomes invalid."""
    evaluation, decisions, versions = night.evaluation, dict(night.decisions), []
    for name in night.promoted:
        run_id = night.run_ids[name]
        try:
            versions.append(_version(store, evaluation.yardstick, name, evaluation.roster.recipes[name], run_id, whole))
        except ModelError as error:
            decisions[name] = replace(decisions[name], verdict="invalid", reasons=(str(error),), place=None)
            store.client.set_tag(run_id, "gate_verdict", "promote")
            store.client.set_tag(run_id, "verdict", "invalid")
    if versions:
        registry.set_challengers(store, versions)
    return replace(night, decisions=decisions, versions={version.model: version.number for version in versions})


def override(config: Config, name: str, verdict: str, reason: str) -> Version | None:
    """Change the latest night's verdict on a model to promote or reject, and move the aliases to match."""
    if not reason.strip():
        raise ConfigError("An override needs a reason. Give one with --reason.")
    with open_warehouse(config) as con, opened(config) as store:
        judged = [night for night in past.nights(store) if night.models and not night.backfill]
        if not judged:
            raise ConfigError("There is no verdict to override yet. Run `recgate run` first.")
        found = judged[-1].models.get(name)
        if found is None:
            raise ConfigError(f"The latest night has no model {name!r}. {suggest(name, judged[-1].models)}")
        if found.verdict in ("champion", "invalid", verdict):
            raise ConfigError(f"The verdict on {name} is {found.verdict}, which cannot become {verdict}.")
        others = [version for version in registry.challengers(store) if version.model != name]
        version = None
        if verdict == "promote":
            log, recipe = ingest(con, config), registry.recipe(store, found.run_id)
            whole = split.whole(con, config, log, side_tables.load(con, config))
            version = _version(store, yardstick(config), name, recipe, found.run_id, whole)
        tags = store.client.get_run(found.run_id).data.tags
        record = {
            "gate_verdict": tags.get("gate_verdict", found.verdict),
            "override": reason,
            "override_by": getpass.getuser(),
        }
        registry.set_challengers(store, [*others, version] if version else others)
        for tag, value in (record | {"verdict": verdict}).items():
            store.client.set_tag(found.run_id, tag, value)
        return version


def _version(store: Store, metrics: Yardstick, name: str, recipe: Recipe, run_id: str, whole: Past) -> Version:
    """The same inputs are the same version, so a repeated night registers nothing."""
    k = longest(metrics.measures, len(whole.everyone.users))

    @cache
    def serving() -> Serving:
        found = attempt(lambda: refit(recipe, whole, k))
        if isinstance(found, Failure):
            raise ModelError(f"{name} passed, but refitting it on the whole log failed: {found.reason}")
        return found

    # What a recipe reads from files of its own shows only in its lists.
    inputs = digest(name, recipe.identity(), whole.digest, k, serving().lists if recipe.reads_files else None)
    version = registry.registered(store, inputs)
    version = version or registry.register(store, name, run_id, served.save(store, run_id, serving()), inputs)
    store.client.set_tag(run_id, "version", str(version.number))
    return version
