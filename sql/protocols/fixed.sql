-- one row an event of the log, which is the history, or a row of the given truth
select user_key, item_key, timestamp, event, relevance, false as held_out
from events
where timestamp is null or timestamp < getvariable('until')

union all

select user_key, item_key, null, null, coalesce(relevance, 1), true
from given_truth
join all_users on given_truth.user_id::varchar = all_users.user_id
join all_items on given_truth.item_id::varchar = all_items.item_id
