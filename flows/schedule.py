"""A project's flows on a schedule, in one process that needs no worker or work pool."""

from pathlib import Path
from typing import Any

from prefect import serve
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from recgate.config import Config
from recgate.errors import ConfigError
from recgate.flows.analysis import analysis
from recgate.flows.nightly import nightly


def keep_running(config: Config, file: Path, cron: str, address: str) -> None:
    """One run at a time, since each holds the project."""
    flows: list[Any] = [nightly] * bool(config.logs and config.models) + [analysis] * bool(
        config.ab and config.ab.source
    )
    if not flows:
        raise ConfigError(f"{file}: there is nothing to schedule. Add logs and models, or ab.data.")
    try:
        schedule = Cron(cron, timezone=config.timezone)
    except ValueError:
        raise ConfigError(f"--cron {cron!r} is no cron expression. Write '0 2 * * *' for 02:00 daily.") from None
    deployments = [
        flow.to_deployment(
            config.name, schedule=schedule, parameters={"config": str(file)}, entrypoint_type=EntrypointType.MODULE_PATH
        )
        for flow in flows
    ]
    names = " and ".join(flow.name for flow in flows)
    print(f"Running {names} at '{cron}' ({config.timezone}). Watch at {address}; Ctrl-C stops.", flush=True)
    serve(*deployments, limit=1, print_starting_message=False)
