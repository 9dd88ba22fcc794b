import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from projects import CUTOFF, ITEMS, Project, taste_log

from recgate.tracking import registry
from recgate.tracking.store import key

EXAMPLES = Path(__file__).parents[2] / "examples"
METRICS = ("precision", "recall", "ndcg", "map", "mrr", "hit_rate", "coverage")
PUBLIC = {
    "online-retail": (
        (266_518, 131_406, 1768, 3508),
        (0.040667, 0.016798, 0.043333, 0.016259, 0.105325, 0.284502, 0.019384),
    ),
    "movietweetings": (
        (80_470, 19_530, 3839, 9448),
        (0.028158, 0.085695, 0.052165, 0.025826, 0.063734, 0.214379, 0.003281),
    ),
}


def aliases(project):
    return {alias: (version.model, version.number) for alias, version in registry.aliases(project.store).items()}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_logs_give_the_independent_figures_and_mlflow_holds_them(project, public_data, name):
    for file in (public_data / name).iterdir():
        (project.folder / file.name).symlink_to(file)
    shutil.copy(EXAMPLES / f"{name}.yaml", project.folder / "recgate.yaml")
    status, found = project.cli("run")
    (window,), (counts, figures) = found["windows"], PUBLIC[name]
    assert (status, window["history_rows"], window["test_rows"], found["users"], window["catalogue"]) == (0, *counts)
    assert [found["models"]["popular"]["metrics"][f"{m}@10"] for m in METRICS] == pytest.approx(figures, abs=5e-7)
    assert (found["models"]["mf"]["verdict"], found["promoted"]) == ("promote", ["mf"])
    for model in found["models"].values():
        run = project.store.client.get_run(model["mlflow_run_id"])
        assert {m: run.data.metrics[key(m)] for m in model["metrics"]} == model["metrics"]
        assert run.data.tags["mlflow.parentRunId"] == found["mlflow_run_id"]
        assert run.inputs.dataset_inputs[0].dataset.digest == found["log"]["fingerprint"]


def test_the_movielens_example_runs_on_files_of_that_layout(project):
    log = taste_log()
    ratings = {"userId": log.user_id.str[1:].astype(int), "movieId": log.item_id.str[1:].astype(int), "rating": 4.5}
    project.table("ratings.csv", ratings | {"timestamp": log.timestamp.astype("datetime64[s]").astype(int)})
    project.table("movies.csv", {"movieId": range(40), "title": "A, B (1999)", "genres": ["Comedy|Drama", "War"] * 20})
    shutil.copy(EXAMPLES / "movielens.yaml", project.folder / "recgate.yaml")
    assert 0 < project.run().metrics["neighbours"]["diversity@10"] < 1


def test_a_night_is_tracked_searchable_replayable_and_repeatable(project):
    first = project.write().run()
    store = project.store
    (run,) = store.client.search_runs(
        [store.experiment],
        f"tags.verdict = 'promote' and tags.candidate = 'mf' and tags.night = '{first.evaluation.occasion.date}'",
    )
    assert (run.data.params["kind"], run.data.params["factors"]) == ("als", "4")
    per_user = pd.read_parquet(
        store.client.download_artifacts(run.info.run_id, "per_user.parquet", str(project.folder))
    )
    assert (len(per_user), per_user["ndcg@10"].mean()) == (first.users, pytest.approx(first.metrics["mf"]["ndcg@10"]))
    assert store.text(first.run_id, "report.html") == first.report.read_text()
    status, replayed = project.cli("replay")
    recorded = json.loads(store.text(first.run_id, "decision.json"))["decisions"]
    assert (status, replayed["replayed"]) == (0, recorded)

    project.table("log.csv", taste_log().sample(frac=1, random_state=0))  # the same rows, unsorted
    again = project.run()
    assert (again.decisions, again.metrics) == (first.decisions, first.metrics)
    assert aliases(project) == {"challenger": ("mf", 1)}
    assert len(store.client.search_model_versions()) == 1


