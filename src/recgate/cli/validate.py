"""`recgate validate`."""

from argparse import Namespace
from dataclasses import asdict

from recgate.cli import Commands, Reply, command


def register(commands: Commands) -> None:
    command(commands, "validate", validate, project=True)


def validate(options: Namespace) -> Reply:
    """Read the log into the warehouse and check it, without evaluating anything."""
    from recgate.config import load
    from recgate.output.terminal import progress, say
    from recgate.warehouse import ingest, open_warehouse

    config = load(options.config, needs=("logs",))
    with open_warehouse(config) as con, progress("Reading and checking the log"):
        log = ingest(con, config)

    def show() -> None:
        dropped = "".join(f", {rows:,} dropped ({reason})" for reason, rows in log.dropped.items())
        say(f"{log.rows_read:,} rows read: {log.rows:,} kept{dropped}. {log.new_rows:,} are new.")
        if log.first and log.last:
            say(f"From {log.first:%Y-%m-%d %H:%M} to {log.last:%Y-%m-%d %H:%M} ({config.timezone}).")
        warnings = [finding for finding in log.findings if not finding.passed]
        for finding in warnings:
            say(f"warning  {finding}")
        say(f"The log is fit to use: {len(log.findings) - len(warnings)} of {len(log.findings)} checks pass.")

    return Reply({"rows": log.rows, **asdict(log)}, show)
