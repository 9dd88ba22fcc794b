"""Finding a table's files, here or in an object store, and getting at their bytes."""

import bz2
import glob
import gzip
import lzma
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias
from urllib.parse import urlsplit
from uuid import uuid4

from recgate.errors import ConfigError, DataError, ServiceError
from recgate.reading.table import Table

Source: TypeAlias = Table | str | Path | Any
"""A table's description, a path, or a pandas, Polars or Arrow frame."""

_SIDE_FILES = (".", "_", "~$")  # what Spark, Excel and macOS leave beside the data


@dataclass(frozen=True)
class File:
    """`path` is relative where the file is inside the project. `stamp` changes when the file does."""

    path: str
    stamp: str
    touched: int = field(default=0, compare=False)
    """Changes with any write, also one that keeps the size and restores the time; but with a copy too."""


def files(table: Table) -> list[File]:
    """The table's files, sorted by path; none for a database."""
    found: dict[str, File] = {}
    for pattern in table.patterns:
        matches = list(_remote(pattern) if "://" in pattern else _local(pattern, table.folder))
        if not matches:
            where = pattern if "://" in pattern else table.folder / pattern
            raise DataError(f"No file matches {where}. Check the path.")
        found |= {file.path: file for file in matches}
    return [found[path] for path in sorted(found)]


def _local(pattern: str, folder: Path) -> Iterator[File]:
    named = folder / os.path.expanduser(pattern)  # noqa: PTH111, as Path's raises for a file named ~x
    paths = [named]
    if not named.is_file():
        root, pattern = (named, "**") if named.is_dir() else (folder, os.path.expanduser(pattern))  # noqa: PTH111
        matches = map(Path, glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
        paths = [root / match for match in matches if _is_data(match, pattern) and (root / match).is_file()]
    for path in (Path(os.path.normpath(path)) for path in paths):
        name, status = path.relative_to(folder) if path.is_relative_to(folder) else path, path.stat()
        yield File(str(name), f"{status.st_size}-{status.st_mtime_ns}", status.st_ctime_ns)


def _remote(pattern: str) -> Iterator[File]:
    with _store(pattern) as (store, path):
        store.invalidate_cache()
        if not glob.has_magic(path) and store.isdir(path):
            path = f"{path}/**"
        found = store.glob(path, detail=True) if glob.has_magic(path) else {path: store.info(path)}
    url = urlsplit(pattern)
    for name, facts in found.items():
        if facts["type"] == "file" and _is_data(Path(name), path):
            keys = ("size", "ETag", "etag", "mtime", "LastModified", "last_modified", "created")
            stamp = "-".join([str(facts[key]) for key in keys if key in facts][:2])
            whole = f"{url.scheme}://{url.netloc}{name}" if name[0] == "/" else store.unstrip_protocol(name)
            yield File(whole, stamp)


def _is_data(match: Path, pattern: str) -> bool:
    return all(
        not part.startswith(_SIDE_FILES) or "=" in part or part in Path(pattern).parts for part in match.parts
    ) or Path(pattern).name.startswith(_SIDE_FILES)


@contextmanager
def _store(url: str) -> Iterator[tuple[Any, str]]:
    import fsspec

    try:
        store, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        fix = " Install recgate's s3 extra, or run: pip install s3fs" if url.startswith("s3") else ""
        raise ConfigError(f"Cannot open {url}: {error}.{fix}") from None
    try:
        yield store, path
    except FileNotFoundError:
        raise DataError(f"No file matches {url}. Check the path.") from None
    except Exception as error:  # each store has exceptions of its own
        if isinstance(error, PermissionError) or "Credentials" in type(error).__name__:
            raise ConfigError(f"No access to {url}: {error}. Check the store's credentials.") from None
        raise ServiceError(f"Cannot fetch {url}: {error}. Check the store, and try again.") from None


def _unzip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name[-1] != "/" and _is_data(Path(name), "*")]
        if len(members) != 1:
            raise ValueError(f"it holds {len(members)} files, not one")
        return archive.open(members[0])


def _unzstd(path: Path) -> Any:
    import pyarrow as pa

    return pa.input_stream(path, compression="zstd")


_UNPACK: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _unzip,
    ".zst": _unzstd,
}


def spare(scratch: Path, name: str) -> Path:
    """An unused path in `scratch` that ends like `name`, so that DuckDB's errors still name the file."""
    return scratch / f"{uuid4().hex}-{Path(name).name[-200:]}"


def fetch(name: str, table: Table, scratch: Path) -> Path:
    """A local, uncompressed file with the bytes of the file `name`: itself, or a copy in `scratch`."""
    path = table.folder / name
    if "://" in name:
        path = spare(scratch, path.name)
        with _store(name) as (store, remote):
            store.get_file(remote, str(path))
    if unpack := _UNPACK.get(path.suffix.lower()):
        packed, path = path, spare(scratch, Path(name).stem)
        try:
            with unpack(packed) as source, path.open("wb") as target:
                shutil.copyfileobj(source, target)
        except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            if getattr(error, "errno", None):
                raise
            raise DataError(f"Cannot unpack {name}: {error}. Export it again.") from None
    return path


def file_format(path: Path) -> Literal["parquet", "workbook", "json", "text"]:
    """By the suffix, or by the first bytes, since Spark and Hive write files without one."""
    suffix, start = path.suffix.lower(), first_bytes(path)
    if suffix == ".parquet" or start == b"PAR1":
        return "parquet"
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return "workbook"
    return "json" if suffix in (".json", ".jsonl", ".ndjson") or start.startswith(b'{"') else "text"


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def short_names(paths: Sequence[str]) -> list[str]:
    """What to call the model in each file: its stem, or its whole path where stems repeat."""
    stems = [Path(Path(path).stem if Path(path).suffix.lower() in _UNPACK else path).stem for path in paths]
    return stems if len(set(stems)) == len(stems) else list(paths)


def refuse_overwriting(path: Path, sources: Sequence[Source]) -> None:
    tables = [Table(path=str(source)) if isinstance(source, str | Path) else source for source in sources]
    for table in (table for table in tables if isinstance(table, Table)):
        if path.resolve() in [(table.folder / file.path).resolve() for file in files(table)]:
            raise ConfigError(f"{path} is read by this command, and would be overwritten. Name another file.")
