-- One row a user and spelling of an arm. A column's prefix says how its rows combine.
create or replace temp table totals as
select
    user_id::varchar as user_id,
    outcome_columns.user_id as own_id,
    arm as label,
    count(*) as sum_rows,
    sum(columns('^sum_')),
    min(columns('^min_')),
    max(columns('^max_'))
from outcome_columns
group by outcome_columns.user_id, arm
