"""The kinds of model. Each module here that defines a `Recipe` adds one, under the module's name."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from recgate.errors import suggest
from recgate.models.recipe import Recipe


def kinds() -> dict[str, type[Recipe]]:
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    return {
        module.__name__.rpartition(".")[2]: value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Recipe)
        if value.__module__ == module.__name__ and "kind" in value.__annotations__ and value is not Recipe
    }


def _by_kind(data: Any, info: ValidationInfo) -> Any:
    if isinstance(data, Recipe):
        return data
    known = kinds()
    if not isinstance(data, dict) or "kind" not in data:
        raise ValueError(f"write a model as {{kind: popularity}}. The kinds: {', '.join(known)}.")
    if str(data["kind"]) not in known:
        raise ValueError(f"unknown kind {data['kind']!r}. {suggest(str(data['kind']), known)}")
    return known[data["kind"]].model_validate(data, context=info.context)


AnyRecipe = Annotated[SerializeAsAny[Recipe], BeforeValidator(_by_kind)]
