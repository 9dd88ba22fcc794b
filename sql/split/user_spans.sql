-- one row a user of the split
select
    user_key,
    count(*) - count_if(held_out)::bigint as history_rows,
    count_if(held_out)::bigint as test_rows,
    max(case when not held_out then timestamp end) as history_end,
    min(case when held_out then timestamp end) as test_start
from split_rows
group by user_key
