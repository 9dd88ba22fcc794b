-- one row an event, none held out: what a promoted model is refitted on
select user_key, item_key, timestamp, event, relevance, false as held_out
from events
