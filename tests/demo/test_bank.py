from copy import deepcopy

import duckdb
import numpy as np
import pytest

from recgate import config
from recgate.demo import bank
from recgate.demo.customers import CONVERSION
from recgate.demo.products import PRODUCTS

CUSTOMERS = 30_000


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bank")
    return folder, bank.write(folder, CUSTOMERS)


@pytest.fixture(scope="module")
def ask(written):
    con = duckdb.connect()
    for name in "logs/*", "customers", "eligible", "rules":
        con.read_parquet(f"{written[0]}/{name}.parquet").create(name.removesuffix("/*"))
    con.execute("create view purchases as from logs where action = 'purchase'")
    return lambda sql: con.execute(sql).fetchall()


def test_the_config_loads_and_agrees_with_the_generator(written):
    project = config.load(written[0])
    assert str(project.split.cutoff) == f"{bank.CUTOFF}-01"
    assert [model.kind for model in project.models.values()] == ["lists", "popularity", "als", "two_tower"]


def test_the_seed_decides_every_byte(tmp_path):
    def contents(name, seed):
        bank.write(tmp_path / name, 200, seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert contents("first", 1) == contents("again", 1) != contents("other", 2)


def test_a_year_of_events_over_42_products(ask):
    assert ask("select count(distinct product), count(distinct month(occurred_at)) from logs") == [(42, 12)]
    assert ask("select distinct year(occurred_at) from logs") == [(2024,)]
    assert {name for p in PRODUCTS for name in p.leads_to} <= {p.name for p in PRODUCTS}


def test_customers_see_only_what_they_may_have_and_nothing_after_buying_it(ask):
    assert not ask("from logs anti join eligible on customer_id = user_id and product = item_id")
    assert not ask("from logs l join purchases p using (customer_id, product) where l.occurred_at > p.occurred_at")


def test_the_rules_are_the_age_bands_best_sellers_before_the_cutoff(ask):
    sales = """with held as (select customer_id as user_id, product as item_id, age_band
            from purchases join customers using (customer_id) where occurred_at < '2024-11-01'),
        sales as (select age_band, item_id, count(*) as sold from held group by all),
        offers as (select user_id, item_id, sold from eligible anti join held using (user_id, item_id)
            join customers on user_id = customer_id join sales using (age_band, item_id))"""
    expected = ask(f"{sales} select user_id, max(sold, 5) from offers group by all order by user_id")
    found = ask(
        f"""{sales} select user_id, list(sold order by rank)
        from rules left join offers using (user_id, item_id) group by all order by user_id"""
    )
    assert len(found) == CUSTOMERS
    assert found == expected


def test_a_mortgage_leads_to_home_insurance_and_age_to_term_deposits(ask):
    after = dict(
        ask(
            """select last, avg((product = 'home_insurance')::int) from (
                select product, lag(product) over (partition by customer_id order by occurred_at) as last
                from purchases) group by last"""
        )
    )
    assert after["first_home_mortgage"] > 2 * after["everyday_account"]
    by_age = dict(
        ask(
            """select age_band, avg((product = 'term_deposit')::int)
            from logs join customers using (customer_id) group by age_band"""
        )
    )
    assert by_age["65+"] > 2 * by_age["18-24"]


def test_the_propensities_are_those_that_customers_act_on(written):
    people = deepcopy(written[1])
    everyone = np.arange(CUSTOMERS)
    chance = people.propensity(everyone[:, None], np.arange(len(PRODUCTS)))
    who, what, bought = people.visit(everyone, np.random.default_rng(1))
    expected = chance.sum(axis=0)
    assert (np.abs(np.bincount(what) - expected) < 4 * np.sqrt(expected)).all()
    assert chance[who, what].sum() == pytest.approx((chance**2).sum(), rel=0.03)
    assert bought.sum() == pytest.approx(expected @ CONVERSION, rel=0.05)
