import hashlib
import json
import shutil
import time
from datetime import timedelta

import pandas as pd
import pytest
from pytest import approx

from recgate.ab.plan import plan
from recgate.checks.findings import ValidationFailed
from recgate.cli import main
from recgate.errors import ConfigError, DataError
from recgate.release import analysis, trials
from recgate.release.rollout import rollback, rollout
from recgate.tracking import registry
from recgate.tracking.ab import online
from recgate.tracking.store import Store
from recgate.warehouse import erase

CTR = {"ctr": {"ratio": ["clicks", "impressions"]}}
MODELS = {"models": {"rules": {"kind": "popularity"}, "mf": {"kind": "als"}, "towers": {"kind": "als"}}}
SAME, BEST = (0.1, 0.005), (0.14, 0.005)


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    return Store("other", tmp_path_factory.mktemp("mlflow")).state / "mlflow.db"


@pytest.fixture
def store(tmp_path, empty_database):
    (tmp_path / ".recgate").mkdir()
    shutil.copy(empty_database, tmp_path / ".recgate")
    store = Store("shop", tmp_path / ".recgate")
    store.client.create_registered_model("shop")
    return store


def promote(store, *models):
    for place, model in enumerate(models):
        with store.run("candidate", model, {}) as run_id:
            store.log(run_id, {"lift": 0.25}, {})
        version = store.client.create_model_version("shop", f"file:///{model}", run_id, {"candidate": model})
        registry.point(store, registry.challenger_alias(place), registry.Version.of(version))


def analyze(config):
    evidence = analysis.observe(config)
    return analysis.conclude(config, evidence, analysis.check(evidence))


def champion(store):
    version = registry.aliases(store).get("champion")
    return version and version.number


def served(config, users):
    return pd.read_parquet(trials.assign(config, pd.DataFrame({"user_id": users})).path)


def outcomes(assigned, rates, start, days=8):
    """One row a user with 100 impressions, and none for every tenth user."""
    rows = assigned.assign(impressions=100, clicks=assigned.arm.map(rates) + assigned.index % 3)
    rows["date"] = pd.Timestamp(start) + pd.to_timedelta(rows.index % days, "D")
    return rows[rows.index % 10 > 0]


def test_a_running_test_survives_later_nights_and_edits(project, store):
    promote(store, "mf", "towers")
    started = trials.start(project(top=MODELS, planned_users=5000))
    assert (list(started.weights), started.versions) == (["rules", "mf", "towers"], {"mf": 1, "towers": 2})
    promote(store, "towers", "mf")
    edited = project(top=MODELS, planned_users=10, weights={"rules": 9, "mf": 1})
    assert trials.start(edited) == started
    again = trials.start(edited, new=True)
    assert (again.versions, again.planned_users) == ({"mf": 4}, 10)
    assert again.salt != started.salt


def test_the_documented_hash_gives_each_users_arm(project, store):
    config = project(control="a", weights={"a": 3, "b": 1}, holdout="20%")
    users = ["007", "7", "Nguyễn", "o'x", *map(str, range(100, 3000))]
    table = served(config, users * 2)

    def arm(user):
        share = int(hashlib.sha256(f"shop-1:{user}".encode()).hexdigest()[:8], 16) / 2**32
        return "holdout" if share < 0.2 else "a" if share < 0.8 else "b"

    assert table.to_numpy().tolist() == sorted([user, arm(user)] for user in users)
    assert served(config, [2999, 7]).arm.tolist() == [arm(2999), arm(7)]


def test_without_a_file_the_users_come_from_the_log(project, store):
    logs = {"path": "log.parquet", "columns": {"user_id": "who", "item_id": "what"}}
    tables = {"log": {"who": ["b", "a", None, "b"], "what": 1}}
    config = project(tables=tables, top={"logs": logs}, weights={"control": 1, "b": 1})
    assert pd.read_parquet(trials.assign(config).path).user_id.tolist() == ["a", "b"]


