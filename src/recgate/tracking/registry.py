"""The registered model: its versions, and the aliases that say who is champion and who challenges."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from recgate.models import kinds
from recgate.models.recipe import Recipe
from recgate.output.documents import to_json
from recgate.plugins import Code
from recgate.tracking.store import Store


@dataclass(frozen=True)
class Version:
    """A promoted model. `model` is its name in the config, `run_id` the candidate run that promoted it."""

    number: int
    model: str
    run_id: str

    @classmethod
    def of(cls, version: ModelVersion) -> "Version":
        return cls(int(version.version), version.tags.get("candidate", ""), version.run_id or "")


def aliases(store: Store) -> dict[str, Version]:
    """Every alias and the version that it points at; none before the first promotion."""
    try:
        numbers = store.client.get_registered_model(store.name).aliases
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return {}
        raise
    return {alias: version(store, int(number)) for alias, number in numbers.items()}


def version(store: Store, number: int) -> Version:
    return Version.of(store.client.get_model_version(store.name, str(number)))


def challengers(store: Store) -> list[Version]:
    """The versions promoted last, best first."""
    found = aliases(store)
    return [found[alias] for place in range(len(found)) if (alias := challenger_alias(place)) in found]


def challenger_alias(place: int) -> str:
    return f"challenger-{place + 1}" if place else "challenger"


def point(store: Store, alias: str, target: Version | None) -> None:
    """Move an alias, or remove it."""
    if target:
        store.client.set_registered_model_alias(store.name, alias, str(target.number))
    else:
        store.client.delete_registered_model_alias(store.name, alias)


def save_recipe(store: Store, run_id: str, recipe: Recipe) -> None:
    code = recipe.code()
    stored = {"recipe": recipe.model_dump(mode="json", by_alias=True), "code": code.text, "imports": code.imports}
    store.client.log_text(run_id, to_json(stored), "recipe.json")


def recipe(store: Store, run_id: str) -> Recipe:
    """The recipe of a candidate's run, with its code as it was that night."""
    stored = json.loads(store.text(run_id, "recipe.json"))
    found = kinds()[stored["recipe"]["kind"]].model_validate(stored["recipe"], context={"folder": store.state.parent})
    imports = stored.get("imports", found.code().imports)  # version 0.1 kept none
    return found.with_code(Code(stored["code"], imports))


def registered(store: Store, inputs: str) -> Version | None:
    """The version made from these inputs, if there is one."""
    found = store.client.search_model_versions(f"name = '{store.name}' and tags.inputs = '{inputs}'", max_results=1)
    return version(store, int(found[0].version)) if found else None


def register(store: Store, model: str, run_id: str, source: str, inputs: str) -> Version:
    try:
        store.client.create_registered_model(store.name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    tags = {"candidate": model, "inputs": inputs}
    return Version.of(store.client.create_model_version(store.name, source, run_id, tags))


def set_challengers(store: Store, versions: Sequence[Version]) -> None:
    """Make these the challengers, best first, and no others."""
    for place, target in enumerate(versions):
        point(store, challenger_alias(place), target)
    for alias in set(aliases(store)) - {challenger_alias(place) for place in range(len(versions))}:
        if re.fullmatch(r"challenger(-\d+)?", alias):
            point(store, alias, None)


def retire(store: Store, run_id: str, needed: set[int]) -> bool:
    """Delete a run's versions, unless one is `needed`, has an alias or is another model's. True if none is left."""
    versions = store.client.search_model_versions(f"run_id = '{run_id}'")
    needed = needed | {each.number for each in aliases(store).values()}
    if any(each.name != store.name or int(each.version) in needed for each in versions):
        return False
    for each in versions:
        store.client.delete_model_version(store.name, str(each.version))
    return True
