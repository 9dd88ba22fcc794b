"""Self-contained HTML reports: no script, and nothing loaded from outside."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from recgate import __version__
from recgate.ab.values import Analysis
from recgate.checks.findings import Finding
from recgate.config import Config
from recgate.report.analysis import AnalysisPage

if TYPE_CHECKING:
    from recgate.night.result import Night, Occasion
    from recgate.tracking.past import PastNight


def write_night(night: "Night", past: Sequence["PastNight"]) -> None:
    """Write `night.report`. `past` is in date order and includes this night."""
    from recgate.report.night import NightPage  # an A/B analysis has no need of the night's imports

    evaluation = night.evaluation
    _write("night", night.report, evaluation.config, evaluation.findings, page=NightPage(night, past))


def write_failure(config: Config, occasion: "Occasion", findings: Sequence[Finding], path: Path) -> None:
    """The report of a night that stopped at validation."""
    _write("failure", path, config, findings, occasion=occasion)


def write_analysis(config: Config, analysis: Analysis, path: Path) -> None:
    """The report of an A/B test, or of its holdout."""
    _write("analysis", path, config, analysis.findings, page=AnalysisPage(config, analysis))


def _write(template: str, path: Path, config: Config, findings: Sequence[Finding], **values: object) -> None:
    html = _templates().get_template(f"{template}.html").render(config=config, findings=findings, **values)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(html, encoding="utf-8", errors="replace")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # each template renders once, so compiling is most of the cost
    )
    templates.globals["version"] = __version__
    return templates
