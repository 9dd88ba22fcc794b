-- One row a row read tonight. A `fault_<check>` column holds the offending value of a row that fails the check.
-- `batch_wanted` and the macros `among_erased` and `grade` come from the configuration.
create or replace temp view batch as
with graded as (
    select
        * replace (_user_id as user_id, _item_id as item_id, _event as event),
        grade(_event, value) as relevance,
        among_erased(_user_id) as erased
    from batch_wanted
),

sifted as (
    select *, wanted and not erased as kept from graded
)

select
    *,
    _bad_timestamp as fault_unparsed_timestamp,
    _bad_value as fault_unparsed_value,
    case when kept and user_id is null then '' end as fault_missing_user_id,
    case when kept and item_id is null then '' end as fault_missing_item_id,
    case when kept and timestamp is null and _bad_timestamp is null and getvariable('timed') then '' end
        as fault_missing_timestamp,
    case when kept and relevance is null and not getvariable('by_value') then coalesce(event, '') end
        as fault_unknown_event,
    case when kept and getvariable('by_value') and _bad_value is null and (value between 0 and 1e38) is not true
        then coalesce(value::varchar, '') end as fault_bad_relevance,
    case when kept and timestamp > getvariable('horizon') then timestamp::varchar end as fault_future_timestamp,
    case when kept and timestamp < '1971-01-01' then timestamp::varchar end as fault_ancient_timestamp
from sifted
