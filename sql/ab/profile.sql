-- One row: who is in the outcomes, and who of them is left out of the comparison.
select
    coalesce(sum(sum_rows), 0) as rows,
    count(*) filter (in_two_arms) as two_arms,
    count(*) filter (arm is null) as no_arm,
    count(*) filter (arm = $left_out and not in_two_arms) as held_out,
    count(*) filter (arm <> $left_out and sum_rows is null) as inactive,
    count(*) filter (arm <> $left_out and not assigned) * coalesce(bool_or(assigned), false)::int as unassigned
from participants
