-- one row an event of the history, and whether its item is no longer offered to the user after it
select
    user_key,
    item_key,
    timestamp,
    relevance,
    case when getvariable('exclude_all') then true
        else coalesce(list_contains(getvariable('excluding_events'), event), false)
    end as excludes
from split_rows
where not held_out
