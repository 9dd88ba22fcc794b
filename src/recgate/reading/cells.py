"""SQL that turns a column of cells into ids, text, numbers or times, with the macros of sql/cells.sql."""

import json
import re
from dataclasses import dataclass, replace
from typing import Literal

from recgate.database import Connection, literal, one_row
from recgate.errors import DataError
from recgate.reading.scans import Scan
from recgate.reading.table import Table

Kind = Literal["id", "text", "number", "time", "vector"]
"""A vector is a list of numbers; a single number is a list of one."""

PLACEHOLDERS = ["NULL", "null", "NA", "N/A", "#N/A", "NaN", "nan", "None", "<NA>", "\\N", "undefined"]
"""What exports write for a missing value. The reader keeps them, since each can also be an id."""

_INTEGERS = {sign + size for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")}
_FLOATS = {"FLOAT": 2**24, "DOUBLE": 2**53}  # and where they begin to skip integers
_DAYS = ("%Y-%m-%d", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = str([day + clock for day in _DAYS for clock in _CLOCKS])


@dataclass(frozen=True)
class Cells:
    """The column `c<place>` of a scan, to be read as `kind`."""

    scan: Scan
    place: int
    kind: Kind

    @property
    def type(self) -> str:
        return self.scan.types[self.place]

    @property
    def text(self) -> str:
        joined = self.type.endswith("[]")
        return f"array_to_string(c{self.place}, '|')" if joined else f"c{self.place}::varchar"

    @property
    def typed(self) -> bool:
        """Whether the cells are of their kind already, so that no parsing can go wrong."""
        numeric = self.type in _INTEGERS or self.type in _FLOATS or self.type.startswith("DECIMAL")
        return {
            "id": self.type not in _FLOATS,
            "text": True,
            "number": numeric or self.type == "BOOLEAN",
            "vector": numeric or self.type.endswith("]"),
            "time": numeric or self.type.startswith(("TIMESTAMP", "DATE")),
        }[self.kind]

    def value(self, con: Connection, table: Table) -> str:
        """The quick reading. It leaves NULL whatever `local_value` would have to think about."""
        cell, text = f"c{self.place}", self.text
        if self.kind == "text":
            return self._tidied(con, f"as_text({text})")
        if self.kind == "id":
            return cell if self.type in _INTEGERS else self._id(con)
        if self.kind == "vector":
            return self._vector(replace(self, kind="number").value(con, table))
        if self.kind == "number":
            if self.typed:
                return f"finite({cell}::double)" if self.type in _FLOATS else f"{cell}::double"
            number = f"finite(try_cast({text} as double))"
            doubtful = table.decimal == "," or self.scan.semicolons
            return f"case when not contains({text}, '.') then {number} end" if doubtful else number
        if self.type == "TIMESTAMP WITH TIME ZONE":
            return f"finite({cell})"
        if self.type.startswith(("TIMESTAMP", "DATE")):
            return self._in_zone(con)
        if table.time_format:
            written = f"try_strptime(as_id({text}), {literal(table.time_format)})"
            in_utc = re.search("(?<!%)(Z|UTC|GMT)$", table.time_format)
            written = f"timezone('UTC', {written})" if in_utc else f"{written}::timestamptz"
            return f"coalesce(finite({written}), from_iso({text}))"
        if self.typed:
            return f"from_epoch(try_cast({cell} as {'bigint' if self.type in _INTEGERS else 'double'}))"
        return f"as_time({text})"

    def local_value(self, con: Connection, table: Table) -> str:
        """Also reads 1.234,5 and 31/01/2024. Each file has to show which way round it writes them."""
        text = self.text
        if self.typed or self.kind in ("id", "text") or (self.kind == "time" and table.time_format):
            return self.value(con, table)
        if self.kind == "vector":
            return self._vector(replace(self, kind="number").local_value(con, table))
        if self.kind == "number":
            usual, other = f"with_decimal_point({text})", f"with_decimal_comma({text})"
            if table.decimal:
                return usual if table.decimal == "." else other
            doubt = f"usual <> other and ({self.scan.semicolons} or contains(cell, ','))"
            fix = 'may have a decimal mark or a thousands separator. Set decimal to "." or "," in a config'
            fix += ", or save the file with commas between fields and numbers like 1234.5."
        else:
            usual, other = (f"as_local_time({text}, '{order}', {_FORMATS})" for order in (r"\3-\2-\1", r"\3-\1-\2"))
            doubt = r"usual <> other or regexp_matches(cell, '^\s*\d\d?[-/.]\d\d?[-/.]\d\d\b')"
            fix = 'could be more than one date. Set time_format, such as "%d/%m/%Y %H:%M" or "%m/%d/%y".'
        votes = con.execute(f"""
            with readings as (
                select _place, row_number() over () as n, {text} as cell, {usual} as usual, {other} as other
                from ({self.scan.sql})
            )
            select _place, count(other) - count(usual), count_if((usual is null) <> (other is null)),
                min(n) filter ({doubt}) - min(n), arg_min(cell, n) filter ({doubt})
            from readings group by _place order by _place""").fetchall()
        for place, _, telling, row, cell in votes:
            if cell and not telling:
                where = f"{self.scan.names[place]}, row {row + self.scan.first_row}"
                raise DataError(f"{where}: {self.scan.headers[self.place]} is {cell!r}, which {fix}")
        others = ", ".join(str(place) for place, lead, *_ in votes if lead > 0)
        return f"case when _place in ({others}) then {other} else {usual} end" if others else usual

    def _vector(self, number: str) -> str:
        listed = f"finite_list(try_cast(c{self.place} as double[]))"
        if self.type.endswith("]"):
            return listed
        single = f"case when {number} is not null then [{number}] end"
        return single if self.typed else f"coalesce({single}, {listed})"

    def _id(self, con: Connection) -> str:
        """An id that was rounded on its way here stands for several, so it stops the reading."""
        cell, text = f"c{self.place}", self.text
        fix = literal(", an id that has lost digits. Export the column as text or as integers.")
        stop = f"error({literal(self.scan.headers[self.place])} || ' holds ' || {text} || {fix})"
        if self.type in _FLOATS:
            return f"""case when not isfinite({cell}) then null
                when abs({cell}) >= {_FLOATS[self.type]} then {stop}
                when {cell} = trunc({cell}) then {cell}::bigint::varchar else {text} end"""
        if self.type.startswith("DECIMAL"):
            return rf"regexp_replace({text}, '\.0+$', '')"
        if self.type.endswith("]"):
            where = f"{self.scan.names[0]}: {self.scan.headers[self.place]}"
            raise DataError(f"{where} holds lists. Give each id a row of its own, as pandas' explode does.")
        return self._tidied(con, f"case when is_rounded({text}) then {stop} else as_id({text}) end")

    def _tidied(self, con: Connection, tidied: str) -> str:
        """A view is scanned many times, so it pays to find out once that its text needs no tidying."""
        distinct = f"select distinct c{self.place} from ({self.scan.sql})"
        untidy = f"select bool_or({tidied} is distinct from {self.text}) as untidy from ({distinct})"
        return self.text if self.scan.lasting and not one_row(con, untidy)["untidy"] else tidied

    def _in_zone(self, con: Connection) -> str:
        """The cast to a zone is slow, so it is made once a day, and by row only around a change of clocks."""
        clock = f"finite(c{self.place}::timestamp)"
        if con.execute("select current_setting('timezone')").fetchall() == [("UTC",)]:
            return f"make_timestamptz(epoch_us({clock}))"
        ((start, offsets),) = con.execute(f"""
            with span as (
                select greatest(min(c{self.place})::date, date '1990-01-01') - 1 as low,
                    least(max(c{self.place})::date, date '2045-01-01') + 2 as high
                from ({self.scan.sql})
            ), days as (
                select day, epoch_us(day) - epoch_us(day::timestamptz) as ahead
                from span, generate_series(least(low, high), high, interval 1 day) as days(day)
            ), steady as (
                select day, lag(ahead) over near = ahead and lead(ahead) over near = ahead as steady, ahead
                from days window near as (order by day)
            )
            select coalesce(epoch_us(min(day)), 0), list(case when steady then ahead end order by day)
            from steady""").fetchall()
        listed = literal(json.dumps(offsets or []))
        ahead = f"({listed}::bigint[])[greatest((epoch_us({clock}) - ({start})) // 86400000000 + 1, 0)]"
        return f"coalesce(make_timestamptz(epoch_us({clock}) - {ahead}), {clock}::timestamptz)"
