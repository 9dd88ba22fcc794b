"""The value of a policy that is given as a table."""

import numpy as np

from recgate.database import Connection, connect, query
from recgate.errors import DataError
from recgate.impressions.estimators import Numbering, OffPolicy, Policy, evaluate
from recgate.impressions.log import check, fetch, numbered
from recgate.reading import Column, Source, read

USER = Column("user_id", "id", required=False)
COLUMNS = (USER, Column("item_id", "id"), Column("position", "number"), Column("probability", "number"))
# Each row is then a user of its own, numbered so that the order of the rows changes nothing.
ANONYMOUS = "row_number() over (order by items.number, position, click, propensity) - 1"


def policy_value(impressions: Source, policy: Source) -> OffPolicy:
    """The click rate of `policy` over the logged impressions at the positions that it fills."""
    with connect() as con:
        personal = _read_policy(con, policy)
        has_users = USER.name in check(con, impressions, [USER])[0]
        if personal and not has_users:
            raise DataError("The policy has a user_id and the log has none. Add it to the log.")
        logged, wanted = (
            {position for (position,) in con.execute(f"select distinct position from {table}").fetchall()}
            for table in ("impressions", "policy")
        )
        if {min(logged), min(wanted)} == {0, 1}:
            raise DataError("One table counts positions from 0 and the other from 1. Number them alike.")
        if strays := wanted - logged:
            return OffPolicy().refused(f"the log has no position {min(strays):g}.")
        for kind in ("user", "item"):
            dictionary = f"create temp table {kind}s as {query('impressions/dictionary')}"
            con.execute(dictionary, {"column": f"{kind}_id"})
        filled = "position in (select position from policy)"
        if personal:
            _covers_log(con, filled)
        log = fetch(con, "users.number" if has_users else ANONYMOUS, where=filled)
        found = con.execute(
            f"""select coalesce(users.number, 0), position::smallint, coalesce(items.number, -1), probability
            from {numbered(con, "policy")} where user_id is null or users.number is not null"""
        ).fetchnumpy()
    users, positions, items, probabilities = map(np.asarray, found.values())
    slot = Numbering(users, positions)
    table = Policy(slot(users, positions), positions, items, probabilities)
    return evaluate(log, slot(log.users * personal, log.positions), table)


def _read_policy(con: Connection, source: Source) -> bool:
    """Make the relation `policy`, and say whether it is given for each user."""
    personal = USER.name in read(con, "policy", source, COLUMNS)
    if not con.execute("from policy limit 1").fetchall():
        raise DataError("The policy is empty. Give a row for each item and position that it may show.")
    for user, position, total in con.execute(f"{query('impressions/policy_faults')} limit 1").fetchall():
        where = f"position {position:g}" + f" of user {user}" * personal
        rule = "Give each item once, with probabilities that are not negative and sum to 1"
        raise DataError(f"The policy is wrong at {where}. {rule}; these sum to {total:g}.")
    return personal


def _covers_log(con: Connection, filled: str) -> None:
    gaps = f"""select user_id::varchar, position from impressions where {filled}
        except select user_id::varchar, position from policy order by all limit 1"""
    for user, position in con.execute(gaps).fetchall():
        raise DataError(
            f"The policy has nothing at position {position:g} for the logged user {user}. Add it."
        )
