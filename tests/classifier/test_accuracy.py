import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import top_k_accuracy_score

from recgate import top_k_accuracy
from recgate.errors import ConfigError, DataError

CLASSES = ["billing", "bug", "question"]
LABELS = ["billing", "question", "bug", "question"]
SCORES = np.array([[0.8, 0.1, 0.1], [0.6, 0.1, 0.3], [0.1, 0.7, 0.2], [0.6, 0.3, 0.1]])


def test_the_worked_case():
    assert [top_k_accuracy(LABELS, SCORES, CLASSES, k) for k in (1, 2, 3)] == [0.5, 0.75, 1]
    found = top_k_accuracy(LABELS, SCORES, CLASSES, 2)
    assert (found.k, found.top_1, found.samples, found.classes) == (2, 0.5, 4, 3)
    assert "question: 1 of 2 missed" in found.summary()
    assert "says nothing" not in repr(found)
    assert "says nothing" in repr(top_k_accuracy(LABELS, SCORES, CLASSES, 3))


def test_the_result_goes_wherever_a_float_does():
    found = top_k_accuracy(LABELS, SCORES, CLASSES, 2)
    assert json.dumps(found) == str(found) == f"{found}" == "0.75"
    assert pickle.loads(pickle.dumps(found)).by_class == found.by_class


def test_the_later_column_wins_a_tie_whatever_its_name():
    tied = [[0.5, 0.5, 0]]
    assert [top_k_accuracy(["billing"], tied, CLASSES, k) for k in (1, 2)] == [0, 1]
    assert top_k_accuracy(["bug"], tied, CLASSES, 1) == 1
    assert top_k_accuracy(["billing"], tied, ["bug", "billing", "question"], 1) == 1


@pytest.mark.parametrize("classes", [3, 10, 63, 64, 300])
@pytest.mark.parametrize("levels", [3, 10**6])
def test_random_scores_match_scikit_learn(classes, levels):
    random = np.random.default_rng(classes)
    labels, weights = random.integers(classes, size=2500), random.random(2500)
    scores = random.integers(levels, size=(2500, classes)).astype(np.float32)
    for k, weight in [(1, None), (2, None), (classes - 1, weights)]:
        expected = top_k_accuracy_score(labels, scores, k=k, labels=range(classes), sample_weight=weight)
        assert top_k_accuracy(labels, scores, k=k, sample_weight=weight) == expected


@pytest.mark.parametrize("levels", [[0, 0.2, 0.5, 0.7, 1], [-2, 0, 0.3, 0.5, 4]])
def test_one_column_matches_scikit_learn_for_probabilities_and_margins(levels):
    random = np.random.default_rng(0)
    labels, scores = random.choice(["ham", "spam"], 101), random.choice(levels, 101)
    expected = top_k_accuracy_score(labels, scores, k=1)
    assert top_k_accuracy(labels, scores, ["ham", "spam"], 1) == expected
    assert top_k_accuracy(labels, pd.DataFrame({"spam": scores}), ["spam", "ham"], 1) == expected
    assert top_k_accuracy(labels == "spam", pd.DataFrame(scores), k=1) == expected
    assert top_k_accuracy(labels, scores, ["ham", "spam"], 2) == 1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("classes", [None, CLASSES])
def test_frames_are_bound_by_column_name(frame, classes):
    scores = frame({name: SCORES[:, CLASSES.index(name)] for name in ["question", "billing", "bug"]})
    assert top_k_accuracy(frame({"label": LABELS})["label"], scores, classes, 2) == 0.75
    assert top_k_accuracy([7, 7, 3], frame({"7": [1, 1, 1], "3": [0, 0, 0]}), k=1) == 2 / 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": LABELS[:3]}, r"shape \(3,\) for 4 rows"),
        ({"labels": [*LABELS[:3], "bugs"]}, "'bugs' has no column.*'bug'"),
        ({"labels": [*LABELS[:3], None]}, "None has no column"),
        ({"labels": [0, 1, 2, 3], "classes": None}, "label 3 has no column"),
        ({"classes": ["bug", "bug", "billing"]}, "'bug' is there 2 times"),
        ({"classes": CLASSES[:2]}, "2 classes and 3 columns"),
        ({"scores": np.where(SCORES == 0.7, np.nan, SCORES)}, "sample 3 for class 'bug' is nan"),
        ({"scores": np.where(SCORES == 0.8, np.inf, SCORES)}, "sample 1 for class 'billing' is inf"),
        ({"scores": pd.DataFrame(SCORES, columns=["billing", "bug", "other"])}, "'question' has no column"),
        ({"scores": [[1, 2, 3], [1]]}, "not an array of numbers"),
        ({"scores": [], "labels": []}, "shape"),
        ({"sample_weight": [1, 1, 1, -1]}, "not negative"),
        ({"sample_weight": [0, 0, 0, 0]}, "not all 0"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(DataError, match=message):
        top_k_accuracy(**{"labels": LABELS, "scores": SCORES, "classes": CLASSES} | change)


@pytest.mark.parametrize("k", [0, 1.5])
def test_k_is_a_whole_number_from_one(k):
    with pytest.raises(ConfigError, match="whole number"):
        top_k_accuracy(LABELS, SCORES, CLASSES, k)


def test_a_series_scores_the_class_that_it_is_named_after():
    assert top_k_accuracy(["ham", "spam"], pd.Series([0.9, 0.2], name="ham"), ["ham", "spam"], k=1) == 1


def test_whole_numbers_are_an_id_where_most_rows_have_one_and_a_rare_class_where_few_do():
    labels, scores = list("abab"), pd.DataFrame({"a": [87.5, 12.5, 50, 0], "b": [12.5, 62.5, 40, 100]})
    assert top_k_accuracy(labels, scores.assign(c=[0, 25, 0, 0]), None, 1) == 1
    with pytest.raises(DataError, match="'c' holds no class's scores"):
        top_k_accuracy(labels, scores.assign(c=[-9041, 771, 5012, -38]), None, 1)
