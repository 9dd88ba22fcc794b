"""The steps of an A/B analysis."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from recgate.ab import stage
from recgate.ab.values import Analysis
from recgate.config import Config
from recgate.findings import Finding


@task(cache_policy=NO_CACHE)
def read_outcomes(config: Config) -> stage.Evidence:
    return stage.observe(config)


@task(cache_policy=NO_CACHE)
def check_outcomes(evidence: stage.Evidence) -> list[Finding]:
    return stage.check(evidence)


@task(cache_policy=NO_CACHE)
def decide_and_record(config: Config, evidence: stage.Evidence, findings: list[Finding]) -> Analysis:
    return stage.conclude(config, evidence, findings)
