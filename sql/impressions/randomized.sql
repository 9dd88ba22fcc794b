-- One row a user, length of list and position in shuffled lists: there, items are as relevant at one position as
-- at another. Users who never clicked say nothing about attention.
with shuffled as (
    select user_id, timestamp, position, click
    from impressions
    where randomized = 1 and timestamp < $end
        and user_id in (select user_id from impressions where randomized = 1 and click = 1)
),

parts as (
    select user_id, timestamp, min(position) as first, max(position) as last
    from shuffled
    group by user_id, timestamp
),

-- Where items or pages have times of their own, a user's lists cannot be told apart, and are taken to be alike.
lists as (
    select
        user_id,
        timestamp,
        if(max(first) over (partition by user_id) = min(first) over (partition by user_id), last, -1) as length
    from parts
)

select hash(user_id, length) as peer, position, count(*) as shown, sum(click) as clicks
from shuffled
join lists using (user_id, timestamp)
group by user_id, length, position
