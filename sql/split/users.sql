-- one row a numbered user: those with a history in the order of their ids, then the cold ones
select (row_number() over (order by not warm, user_id) - 1)::int as number, user_id as id, user_key as key, warm
from user_fates
join all_users using (user_key)
where warm or left_out is null
