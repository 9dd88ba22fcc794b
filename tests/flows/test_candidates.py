"""Every kind of model, through the whole flow."""

import runpy
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from projects import CUTOFF, ITEMS, taste_log

import recgate
from recgate.errors import ModelError, ServiceError
from recgate.models import lists
from recgate.night import answers
from recgate.tasks import step
from recgate.tracking import registry

EXAMPLE = Path(__file__).parents[2] / "examples" / "own-model" / "transitions.py"
USERS = [f"u{n:04}" for n in range(600)]
USER_VECTORS = np.eye(4)[np.arange(600) % 4]
ITEM_VECTORS = np.eye(4)[np.arange(40) // 10] * (20 - np.arange(40) % 10)[:, None]
LISTS = pd.DataFrame(
    {"user_id": np.repeat(USERS, 40), "item_id": ITEMS * 600, "score": (USER_VECTORS @ ITEM_VECTORS.T).ravel()}
)
DATED = {"trained_until": "2024-02-29"}
CLASSES = """
import numpy as np

class Taste:
    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, history):
        items = np.array([int(name[1:]) for name in history.items.text])
        self.users = self.sign * np.eye(4)[[int(name[1:]) % 4 for name in history.users.text]]
        self.items = np.eye(4)[items // 10] * (20 - items % 10)[:, None]
        history.matrix.data[:] = 0

class ByVectors(Taste):
    def vectors(self):
        return self.users, self.items

class ByScores(Taste):
    def score(self, users):
        return self.users[users] @ self.items.T

    def predict(self, users, items):
        return np.full(len(users), 3.0)

class ByLists(Taste):
    def recommend(self, users, k):
        return np.argsort(-self.users[users] @ self.items.T, kind="stable")[:, :k]

class Raises(ByVectors):
    def fit(self, history):
        raise KeyError("region")

class NotANumber(Taste):
    def score(self, users):
        return np.full((len(users), len(self.items)), np.nan)

class Repeats(Taste):
    def recommend(self, users, k):
        return [[1, 1]] * len(users)
"""


def python(name, **params):
    return {"kind": "python", "class": f"mine:{name}", "params": params}


@pytest.fixture
def project(project):
    (project.folder / "mine.py").write_text(CLASSES)
    project.table("lists.parquet", LISTS)
    return project


def test_the_same_model_brought_in_every_way_gets_the_same_numbers(project):
    class Logged(mlflow.pyfunc.PythonModel):
        def __init__(self, lists):
            self.lists = lists

        def predict(self, context, model_input: pd.DataFrame, params=None):
            return self.lists[self.lists.user_id.isin(model_input.user_id)]

    mlflow.pyfunc.save_model(project.folder / "logged", python_model=Logged(LISTS), pip_requirements=[])
    project.table("users.csv", pd.DataFrame(USER_VECTORS, columns=list("abcd")).assign(user_id=USERS))
    project.table("items.csv", pd.DataFrame(ITEM_VECTORS, columns=list("abcd"))[list("dcba")].assign(item_id=ITEMS))
    project.table("users.parquet", {"user_id": USERS, "vector": list(USER_VECTORS)})
    project.table("items.parquet", {"item_id": ITEMS, "vector": list(ITEM_VECTORS)})
    project.table("eligible.csv", LISTS.sample(frac=0.8, random_state=0))
    models = {
        "lists": {"kind": "lists", "path": "lists.parquet", **DATED},
        "wide": {"kind": "embeddings", "users": "users.csv", "items": "items.csv", **DATED},
        "nested": {"kind": "embeddings", "users": "users.parquet", "items": "items.parquet", **DATED},
        "logged": {"kind": "mlflow", "uri": "logged", **DATED},
        **{name: python(name) for name in ("ByVectors", "ByScores", "ByLists")},
    }
    night = project.write(models=models, ties="first", eligible="eligible.csv").run()
    assert night.failed == []
    assert night.metrics["ByScores"].pop("rmse") == night.metrics["ByScores"].pop("mae") == 3 - 1
    assert all(own == night.metrics["lists"] for own in night.metrics.values())
    assert night.metrics["lists"]["ndcg@10"] > 0.4
    assert any("not eligible" in note for note in night.evaluation.scores["lists"].notes)


def test_changing_rows_from_the_cutoff_on_changes_no_model(project, monkeypatch):
    shutil.copy(EXAMPLE, project.folder)
    models = {kind: {"kind": kind} for kind in ("random", "popularity", "als", "ease", "item_knn")}
    models["towers"] = {"kind": "two_tower", "steps": 30}
    models["recent"] = {"kind": "popularity", "window": "1 week"}
    models["own"] = {"kind": "python", "class": "transitions:Transitions"}
    real, ranked = answers.Ranker.fit, []

    def spy(recipe, past):
        ranker = real(recipe, past)
        ranked.append(past.history.items.text[ranker.lists(np.arange(past.warm_users), past.offer, 10)].tolist())
        return ranker

    monkeypatch.setattr(answers.Ranker, "fit", spy)
    log, other = (
        taste_log(),
        taste_log(700, seed=1).replace({"item_id": {"i00": "brand-new"}, "user_id": {"u0000": "a-newcomer"}}),
    )
    options = {"models": models, "split": {"cutoff": "2024-03-01", "cold_users": True}}
    first = project.write(log, **options).run(as_of="2024-04-01")
    second = project.write(pd.concat([other[other.timestamp >= CUTOFF], log[log.timestamp < CUTOFF]]), **options).run(
        as_of="2024-04-01"
    )
    assert (first.failed, len(ranked)) == ([], 2 * len(models))
    assert ranked[: len(models)] == ranked[len(models) :]
    assert first.metrics != second.metrics
    assert ranked[1] != ranked[6]  # the recency window counts


def test_a_failing_candidate_is_invalid_and_the_others_are_still_promoted(project):
    project.table("strangers.csv", {"user_id": ["x"], "item_id": ["y"], "rank": [1]})
    models = {
        "popular": {"kind": "popularity"},
        **{name: python(name) for name in ("Raises", "NotANumber", "Repeats", "Absent", "ByVectors")},
    }
    models |= {
        "strangers": {"kind": "lists", "path": "strangers.csv", **DATED},
        "undated": {"kind": "lists", "path": "lists.parquet"},
    }
    status, found = project.write(models=models).cli("run")
    assert (status, found["promoted"]) == (4, ["ByVectors"])
    words = {
        "Raises": "KeyError: 'region' (mine.py",
        "NotANumber": "NaN",
        "Repeats": "twice",
        "Absent": "has no",
        "strangers": "Check its ids",
        "undated": "trained_until",
    }
    for name, text in words.items():
        assert found["models"][name]["verdict"] == "invalid"
        assert text in found["models"][name]["reasons"][0]
        assert project.store.client.get_run(found["models"][name]["mlflow_run_id"]).data.tags["verdict"] == "invalid"


def test_if_the_champion_fails_nobody_is_promoted(project):
    status, found = project.write(models={"old": python("Raises"), "new": python("ByVectors")}).cli("run")
    assert (status, found["promoted"], found["models"]["new"]["verdict"]) == (4, [], "inconclusive")


def test_a_model_that_has_seen_the_test_window_is_invalid(project):
    until = {"before": "2024-02-29", "that_day": "2024-03-01", "on_the_dot": "2024-03-01 00:00"}
    models = {name: {"kind": "lists", "path": "lists.parquet", "trained_until": day} for name, day in until.items()}
    project.table("dated.parquet", LISTS.assign(generated_at="2024-02-28"))
    night = project.write(models=models | {"dated": models["that_day"] | {"path": "dated.parquet"}}).run()
    assert [decision.verdict for decision in night.decisions.values()] == ["champion", "invalid", "reject", "invalid"]
    assert night.failed == []


def test_a_stale_champion_proves_nothing_under_leave_one_out(project):
    project.table("old.parquet", LISTS.assign(score=-LISTS.score, generated_at="2023-01-01"))
    models = {"old": {"kind": "lists", "path": "old.parquet"}, "new": python("ByVectors")}
    decision = project.write(models=models, split={"kind": "leave_one_out"}).run().decisions["new"]
    assert decision.verdict == "inconclusive"
    assert any("only show its age" in reason for reason in decision.reasons)


def test_the_newest_snapshot_before_a_moving_cutoff_is_used_and_a_stale_one_proves_nothing(project):
    snapshots = [LISTS.assign(score=-LISTS.score, generated_at="2024-02-28"), LISTS.assign(generated_at="2024-03-15")]
    project.table("dated.parquet", pd.concat(snapshots))
    project.write(
        models={"old": {"kind": "lists", "path": "dated.parquet"}, "new": python("ByVectors")},
        split={"test": "2 weeks"},
    )
    ends = ("2024-03-10", "2024-03-15", "2024-03-29 12:00", "2024-03-30")
    verdicts = [[d.verdict for d in project.run(as_of=end).decisions.values()] for end in ends]
    assert verdicts == [
        ["invalid", "inconclusive"],
        ["champion", "promote"],
        ["champion", "inconclusive"],
        ["champion", "reject"],
    ]


@pytest.mark.parametrize("pause", ["1s", "20min"])
def test_a_snapshot_that_was_stamped_as_it_was_written_is_used_whole(project, pause):
    stamps = pd.Timestamp("2024-02-28 02:00") + pd.Timedelta(pause) * (np.arange(len(LISTS)) // 2000)
    older = LISTS.assign(score=-LISTS.score, generated_at=pd.Timestamp("2024-02-28 01:00"))
    project.table("dated.parquet", pd.concat([older, LISTS.assign(generated_at=stamps)]))
    night = project.write(models={"old": {"kind": "lists", "path": "dated.parquet"}, "new": python("ByVectors")}).run()
    assert night.metrics["old"] == night.metrics["new"]


def test_a_winner_whose_refit_answers_nobody_is_invalid_and_the_other_is_registered(project):
    snapshots = [
        LISTS.assign(generated_at="2024-02-28"),
        LISTS.assign(item_id="x" + LISTS.item_id, generated_at="2024-04-01"),
    ]
    project.table("dated.parquet", pd.concat(snapshots))
    models = {"popular": {"kind": "popularity"}, "dated": {"kind": "lists", "path": "dated.parquet"}}
    night = project.write(models=models | {"own": python("ByVectors")}).run()
    assert (night.failed, night.promoted, night.versions) == (["dated"], ["own"], {"own": 1})
    assert "refitting it on the whole log failed" in night.report.read_text()


def test_a_models_source_is_tried_again_before_the_model_is_invalid(project, monkeypatch):
    real, outages = lists.read_lists, [ServiceError("The store did not answer.")] * 3

    def unsteady(*arguments):
        if outages:
            raise outages.pop()
        return real(*arguments)

    monkeypatch.setattr(lists, "read_lists", unsteady)
    monkeypatch.setattr(step, "RETRY_DELAYS", [0.01])
    table = {"kind": "lists", "path": "lists.parquet", **DATED}
    assert project.write(models={"down": table, "back": table}).run().failed == ["down"]


def test_the_champion_is_refitted_from_its_recipe_and_changed_code_is_a_candidate(project):
    models = {"popular": {"kind": "popularity"}, "own": python("ByVectors")}
    first = project.write(models=models).run()
    registry.point(project.store, "champion", registry.version(project.store, 1))
    assert project.run().decisions["own"].verdict == "champion"
    (project.folder / "mine.py").write_text(CLASSES.replace("self.sign *", "-self.sign *"))
    night = project.run()
    assert {name: d.verdict for name, d in night.decisions.items()} == {
        "own-v1": "champion",
        "popular": "reject",
        "own": "reject",
    }
    assert night.metrics["own-v1"] == first.metrics["own"]


def test_the_worked_example_conforms():
    assert recgate.check_model(runpy.run_path(EXAMPLE)["Transitions"]) is None


@pytest.mark.parametrize(
    ("score", "words"),
    [
        (lambda self, users: np.random.default_rng(0).random((len(users), 40)), "who else is asked"),
        (lambda self, users: self.unseeded[users], "Seed the model"),
        (lambda self, users: np.ones((len(users), 3)), "shape"),
    ],
)
def test_the_conformance_check_catches_common_faults(score, words):
    def fit(self, history):
        self.unseeded = np.random.default_rng().random(history.matrix.shape)

    with pytest.raises(ModelError, match=words):
        recgate.check_model(type("Faulty", (), {"fit": fit, "score": score}))
