-- One row an impression, with a flag for each check that it fails.
select
    *,
    position not between 0 and 1000 or position != floor(position) as bad_position,
    click not in (0, 1) as bad_click,
    propensity <= 0 or propensity > 1 as bad_propensity,
    randomized not in (0, 1) as bad_randomized
from impressions
