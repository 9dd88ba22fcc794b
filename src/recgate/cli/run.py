"""`recgate run`: the nightly flow."""

from argparse import Namespace

from recgate.cli import Commands, Reply, command


def register(commands: Commands) -> None:
    parser = command(commands, "run", run, project=True)
    parser.add_argument("--as-of", metavar="TIME", help="backfill: end the test window here and move no alias")
    parser.add_argument("--require-promotion", action="store_true", help="exit with 1 if nobody is promoted")


def run(options: Namespace) -> Reply:
    """Evaluate every model, gate the candidates and promote those that pass."""
    from recgate import project

    night = project.run(options.config, options.as_of)

    from recgate.night import summary

    status = 4 if night.failed else int(options.require_promotion and not night.promoted)
    return Reply(summary.document(night), lambda: summary.show(night), status)
