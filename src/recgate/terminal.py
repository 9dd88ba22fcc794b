"""Tables and progress for people. Users' text is never read as markup or terminal codes."""

import math
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table


def plain(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def number(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.4f}"


def percent(value: float) -> str:
    """A signed relative change."""
    return f"{value:+.1%}" if math.isfinite(value) else "n/a"


def say(text: str = "") -> None:
    print(plain(text))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Print a table: the first `text_columns` columns left-aligned, the rest as numbers."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, title in enumerate(header):
        grid.add_column(plain(title), justify="left" if place < text_columns else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(plain, row))
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(grid)


@contextmanager
def progress(step: str) -> Iterator[None]:
    """Show on standard error that `step` is under way, and then how long it took."""
    from rich.status import Status
    from rich.text import Text

    start, console = time.perf_counter(), Console(stderr=True)
    with Status(Text(plain(step)), console=console):
        yield
    console.print(Text(f"{time.perf_counter() - start:5.1f} s  {plain(step)}", "dim"), soft_wrap=True)


def warn(text: str) -> None:
    print(f"recgate: {plain(text)}", file=sys.stderr)
