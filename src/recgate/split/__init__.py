"""History and truth as sparse matrices over dense numbers. SQL decides which row goes where."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property, partial

import numpy as np

from recgate import impressions
from recgate.checks.findings import Finding, stop_if_critical
from recgate.checks.validation import judge
from recgate.config import Config
from recgate.database import Connection, bind, one_row, query, view
from recgate.impressions import Impressions
from recgate.metrics import Context, Truth
from recgate.metrics.measurements import activity
from recgate.ranking.offer import Offer
from recgate.split import negatives, past, side_tables
from recgate.split.past import Past, create
from recgate.split.side_tables import SideTables
from recgate.split.windows import TICK, Window, shifted
from recgate.values.arrays import Ints, binary, digest, lookup, pairs, rows_of, widened
from recgate.values.features import Features
from recgate.values.ids import Ids
from recgate.warehouse import Log
from recgate.warehouse.erasure import declare_erased


@dataclass(frozen=True)
class Accounts:
    """Where every row and user of one window went."""

    window: Window
    history_rows: int
    test_rows: int
    later_rows: int
    """After the window's end."""
    users: int
    left_out: Mapping[str, int]
    """Users, by reason."""
    catalogue: int
    relevant_pairs: int
    seen_pairs: int
    """Of the relevant test pairs, those removed because the user had seen the item."""
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Split:
    past: Past
    evaluated: Ints
    """User numbers, ascending; row n of the truth and of every list is the nth of them."""
    truth: Truth
    context: Context
    slices: Features
    sampled: Offer | None
    """The targets and their negatives; None without sampling, or where that would be the full ranking."""
    impressions: Impressions | None
    accounts: Accounts

    @property
    def user_ids(self) -> Ids:
        return Ids(self.past.everyone.users.arrow.take(self.evaluated))

    @cached_property
    def digest(self) -> str:
        """A hash of all that a model's answer depends on."""
        sampled = self.sampled.eligible if self.sampled else None
        return digest(
            *(self.past.digest, self.accounts.window, self.evaluated, self.truth.relevance.indices),
            self.impressions and self.impressions.users,
            *(() if sampled is None else (sampled.indptr, sampled.indices)),
        )


def build(con: Connection, config: Config, log: Log, side: SideTables, window: Window) -> Split:
    """Split the warehouse and check the result. It reads `con` until the next split is built."""
    _divide(con, config, f"protocols/{config.split.kind}", window)
    create(con, "table", "test_pairs", "user_fates", "truth")
    end = window.cutoff or min(window.until, shifted(log.last or window.until, TICK)).astimezone(config.zone)
    first_target = one_row(con, "select min(test_start) as time from user_spans semi join truth using (user_key)")
    cutoff = (window.cutoff or first_target["time"] or window.until).astimezone(config.zone)
    bind(con, cutoff=cutoff)
    create(con, "table", "users", "items")
    before, user_features, item_features = past.fetch(con, config, log, side, cutoff, end)
    history, offer = before.everyone, before.offer

    rows = con.execute("from truth").fetchnumpy()
    users, items = past.numbers(con, "users")[rows["user_key"]], past.numbers(con, "items")[rows["item_key"]]
    size = one_row(con, "select count(*) as items from items")["items"]
    everyones = pairs(users, items, (len(history.users), size), rows["relevance"])
    evaluated = np.flatnonzero(np.diff(everyones.indptr))

    totals = one_row(con, query("split/totals"))
    from_log = totals["history_rows"] + totals["later_rows"] + totals["test_rows"] * (not config.split.truth)
    profile = {
        "users": len(evaluated),
        "pairs_in_both": 0 if offer.seen is None else widened(offer.seen, size).multiply(binary(everyones)).nnz,
        "unaccounted_rows": log.rows_read - sum(log.dropped.values()) - from_log,
    }
    findings = judge("split", totals | profile, {"min_users": config.gate.min_users}, checks=config.checks)
    stop_if_critical(findings)
    del totals["history_after_test"]

    shown = impressions.load(con, config, cutoff, window.until) if config.impressions else None
    truth = Truth(everyones[evaluated], shown.clicks[evaluated] if shown and shown.clicks is not None else None)
    relevant = rows["relevance"] > 0
    sampled, notes = _sample(con, config, before, evaluated, (users[relevant], items[relevant]))
    notes += side.users.unmatched(user_features, evaluated)
    notes += side.items.unmatched(item_features, np.flatnonzero(offer.catalogue))
    if ungraded := int((history.matrix.data == 0).sum()):
        notes.append(f"{ungraded:,} pairs of relevance 0 count as history. To hide them from models, use logs.where.")
    if config.split.kind == "leave_one_out":
        notes.append(_leakage(con, totals["history_rows"]))
    if missing := int((~offer.in_catalogue(items[relevant])).sum()):
        notes.append(f"{missing:,} of {relevant.sum():,} targets are outside the catalogue; no model can find them.")
    fates = "select left_out, count(*) from user_fates where left_out is not null group by 1 order by 2 desc, 1"
    accounts = Accounts(
        window,
        users=len(evaluated),
        left_out=dict(con.execute(fates).fetchall()),
        catalogue=int(offer.catalogue.sum()),
        findings=(*findings, *(shown.findings if shown else ())),
        notes=tuple(notes),
        **totals,
    )
    context = Context(
        np.pad(offer.catalogue, (0, size - len(offer.catalogue))),
        evaluated,
        widened(history.matrix, size),
        cache(partial(before.popular, evaluated)),
        {name: item_features[name] for name in (config.items.features if config.items else ())},
        item_features.get("provider"),
    )
    slices = {name: user_features[name].take(evaluated) for name in config.slice_names[:-1]}
    slices["activity"] = activity(np.diff(history.matrix.indptr)[evaluated])
    return Split(before, evaluated, truth, context, slices, sampled, shown, accounts)


