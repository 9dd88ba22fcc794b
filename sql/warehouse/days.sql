-- One row a day of each file read tonight. `digest` is a sum, so it depends on no order.
insert into days
-- Days start on a quarter hour in every time zone, so the slow calendar runs once a quarter, not once a row.
with quarters as (
    select
        file_key,
        epoch_us(timestamp) // 900000000 as quarter,
        count(*) as rows,
        sum((hash(hash(user_hash, item_hash, timestamp, event, relevance, value)) >> 1)::bigint) as digest
    from events
    join batch_users using (user_key)
    join batch_items using (item_key)
    where file_key >= $first_key
    group by file_key, quarter
)

select file_key, to_timestamp(quarter * 900)::date as day, sum(rows), sum(digest)
from quarters
group by file_key, day
