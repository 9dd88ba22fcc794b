-- One row a day with events before `$today`, which may still be under way.
with daily as (
    select day, sum(rows) as rows from days where day < $today group by day
),

-- A weekday is compared with its like, so that a quiet Sunday raises no alarm.
compared as (
    select
        *,
        day - lag(day) over (order by day) - 1 as empty_before,
        coalesce(
            median(rows) over (
                partition by dayofweek(day) order by day
                range between interval 28 days preceding and interval 1 day preceding
            ),
            median(rows) over (order by day rows between 7 preceding and 1 preceding)
        ) as usual
    from daily
)

-- Under 30 rows a day, a ratio is mostly chance.
select
    day,
    rows,
    usual,
    coalesce(empty_before, 0) as empty_before,
    case when usual >= 30 or (rows >= 100 and usual > 0) then rows / usual else 1 end as ratio
from compared
order by day
