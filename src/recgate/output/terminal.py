"""Tables and progress for people. Users' text is never read as markup or terminal codes."""

import math
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import starmap, zip_longest
from typing import SupportsInt

from rich.cells import cell_len


def plain(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def number(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.4f}"


def percent(value: float) -> str:
    """A signed relative change."""
    return f"{value:+.1%}" if math.isfinite(value) else "n/a"


def counted(counts: Mapping[str, SupportsInt]) -> list[str]:
    """A sentence for each count above 0, from the words that follow it."""
    return [f"{int(count):,} {text}." for text, count in counts.items() if int(count)]


def say(text: str = "") -> None:
    print(plain(text), flush=True)


def render(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """A table as text: the first `text_columns` columns left-aligned, the rest as numbers."""
    lines = [[plain(cell).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    lines.insert(1, ["-" * width for width in widths])

    def pad(place: int, cell: str) -> str:
        space = " " * (widths[place] - cell_len(cell))
        return cell + space if place < text_columns else space + cell

    return "\n".join("   ".join(starmap(pad, enumerate(line))).rstrip() for line in lines)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    print(render(header, rows, text_columns))


@contextmanager
def progress(step: str) -> Iterator[None]:
    """Show on standard error that `step` is under way, and then how long it took."""
    from rich.console import Console
    from rich.status import Status
    from rich.text import Text

    start, console = time.perf_counter(), Console(stderr=True)
    with Status(Text(plain(step)), console=console):
        yield
    console.print(Text(f"{time.perf_counter() - start:5.1f} s  {plain(step)}", "dim"), soft_wrap=True)


def warn(text: str) -> None:
    print(f"recgate: {plain(text)}", file=sys.stderr)