def test_the_ledger_spends_on_new_evidence_alone_and_survives_retraining_and_deleted_runs(project):
    def look(seed, factors=4):
        night = project.write(
            taste_log(seed=seed),
            models={"popular": {"kind": "popularity"}, "mf": {"kind": "als", "factors": factors}},
            gate={"min_lift": "500%"},
        ).run()
        project.store.client.delete_run(night.run_ids["mf"])
        return night.decisions["mf"].look, night.decisions["mf"].alpha

    assert [look(0), look(1), look(0), look(1, factors=5)] == [
        (1, 0.05 / 2),
        (2, 0.05 / 6),
        (1, 0.05 / 2),
        (3, 0.05 / 12),
    ]


def test_the_registered_model_serves_the_refit_in_a_process_without_recgate(project):
    log = taste_log()
    project.write(
        log,
        models={"chance": {"kind": "random"}, "popular": {"kind": "popularity"}},
        ties="first",
        gate={"min_lift": "-50%"},
    ).run()
    moved = Project(Path(shutil.move(project.folder, f"{project.folder}-moved")))
    assert aliases(moved) == {"challenger": ("popular", 1)}
    code = """import sys; sys.modules["recgate"] = None
import mlflow, pandas as pd
mlflow.set_tracking_uri("sqlite:///.recgate/mlflow.db")
model = mlflow.pyfunc.load_model("models:/shop@challenger")
print(model.predict(pd.DataFrame({"user_id": ["u0007", "stranger"]})).to_json())"""
    done = subprocess.run([sys.executable, "-c", code], cwd=moved.folder, capture_output=True, text=True, check=True)
    served = pd.DataFrame(json.loads(done.stdout)).groupby("user_id").item_id.agg(list)
    order = list(log.groupby("item_id").user_id.nunique().sort_values(ascending=False, kind="stable").index)
    held = set(log.item_id[log.user_id == "u0007"])
    assert served.to_dict() == {"u0007": [item for item in order if item not in held][:10], "stranger": order[:10]}


def test_bad_data_stops_the_night_with_a_report_and_promotes_nothing(project):
    log = taste_log().astype(str)
    log.loc[3, "timestamp"] = "soon"
    status, found = project.write(log).cli("run")
    assert status == 3
    assert all(words in found["error"] for words in ("timestamp", "row 5", "soon"))
    assert "soon" in Path(found["report"]).read_text()
    assert aliases(project) == {}
    assert project.cli("history")[1]["nights"][0]["stopped"] == "validation"


def test_require_promotion_and_an_override_with_its_reason(project):
    assert project.write(gate={"min_lift": "500%"}).cli("run", "--require-promotion")[0] == 1
    assert project.cli("override", "--promote", "mf", "--reason", " ")[0] == 2
    assert project.cli("override", "--promote", "mf", "--reason", "cheaper to serve")[0] == 0
    assert aliases(project) == {"challenger": ("mf", 1)}
    model = project.cli("history")[1]["nights"][-1]["models"]["mf"]
    assert (model["verdict"], model["override"]) == ("promote", "cheaper to serve")
    project.cli("override", "--reject", "mf", "--reason", "legal says no")
    assert aliases(project) == {}


def test_a_backfill_sees_nothing_later_and_moves_no_alias(project):
    log = taste_log()
    night = project.write(log).run(as_of="2024-03-20")
    assert (night.promoted, aliases(project)) == (["mf"], {})
    assert project.write(log[log.timestamp < "2024-03-20"]).run().metrics == night.metrics


def test_a_backtest_has_one_row_a_user_and_each_windows_result(project):
    _, found = project.write(split={"test": "2 weeks", "windows": 2}).cli("run", "--as-of", "2024-03-29")
    project.write(split={"test": "2 weeks"})
    nights = [project.run(as_of=end) for end in ("2024-03-15", "2024-03-29")]
    assert found["models"]["mf"]["windows"] == [night.metrics["mf"] for night in nights]
    rows = pd.concat(
        pd.Series(n.evaluation.scores["mf"].measurements.per_user["ndcg@10"], n.evaluation.population.users.text)
        for n in nights
    )
    assert found["users"] == rows.index.nunique() < len(rows)
    assert found["models"]["mf"]["metrics"]["ndcg@10"] == pytest.approx(rows.groupby(level=0).mean().mean())


