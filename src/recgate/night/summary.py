"""A night in words and as a JSON document."""

from collections.abc import Mapping

from recgate.night.result import Evaluation, Night
from recgate.night.scores import Scores
from recgate.output.terminal import number, percent, say, table


def document(night: Night) -> dict[str, object]:
    """What `recgate run --json` prints."""
    evaluation, log = night.evaluation, night.evaluation.log
    return {
        "users": night.users,
        "promoted": night.promoted,
        "champion": evaluation.roster.champion,
        "report": night.report,
        "mlflow_run_id": night.run_id,
        "models": {name: _model(night, name) for name in night.decisions},
        "log": {"rows_read": log.rows_read, "dropped": log.dropped, "fingerprint": log.fingerprint},
        "windows": [{k: v for k, v in vars(each.accounts).items() if k != "findings"} for each in evaluation.rounds],
        "warnings": [str(finding) for finding in evaluation.findings if not finding.passed],
        "notes": evaluation.notes,
        "plan": night.plan,
    }


def _model(night: Night, name: str) -> dict[str, object]:
    evaluation, decision = night.evaluation, night.decisions[name]
    found: dict[str, object] = {
        "metrics": night.metrics.get(name, {}),
        "verdict": decision.verdict,
        "reasons": decision.reasons,
        "mlflow_run_id": night.run_ids.get(name),
        "version": night.versions.get(name),
        "lift": decision.change and decision.change.lift,
        "lift_interval": decision.change and decision.change.lift_interval,
        "look": decision.look,
        "alpha": decision.alpha,
        "rules": decision.rules,
    }
    if scores := evaluation.scores.get(name):
        least = evaluation.config.gate.min_slice_users
        found |= {
            "intervals": {metric: mean.interval() for metric, mean in scores.measurements.estimates.items()},
            "slices": {
                by: {m: s.document(least) for m, s in own.items()} for by, own in evaluation.sliced[name].items()
            },
            "windows": _by_window(evaluation, name),
            "providers": scores.providers,
            "off_policy": scores.off_policy,
            "notes": scores.notes,
        }
    return found


def _by_window(evaluation: Evaluation, name: str) -> list[Mapping[str, float]]:
    windows = (each.models[name] for each in evaluation.rounds)
    return [found.measurements.values for found in windows if isinstance(found, Scores)]


def protocol(evaluation: Evaluation) -> list[str]:
    """What was measured on whom, and who was left out."""
    log, accounts, kind = evaluation.log, evaluation.rounds[-1].accounts, evaluation.config.split.kind
    window, count = accounts.window, len(evaluation.rounds)
    split = f"Split: {kind.replace('_', '-')}"
    if window.cutoff:
        split += f", testing from {window.cutoff:%Y-%m-%d %H:%M} to {window.until:%Y-%m-%d %H:%M %Z}"
    rows = {"history": accounts.history_rows, "test": accounts.test_rows * (kind != "fixed")}
    rows |= {"after the window": accounts.later_rows} | {f"dropped ({why})": n for why, n in log.dropped.items()}
    lines = [
        split + f", the latest of {count} windows" * (count > 1) + f"; {accounts.catalogue:,} items in the catalogue.",
        f"Rows: {log.rows_read:,} read = {_counts(rows, ' + ')}.",
        f"Users: {accounts.users:,} evaluated"
        + f"; left out: {_counts(accounts.left_out, ', ')}" * bool(accounts.left_out)
        + ".",
    ]
    if accounts.seen_pairs:
        share = accounts.seen_pairs / accounts.relevant_pairs
        lines.append(f"Excluding seen items removed {accounts.seen_pairs:,} relevant test pairs ({share:.1%}).")
    return lines


def _counts(counts: Mapping[str, int], separator: str) -> str:
    return separator.join(f"{count:,} {what}" for what, count in counts.items() if count)


def verdicts(night: Night) -> list[str]:
    lines = []
    for name, decision in night.decisions.items():
        version = f", registered as version {night.versions[name]}" if name in night.versions else ""
        lines += [f"{name}: {decision.verdict}{version}", *(f"  {reason}" for reason in decision.reasons)]
        if scores := night.evaluation.scores.get(name):
            lines += [f"  Note: {note}" for note in scores.notes]
    if night.promoted and night.evaluation.occasion.backfill:
        lines.append("This is a backfill: nothing was registered and no alias moved.")
    return lines


def show(night: Night) -> None:
    evaluation, names = night.evaluation, list(night.decisions)
    say("\n" + "\n".join(protocol(evaluation)))
    for finding in evaluation.findings:
        if not finding.passed:
            say(f"Warning: {finding.message}")
    for note in evaluation.notes:
        say(f"Note: {note}")
    metrics, primary = night.metrics, evaluation.yardstick.primary.name
    every = dict.fromkeys(metric for own in metrics.values() for metric in own)
    rows = [[metric, *(number(metrics.get(name, {}).get(metric)) for name in names)] for metric in every]
    for each in evaluation.rounds if len(evaluation.rounds) > 1 else ():
        own = [m.measurements.values[primary] if isinstance(m := each.models[name], Scores) else None for name in names]
        rows.append([f"{primary} from {each.accounts.window.cutoff:%Y-%m-%d}", *map(number, own)])
    rows.append([f"lift in {primary}", *(percent(d.change.lift) if d.change else "" for d in night.decisions.values())])
    say()
    table(["", *names], [*rows, ["verdict", *(decision.verdict for decision in night.decisions.values())]])
    say("\n" + "\n".join(verdicts(night)))
    if night.plan:
        say(f"\nThe A/B test: {night.plan}")
    say(f"\nReport: {night.report}")
