"""The A/B analysis, which is valid however often a schedule runs it."""

from prefect import flow

from recgate.ab.values import Analysis
from recgate.config import load
from recgate.tasks.ab import check_outcomes, decide_and_record, read_outcomes, write_report
from recgate.tasks.orchestration import announce, attended


@flow(name="recgate-analysis", persist_result=False)
def analysis(config: str = "recgate.yaml") -> Analysis:
    project = load(config, needs=("ab",))
    with attended(project):
        evidence = read_outcomes(project)
        findings = check_outcomes(evidence)
        result = write_report(project, decide_and_record(project, evidence, findings))
    announce(project, f"{project.name}: the A/B verdict is {result.verdict}", list(result.reasons))
    return result