def test_more_negatives_than_items_is_the_full_ranking_and_fewer_flatter(project):
    models = {"popular": {"kind": "popularity"}}
    full = project.write(models=models, split={"cutoff": "2024-03-01", "negatives": 99}).run()
    assert full.metrics["popular"]["sampled_ndcg@10"] == full.metrics["popular"]["ndcg@10"]
    assert "full ranking" in full.evaluation.notes[0]
    few = project.write(models=models, split={"cutoff": "2024-03-01", "negatives": 5}).run().metrics["popular"]
    assert few["sampled_ndcg@10"] > 1.5 * few["ndcg@10"]


def test_the_run_says_when_sampling_would_reverse_the_models(project):
    """`steady` has every target 4th; `bold` has 30% of them 1st and the rest last."""
    users = [f"u{n}" for n in range(200)]
    filler = [("other", item, "2024-01-01") for item in ITEMS]
    rows = [(user, item, day) for user in users for item, day in (("i39", "2024-01-01"), ("i00", "2024-03-02"))]

    def lists(places):
        return [
            {"user_id": u, "item_id": item, "rank": place if item == "i00" else n}
            for u, place in zip(users, places, strict=True)
            for n, item in enumerate(ITEMS[:39])
        ]

    project.table("steady.csv", lists([3.5] * 200))
    project.table("bold.csv", lists([0] * 60 + [99] * 140))
    project.table("negatives.csv", {"user_id": users, "item_id": "i20"})
    night = project.write(
        pd.DataFrame(rows + filler, columns=["user_id", "item_id", "timestamp"]),
        models={
            name: {"kind": "lists", "path": f"{name}.csv", "trained_until": "2024-02-29"} for name in ("bold", "steady")
        },
        split={"cutoff": "2024-03-01", "negatives": "negatives.csv"},
        metrics=["hit_rate@1"],
        gate={"metric": "hit_rate@1"},
    ).run()
    assert night.metrics == {
        "bold": {"hit_rate@1": 0.3, "sampled_hit_rate@1": 0.3},
        "steady": {"hit_rate@1": 0, "sampled_hit_rate@1": 1},
    }
    assert "sampled_hit_rate@1 gives steady > bold" in night.evaluation.notes[-1]


def test_cold_users_are_answered_by_popularity_and_counted_for_als(project):
    log = pd.concat([taste_log(), pd.DataFrame({"user_id": ["new"], "item_id": ["i00"], "timestamp": [CUTOFF]})])
    found = project.write(log, split={"cutoff": "2024-03-01", "cold_users": True}).cli("run", "--as-of", "2024-04-01")[
        1
    ]
    cold = {
        name: model["slices"]["activity"]["ndcg@10"]["groups"]["no history"] for name, model in found["models"].items()
    }
    assert cold["popular"]["value"] > cold["mf"]["value"] == 0
    assert found["models"]["mf"]["notes"] == [f"{cold['mf']['users']} users are unanswered."]


def test_own_metrics_and_slices_gate_from_the_config(project):
    (project.folder / "mine.py").write_text("def first_hit(top):\n    return top.hits[:, 0]\n")
    project.table("users.csv", {"user_id": [f"u{n:04}" for n in range(600)], "region": ["north", "south"] * 300})
    gate = {"metric": "mine:first_hit@3", "guardrails": [{"metric": "NDCG@10", "by": "region", "min": 0.99}]}
    night = project.write(users="users.csv", metrics=["precision@1"], gate=gate).run()
    assert night.metrics["mf"]["first_hit@3"] == night.metrics["mf"]["precision@1"]
    assert "broken (in north, south)" in night.decisions["mf"].reasons[0]
    assert project.cli("replay")[0] == 0


