"""Commands that keep running, on loopback: `ui` and `serve`."""

from argparse import Namespace
from pathlib import Path

from recgate.cli import Commands, Reply, command


def register(commands: Commands) -> None:
    parser = command(commands, "ui", ui, project=True)
    parser.add_argument("--mlflow-port", type=int, default=0, metavar="PORT", help="default: any free one")
    parser.add_argument("--prefect-port", type=int, default=0, metavar="PORT", help="default: any free one")
    parser = command(commands, "serve", serve, project=True)
    parser.add_argument("--cron", default="0 2 * * *", help="in the project's time zone; default: 02:00 daily")
    parser.add_argument("--port", type=int, default=0, help="of the Prefect UI; default: any free one")


def ui(options: Namespace) -> Reply:
    """Serve the MLflow and Prefect UIs on this project's state, until Ctrl-C."""
    from recgate.config import load
    from recgate.embedded.server import listen, prefect_api

    config = load(options.config)
    with listen(options.mlflow_port) as listener, prefect_api(config.state, options.prefect_port) as ready:
        from recgate.tracking.store import Store
        from recgate.tracking.ui import mlflow_ui

        address, serve_mlflow = mlflow_ui(Store(config.name, config.state), listener)
        print(f"MLflow:  {address}\nPrefect: {ready()}\nCtrl-C stops both.", flush=True)
        serve_mlflow()
    return Reply({}, lambda: None)


def serve(options: Namespace) -> Reply:
    """Run the flows on a schedule on this machine, until Ctrl-C."""
    from recgate.config import load
    from recgate.embedded.server import prefect_api

    config = load(options.config)
    with prefect_api(config.state, options.port) as ready:
        from recgate.flows.schedule import keep_running

        keep_running(config, Path(options.config).absolute(), options.cron, ready())
    return Reply({}, lambda: None)
