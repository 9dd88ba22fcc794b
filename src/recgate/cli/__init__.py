"""The command line. Each module here adds its commands with `register`, and imports late to start fast."""

import atexit
import errno
import gc
import os
import sys
from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from io import TextIOWrapper
from typing import NoReturn, TypeAlias

from recgate import __version__
from recgate.errors import RecgateError

Commands: TypeAlias = "_SubParsersAction[ArgumentParser]"
_MODULES = ("demo", "init", "validate", "run", "history", "serve", "ab", "score", "topk", "ope", "erase")


@dataclass(frozen=True)
class Reply:
    """A command's result: `document` is printed under --json, and `show` is called otherwise."""

    document: object
    show: Callable[[], None]
    status: int = 0


def command(
    commands: Commands, name: str, handler: Callable[[Namespace], Reply], *, project: bool = False
) -> ArgumentParser:
    """Add a command, described by its handler's docstring. A `project` command takes a CONFIG."""
    summary = (handler.__doc__ or "").partition("\n")[0]
    parser = commands.add_parser(name, help=summary, description=handler.__doc__)
    parser.set_defaults(handler=handler)
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    if project:
        parser.add_argument("config", nargs="?", default="recgate.yaml", help="default: recgate.yaml")
    return parser


def program() -> NoReturn:
    """`main` as a whole process, without the second that Python would spend on the frameworks' objects."""
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, TextIOWrapper):  # a name that the terminal's encoding lacks must not lose the result
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    os._exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="recgate", description="Evaluate recommenders and decide which one ships.")
    parser.add_argument("--version", action="version", version=f"recgate {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _MODULES:
        import_module(f"{__name__}.{module}").register(commands)
    options = parser.parse_args(arguments)

    from recgate.database import within_means
    from recgate.output.documents import to_json

    try:
        with redirect_stdout(sys.stderr if options.json else sys.stdout), within_means():
            reply: Reply = options.handler(options)
    except KeyboardInterrupt:
        return 130
    except (RecgateError, OSError) as error:
        reply = _failure(error)
    try:
        print(to_json(reply.document)) if options.json else reply.show()
        sys.stdout.flush()
    except BrokenPipeError:  # as in `recgate history | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return reply.status


def _failure(error: RecgateError | OSError) -> Reply:
    from recgate.output.terminal import warn

    message = str(error)
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        message += ". Free some space and run the command again."
    warn(message)
    document = {"error": message} | {key: getattr(error, key, None) for key in ("report", "findings")}
    return Reply(document, lambda: None, getattr(error, "exit_status", 4))
