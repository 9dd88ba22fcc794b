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