def test_impressions_add_the_corrected_metric_and_off_policy_rates(project):
    rng = np.random.default_rng(0)
    shown = {"user_id": [f"u{n:04}" for n in rng.integers(0, 600, 30_000)], "item_id": rng.choice(ITEMS, 30_000)}
    more = {"position": rng.integers(1, 4, 30_000), "click": rng.random(30_000) < 0.1, "propensity": 1 / 40}
    project.table("shown.parquet", shown | more | {"timestamp": pd.Timestamp("2024-03-10")})
    found = project.write(
        impressions={"path": "shown.parquet", "attention": [1, 0.5, 0.3]}, gate={"metric": "debiased_dcg@3"}
    ).cli("run")[1]
    low, high = found["models"]["mf"]["off_policy"]["snips"]["interval"]
    assert low < 0.1 < high
    assert found["models"]["mf"]["reasons"][0].startswith("debiased_dcg@3")


def test_old_nights_lose_their_bulky_files_but_keep_their_verdicts_and_needed_versions(project):
    state = project.folder / ".recgate"
    for seed in range(3):
        for path in state.rglob("*") if seed == 2 else ():
            os.utime(path, (time.time() - 31 * 86400,) * 2)
        latest = project.write(taste_log(seed=seed)).run()
        registry.point(project.store, "pinned", registry.version(project.store, 1))
    assert sorted(version.version for version in project.store.client.search_model_versions()) == [1, 3]
    assert list((state / "reports").iterdir()) == [latest.report]
    names = ("per_user.parquet", "report.html", "MLmodel", "decision.json")
    assert [len(list(state.rglob(name))) for name in names] == [2, 1, 2, 3]


def test_a_change_in_todays_eligibility_makes_a_new_version(project):
    pairs = pd.MultiIndex.from_product([taste_log().user_id.unique(), ITEMS], names=["user_id", "item_id"])
    for until, version in ((None, 1), ("2024-06-01", 2)):
        rows = pairs.to_frame(index=False)
        project.table("eligible.csv", rows.assign(valid_until=np.where(rows.item_id == "i05", until, None)))
        assert project.write(eligible="eligible.csv").run().versions == {"mf": version}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"metrcs": []}, "Did you mean 'metrics'"),
        ({"models": {"mf": {"kind": "als", "factor": 4}}}, "models.mf: unknown key 'factor'. Did you mean 'factors'"),
        ({"models": {"mf": {"kind": "asl"}}}, "Did you mean 'als'"),
        ({"gate": {"champion": "populr"}}, "Did you mean 'popular'"),
        ({"gate": {"metric": "coverage@10"}}, "no value for each user"),
        ({"gate": {"min_lift": "lots"}}, "gate.min_lift: 'lots' is no margin"),
        ({"split": {"test": "2 m"}}, "no length of time"),
        ({"timezone": "Asia/Ho Chi Minh"}, "Asia/Ho_Chi_Minh"),
        ({"metrics": ["calibration@5"]}, "needs a category"),
        ({"gate": {"guardrails": [{"metric": "recall@5", "max_drop": 5}]}}, "Add % or pp"),
        ({"logs": None}, "needs the section logs"),
    ],
)
def test_a_wrong_config_exits_with_2_and_says_what_to_do(project, change, words):
    status, found = project.write(taste_log(20), **change).cli("run")
    assert status == 2
    assert words in found["error"]


def test_an_erased_user_is_in_no_table_of_the_project_and_stays_out(project):
    def holders():
        tables = (project.folder / ".recgate").rglob("*.parquet")
        return sorted(file.name for file in tables if "u0007" in set(pd.read_parquet(file).iloc[:, 0]))

    project.table("users.csv", {"user_id": ["u0007"]})
    project.write(users="users.csv").run()
    assert holders() == ["per_user.parquet", "per_user.parquet", "users.parquet"]
    assert project.cli("erase", "u0007", "--config")[0] == project.cli("replay")[0] == 0
    assert project.run().versions == {"mf": 2}
    assert holders() == []
