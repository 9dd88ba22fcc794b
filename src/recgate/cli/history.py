"""Past verdicts: `history`, `replay` and `override`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from recgate.cli import Commands, Reply, command

if TYPE_CHECKING:
    from recgate.inference import Interval
    from recgate.tracking.ab import Online
    from recgate.tracking.past import PastNight


def register(commands: Commands) -> None:
    parser = command(commands, "history", history, project=True)
    parser.add_argument("-n", "--nights", type=int, default=14, help="how many to show; default: 14")
    parser = command(commands, "replay", replay, project=True)
    parser.add_argument("--run", metavar="ID", help="a night's MLflow run; default: the latest")
    parser = command(commands, "override", override, project=True)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--promote", metavar="MODEL")
    which.add_argument("--reject", metavar="MODEL")
    parser.add_argument("--reason", required=True, help="recorded with the verdict")


def history(options: Namespace) -> Reply:
    """Show past nights' verdicts, and offline beside online lift for each tested model."""
    from recgate.config import load
    from recgate.tracking import ab, past
    from recgate.tracking.store import opened

    with opened(load(options.config)) as store:
        nights, online = past.nights(store, max(1, options.nights)), ab.online(store)
    document = {"nights": nights, "tested": online.tested, "moves": online.moves}
    return Reply(document, lambda: _show(nights, online))


def _show(nights: "list[PastNight]", online: "Online") -> None:
    from recgate.output.terminal import number, percent, say, table

    def lift(value: float | None, interval: "Interval | None" = None) -> str:
        span = f" ({' to '.join(map(percent, interval))})" if interval else ""
        return "" if value is None else percent(value) + span

    rows = []
    for night in nights:
        date, metric = night.date + " (backfill)" * night.backfill, night.metric or ""
        rows += [[date, "", f"stopped: {night.stopped}"]] * bool(night.stopped)
        for name, model in night.models.items():
            verdict = (
                model.verdict + " (overridden)" * bool(model.override) + f" v{model.version}" * bool(model.version)
            )
            rows.append([date, name, verdict, metric, number(model.value(metric)), lift(model.lift, model.interval)])
            date = ""
    if rows:
        table(["night", "model", "verdict", "metric", "value", "lift"], rows, text_columns=4)
    else:
        say("No night has run yet.")
    if online.tested:
        say()
        rows = [
            [
                t.model,
                t.control,
                "winner" if t.winner else "lost" if t.verdict == "ship" else t.verdict or "running",
                t.metric or "",
                lift(t.offline_lift),
                lift(t.online_lift, t.interval),
            ]
            for t in online.tested
        ]
        table(["tested", "against", "result", "metric", "offline lift", "online lift"], rows, text_columns=4)
    for move in reversed(online.moves):
        say(f"{move.kind} to {move.arm}" + f": {move.reason}" * bool(move.reason))


def replay(options: Namespace) -> Reply:
    """Reach a night's verdicts again from its decision record. Exits with 1 if they differ."""
    from recgate.config import load
    from recgate.output.terminal import say
    from recgate.tracking import record
    from recgate.tracking.store import opened

    with opened(load(options.config)) as store:
        found = record.replay(store, options.run)

    def show() -> None:
        for name, decision in found.replayed.items():
            say("\n  ".join([f"{name}: {decision.verdict} (recorded: {found.recorded[name]})", *decision.reasons]))

    return Reply(found, show, int(not found.agrees))


def override(options: Namespace) -> Reply:
    """Overrule the latest night's verdict on a model, with a recorded reason."""
    from recgate.config import load
    from recgate.output.terminal import say
    from recgate.release import promotion

    name, verdict = (options.promote, "promote") if options.promote else (options.reject, "reject")
    version = promotion.override(load(options.config, needs=("logs", "models")), name, verdict, options.reason)
    text = f"{name} is now a challenger, as version {version.number}." if version else f"{name} is rejected."
    return Reply({"model": name, "verdict": verdict, "version": version and version.number}, lambda: say(text))
