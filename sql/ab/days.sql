-- One row a file, day and arm of the outcomes. `digest` sums the hashes of the `telling` rows, those not all zero.
create or replace temp table days as
-- Every zone's days begin on a quarter hour, and finding the day of each row would be far slower.
with quarters as (
    select
        _file,
        epoch_ms(_moment) // 900000 as quarter,
        arm,
        count(*) as rows,
        count(_digest) as telling,
        sum(_digest) as digest
    from dated_outcomes
    group by _file, quarter, arm
)
select _file, to_timestamp(quarter * 900)::date as day, lower(arm) as arm, sum(columns('rows|telling|digest'))
from quarters
group by _file, day, lower(arm)
