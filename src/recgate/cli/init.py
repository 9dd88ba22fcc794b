"""`recgate init`: a first config."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from recgate.cli import Commands, Reply, command
from recgate.errors import ConfigError

if TYPE_CHECKING:
    from recgate.config.starter import Starter

_SETTINGS = ("delimiter", "encoding", "decimal", "time_format", "sheet")


def register(commands: Commands) -> None:
    parser = command(commands, "init", init)
    parser.add_argument("log", nargs="+", metavar="LOG", help="a file, a folder or a glob")
    parser.add_argument("--column", action="append", default=[], metavar="user_id=NAME", help="overrule a guess")
    for setting in _SETTINGS:
        parser.add_argument(f"--{setting.replace('_', '-')}", help=f"as logs.{setting}")


def init(options: Namespace) -> Reply:
    """Look at a log and write a recgate.yaml that runs."""
    from pydantic import ValidationError

    from recgate.config.data import Logs
    from recgate.config.starter import config_text, study

    config = Path("recgate.yaml")
    if config.exists():
        raise ConfigError("There is a recgate.yaml here already. Move it away, or work in another folder.")
    settings = {setting: value for setting in _SETTINGS if (value := getattr(options, setting))}
    columns = dict(pair.partition("=")[::2] for pair in options.column)
    try:
        logs = Logs(path=options.log if options.log[1:] else options.log[0], columns=columns, **settings)
    except ValidationError as error:
        first = error.errors()[0]
        option = "".join(f"--{part}: ".replace("_", "-") for part in first["loc"][:1])
        raise ConfigError(option + first["msg"].removeprefix("Value error, ")) from None
    found = study(logs)
    with config.open("x", encoding="utf-8") as file:
        file.write(config_text(found, Path.cwd().name))
    document = vars(found) | {
        "logs": found.logs.model_dump(exclude_defaults=True, exclude_none=True),
        "config": config.absolute(),
    }
    return Reply(document, lambda: _show(found))


def _show(found: "Starter") -> None:
    from recgate.output.terminal import say, table

    table(["recgate's column", "in the log"], found.logs.columns.items(), text_columns=2)
    span = f"{found.first:%Y-%m-%d} to {found.last:%Y-%m-%d}"
    say(f"\n{found.rows:,} events of {found.users:,} users and {found.items:,} items, {span}.")
    if found.logs.where:
        say(f"{found.rows_read - found.rows:,} more rows are left out by where: {found.logs.where}")
    if isinstance(grades := found.logs.relevance, dict):
        say(f"Events are worth: {', '.join(f'{event} {grade:g}' for event, grade in grades.items())}.")
    say("Wrote recgate.yaml. Check its columns and timezone, then: recgate run")
