-- one row a target of an evaluated user; events at one instant are picked together
with unseen as (
    select *
    from test_pairs
    semi join (select user_key from user_fates where left_out is null) using (user_key)
    where not seen
),

ends as (
    select user_key, min(first_time) as user_first, max(last_time) as user_last
    from unseen
    group by user_key
)

select user_key, item_key, relevance from unseen where getvariable('target') = 'all'

union all

select user_key, item_key, relevance
from unseen
join ends using (user_key)
where
    (getvariable('target') = 'first' and first_time = user_first)
    or (getvariable('target') = 'last' and last_time = user_last)
