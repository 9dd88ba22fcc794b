"""The peers' side of peers.py, run in their own environment. Prints one JSON object."""

import json
import sys
import warnings
from pathlib import Path

import pandas as pd
from rectools import metrics as m
from shapes import CUTOFF
from timing import best

K = 10
TREC = {"precision": "P_10", "recall": "recall_10", "ndcg": "ndcg_cut_10", "map_trec": "map_cut_10"}
TREC |= {"mrr": "recip_rank", "hit_rate": "success_10"}
ACCURACY = {
    "precision": m.Precision(K),
    "recall": m.Recall(K),
    "ndcg": m.NDCG(K, divide_by_achievable=True),
    "map_trec": m.MAP(K),
    "mrr": m.MRR(K),
    "hit_rate": m.HitRate(K),
}


def eleven(folder):
    # One coded column makes the Hamming distance 1 - cosine of the one-hot category.
    categories = pd.read_parquet(folder / "items.parquet").set_index("item_id").category.astype("category").cat.codes
    return ACCURACY | {
        "novelty": m.MeanInvUserFreq(K),
        "popularity": m.AvgRecPopularity(K),
        "serendipity": m.Serendipity(K),
        "diversity": m.IntraListDiversity(K, m.PairwiseHammingDistanceCalculator(categories.to_frame())),
        "coverage": m.CatalogCoverage(K, normalize=True),
    }


def night(folder, factors):
    from implicit.als import AlternatingLeastSquares
    from rectools.dataset import Dataset
    from rectools.model_selection import TimeRangeSplitter, cross_validate
    from rectools.models import ImplicitALSWrapperModel, PopularModel
    from threadpoolctl import threadpool_limits

    log = pd.read_parquet(folder / "log.parquet").rename(columns={"timestamp": "datetime"}).assign(weight=1.0)
    log["datetime"] = log["datetime"].astype("datetime64[ns]")
    days = (log["datetime"].max().ceil("D") - pd.Timestamp(CUTOFF)).days
    with threadpool_limits(1, "blas"):  # as implicit advises
        als = AlternatingLeastSquares(int(factors), regularization=10, alpha=2, iterations=5, random_state=0)
        models = {"als": ImplicitALSWrapperModel(als), "popular": PopularModel()}
        splitter = TimeRangeSplitter(f"{days}D", filter_cold_items=False)
        found = cross_validate(Dataset.construct(log), splitter, eleven(folder), models, K, filter_viewed=True)
    return {row.pop("model"): row for row in found["metrics"]}


def metrics(folder):
    import pytrec_eval
    import ranx

    truth, recs, train = (pd.read_parquet(folder / f"{name}.parquet") for name in ("truth", "recs", "train"))
    catalogue, every = pd.read_parquet(folder / "items.parquet").item_id.to_numpy(), eleven(folder)

    def nested(table, values):
        found = {}
        for user, item, value in zip(table.user_id.astype(str), table.item_id.astype(str), values, strict=True):
            found.setdefault(user, {})[item] = value
        return found

    def with_pytrec_eval():
        evaluator = pytrec_eval.RelevanceEvaluator(nested(truth, [1] * len(truth)), set(TREC.values()))
        users = evaluator.evaluate(nested(recs, (1 / recs["rank"]).tolist())).values()
        return {ours: sum(user[theirs] for user in users) / len(users) for ours, theirs in TREC.items()}

    def with_ranx():
        qrels, run = ranx.Qrels(nested(truth, [1] * len(truth))), ranx.Run(nested(recs, (1 / recs["rank"]).tolist()))
        found = ranx.evaluate(qrels, run, [f"{name.removesuffix('_trec')}@{K}" for name in TREC])
        return dict(zip(TREC, found.values(), strict=True))

    return {
        "eleven": best(lambda: m.calc_metrics(every, recs, truth, train, catalogue)),
        "RecTools": best(lambda: m.calc_metrics(ACCURACY, recs, truth)),
        "pytrec_eval": best(with_pytrec_eval, 2),
        "ranx": best(with_ranx, 2),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, folder, *rest = sys.argv[1:]
    print(json.dumps({"night": night, "metrics": metrics}[job](Path(folder), *rest), default=float))