def test_from_promotion_to_rollout_holdout_and_rollback(project, store):
    promote(store, "mf", "towers")
    settings = {"top": MODELS, "metrics": CTR, "holdout": "10%"}
    during = served(project(**settings), range(3000))
    test = outcomes(during, {"holdout": 10, "rules": 10, "mf": 14, "towers": 12}, "2026-03-01")
    config = project(test, **settings)
    with pytest.raises(ConfigError, match="Nothing is analysed yet"):
        rollout(config)
    found = analyze(config)
    assert (found.winner, found.arms["mf"].users) == ("mf", (during.arm == "mf").sum())

    promote(store, "mf")
    assert rollout(config) == rollout(config)
    assert champion(store) == 1
    after = served(config, range(3300))
    assert set(after.arm) == {"holdout", "mf"}
    assert set(during[during.arm == "holdout"].user_id) < set(after[after.arm == "holdout"].user_id)
    again = analyze(config)
    assert (again.stage, again.ledger) == ("test", found.ledger)

    later = outcomes(after, {"holdout": 10, "mf": 6}, "2026-03-09")
    holdout = analyze(project(pd.concat([test, later]), **settings))
    assert (holdout.stage, holdout.verdict, holdout.span[0].day) == ("holdout", "stop", 9)
    assert sum(arm.users for arm in holdout.arms.values()) == 3300
    assert holdout.arms["mf"].metrics["ctr"].diff == approx(-0.04, abs=2e-3)

    rollback(config, "the gain faded")
    assert (champion(store), set(served(config, range(99)).arm)) == (None, {"holdout", "rules"})
    for step, problem in ((rollback, "no rollout to undo"), (rollout, "was undone")):
        with pytest.raises(ConfigError, match=problem):
            step(config)
    history = online(store)
    mf, reading = history.tested[0], found.arms["mf"].metrics["ctr"]
    assert (mf.model, mf.version, mf.offline_lift, mf.verdict, mf.winner) == ("mf", 1, 0.25, "ship", True)
    assert (mf.online_lift, *mf.interval) == approx((reading.lift, *reading.interval))
    assert [(move.kind, move.reason) for move in history.moves] == [("rollback", "the gain faded"), ("rollout", None)]


def test_an_override_needs_a_reason_and_rollbacks_restore_each_champion(project, store, customers):
    promote(store, "mf")
    config = project(customers(500, rules=SAME, mf=SAME), top=MODELS, metrics=CTR)
    assert analyze(config).verdict == "continue"
    for reason in (None, " "):
        with pytest.raises(ConfigError, match="The verdict is continue"):
            rollout(config, "mf", reason)
    with pytest.raises(ConfigError, match="Shorten the reason"):
        rollout(config, "mf", "x" * 9000)
    assert champion(store) is None
    assert rollout(config, reason="a contract ends").reason == "a contract ends"

    promote(store, "mf")
    assert trials.start(config).versions == {"mf": 1, "mf-v2": 2}
    rollout(config, "MF-v2", "a new recipe")
    assert [champion(store), rollback(config).version, champion(store)] == [2, 1, 1]
    assert (rollback(config).arm, champion(store)) == ("rules", None)


def test_a_test_started_elsewhere_freezes_its_plan_at_the_first_look(project, store, customers):
    rows = customers(1000, control=SAME, b=BEST)
    first = analyze(project(rows.iloc[::2], metrics=CTR))
    second = analyze(config := project(rows, metrics=CTR, planned_users=2000))
    assert (second.trial, second.ledger.tuned_for, second.ledger.looks) == (first.trial, 1000, 2)
    assert "keeps its frozen planned_users" in second.reasons[-1]
    assert analyze(config).ledger == second.ledger
    with pytest.raises(ConfigError, match="b has no registered version"):
        rollout(config)


def test_lost_assignments_and_empty_outcomes_are_errors(project, store, customers):
    config = project(customers(10, control=SAME, b=BEST).head(0), metrics=CTR, weights={"control": 1, "b": 1})
    with pytest.raises(ValidationFailed, match="no rows"):
        analyze(config)
    served(config, range(20))
    shutil.rmtree(config.state / "ab")
    with pytest.raises(DataError, match="lists who was assigned"):
        analyze(config)


EXAMPLE = """
name: shop
ab:
  data: {path: outcomes/*.parquet, columns: {user_id: customer_id, arm: variant}}
  control: rules
  weights: {rules: 1, mf: 1, towers: 1}
  metrics:
    ctr:     {ratio: [clicks, impressions]}
    revenue: {mean: fees, covariate: fees_before}
    opt_out: {mean: opted_out}
  primary: ctr
  guardrails: [{metric: opt_out, max_rise: 0.5pp}]
  alpha: 0.05
  sequential: true
  planned_users: 60000
  holdout: 5%
"""


