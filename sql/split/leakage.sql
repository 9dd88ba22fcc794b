-- one row: how much of the history postdates the evaluated users' targets
with targets as (
    select test_start from user_spans semi join truth using (user_key)
),

instants as (
    select timestamp, sum(count(*)) over (order by timestamp) as rows_so_far
    from history
    group by timestamp
),

later as (
    select (select count(*) from history) - coalesce(rows_so_far, 0) as later_rows
    from targets
    asof left join instants on targets.test_start >= instants.timestamp
)

select max(later_rows)::bigint as most, avg(later_rows) as mean from later
