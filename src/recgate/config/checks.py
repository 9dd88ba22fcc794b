"""The `checks` section: other limits for the built-in warnings, and a user's own expectations."""

import json
from importlib.resources import files
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from recgate.errors import suggest
from recgate.settings import Amount, Section

Bound = Annotated[float, BeforeValidator(lambda value: Amount.parse(value).size, json_schema_input_type=float | str)]


class Check(Section):
    """Limits for a built-in warning or, with `rows` or `aggregate`, an expectation of the user's."""

    rows: str | None = None
    """SQL that should be true of every kept row. `min` and `max` bound the share where it is not."""
    aggregate: str | None = None
    """SQL that gives one number for the whole log, such as avg(value)."""
    min: Bound | None = None
    max: Bound | None = None
    severity: Literal["critical", "warning"] | None = None

    @property
    def own(self) -> bool:
        return bool(self.rows or self.aggregate)

    @model_validator(mode="after")
    def _can_fail_and_pass(self) -> Self:
        if self.rows and self.aggregate:
            raise ValueError("give rows or aggregate, not both.")
        if self.aggregate and self.min is None and self.max is None:
            raise ValueError("an aggregate needs min or max.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max.")
        if self.rows and (self.min is not None or (self.max or 0) >= 1):
            raise ValueError("rows takes max, the share of rows that may fail it, such as 1%, and no min.")
        return self


def expectations(suite: str) -> list[dict[str, Any]]:
    """The expectations in `expectations/<suite>.json`, as Great Expectations writes them."""
    text = files("recgate.expectations").joinpath(f"{suite}.json").read_text(encoding="utf-8")
    return list(json.loads(text)["expectations"])


def _known(checks: dict[str, Check]) -> dict[str, Check]:
    built_in = {e["meta"]["check"]: e for suite in ("batch", "log", "split") for e in expectations(suite)}
    for name, check in checks.items():
        if name not in built_in:
            if not check.own:
                warnings = [other for other, e in built_in.items() if e["severity"] == "warning"]
                advice = "A check of your own needs rows or aggregate."
                raise ValueError(f"unknown check {name!r}. {suggest(name, warnings)} {advice}")
        elif check.own:
            raise ValueError(f"{name} is a built-in check. Give yours another name.")
        elif built_in[name]["severity"] == "critical":
            raise ValueError(f"{name} cannot be changed: results would be wrong without it.")
        elif getattr(check, unused := "max" if "min_value" in built_in[name]["kwargs"] else "min") is not None:
            raise ValueError(f"{name} has no {unused}. Give {'min' if unused == 'max' else 'max'}.")
    return checks


Checks = Annotated[dict[str, Check], AfterValidator(_known)]
