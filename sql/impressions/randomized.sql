-- One row a user, length of list and position in shuffled lists: there, items are as relevant at one position as
-- at another. Users who never clicked say nothing about attention.
with shuffled as (
    select user_id, timestamp, position, click
    from impressions
    where randomized = 1 and timestamp < $end
        and user_id in (select user_id from impressions where randomized = 1 and click = 1)
),

-- Where each item has a time of its own, lists cannot be told apart, and are taken to be alike.
lists as (
    select user_id, timestamp, case when count(*) > 1 then max(position) else -1 end as length
    from shuffled
    group by user_id, timestamp
)

select hash(user_id, length) as peer, position, count(*) as shown, sum(click) as clicks
from shuffled
join lists using (user_id, timestamp)
group by user_id, length, position
