-- One row: what the impressions suite judges.
select
    count(*) as impressions,
    coalesce(avg(click), 0) as click_rate,
    count(*) filter (bad_position) as bad_position,
    count(*) filter (bad_click) as bad_click,
    count(*) filter (bad_propensity) as bad_propensity,
    count(*) filter (bad_randomized) as bad_randomized
from impression_faults
