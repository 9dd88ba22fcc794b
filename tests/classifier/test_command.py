import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import ttest_rel
from statsmodels.stats.multitest import multipletests

from recgate.cli import main

TICKETS = Path(__file__).parents[2] / "examples/tickets"
BOTH = [str(TICKETS / "keywords.csv"), str(TICKETS / "embeddings.csv")]
OPTIONS = ["--label", "queue", "--id", "ticket", "-k", "2"]
CASE = "y,billing,bug,question\nbilling,.8,.1,.1\nquestion,.6,.1,.3\nbug,.1,.7,.2\nquestion,.6,.3,.1\n"


@pytest.fixture
def topk(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **files):
        for name, text in files.items():
            Path(f"{name}.csv").write_text(text)
        assert main(["topk", *(f"{name}.csv" for name in files), *arguments, "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


def hits(path, k):
    tickets = pd.read_csv(path, index_col=["ticket", "queue"])
    return np.array([queue in row.nlargest(k, keep="last") for (_, queue), row in tickets.iterrows()], float)


def test_the_worked_case(topk):
    found = topk("--label", "y", "-k", "2", "-k", "3", a=CASE)
    assert (found["samples"], found["classes"]) == (4, 3)
    assert found["metrics"] == {"accuracy@1": 0.5, "accuracy@2": 0.75, "accuracy@3": 1}
    assert found["errors"]["accuracy@2"][2] == {"label": "question", "samples": 2, "errors": 1}
    assert found["notes"] == ["k = 3 covers every class, so it says nothing."]


def test_classes_come_from_the_columns_and_keep_their_spelling(topk):
    found = topk("--label", "y", "-k", "1", a="y,007,7,never\n007,.3,.2,.5\n7,.1,.8,.1\n")
    assert (found["classes"], found["metrics"]) == (3, {"accuracy@1": 0.5})


def test_a_lone_column_scores_the_class_that_names_it(topk):
    found = topk("--label", "y", "-k", "1", a="y,ham\nham,.9\nspam,.1\nspam,.5\nham,.2\n")
    assert found["metrics"] == {"accuracy@1": 0.75}


def test_files_are_paired_by_id_and_compared_by_the_t_test(topk):
    shuffled = pd.read_csv(BOTH[1]).sample(frac=1, random_state=0)
    shuffled.to_parquet("new.parquet", index=False)
    found = topk(BOTH[0], "new.parquet", *OPTIONS)["models"]["new"]["versus_first"]
    tests = [ttest_rel(hits(BOTH[1], k), hits(BOTH[0], k)) for k in (1, 2)]
    assert found["accuracy@2"]["interval"] == pytest.approx(list(tests[1].confidence_interval()))
    adjusted = multipletests([test.pvalue for test in tests], method="holm")[1]
    assert [test["p"] for test in found.values()] == pytest.approx(list(adjusted))


def test_a_weighted_comparison_has_the_sandwich_standard_error(topk):
    weights = np.random.default_rng(0).exponential(size=200)
    files = {name: pd.read_csv(p).assign(w=weights).to_csv(index=False) for name, p in zip("ab", BOTH, strict=True)}
    found = topk(*OPTIONS, "--weight", "w", **files)["models"]["b"]["versus_first"]["accuracy@1"]
    fit = sm.WLS(hits(BOTH[1], 1) - hits(BOTH[0], 1), np.ones(200), weights).fit(cov_type="HC1", use_t=True)
    assert found["interval"] == pytest.approx(list(fit.conf_int()[0]))


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a": CASE, "b": CASE.replace("\nbug", "\nbilling")}, [], "of sample 3"),
        ({"a": CASE, "b": CASE + "bug,1,0,0\n"}, [], "4 and 5 samples"),
        ({"a": "n,y,p,q\n1,p,1,0\n", "b": "n,y,p,q\n2,p,1,0\n"}, ["--id", "n"], "of sample 1"),
        ({"a": "n,y,p,q\n1,p,1,0\n", "b": "n,y,p,q\n2,p,1,0\n"}, ["--weight", "n"], "of sample 1"),
        ({"a": "n,y,p,q\n1,p,1,0\n1,q,1,0\n"}, ["--id", "n"], "'1' is repeated"),
        ({"a": "n,y,p,q\n0,p,.9,.1\n1,p,.9,.1\n2,p,.9,.1\n"}, [], "'n' holds no class's scores"),
        ({"a": CASE + "other,1,0,0\n"}, [], "'other' has no column"),
        ({"a": CASE + "bug,1,,0\n"}, [], "bug"),
        ({"a": CASE + "bug,1,high,0\n"}, [], "bug"),
        ({"a": "y,p,q,p\np,.1,.2,.7\n"}, [], "'p'"),
        ({"a": "y,score\n0,.1\n1,.9\n"}, [], "lone score column"),
        ({"a": "y\nbug\n"}, [], "a.csv"),
        ({"a": "y,p,q\n"}, [], "a.csv"),
    ],
)
def test_bad_files_are_refused(topk, files, options, message):
    assert message in topk("--label", "y", "-k", "1", *options, status=3, **files)["error"]


