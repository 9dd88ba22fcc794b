"""The one reader that every table goes through."""

from recgate.reading.reader import Column, MissingColumn, read, stage
from recgate.reading.sources import File, Source, files
from recgate.reading.table import Table

__all__ = ["Column", "File", "MissingColumn", "Source", "Table", "files", "read", "stage"]
