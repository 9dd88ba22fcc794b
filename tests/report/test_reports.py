import math
import os
import re
import shutil
from contextlib import contextmanager
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from projects import CUTOFF, ITEMS, Project, taste_log
from pytest import approx
from scipy import stats

from recgate import gate, report
from recgate.checks.findings import ValidationFailed
from recgate.config import load
from recgate.impressions import OffPolicy
from recgate.metrics.measurements import Measurements
from recgate.night.answers import Failure
from recgate.night.result import Night
from recgate.night.scores import ProviderShare
from recgate.report.night import NightPage
from recgate.settings import Amount
from recgate.tracking import past
from recgate.values.features import Feature

ITEM = "<img src=item.png onerror=document.title=1>"
PROVIDER = "</table><script>document.title=1</script>"
GROUP = '"><link rel=stylesheet href=group.css>{{ 7 * 7 }}'
OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"


def words(path):
    """The text of a report, with a space for each tag."""
    html = re.sub(r"<style>.*?</style>", "", path.read_text(encoding="utf-8"), flags=re.S)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def headings(path):
    return re.findall(r"<h2>(.*?)</h2>", path.read_text(encoding="utf-8"))


@contextmanager
def opened(path, **options):
    """The page in a browser that ignores its security policy, and every request that it makes."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the browser test needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE.split())
        page, requests = browser.new_page(bypass_csp=True, offline=True, **options), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        yield page, requests


def shuffled_impressions(rng):
    """Synthetic lists of five random items, clicked with attention 1 / position."""
    users, position = np.repeat(np.arange(18_000) % 600, 5), np.tile(np.arange(1, 6), 18_000)
    items = rng.random((18_000, 40)).argsort()[:, :5].ravel()
    return {
        "user_id": [f"u{n:04}" for n in users],
        "item_id": np.array([ITEM, *ITEMS[1:]])[items],
        "position": position,
        "click": rng.random(len(users)) < np.where(items // 10 == users % 4, 0.5, 0.05) / position,
        "propensity": 1 / 40,
        "randomized": True,
        "timestamp": CUTOFF + pd.to_timedelta(np.repeat(rng.integers(-30, 29, 18_000), 5), "D"),
    }


@pytest.fixture(scope="module")
def nights(tmp_path_factory, prefect_server):
    """A backfill and then a night with everything to show, and markup for names; and their history."""
    project = Project(tmp_path_factory.mktemp("shop"))
    regions = {"user_id": [f"u{n:04}" for n in range(600)], "region": [GROUP, "south"] * 300}
    project.table("users.csv", regions)
    project.table("items.csv", {"item_id": [ITEM, *ITEMS[1:]], "provider": [PROVIDER, "b", "c", "d"] * 10})
    project.table("shown.parquet", shuffled_impressions(np.random.default_rng(0)))
    project.write(
        taste_log().replace({"i00": ITEM}),
        users={"path": "users.csv"},
        items={"path": "items.csv"},
        impressions={"path": "shown.parquet"},
        slices=["region"],
        split={"test": "2 weeks", "windows": 2},
        metrics=["ndcg@10", "coverage@10", "diversity@10"],
        gate={"min_lift": "2%", "min_slice_users": 100},
        checks={"plain_ids": {"rows": "item_id like 'i%'", "severity": "warning"}},
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", prefect_server)
        return project.run(as_of="2024-03-20"), project.run(), past.nights(project.store)


@pytest.fixture
def variant(nights, tmp_path):
    """The backfill's last window, gated again with other models, slices or rules, and written."""

    def write(models=None, slices=None, **rules):
        evaluation = nights[0].evaluation
        last = evaluation.rounds[-1]
        models = models(*last.models.values()) if models else last.models
        last = replace(last, models=models, slices=slices or last.slices, logged=None)
        recipes = dict.fromkeys(models, evaluation.roster.recipes["mf"])
        evaluation = replace(
            evaluation,
            rounds=[last],
            roster=replace(evaluation.roster, champion=next(iter(models)), recipes=recipes),
            yardstick=replace(evaluation.yardstick, gate=evaluation.yardstick.gate.model_copy(update=rules)),
        )
        decisions = gate.decide(evaluation.evidence, dict.fromkeys(models, 1))
        night = Night(evaluation, decisions, tmp_path / "night.html")
        report.write_night(night, [])
        return night

    return write