def test_each_file_is_logged_to_mlflow(topk, tmp_path):
    from recgate.tracking.store import Store

    found = topk(*BOTH, *OPTIONS, "--mlflow", "routing")
    run = Store("routing", tmp_path / ".recgate").client.get_run(found["mlflow_run_ids"]["embeddings"])
    assert run.data.metrics["accuracy_at_2"] == hits(BOTH[1], 2).mean()
    assert run.data.metrics["accuracy_at_1_diff"] == pytest.approx((hits(BOTH[1], 1) - hits(BOTH[0], 1)).mean())


def test_the_table_is_printed_without_loading_a_framework():
    script = f"import sys; from recgate.cli import main; main({['topk', *BOTH, *OPTIONS]}); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "200 samples, 5 classes; ties go to the later column" in output
    assert f"{hits(BOTH[1], 2).mean():.4f}" in output
    assert not {"mlflow", "prefect", "great_expectations"} & set(output.split())


@pytest.mark.parametrize(
    "extra", [[0, 2, 1, 2], [0.8, 0.6, 0.7, 0.6], [1, 0, 1, 0]], ids=["fold", "confidence", "correct"]
)
def test_another_column_is_not_taken_for_a_class(topk, extra):
    text = pd.read_csv(io.StringIO(CASE)).assign(other=extra).to_csv(index=False)
    assert "'other' holds no class's scores" in topk("--label", "y", "-k", "2", status=3, a=text)["error"]


def test_a_class_that_never_occurs_is_a_class(topk):
    text = pd.read_csv(io.StringIO(CASE)).assign(rare=0.0).to_csv(index=False)
    assert topk("--label", "y", "-k", "2", a=text)["classes"] == 4


def test_the_order_of_columns_does_not_tell_two_files_apart(topk):
    rows = pd.DataFrame({"y": [*"aaab"], "a": 0.5, "b": 0.5, "c": 0})
    found = topk("--label", "y", "-k", "1", one=rows.to_csv(index=False), two=rows.iloc[:, ::-1].to_csv(index=False))
    assert found["models"]["two"]["versus_first"]["accuracy@1"]["diff"] == 0


def test_labels_that_became_floats_match_their_columns(topk):
    assert topk("--label", "y", "-k", "1", a="y,0,1\n0.0,.9,.1\n1.0,.2,.8\n")["metrics"] == {"accuracy@1": 1}


def test_a_class_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "a.csv").write_text("y,lỗi,phí\nlỗi,.1,.9\nphí,.2,.8\n", encoding="utf-8")
    command = [sys.executable, "-m", "recgate", "topk", tmp_path / "a.csv", "--label", "y", "-k", "1"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert rb"l\u1ed7i" in output
