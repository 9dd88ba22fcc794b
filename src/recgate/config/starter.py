"""A first `recgate.yaml` for a log, from its column names and contents."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from io import StringIO
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML

from recgate.config.data import Logs
from recgate.database import Connection, connect, identifier, literal, one_row, query, view
from recgate.errors import ConfigError, DataError
from recgate.reading import Column, Kind, files, read
from recgate.reading.cells import PLACEHOLDERS
from recgate.reading.grids import fold, head
from recgate.reading.sources import fetch, file_format

_OTHER_TIMES = ("birth", "signup", "regist", "join", "release", "updat")  # the least likely first
# For each column, its kind and patterns for its name, the most telling first.
_ROLES: dict[str, tuple[Kind, str]] = {
    "timestamp": (
        "time",
        "timestamp eventtime datetime time date ts "
        "(event|order|purchase|transaction|invoice)(e?d)?(time|stamp|date|at)+ "
        + " ".join(f"(?!.*({'|'.join(_OTHER_TIMES[:n])})).*(time|date|edat|thoigian|ngay).*" for n in (6, 5, 1)),
    ),
    "user_id": (
        "id",
        "userid (user|customer|client|member|visitor|cust|buyer|shopper|u)(id|no|key)? .*(khach|makh).* cif "
        ".*(user|customer|client|member|visitor|reviewer|account|session).*id (user|customer)(name|email)",
    ),
    "item_id": (
        "id",
        "itemid (item|product|movie|article|sku|stock|i)(id|no|key|code)? .*(sanpham|masp).* "
        "asin|isbn .*(item|product|movie|article|book|track|song|video|content|offer).*(id|code) (item|product)name",
    ),
    "event": ("text", "event (event|action|interaction|behaviou?r)(type|name)?|hanhdong|sukien"),
    "value": ("number", "value rating|stars quantity|qty|soluong amount|sotien weight"),
}
_BASKET = r"(?i)(order|invoice|transaction)[ _]?(id|no|number)?"
_ROW = r"(?i)(event|row)?[ _]?(id|no|number)?|index|unnamed.*"
_GRADES = {
    "impression|remove|return|refund|cancel|dislike|fail|^un(like|follow|subscribe|save|fav)": 0,
    "^view|view$": 1,
    "cart|basket|wish": 2,
    "purchase|buy|order|transaction": 3,
    "checkout": 2,
}
_NUMBER = r"[-+]?[\d.,][\d.,\s\xa0\u202f]*([eE][-+]?\d+)?"
_FRACTION = r"-?\d*[.,]\d*[1-9]\d*"
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*"
_TIME = _DATE + r"|(9|1\d)\d{8}(\d{3}){0,3}(\.\d+)?"
REPEATS = 0.1
"""A log is one of repeat purchases if more than this share of its user-item-days are not the pair's first."""


@dataclass(frozen=True)
class Starter:
    """What a log seems to hold. The counts are of the rows that `logs.where` keeps."""

    logs: Logs
    rows_read: int
    rows: int
    users: int
    items: int
    first: datetime
    last: datetime
    repeats: float


def study(logs: Logs) -> Starter:
    """Complete `logs` with guesses; the columns that it names already are kept."""
    logs = logs.model_copy(update={"header": logs.header or _missing_header(logs)})
    with connect() as con:
        logs = logs.model_copy(update={"columns": _columns(con, logs)})
        wanted = [Column(role, kind, required=False, nullable=True) for role, (kind, _) in _ROLES.items()]
        present = read(con, "log", logs, wanted)
        conditions = _conditions(con, present)
        view(con, "kept", f"from log where {' and '.join(conditions) or 'true'}")
        events = con.execute("select distinct lower(event) from kept where event is not null order by 1").fetchall()
        grades = {event: _grade(event) for (event,) in events}
        # Kept as history, what was merely shown or was sent back would count towards popularity.
        if any(grades.values()) and (idle := [event for event, grade in grades.items() if not grade]):
            conditions.append(f"lower(event) not in ({', '.join(map(literal, idle))})")
            grades = {event: grade for event, grade in grades.items() if grade}
        where = " and ".join(conditions) or None
        view(con, "kept", f"from log where {where or 'true'}")
        top = [event for event, grade in grades.items() if grade == max(grades.values())]
        facts = one_row(con, query("log_overview"), top=top)
    if not facts["rows"]:
        raise DataError(f"{logs.path} has no row with a user, an item and a time. Give a log that has.")
    relevance = grades if any(grade > 1 for grade in grades.values()) else None
    return Starter(logs.model_copy(update={"where": where, "relevance": relevance}), **facts)


