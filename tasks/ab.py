"""The steps of an A/B analysis."""

from dataclasses import replace
from datetime import UTC, datetime

from recgate import report
from recgate.ab import stage
from recgate.ab.values import Analysis
from recgate.config import Config
from recgate.findings import Finding
from recgate.tasks.step import step
from recgate.tracking.store import Store


@step("Sum the outcomes")
def read_outcomes(config: Config) -> stage.Evidence:
    return stage.observe(config)


@step("Check the outcomes")
def check_outcomes(evidence: stage.Evidence) -> list[Finding]:
    return stage.check(evidence)


@step("Decide and record")
def decide_and_record(config: Config, evidence: stage.Evidence, findings: list[Finding]) -> Analysis:
    return stage.conclude(config, evidence, findings)


@step("Report")
def write_report(config: Config, analysis: Analysis) -> Analysis:
    assert analysis.mlflow_run_id
    path = config.state / "reports" / f"analysis-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.html"
    report.write_analysis(config, analysis, path)
    client = Store(config.name, config.state).client
    client.log_text(analysis.mlflow_run_id, path.read_text(encoding="utf-8"), "report.html")
    for old in sorted(path.parent.glob("analysis-*.html"))[: -config.keep_nights]:
        old.unlink(missing_ok=True)
    return replace(analysis, report=path)
