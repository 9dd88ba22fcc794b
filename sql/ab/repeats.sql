-- One row, if any: two files with the very same rows for a day and arm. A few rows could agree by chance.
select min(_file) as file, max(_file) as other, day
from days
where rows >= 10 and coalesce(day >= $since::date, true)
group by day, arm, rows, digest
having count(*) > 1
order by day, file
limit 1
