-- One row an id of `batch_ids`: the hash of its text, its key in `batch_known` or a fresh one, and which of the two.
-- Ids are told apart in the source's own type, so only the distinct ones are turned into text.
with found as materialized (
    select ids.id, hash(ids.id::varchar) as hashed, key
    from (select distinct id from batch_ids) as ids
    left join batch_known on ids.id::varchar = batch_known.id
)

select id, hashed, key, false as new from found where key is not null
union all
select id, hashed, ((select coalesce(max(key), -1) from batch_known) + row_number() over ())::integer, true
from found
where key is null
