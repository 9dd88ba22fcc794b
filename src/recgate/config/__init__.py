"""`recgate.yaml`: a project's configuration."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, field_validator, model_validator
from pydantic.json_schema import models_json_schema
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from recgate.config.ab import AB
from recgate.config.checks import Checks
from recgate.config.data import Items, Logs, Protocol, SideTable
from recgate.config.gate import Gate
from recgate.config.impressions import ImpressionLog
from recgate.errors import ConfigError, suggest
from recgate.models import AnyRecipe, kinds
from recgate.reading.table import Table
from recgate.settings import Section

# MLflow takes these as the names of runs, registered models and folders.
Name = Annotated[str, Field(pattern=r"^\w[\w .+-]*$", max_length=100)]


class Cluster(Section):
    """A Dask cluster for the fits and the ranking. A bare address stands for `{address: ...}`."""

    address: str
    storage: str | None = None
    """A folder or fsspec URL that every worker reaches. By default inside the project."""
    shorthand: ClassVar[str] = "address"


class Config(Section):
    """A recgate project."""

    name: Name
    """The MLflow experiment and registered model."""
    timezone: str = "UTC"
    """Of the dates here, and of times without an offset."""
    seed: NonNegativeInt = 0
    memory: Annotated[str, Field(pattern=r"(?i)^\d+(\.\d+)? ?[MGT]i?B$")] | None = None
    """What DuckDB may hold before it spills to disk, such as 2GB."""
    cluster: Cluster | None = None
    logs: Logs | None = None
    items: Items | None = None
    users: SideTable | None = None
    eligible: Table | None = None
    """The user_id, item_id pairs that may be offered."""
    impressions: ImpressionLog | None = None
    checks: Checks = {}
    """Other limits for the built-in warnings, and expectations of your own."""
    split: Protocol = Field(default_factory=Protocol)
    models: dict[Name, AnyRecipe] = {}
    metrics: list[str] = []
    ties: Literal["random", "first", "last"] = "random"
    slices: list[str] = []
    """Columns of users. Activity level is always there."""
    gate: Gate = Field(default_factory=Gate)
    ab: AB | None = None
    keep_days: PositiveInt = 30
    """Older runs keep their numbers and verdicts, but lose their reports and per-user tables."""
    notify: list[Annotated[str, Field(pattern=r"^[\w-]+/[\w-]+$")]] = []
    """Prefect notification blocks, such as slack-webhook/data-team, to tell of verdicts and failures."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f"unknown time zone {name!r}. {suggest(name, available_timezones())}") from None

    @model_validator(mode="after")
    def _names_refer_to_something(self) -> Self:
        if len(self.slice_names) > 1 and not self.users:
            raise ValueError(f"the slice {self.slice_names[0]!r} must be a column of users. Add a users table.")
        if self.gate.champion and self.gate.champion not in self.models:
            problem = f"gate.champion {self.gate.champion!r} is not among the models."
            raise ValueError(f"{problem} {suggest(self.gate.champion, self.models)}")
        return self

    @property
    def slice_names(self) -> list[str]:
        """Those listed and those that guardrails name, then `activity`."""
        named = [*self.slices, *(rail.by for rail in self.gate.guardrails if rail.by)]
        return [*(name for name in dict.fromkeys(named) if name != "activity"), "activity"]

    @property
    def first_champion(self) -> str | None:
        """The model in production until there is a rollout."""
        return self.gate.champion or next(iter(self.models), None)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def state(self) -> Path:
        """The folder that holds everything recgate stores for this project."""
        return self.folder / ".recgate"


def schema() -> dict[str, Any]:
    """The JSON Schema of `recgate.yaml`, for editors."""
    recipes = list(kinds().values())
    references, parts = models_json_schema([(Config, "validation"), *((recipe, "validation") for recipe in recipes)])
    whole: dict[str, Any] = parts["$defs"].pop("Config")
    whole["properties"]["models"] = {
        "type": "object",
        "additionalProperties": {"anyOf": [references[recipe, "validation"] for recipe in recipes]},
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **whole, **parts}


def load(path: str | Path = "recgate.yaml", needs: tuple[str, ...] = ()) -> Config:
    """Read a config file, or a folder's `recgate.yaml`. `needs` names the sections that must be there."""
    file = Path(path) / "recgate.yaml" if Path(path).is_dir() else Path(path)
    try:
        data = YAML(typ="safe").load(file.read_bytes())
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}. `recgate init LOG` writes a config.") from None
    except (YAMLError, ValueError) as error:
        raise ConfigError(f"{file} is not valid YAML: {error}") from None
    try:
        config = Config.model_validate(data or {}, context={"folder": file.absolute().parent})
    except ValidationError as error:
        raise ConfigError("\n".join(f"{file}: {problem}" for problem in _problems(error))) from None
    for section in needs:
        if not getattr(config, section):
            raise ConfigError(f"{file}: this command needs the section {section}. Add it.")
    return config


def _problems(error: ValidationError) -> list[str]:
    """One line a wrong key. Values are left out, since one may be a password."""
    by_key: dict[str, list[str]] = {}
    for found in error.errors():
        # Pydantic names each member of a union in the location; those are no keys of the user's.
        key = ".".join(str(part) for part in found["loc"] if not _is_type_name(str(part)))
        by_key.setdefault(key, []).append(found["msg"].removeprefix("Value error, "))
    return [f"{key}: " * bool(key) + "; or: ".join(messages) for key, messages in by_key.items()]


def _is_type_name(part: str) -> bool:
    return "[" in part or part.startswith("constrained-") or part in {"str", "bool", "int", "float", "Table"}
