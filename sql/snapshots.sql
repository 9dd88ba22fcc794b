-- one row a generated_at of `stamped`, with the end of the batch that it belongs to
with stamps as (
    select generated_at, generated_at - lag(generated_at) over (order by generated_at) as pause
    from (select distinct generated_at from stamped)
),

-- A job that stamps rows as it writes them leaves no long pause.
batches as (
    select generated_at, count(*) filter (pause > interval 10 minutes) over (order by generated_at) as batch
    from stamps
),

ends as (
    select generated_at, max(generated_at) over (partition by batch) as ended from batches
)

-- A bare date does not say when that day the batch was made, so it counts as the day's end.
select generated_at, ended, ended + to_days((ended = date_trunc('day', ended))::int) as made_at
from ends
