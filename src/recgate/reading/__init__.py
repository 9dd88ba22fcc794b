"""The one reader that every table goes through."""

from recgate.reading.cells import Kind
from recgate.reading.databases import secrets
from recgate.reading.reader import Column, MissingColumn, read, release, stage
from recgate.reading.sources import File, Source, files
from recgate.reading.table import Table

__all__ = ["Column", "File", "Kind", "MissingColumn", "Source", "Table", "files", "read", "release", "secrets", "stage"]
