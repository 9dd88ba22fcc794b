from itertools import product

import numpy as np
import pandas as pd
import pytest
from projects import CUTOFF, Project, taste_log

from recgate import split
from recgate.checks.findings import ValidationFailed
from recgate.config import load
from recgate.errors import ConfigError, DataError
from recgate.split import side_tables
from recgate.split.windows import windows
from recgate.warehouse import ingest, open_warehouse

GRADED = {"path": "log.csv", "relevance": {"purchase": 3, "click": 1, "skip": 0}}


def day(n):
    return f"2024-01-{n:02}"


def log(text):
    """From `user item day [event]`, separated by commas."""
    rows = pd.DataFrame([row.split() for row in text.split(",")]).rename(
        columns=dict(enumerate(["user_id", "item_id", "timestamp", "event"]))
    )
    return rows.assign(timestamp=rows.timestamp.astype(int).map(day))


@pytest.fixture
def build(tmp_path):
    def build(events, tables=None, as_of=None, **config):
        project = Project(tmp_path).write(events, **config)
        for name, rows in (tables or {}).items():
            project.table(name, rows)
        loaded = load(tmp_path)
        with open_warehouse(loaded) as con:
            found, side = ingest(con, loaded), side_tables.load(con, loaded)
            built = [split.build(con, loaded, found, side, window) for window in windows(loaded, found, as_of)]
        return built[0] if len(built) == 1 else built

    return build


def named(matrix, users, built):
    items = [*built.past.everyone.items.text, *"?" * matrix.shape[1]]
    cells = matrix.tocoo()
    return {(users[u], items[i]): value for u, i, value in zip(cells.row, cells.col, cells.data, strict=True)}


def history(built):
    return named(built.past.history.matrix, built.past.history.users.text, built)


def truth(built):
    return named(built.truth.relevance, built.user_ids.text, built)


TWO_USERS = log("u1 a 1, u1 b 2, u2 c 5, u2 b 6, u2 d 7")


def test_a_row_on_the_cutoff_is_test_and_an_item_outside_the_catalogue_stays_in_the_truth(build):
    built = build(TWO_USERS, split={"cutoff": day(6)})
    assert set(history(built)) == {("u1", "a"), ("u1", "b"), ("u2", "c")}
    assert set(truth(built)) == {("u2", "b"), ("u2", "?")}
    assert (built.accounts.catalogue, built.accounts.left_out) == (3, {"no test event": 1})


def test_leave_one_out_reports_other_users_futures(build):
    built = build(TWO_USERS, split={"kind": "leave_one_out"})
    assert set(history(built)) == {("u1", "a"), ("u2", "c"), ("u2", "b")}
    assert "2 of 3 history rows postdate" in built.accounts.notes[0]


def test_events_at_one_instant_are_held_out_together(build):
    built = build(log("u a 1, u b 2, u c 2, v b 1, v c 1, v a 3"), split={"kind": "leave_one_out"})
    assert set(truth(built)) == {("u", "b"), ("u", "c"), ("v", "a")}


def test_a_clicked_item_may_be_bought_later_and_a_bought_one_is_excluded(build):
    built = build(
        log("u a 1 click, u b 1 purchase, u a 9 purchase, u b 9 click"), logs=GRADED, split={"cutoff": day(5)}
    )
    assert truth(built) == {("u", "a"): 3}
    assert built.past.popular(built.evaluated, 2).tolist() == [[0, -1]]
    assert (built.accounts.seen_pairs, built.accounts.relevant_pairs) == (1, 2)


@pytest.mark.parametrize(
    ("seed", "options"), list(enumerate(product(["all", "first", "last"], [True, False, ["purchase"]])))
)
def test_the_temporal_split_equals_its_definition_and_accounts_for_everyone(build, seed, options):
    (target, exclude), rng, cold = options, np.random.default_rng(seed), seed % 2 == 1
    events = taste_log(80, seed).sample(400, random_state=seed)
    events = events.assign(timestamp=events.timestamp.dt.floor("7D"), event=rng.choice(list(GRADED["relevance"]), 400))
    protocol = {"cutoff": "2024-03-01", "target": target, "exclude_seen": exclude, "cold_users": cold}
    built = build(events, logs=GRADED, split=protocol)

    events["grade"] = events.event.map(GRADED["relevance"])
    past, test = events[events.timestamp < CUTOFF], events[events.timestamp >= CUTOFF]
    seen = past[past.event.isin(exclude)] if isinstance(exclude, list) else past[: None if exclude else 0]
    pair = ["user_id", "item_id"]
    left = test[~test.set_index(pair).index.isin(seen.set_index(pair).index) & (test.grade > 0)]
    left = left if cold else left[left.user_id.isin(past.user_id)]
    grades = left.groupby(pair).grade.max()
    if target != "all":
        left = left[
            left.timestamp == left.groupby("user_id").timestamp.transform({"first": "min", "last": "max"}[target])
        ]
    assert history(built) == past.groupby(pair).grade.max().to_dict()
    assert {key: grade for key, grade in truth(built).items() if grade} == {
        key: grades[key] for key in left.set_index(pair).index
    }
    assert built.accounts.users + sum(built.accounts.left_out.values()) == events.user_id.nunique()
    assert (built.accounts.history_rows, built.accounts.test_rows) == (len(past), len(test))


