"""Zeta's dialect. The expected values are those of its Java functions, but for docs/migrating.md's differences."""

import re

import pytest
from transform_jobs import PARQUET, fake, run, sql, values, write_job

FIELDS = """i = int, zero = int, none = int, tiny = tinyint, big = bigint, f = float, d = double, price = "decimal(10,2)",
    wide = "decimal(30,8)", s = string, face = string, nothing = string, yes = boolean, raw = bytes, day = date,
    clock = time, at = timestamp, list = "array<int>", m = "map<string,int>", r { inner { x = int }, tag = string }"""
ROW = [7, 0, None, 100, 9007199254740993, 0.1, 2.675, "19.99", "2924137191386439303744.39292216", "Joy Ding", "a😀b"]
ROW += [None, True, "aGk=", "2021-01-31", "03:04:00", "2020-02-29T03:04:05.678", [1, 2], {"k": 5}, [[9], "q"]]
TABLE = fake(FIELDS, ROW)

# expression => the value as DuckDB prints it :: its type
EXPRESSIONS = r"""
i / 2 => 3 :: INTEGER
-i / 2 => -3 :: INTEGER
i / -2 => -3 :: INTEGER
-i % (i - 4) => -1 :: INTEGER
none / zero => NULL :: INTEGER
tiny + tiny => 200 :: INTEGER
big + 1 => 9007199254740994 :: BIGINT
i / 2.0 => 3.5 :: DOUBLE
f * 1 => 0.10000000149011612 :: DOUBLE
1.5 => 1.5 :: DOUBLE
3000000000 => 3000000000 :: BIGINT
2 + 3 * 4 - -1 => 15 :: INTEGER
i + null => NULL :: INTEGER
price + 1 => 20.99 :: DECIMAL(11,2)
price * 1.1 => 21.989 :: DECIMAL(12,3)
price * price => 399.6001 :: DECIMAL(20,4)
price * big => 180053913102272450.07 :: DECIMAL(29,2)
price / 3 => 6.67 :: DECIMAL(10,2)
price / -7 => -2.86 :: DECIMAL(10,2)
price % 3 => 1.99 :: DECIMAL(10,2)
wide + 0.00000001 => 2924137191386439303744.39292217 :: DECIMAL(31,8)
wide / 2 => 1462068595693219651872.19646108 :: DECIMAL(30,8)
s || nothing || i || d => Joy Ding72.675 :: VARCHAR
none = none => false :: BOOLEAN
none <> 1 => true :: BOOLEAN
none != none => false :: BOOLEAN
not none > 1 => true :: BOOLEAN
big = 9007199254740992 => false :: BOOLEAN
price = 19.99 => true :: BOOLEAN
i = '7' => false :: BOOLEAN
day > '2021-01-30' and day > at => true :: BOOLEAN
i in (null, 1, 7) => true :: BOOLEAN
i not in (1, null) => true :: BOOLEAN
none not in (1) => false :: BOOLEAN
none in (null, 1) => true :: BOOLEAN
i between 7 and 8 => true :: BOOLEAN
s like 'J%g' => true :: BOOLEAN
s like 'J.y%' => false :: BOOLEAN
nothing not like 'x' => false :: BOOLEAN
case when i > 9 then 1 when yes then 2.5 end => 2.5 :: DOUBLE
case i when 7 then big else 0 end => 9007199254740993 :: BIGINT
case none when 1 then 'a' end => NULL :: VARCHAR
cast('12' as int) => 12 :: INTEGER
cast(i as long) => 7 :: BIGINT
cast(f as double) => 0.1 :: DOUBLE
cast(1.231 as decimal(5,2)) => 1.24 :: DECIMAL(5,2)
cast('-1.239' as decimal(5,2)) => -1.23 :: DECIMAL(5,2)
cast(0.0001 as decimal(5,2)) => 0.01 :: DECIMAL(5,2)
cast(1e7 as string) => 1.0E7 :: VARCHAR
cast(0.00012 as string) => 1.2E-4 :: VARCHAR
cast(100.0 as string) => 100.0 :: VARCHAR
cast(f as varchar) => 0.1 :: VARCHAR
cast(at as string) => 2020-02-29T03:04:05.678 :: VARCHAR
cast(clock as string) => 03:04 :: VARCHAR
cast(cast(0.5 as decimal(2,2)) as string) => 0.50 :: VARCHAR
cast(1687747869032 as timestamp) => 2023-06-25 22:51:09.032 :: TIMESTAMP
cast(day as datetime) => 2021-01-31 00:00:00 :: TIMESTAMP
cast(20230625 as date) => 2023-06-25 :: DATE
cast(235109 as time) => 23:51:09 :: TIME
cast('é' as bytes) => \xC3\xA9 :: BLOB
try_cast(s as int) => NULL :: INTEGER
length(face) => 4 :: BIGINT
octet_length(face) => 6 :: BIGINT
bit_length(s) => 64 :: BIGINT
ascii('é') => 233 :: INTEGER
char(65) => A :: VARCHAR
ucase(s) => JOY DING :: VARCHAR
concat(nothing, 1.0, yes) => 1.0true :: VARCHAR
concat_ws(nothing, 'a', nothing, 'b') => ab :: VARCHAR
concat_ws('-', 'a', nothing, i) => a-7 :: VARCHAR
substring(s, 0, 3) => Joy :: VARCHAR
substr(s, -4) => Ding :: VARCHAR
substr(s, -10, 4) => Jo :: VARCHAR
substr(s, 20) => NULL :: VARCHAR
substr(face, 4) => b :: VARCHAR
left(face, 2) => a😀 :: VARCHAR
right(s, 99) => Joy Ding :: VARCHAR
locate('b', face) => 4 :: INTEGER
locate('a', 'banana', -1) => 6 :: INTEGER
locate('a', 'banana', 3) => 4 :: INTEGER
position('x', nothing) => 0 :: INTEGER
instr(s, 'D') => 5 :: INTEGER
lpad(s, 10, '*#') => **Joy Ding :: VARCHAR
rpad(s, 3) => Joy :: VARCHAR
trim('**#a*', '*#') => #a :: VARCHAR
ltrim('  a') => a :: VARCHAR
replace(s, ' ') => JoyDing :: VARCHAR
translate(s, 'oyg', 'ö') => Jöy Ding :: VARCHAR
regexp_replace(s, '(?<=\b)(\w)', '[$1]') => [J]oy [D]ing :: VARCHAR
regexp_like(s, 'DING', 'i') => true :: BOOLEAN
regexp_substr('1-22-333', '\d+', 1, 2) => 22 :: VARCHAR
regexp_substr('a=1', '(\w)=(\d)', 1, 1, null, 2) => 1 :: VARCHAR
insert(s, 2, 2, '**') => J** Ding :: VARCHAR
repeat('ab', 2) || space(1) || '.' => abab . :: VARCHAR
soundex('Ashcraft') || soundex('Tymczak') || soundex('Pfister') => A261T522P236 :: VARCHAR
rawtohex(face) => 0061d83dde000062 :: VARCHAR
rawtohex(raw) => 6869 :: VARCHAR
hextoraw('0061d83dde0000e9') => a😀é :: VARCHAR
des_decrypt('1234567890', des_encrypt('1234567890', face)) => a😀b :: VARCHAR
to_char(at, 'yyyy') || to_char(i, 'x') => 20207 :: VARCHAR
length(uuid()) => 36 :: BIGINT
sqrt(-1) => nan :: DOUBLE
log(2, 8) => 3.0 :: DOUBLE
abs(-price) => 19.99 :: DECIMAL(10,2)
mod(7.5, 2) => 1 :: INTEGER
mod(13, 5.4) => 2.2 :: DOUBLE
ceil(d) => 3 :: INTEGER
floor(-price) => -20 :: INTEGER
round(d, 2) => 2.68 :: DOUBLE
round(-2.5) => -3.0 :: DOUBLE
round(999.96, 1) => 1000.0 :: DOUBLE
round(155, -1) => 160 :: INTEGER
round(wide, 1) => 2924137191386439303744.40000000 :: DECIMAL(30,8)
trunc(-d, 1) => -2.6 :: DOUBLE
sign(none) => 0 :: INTEGER
rand(42) => 0.7275636800328681 :: DOUBLE
dateadd(day, 1, 'MONTH') => 2021-02-28 :: DATE
dateadd(at, 1, 'year') => 2021-02-28 03:04:05.678 :: TIMESTAMP
dateadd(day, 5, 'HOUR') => 2021-01-31 :: DATE
timestampadd(clock, -4, 'HOUR') => 23:04:00 :: TIME
datediff(at, day) => 337 :: BIGINT
datediff(at, day, 'DAYTIME') => 336 :: BIGINT
datediff(day, at, 'MONTH') => -11 :: BIGINT
datediff(at, dateadd(day, 2, 'MONTH'), 'MONTH') => 13 :: BIGINT
datediff(at, day, 'YEAR') => 0 :: BIGINT
date_trunc(at, 'HOUR') => 2020-02-29 03:00:00 :: TIMESTAMP
date_trunc(at, 'YEAR') => 2020-01-01 00:00:00 :: TIMESTAMP
year(at) => 2020 :: INTEGER
hour(clock) => 3 :: INTEGER
dayname(day) || monthname(day) => SundayJanuary :: VARCHAR
day_of_week(day) => 7 :: INTEGER
week(to_date('2021-01-01', 'yyyy-MM-dd')) => 1 :: INTEGER
week(to_date('2021-01-04', 'yyyy-MM-dd')) => 2 :: INTEGER
extract(millisecond from at) => 678 :: INTEGER
extract(dayofweek from day) => 7 :: INTEGER
formatdatetime(at, 'yy/M/d''T''HH:mm:ss.S') => 20/2/29T03:04:05.6 :: VARCHAR
parsedatetime('20200102 03:04', 'yyyyMMdd HH:mm') => 2020-01-02 03:04:00 :: TIMESTAMP
to_date('03:04', 'HH:mm') => 03:04:00 :: TIME
is_date('2021-13-01', 'yyyy-MM-dd') => false :: BOOLEAN
is_date(nothing, 'yyyy-MM-dd') => true :: BOOLEAN
from_unixtime(0, 'yyyy-MM-dd HH', 'UTC+8') => 1970-01-01 08 :: VARCHAR
from_unixtime(0, 'yyyy-MM-dd HH') => 1969-12-31 19 :: VARCHAR
datediff(current_timestamp, now(), 'HOUR') => 0 :: BIGINT
current_date() > day => true :: BOOLEAN
coalesce(none, 1) => 1 :: INTEGER
coalesce(none, 1.5) => 1.5 :: DOUBLE
ifnull(nothing, i) => 7 :: VARCHAR
nullif(i, 7) => NULL :: INTEGER
nullif(i, '7') => 7 :: INTEGER
if(yes, 'a', 'b') => a :: VARCHAR
r.inner.x + m.k => 14 :: INTEGER
m.absent => NULL :: INTEGER
t.`i` => 7 :: INTEGER
split('a,b,,', ',') => [a, b] :: VARCHAR[]
array(1, big) => [1, 9007199254740993] :: BIGINT[]
list[2] => 2 :: INTEGER
md5('') => d41d8cd98f00b204e9800998ecf8427e :: VARCHAR
day + interval '1' day => 2021-02-01 00:00:00 :: TIMESTAMP
"""


