-- One row a kept event, in the five columns that a user's own checks see.
select user_id, item_id, timestamp, event collate nocase as event, value
from events
left join user_keys using (user_key)
left join item_keys using (item_key)
