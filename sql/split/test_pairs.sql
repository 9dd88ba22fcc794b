-- one row a user and item of the test, with the highest relevance and the times of the relevant events
with pairs as (
    select
        user_key,
        item_key,
        max(relevance) as relevance,
        min(case when relevance > 0 then timestamp end) as first_time,
        max(case when relevance > 0 then timestamp end) as last_time
    from split_rows
    where held_out
    group by user_key, item_key
),

-- Few test pairs were seen, so looking for those takes one pass over the history and a small table.
seen as materialized (
    select distinct user_key, item_key, true as found
    from history
    semi join (select user_key, item_key from split_rows where held_out) using (user_key, item_key)
    where excludes
)

select pairs.*, coalesce(found, false) as seen
from pairs
left join seen using (user_key, item_key)
