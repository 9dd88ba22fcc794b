-- One row a user (or everyone) and position whose probabilities are no distribution over distinct items.
select user_id, position, sum(probability) as total
from policy
group by user_id, position
having abs(total - 1) > 0.005 or min(probability) < 0 or count(distinct item_id) < count(*)
order by user_id, position
