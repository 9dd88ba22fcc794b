-- No relation: the macros that turn one cell of a user's table into a typed value, or null.

create or replace temp macro tidy(cell) as
nullif(nfc_normalize(trim(trim(cell), e' \t\r\n' || chr(8203) || chr(65279))), '');

-- Most text needs no tidying, and finding that out is several times cheaper.
create or replace temp macro is_tidy(cell) as
cell >= '!' and not suffix(cell, ' ') and not suffix(cell, e'\t') and not suffix(cell, e'\r')
and not suffix(cell, e'\n') and strlen(cell) = length(cell);

create or replace temp macro as_text(cell) as
case when is_tidy(cell) then cell else tidy(cell) end;

create or replace temp macro as_id(cell) as
case
    when is_tidy(cell) and not contains(cell, '.0') then cell
    else regexp_replace(tidy(cell), '^(-?\d+)\.0$', '\1')
end;

-- An id that has been a float: in a spreadsheet's notation, or too long for one to hold.
create or replace temp macro is_rounded(cell) as
(contains(cell, '.') or contains(cell, '+')) and (
    regexp_full_match(cell, '\d([.,]\d+)?[eE]\+\d\d|\d\.\d{3,}[eE]\d\d')
    or (strlen(cell) > 17 and suffix(cell, '.0') and try_cast(cell as double) >= 9007199254740992)
);

create or replace temp macro finite(number) as
case when isfinite(number) then number end;

create or replace temp macro finite_list(numbers) as
case when list_count(numbers) = len(numbers) and isfinite(list_sum(numbers)) then numbers end;

create or replace temp macro ungrouped(cell) as
regexp_replace(replace(tidy(cell), '−', '-'), '[\pZ''’](\d{3})', '\1', 'g');

create or replace temp macro with_decimal_point(cell) as
coalesce(finite(try_cast(cell as double)), case
    when lower(tidy(cell)) in ('true', 'false') then (lower(tidy(cell)) = 'true')::double
    when regexp_full_match(ungrouped(cell), '[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?')
        then finite(try_cast(replace(ungrouped(cell), ',', '') as double))
end);

create or replace temp macro with_decimal_comma(cell) as
case
    when not regexp_matches(cell, '[.,]') then with_decimal_point(cell)
    when regexp_full_match(ungrouped(cell), '[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?')
        then finite(try_cast(translate(ungrouped(cell), ',.', '.') as double))
end;

-- A number's size tells its unit. Those that spell a date would, as epochs, fall before 1977 or after 2500.
create or replace temp macro from_epoch(n) as
case
    when n between 100000000 and 99999999999 then make_timestamptz((n * 1000000)::bigint)
    when n between 19000000 and 21009999 or n = 99991231
        then try_strptime(n::bigint::varchar, '%Y%m%d')::timestamptz
    when n between 190000000000 and 210099999999
        then try_strptime(n::bigint::varchar, '%Y%m%d%H%M')::timestamptz
    when n between 19000000000000 and 21009999999999
        then try_strptime(n::bigint::varchar, '%Y%m%d%H%M%S')::timestamptz
    when n between 30000 and 60000 then null  -- a spreadsheet's count of days, from 1900 or from 1904
    when n between -99999999999 and 99999999999 then make_timestamptz((n * 1000000)::bigint)
    when n between -99999999999999 and 99999999999999 then make_timestamptz((n * 1000)::bigint)
    when n between 0 and 99999999999999999 then make_timestamptz(n::bigint)
    when n between 0 and 9000000000000000000 then make_timestamptz((n // 1000)::bigint)
end;

-- A bare cast would take 01/02/24 for the year 1, and BST for Bangladesh.
create or replace temp macro from_iso(cell) as
case
    when cell like '____-__-_____:__:__'
        or regexp_full_match(cell, '\d{4}-\d\d?-\d\d?([ T][\d:.]+(Z|[-+][\d:]+)?)?')
        then try_cast(cell as timestamptz)
end;

create or replace temp macro as_time(cell) as
coalesce(from_iso(cell), case
    when regexp_full_match(cell, '-?\d+') then from_epoch(try_cast(cell as bigint))
    when regexp_full_match(cell, '\d+\.\d+') then from_epoch(try_cast(cell as double))
end);

-- `date_order` rearranges the three numbers of 01/02/2024 into year, month and day.
create or replace temp macro respelled(cell, date_order) as
upper(tidy(cell))
    .regexp_replace('[\pZ]+|, ', ' ', 'g')
    .regexp_replace('^(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b', date_order)
    .regexp_replace('^(\d{4})[/.](\d\d?)[/.]', '\1-\2-')
    .regexp_replace('^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)', '\1-\2-\3T\4:\5:\6')
    .regexp_replace('(:\d\d|^\d{9,}),(\d)', '\1.\2')
    .regexp_replace(' ?(UTC|GMT)$', 'Z')
    .regexp_replace('(:[\d.]+) ?(?:UTC|GMT)?([-+]\d\d)', '\1\2');

-- The list of one is there to respell the cell only once.
create or replace temp macro as_local_time(cell, date_order, formats) as
coalesce(from_iso(cell), list_transform([respelled(cell, date_order)], lambda plain: coalesce(
    as_time(plain),
    case when regexp_matches(plain, '\b\d{4}\b') then try_strptime(plain, formats)::timestamptz end
))[1]);
