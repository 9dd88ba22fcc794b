"""The test's tables as one relation, `participants`: a row a user, from one aggregation of the outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from recgate.ab.values import HOLDOUT, Scope
from recgate.ab.window import Window, choose
from recgate.config import Config
from recgate.config.ab import AB
from recgate.database import Connection, identifier, literal, one_row, query, view
from recgate.reading import Column, Table, files, read
from recgate.warehouse.erasure import declare_erased

_TIMES = ("date", "timestamp")
_USER = Column("user_id", "id")


@dataclass(frozen=True)
class _Side:
    """The assignments or the users: their columns, and SQL for the covariates and slices among those."""

    present: list[str]
    traits: str


def column(way: str, name: str) -> str:
    """Where `participants` has the sum, min or max of a user's column."""
    return f"{way}_{name.encode().hex()}"


def times(table: Table) -> list[Column]:
    """The columns that may date a table's rows: the one that it maps, or else either standard name."""
    return [Column(name, "time", False) for name in [n for n in _TIMES if n in table.columns] or _TIMES]


def moment(present: Sequence[str]) -> str:
    return next((identifier(name) for name in _TIMES if name in present), "null::timestamptz")


def slices(config: Config, ab: AB) -> list[str]:
    return [name for name in config.slices if name != "activity"] if ab.slices is None else ab.slices


def gather(con: Connection, config: Config, ab: AB, scope: Scope) -> tuple[Window, list[str]]:
    """A covariate or slice is sought in the assignments, the users, then the data; those of the last are returned."""
    assert ab.data
    wanted = {name: Column(name, "text", False, True) for name in slices(config, ab)}
    wanted |= {name: Column(name, "number", False, True) for name in ab.covariates}
    traits = set(wanted)

    def side_table(name: str, table: Table, own: list[Column]) -> _Side:
        present = read(con, name, table, [_USER, *own, *wanted.values()])
        found = [wanted.pop(name).name for name in present if name in wanted]
        return _Side(present, "".join(f", {identifier(name)} as {column('min', name)}" for name in found))

    listed = known = None
    if scope.assigned:
        own = [Column("arm", "text"), Column("after_rollout", "number", False, True), *times(scope.assigned)]
        listed = side_table("assigned", scope.assigned, own)
    if config.users and wanted:
        users = config.users.mapping_only({"user_id", "valid_from", *wanted})
        known = side_table("known", users, [Column("valid_from", "time", False, True)])
    needed = {name: Column(name, trait.kind, nullable=True) for name, trait in wanted.items()}
    needed |= {name: Column(name, "number", nullable=True) for name in ab.columns}
    data = ab.data.mapping_only(ab.data.columns.keys() - (traits - needed.keys()))
    arm = Column("arm", "text", required=not (scope.assigned or scope.planning), nullable=True)
    present = read(con, "outcome_rows", data, [_USER, arm, *times(data), *needed.values()])
    values = [*map(identifier, ab.columns)]
    digest = f"if({' or '.join(f'{v} <> 0' for v in values)}, (hash(user_id, {', '.join(values)}) >> 32)::bigint, null)"
    digest = digest if len(files(data)) > 1 else "null::bigint"
    armless = "arm" not in present and not scope.assigned
    rows = "select *" + f" replace ({literal(scope.trial.control)} as arm)" * armless
    view(con, "dated_outcomes", f"{rows}, {moment(present)} as _moment, {digest} as _digest from outcome_rows")

    window = _narrow(con, scope, ab.since, moment(listed.present) if listed else None)
    sums = {column("sum", name): name for name in ab.columns}
    for name in wanted:
        sums |= {column(way, name): name for way in (("sum", "min", "max") if name in ab.covariates else ("min",))}
    parts = "".join(f", {identifier(name)} as {alias}" for alias, name in sums.items())
    view(con, "outcome_columns", f"select user_id, arm{parts}, _moment as min_time, _moment as max_time from outcomes")
    _people(con, listed, known, window, scope.move.arm if scope.move and window.stage == "holdout" else None)
    declare_erased(con, config)
    con.execute(query("ab/totals"))
    con.execute(query("ab/participants"))
    return window, list(wanted)


def _narrow(con: Connection, scope: Scope, since: date | None, assigned_at: str | None) -> Window:
    """Make `outcomes` the rows that count. What a user did before the day of their assignment is no outcome."""
    first = one_row(con, f"select min({assigned_at})::date as day from assigned")["day"] if assigned_at else None
    window = choose(con, scope, max(filter(None, (since, scope.start, first)), default=None))
    rows = f"from dated_outcomes where {window.condition}"
    if first:
        con.execute(
            f"""create temp table entries as
            select user_id::varchar as _user, date_trunc('day', min({assigned_at})) as _day
            from assigned group by _user"""
        )
        rows = f"""select rows.* from ({rows}) as rows left join entries on user_id::varchar = _user
            where coalesce(_moment >= _day, true)"""
    view(con, "outcomes", rows)
    return window


def _people(con: Connection, listed: _Side | None, known: _Side | None, window: Window, winner: str | None) -> None:
    """Make `assigned_columns`, and `user_columns` as of the first day."""
    user = "select user_id::varchar as user_id"
    assignments = users = "select null::varchar as user_id, null::timestamptz as assigned_at where false"
    if listed:
        label = f"if(lower(arm) = '{HOLDOUT}', arm, {literal(winner)})" if winner else "arm"
        assignments = f"""{user}, {label} as label, coalesce({moment(listed.present)}, '-infinity') as assigned_at
            {listed.traits} from assigned where {bool(winner)} or after_rollout is distinct from 1"""
    if known:
        start = f"timestamptz '{window.span[0]}'" if window.span else "now()"
        users = f"""{user}{known.traits} from known where coalesce(valid_from <= {start}, true)
            qualify row_number() over (partition by known.user_id order by valid_from desc) = 1"""
    view(con, "assigned_columns", assignments)
    view(con, "user_columns", users)
