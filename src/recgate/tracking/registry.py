"""The registered model: its versions, and the aliases that say who is champion and who challenges."""

from dataclasses import dataclass

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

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
