-- One row a file read tonight: what became of its rows, and how many fail each check.
create or replace temp table arrivals as
select
    _file,
    count(*) as rows_read,
    count(*) filter (kept) as kept,
    count(*) filter (erased) as erased,
    count(*) filter (kept and timestamp <= getvariable('watermark')) as early,
    min(timestamp) filter (kept) as first,
    max(timestamp) filter (kept) as last,
    count(columns('^fault_.*'))
from batch
group by _file