def whole(con: Connection, config: Config, log: Log, side: SideTables) -> Past:
    """The whole log as history, with today's side tables. Users known only from those are cold."""
    now = datetime.now(config.zone)
    listed = ["given_users", *["given_eligible"] * bool(config.eligible)]
    side_tables.add_keys(con, "user", listed)
    declare_erased(con, config)
    con.execute("delete from new_users where is_erased(user_id)")
    _divide(con, config, "split/whole", Window(now, now))
    con.execute(
        """create or replace temp table truth as select 0 as item_key limit 0;
        create or replace temp table user_fates as
        select user_key, history_rows is not null as warm, null as left_out
        from all_users left join user_spans using (user_key)"""
    )
    create(con, "table", "users", "items")
    found, _, _ = past.fetch(con, config, log, side, now, shifted((log.last or now).astimezone(config.zone), TICK))
    return replace(found, everyone=replace(found.everyone, final=True))


def _divide(con: Connection, config: Config, rows: str, window: Window) -> None:
    exclude = past.excluding(con, config)
    bind(
        con,
        cutoff=window.cutoff,
        until=window.until,
        target=config.split.target,
        cold_users=config.split.cold_users,
        exclude_all=exclude is True,
        excluding_events=exclude if isinstance(exclude, list) else [],
    )
    view(con, "split_rows", query(rows))
    create(con, "view", "history")
    create(con, "table", "user_spans")


def _leakage(con: Connection, history_rows: int) -> str:
    later = one_row(con, query("split/leakage"))
    return (
        f"Leave-one-out shows models the future: {later['most']:,} of {history_rows:,} history rows postdate "
        f"the earliest target, and {later['mean'] / history_rows:.1%} a user's own on average."
    )


def _sample(
    con: Connection, config: Config, before: Past, users: Ints, targets: tuple[Ints, Ints]
) -> tuple[Offer | None, list[str]]:
    asked, offer = config.split.negatives, before.offer
    if asked is None:
        return None, []
    if not isinstance(asked, int):
        given = side_tables.numbered_pairs(con, "given_negatives", before.everyone.matrix.shape)
        sampled = negatives.narrowed(offer, targets, (rows_of(given), given.indices))
        assert sampled.eligible is not None
        found = np.bincount(targets[0], lookup(sampled.eligible, *targets), given.shape[0])
        counts = (np.diff(sampled.eligible.indptr) - found)[users]
        return sampled, [
            f"The given negatives that may be offered number {counts.min():.0f} to {counts.max():.0f} a user."
        ]
    full = f"With {asked:,} negatives asked for, every eligible item is used: sampled_* is the full ranking."
    if asked >= offer.catalogue.sum():
        return None, [full]
    weights = np.maximum(before.everyone.item_users, 1.0) if config.split.sampling == "popularity" else None
    drawn = negatives.draw(offer, targets, users, asked, weights, config.seed)
    rows, columns = np.nonzero(drawn >= 0)
    capped = int((drawn[:, -1] < 0).sum())
    if capped == len(users):
        return None, [full]
    notes = [f"{capped:,} users have fewer than {asked:,} eligible negatives; all of theirs are used."]
    return negatives.narrowed(offer, targets, (users[rows], drawn[rows, columns])), notes[:capped]
