-- one row: the counts that the split's expectations judge and the report shows
select
    (select count(*) from events where timestamp >= getvariable('until')) as later_rows,
    coalesce(sum(history_rows), 0)::bigint as history_rows,
    coalesce(sum(test_rows), 0)::bigint as test_rows,
    count(*) filter (history_end >= test_start) as history_after_test,
    (select count(*) from test_pairs where relevance > 0) as relevant_pairs,
    (select count(*) from test_pairs where relevance > 0 and seen) as seen_pairs
from user_spans
