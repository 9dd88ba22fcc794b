-- One row a user who was assigned or has outcomes.
create or replace temp table participants as
with everything as not materialized (
    from totals
    union all by name
    from assigned_columns
    union all by name
    from user_columns
),

-- Arms are compared as numbers, since a minimum of text takes many times the memory.
labels as materialized (
    select
        label,
        (row_number() over (order by lower(label), label))::integer as label_code,
        (dense_rank() over (order by lower(label)))::integer as arm_code
    from (select distinct label from everything where label is not null)
),

combined as (
    select
        min(own_id) as own_id,  -- as the outcomes have it, since integers join faster than text
        min(label_code) as label_code,
        min(arm_code) <> max(arm_code) as in_two_arms,
        count(assigned_at) > 0 as assigned,
        least(min(assigned_at), min(min_time)) as entered,
        sum(columns('^sum_')),
        min(columns('^min_')),
        max(columns('^max_'))
    from everything
    left join labels using (label)
    group by user_id
    having (count(everything.sum_rows) > 0 or count(assigned_at) > 0) and not is_erased(user_id)
)

select combined.* exclude (label_code), lower(label) as arm, label as spelling
from combined
left join labels using (label_code)