def test_expressions_have_zetas_values_and_types(culvert):
    cases = [re.split(" => | :: ", line) for line in EXPRESSIONS.strip().splitlines()]
    items = ",\n".join(f"{expression} as c{place}" for place, (expression, _, _) in enumerate(cases))
    run(culvert, TABLE, sql(f"select {items} from t"), PARQUET)
    texts = culvert.query("SELECT coalesce(COLUMNS(*)::VARCHAR, 'NULL') FROM 'out/*.parquet'")[0]
    types = [row[1] for row in culvert.query("DESCRIBE 'out/*.parquet'")]
    assert [[case[0], *got] for case, *got in zip(cases, texts, types, strict=True) if got != case[1:]] == []


def test_des_is_javas(culvert):
    # From `openssl enc -des-cbc -provider legacy -K 3132333435363738 -iv 3132333435363738 -base64`.
    assert values(run(culvert, TABLE, sql("select des_encrypt('12345678', s) from t"))) == [
        ["+jXI7ngL1UzB8yoBYEVgoQ=="]
    ]


def test_result_columns_are_named_as_in_zeta(culvert):
    table = fake("a = int, A = int, r { x = int }", [1, 2, [3]])
    rows = run(culvert, table, sql("select A, a, r.x, a + 1, a `b c`, a as x from whatever;")).rows
    assert rows == [{"A": 2, "a": 1, "x": 3, "a + 1": 2, "b c": 1, "x_1": 1}]


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("2147483647 + i", "Overflow"),
        ("big * big", "Overflow"),
        ("i / zero", "division by zero"),
        ("price % zero", "division by zero"),
        ("cast(d as int)", "'2.675' is not a whole number"),
        ("cast(price as decimal(3,2))", "19.99"),
        ("ceil(big)", "out of range"),
        ("left(s, -i)", "LEFT cannot take -7"),
        ("to_date(s, 'yyyy')", "'Joy Ding' is no date"),
        ("dateadd(at, big, 'YEAR')", "out of range"),
    ],
)
def test_a_value_that_cannot_be_computed_is_an_error(culvert, expression, reason):
    message = run(culvert, TABLE, sql(f"select {expression} from t"), code=1).stderr
    assert reason in message
    assert "job.conf:1" in message


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ("prise from t", "no column 'prise'.*did you mean 'price'"),
        ("lenght(s) from t", "lenght.*length"),
        ("left(s) from t", "LEFT takes 2 arguments"),
        ("s + 1 from t", "'s' is of type string, where a number"),
        ("i from t where s < 1", "one to compare with a string"),
        ("r.nope from t", "nope"),
        ("cast(i as money) from t", "no type 'money'"),
        ("(i from t", "where '\\)' should be"),
        ("i from t where", "ends where a value"),
        ("“s” from t", "typographic"),
        ("(" * 500, "nested too deeply"),
    ],
    ids=range(11),
)
def test_check_names_the_line_of_a_mistake(culvert, second_line, message):
    errors = culvert("check", write_job(culvert, TABLE, sql(f"select i,\n{second_line}")), code=2).stderr
    assert re.search(f"(?s)job.conf:2\\b.*{message}", errors), errors


