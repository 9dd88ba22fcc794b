"""`recgate ope`: off-policy evaluation."""

from argparse import Namespace
from typing import TYPE_CHECKING

from recgate.cli import Commands, Reply, command

if TYPE_CHECKING:
    from recgate.impressions import OffPolicy


def register(commands: Commands) -> None:
    parser = command(commands, "ope", ope)
    columns = "item_id, position, {}, and optionally user_id"
    parser.add_argument("--log", required=True, metavar="FILE", help=columns.format("click, propensity"))
    parser.add_argument("--policy", required=True, metavar="FILE", help=columns.format("probability"))


def ope(options: Namespace) -> Reply:
    """Estimate the click rate that a policy would have had on logged impressions."""
    from recgate.impressions import policy_value

    found = policy_value(options.log, options.policy)
    return Reply(found, lambda: _show(found))


def _show(found: "OffPolicy") -> None:
    from recgate.output.terminal import say, table

    for note in found.notes:
        say(f"Note: {note}")
    if found.reason:
        say(f"The click rate is {found.reason}")
        return
    rates = {"IPS": found.ips, "SNIPS": found.snips, "doubly robust": found.dr}
    rows = [[name, f"{r.value:.4g}", "{:.4g} to {:.4g}".format(*r.interval or ())] for name, r in rates.items()]
    table(["estimator", "click rate", "95% interval"], [*rows, ["as logged", f"{found.logged:.4g}"]])
    say(f"\n{found.impressions:,} impressions, effective sample size {found.ess:,.1f}")
    say(f"mean weight {found.mean_weight:.3f}, largest {found.max_weight:,.1f}; overlap {found.overlap:.1%}")
