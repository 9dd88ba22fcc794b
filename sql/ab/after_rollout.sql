-- One row: whether, and until which day, the outcomes show arms that the rollout retired.
with arms as (
    select lower(arm) in ($winner, $holdout) as still_served, max(moment)::date as last_day
    from outcome_rows_dated
    group by arm
)
select
    coalesce(bool_and(coalesce(still_served, false)), false) as none_retired,
    greatest(max(last_day) filter (not still_served), $read_until::date) as test_ended,
    max(last_day) as last_day
from arms
