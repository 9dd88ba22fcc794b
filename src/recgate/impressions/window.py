"""A project's impressions in one test window."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from scipy.sparse import csr_array

from recgate.checks.findings import Finding
from recgate.config import Config
from recgate.database import Connection, one_row
from recgate.errors import DataError
from recgate.impressions.attention import Attention, estimate
from recgate.impressions.estimators import OffPolicy, Policy, evaluate
from recgate.impressions.log import Log, check, fetch
from recgate.reading import Column, release
from recgate.values.arrays import Floats, Ints, lookup, rows_of, with_values

COLUMNS = (
    Column("user_id", "id"),
    Column("timestamp", "time"),
    Column("arm", "text", required=False, nullable=True),
    Column("context", "text", required=False, nullable=True),
)


@dataclass(frozen=True)
class Impressions:
    """The window's impressions of numbered users, with the top position as 0."""

    log: Log
    findings: list[Finding]
    attention: Attention | None
    clicks: csr_array | None
    """Users x items: clicks over the attention that the item got from the user, for `debiased_dcg`."""
    reason: str | None
    """Why there are no `clicks`."""

    @property
    def users(self) -> Ints:
        """Everyone who was shown something. Rank for these: users with a test item are those who click."""
        return np.flatnonzero(np.bincount(self.log.users))

    def value(self, users: Ints, lists: Ints) -> OffPolicy:
        """The click rate of showing `users` their rows of `lists`, over their impressions in the top k."""
        k = min(lists.shape[1], int(self.log.positions.max(initial=0)) + 1)
        rows = np.full(max(users.max(initial=0), self.log.users.max(initial=0)) + 1, -1, np.int32)
        rows[users] = np.arange(len(users))
        log = self.log.where((rows >= 0)[self.log.users] & (self.log.positions < k))
        items = lists[:, :k].ravel()
        slots = np.flatnonzero(items >= 0)
        policy = Policy(slots, slots % k, items[slots], np.ones(len(slots)))
        return evaluate(log, rows[log.users] * k + log.positions, policy)


def load(con: Connection, config: Config, start: datetime, end: datetime | None) -> Impressions:
    """Read and check `config.impressions`. `con` has the relations `users` and `items`, of number and id."""
    assert config.impressions
    present, findings = check(con, config.impressions, COLUMNS)
    end = end or datetime.max.replace(tzinfo=UTC)
    sizes = "(select count(*) from users) as users, (select count(*) from items) as items"
    top, *shape = one_row(con, f"select least(min(position), 1)::integer, {sizes} from impressions").values()
    zeros, ones = one_row(con, "select count_if(position = 0), count_if(position = 1) from impressions").values()
    if 0 < 2 * zeros < ones - 100:  # or the whole log would be read one position too low
        file, row = one_row(con, "select _file, _row from impressions where position = 0 order by all limit 1").values()
        raise DataError(
            f"{file}, row {row}: position is 0, as in {zeros:,} rows, while {ones:,} have 1. "
            "Count every list from the same number."
        )
    given = config.impressions.attention
    relative = given and Attention(tuple(value / given[0] for value in given), None, "config")
    attention = relative or estimate(con, present, top, end)
    window = "timestamp >= $start and timestamp < $end and users.number is not null"
    log = fetch(con, "users.number", top, window, start=start, end=end)
    release(con, "impressions")
    if isinstance(attention, str):
        return Impressions(log, findings, None, None, attention)
    clicks = _debiased(log, np.array(attention.curve), shape)
    if not clicks.nnz:
        reason = "No impression in the test window is a known user's click on a known item. Check its ids."
        return Impressions(log, findings, attention, None, reason)
    return Impressions(log, findings, attention, clicks, None)


def _debiased(log: Log, curve: Floats, shape: list[int]) -> csr_array:
    """Summing the attention of repeated impressions keeps an item from gaining by being shown often."""
    log = log.where((log.items >= 0) & (log.positions < len(curve)))
    attention = csr_array((curve[log.positions], (log.users, log.items)), shape=shape)
    log = log.where(log.clicks)
    clicks = csr_array((np.ones(len(log.users)), (log.users, log.items)), shape=shape)
    return with_values(clicks, clicks.data / lookup(attention, rows_of(clicks), clicks.indices))
