"""What the data checks found."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from recgate.errors import DataError


@dataclass(frozen=True)
class Finding:
    """The result of one expectation. For one that failed, `message` says what is wrong and what to do."""

    check: str
    severity: Literal["critical", "warning"]
    passed: bool
    message: str
    examples: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n    ".join((f"{self.check}: {self.message}", *self.examples))


class ValidationFailed(DataError):
    """A critical expectation failed. `findings` holds every check made, for the report."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = tuple(findings)
        self.report: Path | None = None

    def __str__(self) -> str:
        critical = (str(f) for f in self.findings if not f.passed and f.severity == "critical")
        report = f"\nReport: {self.report}" if self.report else ""
        return "\n  ".join(("The data failed validation.", *critical)) + report


def stop_if_critical(findings: Sequence[Finding]) -> None:
    if any(not finding.passed and finding.severity == "critical" for finding in findings):
        raise ValidationFailed(findings)
