-- One row a user who was assigned or has outcomes.
create or replace temp table participants as
with everything as (
    from totals
    union all by name
    from assigned_columns
    union all by name
    from user_columns
)
select
    min(own_id) as own_id,  -- as the outcomes have it, since integers join faster than text
    min(lower(label)) as arm,
    min(label) as spelling,
    min(lower(label)) <> max(lower(label)) as in_two_arms,
    count(assigned_at) > 0 as assigned,
    least(min(assigned_at), min(min_time)) as entered,
    sum(columns('^sum_')),
    min(columns('^min_')),
    max(columns('^max_'))
from everything
group by user_id
having count(everything.sum_rows) > 0 or count(assigned_at) > 0
