import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import recgate
from recgate.cli import main
from recgate.errors import ConfigError, DataError
from recgate.reading import Table

RNG = np.random.default_rng(0)
TRUTH = pd.DataFrame({"user_id": np.arange(300), "item_id": RNG.integers(0, 12, 300)})
A, B = (
    pd.DataFrame(
        {"user_id": np.arange(300).repeat(12), "item_id": np.tile(np.arange(12), 300), "score": RNG.random(3600)}
    )
    for _ in range(2)
)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"truth": TRUTH, "a": A, "b": B}.items():
        table.to_csv(f"{name}.csv", index=False)


@pytest.mark.parametrize(
    "form", [pl.from_pandas, pa.table, lambda table: table.astype({"item_id": str}), lambda _: "a.csv"]
)
def test_every_form_of_table_gives_the_same_result(files, form):
    expected = recgate.evaluate(TRUTH, A, "ndcg@5")
    assert recgate.evaluate(TRUTH, form(A), "ndcg@5").metrics == pytest.approx(expected.metrics)


def test_an_id_with_leading_zeros_is_not_the_number():
    recs = pd.DataFrame({"user_id": ["7", "7"], "item_id": ["007", "7"], "rank": [1, 2]})
    assert recgate.evaluate(pd.DataFrame({"user_id": [7], "item_id": [7]}), recs, "mrr@2").metrics == {"mrr@2": 1 / 2}


def test_score_compares_models_by_the_paired_t_test(files, capsys):
    arguments = "score --truth truth.csv --recs a.csv --recs b.csv -m ndcg@5 --per-user users.parquet --json"
    assert main(arguments.split()) == 0
    found = json.loads(capsys.readouterr().out)
    a, b = (rows["ndcg@5"] for _, rows in pd.read_parquet("users.parquet").groupby("model"))
    assert found["users"] == 300
    assert found["models"]["a"]["metrics"] == pytest.approx({"ndcg@5": a.mean()})
    assert found["models"]["a"]["intervals"]["ndcg@5"] == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())
    assert found["models"]["b"]["against_first"]["ndcg@5"]["p"] == pytest.approx(stats.ttest_rel(a, b).pvalue)


def test_slices_give_each_groups_mean_with_the_gap_and_ratio():
    users = pd.DataFrame({"user_id": np.arange(290), "region": np.where(np.arange(290) % 3, "north", "south")})
    found = recgate.evaluate(TRUTH, A, "ndcg@5", users=users, slices=["region"])
    region = users.region.reindex(found.per_user.user_id.astype(int)).fillna("(missing)").to_numpy()
    means, sliced = found.per_user["ndcg@5"].groupby(region).mean(), found.slices["region"]["ndcg@5"]
    assert {group.label: group.mean.value for group in sliced.groups} == pytest.approx(means.to_dict())
    assert (sliced.gap, sliced.ratio) == pytest.approx((means.max() - means.min(), means.min() / means.max()))
    assert "south" in repr(found)


def test_score_imports_no_framework_and_compiles_nothing(files):
    code = """import sys; from recgate.cli import main
main("score --truth truth.csv --recs a.csv".split()); print(*sys.modules)"""
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "ndcg@10" in words
    assert not {"prefect", "mlflow", "great_expectations", "numba", "jax", "pandas"} & set(words)


def test_a_truth_of_labels_is_not_taken_for_all_relevant():
    labelled = A.assign(label=A.score > 0.8).drop(columns="score")
    with pytest.raises(DataError, match=r"the truth frame, row \d+: label is 0.*Rename label to relevance"):
        recgate.evaluate(labelled, A, "ndcg@5")
    assert recgate.evaluate(labelled[labelled.label], A, "hit_rate@1").metrics == {"hit_rate@1": 1}
    with pytest.raises(ConfigError, match="relevance column"):
        recgate.evaluate(TRUTH.assign(rating=4), A, "rmse")


def test_ids_that_are_spelled_differently_do_not_pass_for_misses():
    with pytest.raises(DataError, match="spell 12 items differently"):
        recgate.evaluate(
            TRUTH.assign(item_id=TRUTH.item_id.add(1).map("{:04}".format)), A.assign(item_id=A.item_id + 1), "ndcg"
        )
    with pytest.raises(DataError, match="holds lists"):
        recgate.evaluate(TRUTH.groupby("user_id", as_index=False).agg(list), A, "ndcg")
    assert "such as 0 and i0" in repr(recgate.evaluate(TRUTH.assign(item_id="i0"), A, "ndcg"))


def test_ranks_that_run_against_the_scores_are_refused():
    scores = A.groupby("user_id").score
    with pytest.raises(DataError, match="lowest score"):
        recgate.evaluate(TRUTH, A.assign(rank=scores.rank()), "ndcg")
    ranked = A.assign(rank=scores.rank(ascending=False))
    assert recgate.evaluate(TRUTH, ranked, "ndcg").metrics == recgate.evaluate(TRUTH, A, "ndcg").metrics


def test_a_title_is_no_feature():
    items = pd.DataFrame({"item_id": range(90), "title": [f"Film {n}" for n in range(90)], "genre": [*"abc"] * 30})
    found = [
        recgate.evaluate(TRUTH, A, "diversity@5,calibration@5", TRUTH, own)
        for own in (items, items.drop(columns="title"), items.rename_axis("row").iloc[:42], items.iloc[:42])
    ]
    assert (found[0].metrics, found[2].metrics) == (found[1].metrics, found[3].metrics)


def test_a_category_is_a_feature_however_rarely_it_is_shared():
    items = pd.DataFrame({"item_id": range(200), "category": ["hit"] * 5 + [f"c{n}" for n in range(195)]})
    assert recgate.evaluate(TRUTH, A[A.item_id < 5], "diversity@5", TRUTH, items).metrics["diversity@5"] < 1e-6


def test_a_mapped_column_is_not_taken_for_a_label(tmp_path):
    TRUTH[["user_id", "item_id"]].set_axis(["source", "target"], axis=1).to_csv(tmp_path / "t.csv", index=False)
    edges = Table(path=str(tmp_path / "t.csv"), columns={"user_id": "source", "item_id": "target"})
    assert recgate.evaluate(edges, A, "recall").metrics == recgate.evaluate(TRUTH, A, "recall").metrics


def test_identical_short_lists_are_not_personal():
    assert recgate.evaluate(TRUTH, A[A.item_id < 5], "personalization@10").metrics == {"personalization@10": 0}


def test_frames_as_pandas_leaves_them():
    recs = A.assign(score=np.zeros(len(A), int).astype(object), band=pd.cut(A.score, 3)).set_index("user_id")
    recs = pd.concat([recs, TRUTH.assign(item_id=99, score=-1).set_index("user_id")])
    recs.iloc[-2, recs.columns.get_loc("score")] = 0.4
    found = recgate.compare(TRUTH.assign(item_id=99), {64: recs}, "hit_rate@1", seed=np.int64(3))
    assert found.models["64"].metrics == {"hit_rate@1": 1 / 300}


def test_two_lambdas_are_not_taken_for_one():
    with pytest.raises(ConfigError, match="Two metrics"):
        recgate.evaluate(TRUTH, A, [lambda top: top.hits[:, 0], lambda top: top.hits[:, 1]])


def test_the_per_user_table_overwrites_no_input(files):
    A.to_parquet("a.parquet")
    assert main(["score", "--truth", "truth.csv", "--recs", "a.parquet", "--per-user", "./a.parquet"]) == 2
    assert pd.read_parquet("a.parquet").equals(A)
