-- One row a user: the arm whose range holds the first 32 bits of the SHA-256 of "salt:user_id".
with users as (
    select distinct user_id::varchar as user_id from audience where user_id is not null
),
buckets as (
    select user_id, ('0x' || sha256($salt || ':' || user_id)[:8])::bigint as bucket from users where not is_erased(user_id)
),
ranges as (
    select unnest($arms) as arm, unnest($starts) as first_bucket, unnest($ends) as end_bucket
)
select user_id, arm
from buckets join ranges on bucket >= first_bucket and bucket < end_bucket
order by user_id
