"""Users to arms, by a salted hash that a serving system can reproduce."""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from recgate.ab.participants import without
from recgate.ab.values import HOLDOUT, Move, Trial
from recgate.config import Config
from recgate.database import Connection, connect, literal, query, within_means
from recgate.errors import ConfigError
from recgate.reading import Column, Source, Table, read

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


def write(config: Config, trial: Trial, move: Move | None, users: Source | None, path: Path) -> Assignment:
    """Write `user_id, arm` for `users`, or else the config's users or log, and add them to the roster."""
    source = next((table for table in (users, config.users, config.logs) if table is not None), None)
    if source is None:
        raise ConfigError("There is nobody to assign. Give --users FILE, or add users or logs to the config.")
    if isinstance(source, Table):
        source = without(source, source.columns.keys() - {"user_id"})
    if path.suffix not in FORMATS:
        raise ConfigError(f"{path}: the assignments are written as {' or '.join(FORMATS)}. Name it so.")
    spans, kept = ranges(trial, move), roster(config, trial)
    starts, ends = zip(*spans.values(), strict=True)
    kept.parent.mkdir(parents=True, exist_ok=True)
    with within_means(), connect(memory=config.memory) as con, FileLock(kept.with_suffix(".lock")):
        read(con, "audience", source, [Column("user_id", "id", nullable=True)])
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
