"""Textbook values, and mistakes that have been reported against evaluation tools."""

import numpy as np
import pandas as pd
import pytest

import recgate
from recgate.errors import ConfigError, DataError


def truth(**users):
    return pd.DataFrame(
        [(user, item) for user, items in users.items() for item in items], columns=["user_id", "item_id"]
    )


def lists(**users):
    return truth(**users).assign(rank=lambda rows: rows.groupby("user_id").cumcount() + 1)


@pytest.mark.parametrize(
    ("relevant", "listed", "expected"),
    [
        ("abc", "xay", {"ndcg@3": 0.29608, "mrr@3": 1 / 2}),
        ("abcd", "ab", {"ndcg@4": 0.63668, "precision@4": 2 / 4}),
        ("abcde", "ab", {"ndcg@2": 1}),
        ("a", "axyz", {"precision@4": 1 / 4, "recall@4": 1}),
        ("abcdef", "abc", {"map@3": 1, "map_trec@3": 3 / 6}),
        ("a", "xya", {"mrr@2": 0, "hit_rate@2": 0, "hit_rate@3": 1}),
    ],
)
def test_one_users_accuracy(relevant, listed, expected):
    found = recgate.evaluate(truth(u=relevant), lists(u=listed), list(expected))
    assert found.metrics == pytest.approx(expected, abs=5e-6)


def test_graded_ndcg():
    found = recgate.evaluate(
        truth(u="abcde").assign(relevance=[3, 0, 1, 0, 2]), lists(u="abcde"), ["dcg@5", "ndcg@5", "ndcg_exp@5"]
    )
    exponential = (7 + 1 / 2 + 3 / np.log2(6)) / (7 + 3 / np.log2(3) + 1 / 2)
    assert found.metrics == pytest.approx({"dcg@5": 4.274, "ndcg@5": 0.8975, "ndcg_exp@5": exponential}, abs=4e-4)


def test_a_huge_grade_does_not_overflow_exponential_ndcg():
    found = recgate.evaluate(truth(u="ab").assign(relevance=[5000, 1]), lists(u="ba"), "ndcg_exp@2")
    assert found.metrics["ndcg_exp@2"] == pytest.approx(1 / np.log2(3))


def test_repeats_in_the_truth_keep_the_highest_relevance():
    assert recgate.evaluate(truth(u="aa").assign(relevance=[3, 1]), lists(u="a"), "dcg@1").metrics == {"dcg@1": 3}


def test_an_unanswered_user_scores_zero_but_has_no_list_to_describe():
    wanted, train = truth(p="a", q="a", r="a", s="a"), truth(p="a", q="b")
    found = recgate.compare(
        wanted,
        {"A": lists(p="a"), "B": lists(p="a", q="a", r="x", s="x")},
        ["hit_rate@1", "popularity@1", "user_coverage@1"],
        train,
    )
    assert found.models["A"].metrics == {"hit_rate@1": 1 / 4, "popularity@1": 1 / 2, "user_coverage@1": 1 / 4}
    assert found.models["B"].metrics["hit_rate@1"] == 2 / 4


def test_a_user_with_nothing_relevant_is_excluded_and_counted():
    found = recgate.evaluate(
        truth(u="a", v="b", w="c").assign(relevance=[1, 1, 0]), lists(u="a", v="b", w="c"), "ndcg@1"
    )
    assert (found.metrics, found.users, found.excluded) == ({"ndcg@1": 1}, 2, 1)


def test_constant_scores_score_at_chance_even_when_the_target_comes_first():
    users = np.arange(20_000)
    scores = pd.DataFrame({"user_id": users.repeat(42), "item_id": np.tile(np.arange(42), len(users)), "score": 1})
    found = recgate.evaluate(pd.DataFrame({"user_id": users, "item_id": 0}), scores, ["hit_rate@5", "ndcg@5"])
    assert found.metrics == pytest.approx({"hit_rate@5": 5 / 42, "ndcg@5": 0.0702}, abs=0.007)


def test_personalization():
    listed = lists(p="ab", q="ab", r="ac", s="de")
    assert recgate.evaluate(listed, listed, "personalization@2").metrics["personalization@2"] == pytest.approx(2 / 3)


def test_gini_counts_items_that_are_never_listed():
    listed = lists(p="cde", q="de", r="de", s="e")
    found = recgate.evaluate(listed, listed, ["gini@3", "coverage@3"], items=pd.DataFrame({"item_id": list("abcde")}))
    assert found.metrics == pytest.approx({"gini@3": 0.55, "coverage@3": 3 / 5})


def test_diversity_is_not_drowned_by_a_price_or_by_pandas_row_labels(tmp_path):
    items = pd.DataFrame({"item_id": ["a", "b"], "category": ["x", "y"], "price": 19.99}, index=[7, 3]).iloc[[1, 0]]
    items.to_parquet(tmp_path / "items.parquet", index=True)
    found = recgate.evaluate(truth(u="a"), lists(u="ab"), "diversity@2", items=tmp_path / "items.parquet")
    assert found.metrics["diversity@2"] == pytest.approx(1 / 2)


def test_rating_errors_cover_the_pairs_with_a_prediction():
    predicted = lists(u="abx").assign(prediction=[4.0, 1.0, 5.0])
    found = recgate.evaluate(truth(u="abc").assign(relevance=[5, 4, 1]), predicted, ["rmse", "mae"])
    assert found.metrics == pytest.approx({"rmse": (10 / 2) ** 0.5, "mae": 4 / 2})
    assert any("no predicted rating" in note for note in found.notes)


def test_providers_exposure_is_weighted_by_position():
    items = pd.DataFrame({"item_id": list("abc"), "provider": ["big", "big", "small"]})
    found = recgate.evaluate(truth(u="ac"), lists(u="abc"), ["provider_gap@3", "provider_ratio@3"], items=items)
    small = (1 / 2) / (1 + 1 / np.log2(3) + 1 / 2)
    assert found.metrics == pytest.approx({"provider_gap@3": 1 / 2 - small, "provider_ratio@3": small * 2})


@pytest.mark.parametrize(
    ("wanted", "listed", "words"),
    [
        (truth(u="ab").assign(relevance=[1, -1]), lists(u="a"), "row 2: relevance is -1"),
        (truth(u="a"), lists(u="aba"), "rows 1 and 3: item a stands twice"),
        (truth(u="a"), truth(u="ab").assign(score=[1, np.nan]), "row 2: score"),
        (truth(u="a"), truth(u="ab"), "rank or a score"),
        (truth(u="a").assign(relevance=0), lists(u="a"), "No user has a relevant item"),
    ],
)
def test_bad_tables_are_errors_that_name_the_row(wanted, listed, words):
    with pytest.raises(DataError, match=words):
        recgate.evaluate(wanted, listed, "ndcg@3")


@pytest.mark.parametrize(
    ("metric", "words"),
    [
        ("ndgc@3", "Did you mean 'ndcg'"),
        ("ndcg@0", "whole number"),
        ("novelty@3", "needs train"),
        ("coverage@3", "catalogue"),
    ],
)
def test_a_metric_that_cannot_be_measured_says_why(metric, words):
    with pytest.raises(ConfigError, match=words):
        recgate.evaluate(truth(u="a"), lists(u="a"), metric)


def test_a_users_own_metric_is_one_function():
    @recgate.metric
    def double_hit(top):
        return top.hits.sum(axis=1) >= 2

    found = recgate.evaluate(truth(u="ab", v="a"), lists(u="ab", v="ab"), ["double_hit@1", double_hit])
    assert found.metrics == {"double_hit@1": 0, "double_hit@10": 1 / 2}
