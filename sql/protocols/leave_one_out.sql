-- one row an event; all that a user did at their last instant is held out
with known as (
    select * from events where timestamp < getvariable('until')
),

latest as (
    select user_key, max(timestamp) as last_time from known group by user_key
)

select user_key, item_key, timestamp, event, relevance, timestamp = last_time as held_out
from known
join latest using (user_key)
