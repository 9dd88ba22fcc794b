-- One row: the first and last day with outcomes, and how many days have any.
with quarter_hours as (
    -- Every zone's days begin on a quarter hour, and finding the day of each row would be far slower.
    select distinct epoch_ms(moment) // 900000 as quarter from outcome_window
),
days as (
    select to_timestamp(quarter * 900)::date as day from quarter_hours
)
select min(day) as first_day, max(day) as last_day, count(distinct day) as days from days
