"""The value of a policy that is given as a table."""

from dataclasses import replace

import numpy as np

from recgate.database import Connection, connect, query
from recgate.errors import DataError
from recgate.impressions.estimators import Numbering, OffPolicy, Policy, evaluate
from recgate.impressions.log import Log, check, fetch, numbered
from recgate.reading import Column, Source, read
from recgate.values.arrays import Flags, Ints

USER = Column("user_id", "id", required=False)
COLUMNS = (USER, Column("item_id", "id"), Column("position", "number"), Column("probability", "number"))
# Each row is then a user of its own, numbered so that the order of the rows changes nothing.
ANONYMOUS = "row_number() over (order by items.number, position, click, propensity) - 1"


def policy_value(impressions: Source, policy: Source) -> OffPolicy:
    """The click rate of `policy` over the logged impressions at the positions that it fills."""
    with connect() as con:
        personal = USER.name in read(con, "policy", policy, COLUMNS)
        present, findings = check(con, impressions, [USER])
        has_users = USER.name in present
        if personal and not has_users:
            raise DataError("The policy has a user_id and the log has none. Add it to the log.")
        logged, wanted = (
            {position for (position,) in con.execute(f"select distinct position from {table}").fetchall()}
            for table in ("impressions", "policy")
        )
        if not wanted:
            raise DataError("The policy is empty. Give a row for each item and position that it may show.")
        if {min(logged), min(wanted)} == {0, 1}:
            raise DataError("One table counts positions from 0 and the other from 1. Number them alike.")
        if strays := wanted - logged:
            return OffPolicy().refused(f"the log has no position {min(strays):g}.")
        for kind in ("user", "item"):
            dictionary = f"create temp table {kind}s as {query('impressions/dictionary')}"
            con.execute(dictionary, {"column": f"{kind}_id"})
        log = fetch(con, "users.number" if has_users else ANONYMOUS)
        log = log.where(np.isin(log.positions, list(map(int, wanted))))
        slots, table = _policy(con, log, personal)
    found = evaluate(log, slots, table)
    notes = [finding.message for finding in findings if not finding.passed]
    notes += ["The log has no user_id, so the intervals take each row for another user."] * (not has_users)
    return replace(found, notes=(*notes, *found.notes))


def _policy(con: Connection, log: Log, personal: bool) -> tuple[Ints, Policy]:
    """Each impression's slot, and the relation `policy`, which must fill every one of those."""

    def forbid(wrong: Flags, users: Ints, positions: Ints, problem: str) -> None:
        for row in np.flatnonzero(wrong)[:1]:
            user = con.execute("select id from users where number = ?", [int(users[row])]).fetchall()
            whose = f" of the logged user {user[0][0]}" if personal else ""
            raise DataError(f"The policy's probabilities at position {positions[row]}{whose} {problem}")

    found = con.execute(
        f"""select coalesce(users.number, 0), position::smallint, coalesce(items.number, -1), probability
        from {numbered(con, "policy")} where user_id is null or users.number is not null"""
    ).fetchnumpy()
    users, positions, items, probabilities = map(np.asarray, found.values())
    slot = Numbering(users, positions)
    slots, own = slot(log.users * personal, log.positions), slot(users, positions)
    forbid(slots == 0, log.users, log.positions, "are missing. Add them.")
    forbid(probabilities < 0, users, positions, "are negative. Correct them.")
    forbid((abs(np.bincount(own, probabilities) - 1) > 0.005)[own], users, positions, "do not sum to 1.")
    return slots, Policy(own, positions, items, probabilities)