def test_equality_across_kinds_is_false_and_warns(culvert):
    outcome = run(culvert, TABLE, sql("select i from t where i = '7'"))
    assert outcome.rows == []
    assert outcome.stderr.count("int and string are never equal") == 1


def test_lateral_view(culvert):
    table = fake('id = int, tags = string, n = "array<int>"', [1, "a;b", [1, 2]], [2, None, [3]], [3, "c", []])

    def rows(query):
        return values(run(culvert, table, sql(query)))

    assert rows("select id, tags from t lateral view explode(split(tags, ';')) as tags") == [
        [1, "a"],
        [1, "b"],
        [3, "c"],
    ]
    assert rows("select id from t lateral view outer explode(n) as x where id > 1") == [[2, 3], [3, None]]
    both = "select * from t lateral view explode(split(tags, ';')) as tags lateral view explode(n) v as n"
    assert rows(both) == [[1, "a", 1], [1, "a", 2], [1, "b", 1], [1, "b", 2]]


def test_joins_groups_and_subqueries_keep_zetas_meanings(culvert):
    orders = fake("id = int, user = int, cents = int", [1, 1, 151], [2, 1, 250], [3, 2, 99], [4, 9, 5], name="orders")
    users = fake("user = int, name = string", [1, "ann"], [2, None], name="users")
    query = """with named as (select o.*, name || '!' as name from orders o left join users using (user))
        select name, sum(cents) / 100 as whole, count(*) n, rank() over (order by max(cents) desc) place
        from named where id in (select id from orders where cents > 9) group by name having n > 0 order by whole desc"""
    assert values(run(culvert, orders + users, sql(query))) == [["ann!", 4, 2, 1], ["!", 0, 1, 2]]
