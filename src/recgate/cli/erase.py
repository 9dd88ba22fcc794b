"""`recgate erase`."""

from argparse import Namespace

from recgate.cli import Commands, Reply, command


def register(commands: Commands) -> None:
    parser = command(commands, "erase", erase)
    parser.add_argument("user_ids", nargs="+", metavar="USER_ID", help="exactly as the log has it")
    parser.add_argument("--config", default="recgate.yaml", help="default: recgate.yaml")


def erase(options: Namespace) -> Reply:
    """Remove users from the project's state, and keep them out of it from now on."""
    from recgate import warehouse
    from recgate.config import load
    from recgate.output.terminal import say

    rows = warehouse.erase(load(options.config), options.user_ids)

    def show() -> None:
        for user_id, count in rows.items():
            say(f"{user_id}: {count:,} rows erased." if count else f"{user_id}: not in the warehouse.")
        say("Later runs leave these users out. Source files and a team's MLflow server are not changed.")

    return Reply({"erased": rows}, show)
