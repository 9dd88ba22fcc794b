-- One row a row kept tonight.
insert into events
select user_key, item_key, timestamp, event, relevance, value, file_key
from batch
join batch_users using (user_id)
join batch_items using (item_id)
join incoming using (_file)
where kept
