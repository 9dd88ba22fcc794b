-- One row a slot of a past test: a position of an arm's list in a context. Only if the slot always held the
-- same item did chance alone, and not the user's taste, decide who saw that item there.
select
    hash(context, min(item_id)) as peer,
    position,
    count(*) as shown,
    sum(click) as clicks,
    min(item_id) = max(item_id) as fixed
from impressions
where arm is not null and timestamp < $end
group by arm, context, position
