import numpy as np
import pandas as pd
import pytest

from recgate.ab.decision import decide
from recgate.ab.outcomes import collect
from recgate.ab.values import Scope, Trial
from recgate.config import Config


@pytest.fixture
def project(tmp_path):
    """A config whose `ab.data` holds `rows`; each of `tables` is written as NAME.parquet."""

    def make(rows=None, top=None, tables=None, **ab):
        for name, table in {"outcomes": rows, **(tables or {})}.items():
            if table is not None:
                pd.DataFrame(table).to_parquet(tmp_path / f"{name}.parquet")
        ab = ({} if "summary" in ab else {"data": "outcomes.parquet"}) | ab
        return Config.model_validate({"name": "shop", "ab": ab, **(top or {})}, context={"folder": tmp_path})

    return make


@pytest.fixture
def analysed(project):
    """The analysis of some rows through the real reader and decision, without MLflow."""

    def run(rows=None, last=None, **settings):
        config = project(rows, **settings)
        ab = config.ab
        plan = ab.planned_users, ab.planned_days, ab.min_days
        trial = Trial(ab.control or "control", ab.weights, {}, ab.holdout, *plan)
        return decide(ab, trial, collect(config, ab, Scope(trial, assigned=ab.assignments)), last)

    return run


@pytest.fixture
def customers():
    """Synthetic totals, a row a user. `arms` gives each arm's click-through and opt-out rate."""

    def draw(each=4000, seed=0, **arms):
        rng = np.random.default_rng(seed)
        users = each * len(arms)
        ctr, leaving = np.repeat(list(arms.values()), each, axis=0).T
        impressions, before = 1 + rng.poisson(9, users), rng.gamma(2, 5, users)
        return pd.DataFrame(
            {
                "user_id": np.arange(users),
                "arm": np.repeat(list(arms), each),
                "impressions": impressions,
                "clicks": rng.binomial(impressions, ctr * rng.uniform(0.5, 1.5, users)),
                "fees_before": before,
                "fees": before * rng.gamma(8, 1 / 8, users) + 10 * ctr,
                "opted_out": rng.random(users) < leaving,
                "region": rng.choice(["north", "south", "isle"], users, p=[0.5, 0.49, 0.01]),
            }
        )

    return draw
