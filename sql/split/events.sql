-- one row an event of the history, by numbers; the smallest integer is NumPy's NaT, for a log without times
select
    users.number as user_number,
    items.number as item_number,
    coalesce(epoch_us(timestamp), -9223372036854775808) as micros,
    relevance
from history
join users on user_key = users.key
join items on item_key = items.key
order by user_number, micros, item_number, relevance
