"""The test's tables as one relation, `participants`: a row a user, from one aggregation of the outcomes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from recgate.ab.values import HOLDOUT, Move, Stage, Trial
from recgate.config import Config
from recgate.config.ab import AB
from recgate.database import Connection, identifier, literal, one_row, query, view
from recgate.reading import Column, Table, read

_TIMES = ("date", "timestamp")
_DAY = timedelta(days=1)
_USER = Column("user_id", "id")


@dataclass(frozen=True)
class Participants:
    """What the relation holds."""

    stage: Stage
    span: tuple[date, date] | None
    days_with_rows: int
    on_rows: list[str]
    """The covariates and slices that came with the outcomes, not with the assignments or the users."""


def column(way: str, name: str) -> str:
    """Where `participants` has the sum, min or max of a user's column."""
    return f"{way}_{name.encode().hex()}"


def until(day: date | None, moment: str = "moment") -> str:
    """SQL that is true through the end of `day`."""
    return f"{moment} < timestamptz '{day + _DAY}'" if day else "true"


def times(table: Table) -> list[Column]:
    """The columns that may date a table's rows: the one that it maps, or else either standard name."""
    return [Column(name, "time", False) for name in [n for n in _TIMES if n in table.columns] or _TIMES]


def moment(present: Sequence[str]) -> str:
    return next((identifier(name) for name in _TIMES if name in present), "null::timestamptz")


def without(table: Table, names: Collection[str]) -> Table:
    """`table` less the mapping of columns not asked for, which the reader would take for typos."""
    return table.model_copy(update={"columns": {k: v for k, v in table.columns.items() if k not in names}})


def gather(
    con: Connection, config: Config, ab: AB, data: Table, trial: Trial, move: Move | None, assigned: Table | None
) -> Participants:
    """Read the tables. A covariate or slice is sought in the assignments, the users, then the data."""
    covariates = [metric.covariate for metric in ab.metrics.values() if metric.covariate]
    wanted = {name: Column(name, "text", False, True) for name in slices(config, ab)}
    wanted |= {name: Column(name, "number", False, True) for name in covariates}
    traits = set(wanted)

    def side_table(name: str, table: Table, own: list[Column]) -> tuple[list[str], str]:
        present = read(con, name, table, [_USER, *own, *wanted.values()])
        found = [wanted.pop(name).name for name in present if name in wanted]
        return present, "".join(f", {identifier(name)} as {column('min', name)}" for name in found)

    late = Column("after_rollout", "number", False, True)
    listed = side_table("assigned", assigned, [Column("arm", "text"), late, *times(assigned)]) if assigned else None
    dated = [Column("valid_from", "time", False, True)]
    known = None
    if config.users and wanted:
        others = config.users.columns.keys() - {"user_id", "valid_from", *wanted}
        known = side_table("known", without(config.users, others), dated)
    values = dict.fromkeys(name for metric in ab.metrics.values() for name in metric.columns)
    needed = {name: Column(name, trait.kind, nullable=True) for name, trait in wanted.items()}
    needed |= {name: Column(name, "number", nullable=True) for name in values}
    arm = Column("arm", "text", required=not assigned, nullable=True)
    present = read(
        con, "outcome_rows", without(data, traits - needed.keys()), [_USER, arm, *times(data), *needed.values()]
    )
    view(con, "outcome_rows_dated", f"select *, {moment(present)} as moment from outcome_rows")

    winner = _window(con, ab, trial, move)
    first, last, days_with_rows = one_row(con, query("ab/span")).values()
    sums = {column("sum", name): identifier(name) for name in values}
    for name in wanted:
        ways = ("sum", "min", "max") if name in covariates else ("min",)
        sums |= {column(way, name): identifier(name) for way in ways}
    parts = "".join(f", {sql} as {name}" for name, sql in sums.items())
    parts += ", moment as min_time, moment as max_time"
    view(con, "outcome_columns", f"select user_id, arm{parts} from outcome_window")

    user = "select user_id::varchar as user_id"
    assignments = users = "select null::varchar as user_id, null::timestamptz as assigned_at where false"
    if listed:
        label = f"if(lower(arm) = '{HOLDOUT}', arm, {literal(winner)})" if winner else "arm"
        assignments = f"""{user}, {label} as label, coalesce({moment(listed[0])}, '-infinity') as assigned_at
            {listed[1]} from assigned where {bool(winner)} or after_rollout is distinct from 1"""
    if known:
        start = f"timestamptz '{first}'" if first else "now()"
        users = f"""{user}{known[1]} from known where coalesce(valid_from <= {start}, true)
            qualify row_number() over (partition by known.user_id order by valid_from desc) = 1"""
    view(con, "assigned_columns", assignments)
    view(con, "user_columns", users)
    con.execute(query("ab/totals"))
    con.execute(query("ab/participants"))
    span = (first, last) if first else None
    return Participants("holdout" if winner else "test", span, days_with_rows, list(wanted))


def slices(config: Config, ab: AB) -> list[str]:
    return [name for name in config.slices if name != "activity"] if ab.slices is None else ab.slices


def _window(con: Connection, ab: AB, trial: Trial, move: Move | None) -> str | None:
    """Make `outcome_window` the rows that count. If they are those after a rollout, return its winner."""
    since, end, winner = ab.since, move.read_until if move else None, None
    if move and move.kind == "rollout" and trial.holdout:
        arms = {"winner": move.arm.lower(), "holdout": HOLDOUT}
        none_retired, ended, last = one_row(con, query("ab/after_rollout"), **arms, read_until=end).values()
        if (last > ended) if last and ended else none_retired:
            since, end, winner = ended + _DAY if last and ended else since, None, move.arm
    within = until(end) + (f" and moment >= timestamptz '{since}'" if since else "")
    view(con, "outcome_window", f"from outcome_rows_dated where moment is null or {within}")
    return winner
