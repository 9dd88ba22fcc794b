"""What a flow asks of Prefect itself: its schedule, secrets, notifications and leftovers."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import cast

from prefect.artifacts import create_markdown_artifact
from prefect.blocks.core import Block
from prefect.blocks.system import Secret
from prefect.client.orchestration import get_client
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.context import FlowRunContext
from prefect.states import Crashed

from recgate.config import Config
from recgate.night.result import Occasion
from recgate.output.terminal import say, warn
from recgate.reading import secrets
from recgate.settings import instant, parse_moment

_AT_ONCE = timedelta(seconds=2)


def occasion(config: Config, as_of: str | None) -> Occasion:
    """A run that waited for its time, by a schedule or `--start-at`, evaluates as of that time."""
    now, run = datetime.now(config.zone), _this_run()
    if as_of:
        return Occasion(now, instant(parse_moment(as_of), config.zone))
    due = run.expected_start_time
    if run.deployment_id and due and run.created and (run.auto_scheduled or abs(due - run.created) > _AT_ONCE):
        return Occasion(now, datetime.fromtimestamp(due.timestamp(), config.zone), scheduled=True)
    return Occasion(now)


def close_crashed() -> None:
    """End this flow's earlier runs on the same project that are still marked as running. Hold its lock."""
    run = _this_run()
    running = {"state": {"type": {"any_": [StateType.RUNNING]}}}
    with get_client(sync_client=True) as client:
        for other in client.read_flow_runs(
            flow_filter=filters.FlowFilter.model_validate({"id": {"any_": [run.flow_id]}}),
            flow_run_filter=filters.FlowRunFilter.model_validate(running),
        ):
            same_project = other.parameters.get("config") == run.parameters.get("config")
            if same_project and other.created and run.created and other.created < run.created:
                for task in client.read_task_runs(
                    flow_run_filter=filters.FlowRunFilter.model_validate({"id": {"any_": [other.id]}}),
                    task_run_filter=filters.TaskRunFilter.model_validate(running),
                ):
                    client.set_task_run_state(task.id, Crashed(), force=True)
                client.set_flow_run_state(other.id, Crashed(message="Its process ended without a word."), force=True)


def announce(config: Config, subject: str, lines: list[str]) -> None:
    """Leave a summary as a Prefect artifact, and send it through the project's notification blocks."""
    body = "\n".join(lines)
    as_text = "\n".join(f"    {line}" for line in f"{subject}\n\n{body}".splitlines())
    if _this_run().deployment_id:  # no command is there to show the result
        say(f"{datetime.now(config.zone):%Y-%m-%d %H:%M}  {subject}\n{body}\n")
    create_markdown_artifact(as_text, key="recgate-summary", description=config.name)
    for block in config.notify:
        try:
            Block.load(block).notify(body, subject)  # type: ignore[union-attr]
        except Exception as error:  # the verdicts stand; the error's text may hold a webhook's secret
            warn(f"Could not notify {block} ({type(error).__name__}). Check the block in Prefect.")


@contextmanager
def attended(config: Config) -> Iterator[None]:
    """Let the block's tables use Prefect secrets, and announce whatever stops it."""
    token = secrets.set(lambda name: str(cast(Secret[str], Secret.load(name)).get()))
    try:
        yield
    except Exception as error:
        # A finding's example rows are indented, and stay in the project: they name users.
        lines = [line for line in str(error).splitlines() if not line.startswith("    ")]
        announce(config, f"{config.name}: the run failed", lines)
        raise
    finally:
        secrets.reset(token)


def _this_run() -> FlowRun:
    context = FlowRunContext.get()
    assert context is not None and context.flow_run is not None
    return context.flow_run
