"""Users to arms, by a salted hash that a serving system can reproduce."""

from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from recgate.ab.values import HOLDOUT, Move, Trial
from recgate.config import Config
from recgate.config.data import Logs
from recgate.database import Connection, connect, literal, query, view, within_means
from recgate.errors import ConfigError
from recgate.reading import Column, Source, Table, read
from recgate.reading.sources import refuse_overwriting
from recgate.warehouse.batch import read_batch
from recgate.warehouse.erasure import declare_erased

BUCKETS = 2**32
FORMATS = {".parquet": "parquet", ".csv": "csv"}


@dataclass(frozen=True)
class Assignment:
    """The table that was written, the users in each arm, and the buckets of each: from, and up to."""

    path: Path
    users: dict[str, int]
    salt: str | None
    ranges: dict[str, tuple[int, int]]


def ranges(trial: Trial, move: Move | None = None) -> dict[str, tuple[int, int]]:
    """The holdout has the lowest buckets, so it keeps its users whatever becomes of the other arms."""
    weights = {move.arm: 1.0} if move else trial.weights
    shares = {HOLDOUT: trial.holdout} if trial.holdout else {}
    shares |= {arm: (1 - trial.holdout) * weight / sum(weights.values()) for arm, weight in weights.items()}
    ends = [round(BUCKETS * share) for share in accumulate(shares.values())]
    return dict(zip(shares, zip([0, *ends], ends, strict=False), strict=True))


def roster(config: Config, trial: Trial) -> Path:
    """Where everyone ever assigned in this test is kept, so that the inactive count."""
    return config.state / "ab" / f"{trial.id}.parquet"


def audience(config: Config, users: Source | None, path: Path) -> Source:
    """Whom to assign, once it is clear that they can be written to `path`: `users`, the config's, or the log's."""
    source = next((table for table in (users, config.users, config.logs) if table is not None), None)
    if source is None:
        raise ConfigError("There is nobody to assign. Give --users FILE, or add users or logs to the config.")
    if path.suffix not in FORMATS:
        raise ConfigError(f"{path}: the assignments are written as {' or '.join(FORMATS)}. Name it so.")
    refuse_overwriting(path, [source])
    return source


def write(config: Config, trial: Trial, move: Move | None, source: Source, path: Path) -> Assignment:
    """Write `user_id, arm` for an `audience`, and add them to the roster."""
    spans, kept = ranges(trial, move), roster(config, trial)
    starts, ends = zip(*spans.values(), strict=True)
    kept.parent.mkdir(parents=True, exist_ok=True)
    with (
        within_means(),
        connect(timezone=config.timezone, memory=config.memory) as con,
        FileLock(kept.with_suffix(".lock")),
    ):
        if isinstance(source, Logs) and source.where:
            read_batch(con, config, source, None, datetime.now(config.zone))
            view(con, "audience", "from batch where kept")
        else:
            ids = source.mapping_only({"user_id"}) if isinstance(source, Table) else source
            read(con, "audience", ids, [Column("user_id", "id", nullable=True)])
        declare_erased(con, config)
        bound = {"salt": trial.salt, "arms": list(spans), "starts": starts, "ends": ends}
        con.execute(f"create temp table assignment as {query('ab/assignment')}", bound)
        everyone = f"select *, {int(bool(move))} as after_rollout from assignment"
        if kept.exists():
            earlier = f"read_parquet({literal(str(kept))})"
            everyone = f"from {earlier} union all {everyone} anti join {earlier} using (user_id)"
        _replace(con, everyone, kept)
        _replace(con, "from assignment", path)
        counts = dict(con.execute("select arm, count(*) from assignment group by arm").fetchall())
    return Assignment(path, {arm: counts.get(arm, 0) for arm in spans}, trial.salt, spans)


def _replace(con: Connection, sql: str, path: Path) -> None:
    """Whoever reads `path` meanwhile sees the old table or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        draft = Path(folder) / path.name
        con.execute(f"copy ({sql}) to {literal(str(draft))} (format {FORMATS[path.suffix]})")
        draft.replace(path)