def test_the_commands_and_the_flow_on_a_full_section(tmp_path, store, customers, prefect_server, capsys, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_server)
    promote(store, "mf", "towers")
    rows = customers(15_000, rules=SAME, mf=BEST, towers=(0.2, 0.03))
    rows = pd.concat([rows, rows.head(1).assign(arm="mf")])
    (tmp_path / "outcomes").mkdir()
    rows.rename(columns={"user_id": "customer_id", "arm": "variant"}).to_parquet(tmp_path / "outcomes/1.parquet")
    (tmp_path / "recgate.yaml").write_text(EXAMPLE)
    (tmp_path / "users.csv").write_text("user_id\n007\n")
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr().out

    assert "60,000 users can detect a gain of" in run("ab plan")
    assert "shop-1 is running against rules" in run("ab start")
    run("rollout", status=2)
    found = json.loads(run("ab analyze --json"))
    assert (found["verdict"], found["winner"], found["srm_p"]) == ("ship", "mf", approx(1, abs=1e-3))
    assert {"value", "diff", "se", "lift", "interval", "p"} <= found["arms"]["mf"]["metrics"]["revenue"].keys()
    assert [finding["check"] for finding in found["findings"] if not finding["passed"]] == ["two_arms"]
    recorded = store.client.get_run(found["mlflow_run_id"]).data.metrics
    assert recorded["mf.ctr.lift"] == found["arms"]["mf"]["metrics"]["ctr"]["lift"]
    assert "now mf (version 1)" in run("rollout")
    run("ab assign --users users.csv -o arms.csv")
    assert (tmp_path / "arms.csv").read_text() == "user_id,arm\n007,mf\n"
    assert "now rules" in run("rollback")


RATES = {"holdout": 10, "rules": 10, "mf": 14, "mf-v2": 14, "towers": 14}


def first_test(project, store, **settings):
    """mf beats the rules in March 2026. Gives the rows and the settings."""
    promote(store, "mf")
    settings = {"top": MODELS, "metrics": CTR, **settings}
    rows = outcomes(served(project(**settings), range(3000)), RATES, "2026-03-01")
    assert analyze(project(rows, **settings)).winner == "mf"
    return rows, settings


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_new_version_does_not_ship_on_the_last_tests_rows(project, store, rewritten):
    rows, settings = first_test(project, store)
    promote(store, "mf")
    assert trials.start(project(**settings), new=True).versions == {"mf": 2}
    with pytest.raises(DataError, match="no outcomes yet but those from before"):
        analyze(project(rows if rewritten else None, **settings))
    assert analyze(project(since="2026-03-01", **settings)).winner == "mf"


def test_restating_a_test_keeps_its_rows(project, store):
    _, settings = first_test(project, store)
    trials.start(project(planned_days=8, **settings), new=True)
    assert analyze(project(planned_days=8, **settings)).winner == "mf"


@pytest.mark.parametrize("dated", [True, False])
def test_rows_from_before_the_assignment_are_no_part_of_the_test(project, store, dated):
    promote(store, "mf")
    settings = {"top": MODELS, "metrics": CTR, "data": "outcomes*.parquet"}
    unwanted = ["arm"] if dated else ["arm", "date"]
    old = outcomes(pd.DataFrame({"user_id": range(3000), "arm": "rules"}), RATES, "2026-02-01", 28)
    old = old.drop(columns=unwanted).astype({"user_id": str})
    new = outcomes(served(project(old, **settings), range(3000)), RATES, "2026-03-01").drop(columns=unwanted)
    found = analyze(
        project(pd.concat([old, new]), **settings) if dated else project(tables={"outcomes2": new}, **settings)
    )
    assert found.arms["mf"].metrics["ctr"].diff == approx(0.04, abs=2e-3)
    assert "are left out" in found.reasons[-1]


def test_since_says_where_a_test_begins_unless_an_earlier_one_read_those_days(project, store):
    rows, settings = first_test(project, store, since="2026-03-01")
    promote(store, "mf")
    trials.start(project(**settings), new=True)
    with pytest.raises(DataError, match="no outcomes yet but those from before"):
        analyze(project(**settings))

    rows["date"] += timedelta(days=90)  # the next test was served before `ab start`
    promote(store, "mf")
    trials.start(config := project(rows, **settings | {"since": "2026-05-01"}), new=True)
    assert analyze(config).profile.rows == len(rows)


def test_the_last_tests_summary_does_not_age_the_next(project, store):
    def summary(day):
        return {"s": {"date": day, "arm": ["control", "b"], "users": 50_000, "mean": [0.1, 0.12], "variance": 0.09}}

    settings = {"summary": "s.parquet", "metrics": ["y"], "weights": {"control": 1, "b": 1}}
    served(project(tables=summary("2026-01-01"), **settings), range(100))
    assert "This is day 1" in analyze(project(tables=summary("2026-03-01"), **settings)).reasons[0]


