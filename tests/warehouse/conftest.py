import os
from datetime import UTC, datetime
from itertools import count

import pytest

from recgate.config import Config
from recgate.warehouse import ingest, open_warehouse

CLOCK = count(1_700_000_000)


class Project:
    """A project folder whose log is `logs/*.csv`."""

    def __init__(self, folder):
        self.folder = folder
        self.logs = {"path": "logs/*.csv"}
        self.settings = {}
        (folder / "logs").mkdir(parents=True)

    @property
    def config(self):
        data = {"name": "shop", "logs": self.logs, **self.settings}
        return Config.model_validate(data, context={"folder": self.folder})

    def write(self, name, *rows, header="user_id,item_id,timestamp,event,value"):
        file = self.folder / "logs" / f"{name}.csv"
        lines = [row if isinstance(row, str) else ",".join(map(str, row)) for row in rows]
        file.write_text("\n".join([header, *lines, ""]), encoding="utf-8")
        os.utime(file, (now := next(CLOCK), now))
        return file

    def ingest(self, as_of=datetime(2025, 6, 1, tzinfo=UTC), **options):
        with open_warehouse(self.config) as con:
            return ingest(con, self.config, as_of, **options)

    def sql(self, text):
        with open_warehouse(self.config) as con:
            return con.execute(text).fetchall()

    def events(self, columns="user_id, item_id"):
        joined = "events left join user_keys using (user_key) left join item_keys using (item_key)"
        return self.sql(f"select {columns} from {joined} order by all")

    def warnings(self, **options):
        return {f.check: f for f in self.ingest(**options).findings if not f.passed}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "shop")
