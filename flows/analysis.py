"""The A/B analysis, which is valid however often a schedule runs it."""

from prefect import flow

from recgate.ab.values import Analysis
from recgate.config import load
from recgate.tasks.ab import check_outcomes, decide_and_record, read_outcomes, write_report


@flow(name="recgate-analysis", persist_result=False)
def analysis(config: str = "recgate.yaml") -> Analysis:
    project = load(config, needs=("ab",))
    evidence = read_outcomes(project)
    findings = check_outcomes(evidence)
    return write_report(project, decide_and_record(project, evidence, findings))
