"""Random inputs against pytrec_eval, trec_eval's own output, and the definitions written as plain loops."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

import recgate
from recgate.metrics import diversity

TREC = {"precision": "P", "recall": "recall", "ndcg": "ndcg_cut", "map_trec": "map_cut", "hit_rate": "success"}
BOUNDED = [*TREC, "map", "mrr", "ndcg_exp", "serendipity", "diversity", "popularity", "long_tail", "calibration"]


def tables(seed, users=60, items=40):
    rng = np.random.default_rng(seed)

    def table(rows):
        skewed = (items * rng.random(rows) ** 2).astype(int)
        drawn = {"user_id": rng.integers(0, users, rows).astype(str), "item_id": skewed.astype(str)}
        return pd.DataFrame(drawn).drop_duplicates(ignore_index=True)

    truth, recs, train = table(250), table(700), table(400)
    truth["relevance"], recs["score"] = rng.integers(0, 4, len(truth)), rng.integers(0, 6, len(recs)) / 4
    genres = ["|".join(rng.choice(list("wxyz"), rng.integers(1, 3), replace=False)) for _ in range(items)]
    return truth, recs, train, pd.DataFrame({"item_id": np.arange(items).astype(str), "category": genres})


def nested(table, value):
    return {user: dict(zip(rows.item_id, rows[value].tolist(), strict=True)) for user, rows in table.groupby("user_id")}


@pytest.mark.parametrize("seed", range(6))
def test_accuracy_equals_pytrec_eval_for_every_user(seed):
    truth, recs, _, _ = tables(seed)
    names = {f"{ours}@{k}": f"{theirs}_{k}" for ours, theirs in TREC.items() for k in (1, 5, 10)} | {
        "mrr@50": "recip_rank"
    }
    found = recgate.evaluate(truth, recs, list(names), ties="last").per_user.set_index("user_id")
    expected = pytrec_eval.RelevanceEvaluator(nested(truth, "relevance"), set(names.values())).evaluate(
        nested(recs, "score")
    )
    assert set(found.index) == set(truth.query("relevance > 0").user_id)
    for ours, theirs in names.items():
        assert found[ours].tolist() == pytest.approx([expected.get(user, {}).get(theirs, 0) for user in found.index])


@pytest.mark.parametrize(
    ("qrels", "run", "output", "metrics"),
    [
        ("qrels.test", "results.test", "out.test.aq", TREC),
        ("qrels.test", "results.trunc", "out.test.aqc", TREC),
        ("qrels.rel_level", "results.test", "out.test.aql", ["ndcg"]),
    ],
)
def test_trec_files_give_trec_evals_output(public_data, qrels, run, output, metrics):
    folder = public_data / "trec"
    expected = {tuple(line.split()[:2]): line.split()[2] for line in (folder / output).read_text().splitlines()}
    names = {
        f"{name}@{k}": f"{TREC[name]}_{k}"
        for name in metrics
        for k in (5, 10, 100, 1000)
        if k < 100 or name != "hit_rate"
    }
    found = recgate.evaluate(folder / qrels, folder / run, list(names), trec=True)
    for ours, theirs in names.items():
        assert f"{found.metrics[ours]:.4f}" == expected[theirs, "all"]
        for query, value in zip(found.per_user.user_id, found.per_user[ours], strict=True):
            assert f"{value:.4f}" == expected.get((theirs, query), "0.0000")


@pytest.mark.parametrize(("seed", "dense"), [(0, 4096), (1, 4096), (2, 0)])
def test_beyond_accuracy_equals_the_definitions(monkeypatch, seed, dense):
    monkeypatch.setattr(diversity, "DENSE_ITEMS", dense)
    truth, recs, train, items = tables(seed)
    k, wanted = 5, truth.query("relevance > 0").groupby("user_id").item_id.agg(set)
    ordered = recs.sort_values(["score", "item_id"], ascending=[False, True])
    listed = {user: list(rows.item_id)[:k] for user, rows in ordered.groupby("user_id") if user in wanted}
    had, users_of = train.groupby("user_id").item_id.agg(set), train.groupby("item_id").user_id.agg(set)
    count = {item: len(users_of.get(item, ())) for item in sorted(items.item_id)}
    popular = sorted(count, key=lambda item: -count[item])
    head = popular[: int(np.argmax(np.cumsum([count[item] for item in popular]) >= 0.8 * len(train))) + 1]
    genres = {item: set(text.split("|")) for item, text in zip(items.item_id, items.category, strict=True)}

    def unlike(own, sets):
        pairs = [(sets.get(a, set()), sets.get(b, set())) for a, b in combinations(own, 2)]
        return 1 - np.mean([len(a & b) / (len(a) * len(b) or 1) ** 0.5 for a, b in pairs])

    def mix(own):
        return [sum((genre in genres[item]) / len(genres[item]) for item in own) for genre in "wxyz"]

    def surprises(user):
        obvious = [item for item in popular if item not in had.get(user, ())][:k]
        return len(set(listed.get(user, ())) & wanted[user] - set(obvious)) / k

    exposure = Counter(item for own in listed.values() for item in own)
    x = np.array([exposure[item] for item in count])
    expected = {
        "novelty": [np.mean([-np.log2(max(count[i], 1) / len(had)) for i in own]) for own in listed.values()],
        "popularity": [np.mean([count[i] / len(had) for i in own]) for own in listed.values()],
        "long_tail": [np.mean([i not in head for i in own]) for own in listed.values()],
        "diversity": [unlike(own, genres) for own in listed.values() if len(own) > 1],
        "calibration": [jensenshannon(mix(had[u]), mix(own), base=2) for u, own in listed.items() if u in had],
        "serendipity": [surprises(user) for user in wanted.index],
        "coverage": x > 0,
        "entropy": entropy(x, base=2),
        "gini": np.abs(x[:, None] - x).mean() / (2 * x.mean()),
        "personalization": [1 - len(set(a) & set(b)) / k for a, b in combinations(listed.values(), 2)],
    }
    found = recgate.evaluate(truth, recs, [f"{name}@{k}" for name in expected], train, items, ties="first")
    assert found.metrics == pytest.approx({f"{name}@{k}": np.mean(values) for name, values in expected.items()})
    by_users = recgate.evaluate(truth, recs, "diversity@5", train, ties="first").metrics["diversity@5"]
    assert by_users == pytest.approx(np.mean([unlike(own, users_of) for own in listed.values() if len(own) > 1]))


@pytest.mark.parametrize("seed", range(3))
def test_row_order_and_increasing_transforms_change_nothing_and_bounds_hold(seed):
    truth, recs, train, items = tables(seed)
    names = [f"{name}@5" for name in BOUNDED]
    found = recgate.evaluate(truth, recs, names, train, items).per_user
    shuffled = [
        table.sample(frac=1, random_state=seed)
        for table in (truth, recs.assign(score=np.exp(recs.score)), train, items)
    ]
    pd.testing.assert_frame_equal(recgate.evaluate(*shuffled[:2], names, *shuffled[2:]).per_user, found)
    assert np.nanmin(found[names]) >= 0
    assert np.nanmax(found[names]) <= 1 + 1e-12


def test_taking_answers_away_never_raises_accuracy():
    truth, recs, _, _ = tables(0)
    names = [f"{name}@5" for name in (*TREC, "map", "mrr")]
    whole, part = (recgate.evaluate(truth, own, names).metrics for own in (recs, recs[recs.user_id > "3"]))
    assert all(part[name] < whole[name] for name in names)