def config_text(found: Starter, name: str) -> str:
    logs = found.logs
    settings = logs.model_dump(exclude_defaults=True, exclude_none=True)
    if isinstance(logs.relevance, dict):
        settings["relevance"] = {event: int(grade) for event, grade in logs.relevance.items()}
    notes = {
        "header": "the file has no names of its own",
        "columns": "guessed: check them",
        "where": "the rows to keep, as SQL",
        "relevance": "guessed: what each event is worth",
    }
    repeats = f"  exclude_seen: false  # users come back to items: {found.repeats:.0%} are repeats"
    lines = [
        f"name: {_yaml(re.sub(r'[^a-zA-Z0-9]+', '-', _unaccented(name)).strip('-')[:100] or 'recommender')}",
        "timezone: UTC  # of times without an offset",
        "\nlogs:",
        *(
            f"  {key}: {_yaml(value)}" + (f"  # {notes[key]}" if key in notes else "")
            for key, value in settings.items()
        ),
        "\nsplit:",
        "  kind: temporal  # tests on the last fifth of the log's span",
        "  # test: 2 months",
        *[repeats] * (found.repeats > REPEATS),
        "\nmodels:  # the first is the champion, which the others must beat",
        "  popular: {kind: popularity}",
        "  mf: {kind: als}",
    ]
    return "\n".join(lines) + "\n"


def _missing_header(logs: Logs) -> list[str] | None:
    """Names for the columns of a text file whose first row has a time in it, and so is data."""
    name = files(logs)[0].path
    with TemporaryDirectory(prefix="recgate-") as scratch:
        path = fetch(name, logs, Path(scratch))
        rows = head(name, path, logs)[1] if file_format(path) == "text" else []
    first = next((row for row in rows if sum(cell != "" for cell in row) >= 3), [])
    timed = any(re.fullmatch(_TIME, str(cell)) for cell in first)
    return [f"column{place + 1}" for place in range(len(first))] if timed else None


def _columns(con: Connection, logs: Logs) -> dict[str, str]:
    """The header for each role: by name, and for the roles that are left, by content and position."""
    headers = read(con, "cells", logs.model_copy(update={"columns": {}}), [], rest="text")
    rows = con.execute(f"select {', '.join(map(identifier, headers))} from cells limit 10000").fetchall()
    samples = {header: {row[place] for row in rows} - {None} for place, header in enumerate(headers)}
    chosen = dict(logs.columns)

    def mostly(pattern: str, header: str) -> bool:
        return sum(bool(re.fullmatch(pattern, cell)) for cell in samples[header]) > len(samples[header]) / 2

    def may_be_an_id(header: str) -> bool:
        numbers_rows = re.fullmatch(_ROW, header) and len(samples[header]) == len(rows)
        return not (numbers_rows or re.fullmatch(_BASKET, header) or mostly(f"{_FRACTION}|{_DATE}", header))

    def choose(role: str, candidates: list[str]) -> None:
        for header in candidates:
            if fold(header) not in map(fold, chosen.values()):
                chosen.setdefault(role, header)

    fitting = {
        "timestamp": [header for header in headers if mostly(r"(?!\d\d?:).*\d.*", header)],
        "event": [header for header in headers if len(samples[header]) <= 30],
        "value": [header for header in headers if mostly(_NUMBER, header)],
    }
    for role, (_, patterns) in _ROLES.items():
        names = {header: re.sub("[^a-z]", "", _unaccented(header).lower()) for header in fitting.get(role, headers)}
        choose(role, [h for pattern in patterns.split() for h in names if re.fullmatch(pattern, names[h])])
    # An id can look like an epoch, but the time usually comes after the ids.
    choose("timestamp", [header for header in reversed(headers) if mostly(_TIME, header)])
    for role in ("user_id", "item_id"):
        choose(role, [header for header in headers if may_be_an_id(header)])
    choose("value", fitting["value"] if logs.header else [])
    for role in ("user_id", "item_id", "timestamp"):
        if role not in chosen:
            raise ConfigError(f"Cannot tell which of {headers} is the {role}. Add --column {role}=NAME.")
    order = ["user_id", "item_id", "timestamp", "event", "value"]
    return {role: chosen[role] for role in (*order, *chosen) if role in chosen}


def _conditions(con: Connection, present: list[str]) -> list[str]:
    """What drops anonymous rows, placeholders and returns, where the log has any."""
    needs = {f"{role} is not null": f"{role} is null" for role in present if role != "value"}
    # Only some events have a value, and the others must stay.
    valued = "event" not in present and not con.execute("from log where value is null limit 1").fetchall()
    needs["value > 0" if valued else "coalesce(value, 0) >= 0"] = "value < 0"
    for role, word in product(("user_id", "item_id"), PLACEHOLDERS):
        needs[f"{role} <> '{word}'"] = f"{role}::varchar = '{word}'"
    found = con.execute(f"select {', '.join(f'bool_or({fault})' for fault in needs.values())} from log").fetchall()[0]
    return [keep for keep, occurs in zip(needs, found, strict=True) if occurs]


def _grade(event: str) -> float:
    return float(next((grade for pattern, grade in _GRADES.items() if re.search(pattern, event)), 1))


def _unaccented(text: str) -> str:
    return unicodedata.normalize("NFKD", text.replace("đ", "d")).encode("ascii", "ignore").decode()


def _yaml(value: object) -> str:
    """On one line, and quoted where that is needed."""
    writer, text = YAML(typ="safe", pure=True), StringIO()
    writer.default_flow_style, writer.width, writer.representer.sort_base_mapping_type_on_output = True, 10**9, False
    writer.dump([value], text)
    return text.getvalue().strip()[1:-1]
