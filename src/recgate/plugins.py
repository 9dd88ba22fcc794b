"""Users' own code, named as `module:name`."""

import sys
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from recgate.errors import ConfigError, suggest

MODULE_PREFIX = "_project_"


def source_of(reference: str, folder: Path) -> str:
    """The text of the module that `reference` names, without running it; empty if it has no source file."""
    file = _find(reference, [str(folder), *sys.path])
    return file.read_text(encoding="utf-8") if file else ""


def load_object(reference: str, folder: Path, source: str | None = None) -> Any:
    """The object that `reference` names: from `source` if given, else from `folder`, else installed.

    A module in `folder` is run anew from its text, so an edit counts even in a long-lived process.
    """
    module_name, _, name = reference.partition(":")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    invalidate_caches()
    try:
        file = _find(reference, [str(folder), *([] if source is None else sys.path)])
        if file or source:
            module = ModuleType(f"{MODULE_PREFIX}{abs(hash((reference, source)))}")
            is_package = file and file.name == "__init__.py"
            module.__package__ = module_name if is_package else module_name.rpartition(".")[0]
            module.__file__ = str(file)
            sys.modules[module.__name__] = module
            exec(compile(source or source_of(reference, folder), str(file), "exec"), vars(module))
        else:
            module = import_module(module_name)
    except Exception as error:
        raise ConfigError(f"Importing {module_name} failed: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        raise ConfigError(f"{module_name} has no {name!r}. {suggest(name, vars(module))}")
    return getattr(module, name)


def _find(reference: str, places: list[str]) -> Path | None:
    stem = reference.partition(":")[0].replace(".", "/")
    files = (Path(place, stem + ending) for place in places for ending in (".py", "/__init__.py"))
    return next((file for file in files if file.is_file()), None)
