-- One row: the size of a log, and how often its users come back to an item with one of the $top events.
with days as (
    select distinct user_id, item_id, epoch_ms(timestamp) // 86400000 as day
    from kept
    where event is null or list_contains($top::varchar[], lower(event))
)
select
    (select count(*) from log) as rows_read,
    count(*) as rows,
    count(distinct user_id) as users,
    count(distinct item_id) as items,
    min(timestamp) as first,
    max(timestamp) as last,
    (select 1 - count(distinct (user_id, item_id)) / count(*) from days) as repeats
from kept
