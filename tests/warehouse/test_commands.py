import json

import pytest

from recgate.cli import main

SECRET = "customer-Zq8Xw3Kp"


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    (project.folder / "recgate.yaml").write_text("name: shop\nlogs: {path: logs/*.csv}\n")
    monkeypatch.chdir(project.folder)


def test_validate_shows_the_counts_and_the_warnings(project, capsys):
    project.write("a", "1,a,2025-01-01,,", "1,a,2025-01-01,,")
    assert main(["validate"]) == 0
    out, err = capsys.readouterr()
    assert "2 rows read: 2 kept" in out
    assert "warning  repeated_rows" in out
    assert len(err.splitlines()) == 1


def test_validate_exits_3_with_every_finding(project, capsys):
    project.write("a", "1,a,2025-01-01,,", "1,a,soon,,")
    assert main(["validate", "--json"]) == 3
    out, err = capsys.readouterr()
    assert [f["check"] for f in json.loads(out)["findings"] if not f["passed"]] == ["unparsed_timestamp"]
    assert "logs/a.csv, row 3: 'soon'" in err


def test_an_erased_user_is_gone_from_every_byte_and_stays_out(project, capsys):
    def traces():
        stored = (file for file in project.config.state.rglob("*") if file.is_file())
        return {file.name for file in stored if SECRET.encode() in file.read_bytes()}

    project.write("a", f"{SECRET},a,2025-01-01,,", f"{SECRET},b,2025-01-02,,", "2,a,2025-01-01,,")
    project.ingest()
    (project.config.state / "cache").mkdir()
    (project.config.state / "cache" / "fit").write_text(SECRET)
    assert traces() == {"warehouse.duckdb", "fit"}

    assert main(["erase", SECRET, "nobody", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"erased": {SECRET: 2, "nobody": 0}}
    assert not traces()
    assert project.events() == [("2", "a")]

    project.write("b", f"{SECRET},c,2025-01-03,,")
    log = project.ingest()
    assert (log.rows_read, log.dropped) == (4, {"erased": 3})
    assert not traces()
    (project.config.state / "warehouse.duckdb").unlink()
    assert project.ingest().dropped == {"erased": 3}


def test_an_id_is_erased_as_the_log_spells_it(project, capsys):
    project.write("a", "17850.0,a,2025-01-01,,", "2.0,a,2025-01-01,,")
    project.ingest()
    assert main(["erase", "17850.0", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"erased": {"17850.0": 1}}
    assert project.ingest().dropped == {"erased": 1}
