"""Crashes, rivals, outages and schedules, with real processes and servers on loopback."""

import errno
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from projects import Project, taste_log

from recgate.config import load
from recgate.tracking import registry
from recgate.warehouse import open_warehouse, store

BIN = Path(sys.executable).parent
COUNTING = """
import numpy as np, pathlib

class Counting:
    def fit(self, history):
        with open(pathlib.Path(__file__).with_name("fits"), "a") as file:
            file.write("x")
        self.users = np.array([int(name[1:]) for name in history.users.text])
        self.items = np.array([int(name[1:]) for name in history.items.text])

    def score(self, users):
        return self.users[users, None] % 4 == self.items // 10
"""
MODELS = {"popular": {"kind": "popularity"}, "own": {"kind": "python", "class": "mine:Counting"}}


def counting(project, **config):
    (project.folder / "mine.py").write_text(COUNTING)
    return project.write(models=MODELS, **config)


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return found


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def flow_runs(api, project):
    runs = httpx.post(f"{api}/flow_runs/filter", json={"sort": "START_TIME_DESC"}).json()
    return [run for run in runs if str(project.folder) in run["parameters"].get("config", "")]


@pytest.fixture(scope="module")
def killer(prefect_server):
    environment = os.environ | {"PREFECT_API_URL": prefect_server}
    with running(
        sys.executable, Path(__file__).with_name("killer.py"), stdin=-1, stdout=-1, env=environment
    ) as process:
        yield process


@pytest.mark.parametrize(
    ("place", "fits"),
    [
        ("recgate.warehouse.mirror _mirror", 2),
        ("recgate.split build", 2),
        ("recgate.gate decide", 2),
        ("recgate.tracking.record write_users", 2),
        ("recgate.tracking.served save", 3),
        ("recgate.tracking.registry register", 2),
    ],
)
def test_after_a_kill_at_any_stage_the_next_run_is_right_and_reuses_finished_fits(
    project, prefect_server, killer, place, fits
):
    print(counting(project).folder, place, file=killer.stdin, flush=True)
    assert int(killer.stdout.readline()) == -signal.SIGKILL
    night, mlflow = project.run(), project.store
    assert (night.versions, night.decisions["own"].look, night.evaluation.log.rows) == ({"own": 1}, 1, 6000)
    assert len((project.folder / "fits").read_text()) == fits  # one to judge it, and one for each attempt to serve it
    assert registry.aliases(mlflow)["challenger"].number == len(mlflow.client.search_model_versions()) == 1
    assert not mlflow.client.search_runs([mlflow.experiment], "attributes.status = 'RUNNING'")
    assert [run["state_type"] for run in flow_runs(prefect_server, project)] == ["COMPLETED", "CRASHED"]


def no_space(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def half_written(file, data):
    with file.open("wb") as opened:
        opened.write(data[:100])
    no_space()


@pytest.mark.parametrize(
    ("place", "fault"), [("pathlib.Path.write_bytes", half_written), ("recgate.release.promotion.refit", no_space)]
)
def test_a_full_disk_is_said_plainly_and_the_next_run_is_right(project, monkeypatch, place, fault):
    counting(project)
    with monkeypatch.context() as patch:
        patch.setattr(place, fault)
        status, found = project.cli("run")
    assert status == 4
    assert "Free some space" in found["error"]
    assert project.run().promoted == ["own"]


def test_a_second_run_at_once_is_told_who_holds_the_project(project, monkeypatch):
    monkeypatch.setattr(store, "PATIENCE_SECONDS", 0.1)
    with open_warehouse(load(project.write().folder)):
        status, found = project.cli("run")
    assert status == 4
    assert f"in use by process {os.getpid()}" in found["error"]


def test_a_default_run_stays_on_loopback_and_its_server_dies_with_it(tmp_path):
    """Python's audit hook sees every address that the run and its server look up, bind, or connect to."""
    project, hooks = counting(Project(tmp_path)), tmp_path / "hooks"
    hooks.mkdir()
    (hooks / "sitecustomize.py").write_text(f"""import os, sys
def audit(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0] if "get" in event else arguments[1][0]
        with open({str(tmp_path / "hosts")!r}, "a") as file:
            print(host.decode() if isinstance(host, bytes) else host, file=file)
        if host not in ("127.0.0.1", b"127.0.0.1", "::1", "localhost"):
            raise OSError("not loopback")
sys.addaudithook(audit)
""")
    quiet = ("DO_NOT", "GX_", "MLFLOW_", "PREFECT_", "PYTEST", "CI")
    plain = {name: value for name, value in os.environ.items() if not name.startswith(quiet)}
    options = {
        "cwd": tmp_path,
        "env": plain | {"PYTHONPATH": str(hooks), "HOME": str(hooks), "XDG_CACHE_HOME": str(Path.home() / ".cache")},
        "stdout": -1,
        "stderr": -1,
    }
    with running(BIN / "recgate", "run", **options) as first:
        assert "Ingest" in first.stderr.readline()
        (server,) = psutil.Process(first.pid).children()
        first.kill()
    until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE, 20)
    with running(BIN / "recgate", "run", "--json", **options) as second:
        assert json.loads(second.communicate()[0])["promoted"] == ["own"]
    hosts = set((tmp_path / "hosts").read_text().split())
    assert {"127.0.0.1"} <= hosts <= {"127.0.0.1", "::1", "localhost"}
    assert {file.name for file in project.folder.iterdir()} <= {
        ".recgate",
        "fits",
        "hooks",
        "hosts",
        "log.csv",
        "mine.py",
        "recgate.yaml",
    }


