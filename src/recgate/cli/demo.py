"""`recgate demo`: the synthetic bank, from its logs to a rollout."""

from argparse import Namespace
from collections.abc import Callable
from itertools import count
from pathlib import Path

from recgate.cli import Commands, Reply, command
from recgate.errors import ConfigError


def register(commands: Commands) -> None:
    parser = command(commands, "demo", demo)
    parser.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="a new folder; default: bank-demo")
    parser.add_argument("--customers", type=int, default=800_000, help="default: 800000; fewer is quicker")


def demo(options: Namespace) -> Reply:
    """Write a synthetic bank's project, and run it through a night, an A/B test and a rollout."""
    folder = options.folder or next(
        f for n in count(1) if not (f := Path(f"bank-demo-{n}".removesuffix("-1"))).exists()
    )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConfigError(f"{folder} is not an empty folder. Name a new one, so that nothing is overwritten.")
    if not 100 <= options.customers <= 10_000_000:
        raise ConfigError("--customers must be between 100 and 10000000.")

    from recgate.embedded.server import prefect_api

    with prefect_api(folder.absolute() / ".recgate") as ready:
        return _walk_through(folder, options.customers, ready)


def _walk_through(folder: Path, customers: int, ready: Callable[[], str]) -> Reply:
    from recgate.cli.ab import show_analysis
    from recgate.demo import bank, experiment
    from recgate.flows.analysis import analysis
    from recgate.flows.nightly import nightly
    from recgate.night import summary
    from recgate.output.terminal import progress, say
    from recgate.release.rollout import rollout

    with progress(f"Write a synthetic bank of {customers:,} customers to {folder}"):
        people = bank.write(folder, customers)
    ready()
    file = str(folder.absolute() / "recgate.yaml")
    night = nightly(file)
    summary.show(night)
    config, result, move = night.evaluation.config, None, None
    if night.promoted:
        say()
        with progress(f"Simulate a four-week A/B test of {' and '.join(night.promoted)} against the rules"):
            experiment.simulate(config, people)
        result = analysis(file)
        say()
        show_analysis(result)
        move = rollout(config) if result.verdict == "ship" else None
    ending = f"{move.arm} is rolled out as the champion" if move else "The rules stay the champion"
    text = f"\n{ending}. {folder} is a project to copy and edit: there, try `recgate history` or `recgate ui`."
    return Reply(
        {"folder": folder, "run": summary.document(night), "analysis": result, "rollout": move}, lambda: say(text)
    )
