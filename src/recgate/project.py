"""Running a project's flow from Python or the command line."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from recgate.config import load
from recgate.embedded.server import prefect_api
from recgate.errors import ConfigError
from recgate.settings import parse_moment

if TYPE_CHECKING:
    from recgate.night.result import Night


def run(config: str | Path = "recgate.yaml", as_of: str | date | None = None) -> "Night":
    """Run the nightly flow. `as_of` backfills: it evaluates the log as it stood then, and moves no alias.

    A model that fails is `invalid` and listed in `Night.failed`; other failures raise a `RecgateError`.
    """
    try:
        moment = str(parse_moment(as_of)) if as_of else None
    except ValueError as error:
        raise ConfigError(f"--as-of: {error}") from None
    with prefect_api(load(config, needs=("logs", "models")).state) as ready:
        from recgate.flows.nightly import ModelsFailed, nightly
        from recgate.tasks.nightly import warm_up

        warm_up()
        ready()
        try:
            return nightly(str(Path(config).absolute()), moment)
        except ModelsFailed as failure:
            return failure.night
