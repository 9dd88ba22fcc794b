"""Self-contained HTML reports."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from recgate.config import Config
from recgate.findings import Finding
from recgate.night import summary
from recgate.night.result import Night, Occasion

if TYPE_CHECKING:
    from recgate.tracking.past import PastNight


def write_night(night: Night, past: Sequence["PastNight"]) -> None:
    _write(night.report, [*summary.verdicts(night), *summary.protocol(night.evaluation)])


def write_failure(config: Config, occasion: Occasion, findings: Sequence[Finding], path: Path) -> None:
    _write(path, [str(finding) for finding in findings if not finding.passed])


def _write(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("<!doctype html><meta charset=utf-8><pre>" + escape("\n".join(lines)), encoding="utf-8")