def test_a_plan_counts_the_assigned_only_with_their_own_outcomes(project, store):
    promote(store, "mf")
    settings = {"top": MODELS, "metrics": CTR, "lift": "10%", "holdout": 0}
    rows = outcomes(served(project(**settings), range(3000)), RATES, "2026-03-01")
    active = rows[rows.user_id.astype(int) < 2000]
    for data in (active, active.drop(columns="arm")):
        config = project(data.assign(clicks=data.clicks * (data.index % 2)), **settings)
        assert plan(config, assigned=trials.assigned_for_plan(config)).at_hand == 3000
    trials.start(config, new=True)
    served(config, range(9000))
    assert plan(config, assigned=trials.assigned_for_plan(config)).at_hand == len(active)


def test_a_rollback_ends_the_test_that_followed_the_rollout(project, store):
    _, settings = first_test(project, store)
    rollout(config := project(**settings))
    promote(store, "towers")
    assert trials.start(config).control == "mf"
    rollback(config)
    assert set(served(config, range(200)).arm) == {"rules", "holdout"}
    assert trials.start(config).control == "rules"
    assert set(served(config, range(200)).arm) == {"rules", "towers", "holdout"}


def test_a_stray_row_of_a_retired_arm_does_not_hide_a_harmful_rollout(project, store):
    rows, settings = first_test(project, store, holdout="10%")
    rollout(project(**settings))
    later = outcomes(served(project(**settings), range(3000)), {"holdout": 10, "mf": 6}, "2026-03-09")
    stray = later.tail(1).assign(arm="rules", date=later.date.max())
    found = analyze(project(pd.concat([rows, later, stray]), **settings))
    assert (found.stage, found.verdict) == ("holdout", "stop")


def test_rows_without_arms_belong_to_the_holdout_only_after_the_day_of_the_rollout(project, store):
    rows, settings = first_test(project, store, holdout="10%")
    day = rollout(project(**settings)).day
    rows = pd.concat([rows, rows.assign(date=rows.date + pd.Timedelta(days=8))]).drop(columns="arm")
    assert analyze(project(rows, **settings)).stage == "test"
    later = outcomes(served(project(**settings), range(3000)), {"holdout": 10, "mf": 6}, day + timedelta(1))
    found = analyze(project(pd.concat([rows, later.drop(columns="arm")]), **settings))
    assert (found.stage, found.verdict, found.span[0]) == ("holdout", "stop", day + timedelta(1))


def test_dropping_a_guardrail_after_a_look_makes_the_rollout_need_a_reason(project, store, customers):
    promote(store, "mf")
    settings = {"top": MODELS, "metrics": CTR | {"left": "opted_out"}}
    guarded = project(
        customers(rules=SAME, mf=(0.2, 0.05)), guardrails=[{"metric": "left", "max_rise": "1pp"}], **settings
    )
    assert analyze(guarded).verdict == "stop"
    config = project(**settings)
    assert "left rises by at most 1pp" in analyze(config).reasons[-1]
    with pytest.raises(ConfigError, match="rules have changed"):
        rollout(config)
    assert rollout(config, reason="opt-outs are counted twice in mf").version == 1


def test_a_test_from_elsewhere_pins_the_version_that_there_was_when_it_began(project, store, customers, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: pd.Timestamp("2026-02-20").timestamp())
        promote(store, "mf")
    promote(store, "mf")
    rows = customers(control=SAME, mf=BEST)
    config = project(
        rows.assign(date=pd.Timestamp("2026-03-01") + pd.to_timedelta(rows.index % 8, "D")), top=MODELS, metrics=CTR
    )
    assert analyze(config).control == "control"
    with pytest.raises(ConfigError, match="is not rolled out"):
        served(config, range(10))
    assert rollout(config).version == 1


def test_an_erased_user_is_neither_assigned_again_nor_counted(project, store):
    _, settings = first_test(project, store, holdout=0)
    erase(config := project(**settings), ["11"])
    assert "11" not in served(config, range(3000)).user_id.tolist()
    assert sum(arm.users for arm in analyze(config).arms.values()) == 2999


def test_the_logs_where_says_who_is_assigned_and_no_input_is_overwritten(project, store, tmp_path):
    log = {"user_id": ["a", "bot"], "item_id": "x", "timestamp": pd.Timestamp("2026-01-01")}
    logs = {"path": "log.parquet", "where": "user_id <> 'bot'"}
    config = project(tables={"log": log}, top={"logs": logs}, weights={"control": 1, "b": 1})
    assert pd.read_parquet(trials.assign(config).path).user_id.tolist() == ["a"]
    with pytest.raises(ConfigError, match="would be overwritten"):
        trials.assign(config, path=tmp_path / "log.parquet")
