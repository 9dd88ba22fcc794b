"""recgate and its peers on the same synthetic inputs, in one run, with their results checked for agreement.

Usage: peers.py [SHAPE ...]. Data and the peers' environment are kept in build/bench.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import shapes
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits
from timing import RECGATE, best, command

import recgate
from recgate.output.terminal import table

HERE = Path(__file__).parent
HOME = HERE.parent / "build" / "bench"
PEERS = ["rectools==0.19.0", "pyarrow<20", "ranx==0.3.21", "pytrec-eval-terrier==0.5.11", "psutil"]
SIX = [f"{name}@10" for name in ("precision", "recall", "ndcg", "map_trec", "mrr", "hit_rate")]
ELEVEN = SIX + [f"{name}@10" for name in ("novelty", "popularity", "serendipity", "diversity", "coverage")]
ALIKE = [*SIX, "novelty@10", "diversity@10", "coverage@10"]  # RecTools defines the other two differently


def rival(*arguments):
    python, uv = HOME / "peers" / "bin" / "python", os.environ.get("UV", "uv")
    subprocess.run([uv, "venv", "-q", "--no-config", "--allow-existing", "-p", "3.11", HOME / "peers"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--no-config", "--compile-bytecode", "-p", python, *PEERS], check=True)
    return command(python, HERE / "rivals.py", *arguments)


def agree(ours, theirs, names, tolerance=1e-6):
    for name in names:
        np.testing.assert_allclose(ours[name], theirs[name.removesuffix("@10")], rtol=tolerance, err_msg=name)


def project(folder, shape, **changes):
    """A new project on the shape's log, in which ALS is the champion."""
    als = {"kind": "als", "factors": shape.factors, "iterations": 5, "regularization": 10}
    config = {
        "name": "bench",
        "logs": {"path": "log.parquet"},
        "items": {"path": "items.parquet", "features": ["category"]},
        "split": {"cutoff": shapes.CUTOFF},
        "models": {"als": als, "popular": {"kind": "popularity"}},
        "metrics": ELEVEN,
    }
    shutil.rmtree(folder / ".recgate", ignore_errors=True)
    (folder / "recgate.yaml").write_text(json.dumps(config | changes))
    return folder


def night(folder, shape):
    ours = command(RECGATE, "run", project(folder, shape), "--json")
    theirs = rival("night", folder, shape.factors)
    found, expected = json.loads(ours.output)["models"], json.loads(theirs.output)
    agree(found["popular"]["metrics"], expected["popular"], ALIKE, 1e-3)  # equal counts may be ordered differently
    agree(found["als"]["metrics"], expected["als"], SIX, 0.1)  # the two fits start from different random numbers
    yield "whole first night, s", "RecTools", ours.seconds, theirs.seconds
    yield "its peak memory, GB", "RecTools", ours.gigabytes, theirs.gigabytes


def ranking(folder, shape):
    """Also leaves the lists, their truth and their history for `metrics`."""
    log = pd.read_parquet(folder / "log.parquet")
    train, test = log[log.timestamp < shapes.CUTOFF], log[log.timestamp >= shapes.CUTOFF]
    seen = csr_matrix((np.ones(len(train), "f"), (train.user_id, train.item_id)), (shape.users, shape.items))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(shape.factors, regularization=10, alpha=2, iterations=5, random_state=0)
        model.fit(seen, show_progress=False)
    users, items = model.user_factors, model.item_factors
    theirs = np.inf
    for threads in (1, None):  # whichever suits it better
        with threadpool_limits(threads, "blas"):
            seconds, (their_lists, their_scores) = best(lambda: model.recommend(np.arange(shape.users), seen, 10), 2)
        theirs = min(theirs, seconds)
    ours, lists = best(lambda: recgate.top_k(users, items, 10, seen), 5)
    scores = np.einsum("ud,ukd->uk", users, items[lists])
    np.testing.assert_allclose(scores[lists >= 0], their_scores[lists >= 0], atol=1e-5)
    assert (lists == their_lists)[np.diff(seen.indptr) > 0].mean() > 0.999
    yield "top_k on trained factors, s", "implicit", ours, theirs

    if shape.items > 1000:
        rng = np.random.default_rng(0)
        users, items = (rng.normal(size=side.shape).astype("f") for side in (users, items))
        items /= np.linalg.norm(items, axis=1, keepdims=True)
        out = np.empty((1000, shape.items), "f")
        bare, _ = best(
            lambda: [np.matmul(block, items.T, out=out).size for block in users.reshape(-1, 1000, shape.factors)]
        )
        yield (
            "top_k with nothing to prune, s",
            "bare product",
            best(lambda: recgate.top_k(users, items, 10, seen))[0],
            bare,
        )

    truth = test[test.user_id.isin(train.user_id)]
    who = np.unique(truth.user_id)
    recs = pd.DataFrame(
        {"user_id": who.repeat(10), "item_id": lists[who].ravel(), "rank": np.tile(np.arange(1, 11), len(who))}
    )
    for name, rows in {"truth": truth, "recs": recs[recs.item_id >= 0], "train": train}.items():
        rows.drop(columns="timestamp", errors="ignore").astype("int64").to_parquet(
            folder / f"{name}.parquet", index=False
        )


def metrics(folder, _shape):
    peers = json.loads(rival("metrics", folder).output)
    truth, recs, train, items = (pd.read_parquet(folder / f"{n}.parquet") for n in ("truth", "recs", "train", "items"))
    ours, found = best(lambda: recgate.evaluate(truth, recs, ELEVEN, train, items).metrics)
    theirs, expected = peers.pop("eleven")
    agree(found, expected, ALIKE)
    yield "evaluate, 11 metrics, s", "RecTools", ours, theirs
    ours, found = best(lambda: recgate.evaluate(truth, recs, SIX).metrics)
    for name, (theirs, expected) in peers.items():
        agree(found, expected, SIX)
        yield "evaluate, 6 accuracy metrics, s", name, ours, theirs


def data(name):
    if not (HOME / name / "items.parquet").exists():
        shapes.write(shapes.SHAPES[name], HOME / name)
    return HOME / name, shapes.SHAPES[name]


if __name__ == "__main__":
    command(RECGATE, "run", project(*data("small")))  # fills the caches that a machine fills once
    rows = [
        [name, work, peer, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"]
        for name in sys.argv[1:] or ["bank", "media"]
        for job in (night, ranking, metrics)
        for work, peer, ours, theirs in job(*data(name))
    ]
    table(["shape", "work", "peer", "recgate", "peer", "ratio"], rows, text_columns=3)
