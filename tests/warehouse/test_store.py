import subprocess
import sys

import pytest

from recgate.errors import RecgateError
from recgate.warehouse import open_warehouse, store

HOLDER = """
import sys
from recgate.config import Config
from recgate.warehouse import open_warehouse
with open_warehouse(Config(name="shop")) as con:
    con.execute("begin; delete from events")
    print(flush=True)
    sys.stdin.read()
"""


def test_a_second_run_is_told_who_holds_the_project_until_that_is_killed(project, monkeypatch):
    monkeypatch.setattr(store, "PATIENCE_SECONDS", 0.1)
    project.write("a", "1,a,2025-01-01,,")
    project.ingest()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], cwd=project.folder, **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(RecgateError, match=rf"in use by process {holder.pid} on \S+ since 2"):
            project.ingest()
        holder.kill()
    assert project.events() == [("1", "a")]


def test_a_newer_format_is_refused_and_an_older_one_rebuilt(project):
    project.write("a", "1,a,2025-01-01,,")
    project.sql("update format set version = 0; alter table events drop column relevance")
    assert project.ingest().rows == 1
    project.sql("update format set version = version + 1")
    with pytest.raises(RecgateError, match="from a newer recgate"):
        project.ingest()


def test_a_damaged_file_gets_advice(project):
    project.config.state.mkdir()
    (project.config.state / store.FILE).write_text("not a database")
    with pytest.raises(RecgateError, match="the next run rebuilds it"):
        project.ingest()


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select list(range) from range(10_000_000)", "ran out of memory"),
        ("set max_temp_directory_size = '1MB'; create temp table t as from range(10_000_000)", "disk is full"),
    ],
)
def test_a_lack_of_memory_or_disk_is_put_in_plain_words(project, sql, message):
    project.settings = {"memory": "20MB"}
    with pytest.raises(RecgateError, match=message), open_warehouse(project.config) as con:
        con.execute(sql).fetchall()


def test_git_ignores_the_state(project):
    project.sql("select 1")
    subprocess.run(["git", "init", "-q"], cwd=project.folder, check=True)
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=project.folder)
