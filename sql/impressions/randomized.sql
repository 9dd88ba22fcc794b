-- One row a user and position in shuffled lists, where a user's items are as relevant at one position as
-- at another. Users who never clicked say nothing about attention.
select user_id as peer, position, count(*) as shown, sum(click) as clicks
from impressions
where randomized = 1 and timestamp < $end
    and user_id in (select user_id from impressions where randomized = 1 and click = 1)
group by user_id, position
