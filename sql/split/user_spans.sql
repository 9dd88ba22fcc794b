-- one row a user of the split
with sides as (
    select user_key, held_out, count(*) as events, min(timestamp) as first_time, max(timestamp) as last_time
    from split_rows
    group by user_key, held_out
)

select
    user_key,
    max(case when held_out then 0 else events end) as history_rows,
    max(case when held_out then events else 0 end) as test_rows,
    max(case when not held_out then last_time end) as history_end,
    min(case when held_out then first_time end) as test_start
from sides
group by user_key
