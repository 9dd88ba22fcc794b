-- One row a day of each file read tonight. `digest` is a sum, so it depends on no order.
insert into days
with users as (
    select user_key, hash(user_id::varchar) as user_hash from batch_users
),

items as (
    select item_key, hash(item_id::varchar) as item_hash from batch_items
),

-- Days start on a quarter hour in every time zone, so the slow calendar runs once a quarter, not once a row.
quarters as (
    select
        file_key,
        count(*) as rows,
        min(timestamp) as first,
        max(timestamp) as last,
        sum(hash(hash(user_hash, item_hash, timestamp, event, relevance, value))) as digest
    from events
    join users using (user_key)
    join items using (item_key)
    where file_key >= $first_key
    group by file_key, epoch_us(timestamp) // 900000000
)

select file_key, first::date as day, sum(rows), min(first), max(last), sum(digest)
from quarters
group by file_key, day
