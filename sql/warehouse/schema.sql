-- The empty warehouse. Only `events` has a row an event; the summaries spare a night from reading it again.
-- The largest columns are left unpacked: that writes faster, and ids and times pack poorly anyway.
create or replace table user_keys (user_key integer, user_id varchar using compression uncompressed);
create or replace table item_keys (item_key integer, item_id varchar);
create or replace table events (
    user_key integer using compression uncompressed,
    item_key integer using compression uncompressed,
    timestamp timestamptz using compression uncompressed,
    event varchar,
    relevance float,
    value double,
    file_key integer
);

-- One row a source file.
create or replace table files (
    file_key integer, file varchar, stamp varchar, first timestamptz, last timestamptz,
    rows_read bigint, kept bigint, filtered bigint, erased bigint, disordered bigint
);

-- One row a file and day.
create or replace table days (file_key integer, day date, rows bigint, digest hugeint);

-- One row: what the log was read with, its running totals, and what its latest change brought.
create or replace table state as
select '' as signature, 0::bigint as repeated, 0::bigint as tied, 0::bigint as late_rows, []::varchar[] as vanished;
