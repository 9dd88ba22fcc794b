"""The steps of an A/B analysis."""

import time
from dataclasses import replace
from datetime import UTC, datetime

from recgate import report
from recgate.ab.values import Analysis
from recgate.checks.findings import Finding
from recgate.config import Config
from recgate.release import analysis
from recgate.tasks.step import step
from recgate.tracking import nights
from recgate.tracking.store import Store


@step("Sum the outcomes")
def read_outcomes(config: Config) -> analysis.Evidence:
    return analysis.observe(config)


@step("Check the outcomes")
def check_outcomes(evidence: analysis.Evidence) -> list[Finding]:
    return analysis.check(evidence)


@step("Decide and record")
def decide_and_record(config: Config, evidence: analysis.Evidence, findings: list[Finding]) -> Analysis:
    return analysis.conclude(config, evidence, findings)


@step("Report")
def write_report(config: Config, result: Analysis) -> Analysis:
    assert result.mlflow_run_id
    path = config.state / "reports" / f"analysis-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.html"
    report.write_analysis(config, result, path)
    store = Store(config.name, config.state)
    nights.attach_report(store, result.mlflow_run_id, path)
    nights.prune(store, time.time() - config.keep_days * 86400)
    return replace(result, report=path)