def test_in_a_browser_names_stay_text_nothing_is_loaded_and_the_lift_is_drawn_to_scale(nights):
    night = nights[1]
    with opened(night.report, viewport={"width": 375, "height": 700}) as (page, requests):
        shown = page.inner_text("main")
        assert all(name in shown for name in (ITEM, PROVIDER, GROUP))
        assert page.locator("script, img, link, iframe").count() == 0
        assert page.title().startswith("shop: night of")
        assert requests == [night.report.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth") == 375

        def pixels(kind, end):
            return page.eval_on_selector(f".estimate .{kind}", f"line => line.{end}.baseVal.value")

        zero, low, high = pixels("zero", "x1"), pixels("interval", "x1"), pixels("interval", "x2")
        lowest, highest = night.decisions["mf"].change.lift_interval
        scale = highest / (high - zero)
        assert (low - zero) * scale == approx(lowest, abs=highest / 300)
        assert (pixels("limit", "x1") - zero) * scale == approx(0.02, abs=highest / 300)

        paper = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(paper)
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(paper) != light
        page.emulate_media(media="print")
        assert page.evaluate(paper) == light


def test_a_night_gives_its_verdicts_first_and_then_their_figures(nights):
    night = nights[1]
    text = words(night.report)
    assert text.index("mf has earned an A/B test against popular") < 100
    assert text.index(night.decisions["mf"].reasons[0]) < text.index("Against the champion")
    values = night.evaluation.scores["mf"].measurements.per_user["ndcg@10"]
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert f"{values.mean():.4f} {low:.4f} to {high:.4f}" in text
    for title in (
        "Accuracy against coverage",
        "Accuracy against diversity",
        "Accuracy by length of list",
        "Exposure along the long tail",
        "ndcg@10 in each window",
        "Exposure by provider",
        "Attention by position",
        "Plain and corrected for position",
        "Estimated click rate",
        "Lift by night",
        "left out:",
    ):
        assert title in text
    assert text.index("plain_ids") < text.index("checks passed")


def test_a_backfill_says_so_and_shows_no_later_night(nights):
    backfill, night, history = nights
    report.write_night(backfill, history)
    text = words(backfill.report)
    assert "mf would have earned" in text and "This is a backfill" in text
    assert "Past nights" not in text and "This is a backfill" not in words(night.report)


@pytest.mark.parametrize(
    ("offset", "trend"), [(-0.02, "more concentrated"), (0.02, "more spread out"), (0.005, "about as")]
)
def test_it_says_whether_exposure_is_concentrating(nights, offset, trend):
    _, night, (first, last) = nights
    first = replace(first, logged_gini=last.logged_gini + offset)
    assert trend in NightPage(night, [first, last]).trends.concentration().note


def test_a_click_rate_that_is_not_identifiable_has_no_number(variant):
    night = variant(lambda a, b: {"a": a, "b": replace(b, off_policy=OffPolicy().refused("no propensity."))})
    assert f"Doubly robust {night.evaluation.scores['a'].off_policy.dr.value:.4f}" in words(night.report)
    assert words(night.report).count("not identifiable") == 4
    assert "not identifiable: no propensity." in words(night.report)


def test_an_absolute_min_lift_is_drawn_against_the_difference(variant):
    night = variant(min_lift=Amount(0.05))
    chart, change = NightPage(night, []).lifts(), night.decisions["mf"].change
    assert chart.title == "Difference in ndcg@10 from popular"
    assert chart.rows[0][1].text == f"{change.difference.value:.4f}"
    assert (chart.axis.at(0.05), "limit") in chart.guides


@pytest.mark.parametrize(
    ("models", "headline", "measured"),
    [
        (lambda a, b: {"a": a}, "a was measured, and has no challenger", True),
        (lambda a, b: {"a": Failure("It broke."), "b": b}, "the champion, a, could not be measured", True),
        (lambda a, b: dict.fromkeys("ab", Failure("It broke.")), "the champion, a, could not be", False),
    ],
)
def test_a_section_with_nothing_to_show_is_left_out(variant, models, headline, measured):
    path = variant(models).report
    assert headline in words(path)
    assert not {"Against the champion", "Past nights"} & set(headings(path))
    assert ("Metrics" in headings(path)) == ("Slices and fairness" in headings(path)) == measured


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [math.nan, math.inf, 0.0, 1e60])
def test_values_that_have_no_place_on_an_axis_are_not_drawn(variant, value):
    def spoilt(scores):
        own = scores.measurements
        per_user = {name: np.full_like(values, value) for name, values in own.per_user.items()}
        measurements = Measurements(per_user, dict.fromkeys(own.whole_run, value), own.order)
        providers = tuple(replace(p, exposure=math.nan) for p in scores.providers)
        by_k, exposure = dict.fromkeys(scores.by_k, value), (math.nan,) * 41
        return replace(scores, measurements=measurements, by_k=by_k, exposure=exposure, providers=providers)

    for models in (lambda a, b: {"a": spoilt(a), "b": b}, lambda a, b: {"a": a, "b": spoilt(b)}):
        html = variant(models).report.read_text(encoding="utf-8")
        drawing = " ".join(re.findall(r' (?:[xy][12]?|d|style)="([^"]*)"', html))
        assert drawing and not re.search("nan|inf|None", drawing)


