-- One row: the whole log, from its summaries.
with sources as (
    select
        coalesce(sum(columns('rows_read|filtered|erased|disordered')), 0),
        min(first) as first,
        max(last) as last
    from files
),

content as (
    select coalesce(sum(rows), 0) as rows, md5(concat(sum(rows), ':', sum(digest))) as fingerprint from days
)

select * from sources, content, state
