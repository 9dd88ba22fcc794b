-- One row a file read tonight, empty ones included.
insert into files
with steps as (
    select _file, timestamp < lag(timestamp) over () and _file = lag(_file) over () as backwards from staged
),

disorder as (
    select _file, count(*) as disordered from steps where backwards group by _file
)

select
    file_key, _file, stamp, first, last,
    coalesce(rows_read, 0), coalesce(kept, 0), coalesce(rows_read - kept - erased, 0), coalesce(erased, 0),
    coalesce(disordered, 0)
from incoming
left join arrivals using (_file)
left join disorder using (_file)
