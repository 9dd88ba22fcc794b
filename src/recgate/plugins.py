"""Users' own code, named as `module:name`: its text, and running it from a text that was kept."""

import ast
import builtins
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name
from itertools import accumulate
from pathlib import Path
from types import ModuleType
from typing import Any

from recgate.errors import ConfigError, suggest

MODULE_PREFIX = "_project_"


@dataclass(frozen=True)
class Code:
    """The text of a module, and by path, that of the project's modules which it imports, directly or not."""

    text: str = ""
    imports: Mapping[str, str] = field(default_factory=dict)
    portable: bool = False
    """Import these texts even where the files are the same, so that its objects can be sent to other processes."""

    def __str__(self) -> str:
        return self.text + "".join(f"\0{path}\0{text}" for path, text in sorted(self.imports.items()))


def code_of(reference: str, folder: Path) -> Code:
    """Found without running anything. It is empty for a module that has no source file."""
    module = reference.partition(":")[0]
    file = _find(module, [folder, *sys.path])
    text = file.read_text(encoding="utf-8") if file else ""
    imports: dict[str, str] = {}
    waiting = [(text, _package(module, file))]
    while waiting:
        for name in _imported(*waiting.pop()):
            found = _find(name, [*sys.path, folder])
            if found and found == _find(name, [folder]) and (path := str(found.relative_to(folder))) not in imports:
                imports[path] = found.read_text(encoding="utf-8")
                waiting.append((imports[path], _package(name, found)))
    return Code(text, imports)


def load_object(reference: str, folder: Path, code: Code | None = None) -> Any:
    """The object that `reference` names: from `code` if given, else from `folder`, else installed.

    A module in `folder` is run anew from its text, so an edit counts even in a long-lived process.
    """
    module_name, _, name = reference.partition(":")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    invalidate_caches()
    try:
        file = _find(module_name, [folder, *(sys.path if code else [])])
        if file or code:
            module = _run(module_name, file, folder, code or code_of(reference, folder))
        else:
            module = import_module(module_name)
    except Exception as error:
        raise ConfigError(f"Importing {module_name} failed: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        public = [each for each, value in vars(module).items() if callable(value) and not each.startswith("_")]
        raise ConfigError(f"{module_name} has no {name!r}. {suggest(name, public)}")
    return getattr(module, name)


def _run(name: str, file: Path | None, folder: Path, code: Code) -> ModuleType:
    module = ModuleType(f"{MODULE_PREFIX}{abs(hash((name, str(folder), str(code))))}")
    vars(module).update(__package__=_package(name, file), __file__=str(file))
    sys.modules[module.__name__] = module
    if code.portable or any(_as_imported(folder / path) != text for path, text in code.imports.items()):
        kept = _Kept(module.__name__, folder, code.imports)
        sys.meta_path.insert(0, kept)
        vars(module).update(__path__=[], __builtins__=kept.builtins)
    exec(compile(code.text, str(file), "exec"), vars(module))
    return module


@cache
def _as_imported(file: Path) -> str | None:
    """What a plain import of the file runs, since a process imports a module once."""
    return file.read_text(encoding="utf-8") if file.is_file() else None


class _Kept(Loader):
    """Imports kept texts as submodules of `root`, so that they can run beside today's modules of the same names."""

    def __init__(self, root: str, folder: Path, texts: Mapping[str, str]) -> None:
        self.root, self.folder, self.texts = root, folder, texts
        self.builtins = vars(builtins) | {"__import__": self._import}

    def _import(self, name: str, scope: Any = None, _: Any = None, names: Any = (), level: int = 0) -> ModuleType:
        whole = resolve_name("." * level + name, scope["__package__"]) if level else name
        if self._paths(whole.partition(".")[0]):
            return __import__(whole, {"__package__": self.root}, None, names, 1)
        return __import__(whole, scope, None, names)

    def _paths(self, name: str) -> list[str]:
        stem = name.replace(".", "/")
        return [path for path in self.texts if path == f"{stem}.py" or path.startswith(f"{stem}/")]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        root, _, own = name.partition(".")
        if root != self.root or not (paths := self._paths(own)):
            return None
        stem = own.replace(".", "/")
        file = f"{stem}.py" if f"{stem}.py" in paths else f"{stem}/__init__.py"
        return ModuleSpec(name, self, origin=file, is_package=file != f"{stem}.py")

    def exec_module(self, module: ModuleType) -> None:
        path = str(module.__spec__ and module.__spec__.origin)
        vars(module).update(__file__=str(self.folder / path), __builtins__=self.builtins)
        exec(compile(self.texts.get(path, ""), self.folder / path, "exec"), vars(module))


def _imported(text: str, package: str) -> Iterator[str]:
    """Every name that an import statement of `text` might load as a module."""
    with suppress(SyntaxError, ImportError):  # running it will say so
        for node in ast.walk(ast.parse(text)):
            base = []
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package).split(".")
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                yield from accumulate([*base, *alias.name.split(".")], "{}.{}".format)


def _package(module: str, file: Path | None) -> str:
    return module if file and file.name == "__init__.py" else module.rpartition(".")[0]


def _find(module: str, places: list[Any]) -> Path | None:
    stem = module.replace(".", "/")
    files = (Path(place, stem + ending).absolute() for place in places for ending in (".py", "/__init__.py"))
    return next((file for file in files if file.is_file()), None)
