"""The DuckDB warehouse: a validated mirror of the event log."""

from recgate.warehouse.erasure import erase
from recgate.warehouse.mirror import Log, ingest
from recgate.warehouse.store import open_warehouse

__all__ = ["Log", "erase", "ingest", "open_warehouse"]
