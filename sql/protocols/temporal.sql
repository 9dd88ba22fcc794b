-- one row an event before the end of the test window; held out from the cut-off on
select user_key, item_key, timestamp, event, relevance, timestamp >= getvariable('cutoff') as held_out
from events
where timestamp < getvariable('until')