def test_many_models_groups_and_providers_keep_it_small_and_keep_the_extremes(variant, nights):
    count = nights[0].evaluation.rounds[-1].accounts.users
    codes = np.random.default_rng(0).integers(0, 1000, count)
    providers = tuple(ProviderShare(f"p{n}", 1 / 5000, n / sum(range(5000))) for n in range(5000))
    night = variant(
        lambda a, b: {f"{'long_name_' * 9}{n}": replace(b if n else a, providers=providers) for n in range(12)},
        {"shop": Feature([f"g{n}" for n in range(1000)], codes)},
        min_slice_users=2,
    )
    assert night.report.stat().st_size < 250_000
    page = NightPage(night, [])
    assert len({(key.colour, key.marker) for key in page.keys.values()}) == 12

    (table,) = page.slices()
    values = next(iter(night.evaluation.scores.values())).measurements.per_user["ndcg@10"]
    means = pd.Series(values).groupby(codes).agg(["mean", "size"]).query("size >= 2")["mean"]
    assert table.footer[0][1].text == f"{means.max() - means.min():.4f}"
    assert {f"{means.max():.4f}", f"{means.min():.4f}"} <= {row[1].text for row in table.rows}
    first, *_, others = page.providers().rows
    assert (first[0].text, others[2].text) == ("p4999", f"{4988 / 5000:.1%}")


def test_a_run_that_fails_validation_has_a_report(project):
    log = taste_log(50).astype({"timestamp": str})
    log.loc[7, "timestamp"] = ITEM
    with pytest.raises(ValidationFailed) as failure:
        project.write(log).run()
    text = words(failure.value.report)
    assert "The data failed validation" in text
    assert text.index("critical") < text.index(ITEM) < text.index("checks passed")


def outcomes(users=6000):
    """Two synthetic weeks: mf lifts clicks, and towers lifts them more but loses users."""
    rng = np.random.default_rng(0)
    arm = np.arange(users) % 3
    return {
        "user_id": np.arange(users),
        "arm": np.array(["rules", "mf", "towers"])[arm],
        "timestamp": CUTOFF + pd.to_timedelta(rng.integers(0, 14, users), "D"),
        "clicks": rng.poisson(np.array([2, 2.4, 2.6])[arm]),
        "left": rng.random(users) < np.array([0.01, 0.01, 0.15])[arm],
        "region": rng.choice([GROUP, "south", "isle"], users, p=[0.5, 0.49, 0.01]),
    }


def test_each_analysis_writes_and_tracks_a_report_and_only_the_latest_are_kept(project):
    project.table("outcomes.parquet", rows := pd.DataFrame(outcomes()))
    ab = {
        "data": "outcomes.parquet",
        "control": "rules",
        "metrics": {"clicks": "clicks", "left": {"mean": "left", "better": "lower"}},
        "primary": "clicks",
        "guardrails": [{"metric": "left", "max_rise": "3pp"}],
        "slices": ["region"],
    }
    project.write(ab=ab)
    reports = load(project.folder).state / "reports"

    _, found = project.cli("ab", "analyze")
    (path,) = reports.iterdir()
    text, clicks = words(path), found["arms"]["mf"]["metrics"]["clicks"]
    assert found["report"] == str(path) and text.index("Ship mf") < 100
    assert "mf {:+.1%} {:+.1%} to {:+.1%}".format(clicks["lift"], *clicks["interval"]) in text
    assert "holds broken" in text and "consistent with the plan" in text and GROUP in text
    assert "Over time" in headings(path)
    assert "report.html" in [file.path for file in project.store.client.list_artifacts(found["mlflow_run_id"])]

    os.utime(path, (0, 0))  # older than keep_days
    project.table("outcomes.parquet", rows[(rows.arm != "mf") | (rows.user_id < 3000)])
    _, found = project.cli("ab", "analyze")
    (path,) = reports.iterdir()
    assert found["report"] == str(path)
    assert "This test is invalid" in words(path) and "do not match the plan" in words(path)