def test_a_remote_mlflow_that_goes_away_and_comes_back_gets_the_night(project, tmp_path_factory, monkeypatch):
    from recgate.tasks import step
    from recgate.tracking import nights

    home = tmp_path_factory.mktemp("mlflow")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        BIN / "mlflow",
        "server",
        "--port",
        str(port),
        "--workers",
        "1",
        "--backend-store-uri",
        f"sqlite:///{home}/db",
    ]
    servers, real = [], nights._log_model

    def healthy():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success
        except httpx.TransportError:
            return False

    def start():
        environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        servers.append(
            subprocess.Popen(command, cwd=home, env=environment, start_new_session=True, stdout=-3, stderr=-3)
        )

    def with_an_outage(*arguments):
        if len(servers) == 1:
            os.killpg(servers[0].pid, signal.SIGKILL)
            until(lambda: not healthy())
            start()
        return real(*arguments)

    start()
    try:
        until(healthy)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        monkeypatch.setattr(nights, "_log_model", with_an_outage)
        monkeypatch.setattr(step, "RETRY_DELAYS", [2.0] * 40)
        night, remote = counting(project).run(), project.store
        assert registry.aliases(remote)["challenger"].run_id == night.run_ids["own"]
        assert [run.info.status for run in remote.search("night")] == ["FINISHED", "KILLED"]
        assert not (project.folder / ".recgate" / "mlflow.db").exists()
    finally:
        os.killpg(servers[-1].pid, signal.SIGKILL)
        for server in servers:
            server.wait()


def test_verdicts_go_to_a_prefect_artifact_and_notification_blocks(project, prefect_server):
    from prefect.blocks.notifications import CustomWebhookNotificationBlock

    bodies = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{hook.server_port}"
        CustomWebhookNotificationBlock(name="team", url=url, json_data={"subject": "{{subject}}"}).save(
            "team", overwrite=True
        )
        counting(project, notify=["custom-webhook/team"]).run()
        (project.folder / "log.csv").unlink()
        assert project.cli("run")[0] == 3
        hook.shutdown()
    assert bodies == [{"subject": "shop: own promoted"}, {"subject": "shop: the run failed"}]
    artifacts = httpx.post(f"{prefect_server}/artifacts/filter", json={"sort": "CREATED_DESC"}).json()
    assert any("shop: own promoted" in each["data"] and "own: promote" in each["data"] for each in artifacts)


def test_a_database_url_can_hold_a_prefect_secret(project):
    import sqlite3

    from prefect.blocks.system import Secret

    Secret(value="hush").save("database", overwrite=True)
    taste_log().to_sql("log", sqlite3.connect(project.folder / "hush.db"))
    night = counting(project, logs={"url": "sqlite:///${secret:database}.db", "query": "select * from log"}).run()
    assert night.promoted == ["own"]
    assert "hush" not in project.store.text(night.run_id, "decision.json") + night.report.read_text()


def fresh_log():
    log = taste_log()
    return log.assign(timestamp=log.timestamp + (pd.Timestamp.now("UTC").tz_localize(None) - log.timestamp.max()))


def test_a_worker_runs_the_deployment_as_of_its_scheduled_time(project, prefect_server):
    counting(project, log=fresh_log(), split={"test": "3 weeks"})
    shutil.copy(Path(__file__).parents[2] / "prefect.yaml", project.folder)
    pool = {"name": "recgate", "type": "process"}
    worker = [BIN / "prefect", "worker", "start", "--pool", "recgate", "--type", "process", "--install-policy", "never"]
    said, eager = project.folder / "said.txt", os.environ | {"PREFECT_WORKER_QUERY_SECONDS": "1"}
    with said.open("w") as output, running(*worker, cwd=project.folder, stdout=output, env=eager):
        until(lambda: httpx.get(f"{prefect_server}/work_pools/{pool['name']}").is_success)
        subprocess.run([BIN / "prefect", "--no-prompt", "deploy", "--all"], cwd=project.folder, check=True)
        deployment = httpx.get(f"{prefect_server}/deployments/name/recgate-nightly/nightly").json()
        assert deployment["schedules"][0]["schedule"]["cron"] == "0 2 * * *"
        due = datetime.now(UTC).replace(microsecond=0) - timedelta(days=1)
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": due.isoformat()}}
        run = httpx.post(
            f"{prefect_server}/deployments/{deployment['id']}/create_flow_run", json={"state": state}
        ).json()
        ended = until(lambda: (r := httpx.get(f"{prefect_server}/flow_runs/{run['id']}").json())["end_time"] and r)
        until(lambda: "shop: own promoted" in said.read_text(), 20)
    assert ended["state_type"] == "COMPLETED", ended["state"]["message"]
    (night,) = project.store.search("night")
    (window,) = json.loads(project.store.text(night.info.run_id, "decision.json"))["windows"]
    assert datetime.fromisoformat(window["until"]) == due
    assert registry.aliases(project.store)["challenger"].model == "own"
