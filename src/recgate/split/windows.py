"""Where in time the history ends and the test runs."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from recgate.config import Config
from recgate.errors import ConfigError
from recgate.settings import instant
from recgate.warehouse import Log

TICK = timedelta(microseconds=1)


@dataclass(frozen=True)
class Window:
    """The test runs from `cutoff`, inclusive, to `until`, exclusive. Only a temporal split has a cut-off."""

    cutoff: datetime | None
    until: datetime


def windows(config: Config, log: Log, as_of: datetime | None = None) -> list[Window]:
    """The windows of the backtest, back to back, oldest first."""
    split, zone = config.split, config.zone
    end = (as_of or log.last or datetime.now(UTC)).astimezone(zone)
    until = end if as_of else shifted(end, TICK)
    if split.kind != "temporal":
        return [Window(None, until)]
    assert log.first is not None
    steps = range(split.windows, 0, -1)
    if split.test:
        dated = [z for z in (zone, UTC) if all(moment.astimezone(z).time() == time() for moment in (log.first, end))]
        if dated and not as_of:  # in a log of bare dates, the last one is a whole day
            end = end.astimezone(dated[0]) + timedelta(days=1)
            until = end.astimezone(zone)
        try:
            cutoffs = [split.test.before(end, step).astimezone(zone) for step in steps]
        except (ValueError, OverflowError):
            raise ConfigError(f"split.test of {split.test} is longer than any log. Shorten it.") from None
    else:
        # By default the oldest window has four times its length of history: a fifth of the span, for one.
        now = end.astimezone(UTC)
        length = now - instant(split.cutoff, zone) if split.cutoff else (now - log.first) / (split.windows + 4)
        cutoffs = [shifted(end, -step * length) for step in steps]
    return [Window(*pair) for pair in zip(cutoffs, [*cutoffs[1:], until], strict=True)]


def shifted(moment: datetime, by: timedelta) -> datetime:
    """By elapsed time, where plain addition would go by the wall clock."""
    return (moment.astimezone(UTC) + by).astimezone(moment.tzinfo)
