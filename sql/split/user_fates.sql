-- one row a user of the split, with the reason, if any, why they are not evaluated
with relevant as (
    select user_key, count_if(not seen) as unseen
    from test_pairs
    where relevance > 0
    group by user_key
)

select
    user_key,
    history_rows > 0 as warm,
    case
        when test_rows = 0 then 'no test event'
        when history_rows = 0 and not getvariable('cold_users') then 'no history'
        when unseen is null then 'no relevant test item'
        when unseen = 0 then 'only seen items'
    end as left_out
from user_spans
left join relevant using (user_key)
