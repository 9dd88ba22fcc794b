-- The empty warehouse. Only `events` has a row an event; the summaries spare a night from reading it again.
create or replace table user_keys (user_key integer, user_id varchar);
create or replace table item_keys (item_key integer, item_id varchar);
create or replace table events (
    user_key integer, item_key integer, timestamp timestamptz, event varchar, relevance float,
    value double, file_key integer
);

-- One row a source file.
create or replace table files (
    file_key integer, file varchar, stamp varchar,
    rows_read bigint, kept bigint, filtered bigint, erased bigint, disordered bigint
);

-- One row a file and day.
create or replace table days (
    file_key integer, day date, rows bigint, first timestamptz, last timestamptz, digest hugeint
);

-- One row: what the log was read with, its running totals, and what its latest change brought.
create or replace table state as
select '' as signature, 0::bigint as repeated, 0::bigint as tied, 0::bigint as late_rows, []::varchar[] as vanished;
