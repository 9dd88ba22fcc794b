-- One row: the whole log, from its summaries.
select *
from
    (select coalesce(sum(columns('rows_read|filtered|erased|disordered')), 0) from files),
    (
        select
            coalesce(sum(rows), 0) as rows,
            min(first) as first,
            max(last) as last,
            md5(concat(sum(rows), ':', sum(digest))) as fingerprint
        from days
    ),
    state
