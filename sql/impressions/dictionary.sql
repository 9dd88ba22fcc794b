-- One row a distinct id in a column of the impressions, numbered in the order of its text.
select (row_number() over (order by id::varchar) - 1)::integer as number, id
from (select distinct columns(lambda name: name = $column) as id from impressions)
where id is not null
