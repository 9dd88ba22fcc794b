-- One row, if any: two files with the very same rows for a day and arm, or if they are undated, for all arms.
with parts as (
    select _file, day, if(day is null, null, arm) as part, sum(columns('rows|telling|digest'))
    from days
    where coalesce(day >= $since::date, true)
    group by all
)

select min(_file) as file, max(_file) as other, day
from parts
where telling >= 10  -- a few rows could agree by chance
group by day, part, rows, digest
having count(*) > 1
order by day, file
limit 1
