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

seen as (
    select user_key, item_key from history where excludes
)

select *, false as seen from pairs anti join seen using (user_key, item_key)
union all
select *, true as seen from pairs semi join seen using (user_key, item_key)
