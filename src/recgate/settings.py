"""The building blocks of `recgate.yaml`: strict sections, margins, durations and moments."""

import math
import re
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, tzinfo
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from dateutil.relativedelta import relativedelta
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    model_validator,
)

from recgate.errors import suggest


class Section(BaseModel):
    """A frozen part of the configuration. `folder` in the validation context anchors its relative paths."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        validate_by_name=True,
        use_attribute_docstrings=True,
    )
    shorthand: ClassVar[str | None] = None
    """The key that a bare value stands for, as a path does for `{path: ...}`."""
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if cls.shorthand and isinstance(data, str | list):
            return {cls.shorthand: data}
        known = [info.alias or name for name, info in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known and key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), known)}")
        return data

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core)
        if cls.shorthand:
            handler.resolve_ref_schema(schema)["type"] = ["object", "string", "array"]
        return schema

    def model_post_init(self, context: Any) -> None:
        if context:
            self._folder = context["folder"]

    @property
    def folder(self) -> Path:
        """The project folder, which relative paths start from."""
        return self._folder


@dataclass(frozen=True)
class Amount:
    """A change in a metric: a share of the baseline ("2%"), or absolute (0.02, "2pp")."""

    size: float = 0.0
    relative: bool = False
    points: bool = field(default=False, compare=False)
    """It was written in percentage points, and is shown so."""

    @classmethod
    def parse(cls, value: object) -> Self:
        found = re.fullmatch(r"([-+\d.e]+)\s*(%|pp)?", str(value).strip())
        if not found or not math.isfinite(float(found[1])):
            raise ValueError(f"{value!r} is no margin. Write 2% (relative), or 0.02 or 2pp (absolute).")
        return cls(float(found[1]) / (100 if found[2] else 1), found[2] == "%", found[2] == "pp")

    def __neg__(self) -> "Amount":
        return replace(self, size=-self.size)

    def __str__(self) -> str:
        unit = "%" if self.relative else "pp" * self.points
        return f"{self.size * (100 if unit else 1):.12g}{unit}"


@dataclass(frozen=True)
class Period:
    """A length of calendar time, such as "2 months"."""

    count: int
    unit: str

    @classmethod
    def parse(cls, value: object) -> Self:
        units = {"h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"}
        found = re.fullmatch(r"([1-9]\d{0,3})\s*([a-z]+?)s?", str(value).strip().lower())
        if not found or (unit := units.get(found[2], found[2])) not in units.values():
            raise ValueError(f"{value!r} is no length of time. Write 12 hours, 7 days, 2 weeks or 2 months.")
        return cls(int(found[1]), unit)

    def before(self, moment: datetime, times: int = 1) -> datetime:
        """`moment` less this period `times` over, on the calendar of its own time zone."""
        step: dict[str, Any] = {f"{self.unit}s": self.count * times}
        return moment - relativedelta(**step)

    def __str__(self) -> str:
        return f"{self.count} {self.unit}{'s' * (self.count != 1)}"


def parse_moment(value: object) -> date:
    """A date, or a datetime where a time of day is given."""
    text = str(value).strip()
    try:
        return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is no date or time. Write 2026-11-01 or 2026-11-01 08:30.") from None


def instant(moment: date, zone: tzinfo) -> datetime:
    """A moment as a time in `zone`; a date means the start of that day."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


_as_text = PlainSerializer(str, return_type=str)
Margin = Annotated[Amount, PlainValidator(Amount.parse, json_schema_input_type=float | str), _as_text]
Duration = Annotated[Period, PlainValidator(Period.parse, json_schema_input_type=str), _as_text]
Moment = Annotated[date, PlainValidator(parse_moment, json_schema_input_type=str), _as_text]
Share = Annotated[
    float,
    BeforeValidator(lambda value: Amount.parse(value).size, json_schema_input_type=float | str),
    Field(ge=0, lt=1),
]