def test_backtest_windows_lie_back_to_back_and_end_at_as_of(build):
    as_of = pd.Timestamp("2024-03-15", tz="UTC").to_pydatetime()
    events = taste_log(100)
    built = build(events, as_of=as_of, split={"test": "2 weeks", "windows": 3})
    starts = pd.date_range(end="2024-03-15", periods=4, freq="14D")
    assert [each.accounts.window.cutoff.replace(tzinfo=None) for each in built] == list(starts[:3])
    assert [each.accounts.test_rows for each in built] == list(np.diff(events.timestamp.searchsorted(starts)))


def test_the_default_test_is_the_last_fifth_of_the_span(build):
    assert build(log("u a 1, v b 2, u b 11"), split={}).accounts.window.cutoff.day == 9


def test_the_cutoff_is_midnight_in_the_projects_time_zone(build):
    events = pd.DataFrame(
        {"user_id": "u", "item_id": ["a", "b"], "timestamp": ["2024-01-01T16:59:59Z", "2024-01-01T17:00:00Z"]}
    )
    assert set(history(build(events, timezone="Asia/Ho_Chi_Minh", split={"cutoff": day(2)}))) == {("u", "a")}


def test_a_fixed_split_needs_no_times(build):
    given = {"truth.csv": {"user_id": ["u", "u", "new"], "item_id": ["b", "z", "a"], "relevance": [2, 1, 1]}}
    built = build({"user_id": ["u", "v"], "item_id": ["a", "b"]}, given, split={"kind": "fixed", "truth": "truth.csv"})
    assert truth(built) == {("u", "b"): 2, ("u", "?"): 1}
    assert built.accounts.left_out == {"no test event": 1, "no history": 1}


def test_side_tables_are_joined_as_of_the_cutoff(build):
    tables = {
        "users.csv": {"user_id": "u2", "tier": ["old", "then", "later"], "valid_from": [day(1), day(5), day(6)]},
        "items.csv": {
            "item_id": list("axy"),
            "kind": "k",
            "available_from": [None, day(2), day(8)],
            "available_until": [day(3), None, None],
        },
        "eligible.csv": {"user_id": "u2", "item_id": list("axb"), "valid_from": [day(1), day(1), day(6)]},
    }
    sections = {
        "users": {"path": "users.csv", "features": ["tier"]},
        "items": {"path": "items.csv", "features": ["kind"]},
    }
    built = build(TWO_USERS, tables, split={"cutoff": day(6)}, eligible="eligible.csv", **sections)
    known = built.past.history
    assert known.user_features["tier"].labels == ["then", "(missing)"]
    assert not known.item_features  # undated, and not declared static
    assert list(known.items.text[built.past.offer.catalogue]) == ["b", "c", "x"]
    assert [known.items.text[item] for item in built.past.popular(built.evaluated, 3)[0] if item >= 0] == ["x"]


def test_a_side_table_that_matches_nobody_is_an_error(build):
    tables = {"users.csv": {"user_id": ["U2"], "region": "north"}}
    with pytest.raises(DataError, match="none of the evaluated users"):
        build(TWO_USERS, tables, users="users.csv", slices=["region"], split={"cutoff": day(6)})


def test_a_log_of_bare_dates_has_windows_of_whole_days(build):
    events = log(",".join(f"u i{n} {n}" for n in range(1, 21)))
    assert [each.accounts.test_rows for each in build(events, split={"test": "7 days", "windows": 2})] == [7, 7]


@pytest.mark.parametrize("zone", ["Asia/Ho_Chi_Minh", "America/Lima"])
def test_month_ends_in_utc_give_one_a_window_in_any_zone(build, zone):
    months = pd.date_range("2024-01-31", "2024-06-30", freq="ME", tz="UTC")
    events = pd.DataFrame({"user_id": "u", "item_id": list("abcdef"), "timestamp": months})
    built = build(events, split={"test": "1 month", "windows": 2}, timezone=zone)
    assert [each.accounts.test_rows for each in built] == [1, 1]


def test_conflicting_attributes_are_an_error(build):
    with pytest.raises(DataError, match="rows 2 and 3: user u1 has different attributes"):
        build(TWO_USERS, {"users.csv": {"user_id": "u1", "region": ["n", "s"]}}, users="users.csv", slices=["region"])


@pytest.mark.parametrize(("cutoff", "words"), [("2023-01-01", "history is empty"), ("2025-01-01", "test set is empty")])
def test_an_empty_split_fails_validation(build, cutoff, words):
    with pytest.raises(ValidationFailed, match=words):
        build(TWO_USERS, split={"cutoff": cutoff})


def test_a_split_that_leaks_fails_validation(build, monkeypatch):
    real = split.query
    monkeypatch.setattr(
        split, "query", lambda name: real(name).replace("timestamp >= getvariable('cutoff')", "hash(timestamp) % 2 = 0")
    )
    with pytest.raises(ValidationFailed, match="not strictly before"):
        build(taste_log(50))


def test_an_unknown_excluding_event_is_named(build):
    with pytest.raises(ConfigError, match="Did you mean 'purchase'"):
        build(log("u a 1 click, u b 9 click"), logs=GRADED, split={"exclude_seen": ["purchases"]})
