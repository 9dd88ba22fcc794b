import pytest

from recgate.database import connect
from recgate.reading import Table, read


@pytest.fixture
def con():
    with connect() as connection:
        yield connection


@pytest.fixture
def table(tmp_path):
    """Writes files into a project folder, and describes them as its config would."""

    def write(contents, **settings):
        for name, content in (contents if isinstance(contents, dict) else {"t.csv": contents}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        where = {} if "url" in settings else {"path": "**"}
        return Table.model_validate(where | settings, context={"folder": tmp_path})

    return write


@pytest.fixture
def rows(con):
    def fetch(source, columns, select="* exclude (_file, _row)", rest=None):
        read(con, "found", source, columns, rest)
        return con.execute(f"select {select} from found").fetchall()

    return fetch
