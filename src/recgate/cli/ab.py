"""The online stage: `ab plan`, `ab start`, `ab assign`, `ab analyze`, `rollout` and `rollback`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from recgate.cli import Commands, Reply, command
from recgate.errors import ConfigError

if TYPE_CHECKING:
    from recgate.ab.values import Analysis, Arm, Move


def register(commands: Commands) -> None:
    ab = commands.add_parser("ab", help="Plan, start, assign and analyse an A/B test.")
    steps = ab.add_subparsers(required=True, metavar="STEP")
    parser = command(steps, "plan", plan, project=True)
    parser.add_argument("--lift", help="the smallest gain worth finding, such as 5%%; default: ab.lift")
    parser.add_argument("--users", type=int, help="the users at hand; default: ab.planned_users")
    parser = command(steps, "start", start, project=True)
    parser.add_argument("--new", action="store_true", help="end the running test and start another")
    parser = command(steps, "assign", assign, project=True)
    parser.add_argument("--users", metavar="FILE", help="a table with user_id; default: users, or else logs")
    parser.add_argument("-o", "--out", type=Path, help=".parquet or .csv; default: .recgate/assignments.parquet")
    command(steps, "analyze", analyze, project=True)
    parser = command(commands, "rollout", rollout, project=True)
    parser.add_argument("--arm", help="default: the winner")
    parser.add_argument("--reason", help="why it goes ahead without a ship verdict; this is recorded")
    command(commands, "rollback", rollback, project=True).add_argument("--reason", help="recorded with it")


def plan(options: Namespace) -> Reply:
    """Say how many users and days a test needs, or what lift the users at hand can detect."""
    from recgate.ab.plan import plan
    from recgate.config import load
    from recgate.output.terminal import say
    from recgate.settings import Amount

    try:
        lift = Amount.parse(options.lift) if options.lift else None
    except ValueError as error:
        raise ConfigError(f"--lift: {error}") from None
    config, assigned = load(options.config, needs=("ab",)), None
    if any(config.state.glob("ab/*.parquet")):  # MLflow is slow to load, and needed only after an assignment
        from recgate.release.trials import assigned_for_plan

        assigned = assigned_for_plan(config)
    found = plan(config, lift, options.users, assigned=assigned)
    return Reply(found, lambda: say(str(found)))


def start(options: Namespace) -> Reply:
    """Pin the champion and the promoted versions as arms, and freeze the plan."""
    from recgate.config import load
    from recgate.output.terminal import say, table
    from recgate.release import trials

    trial = trials.start(load(options.config), new=options.new)

    def show() -> None:
        scale = (1 - trial.holdout) / sum(trial.weights.values())
        rows = [(arm, str(trial.versions.get(arm, "-")), f"{w * scale:.1%}") for arm, w in trial.weights.items()]
        table(("arm", "version", "share"), [*rows, ("holdout", "", f"{trial.holdout:.1%}")])
        say(f"\nThe test {trial.salt} is running against {trial.control}. Its arms and plan are frozen:")
        say("`recgate ab assign` gives users their arms, and `recgate ab start --new` begins another test.")

    return Reply(trial, show)


def assign(options: Namespace) -> Reply:
    """Write each user's stable arm to a table."""
    from recgate.config import load
    from recgate.output.terminal import say, table
    from recgate.release import trials

    done = trials.assign(load(options.config), options.users, options.out)

    def show() -> None:
        rows = [(arm, f"{done.users[arm]:,}", *map(str, span)) for arm, span in done.ranges.items()]
        table(("arm", "users", "buckets from", "up to"), rows)
        say(f"\nWrote {done.path}. The salt is {done.salt}.")

    return Reply(done, show)


def analyze(options: Namespace) -> Reply:
    """Read the test and say which arm ships."""
    from recgate.config import load
    from recgate.embedded.server import prefect_api

    with prefect_api(load(options.config, needs=("ab",)).state) as ready:
        from recgate.checks.validation import great_expectations
        from recgate.flows.analysis import analysis

        great_expectations()  # loaded while the server starts
        ready()
        found = analysis(str(Path(options.config).absolute()))
    return Reply(found, lambda: show_analysis(found))


def rollout(options: Namespace) -> Reply:
    """Make the test's winner the champion, keeping the holdout on the old one."""
    from recgate.config import load
    from recgate.release import rollout as moves

    return _moved(moves.rollout(load(options.config), options.arm, options.reason))


def rollback(options: Namespace) -> Reply:
    """Undo the latest rollout."""
    from recgate.config import load
    from recgate.release import rollout as moves

    return _moved(moves.rollback(load(options.config), options.reason))


def _moved(move: "Move") -> Reply:
    from recgate.output.terminal import say

    version = f" (version {move.version})" if move.version else ""
    text = f"The champion is now {move.arm}{version}. `recgate ab assign` writes who is served what."
    return Reply(move, lambda: say(text))


def show_analysis(analysis: "Analysis") -> None:
    from recgate.output.terminal import number, percent, say, table

    def cells(arm: "Arm", metric: str) -> tuple[str, ...]:
        own = arm.metrics[metric]
        lift = "" if own.lift is None else percent(own.lift)
        interval = " to ".join(map(percent, own.interval or ())).replace("n/a to n/a", "unbounded")
        return f"{arm.users:,}", number(own.value), lift, interval, "" if own.p is None else number(own.p)

    header = ("arm", "users", "value", "lift", f"{(1 - analysis.alpha) * 100:g}% interval", "p")
    metrics = analysis.arms[analysis.control].metrics
    rows = [(metric, name, *cells(arm, metric)) for metric in metrics for name, arm in analysis.arms.items()]
    table(("metric", *header), rows, text_columns=2)
    if analysis.slices:
        say()
        rows = [
            (f"{part.column}: {part.value}{' (too small)' * part.too_small}", name, *cells(arm, analysis.primary))
            for part in analysis.slices
            for name, arm in part.arms.items()
            if name != analysis.control
        ]
        table((f"{analysis.primary} by slice", *header), rows, text_columns=2)
    say(f"\n{analysis.verdict}: " + "\n  ".join(analysis.reasons))
    for finding in analysis.findings:
        if not finding.passed:
            say(f"warning: {finding}")
    if analysis.report:
        say(f"\nReport: {analysis.report}")
