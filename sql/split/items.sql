-- one row a numbered item: those known before the cut-off in the order of their ids, then those only in the truth
with flagged as (
    select
        item_key,
        all_items.item_id,
        item_key in (select distinct item_key from history)
            or coalesce(available_from < getvariable('cutoff'), false) as known,
        item_key in (select distinct item_key from truth) as wanted,
        coalesce(available_until < getvariable('cutoff'), false) as withdrawn
    from all_items
    left join item_attributes on all_items.item_id = item_attributes.item_id::varchar
)

select
    (row_number() over (order by not known, item_id) - 1)::int as number,
    item_id as id,
    item_key as key,
    known,
    known and not withdrawn as in_catalogue
from flagged
where known or wanted
