"""The embedded Prefect server: a child process on loopback that ends when its parent does.

It starts while the parent is still importing and skips migrations already made, which is why it is
several seconds faster than Prefect's own temporary server.
"""

import gc
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from recgate.errors import ServiceError

_SERVER_SETTINGS = {
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_LOGGING_LEVEL": "ERROR",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}
# Automations and live streams have no use in a server that lives for one run.
_ONE_RUN_SETTINGS = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_EVENTS_STREAM_OUT_ENABLED": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
}


@contextmanager
def prefect_api(state: Path, port: int | None = None) -> Iterator[Callable[[], str]]:
    """Point Prefect at a team's configured server, or else at one that keeps its data in `state`.

    Yields a function that waits for the server and returns its address: do the slow imports first.
    With a `port`, 0 for any, the server also has its UI and its scheduler.
    """
    with listen(port or 0) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        # A profile may name a server too, but finding that out takes Prefect's import, so start regardless.
        child = None if os.environ.get("PREFECT_API_URL") else _start(state, listener, address, port is None)
    # recgate words its own progress and errors; Prefect's lines still reach its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    collecting = gc.isenabled()
    gc.disable()  # the imports make millions of objects that last; visiting them would take seconds

    def ready(url: str, advice: str) -> str:
        if collecting:
            gc.freeze()
            gc.enable()
        return _wait(url, advice)

    try:
        from prefect import settings

        if team := settings.get_current_settings().api.url:
            if child:
                child.kill()
            yield lambda: ready(team, f"Check PREFECT_API_URL, or unset it to use the embedded one in {state}.")
            return
        os.environ["no_proxy"] = ",".join(dict.fromkeys(["127.0.0.1", *_unproxied()]))
        here = {"PREFECT_API_URL": f"{address}/api", "PREFECT_HOME": state / "prefect"}
        with settings.temporary_settings({getattr(settings, name): value for name, value in here.items()}):
            try:
                yield lambda: ready(f"{address}/api", f"Its log is {state / 'prefect' / 'server.log'}.")
            finally:
                _flush()
    finally:
        if collecting:
            gc.enable()
        if child:
            try:
                child.communicate(timeout=15)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise ServiceError(f"Port {port} is not free ({error.strerror}). Choose another.") from None


def _unproxied() -> list[str]:
    return [host for host in os.environ.get("no_proxy", os.environ.get("NO_PROXY", "")).split(",") if host]


def _start(state: Path, listener: socket.socket, address: str, one_run: bool) -> "subprocess.Popen[bytes]":
    home = state / "prefect"
    home.mkdir(parents=True, exist_ok=True)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    own = {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": address,
        "PREFECT_SERVER_UI_API_URL": f"{address}/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
    }
    with (home / "server.log").open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-m", __name__, str(listener.fileno())],
            env={**inherited, **own, **_SERVER_SETTINGS, **(_ONE_RUN_SETTINGS if one_run else {})},
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C reaches the parent alone, which then still has a server to tell
        )


def _wait(url: str, advice: str) -> str:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True, httpx_settings={"timeout": 120}) as client:
        if error := client.api_healthcheck():
            raise ServiceError(f"The Prefect server did not answer ({type(error).__name__}). {advice}")
    return url.removesuffix("/api")


def _flush() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=5)
    APILogWorker.drain_all(timeout=5)


def _serve(descriptor: int) -> None:
    gc.disable()
    import asyncio

    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface

    from recgate.embedded.migrations import ensure_current

    ensure_current(Path("prefect.db"), "prefect", lambda: asyncio.run(provide_database_interface().create_db()))
    server = uvicorn.Server(uvicorn.Config(create_app(), log_level="error", timeout_graceful_shutdown=2))
    gc.freeze()
    gc.enable()

    def follow_parent() -> None:
        sys.stdin.read()  # ends when the parent closes the pipe or dies, by SIGKILL too
        server.should_exit = True
        threading.Timer(10, os._exit, [1]).start()

    threading.Thread(target=follow_parent, daemon=True).start()
    try:
        asyncio.run(server.serve([socket.socket(fileno=descriptor)]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
